"""One Gymnasium environment, behind the interface that the compiled loop calls."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fastcritic.kernels import RUNNING, TERMINATED, TRUNCATED, Exchange, Spaces
from fastcritic.plugins.encoding import Encoding


class GymHost:
    def __init__(self, env: Any, spaces: Spaces, label: str, max_steps: int | None) -> None:
        """`max_steps` replaces the environment's `TimeLimit`."""
        self.env = env if max_steps is None else _without_time_limits(env)
        self._spaces, self._encoding, self._label = spaces, Encoding(spaces), label
        self._steps, self._max_steps = 0, max_steps or math.inf
        self._actions = env.action_space

    def reset(self, exchange: Exchange, seed: int) -> None:
        self._steps = 0
        observation, info = self.env.reset(seed=seed)
        self._observe(observation, info, exchange)

    def step(self, exchange: Exchange) -> int:
        action, space = self._encoding.actions(exchange.action[0]), self._actions
        if not self._spaces.choices:
            if not math.isfinite(action.sum()):
                return TRUNCATED  # The learner has diverged, which the loop is about to see.
            action = action.reshape(space.shape).astype(space.dtype).clip(space.low, space.high)
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._observe(observation, info, exchange)
        exchange.reward[:] = reward
        self._steps += 1
        if terminated:
            return TERMINATED
        return TRUNCATED if truncated or self._steps >= self._max_steps else RUNNING

    def close(self) -> None:
        self.env.close()

    def _observe(self, observation: Any, info: Mapping[str, Any], exchange: Exchange) -> None:
        spaces, self.observation = self._spaces, observation
        try:
            inputs = self._encoding.inputs(observation) if spaces.pieces else observation
            if np.size(inputs) != spaces.inputs:
                sizes = f"{np.size(inputs)} numbers, not {spaces.inputs}"
                raise ValueError(f"an observation has {sizes}")
            exchange.observation.flat[:] = inputs
            if spaces.choices and info and (mask := info.get("action_mask")) is not None:
                allowed = self._encoding.allowed(mask)
                # An episode's last mask often allows nothing.
                exchange.allowed[0] = allowed if allowed.any() else True
            else:
                exchange.allowed.fill(True)
        except ValueError as error:
            raise ValueError(f"{self._label}: {error}") from None


def has_time_limit(env: Any) -> bool:
    return any(map(_is_time_limit, _layers(env)))


def _without_time_limits(env: Any) -> Any:
    *wrappers, inner = _layers(env)
    for wrapper in reversed(wrappers):
        if not _is_time_limit(wrapper):
            wrapper.env, inner = inner, wrapper
    return inner


def _layers(env: Any) -> Iterator[Any]:
    """Yield each wrapper from the outside in, and then the environment."""
    from gymnasium import Wrapper

    while isinstance(env, Wrapper):
        yield env
        env = env.env
    yield env


def _is_time_limit(layer: Any) -> bool:
    from gymnasium.wrappers import TimeLimit

    return isinstance(layer, TimeLimit)
