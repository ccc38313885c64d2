"""Puddle world (Sutton, 1996): noisy moves of 0.05, -1 a step, and -400 × depth in a puddle."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

import fastcritic
from fastcritic import kernels as k


class P(NamedTuple):
    s: np.ndarray


@njit
def reward(x, y):
    d1 = math.hypot(x - min(max(x, 0.1), 0.45), y - 0.75)
    d2 = math.hypot(x - 0.45, y - min(max(y, 0.4), 0.8))
    return -1.0 - 400 * (max(0.1 - d1, 0.0) + max(0.1 - d2, 0.0))


@k.reset.register(P)
def reset(sim, exchange, rng):
    sim.s[:] = k.uniform(rng, 0.0, 0.9), k.uniform(rng, 0.0, 0.9), 0.0
    exchange.observation[0] = sim.s[:2]


@k.step.register(P)
def step(sim, exchange, rng):
    a = int(exchange.action[0, 0])
    s = sim.s
    s[a // 2] += 0.05 if a % 2 else -0.05
    for i in range(2):
        s[i] = min(max(s[i] + 0.01 * k.normal(rng), 0.0), 1.0)
    s[2] += 1
    exchange.observation[0] = s[:2]
    exchange.reward[0] = reward(s[0], s[1])
    return k.TERMINATED if s[0] + s[1] >= 1.9 else k.TRUNCATED if s[2] >= 500 else k.RUNNING


class Puddle(fastcritic.Simulator):
    spaces = k.Spaces(("x", "y"), low=(0, 0), high=(1, 1), choices=4)

    def build(self):
        return P(np.zeros(3))
