"""Mountain Car as a simulator of your own: `fastcritic train examples/own_simulator.py:MyCar`."""

import math
from typing import NamedTuple

import numpy as np

import fastcritic
from fastcritic import kernels as k


class Car(NamedTuple):
    motion: np.ndarray  # position, velocity, steps so far
    gravity: float


@k.reset.register(Car)
def reset(car: Car, exchange: k.Exchange, rng: np.ndarray) -> None:
    car.motion[:] = k.uniform(rng, -0.6, -0.4), 0.0, 0.0
    exchange.observation[0] = car.motion[0], 0.0


@k.step.register(Car)
def step(car: Car, exchange: k.Exchange, rng: np.ndarray) -> int:
    position, velocity, steps = car.motion[0], car.motion[1], car.motion[2] + 1
    velocity += (exchange.action[0, 0] - 1) * 0.001 - car.gravity * math.cos(3 * position)
    velocity = min(max(velocity, -0.07), 0.07)
    position = min(position + velocity, 0.6)
    if position <= -1.2:
        position, velocity = -1.2, max(velocity, 0.0)
    car.motion[0], car.motion[1], car.motion[2] = position, velocity, steps
    exchange.observation[0, 0], exchange.observation[0, 1] = position, velocity
    exchange.reward[0] = -1.0
    return k.TERMINATED if position >= 0.5 else k.TRUNCATED if steps >= 200 else k.RUNNING


class MyCar(fastcritic.Simulator):
    gravity: float = 0.0025
    spaces = k.Spaces(("position", "velocity"), low=(-1.2, -0.07), high=(0.6, 0.07), choices=3)
    default_learner = "fuzzy"  # Without this and the length below, PPO trains for 8 million steps.

    def default_episodes(self, learner: str) -> int:
        return 500

    def build(self) -> Car:
        return Car(np.zeros(3), self.gravity)


if __name__ == "__main__":
    run = fastcritic.train(MyCar(), seeds=2)
    print(run)
