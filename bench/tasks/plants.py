"""Linear plants with quadratic costs, in awkward units. LQR is the reference."""

from typing import Literal, NamedTuple

import numpy as np
import scipy.linalg
from numba import njit

import fastcritic
from fastcritic import kernels as k


class Plant(NamedTuple):
    """In natural units, the state starts within ±1, and each control is within ±1."""

    dynamics: np.ndarray
    """(states, states + controls): one step."""
    weights: np.ndarray
    """(states + controls,): the cost of each square."""
    units: np.ndarray
    """(2, states + controls): the zero and the unit in which each is seen, or given."""
    point: np.ndarray
    """The state, the controls, and the steps so far."""
    noise: float
    steps: int


@njit
def observe(sim, exchange):
    for i in range(len(sim.dynamics)):
        exchange.observation[0, i] = sim.units[0, i] + sim.units[1, i] * sim.point[i]


@k.reset.register(Plant)
def reset(sim, exchange, rng):
    for i in range(len(sim.point)):
        sim.point[i] = k.uniform(rng, -1.0, 1.0) if i < len(sim.dynamics) else 0.0
    observe(sim, exchange)


@k.step.register(Plant)
def step(sim, exchange, rng):
    (states, size), point, cost = sim.dynamics.shape, sim.point, 0.0
    for i in range(states, size):
        point[i] = (exchange.action[0, i - states] - sim.units[0, i]) / sim.units[1, i]
    for i in range(size):
        cost += sim.weights[i] * point[i] ** 2
    after = point[size + 1 :]
    for i in range(states):
        after[i] = sim.noise * k.normal(rng)
        for j in range(size):
            after[i] += sim.dynamics[i, j] * point[j]
    for i in range(states):
        point[i] = after[i]
    point[size] += 1
    observe(sim, exchange)
    exchange.reward[0] = -cost
    return k.TRUNCATED if point[size] >= sim.steps else k.RUNNING


def plant(a, b, seconds, weights, zeros, units, noise=0.0, steps=200):
    """Return the plant dx/dt = a·x + b·u, with its controls held for so many seconds."""
    rates = np.hstack([a, b])
    states, size = rates.shape
    dynamics = scipy.linalg.expm(seconds * np.vstack([rates, np.zeros((size - states, size))]))
    scales = np.array([np.broadcast_to(row, size) for row in (zeros, units)], float)
    point = np.zeros(size + 1 + states)
    return Plant(dynamics[:states].copy(), np.array(weights, float), scales, point, noise, steps)


def stage():
    """A positioning stage: metres that hardly move, and costs in the millions."""
    return plant([[0, 1], [0, 0]], [[0], [3]], 0.05, [1e6, 1e5, 1e5], 0, [1e-5, 1e-3, 40])


def reactor():
    """Unstable, so that random actions cost 10¹⁰ times what good ones do."""
    a = [[0.7, 0.3, 0, 0], [0, -1, 1, 0], [0.5, 0, 0.2, 1], [0, -0.4, 0, -0.6]]
    b = [[2, 0], [0, 1], [0, 2.5], [1, 2]]
    zeros, units = [350, 0, 1e5, 7, 50, 0], [5, 0.01, 2e3, 1, 50, 1]
    return plant(a, b, 0.05, [1, 1, 1, 1, 0.5, 0.5], zeros, units, 0.01)


def ship():
    """So slow that a good policy looks hundreds of steps ahead."""
    return plant(
        [[0, 1], [0, -0.05]], [[0], [1]], 0.01, [1, 0.1, 2], 0, [30, 0.1, 1e5], 0.002, 1000
    )


def springs():
    """Three masses in a row, hardly damped, and pushed only at the ends."""
    stiffness = 2 * np.eye(3) - np.eye(3, k=1) - np.eye(3, k=-1)
    a = np.block([[np.zeros((3, 3)), np.eye(3)], [-stiffness, -0.02 * np.eye(3)]])
    units = [10] * 3 + [0.01] * 3 + [500] * 2
    return plant(a, 2 * np.eye(6)[:, [3, 5]], 0.1, [30] * 3 + [3] * 3 + [9] * 2, 0, units, 0.02)


def oven():
    """Heat creeps through three walls. Inputs are in kelvin, and costs are tiny."""
    a, b = [[-2, 1, 0], [1, -2, 1], [0, 1, -1.1]], [[3], [0], [0]]
    zeros, units = [450, 440, 430, 1000], [20, 20, 20, 1000]
    return plant(a, b, 0.03, [0, 1e-6, 1e-5, 3e-7], zeros, units, 0.005, 400)


def tangle():
    """Twelve states and four controls, coupled at random, slightly unstable, in random units."""
    random = np.random.default_rng(0)
    a, b = random.normal(0, 0.3, (12, 12)), random.normal(0, 1.5, (12, 4))
    a -= (np.linalg.eigvals(a).real.max() - 0.1) * np.eye(12)
    return plant(a, b, 0.1, [1] * 16, 0, 10 ** random.uniform(-3, 3, 16), 0.01, 100)


PLANTS = {make.__name__: make for make in (stage, reactor, ship, springs, oven, tangle)}


class Linear(fastcritic.Simulator):
    plant: Literal[*PLANTS] = "stage"
    slack: float = 5.0
    """The declared ranges are this many times those of the starts."""

    @property
    def spaces(self):
        made = self.build()
        states, (zeros, units) = len(made.dynamics), made.units
        reach = units * np.where(np.arange(len(units)) < states, self.slack, 1)
        low, high = tuple((zeros - reach).tolist()), tuple((zeros + reach).tolist())
        names = tuple(f"x{i}" for i in range(states))
        return k.Spaces(names, low[:states], high[:states], 0, low[states:], high[states:])

    def build(self):
        return PLANTS[self.plant]()

    def reference(self):
        """Return the linear-quadratic regulator, within the bounds of the controls."""
        made = self.build()
        states, (zeros, units) = len(made.dynamics), made.units
        a, b = np.hsplit(made.dynamics, [states])
        q, r = map(np.diag, np.split(made.weights, [states]))
        p = scipy.linalg.solve_discrete_are(a, b, q, r)
        gains = np.linalg.solve(r + b.T @ p @ b, b.T @ p @ a)

        def regulator(observation):
            controls = -gains @ ((observation - zeros[:states]) / units[:states])
            return zeros[states:] + units[states:] * controls.clip(-1, 1)

        return regulator
