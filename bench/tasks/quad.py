"""A planar quadrotor that must reach the origin and stay, in 200 steps of 0.025 s."""

import math
from typing import NamedTuple

import numpy as np

import fastcritic
from fastcritic import kernels as k

M, ARM, J, G, DT = 0.486, 0.25, 0.00383, 9.81, 0.025
HOVER = M * G / 2


class Q(NamedTuple):
    s: np.ndarray  # x, z, theta, vx, vz, omega, t
    cost: bool  # True: reward = -cost and never terminates (the LQR way to write it)


@k.reset.register(Q)
def reset(sim, exchange, rng):
    sim.s[:] = (
        k.uniform(rng, -1.0, 1.0),
        k.uniform(rng, -1.0, 1.0),
        k.uniform(rng, -0.3, 0.3),
        0.0,
        0.0,
        0.0,
        0.0,
    )
    exchange.observation[0] = sim.s[:6]


@k.step.register(Q)
def step(sim, exchange, rng):
    s = sim.s
    a = min(max(exchange.action[0, 0], 0.5 * HOVER), 1.5 * HOVER)
    b = min(max(exchange.action[0, 1], 0.5 * HOVER), 1.5 * HOVER)
    s[3] -= DT * (a + b) * math.sin(s[2]) / M
    s[4] += DT * ((a + b) * math.cos(s[2]) / M - G)
    s[5] += DT * ARM * (a - b) / J
    for i in range(3):
        s[i] += DT * s[i + 3]
    s[6] += 1
    exchange.observation[0] = s[:6]
    c = (
        s[0] ** 2
        + s[1] ** 2
        + 0.1 * s[2] ** 2
        + 0.01 * (s[3] ** 2 + s[4] ** 2)
        + 0.001 * s[5] ** 2
        + 0.01 * ((a - HOVER) ** 2 + (b - HOVER) ** 2)
    )
    exchange.reward[0] = -c if sim.cost else math.exp(-c)
    if not sim.cost and (abs(s[0]) > 2 or abs(s[1]) > 2 or abs(s[2]) > 1.5):
        return k.TERMINATED
    return k.TRUNCATED if s[6] >= 200 else k.RUNNING


class Quad(fastcritic.Simulator):
    cost: bool = False
    spaces = k.Spaces(
        ("x", "z", "theta", "vx", "vz", "omega"),
        low=(-2, -2, -1.5, -3, -3, -10),
        high=(2, 2, 1.5, 3, 3, 10),
        action_low=(0.5 * HOVER,) * 2,
        action_high=(1.5 * HOVER,) * 2,
    )

    def build(self):
        return Q(np.zeros(7), self.cost)
