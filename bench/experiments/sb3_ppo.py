"""Stable-Baselines3's PPO, with its own defaults, on our intersection. Needs stable-baselines3."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO

import fastcritic.envs
from fastcritic.core.reports import text_table
from fastcritic.support.intervals import estimate

NAME, STEPS, SEEDS, EPISODES = "fastcritic/Intersection-v0", 100_000, 3, 10


def delay(policy: Callable[[Any], Any]) -> str:
    env, delays = gymnasium.make(NAME), []
    for episode in range(EPISODES):
        (observation, info), truncated = env.reset(seed=1000 + episode), False
        while not truncated:
            observation, _, _, truncated, info = env.step(policy(observation))
        delays.append(info["delay"])
    return estimate(delays, np.mean)


def greedy(model: PPO) -> Callable[[Any], Any]:
    return lambda observation: model.predict(observation, deterministic=True)[0]


if __name__ == "__main__":
    torch.set_num_threads(1)
    random = np.random.default_rng(0)
    rows = [["random", delay(lambda observation: random.integers(2))]]
    for seed in range(SEEDS):
        model = PPO("MlpPolicy", gymnasium.make(NAME), seed=seed, device="cpu")
        rows.append([f"PPO seed {seed}, untrained", delay(greedy(model))])
        rows.append([f"PPO seed {seed}, {STEPS:,} steps", delay(greedy(model.learn(STEPS)))])
    for controller in "longest-queue", "actuated":
        report = fastcritic.evaluate("intersection", controller=controller)
        rows.append([f"{controller}, on other arrivals", report.runs[0]["delay"]])
    print(text_table(["policy", "delay, s"], rows))
