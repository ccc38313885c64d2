"""What the episode loop asks of a simulator and of a learner.

Each is a NamedTuple of arrays and scalars. The generic functions here pick their implementation
from the tuple's class while compiling, so the loop is written once and costs no dispatch.
`reset`, `step` and `act` must be registered; the others do nothing unless they are.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from ..compiler.jit import (
    HELPER_OPTIONS,
    OPTIONS,
    USER_OPTIONS,
    Array,
    options_for,
)

RUNNING, TERMINATED, TRUNCATED = range(3)
"""The outcomes of a step. A truncated episode was cut short, so its last state keeps its value."""


class Piece(NamedTuple):
    """One array in an observation that is a Tuple or a Dict, or that holds categories."""

    path: tuple[int | str, ...]
    """The indices and keys that lead to it."""
    shape: tuple[int, ...]
    sizes: tuple[int, ...] = ()
    """If its numbers are categories, how many values each has. Each value gets an input."""
    starts: tuple[int, ...] = ()
    """The first value of each category."""


class Spaces(NamedTuple):
    """What a simulator's agents observe and may do."""

    names: tuple[str, ...]
    """One for each input."""
    low: tuple[float, ...]
    high: tuple[float, ...]
    """Learners scale each input by its range. An observation may stray outside it."""
    choices: int = 0
    """How many discrete actions there are, or 0 if actions are continuous."""
    action_low: tuple[float, ...] = ()
    action_high: tuple[float, ...] = ()
    agents: int = 1
    units: tuple[str, ...] = ()
    """One for each input, or none."""
    action_names: tuple[str, ...] = ()
    """One for each choice or continuous dimension, or none."""
    action_units: tuple[str, ...] = ()
    first_choice: int = 0
    """Kernels count choices from 0, and policies from this, as a Gymnasium `Discrete` may."""
    input_shape: tuple[int, ...] = ()
    """Kernels see flat observations and actions. Policies use these shapes, if they are given."""
    action_shape: tuple[int, ...] = ()
    pieces: tuple[Piece, ...] = ()
    """Where the inputs come from, if an observation is more than one array of numbers."""
    choice_sizes: tuple[int, ...] = ()
    """If a choice is a combination of several, as in a `MultiDiscrete`, the size of each."""
    choice_starts: tuple[int, ...] = ()
    choice_type: str = ""
    """The dtype of such an action, if it is not int64."""

    @property
    def inputs(self) -> int:
        return len(self.low)

    @property
    def outputs(self) -> int:
        """A learner has one output for each choice, or for each continuous dimension."""
        return self.choices or len(self.action_low)

    def flattened(self) -> "Spaces":
        """Return the spaces of one agent's policy that takes and gives what kernels do."""
        flat = self._replace(agents=1, first_choice=0, input_shape=(), action_shape=(), pieces=())
        return flat._replace(choice_sizes=(), choice_starts=(), choice_type="")

    def with_input(self, name: str, low: float, high: float, unit: str = "") -> "Spaces":
        """Return these spaces with one more input, at the end."""
        units = self.units or ("",) * self.inputs
        return self._replace(
            names=(*self.names, name),
            low=(*self.low, low),
            high=(*self.high, high),
            units=(*units, unit),
        )


class Exchange(NamedTuple):
    """What a simulator and a learner hand each other. The first axis of each array is the agent."""

    observation: Array
    """float32 (agents, inputs), from the simulator."""
    allowed: Array
    """bool (agents, outputs), from the simulator: the choices that are open now."""
    reward: Array
    """float64 (agents,), from the simulator."""
    action: Array
    """float32 (agents, dimensions), from the learner. A choice is its index, in column 0."""
    value: Array
    """float32 (agents,), from the learner."""
    td_error: Array
    """float32 (agents,), from the learner."""


def new_exchange(spaces: Spaces) -> Exchange:
    """Allocate an exchange in which every choice is allowed."""
    agents = spaces.agents
    return Exchange(
        observation=np.zeros((agents, spaces.inputs), np.float32),
        allowed=np.ones((agents, spaces.outputs), np.bool_),
        reward=np.zeros(agents),
        action=np.zeros((agents, len(spaces.action_low) or 1), np.float32),
        value=np.zeros(agents, np.float32),
        td_error=np.zeros(agents, np.float32),
    )


GENERICS: list[Any] = []
"""Every function made by `generic`."""


def implementation(function: Any, state_class: type) -> Any:
    """Return the Python function that a generic one runs for this class of state."""
    registered = function.dispatch(state_class)
    return getattr(registered, "py_func", registered)


def generic(declaration: Callable[..., Any]) -> Any:
    """Make a `functools.singledispatch` function that also works in compiled code."""
    function = functools.singledispatch(declaration)

    def serve(options: dict[str, Any]) -> None:
        @overload(
            function, jit_options=HELPER_OPTIONS if options is OPTIONS else options, strict=False
        )
        def choose(state: Any, *arguments: Any) -> Any:
            chosen = implementation(function, state.instance_class)
            return chosen if options_for(chosen) is options else None

    serve(OPTIONS)
    serve(USER_OPTIONS)
    GENERICS.append(function)
    return function


@generic
def reset(sim: Any, exchange: Exchange, rng: Array) -> None:
    """Start an episode and write its first observation."""
    raise ValueError("nothing is registered with `reset` for the simulator's state")


@generic
def step(sim: Any, exchange: Exchange, rng: Array) -> int:
    """Apply the action, write the reward and the next observation, and return the outcome."""
    raise ValueError("nothing is registered with `step` for the simulator's state")


@generic
def summarise(sim: Any, metrics: Array) -> int:
    """Write the simulator's figures for the episode that has ended, and return how many."""
    return 0


@generic
def begin(learner: Any) -> None:
    """Forget the last episode."""


@generic
def act(learner: Any, exchange: Exchange, rng: Array, training: bool) -> None:
    """Write the action and the value for the observation. Unless training, be greedy and frozen."""
    raise ValueError("nothing is registered with `act` for the learner's state")


@generic
def learn(learner: Any, exchange: Exchange, terminated: bool) -> None:
    """Learn from the step between the last two calls of `act`, and write its TD error."""


@generic
def finish(learner: Any, metrics: Array) -> None:
    """Close a training episode and write the learner's figures for it."""


@generic
def has_room(learner: Any) -> bool:
    """Return whether the learner's arrays are large enough for one more step."""
    return True
