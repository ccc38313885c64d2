"""A whole learner inside your own compiled loop, at a fixed capacity, keeping a tank half full."""

import numpy as np
from numba import njit

from fastcritic import FuzzyActorCritic, Rules, kernels as k


@njit
def control(learner: k.FuzzyState, exchange: k.Exchange, rng: np.ndarray, metrics: np.ndarray):
    """Run one episode, and return how far the level ends from 0.5."""
    level, outcome = k.uniform(rng, 0.0, 1.0), k.STARTED
    for step in range(51):
        exchange.observation[0, 0], exchange.reward[0] = level, -abs(level - 0.5)
        k.respond(learner, exchange, rng, outcome, metrics)
        level = min(level + 0.1 * exchange.action[0, 0] - 0.05 * np.sqrt(max(level, 0.0)), 1.0)
        outcome = k.TRUNCATED if step == 49 else k.RUNNING
    return abs(level - 0.5)


spaces = k.Spaces(("level",), (0.0,), (1.0,), action_low=(0.0,), action_high=(1.0,))
fuzzy = FuzzyActorCritic(max_rules=12, gamma=0.8, noise=0.3, actor_rate=2, excess_penalty=0.1)
learner, exchange = fuzzy.reserve(fuzzy.build(spaces)), k.new_exchange(spaces)
rng, metrics = k.seed_rng(0), np.zeros(len(fuzzy.metrics))
misses = [control(learner, exchange, rng, metrics) for _ in range(2000)]
rules = Rules.from_saved(spaces, fuzzy.save(learner))
print(f"{len(rules)} rules hold the level within {np.mean(misses[-100:]):.3f}")
