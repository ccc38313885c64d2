"""Swinging a pendulum up, and holding it there."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from fastcritic.kernels import PendulumState, Spaces
from fastcritic.kernels.pendulum import TOP_SPIN, TOP_TORQUE

from .base import Simulator


class Pendulum(Simulator):
    """Gymnasium's Pendulum-v1, step for step."""

    name = "pendulum"
    gym_id = "Pendulum-v1"
    default_learner = "fuzzy"
    learner_defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {}

    gravity: float = Field(10.0, ge=0, le=1e3)
    """In metres per second squared."""
    max_steps: int = Field(200, ge=1, le=10**6)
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

    def build(self) -> PendulumState:
        return PendulumState(np.zeros(3), self.gravity, self.max_steps)
