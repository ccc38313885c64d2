"""Saving an environment in mid-episode, and going back to that moment."""

from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium
import numpy as np

from fastcritic.kernels import copy_arrays, restore_arrays
from fastcritic.kernels.compiler.jit import Array


def save_state(env: Any) -> dict[str, Array]:
    """Return a single, vector or parallel environment's state as plain arrays.

    It holds the random generator and the count of a `TimeLimit`, but nothing of other wrappers.
    """
    return copy_arrays((*env.unwrapped.arrays, _flags(env), *_counts(env)))


def restore_state(env: Any, state: Mapping[str, Array]) -> None:
    """Put an environment with the same settings in a state from `save_state`."""
    core, flags = env.unwrapped, _flags(env)
    restore_arrays((*core.arrays, flags, *_counts(env)), state)
    core.is_seeded, core.is_under_way = map(bool, flags[:2])
    for limit in _time_limits(env):
        limit._elapsed_steps = int(flags[2])


def _flags(env: Any) -> Array:
    elapsed = max((limit._elapsed_steps or 0 for limit in _time_limits(env)), default=0)
    return np.array([env.unwrapped.is_seeded, env.unwrapped.is_under_way, elapsed], np.int64)


def _counts(env: Any) -> list[Array]:
    """A vector may stand in for each copy's `TimeLimit`."""
    elapsed = getattr(env.unwrapped, "elapsed", ())
    return [np.asarray(elapsed)] if len(elapsed) else []


def _time_limits(env: Any) -> Iterator[Any]:
    while isinstance(env, gymnasium.Wrapper):
        if isinstance(env, gymnasium.wrappers.TimeLimit):
            yield env
        env = env.env
