"""Scoring frozen policies in our own compiled loop. SUMO's engine has the same interface."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from fastcritic.core.rollout import Rollout, Stream, seed_rngs
from fastcritic.kernels.compiler.jit import Array
from fastcritic.learners import Learner
from fastcritic.sims import Simulator
from fastcritic.support.workers import Job, run_jobs

Saved = Mapping[str, Array]

SIGNS = {"return": 1, "delay": -1, "travel_time": -1, "longest_wait": -1}
"""1 for a figure that is better higher, and -1 for one that is better lower."""


def ranking_metric(sim: Simulator) -> str:
    """Return a task's first objective or, if it is not known which way is better, the return."""
    return sim.objectives[0] if sim.objectives[0] in SIGNS else "return"


def merits(sim: Simulator, scores: Array | Mapping[str, Array]) -> Array:
    """Return the figure that ranks policies, with the sign that makes higher better."""
    name = ranking_metric(sim)
    return SIGNS[name] * scores[name]


class Score(NamedTuple):
    """How one policy did."""

    means: dict[str, float]
    """Each figure's mean over the episodes."""
    sizes: dict[str, int]
    diverged: bool = False


def sizes_of(learner: Learner, saved: Saved) -> dict[str, int]:
    return {label: len(saved[name]) for label, name in learner.sizes.items()}


def as_score(row: Array, learner: Learner, saved: Saved, diverged: bool = False) -> Score:
    """Return the score in one `score_dtype` row."""
    means = {name: row[name][0] for name in row.dtype.names or ()}
    return Score(means, sizes_of(learner, saved), diverged)


class OwnEngine:
    """Making one compiles the loop, so that `score` can be timed."""

    def __init__(self, sim: Simulator, learner: Learner) -> None:
        self._sim, self._learner, self._loop = sim, learner, Rollout(sim, learner).loop

    def score(
        self, seeds: Sequence[int], states: Iterable[Saved], episodes: int, threads: int
    ) -> list[Score]:
        """Score each saved state on the final episodes of its seed."""
        scores: dict[int, Score] = {}

        def job(seed: int, saved: Saved) -> Job:
            rollout = Rollout(self._sim, self._learner, saved, self._loop)
            row = yield from rollout.score(seed_rngs(seed, Stream.FINAL_EVALUATION), episodes)
            scores[seed] = as_score(row, self._learner, saved, rollout.diverged)

        run_jobs(map(job, seeds, states), threads)
        return [scores[seed] for seed in seeds]
