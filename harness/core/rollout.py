"""Driving the compiled loop in short slices, between which Python can log, grow arrays or stop."""

import math
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from enum import IntEnum
from typing import Any

import numpy as np

from fastcritic import kernels
from fastcritic.kernels.compiler.jit import Array
from fastcritic.kernels.core.loop import STEPS
from fastcritic.learners import Learner
from fastcritic.learners.ranges import RANGES, learned_spaces, ranges_of
from fastcritic.sims import Simulator
from fastcritic.support.workers import interruptibly

_SLICE_SECONDS = 0.05
_EPISODE_ROWS = 4096
_STEP_LOG_BYTES = 4 * 2**20


class Stream(IntEnum):
    """The independent random streams of one seed."""

    TRAINING = 0
    PERIODIC_EVALUATION = 1
    FINAL_EVALUATION = 2
    TUNING = 3
    CONTEST = 4
    RANDOM_ACTIONS = 5


def seed_rngs(seed: int, stream: Stream) -> Array:
    """Return the simulator's and the learner's generators."""
    return np.array([kernels.seed_rng(seed, 2 * stream + role) for role in range(2)])


def score_dtype(sim: Simulator) -> np.dtype:
    """What a greedy evaluation measures: each a mean over its episodes."""
    return np.dtype([(name, np.float64) for name in ("return", "steps", *sim.metrics)])


def episode_dtype(sim: Simulator, learner: Learner) -> np.dtype:
    """What is logged of each training episode."""
    metrics = *((name, np.float64) for name in sim.metrics), *learner.metrics.items()
    return np.dtype([("return", np.float64), ("steps", np.int32), *metrics])


