"""Running a study's work on Dask distributed, with no shared file system.

Workers get settings and checkpoints, train for a couple of seconds, and send back rows and new
checkpoints. Only the client writes files, so a lost worker costs no more than its last task.
"""

import contextlib
import dataclasses
import logging
import sys
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import CancelledError
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from fastcritic.core.plan import Plan
from fastcritic.core.rollout import Rollout
from fastcritic.plugins.classes import import_code
from fastcritic.runs.seed_job import SeedTrainer
from fastcritic.storage.checkpoints import Position
from fastcritic.storage.parts import Entry
from fastcritic.storage.writer import RunWriter, versions
from fastcritic.studies.controller_scores import Scoring, add_scores
from fastcritic.support.workers import run_jobs

_STINT_SECONDS = 2.0
_MOST_SEEDS = 256
_CONNECT_SECONDS = 10

Seeds = list[tuple[int, Position]]
Handler = Callable[[Any], None]


@dataclasses.dataclass(frozen=True)
class Stint:
    """Some seeds of one run, to train for a while."""

    plan: str
    seeds: Seeds
    seconds: float

    def run(self, threads: int) -> tuple[list[Entry], Seeds]:
        """Return the checkpoints that were reached, and the seeds that have yet to end."""
        plan, template = _prepared(self.plan)
        entries: list[Entry] = []
        deadline = time.monotonic() + self.seconds
        for number, (slot, position) in enumerate(self.seeds):
            if entries and time.monotonic() > deadline:
                return entries, self.seeds[number:]
            trainer = SeedTrainer(plan, slot, position, template, entries.append)
            if _stops_early(trainer, deadline):
                return entries, [(slot, trainer.position), *self.seeds[number + 1 :]]
        return entries, []


def _stops_early(trainer: SeedTrainer, deadline: float) -> bool:
    """Train to the end or, once past the deadline, to the next checkpoint."""
    earlier = trainer.position
    with contextlib.closing(trainer.train()) as job:  # Closing may take one more checkpoint.
        for _ in job:
            if trainer.position is not earlier and time.monotonic() > deadline:
                return True
            earlier = trainer.position
    return False


@lru_cache(4)
def _prepared(plan_json: str) -> tuple[Plan, Rollout]:
    plan = Plan.from_json(plan_json)
    return plan, Rollout(plan.sim, plan.learner)


def work_on(task: Stint | Scoring, version: str, modules: Iterable[str]) -> Any:
    """What a worker runs."""
    if (own := versions()["fastcritic"]) != version:
        raise ValueError(f"a Dask worker has fastcritic {own}, and this machine has {version}")
    for module in modules:
        import_code(module)
    return task.run(threads=1)


def _send_code(client: Any, modules: Collection[str]) -> None:
    """Give the workers those of the user's modules that are lone files. Packages must be there."""
    files = []
    for name in sorted(modules):
        module = sys.modules.get(name)
        if name == "__main__" or not (file := getattr(module, "__file__", None)):
            raise ValueError(f"Dask workers cannot import {name}; define its classes in a module")
        files += [] if module and module.__package__ else [file]
    for file in files:
        client.upload_file(file)
    if files:
        client.run(_prepared.cache_clear)  # An earlier study may have sent other code.


@contextlib.contextmanager
def connected(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("--scheduler needs Dask: pip install 'fastcritic[dask]'") from None
    with Client(address, timeout=_CONNECT_SECONDS, set_as_default=False) as client:
        yield client


def run_on_cluster(
    client: Any, scorings: Mapping[Path, Scoring], writers: Iterable[RunWriter], modules: set[str]
) -> None:
    """Do the work, keeping two tasks under way for each of the cluster's threads."""
    from distributed import KilledWorker, as_completed

    if not client.nthreads():
        logging.getLogger("fastcritic").warning("waiting for a Dask worker to join")
    _send_code(client, modules)
    version = versions()["fastcritic"]
    backlog, handlers = _Backlog(scorings, writers), dict[Any, Handler]()
    completed = as_completed(loop=client.loop)
    try:
        while True:
            room = 2 * max(sum(client.nthreads().values()), 1)
            while len(handlers) < room and (work := backlog.take(room)):
                future = client.submit(work_on, work[0], version, tuple(modules), pure=False)
                handlers[future] = work[1]
                completed.add(future)
            if not handlers:
                return
            for future in completed.next_batch():
                handlers.pop(future)(future.result())
    except (KilledWorker, CancelledError, ImportError) as error:
        raise ConnectionError(f"the Dask cluster failed: {error}") from None
    finally:
        for future in handlers:
            future.release()


class _Backlog:
    """The work that no worker has. A run is opened only when the earlier ones have none to give."""

    def __init__(self, scorings: Mapping[Path, Scoring], writers: Iterable[RunWriter]) -> None:
        self._scorings, self._unopened = deque(scorings.items()), iter(writers)
        self._open: dict[RunWriter, tuple[str, deque[tuple[int, Position]]]] = {}

    def take(self, shares: int) -> tuple[Stint | Scoring, Handler] | None:
        """Return a task, and what to do with its result. A run is split into about `shares`."""
        if self._scorings:
            path, scoring = self._scorings.popleft()
            return scoring, partial(add_scores, path)
        while True:
            for writer, (plan, seeds) in self._open.items():
                if seeds:
                    count = min(-(-len(seeds) // shares), _MOST_SEEDS)
                    stint = Stint(plan, [seeds.popleft() for _ in range(count)], _STINT_SECONDS)
                    return stint, partial(self._take_back, writer)
            if (opened := next(self._unopened, None)) is None:
                return None
            self._open[opened] = opened.plan.to_json(), deque(opened.positions())
            self._finish_if_done(opened)

    def _take_back(self, writer: RunWriter, result: tuple[list[Entry], Seeds]) -> None:
        entries, unfinished = result
        for entry in entries:
            writer.add(entry)
        self._open[writer][1].extend(unfinished)
        self._finish_if_done(writer)

    def _finish_if_done(self, writer: RunWriter) -> None:
        if not writer.unfinished:
            del self._open[writer]
            run_jobs([writer.finish()], threads=1)
