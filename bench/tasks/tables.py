"""Decision problems that are small enough to tabulate. Value iteration is the reference."""

import functools
import itertools
from typing import Literal, NamedTuple

import numpy as np
import scipy.stats
from numba import njit

import fastcritic
from fastcritic import kernels as k

END = None
"""In place of the next state."""


class Tables(NamedTuple):
    inputs: np.ndarray
    """(states, inputs)."""
    chances: np.ndarray
    """(states, choices, outcomes), as are the next two. A closed choice has no outcomes."""
    successors: np.ndarray
    """-1 ends the episode."""
    rewards: np.ndarray
    starts: np.ndarray
    place: np.ndarray
    """The state, and the steps so far."""
    steps: int


@njit
def arrive(sim, state, exchange):
    sim.place[0] = state
    for i in range(sim.inputs.shape[1]):
        exchange.observation[0, i] = sim.inputs[state, i]
    for choice in range(sim.chances.shape[1]):
        exchange.allowed[0, choice] = sim.chances[state, choice, 0] > 0


@k.reset.register(Tables)
def reset(sim, exchange, rng):
    sim.place[1] = 0
    arrive(sim, sim.starts[int(k.uniform(rng, 0.0, len(sim.starts)))], exchange)


@k.step.register(Tables)
def step(sim, exchange, rng):
    state, choice, outcome = sim.place[0], int(exchange.action[0, 0]), 0
    left = k.uniform(rng, 0.0, 1 - 1e-9) - sim.chances[state, choice, 0]
    while left > 0:  # A closed choice would run off the end, and be reported.
        outcome += 1
        left -= sim.chances[state, choice, outcome]
    exchange.reward[0] = sim.rewards[state, choice, outcome]
    sim.place[1] += 1
    if sim.successors[state, choice, outcome] < 0:
        return k.TERMINATED
    arrive(sim, sim.successors[state, choice, outcome], exchange)
    return k.TRUNCATED if sim.place[1] >= sim.steps else k.RUNNING


def tabulate(sizes, choices, outcomes, starts, steps):
    """`outcomes(*state, choice)` yields each chance, next state and reward, or none if closed."""
    states = list(itertools.product(*map(range, sizes)))
    number = {state: n for n, state in enumerate(states)} | {END: -1}
    listed = {
        (number[state], choice): [(p, number[s], r) for p, s, r in outcomes(*state, choice)]
        for state, choice in itertools.product(states, range(choices))
    }
    table = np.zeros((len(states), choices, max(map(len, listed.values())), 3))
    for place, rows in listed.items():
        table[place][: len(rows)] = np.reshape(rows, (-1, 3))
    chances, successors, rewards = np.moveaxis(table, -1, 0).copy()
    firsts, inputs = np.array([number[state] for state in starts]), np.array(states, float)
    return Tables(inputs, chances, successors.astype(int), rewards, firsts, np.zeros(2, int), steps)


def moves(plan, row, column, choice, slip):
    """Yield the chance of each square on a map. By `slip`, the move is a random one."""
    for way, (down, across) in enumerate([(-1, 0), (1, 0), (0, -1), (0, 1)]):
        to = min(max(row + down, 0), len(plan) - 1), min(max(column + across, 0), len(plan[0]) - 1)
        to = (row, column) if plan[to[0]][to[1]] == "#" else to
        yield slip / 4 + (1 - slip) * (way == choice), to, plan[to[0]][to[1]]


def poisson(mean, most):
    chances = scipy.stats.poisson.pmf(np.arange(most + 1), mean)
    return enumerate(chances / chances.sum())


def cliff():
    """Walk along an edge in the wind. A step costs 1, and a fall 100 and a return to the start."""
    plan = ["." * 12] * 4 + ["." + "x" * 10 + "G"]

    def outcomes(row, column, choice):
        for chance, to, square in moves(plan, row, column, choice, 0.1):
            yield chance, {"x": (4, 0), "G": END}.get(square, to), -100 if square == "x" else -1

    return tabulate((5, 12), 4, outcomes, [(4, 0)], 200)


