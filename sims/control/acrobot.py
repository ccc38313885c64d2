"""Swinging a two-link arm above a line."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from fastcritic.kernels import AcrobotState, Spaces
from fastcritic.kernels.control.acrobot import TOP_ELBOW_SPIN, TOP_SHOULDER_SPIN
from fastcritic.sims.base import FIXED_SHAPES, Simulator


class Acrobot(Simulator):
    """Gymnasium's Acrobot-v1, step for step."""

    name = "acrobot"
    gym_id = "Acrobot-v1"
    is_tuned = True
    default_learner = "fuzzy"
    learner_defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "fuzzy": {
            **FIXED_SHAPES,
            "max_rules": 2048,
            "min_firing": 0.03,
            "gamma": 0.995,
            "critic_rate": 0.43,
            "actor_rate": 0.12,
            "trace_decay": 0.87,
            "noise": 5.0,
            "coverage": 0.37,
            "cover_width": 0.28,
            "overlap": 0.3,
            "inheritance": 0.55,
            "critic_end": 0.1,
            "actor_end": 0.1,
            "noise_end": 0.16,
            "rate_half_life": 15000,
            "noise_half_life": 12000,
        },
        "hladp": {
            "units": 64,
            "gamma": 0.9987,
            "reward_scale": 0.12,
            "costs_only": True,
            "input_gain": 5.2,
            "initial_spread": 0.94,
            "exploration": 1.0,
            "exploration_end": 0.3,
            "actor_rate": 0.0011,
            "critic_rate": 0.0033,
            "goal_rate": 0.0022,
            "logit_penalty": 0.0011,
            "rmsprop_memory": 0.9997,
            "half_life": 1500,
            "rate_end": 0.03,
        },
    }

    torque: float = Field(default=1.0, ge=0, le=10)
    """The motor's torque, in newton-metres."""
    max_steps: int = Field(default=500, ge=1, le=10**6)
    """Episodes are truncated at this length."""

    @property
    def spaces(self) -> Spaces:
        # These cover nearly all the spins that come before the goal.
        high = 1.0, 1.0, 1.0, 1.0, 4.0, 8.0
        angles = "shoulder cos", "shoulder sin", "elbow cos", "elbow sin"
        return Spaces(
            (*angles, "shoulder spin", "elbow spin"),
            tuple(-bound for bound in high),
            high,
            choices=3,
            units=("", "", "", "", "rad/s", "rad/s"),
            action_names=("twist clockwise", "rest", "twist anticlockwise"),
        )

    @property
    def limits(self) -> tuple[tuple[float, ...], ...]:
        high = 1.0, 1.0, 1.0, 1.0, TOP_SHOULDER_SPIN, TOP_ELBOW_SPIN
        return tuple(-bound for bound in high), high

    def default_episodes(self, learner: str) -> int:
        return 30_000 if learner == "fuzzy" else 8000

    def default_steps(self, learner: str) -> int | None:
        return super().default_steps(learner)  # For PPO, this wins over the episodes.

    def build(self) -> AcrobotState:
        return AcrobotState(np.zeros(5), self.torque, self.max_steps)
