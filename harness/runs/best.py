"""Deciding whether a seed hands back its last policy, or the best one that it had on the way."""

import math
from collections.abc import Generator

import numpy as np

from fastcritic.core.rollout import Rollout, Stream, seed_rngs
from fastcritic.core.scoring import merits
from fastcritic.kernels.compiler.jit import Array
from fastcritic.sims import Simulator

_LEAST_EPISODES, _MOST_EPISODES = 5, 50
# After this many training episodes for each one of a contest, it is held even without suspicion.
_TRAINING_PER_EPISODE = 40
_SUSPICIOUS_FALL, _LEAST_LEAD, _OBVIOUS_LEAD = 0.02, 0.01, 0.5
"""Shares of the size of the best policy's scores."""


def contest_is_due(sim: Simulator, best: float, last: float, trained: int) -> bool:
    """Judge by the two policies' merits in periodic evaluation, and the episodes trained."""
    is_cheap = trained >= _TRAINING_PER_EPISODE * _contest_episodes(sim)
    return is_cheap or not last >= best - _SUSPICIOUS_FALL * abs(best)


def best_wins(best: Rollout, last: Rollout, seed: int) -> Generator[None, None, bool]:
    """Play both on fresh episodes, as picking the best of many evaluations flatters it."""
    results = []
    for rollout in best, last:
        rngs = seed_rngs(seed, Stream.CONTEST)
        rows = yield from rollout.sample(rngs, _contest_episodes(best.sim))
        if rollout.diverged:
            return rollout is last
        results.append(merits(best.sim, rows))
    return is_clearly_better(*results)


def is_clearly_better(ours: Array, theirs: Array) -> bool:
    """Whether a lead is beyond chance, or is so large that a few disasters must be behind it."""
    leads, size = ours - theirs, math.sqrt(np.mean(ours**2))
    chance = 2 * leads.std(ddof=1) / math.sqrt(len(leads))
    return bool(leads.mean() > np.clip(chance, _LEAST_LEAD * size, _OBVIOUS_LEAD * size))


def _contest_episodes(sim: Simulator) -> int:
    return min(max(sim.final_episodes, _LEAST_EPISODES), _MOST_EPISODES)
