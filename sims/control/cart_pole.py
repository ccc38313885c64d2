"""Balancing a pole on a cart."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from fastcritic.kernels import CartPoleState, Spaces
from fastcritic.kernels.control.cart_pole import FALLEN, TRACK_END
from fastcritic.sims.base import Simulator

# For an ordinary step, and for the one on which the pole falls.
_REWARDS = {"gymnasium": (1.0, 1.0), "failure": (0.0, -1.0), "none": (0.0, 0.0)}


class CartPole(Simulator):
    """Gymnasium's CartPole-v1, step for step."""

    name = "cart-pole"
    gym_id = "CartPole-v1"
    is_tuned = True
    default_learner = "fuzzy"
    learner_defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "hladp": {
            "gamma": 0.99,
            "usual_reward": 1.0,
            "reward_scale": 0.01,
            "costs_only": True,
            # The task is the same in a mirror, and so is an actor without biases.
            "bias": 0.0,
            "input_gain": 1.6,
            "initial_spread": 1.7,
            "exploration": 0.1,
            "exploration_end": 0.7,
            "actor_rate": 0.017,
            "critic_rate": 0.003,
            "goal_rate": 0.0013,
            "logit_penalty": 0.004,
            "rmsprop_memory": 0.9998,
            "half_life": 280,
            "rate_end": 0.002,
        },
        "fuzzy": {
            "gamma": 0.98,
            "usual_reward": 1.0,
            "reward_scale": 0.02,
            "critic_rate": 0.26,
            "actor_rate": 0.046,
            "trace_decay": 0.36,
            "noise": 0.02,
            "coverage": 0.42,
            "cover_width": 0.21,
            "min_width": 0.15,
            "inheritance": 1.0,
            "rate_half_life": 550,
            "critic_end": 0.06,
        },
    }

    reward: Literal["gymnasium", "failure", "none"] = "gymnasium"
    """`gymnasium` is 1 for each step, `failure` is -1 on falling, and `none` is a control."""
    force: float = Field(default=10.0, ge=0, le=1e3)
    """The push, in newtons."""
    max_steps: int = Field(default=500, ge=1, le=10**6)
    """Episodes are truncated at this length."""

    @property
    def spaces(self) -> Spaces:
        # Speeds have no bounds. These cover nearly all that come before a fall.
        high = TRACK_END, 2.0, FALLEN, 2.0
        return Spaces(
            ("position", "velocity", "angle", "spin"),
            tuple(-bound for bound in high),
            high,
            choices=2,
            units=("m", "m/s", "rad", "rad/s"),
            action_names=("push left", "push right"),
        )

    @property
    def limits(self) -> tuple[tuple[float, ...], ...]:
        high = 2 * TRACK_END, np.inf, 2 * FALLEN, np.inf
        return tuple(-bound for bound in high), high

    def default_episodes(self, learner: str) -> int:
        return 1500

    def default_steps(self, learner: str) -> int | None:
        return super().default_steps(learner)  # For PPO, this wins over the episodes.

    def defaults(self, learner: str) -> dict[str, Any]:
        """Under either reward, learners see 0 for each step and about -1 for a fall."""
        settings = super().defaults(learner)
        if self.reward != "gymnasium":
            settings |= {"usual_reward": 0.0, "reward_scale": 1.0}
        return settings

    def build(self) -> CartPoleState:
        return CartPoleState(np.zeros(5), self.force, *_REWARDS[self.reward], self.max_steps)
