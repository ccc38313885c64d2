"""A trained policy that Python can call."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from . import kernels
from .kernels.jit import Array
from .learners import Learner

_LARGEST = float(np.finfo(np.float32).max)


class Policy:
    """The frozen, greedy policy: a raw observation in, an action in Gymnasium's encoding out.

    With several agents, both gain a leading agent axis. One policy serves one thread at a time.
    """

    def __init__(
        self, learner: Learner, spaces: kernels.Spaces, saved: Mapping[str, Array]
    ) -> None:
        self._spaces, self._exchange = spaces, kernels.new_exchange(spaces)
        self._shape = (spaces.inputs,) if spaces.agents == 1 else (spaces.agents, spaces.inputs)
        self._arguments = learner.build(spaces, saved), self._exchange, kernels.seed_rng(0)
        self._decide = kernels.compile_cached(kernels.decide, *self._arguments, True)
        self._decide(*self._arguments, True)

    def __call__(self, observation: ArrayLike, allowed: ArrayLike = True) -> int | Array:
        """Return the best action, among the `allowed` choices if a mask is given."""
        self._observe(observation, allowed)
        action = self._exchange.action
        if self._spaces.agents == 1:
            return int(action[0, 0]) if self._spaces.choices else action[0].copy()
        return action[:, 0].astype(np.int64) if self._spaces.choices else action.copy()

    def value(self, observation: ArrayLike) -> float | Array:
        """Return the critic's value of an observation."""
        self._observe(observation, True)
        value = self._exchange.value
        return float(value[0]) if self._spaces.agents == 1 else value.copy()

    def _observe(self, observation: ArrayLike, allowed: ArrayLike) -> None:
        values = np.asarray(observation, np.float64)
        if values.shape != self._shape:
            raise ValueError(f"the observation has shape {values.shape}, not {self._shape}")
        if not np.abs(values).max() <= _LARGEST:
            if not np.isfinite(values).all():
                raise ValueError(f"the observation {values.tolist()} is not finite")
            values = values.clip(-_LARGEST, _LARGEST)
        self._exchange.observation[:] = values
        self._exchange.allowed[:] = allowed
        self._decide(*self._arguments, False)
