"""Tile-coded SARSA(λ): `fastcritic train mountain-car --learner examples/own_learner.py:Sarsa`."""

from typing import NamedTuple

import numpy as np

import fastcritic
from fastcritic import kernels as k
from fastcritic.learners import input_scaling

TILINGS, TABLE_SIZE, TRACE_STEPS = 8, 2**16 + 1, 32


class Tiles(NamedTuple):
    settings: np.ndarray
    scaling: np.ndarray
    weights: np.ndarray  # (TABLE_SIZE, choices)
    q: np.ndarray  # (choices,)
    history: np.ndarray  # (TRACE_STEPS, TILINGS + 1): a ring of each step's tiles and choice
    steps: np.ndarray  # (1,): decisions in this episode


@k.begin.register(Tiles)
def begin(sarsa: Tiles) -> None:
    sarsa.steps[0] = 0


@k.act.register(Tiles)
def act(sarsa: Tiles, exchange: k.Exchange, rng: np.ndarray, training: bool) -> None:
    now, q = sarsa.history[sarsa.steps[0] % TRACE_STEPS], sarsa.q
    q[:] = 0
    for tiling in range(TILINGS):
        code = tiling
        for i, seen in enumerate(exchange.observation[0]):
            x = (seen - sarsa.scaling[0, i]) * sarsa.scaling[1, i]
            code = code * 1009 + int(np.floor(x + tiling * (2 * i + 1) / TILINGS))
        now[tiling] = code % TABLE_SIZE
        for choice in range(len(q)):
            q[choice] += sarsa.weights[now[tiling], choice]
    wanders = training and k.uniform(rng, 0.0, 1.0) < sarsa.settings[0].epsilon
    now[-1] = k.choose_discrete(q, exchange.allowed[0], 1e9 if wanders else 0.0, rng)
    exchange.action[0, 0], exchange.value[0] = now[-1], q[now[-1]]
    sarsa.steps[0] += 1


@k.learn.register(Tiles)
def learn(sarsa: Tiles, exchange: k.Exchange, terminated: bool) -> None:
    settings, last = sarsa.settings[0], sarsa.steps[0] - 2
    before = sarsa.history[last % TRACE_STEPS]
    error = exchange.reward[0] + (0 if terminated else settings.gamma * exchange.value[0])
    for tile in before[:-1]:
        error -= sarsa.weights[tile, before[-1]]
    exchange.td_error[0], change = error, settings.rate / TILINGS * error
    for age in range(min(last + 1, TRACE_STEPS - 1)):
        past = sarsa.history[(last - age) % TRACE_STEPS]
        for tile in past[:-1]:
            sarsa.weights[tile, past[-1]] += change
        change *= settings.gamma * settings.trace_decay


class Sarsa(fastcritic.Learner):
    gamma: float = 0.99
    rate: float = 0.1
    trace_decay: float = 0.9
    epsilon: float = 0.0  # Where rewards are costs, weights of 0 are hopeful enough to explore.
    tiles: int = 8  # across each input's range

    def allocate(self, spaces: k.Spaces, seed: int) -> Tiles:
        if not spaces.choices or spaces.agents > 1:
            raise ValueError("Sarsa needs one agent with discrete actions")
        weights = np.zeros((TABLE_SIZE, spaces.choices), np.float32)
        scaling, history = input_scaling(spaces, self.tiles / 2), (TRACE_STEPS, TILINGS + 1)
        q, steps = np.zeros(spaces.choices, np.float32), np.zeros(1, np.int64)
        return Tiles(self.as_record(), scaling, weights, q, np.zeros(history, np.int64), steps)


if __name__ == "__main__":
    run = fastcritic.train("mountain-car", Sarsa(), seeds=2)
    print(run)
