"""Scoring any Python function as a policy, and random actions, through the compiled loop."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastcritic import kernels
from fastcritic.core.rollout import Rollout, Stream, score_dtype, seed_rngs
from fastcritic.core.scoring import Saved, Score
from fastcritic.kernels import Exchange, Spaces
from fastcritic.kernels.compiler.jit import Array, helper
from fastcritic.kernels.core.hosted import HostedState, host_of
from fastcritic.learners import Learner
from fastcritic.plugins.classes import import_code, is_reference
from fastcritic.plugins.encoding import Encoding
from fastcritic.plugins.probe import act_at_random
from fastcritic.sims import Simulator
from fastcritic.support.checks import look_up

RANDOM = "random"

Steer = Callable[[bool], None]
"""Writes the next action to the exchange. Its argument says whether an episode has just begun."""


class _IdleState(NamedTuple):
    unused: int = 0


@kernels.act.register(_IdleState)
@helper
def _leave_the_action(learner: _IdleState, exchange: Exchange, rng: Array, training: bool) -> None:
    pass


class _Idle(Learner):
    def allocate(self, spaces: Spaces, seed: int) -> _IdleState:
        return _IdleState()


class CallableEngine:
    """Scores `RANDOM`, a function, or an object or class with `__call__` and perhaps `reset`."""

    def __init__(self, sim: Simulator, controller: str | Callable[..., Any]) -> None:
        self._controller = _found(controller)
        self.name: str = getattr(self._controller, "__name__", type(self._controller).__name__)
        if self._controller == RANDOM:
            self.name = RANDOM
        self._rollout = Rollout(sim, _Idle())

    def score(
        self, seeds: Sequence[int], states: Iterable[Saved], episodes: int, threads: int
    ) -> list[Score]:
        """Score it on the final episodes of each seed, one after another."""
        rollout, scores = self._rollout, []
        for seed in seeds:
            steer = (
                random_actions(rollout, seed)
                if isinstance(self._controller, str)
                else _Caller(self._controller, self.name, rollout)
            )
            rows = rollout.steered(steer, seed_rngs(seed, Stream.FINAL_EVALUATION), episodes)
            names = score_dtype(rollout.sim).names or ()
            scores.append(Score({name: rows[name].cumsum()[-1] / episodes for name in names}, {}))
        return scores


def is_for_python(controller: Any) -> bool:
    """Whether a controller is one that `CallableEngine` scores."""
    if isinstance(controller, str):
        return controller == RANDOM or is_reference(controller)
    return callable(controller)


def random_actions(rollout: Rollout, seed: int) -> Steer:
    """Draw each action afresh, and evenly from those that are allowed."""
    random = np.random.default_rng([seed, Stream.RANDOM_ACTIONS])
    draw = partial(act_at_random, rollout.sim.spaces, rollout.exchange, random)
    return lambda is_first: draw()


def _found(controller: str | Callable[..., Any]) -> Any:
    if not isinstance(controller, str) or controller == RANDOM:
        return controller
    module, _, name = controller.rpartition(":")
    return look_up(
        f"function in {module}", name, dict(inspect.getmembers(import_code(module), callable))
    )


class _Caller:
    """Hands a function what a `Policy` takes, and checks that it gives what a `Policy` gives."""

    def __init__(self, controller: Callable[..., Any], name: str, rollout: Rollout) -> None:
        self._given, self._name, self._exchange = controller, name, rollout.exchange
        self._spaces = spaces = rollout.sim.spaces
        self._encoding, state = Encoding(spaces), rollout.sim_state
        self._host: Any = host_of(state) if isinstance(state, HostedState) else None
        self._agents = () if spaces.agents == 1 else (spaces.agents,)

    def __call__(self, is_first: bool) -> None:
        if is_first:
            self._begin()
        mask = {"allowed": self._mask()} if self._takes_mask else {}
        self._write(self._function(self._observation(), **mask))

    def _begin(self) -> None:
        given: Any = self._given
        self._function = given() if inspect.isclass(self._given) else given
        getattr(self._function, "reset", lambda: None)()
        signature = inspect.signature(self._function)
        self._takes_mask = bool(self._spaces.choices) and "allowed" in signature.parameters
        try:
            signature.bind(None, **({"allowed": None} if self._takes_mask else {}))
        except TypeError as error:
            raise ValueError(f"{self._name} should take one observation: {error}") from None

    def _observation(self) -> Any:
        if self._host:
            return self._host.observation
        shape = self._agents + (self._spaces.input_shape or (-1,))
        return self._exchange.observation.reshape(shape).copy()

    def _mask(self) -> Array:
        allowed = self._exchange.allowed
        if not self._spaces.choice_sizes:
            return allowed.reshape(*self._agents, -1).copy()
        flags = np.arange(sum(self._spaces.choice_sizes))
        return np.isin(flags, self._encoding.mask_places[allowed[0]])

    def _write(self, action: Any) -> None:
        spaces, exchange, combinations = self._spaces, self._exchange, self._encoding.combinations
        size = combinations.shape[1] if spaces.choices else spaces.outputs
        try:
            numbers = np.asarray(action, np.float64).reshape(spaces.agents, size)
        except (TypeError, ValueError):
            raise self._error(action, f"not an action of size {spaces.agents * size}") from None
        if not np.isfinite(numbers).all():
            raise self._error(action, "which is not a finite number")
        if not spaces.choices:
            exchange.action[:] = numbers.clip(spaces.action_low, spaces.action_high)
            return
        is_chosen = (numbers[:, None] == combinations).all(axis=2)
        if not (is_chosen & exchange.allowed).any(axis=1).all():
            if is_chosen.any(axis=1).all():
                raise self._error(action, "which is not allowed now; give it a parameter `allowed`")
            ends = combinations[[0, -1]].squeeze().tolist()
            raise self._error(action, f"not a choice from {ends[0]} to {ends[1]}")
        exchange.action[:, 0] = is_chosen.argmax(axis=1)

    def _error(self, action: Any, fault: str) -> ValueError:
        return ValueError(f"{self._name} returns {action!r:.80}, {fault}")