class Rollout:
    """One learner's state on one simulator's, with the loop that runs them."""

    def __init__(
        self,
        sim: Simulator,
        learner: Learner,
        saved: Mapping[str, Array] | None = None,
        loop: Callable[..., int] | None = None,
        seed: int = 0,
    ) -> None:
        """Pass another rollout's `loop`, if it has the same settings, to skip looking it up."""
        self.sim, self.learner = sim, learner
        self.sim_state: Any = sim.build()
        spaces = learned_spaces(sim.spaces, saved)
        self._ranges = ranges_of(spaces)
        self.learner_state: Any = learner.fitted(sim).build(spaces, saved, seed)
        self.exchange = kernels.new_exchange(sim.spaces)
        self.episode_dtype = episode_dtype(sim, learner)
        self._logged_dtype = np.dtype([(n, np.float64) for n in self.episode_dtype.names or ()])
        self.step_dtype = kernels.step_dtype(self.exchange)
        self.diverged = False
        self.budget = max(64 // sim.spaces.agents, 1)
        """The decisions in a slice."""
        if loop is None:
            example = self._arguments(np.zeros((2, 4), np.uint64), self.new_logs(1), 0, 1, False)
            loop = interruptibly(kernels.compile_cached, kernels.run_episodes, *example)
        self.loop = loop

    def save(self) -> dict[str, Array]:
        """Return the learner as plain arrays, with the ranges that it scales by."""
        return self.learner.save(self.learner_state) | {RANGES: self._ranges}

    def new_logs(self, episodes: int, record_every: int = 0) -> kernels.Logs:
        """Allocate logs for `run`. Their size does not grow past a few megabytes."""
        steps = 1 + _STEP_LOG_BYTES // self.step_dtype.itemsize if record_every else 0
        rows = min(episodes, _EPISODE_ROWS)
        metrics = len(self.sim.metrics) + len(self.learner.metrics)
        return kernels.new_logs(self.exchange, metrics, rows, steps, record_every)

    def run(
        self, rngs: Array, logs: kernels.Logs, until: int, training: bool, steps: float = math.inf
    ) -> Iterator[tuple[Array, Array]]:
        """Run to episode `until`, or to divergence. Yield each slice's episodes and recorded steps.

        It stops sooner once the episodes that it has finished add up to `steps`. A slice that
        stops in mid-episode is followed by slices that only finish that episode, so there are
        regular chances to take a checkpoint.
        """
        self.sim.prepare(self.sim_state, training)
        return self._slices(rngs, logs, until, training, steps)

    def sample(self, rngs: Array, episodes: int) -> Generator[None, None, Array]:
        """Return the rows of episodes under the greedy policy. They are never a recording's."""
        self.sim.prepare(self.sim_state, self.sim.replays)
        pieces = [np.zeros(0, self.episode_dtype)]
        for rows, _ in self._slices(rngs, self.new_logs(episodes), episodes, False, math.inf):
            pieces.append(rows)
            yield
        return np.concatenate(pieces)

    def score(self, rngs: Array, episodes: int) -> Generator[None, None, Array]:
        """Run the frozen greedy policy, yielding between slices. Return one `score_dtype` row."""
        score = np.zeros(1, score_dtype(self.sim))
        names = score.dtype.names or ()
        for rows, _ in self.run(rngs, self.new_logs(episodes), episodes, training=False):
            for name in names:
                # Added one by one, the bits do not depend on where the slices end.
                score[name] = np.append(score[name], rows[name]).cumsum()[-1]
            yield
        for name in names:
            score[name] = np.nan if self.diverged else score[name] / episodes
        return score

    def watch(self, rngs: Array, training: bool = False) -> Iterator[Any]:
        """Run one episode, and yield the simulator's state after each decision."""
        self.budget = 1
        for _ in self.run(rngs, self.new_logs(1), 1, training):
            self.budget = 1
            yield self.sim_state

    def steered(
        self,
        steer: Callable[[bool], None],
        rngs: Array,
        episodes: int,
        enough_steps: float = math.inf,
        most_steps: float = math.inf,
    ) -> Array:
        """Return the rows of episodes in which Python has the last word on every action.

        `steer` is told whether an episode has just begun. No episode begins after `enough_steps`,
        and one that is still under way after `most_steps` is dropped.
        """
        self.sim.prepare(self.sim_state, False)
        logs, rows, steps = self.new_logs(1), list[tuple[float, ...]](), 0
        cursor, arguments = logs.cursor[0], self._arguments(rngs, logs, episodes, 1, False)
        while len(rows) < episodes and self.loop(*arguments) != kernels.DIVERGED:
            if not cursor["under_way"]:
                rows.append(tuple(logs.episodes[0]))
                cursor["episode_rows"] = 0
            if steps >= (most_steps if cursor["under_way"] else enough_steps):
                break
            if cursor["under_way"]:
                steer(cursor["steps"] == 0)
                steps += 1
        return np.array(rows, self._logged_dtype)

    def _slices(
        self, rngs: Array, logs: kernels.Logs, until: int, training: bool, steps: float
    ) -> Iterator[tuple[Array, Array]]:
        cursor = logs.cursor[0]
        while cursor["episode"] < until and steps > 0 and not self.diverged:
            if cursor["under_way"]:
                status = self._run_slice(rngs, logs, int(cursor["episode"]) + 1, training, math.inf)
            else:
                status = self._run_slice(rngs, logs, until, training, steps)
            self.diverged = status == kernels.DIVERGED
            episodes = logs.episodes[: cursor["episode_rows"]]
            recorded = logs.steps[: cursor["step_rows"]].copy().view(self.step_dtype)[:, 0]
            cursor["episode_rows"] = cursor["step_rows"] = 0
            steps -= episodes[:, STEPS].sum()
            yield episodes.view(self._logged_dtype)[:, 0].astype(self.episode_dtype), recorded

    def _run_slice(
        self, rngs: Array, logs: kernels.Logs, until: int, training: bool, steps: float
    ) -> int:
        """Take no more than this many `steps`. A decision is a step or a reset."""
        started = time.perf_counter()
        while True:
            budget = int(min(self.budget, steps))
            status = self.loop(*self._arguments(rngs, logs, until, budget, training))
            seconds, steps = time.perf_counter() - started, steps - budget
            if status == kernels.NEEDS_ROOM:
                self.learner_state = self.learner.grow(self.learner_state)
            if status != kernels.NEEDS_ROOM or seconds > _SLICE_SECONDS / 4 or not steps:
                break
        used_it_all = status == kernels.PAUSED and budget == self.budget and not _is_full(logs)
        if seconds > _SLICE_SECONDS or used_it_all:
            self._fit_budget(budget, seconds)
        return status

    def _arguments(
        self, rngs: Array, logs: kernels.Logs, until: int, budget: int, training: bool
    ) -> tuple[Any, ...]:
        states = self.sim_state, self.learner_state
        return *states, self.exchange, rngs, logs, until, budget, training

    def _fit_budget(self, budget: int, seconds: float) -> None:
        """Aim the next slice at `_SLICE_SECONDS`."""
        factor = min(_SLICE_SECONDS / max(seconds, 1e-9), 16)
        self.budget = min(max(int(budget * factor), 1), 2**20)


def _is_full(logs: kernels.Logs) -> bool:
    """Whether a log, not the budget, ended the slice, which then says nothing about the budget."""
    cursor = logs.cursor[0]
    full_of_steps = 0 < cursor["step_rows"] == len(logs.steps)
    return bool(full_of_steps or cursor["episode_rows"] == len(logs.episodes))
