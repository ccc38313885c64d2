"""Cart-pole swing-up by a continuous force: 250 steps of 0.04 s, each rewarded within [0, 1]."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

import fastcritic
from fastcritic import kernels as k


class S(NamedTuple):
    s: np.ndarray  # x, v, theta (0 = up), omega, t


@njit
def observe(s, exchange):
    o = exchange.observation
    o[0, 0], o[0, 1], o[0, 2], o[0, 3], o[0, 4] = s[0], s[1], math.cos(s[2]), math.sin(s[2]), s[3]


@k.reset.register(S)
def reset(sim, exchange, rng):
    sim.s[:] = k.uniform(rng, -0.1, 0.1), 0.0, math.pi + k.uniform(rng, -0.1, 0.1), 0.0, 0.0
    observe(sim.s, exchange)


@k.step.register(S)
def step(sim, exchange, rng):
    x, v, th, w = sim.s[0], sim.s[1], sim.s[2], sim.s[3]
    f = min(max(exchange.action[0, 0], -10.0), 10.0)
    for _ in range(2):
        c, s = math.cos(th), math.sin(th)
        tmp = (f + 0.05 * w * w * s) / 1.1
        a = (9.8 * s - c * tmp) / (0.5 * (4 / 3 - 0.1 * c * c / 1.1))
        v += 0.02 * (tmp - 0.05 * a * c / 1.1)
        w += 0.02 * a
        x += 0.02 * v
        th += 0.02 * w
    sim.s[:] = x, v, th, w, sim.s[4] + 1
    observe(sim.s, exchange)
    exchange.reward[0] = 0.5 * (1 + math.cos(th)) * max(math.cos(x / 2.4 * math.pi / 2), 0.0)
    return k.TERMINATED if abs(x) > 2.4 else k.TRUNCATED if sim.s[4] >= 250 else k.RUNNING


class SwingUp(fastcritic.Simulator):
    spaces = k.Spaces(
        ("x", "v", "cos", "sin", "omega"),
        low=(-2.4, -5, -1, -1, -10),
        high=(2.4, 5, 1, 1, 10),
        action_low=(-10.0,),
        action_high=(10.0,),
    )

    def build(self):
        return S(np.zeros(5))