def stock():
    """Order up to 10 items for tomorrow, with a fee for each order. Space closes large orders."""

    def outcomes(held, order):
        for wanted, chance in poisson(4, 12) if held + order <= 20 else ():
            sold = min(held, wanted)
            profit = 400 * sold - 200 * order - 500 * (order > 0) - 20 * held
            yield chance, (held - sold + order,), profit

    return tabulate((21,), 11, outcomes, [(5,)], 100)


def rooms():
    """Fetch a key from one far corner of four rooms to another. Only success is rewarded."""
    plan = [
        "....#...K",
        "....#....",
        ".........",
        "....#....",
        "#.#####.#",
        "....#....",
        ".........",
        "....#....",
        "G...#....",
    ]

    def outcomes(row, column, has_key, choice):
        for chance, to, square in moves(plan, row, column, choice, 0.1):
            is_done = has_key and square == "G"
            yield chance, END if is_done else (*to, int(has_key or square == "K")), int(is_done)

    return tabulate((9, 9, 2), 4, outcomes, [(0, 0, 0)], 150)


def queues():
    """Serve one of three queues, whose jobs differ in length and in the cost of waiting."""
    arrivals, services, costs = (0.12, 0.1, 0.06), (0.7, 0.3, 0.45), (0.001, 0.004, 0.002)

    def outcomes(*state):
        *lengths, served = state
        if lengths[served] or not any(lengths):
            cost, units = np.dot(costs, lengths), np.eye(3, dtype=int)
            changes = [*zip(arrivals, units, strict=True), (services[served], -units[served])]
            for chance, change in [*changes, (1 - sum(p for p, _ in changes), 0)]:
                yield chance, tuple(np.add(lengths, change).clip(0, 9).tolist()), -cost

    return tabulate((10, 10, 10), 3, outcomes, [(3, 3, 3)], 300)


def machine():
    """Run, repair or replace a machine that wears. A breakdown is rare and ruinous."""

    def outcomes(wear, age, choice):
        older = min(age + 1, 29)
        if choice == 0:
            risk, income = 0.001 + (wear / 16) ** 3, 100 - 3 * wear
            worse = 0.2 + age / 50
            yield risk, (0, 0), -3000
            yield (1 - risk) * worse, (min(wear + 1, 9), older), income
            yield (1 - risk) * (1 - worse), (wear, older), income
        elif choice == 2:
            yield 1, (0, 0), -500
        elif wear:
            yield 1, (wear // 3, older), -100

    return tabulate((10, 30), 3, outcomes, [(0, 0)], 200)


PROBLEMS = {make.__name__: functools.cache(make) for make in (cliff, stock, rooms, queues, machine)}


class Tabular(fastcritic.Simulator):
    problem: Literal[*PROBLEMS] = "cliff"

    @property
    def spaces(self):
        tables = self.build()
        highs = tuple(tables.inputs.max(axis=0).tolist())
        names = tuple(f"x{i}" for i in range(len(highs)))
        return k.Spaces(names, (0,) * len(highs), highs, tables.chances.shape[1])

    def build(self):
        return PROBLEMS[self.problem]()._replace(place=np.zeros(2, int))

    def reference(self):
        """Return the best policy that, like the learners, does not know how much time is left."""
        tables = self.build()
        values = np.zeros(len(tables.inputs) + 1)
        for _ in range(5000):
            worth = (tables.chances * (tables.rewards + 0.999 * values[tables.successors])).sum(2)
            worth[tables.chances[:, :, 0] == 0] = -np.inf
            values[:-1] = worth.max(axis=1)
        best = dict(zip(map(tuple, tables.inputs), worth.argmax(axis=1), strict=True))
        return lambda observation: best[tuple(observation)]
