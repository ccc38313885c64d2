"""Our learners on someone else's Gymnasium environment, whose observations have no bounds."""

import gymnasium
import numpy as np

import fastcritic


def pole_in_millimetres() -> gymnasium.Env:
    unbounded = gymnasium.spaces.Box(-np.inf, np.inf, (4,))
    env = gymnasium.make("CartPole-v1", max_episode_steps=200)
    return gymnasium.wrappers.TransformObservation(env, lambda seen: 1000 * seen, unbounded)


# For a registered environment, `fastcritic.train("gym:CartPole-v1")` is enough.
run = fastcritic.train(fastcritic.from_gymnasium(pole_in_millimetres), steps=60_000)
print(run)
