"""The one writer of a run: it holds the lock, feeds the journal, and makes the file at the end."""

import contextlib
import json
import logging
import os
import platform
import shlex
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import numpy as np

from fastcritic.core.plan import Plan
from fastcritic.storage.bookmarks import Bookmarks
from fastcritic.storage.checkpoints import Position
from fastcritic.storage.format import FORMAT_VERSION, STATE, UNFINISHED, steps_in
from fastcritic.storage.journal import (
    Journal,
    claim,
    create_journal,
    identity,
    is_strangers,
    journal_path,
    parts_folder,
)
from fastcritic.storage.journal_index import JournalIndex
from fastcritic.storage.merge import merged
from fastcritic.storage.parts import Entry, write_part
from fastcritic.storage.resuming import position_of
from fastcritic.storage.run import Run, open_journal
from fastcritic.support.files import atomic_file
from fastcritic.support.progress import Advance
from fastcritic.support.workers import Job

_ROUNDING_DEPENDS_ON = "fastcritic", "numba", "llvmlite", "numpy", "machine"


class RunWriter:
    """Enter it, `create` a journal or find one left, `start`, `add` checkpoints and `finish`.

    Leaving it early commits what was handed in, and keeps the journal for a later writer.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._journal_path = path, journal_path(path)
        self._journal: Journal | None = None
        self._earlier: Run | None = None
        self._modules: set[str] = set()
        self._row_types: dict[str, tuple[Any, ...]] = {}

    def __enter__(self) -> Self:
        self._claim = claim(parts_folder(self.path), self.path)
        self.holds_work = self._journal_path.exists()
        """Whether the journal must be kept even if this writer adds nothing to it."""
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        if not self._claim.is_locked:
            return
        if self._journal:
            with contextlib.suppress(OSError):  # Being left early, there is an error already.
                self._journal.close()
            # A journal with nothing new in it should not hide a finished file.
            worked = self._journal.commits or self.bookmarks.slots
            self.holds_work |= bool(worked) or not self.path.exists()
        self._release(self.holds_work)
        if self.holds_work and error and not hasattr(error, "__notes__"):
            imports = [f"--import={name}" for name in sorted(self._modules - {"__main__"})]
            command = shlex.join(["fastcritic", "resume", str(self.path), *imports])
            error.add_note(f"the work so far is kept: go on with `{command}`")

    def create(
        self,
        plan: Plan,
        entries: Iterable[Entry] = (),
        *,
        replaces: bool,
        extends: bool = False,
        seconds: float = 0.0,
        **facts: Any,
    ) -> None:
        """Begin a new journal with these entries, and with `facts` as attributes in JSON.

        It `replaces` the file that is now at the path, or may not. If it `extends` that file, what
        the user has added there is kept.
        """
        attributes = {
            "format_version": FORMAT_VERSION,
            "plan": plan.to_json(),
            "seconds": seconds,
            "replaces": replaces and self.path.exists() and identity(self.path),
            "extends": extends,
        }
        facts = {
            name: json.dumps(fact) for name, fact in (facts | {"versions": versions()}).items()
        }
        Bookmarks(self._journal_path.parent, plan).clear()
        create_journal(self._journal_path, attributes | facts, entries)

    def check_path(self) -> JournalIndex:
        """Refuse to go on if a file that the run may not replace has appeared at its path."""
        with self._journal_path.open("rb") as file:
            index = JournalIndex(file)
        if is_strangers(self.path, index.attributes):
            raise FileExistsError(
                f"{self.path} appeared or changed while the run in {self._journal_path.parent} was "
                "unfinished; move the file to go on with that run, or the folder to keep the file's"
            )
        return index

    def start(self, plan: Plan, advance: Advance) -> None:
        """Go on from the last commit of the journal, whose plan this is."""
        self.plan, self._modules, index = plan, plan.own_modules, self.check_path()
        self._earlier = earlier = open_journal(self.path, plan)
        self.bookmarks = Bookmarks(self._journal_path.parent, self.plan)
        if warn_of_other_versions(earlier):
            self.bookmarks.clear()
        self._done, self._advance = earlier.done(plan.unit).astype(np.int64), advance
        self._slots = np.flatnonzero(np.equal(earlier.status, UNFINISHED)).tolist()
        self.unfinished = set(self._slots)
        """The slots of the seeds that have yet to end."""
        advance(int(self._done.clip(max=plan.length).sum()))
        self._journal = Journal(self._journal_path, index.length, index.attributes["seconds"])

    def positions(self) -> Iterator[tuple[int, Position]]:
        """Yield each unfinished seed's slot, and where it stood at the start."""
        assert self._earlier
        return ((slot, position_of(self._earlier, slot)) for slot in self._slots)

    def add(self, entry: Entry) -> None:
        """Take a seed's checkpoint, from any thread."""
        assert self._journal
        self._check_rows(entry)
        self._journal.add(entry)
        pieces = entry.tables.get("episodes", ())
        more = steps_in(pieces) if self.plan.steps else sum(map(len, pieces))
        self._advance(min(more, max(self.plan.length - int(self._done[entry.slot]), 0)))
        self._done[entry.slot] += more
        status, _ = entry.tables["progress"][0].item()
        if status.decode() != UNFINISHED:
            self.unfinished.discard(entry.slot)

    def finish(self) -> Job:
        """Turn the journal into the run file, and let go of the path."""
        assert self._journal
        self._journal.close()
        extends = self.check_path().attributes.get("extends") and self.path.exists()
        scratch, seconds = self._journal_path.with_name("merged"), self._journal.seconds
        with self._journal_path.open("r+b") as file, atomic_file(self.path, scratch) as output:
            extended = self.path if extends else None
            yield from merged(JournalIndex(file), self.plan, extended, seconds=seconds).save(output)
            output.flush()
            # After a crash just past the rename, the next writer must know the file for its own.
            file.seek(0, os.SEEK_END)
            write_part(file, (), {"made": identity(scratch)})
        self.bookmarks.clear()
        self._release(keep=False)

    @property
    def seconds(self) -> float:
        """The wall time of all the work on this run, over every writer."""
        assert self._journal
        return self._journal.seconds

    def _check_rows(self, entry: Entry) -> None:
        """Rows of another size would be read back as nonsense."""
        for name in filter(lambda name: name.startswith(STATE), entry.tables):
            (rows,) = entry.tables[name]
            row = rows.dtype, rows.shape[1:]
            if self._row_types.setdefault(name, row) != row:
                array = f"{self.plan.learner.name}: {name.removeprefix(STATE)}"
                raise ValueError(f"{array} may change only along its first axis")

    def _release(self, keep: bool) -> None:
        if self._earlier:
            self._earlier.close()
            self._earlier = None
        if not keep:
            # The folder may hold other files, and Windows deletes none that a reader has open.
            with contextlib.suppress(OSError):
                self._journal_path.unlink(missing_ok=True)
                if os.name == "nt":
                    self._claim.release()
                Path(self._claim.lock_file).unlink(missing_ok=True)
                self._journal_path.parent.rmdir()
        self._claim.release()


@cache
def versions() -> dict[str, str]:
    found = {name: version(name) for name in ("fastcritic", "numba", "llvmlite", "numpy", "h5py")}
    return found | {"python": platform.python_version(), "machine": platform.machine()}


def warn_of_other_versions(run: Run) -> bool:
    """Say so, and return True, if going on here may not give the bits of an unbroken run."""
    changed = [name for name in _ROUNDING_DEPENDS_ON if run.versions.get(name) != versions()[name]]
    if changed:
        message = "%s began with another %s, so may not give the same bits as an unbroken run"
        logging.getLogger("fastcritic").warning(message, run.path, " and ".join(changed))
    return bool(changed)
