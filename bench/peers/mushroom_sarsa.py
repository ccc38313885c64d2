"""mushroom-rl's tile-coded true online SARSA(λ) on Gymnasium's MountainCar-v0.

Prints steps per second, then the final mean return.
"""

import time
from typing import Any

import gymnasium
from mushroom_rl.algorithms.value import TrueOnlineSARSALambda
from mushroom_rl.core import Core, Environment, MDPInfo
from mushroom_rl.features import Features
from mushroom_rl.features.tiles import Tiles
from mushroom_rl.policy import EpsGreedy
from mushroom_rl.utils.parameters import Parameter
from mushroom_rl.utils.spaces import Box, Discrete

STEPS, TILINGS, EVALUATIONS = 50_000, 8, 20


class MountainCar(Environment):
    def __init__(self) -> None:
        self.env = gymnasium.make("MountainCar-v0")
        self.env.reset(seed=0)
        space = self.env.observation_space
        super().__init__(MDPInfo(Box(space.low, space.high), Discrete(3), gamma=1.0, horizon=200))

    def reset(self, state: Any = None) -> Any:
        return self.env.reset()[0]

    def step(self, action: Any) -> Any:
        observation, reward, terminated, _, info = self.env.step(int(action[0]))
        return observation, reward, terminated, info


task = MountainCar()
space = task.info.observation_space
features = Features(tilings=Tiles.generate(TILINGS, [8, 8], space.low, space.high))
shapes = {"input_shape": (features.size,), "output_shape": (3,), "n_actions": 3}
policy, rate = EpsGreedy(Parameter(0.0)), Parameter(0.5 / TILINGS)
core = Core(TrueOnlineSARSALambda(task.info, policy, rate, 0.9, features, shapes), task)
started = time.perf_counter()
core.learn(n_steps=STEPS, n_steps_per_fit=1, quiet=True)
speed = STEPS / (time.perf_counter() - started)
print(speed, -len(core.evaluate(n_episodes=EVALUATIONS, quiet=True)) / EVALUATIONS)
