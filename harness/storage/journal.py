"""A run in progress: a journal of parts, in a folder beside the file that it will become.

Appending to a live HDF5 file can lose earlier rows in a crash or on a full disk. So rows go to a
journal, with ordinary I/O. Each part holds the new rows of the seeds that advanced, with their
checkpoints, so any prefix of the parts is a consistent run.
"""

import hashlib
import os
import threading
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from fastcritic.storage.parts import Entry, write_part
from fastcritic.support.files import atomic_file, followed

_COMMIT_SECONDS = 1.0
_COMMIT_BYTES = 8 * 2**20
_IDENTIFYING_BYTES = 2**20
_WAIT_SECONDS = 0.1
"""On Windows, Ctrl-C cannot break a wait that has no end."""


def parts_folder(path: Path) -> Path:
    """It lies beside the file itself, so that every symlink to a run finds the same lock."""
    path = followed(path)
    return path.with_name(path.name + ".parts")


def journal_path(path: Path) -> Path:
    return parts_folder(path) / "journal"


def identity(path: Path) -> str:
    """Return text that tells a run file from others, and that copying the file does not change."""
    with path.open("rb") as file:
        head, size = file.read(_IDENTIFYING_BYTES), file.seek(0, os.SEEK_END)
        file.seek(max(size - _IDENTIFYING_BYTES, len(head)))
        return f"{size}:{hashlib.sha256(head + file.read()).hexdigest()}"


def is_strangers(path: Path, attributes: Mapping[str, Any]) -> bool:
    """Whether a file lies at a journal's path that the journal neither replaces nor has made."""
    own = attributes.get("replaces")
    if not path.exists() or own is True:  # Format 1 did not say which file it replaces.
        return False
    return not path.is_file() or identity(path) not in (own, attributes.get("made"))


def claim(folder: Path, output: Path) -> BaseFileLock:
    """Lock a folder against other writers of `output`. The system frees a dead process's lock."""
    lock = FileLock(folder / "lock", blocking=False, thread_local=False)
    try:
        folder.mkdir(exist_ok=True)
        lock.acquire()
    except Timeout:
        raise FileExistsError(f"{output} is still being written by another job") from None
    except OSError as error:
        raise type(error)(f"cannot write {folder}: {error.strerror}") from None
    return lock


def create_journal(path: Path, attributes: Mapping[str, Any], entries: Iterable[Entry]) -> int:
    """Write a journal that starts with these entries, whole or not at all. Return its length."""
    with atomic_file(path, path.with_suffix(".scratch")) as file:
        batch, size = [], 0
        for entry in entries:
            batch.append(entry)
            size += entry.nbytes
            if size > _COMMIT_BYTES:
                write_part(file, batch, {})
                batch, size = [], 0
        write_part(file, batch, attributes)
        return file.tell()


class Journal:
    """Takes entries from any thread, and commits them every second or few megabytes.

    It writes from a thread of its own, which neither holds up training nor hears Ctrl-C.
    """

    def __init__(self, path: Path, length: int, seconds: float) -> None:
        """Go on from the first `length` bytes, which took `seconds` of work."""
        self.commits = 0
        self._path, self._length = path, length
        self._origin = time.perf_counter() - seconds
        self._entries: list[Entry] = []
        self._bytes, self._closing = 0, False
        self._error: BaseException | None = None
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._keep_committing)
        self._thread.start()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._origin

    def add(self, entry: Entry) -> None:
        """Take an entry, first waiting for the disk if it has fallen behind."""
        with self._changed:
            while self._bytes > _COMMIT_BYTES and not self._error:
                self._changed.wait(_WAIT_SECONDS)
            self._raise_any_error()
            self._entries.append(entry)
            self._bytes += entry.nbytes
            if self._bytes > _COMMIT_BYTES:
                self._changed.notify_all()

    def close(self) -> None:
        """Commit what is left. Raise the error, if any, that stopped the commits."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        while self._thread.is_alive():
            self._thread.join(_WAIT_SECONDS)
        self._raise_any_error()

    def _keep_committing(self) -> None:
        try:
            with self._path.open("r+b") as file:
                file.truncate(file.seek(self._length))
                closing = False
                while not closing:
                    entries, closing = self._take_when_due()
                    if entries:
                        write_part(file, entries, {"seconds": self.seconds})
                        self.commits += 1
        except BaseException as error:
            with self._changed:
                self._error = error
                self._changed.notify_all()

    def _take_when_due(self) -> tuple[list[Entry], bool]:
        with self._changed:
            self._changed.wait_for(
                lambda: self._closing or self._bytes > _COMMIT_BYTES, _COMMIT_SECONDS
            )
            entries, self._entries, self._bytes = self._entries, [], 0
            self._changed.notify_all()
            return entries, self._closing

    def _raise_any_error(self) -> None:
        if self._error:
            raise self._error
