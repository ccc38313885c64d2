"""Swinging a two-link arm above a line."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from fastcritic.kernels import AcrobotState, Spaces
from fastcritic.kernels.acrobot import TOP_ELBOW_SPIN, TOP_SHOULDER_SPIN

from .base import Simulator


class Acrobot(Simulator):
    """Gymnasium's Acrobot-v1, step for step."""

    name = "acrobot"
    gym_id = "Acrobot-v1"
    default_learner = "fuzzy"
    learner_defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {}

    torque: float = Field(1.0, ge=0, le=10)
    """The motor's torque, in newton-metres."""
    max_steps: int = Field(500, ge=1, le=10**6)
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

    def build(self) -> AcrobotState:
        return AcrobotState(np.zeros(5), self.torque, self.max_steps)
