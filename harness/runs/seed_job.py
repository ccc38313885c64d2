"""Training one seed: its episodes, evaluations and checkpoints, as a job for `run_jobs`."""

import contextlib
import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping
from itertools import starmap

import numpy as np

from fastcritic.core.plan import Plan, Unit
from fastcritic.core.rollout import Rollout, Stream, seed_rngs
from fastcritic.core.scoring import merits
from fastcritic.kernels.compiler.jit import Array
from fastcritic.runs.best import best_wins, contest_is_due
from fastcritic.storage.bookmarks import Bookmarks
from fastcritic.storage.checkpoints import Best, Position, checkpoint_tables
from fastcritic.storage.format import DIVERGED, FINISHED, RECORDED, UNFINISHED, steps_in
from fastcritic.storage.parts import Entry
from fastcritic.storage.writer import RunWriter
from fastcritic.support.workers import Job

_CHECKPOINT_SECONDS = 0.1
_CHECKPOINT_BYTES = 2**21
_BOOKMARK_SECONDS = 4.0
_MOST_EPISODES = 2**31 - 1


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
        self._logs = self._rollout.new_logs(plan.length, self._record_every)
        self._cursor = self._logs.cursor[0]
        self._cursor["episode"] = position.episodes
        self._steps, self._evaluations = position.steps, position.evaluations
        self._recorded_steps, self._best = position.recorded_steps, position.best
        self._periodic_score: Array | None = None
        """That of the learner as it stands, if it is known."""
        self._rows: defaultdict[str, list[Array]] = defaultdict(list)
        self._saved_at = time.monotonic()

    def train(self) -> Job:
        plan, rollout = self._plan, self._rollout
        self._return_to_bookmark()
        while not rollout.diverged:
            if self._evaluations_due:
                yield from self._evaluate()
            elif self._done(plan.unit) < plan.length:
                yield from self._learn()
            else:
                break
        last = yield from self._score_finally(rollout)
        status = DIVERGED if rollout.diverged else FINISHED
        better = yield from self._score_of_a_better_policy()
        self._rows |= {"last": [last], "final": [last if better is None else better]}
        self._checkpoint(status, uses_best=better is not None)
        self._template.budget = rollout.budget

    def _evaluate(self) -> Job:
        """One episode may have passed several points, which then share a score."""
        score = yield from self._score_periodically()
        due, merit = self._evaluations_due, merits(self._plan.sim, score).item()
        self._rows["evaluations"].append(score.repeat(due))
        self._evaluations += due
        if math.isfinite(merit) and (not self._best or merit >= self._best.merit):
            self._best = Best(self._state(), self._done("episode"), merit)
        if not self._rollout.diverged:
            self._checkpoint_if_due()

    def _score_periodically(self) -> Generator[None, None, Array]:
        if self._periodic_score is None:
            # The same starts each time, so that the curve shows learning alone.
            starts = seed_rngs(self._seed, Stream.PERIODIC_EVALUATION)
            episodes = self._plan.sim.periodic_episodes
            self._periodic_score = yield from self._rollout.score(starts, episodes)
        return self._periodic_score

    def _score_finally(self, rollout: Rollout) -> Generator[None, None, Array]:
        starts = seed_rngs(self._seed, Stream.FINAL_EVALUATION)
        return rollout.score(starts, self._plan.final_episodes)

    def _score_of_a_better_policy(self) -> Generator[None, None, Array | None]:
        """Return the final score of the best policy, if it is clearly better than the last."""
        sim, best, last, trained = self._plan.sim, self._best, self._rollout, self._done("episode")
        if not best:
            return None
        if not last.diverged:
            if best.episodes == trained:
                return None
            merit = merits(sim, (yield from self._score_periodically())).item()
            if not contest_is_due(sim, best.merit, merit, trained):
                return None
        rival = Rollout(sim, self._plan.learner, best.state, last.loop)
        rival.budget = last.budget
        if not (last.diverged or (yield from best_wins(rival, last, self._seed))):
            return None
        score = yield from self._score_finally(rival)
        return None if rival.diverged else score

    def _learn(self) -> Job:
        """Train until the next evaluation, or the end."""
        plan, self._periodic_score = self._plan, None
        ends = {"episode": _MOST_EPISODES, "step": math.inf, plan.unit: plan.length}
        if plan.eval_every:
            point = (self._evaluations + 1) * plan.eval_every
            ends[plan.eval_unit] = min(ends[plan.eval_unit], point)
        until, left = int(ends["episode"]), ends["step"] - self._steps
        for episodes, steps in self._rollout.run(self._rngs, self._logs, until, True, left):
            self._rows["episodes"].append(episodes)
            self._steps += int(episodes["steps"].sum())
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

    def _checkpoint(self, status: str, uses_best: bool = False) -> None:
        rows, self._rows = self._rows, defaultdict(list)
        if status == DIVERGED and "trajectories" in rows:  # Drop the episode that never ended.
            whole = self._recorded_steps - self.position.recorded_steps
            rows["trajectories"] = [np.concatenate(rows["trajectories"])[:whole]]
        counts = self._done("episode"), self._steps, self._evaluations, self._recorded_steps
        position = Position(self._state(), *counts, self._best)
        tables = checkpoint_tables(position, status, uses_best, earlier=self.position)
        self._hand_in(Entry(self._slot, tables | rows))
        self.position, self._saved_at = position, time.monotonic()

    def _state(self) -> Mapping[str, Array]:
        best = self._best
        if best and best.episodes == self._done("episode") and not self._rollout.diverged:
            return best.state
        return self._rollout.save() | {"rngs": self._rngs.copy()}

    def _save_on_stopping(self) -> None:
        if self._cursor["under_way"]:
            self._bookmark_after(_BOOKMARK_SECONDS / 8)
        else:
            self._checkpoint(UNFINISHED)

    def _bookmark_after(self, seconds: float) -> None:
        if self._bookmarks and time.monotonic() > self._saved_at + seconds:
            self._bookmarks.save(
                self._key, self._rollout, self._loose_arrays, self._rows, self._best
            )
            self._saved_at = time.monotonic()

    def _return_to_bookmark(self) -> None:
        if self._bookmarks:
            rows, best = self._bookmarks.restore(self._key, self._rollout, self._loose_arrays)
            self._rows |= rows
            self._best = best or self._best
            self._evaluations += sum(map(len, rows.get("evaluations", ())))
            self._steps += steps_in(rows.get("episodes", ()))
            self._recorded_steps += steps_in(rows.get("recorded", ()))

    def _done(self, unit: Unit) -> int:
        return self._steps if unit == "step" else int(self._cursor["episode"])

    @property
    def _evaluations_due(self) -> int:
        plan, reached = self._plan, self._done(self._plan.eval_unit)
        if plan.eval_unit == plan.unit:
            reached = min(reached, plan.length)
        return reached // plan.eval_every - self._evaluations if plan.eval_every else 0

    @property
    def _key(self) -> tuple[int, ...]:
        return self._slot, self.position.episodes, self.position.evaluations

    @property
    def _loose_arrays(self) -> tuple[Array, ...]:
        return self._rngs, self._logs.cursor
