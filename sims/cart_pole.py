"""Balancing a pole on a cart."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from fastcritic.kernels import CartPoleState, Spaces
from fastcritic.kernels.cart_pole import FALLEN, TRACK_END

from .base import Simulator

# For an ordinary step, and for the one on which the pole falls.
_REWARDS = {"gymnasium": (1.0, 1.0), "failure": (0.0, -1.0), "none": (0.0, 0.0)}


class CartPole(Simulator):
    """Gymnasium's CartPole-v1, step for step."""

    name = "cart-pole"
    default_learner = "hladp"
    default_episodes: ClassVar[int] = 2000
    learner_defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {}

    reward: Literal["gymnasium", "failure", "none"] = "gymnasium"
    """`gymnasium` is 1 for each step, `failure` is -1 on falling, and `none` is a control."""
    force: float = Field(10.0, ge=0, le=1e3)
    """The push, in newtons."""
    max_steps: int = Field(500, ge=1, le=10**6)
    """Episodes are truncated at this length."""

    @property
    def spaces(self) -> Spaces:
        # Speeds have no bounds. These cover nearly all that come before a fall.
        high = TRACK_END, 2.0, FALLEN, 2.0
        names = "position", "velocity", "angle", "spin"
        return Spaces(names, tuple(-bound for bound in high), high, choices=2)

    def build(self) -> CartPoleState:
        return CartPoleState(np.zeros(5), self.force, *_REWARDS[self.reward], self.max_steps)
