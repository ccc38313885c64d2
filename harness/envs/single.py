"""A simulator as a Gymnasium environment."""

from functools import cached_property
from typing import Any

import gymnasium
import numpy as np

from fastcritic.envs.base import (
    METADATA,
    OneCopy,
    action_space,
    check_one_agent,
    checked_action,
    observation_space,
    warn_of_ignored,
)
from fastcritic.kernels import RUNNING, TERMINATED, TRUNCATED
from fastcritic.kernels.compiler.jit import Array
from fastcritic.registry import SimLike

_LONGEST = 10**6


class SimEnv(OneCopy, gymnasium.Env[Array, Any]):
    """Any simulator of one agent. The last step's `info` holds the simulator's metrics."""

    metadata = METADATA

    def __init__(self, sim: SimLike, render_mode: str | None = None, **settings: Any) -> None:
        super().__init__(sim, settings, render_mode)
        check_one_agent(self.sim)
        self.observation_space = observation_space(self.sim)
        self.action_space = action_space(self.sim)
        self._choices = self.sim.spaces.choices

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        warn_of_ignored(options)
        super().reset(seed=seed)
        self.start(seed, self.np_random)
        return self._observation.copy(), {}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if not self.is_under_way:
            raise self.out_of_order()
        # The usual case first, since the full check takes longer than a step.
        if type(action) in (int, np.int64) and 0 <= action < self._choices:
            self._action[0] = action
        else:
            self._action[:] = checked_action(action, self._choices, len(self._action))
        outcome = self._step()
        info = {} if outcome == RUNNING else self.end()
        reward = self.exchange.reward.item()
        return self._observation.copy(), reward, outcome == TERMINATED, outcome == TRUNCATED, info

    def action_masks(self) -> Array:
        """Return which choices are open now, under the name that sb3-contrib looks for."""
        return self.exchange.allowed[0].copy()

    @cached_property
    def _observation(self) -> Array:
        return self.exchange.observation[0]

    @cached_property
    def _action(self) -> Array:
        return self.exchange.action[0]


class UnlimitedEnv(SimEnv):
    """Leaves truncation to the `TimeLimit` that `gymnasium.make` adds, as Gymnasium's tasks do."""

    def __init__(self, sim: SimLike, render_mode: str | None = None, **settings: Any) -> None:
        if "max_steps" in settings:
            raise ValueError("give `gymnasium.make` max_episode_steps, not max_steps")
        super().__init__(sim, render_mode, max_steps=_LONGEST, **settings)
