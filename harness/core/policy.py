"""A trained policy that Python can call."""

import math
import threading
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from fastcritic import kernels
from fastcritic.kernels.compiler.jit import Array
from fastcritic.learners import Learner
from fastcritic.learners.ranges import learned_spaces
from fastcritic.plugins.encoding import Encoding

_LARGEST = float(np.finfo(np.float32).max)
_FEW = 64


class Port:
    """An exchange that Python fills and reads in Gymnasium's encoding.

    With several agents, observations and actions gain a leading agent axis.
    """

    def __init__(self, spaces: kernels.Spaces) -> None:
        self.spaces, self.exchange = spaces, kernels.new_exchange(spaces)
        self.encoding = Encoding(spaces)
        self.agents = () if spaces.agents == 1 else (spaces.agents,)
        self.shape = (*self.agents, spaces.inputs)

    def checked(self, observation: Any, mask: Any) -> tuple[Array, Array | bool]:
        """Return the inputs and the allowed choices, with any leading axes."""
        inputs = self.encoding.inputs(observation)
        if self.agents and inputs.shape[-2:] != self.shape:
            raise ValueError(f"the observation needs an axis of {self.spaces.agents} agents")
        # On a few numbers, Python is several times quicker than NumPy.
        if inputs.size > _FEW or not math.hypot(*inputs.ravel().tolist()) <= _LARGEST:
            if not (is_finite := np.isfinite(inputs).all(axis=-1)).all():
                raise ValueError(f"the observation {inputs[~is_finite][0].tolist()} is not finite")
            inputs = inputs.clip(-_LARGEST, _LARGEST)
        if mask is True or mask is None:
            return inputs, True
        allowed = self.encoding.allowed(mask)
        if allowed.shape[:-1] != inputs.shape[inputs.ndim - allowed.ndim : -1]:
            many = allowed.shape[:-1], inputs.shape[:-1]
            raise ValueError(f"there are {many[0]} masks for {many[1]} observations")
        if not allowed.any(axis=-1).all():
            raise ValueError("the mask allows no choice")
        return inputs, allowed

    def write(self, inputs: Array, allowed: Array | bool) -> None:
        if inputs.shape != self.shape:
            raise ValueError(f"the observation has shape {inputs.shape}, not {self.shape}")
        self.exchange.allowed[...], self.exchange.observation[...] = allowed, inputs

    def observe(self, observation: Any, mask: Any = True) -> None:
        self.write(*self.checked(observation, mask))

    def action(self) -> int | Array:
        action = self.exchange.action
        return self.encoding.actions(action if self.agents else action[0])

    def value(self) -> float | Array:
        return self.exchange.value.copy() if self.agents else float(self.exchange.value[0])


class Policy:
    """The frozen, greedy policy: a raw observation in, an action in Gymnasium's encoding out.

    With several agents, both gain a leading agent axis. A batch has further axes before that, or is
    a list, and takes one compiled call. Threads may share a policy, and take turns.
    """

    def __init__(
        self, learner: Learner, spaces: kernels.Spaces, saved: Mapping[str, Array]
    ) -> None:
        spaces = learned_spaces(spaces, saved)
        self.learner, self.spaces, self.saved = learner, spaces, saved
        self._port, self._turn = Port(spaces), threading.Lock()
        self._arguments = learner.build(spaces, saved), self._port.exchange, kernels.seed_rng(0)
        self._is_first = True

    def __call__(self, observation: Any, allowed: Any = True) -> int | Array:
        """Return the best action, among the `allowed` choices if a mask is given.

        A batch of observations may have one mask for all, or one for each.
        """
        inputs, allowed = self._port.checked(observation, allowed)
        if inputs.shape != self._port.shape:
            return self._port.encoding.actions(self._decide_on_many(inputs, allowed)[0])
        with self._turn:
            self._decide_on_one(inputs, allowed)
            return self._port.action()

    def value(self, observation: Any) -> float | Array:
        """Return the critic's value of an observation, or of each in a batch."""
        inputs, allowed = self._port.checked(observation, True)
        if inputs.shape != self._port.shape:
            return self._decide_on_many(inputs, allowed)[1]
        with self._turn:
            self._decide_on_one(inputs, allowed)
            return self._port.value()

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        """Copies and other processes find the compiled code for themselves."""
        return type(self), (self.learner, self.spaces, dict(self.saved))

    def _decide_on_one(self, inputs: Array, allowed: Array | bool) -> None:
        self._port.write(inputs, allowed)
        self._decide(*self._arguments, self._is_first)
        self._is_first = False

    def _decide_on_many(self, inputs: Array, allowed: Array | bool) -> tuple[Array, Array]:
        """Return the actions, as an exchange has them, and the values."""
        shape = inputs.shape[:-1]
        count = math.prod(shape) // self.spaces.agents
        many = kernels.stack(self._port.exchange, count)
        many.observation.reshape(inputs.shape)[...] = inputs
        many.allowed.reshape(*shape, self.spaces.outputs)[...] = allowed
        learner, _, rng = self._arguments
        with self._turn:
            self._decide_each(learner, many, rng, self._is_first)
            self._is_first &= not count
        return many.action.reshape(*shape, many.action.shape[-1]), many.value.reshape(shape)

    @cached_property
    def _decide(self) -> Callable[..., None]:
        return kernels.compile_cached(kernels.decide, *self._arguments, True)

    @cached_property
    def _decide_each(self) -> Callable[..., None]:
        learner, exchange, rng = self._arguments
        many = kernels.stack(exchange, 1)
        return kernels.compile_cached(kernels.decide_each, learner, many, rng, True)
