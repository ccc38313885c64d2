"""What the episode loop asks of a simulator and of a learner.

Each is a NamedTuple of arrays and scalars. The generic functions here pick their implementation
from the tuple's class while compiling, so the loop is written once and costs no dispatch.
`reset`, `step` and `act` must be registered; the others do nothing unless they are.
"""

import operator
from typing import Annotated, Any, NamedTuple

import numpy as np

from ..compiler.arguments import buffer, such_that
from ..compiler.generics import generic
from ..compiler.jit import Array
from .rng import Rng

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


class Sizes(NamedTuple):
    """The least that a state's kernels use. Calls are checked if it has these as `sizes`."""

    agents: int = 1
    inputs: int = 0
    outputs: int = 0
    metrics: int = 0


def _fits(state: Any, exchange: Exchange) -> bool:
    sizes = getattr(state, "sizes", Sizes())
    has = *exchange.observation.shape, exchange.allowed.shape[1]
    return min(map(len, exchange)) >= sizes.agents and all(map(operator.ge, has, sizes))


def _figures(state: Any) -> int:
    return getattr(state, "sizes", Sizes()).metrics


_TOO_SMALL = "is too small: make it with `new_exchange` from the same spaces"
SimExchange = Annotated[Exchange, such_that(lambda sim, exchange: _fits(sim, exchange), _TOO_SMALL)]
LearnerExchange = Annotated[
    Exchange, such_that(lambda learner, exchange: _fits(learner, exchange), _TOO_SMALL)
]
SimMetrics = Annotated[Array, buffer(lambda sim: _figures(sim))]
LearnerMetrics = Annotated[Array, buffer(lambda learner: _figures(learner))]


@generic
def reset(sim: Any, exchange: SimExchange, rng: Rng) -> None:
    """Start an episode, and write its first observation and any choices that are not allowed."""
    raise ValueError("nothing is registered with `reset` for the simulator's state")


@generic
def step(sim: Any, exchange: SimExchange, rng: Rng) -> int:
    """Apply the action, and write the reward, the next observation and the allowed choices.

    Return the outcome: RUNNING, TERMINATED or TRUNCATED.
    """
    raise ValueError("nothing is registered with `step` for the simulator's state")


@generic
def summarise(sim: Any, metrics: SimMetrics) -> int:
    """Write the simulator's figures for the episode that has ended, and return how many."""
    return 0


@generic
def begin(learner: Any) -> None:
    """Forget the last episode, and fade the rates."""


@generic
def act(learner: Any, exchange: LearnerExchange, rng: Rng, training: bool) -> None:
    """Write the action and the value for the observation.

    In `training` it explores with `rng`, and may insert a rule. Otherwise it is greedy and frozen.
    """
    raise ValueError("nothing is registered with `act` for the learner's state")


@generic
def learn(learner: Any, exchange: LearnerExchange, terminated: bool) -> None:
    """Learn from the step between the last two calls of `act`, and write its TD error."""


@generic
def finish(learner: Any, metrics: LearnerMetrics) -> None:
    """Close a training episode: age the learner, tidy any rules, and write its figures."""


@generic
def has_room(learner: Any) -> bool:
    """Return whether the learner's arrays are large enough for one more step."""
    return True
