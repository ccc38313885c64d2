"""10,000 whole learning steps of each learner, at sizes that nobody tuned it for."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from fastcritic import HLADP, FuzzyActorCritic, kernels as k

from .repeat import CALLS

EPISODE_STEPS = 200


def follow(
    learner: Any, exchange: k.Exchange, rng: np.ndarray, path: np.ndarray, metrics: np.ndarray
) -> None:
    for n in range(len(path)):
        for i in range(path.shape[1]):
            exchange.observation[0, i] = path[n, i]
        exchange.reward[0], age = -path[n, 0] * path[n, 0], n % EPISODE_STEPS
        outcome = k.STARTED if age == 0 else k.TRUNCATED if age == EPISODE_STEPS - 1 else k.RUNNING
        k.respond(learner, exchange, rng, outcome, metrics)


def wander(inputs: int, steps: int, pace: float) -> np.ndarray:
    """Return a smooth path that fills ±1 on every input, as waves of unrelated periods do."""
    speeds = pace * np.random.default_rng(0).uniform(0.5, 1.5, inputs)
    return (2 / np.pi * np.arcsin(np.sin(np.arange(steps)[:, None] * speeds))).astype(np.float32)


def stepper(learner: Any, path: np.ndarray) -> tuple[Any, Callable[[], None]]:
    """Return a new state of the learner, and a function that trains it along the path."""
    inputs = path.shape[1]
    spaces = k.Spaces(tuple(map(str, range(inputs))), (-1,) * inputs, (1,) * inputs, choices=3)
    state = learner.reserve(learner.build(spaces))
    arguments = state, k.new_exchange(spaces), k.seed_rng(0), path, np.zeros(len(learner.metrics))
    loop = k.compile_cached(follow, *arguments)
    return state, lambda: loop(*arguments)


def fuzzy_steps(inputs: int, rules: int) -> tuple[Any, Callable[[], None]]:
    """Narrow the rules until the path calls for all of them. They go on moving and merging."""
    path, width = wander(inputs, CALLS, 0.05), 4.0
    while True:
        learner = FuzzyActorCritic(
            max_rules=rules,
            cover_width=width,
            max_new_width=2 * width,
            min_width=width / 2,
            merge_distance=0.75 * width,
            shape_end=1,
        )
        state, steps = stepper(learner, path)
        for _ in range(3):
            steps()
        if state.rules.size[0] >= 0.95 * rules:
            return state, steps
        width *= 0.9


class FuzzySteps:
    params: ClassVar = [[2, 4, 16], [8, 64, 512, 4096]]
    param_names: ClassVar = ["inputs", "rules"]
    timeout = 180

    def setup(self, inputs: int, rules: int) -> None:
        self.steps = fuzzy_steps(inputs, rules)[1]

    def time_steps(self, inputs: int, rules: int) -> None:
        self.steps()


class HladpSteps:
    params: ClassVar = [[2, 4, 16], [6, 16, 64, 256]]
    param_names: ClassVar = ["inputs", "units"]
    timeout = 180

    def setup(self, inputs: int, units: int) -> None:
        self.steps = stepper(HLADP(units=units), wander(inputs, CALLS, 0.05))[1]

    def time_steps(self, inputs: int, units: int) -> None:
        self.steps()
