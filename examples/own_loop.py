"""Fit a sine with fuzzy rules, by calling the kernels from a loop of your own."""

import numpy as np
from numba import njit

from fastcritic import kernels as k


@njit
def fit(rules: k.RuleBase, lists: np.ndarray, rng: np.ndarray, samples: int) -> float:
    firing, share = lists[0], lists[1]
    x, output = np.zeros(1, np.float32), np.zeros(1, np.float32)
    mean_square = 1.0
    for _ in range(samples):
        x[0] = k.uniform(rng, -1.0, 1.0)
        strength, nearest = k.fire(rules, x, firing)
        k.infer(rules, firing, strength, output)
        if nearest > 1 and k.insert_rule(rules, x, 0.1, 0.0, output):
            continue
        error = np.sin(3 * x[0]) - output[0]
        k.normalise(firing, strength, share)
        k.update_actor(rules, share, 0, 0.5 * error)
        mean_square += 0.01 * (error**2 - mean_square)
    return np.sqrt(mean_square)


rules = k.new_rules(capacity=32, inputs=1, outputs=1)
error = fit(rules, k.new_firing(rules, 2), k.seed_rng(0), 100_000)
print(f"{rules.size[0]} rules, error {error:.3f}")
