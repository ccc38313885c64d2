"""Mountain Car with a throttle, and a cost for fuel."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from fastcritic.kernels import ContinuousCarState, Spaces
from fastcritic.sims.base import FIXED_SHAPES, Simulator
from fastcritic.sims.control.mountain_car import MountainCar


class MountainCarContinuous(Simulator):
    """Gymnasium's MountainCarContinuous-v0, step for step."""

    name = "mountain-car-continuous"
    gym_id = "MountainCarContinuous-v0"
    is_tuned = True
    default_learner = "hladp"
    learner_defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "fuzzy": {
            **FIXED_SHAPES,
            "gamma": 0.9999,
            "critic_rate": 2.0,
            "actor_rate": 0.45,
            "trace_decay": 0.83,
            "noise": 5.2,
            "noise_memory": 0.82,
            "excess_penalty": 4.1,
            "coverage": 0.47,
            "cover_width": 0.2,
            "overlap": 0.2,
            "inheritance": 0.988,
            "critic_end": 0.37,
            "actor_end": 0.0001,
            "noise_end": 0.012,
            "rate_half_life": 500,
            "noise_half_life": 62,
        },
        "hladp": {
            "gamma": 0.9917,
            "reward_scale": 0.0021,
            "input_gain": 9.9,
            "initial_spread": 0.3,
            "exploration": 4.5,
            "exploration_end": 0.73,
            "noise_memory": 0.64,
            "actor_rate": 0.00014,
            "critic_rate": 0.011,
            "goal_rate": 0.0031,
            "logit_penalty": 0.0031,
            "rmsprop_memory": 0.9995,
            "half_life": 37,
            "rate_end": 0.003,
        },
    }

    force: float = Field(default=0.0015, ge=0, le=1)
    """The change of velocity in a step at full throttle."""
    gravity: float = Field(default=0.0025, ge=0, le=1)
    """Gravity's change of velocity in a step, on the steepest slope."""
    max_steps: int = Field(default=999, ge=1, le=10**6)
    """Episodes are truncated at this length."""

    @property
    def spaces(self) -> Spaces:
        return MountainCar().spaces._replace(
            choices=0, action_low=(-1.0,), action_high=(1.0,), action_names=("throttle",)
        )

    @property
    def limits(self) -> tuple[tuple[float, ...], ...]:
        return self.spaces.low, self.spaces.high

    def default_episodes(self, learner: str) -> int:
        return 1000

    def default_steps(self, learner: str) -> int | None:
        return super().default_steps(learner)  # For PPO, this wins over the episodes.

    def build(self) -> ContinuousCarState:
        return ContinuousCarState(np.zeros(3, np.float32), self.force, self.gravity, self.max_steps)
