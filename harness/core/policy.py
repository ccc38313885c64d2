"""A trained policy that Python can call."""

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fastcritic import kernels
from fastcritic.kernels.compiler.jit import Array
from fastcritic.learners import Learner

_LARGEST = float(np.finfo(np.float32).max)


class Port:
    """An exchange that Python fills and reads in Gymnasium's encoding.

    With several agents, observations and actions gain a leading agent axis.
    """

    def __init__(self, spaces: kernels.Spaces) -> None:
        self.spaces, self.exchange = spaces, kernels.new_exchange(spaces)
        self._agents = () if spaces.agents == 1 else (spaces.agents,)
        self._input_shape = self._agents + (spaces.input_shape or (spaces.inputs,))
        self._action_shape = self._agents + (spaces.action_shape or (spaces.outputs,))

    def observe(self, observation: ArrayLike, allowed: ArrayLike = True) -> None:
        values = np.asarray(observation, np.float64)
        if values.shape != self._input_shape:
            raise ValueError(f"the observation has shape {values.shape}, not {self._input_shape}")
        values = values.ravel()
        # On a few numbers, Python is several times quicker than NumPy.
        if not math.hypot(*values.tolist()) <= _LARGEST:
            if not np.isfinite(values).all():
                raise ValueError(f"the observation {values.tolist()} is not finite")
            values = values.clip(-_LARGEST, _LARGEST)
        if allowed is not True:
            if np.shape(allowed)[-1:] != (self.spaces.outputs,):
                raise ValueError(f"the mask needs a flag for each of {self.spaces.outputs} choices")
            if not np.any(allowed, axis=-1).all():
                raise ValueError("the mask allows no choice")
        self.exchange.allowed[...] = allowed
        self.exchange.observation.ravel()[...] = values

    def action(self) -> int | Array:
        action, first = self.exchange.action, self.spaces.first_choice
        if not self.spaces.choices:
            return action.reshape(self._action_shape).copy()
        return action[:, 0].astype(np.int64) + first if self._agents else int(action.item()) + first

    def value(self) -> float | Array:
        return self.exchange.value.copy() if self._agents else float(self.exchange.value[0])


class Policy:
    """The frozen, greedy policy: a raw observation in, an action in Gymnasium's encoding out.

    With several agents, both gain a leading agent axis. One policy serves one thread at a time.
    """

    def __init__(
        self, learner: Learner, spaces: kernels.Spaces, saved: Mapping[str, Array]
    ) -> None:
        self.learner, self.spaces, self.saved = learner, spaces, saved
        self._port = Port(spaces)
        self._arguments = learner.build(spaces, saved), self._port.exchange, kernels.seed_rng(0)

    def __call__(self, observation: ArrayLike, allowed: ArrayLike = True) -> int | Array:
        """Return the best action, among the `allowed` choices if a mask is given."""
        self._port.observe(observation, allowed)
        self._decide(*self._arguments, False)
        return self._port.action()

    def value(self, observation: ArrayLike) -> float | Array:
        """Return the critic's value of an observation."""
        self(observation)
        return self._port.value()

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        """Copies and other processes find the compiled code for themselves."""
        return type(self), (self.learner, self.spaces, dict(self.saved))

    @cached_property
    def _decide(self) -> Callable[..., None]:
        decide = kernels.compile_cached(kernels.decide, *self._arguments, True)
        decide(*self._arguments, True)
        return decide
