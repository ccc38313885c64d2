"""Mountain Car, as Gymnasium has it and as the fuzzy actor-critic's paper does."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from fastcritic.kernels import MountainCarState, Spaces
from fastcritic.kernels.control.mountain_car import GOAL, LEFT_WALL, RIGHT_WALL, TOP_SPEED
from fastcritic.sims.base import Simulator

# Only a push that lasts finds the goal, so random choices are held for long.
_HLADP = {
    "gamma": 0.991,
    "reward_scale": 0.4,
    "input_gain": 3.5,
    "initial_spread": 1.1,
    "exploration": 0.1,
    "exploration_end": 0.08,
    "persistence": 50,
    "actor_rate": 0.004,
    "critic_rate": 0.0014,
    "goal_rate": 0.0004,
    "goal_memory": 0.4,
    "logit_penalty": 0.0016,
    "rmsprop_memory": 0.9994,
    "half_life": 1400,
    "rate_end": 0.009,
}


class MountainCar(Simulator):
    """Gymnasium's MountainCar-v0, step for step."""

    name = "mountain-car"
    gym_id = "MountainCar-v0"
    is_tuned = True
    default_learner = "fuzzy"
    forward_euler: ClassVar[bool] = False
    arrival_reward: ClassVar[float] = -1.0
    learner_defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {"hladp": _HLADP}
    episodes_for_fuzzy: ClassVar[int] = 500

    force: float = Field(default=0.001, ge=0, le=1)
    """The engine's change of velocity in a step."""
    gravity: float = Field(default=0.0025, ge=0, le=1)
    """Gravity's change of velocity in a step, on the steepest slope."""
    start_low: float = Field(default=-0.6, ge=LEFT_WALL, lt=GOAL)
    """The leftmost start."""
    start_high: float = Field(default=-0.4, ge=LEFT_WALL, lt=GOAL)
    """The rightmost start."""
    max_steps: int = Field(default=200, ge=1, le=10**6)
    """Episodes are truncated at this length."""

    @model_validator(mode="after")
    def _check_starts(self) -> Self:
        if self.start_low > self.start_high:
            raise ValueError(f"start_low {self.start_low} is above start_high {self.start_high}")
        return self

    @property
    def spaces(self) -> Spaces:
        return Spaces(
            ("position", "velocity"),
            (LEFT_WALL, -TOP_SPEED),
            (RIGHT_WALL, TOP_SPEED),
            choices=3,
            units=("m", "m/step"),
            action_names=("push left", "coast", "push right"),
        )

    @property
    def limits(self) -> tuple[tuple[float, ...], ...]:
        return self.spaces.low, self.spaces.high

    def default_episodes(self, learner: str) -> int:
        return self.episodes_for_fuzzy if learner == "fuzzy" else 4000

    def default_steps(self, learner: str) -> int | None:
        return super().default_steps(learner)  # For PPO, this wins over the episodes.

    def build(self) -> MountainCarState:
        return MountainCarState(
            car=np.zeros(3),
            forward_euler=self.forward_euler,
            arrival_reward=self.arrival_reward,
            **dict(self),
        )


class MountainCarPaper(MountainCar):
    """The paper's Mountain Car: one start, forward Euler steps, and no cost on arrival."""

    name = "mountain-car-paper"
    gym_id = ""
    episodes_for_fuzzy = 80
    forward_euler = True
    arrival_reward = 0.0
    periodic_episodes: ClassVar[int] = 1
    # Eighty episodes call for few, wide rules, and much noise that is gone by episode 60.
    learner_defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "hladp": _HLADP,
        "fuzzy": {
            "critic_rate": 1.1,
            "actor_rate": 0.015,
            "rate_half_life": 70,
            "trace_decay": 0.8,
            "noise": 0.95,
            "noise_end": 0.01,
            "noise_half_life": 37,
            "fade_power": 10,
            "cover_width": 0.24,
            "min_width": 0.2,
            "overlap": 0.8,
            "inheritance": 0.45,
            "centre_rate": 1.2e-5,
            "width_rate": 3e-6,
        },
    }

    start_low: float = Field(default=-0.5, ge=LEFT_WALL, lt=GOAL)
    """The leftmost start."""
    start_high: float = Field(default=-0.5, ge=LEFT_WALL, lt=GOAL)
    """The rightmost start."""
    max_steps: int = Field(default=1000, ge=1, le=10**6)
    """Episodes are truncated at this length."""
