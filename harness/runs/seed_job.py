"""Training one seed: its episodes, evaluations and checkpoints, as a job for `run_jobs`."""

import contextlib
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import starmap

import numpy as np

from fastcritic.core.plan import Plan
from fastcritic.core.rollout import Rollout, Stream, seed_rngs
from fastcritic.kernels.compiler.jit import Array
from fastcritic.storage.bookmarks import Bookmarks
from fastcritic.storage.checkpoints import Position, checkpoint_tables
from fastcritic.storage.format import DIVERGED, FINISHED, RECORDED, UNFINISHED
from fastcritic.storage.parts import Entry
from fastcritic.storage.writer import RunWriter
from fastcritic.support.workers import Job

_CHECKPOINT_SECONDS = 0.1
_CHECKPOINT_BYTES = 2**21
_BOOKMARK_SECONDS = 4.0


def seed_jobs(writer: RunWriter, loop: Callable[..., int]) -> Iterator[Job]:
    """Return a job for each unfinished seed of a run. The last to end also makes the run file."""
    plan, finishing = writer.plan, threading.Lock()
    template = Rollout(plan.sim, plan.learner, loop=loop)

    def job(slot: int, position: Position) -> Job:
        yield from SeedTrainer(plan, slot, position, template, writer.add, writer.bookmarks).train()
        if not writer.unfinished and finishing.acquire(blocking=False):
            yield from writer.finish()

    return starmap(job, writer.positions()) if writer.unfinished else iter([writer.finish()])


class SeedTrainer:
    """Checkpoints fall between episodes, where the learner and two generators are all the state."""

    def __init__(
        self,
        plan: Plan,
        slot: int,
        position: Position,
        template: Rollout,
        hand_in: Callable[[Entry], None],
        bookmarks: Bookmarks | None = None,
    ) -> None:
        """The seeds of a plan share the `template`'s compiled loop, and its length of slice."""
        self.position = position
        """That of the latest checkpoint."""
        self._plan, self._slot, self._seed = plan, slot, plan.seed + slot
        self._template, self._hand_in, self._bookmarks = template, hand_in, bookmarks
        saved = position.state
        self._rollout = Rollout(plan.sim, plan.learner, saved, template.loop, self._seed)
        self._rollout.budget = template.budget
        self._rngs = saved["rngs"].copy() if saved else seed_rngs(self._seed, Stream.TRAINING)
        self._record_every = plan.record_every if slot < plan.recorded_seeds else 0
        self._logs = self._rollout.new_logs(plan.episodes, self._record_every)
        self._cursor = self._logs.cursor[0]
        self._cursor["episode"] = position.episodes
        self._recorded_steps = position.recorded_steps
        self._rows: defaultdict[str, list[Array]] = defaultdict(list)
        self._saved_at = time.monotonic()

    def train(self) -> Job:
        plan, rollout = self._plan, self._rollout
        self._return_to_bookmark()
        for until in plan.evaluation_points[self._evaluations :]:
            yield from self._learn(until)
            if rollout.diverged:
                break
            # The same starts each time, so that the curve shows learning alone.
            starts = seed_rngs(self._seed, Stream.PERIODIC_EVALUATION)
            score = yield from rollout.score(starts, plan.sim.periodic_episodes)
            self._rows["evaluations"].append(score)
            if not rollout.diverged:
                self._checkpoint_if_due()
        yield from self._learn(plan.episodes)
        starts = seed_rngs(self._seed, Stream.FINAL_EVALUATION)
        score = yield from rollout.score(starts, plan.final_episodes)
        self._rows["final"].append(score)
        self._checkpoint(DIVERGED if rollout.diverged else FINISHED)
        self._template.budget = rollout.budget

    def _learn(self, until: int) -> Job:
        for episodes, steps in self._rollout.run(self._rngs, self._logs, until, training=True):
            self._rows["episodes"].append(episodes)
            if self._record_every:
                self._rows["trajectories"].append(steps)
                self._index_trajectories(episodes)
            if self._rollout.diverged:
                return
            if self._cursor["under_way"]:
                self._bookmark_after(_BOOKMARK_SECONDS)
            else:
                self._checkpoint_if_due()
            try:
                yield
            except GeneratorExit:
                with contextlib.suppress(OSError):  # A full disk may be why the job is closed.
                    self._save_on_stopping()
                raise

    def _index_trajectories(self, episodes: Array) -> None:
        first = self._cursor["episode"] - len(episodes)
        chosen = np.arange(-(first + 1) % self._record_every, len(episodes), self._record_every)
        index = np.empty(len(chosen), RECORDED)
        index["seed"], index["episode"] = self._seed, first + chosen
        index["steps"] = steps = episodes["steps"][chosen]
        index["start"] = self._recorded_steps + steps.cumsum() - steps
        self._recorded_steps += int(steps.sum())
        self._rows["recorded"].append(index)

    def _checkpoint_if_due(self) -> None:
        steps = self._recorded_steps - self.position.recorded_steps
        held = steps * self._rollout.step_dtype.itemsize
        if held > _CHECKPOINT_BYTES or time.monotonic() > self._saved_at + _CHECKPOINT_SECONDS:
            self._checkpoint(UNFINISHED)

    def _checkpoint(self, status: str) -> None:
        rows, evaluations = self._rows, self._evaluations
        self._rows = defaultdict(list)
        if status == DIVERGED and "trajectories" in rows:  # Drop the episode that never ended.
            whole = self._recorded_steps - self.position.recorded_steps
            rows["trajectories"] = [np.concatenate(rows["trajectories"])[:whole]]
        state = self._plan.learner.save(self._rollout.learner_state) | {"rngs": self._rngs.copy()}
        episodes = int(self._cursor["episode"])
        self._hand_in(Entry(self._slot, checkpoint_tables(state, status, episodes) | rows))
        self.position = Position(state, episodes, evaluations, self._recorded_steps)
        self._saved_at = time.monotonic()

    def _save_on_stopping(self) -> None:
        if self._cursor["under_way"]:
            self._bookmark_after(_BOOKMARK_SECONDS / 8)
        else:
            self._checkpoint(UNFINISHED)

    def _bookmark_after(self, seconds: float) -> None:
        if self._bookmarks and time.monotonic() > self._saved_at + seconds:
            self._bookmarks.save(self._key, self._rollout, self._loose_arrays, self._rows)
            self._saved_at = time.monotonic()

    def _return_to_bookmark(self) -> None:
        if self._bookmarks:
            self._rows |= self._bookmarks.restore(self._key, self._rollout, self._loose_arrays)
            for index in self._rows.get("recorded", ()):
                self._recorded_steps += int(index["steps"].sum())

    @property
    def _evaluations(self) -> int:
        return self.position.evaluations + sum(map(len, self._rows.get("evaluations", ())))

    @property
    def _key(self) -> tuple[int, ...]:
        return self._slot, self.position.episodes, self.position.evaluations

    @property
    def _loose_arrays(self) -> tuple[Array, ...]:
        return self._rngs, self._logs.cursor
