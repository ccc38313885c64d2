"""Gymnasium's MountainCar-v0 under random actions. Prints steps per second."""

import time

import gymnasium
import numpy as np

env = gymnasium.make("MountainCar-v0")
env.reset(seed=0)
actions = np.random.default_rng(0).integers(3, size=200_000).tolist()
started = time.perf_counter()
for action in actions:
    *_, terminated, truncated, _ = env.step(action)
    if terminated or truncated:
        env.reset()
print(len(actions) / (time.perf_counter() - started))
