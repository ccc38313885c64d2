"""Mountain Car with a throttle, and a cost for fuel."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from fastcritic.kernels import ContinuousCarState, Spaces

from .base import Simulator
from .mountain_car import MountainCar


class MountainCarContinuous(Simulator):
    """Gymnasium's MountainCarContinuous-v0, step for step."""

    name = "mountain-car-continuous"
    gym_id = "MountainCarContinuous-v0"
    default_learner = "fuzzy"
    learner_defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {}

    force: float = Field(0.0015, ge=0, le=1)
    """The change of velocity in a step at full throttle."""
    gravity: float = Field(0.0025, ge=0, le=1)
    """Gravity's change of velocity in a step, on the steepest slope."""
    max_steps: int = Field(999, ge=1, le=10**6)
    """Episodes are truncated at this length."""

    @property
    def spaces(self) -> Spaces:
        return MountainCar().spaces._replace(
            choices=0, action_low=(-1.0,), action_high=(1.0,), action_names=("throttle",)
        )

    @property
    def limits(self) -> tuple[tuple[float, ...], ...]:
        return self.spaces.low, self.spaces.high

    def build(self) -> ContinuousCarState:
        return ContinuousCarState(np.zeros(3, np.float32), self.force, self.gravity, self.max_steps)
