"""Swinging a pendulum up, and holding it there."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from fastcritic.kernels import PendulumState, Spaces
from fastcritic.kernels.control.pendulum import TOP_SPIN, TOP_TORQUE
from fastcritic.sims.base import FIXED_SHAPES, Simulator


class Pendulum(Simulator):
    """Gymnasium's Pendulum-v1, step for step."""

    name = "pendulum"
    gym_id = "Pendulum-v1"
    is_tuned = True
    default_learner = "fuzzy"
    learner_defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "fuzzy": {
            **FIXED_SHAPES,
            "max_rules": 512,
            "gamma": 0.9974,
            "critic_rate": 0.27,
            "actor_rate": 0.08,
            "trace_decay": 0.45,
            "noise": 1.1,
            "noise_memory": 0.45,
            "excess_penalty": 1.1,
            "coverage": 0.67,
            "cover_width": 0.19,
            "overlap": 0.28,
            "inheritance": 0.87,
            "critic_end": 0.052,
            "actor_end": 0.3,
            "noise_end": 0.47,
            "rate_half_life": 530,
            "noise_half_life": 380,
        },
        "hladp": {
            "gamma": 0.986,
            "reward_scale": 0.24,
            "costs_only": True,
            "input_gain": 0.67,
            "initial_spread": 2.7,
            "exploration": 4.4,
            "exploration_end": 1.7,
            "noise_memory": 0.22,
            "actor_rate": 0.0039,
            "critic_rate": 0.003,
            "goal_rate": 0.002,
            "logit_penalty": 0.0001,
            "rmsprop_memory": 0.999,
            "half_life": 2600,
            "rate_end": 0.002,
        },
    }

    gravity: float = Field(default=10.0, ge=0, le=1e3)
    """In metres per second squared."""
    max_steps: int = Field(default=200, ge=1, le=10**6)
    """Episodes are truncated at this length."""

    @property
    def spaces(self) -> Spaces:
        return Spaces(
            ("cos", "sin", "spin"),
            (-1.0, -1.0, -TOP_SPIN),
            (1.0, 1.0, TOP_SPIN),
            action_low=(-TOP_TORQUE,),
            action_high=(TOP_TORQUE,),
            units=("", "", "rad/s"),
            action_names=("torque",),
            action_units=("N m",),
        )

    @property
    def limits(self) -> tuple[tuple[float, ...], ...]:
        return self.spaces.low, self.spaces.high

    def default_episodes(self, learner: str) -> int:
        return 5000

    def default_steps(self, learner: str) -> int | None:
        return super().default_steps(learner)  # For PPO, this wins over the episodes.

    def build(self) -> PendulumState:
        return PendulumState(np.zeros(3), self.gravity, self.max_steps)
