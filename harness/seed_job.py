"""Training one seed: its episodes, evaluations and checkpoints, as a job for `run_jobs`."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np

from .journal import Journal
from .kernels.jit import Array
from .plan import Plan
from .rollout import Rollout, Stream, seed_rngs
from .run_format import DIVERGED, FINISHED, PROGRESS, RECORDED, UNFINISHED
from .workers import Job

_CHECKPOINT_SECONDS = 0.1
_CHECKPOINT_BYTES = 2**22


class SeedTrainer:
    """Checkpoints fall between episodes, where the learner and two generators are all the state."""

    def __init__(
        self,
        plan: Plan,
        slot: int,
        saved: Mapping[str, Array] | None,
        loop: Callable[..., int],
        journal: Journal,
        finished: Array,
    ) -> None:
        """`finished[slot]` is kept up to date with the count of episodes."""
        self._plan, self._slot, self._seed = plan, slot, plan.seed_numbers[slot]
        self._journal, self._finished = journal, finished
        self._rollout = Rollout(plan.sim, plan.learner, saved, loop, self._seed)
        self._rngs = seed_rngs(self._seed, Stream.TRAINING)
        self._record_every = plan.record_every if slot < plan.recorded_seeds else 0
        self._logs = self._rollout.new_logs(plan.episodes, self._record_every)
        self._recorded_steps = self._saved_steps = 0
        self._rows: defaultdict[str, list[Array]] = defaultdict(list)
        self._due = time.monotonic() + _CHECKPOINT_SECONDS

    def train(self) -> Job:
        plan, rollout = self._plan, self._rollout
        # Every periodic evaluation meets the same starts, so that its curve shows learning alone.
        starts = seed_rngs(self._seed, Stream.PERIODIC_EVALUATION)
        for until in plan.evaluation_points:
            yield from self._learn(until)
            if rollout.diverged:
                break
            score = yield from rollout.score(starts.copy(), plan.sim.periodic_episodes)
            self._rows["evaluations"].append(score)
            self._checkpoint_if_due()
        yield from self._learn(plan.episodes)
        starts = seed_rngs(self._seed, Stream.FINAL_EVALUATION)
        score = yield from rollout.score(starts, plan.sim.final_episodes)
        self._rows["final"].append(score)
        self._checkpoint(DIVERGED if rollout.diverged else FINISHED)

    def _learn(self, until: int) -> Job:
        cursor = self._logs.cursor[0]
        for episodes, steps in self._rollout.run(self._rngs, self._logs, until, training=True):
            self._rows["episodes"].append(episodes)
            if self._record_every:
                self._rows["trajectories"].append(steps)
                self._index_trajectories(episodes, first=cursor["episode"] - len(episodes))
            self._finished[self._slot] = cursor["episode"]
            # At `until` the checkpoint waits for the evaluation, which a resumed run would miss.
            if not cursor["under_way"] and cursor["episode"] < until:
                self._checkpoint_if_due()
            yield

    def _index_trajectories(self, episodes: Array, first: int) -> None:
        chosen = np.arange(-(first + 1) % self._record_every, len(episodes), self._record_every)
        index = np.empty(len(chosen), RECORDED)
        index["seed"], index["episode"] = self._seed, first + chosen
        index["steps"] = steps = episodes["steps"][chosen]
        index["start"] = self._recorded_steps + steps.cumsum() - steps
        self._recorded_steps += int(steps.sum())
        self._rows["recorded"].append(index)

    def _checkpoint_if_due(self) -> None:
        held = (self._recorded_steps - self._saved_steps) * self._logs.steps.itemsize
        if held > _CHECKPOINT_BYTES or time.monotonic() > self._due:
            self._checkpoint(UNFINISHED)

    def _checkpoint(self, status: str) -> None:
        logs = {name: np.concatenate(pieces) for name, pieces in self._rows.items()}
        if "trajectories" in logs:  # Divergence leaves the steps of an episode that never ended.
            logs["trajectories"] = logs["trajectories"][: self._recorded_steps - self._saved_steps]
        learned = self._plan.learner.save(self._rollout.learner_state)
        checkpoint = {
            f"state/{name}": rows for name, rows in {**learned, "rngs": self._rngs.copy()}.items()
        }
        checkpoint["progress"] = np.array([(status, self._finished[self._slot])], PROGRESS)
        self._journal.add(self._slot, logs, checkpoint)
        self._rows.clear()
        self._saved_steps = self._recorded_steps
        self._due = time.monotonic() + _CHECKPOINT_SECONDS
