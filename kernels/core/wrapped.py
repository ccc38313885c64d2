"""Another simulator, with a reward or an observation of one's own."""

from typing import Any, NamedTuple

from ..compiler.generics import generic
from ..compiler.jit import Array, helper
from .protocol import (
    Exchange,
    Spaces,
    new_exchange,
    reset,
    step,
    summarise,
)


class Wrapped(NamedTuple):
    """A simulator's state that runs another and then `rewrite`, from `wrap`."""

    own: Any
    """A state that `rewrite` is registered for."""
    sim: Any
    inner: Exchange
    """What `sim` reads and writes."""

    def __getattr__(self, name: str) -> Any:
        """Let the Python side of the inner simulator find its fields."""
        return getattr(self.sim, name)


def wrap(own: Any, sim: Any, spaces: Spaces) -> Wrapped:
    """Return a simulator's state that runs `sim`, which has these spaces, and then `rewrite`."""
    return Wrapped(own, sim, new_exchange(spaces))


@generic
def rewrite(own: Any, sim: Any, inner: Exchange, exchange: Exchange, first: bool) -> None:
    """Change the reward, observation or mask in `exchange`, which starts as a copy of `inner`.

    It runs after each step, and after each reset with `first` true and a reward of 0. If the
    numbers of inputs differ, as many as fit are copied.
    """
    raise ValueError("nothing is registered with `rewrite` for the state that `wrap` was given")


@helper
def _copy(source: Array, target: Array) -> None:
    for agent in range(min(len(source), len(target))):
        for i in range(min(source.shape[1], target.shape[1])):
            target[agent, i] = source[agent, i]


@helper
def _pass_on(wrapped: Wrapped, exchange: Exchange, first: bool) -> None:
    inner = wrapped.inner
    _copy(inner.observation, exchange.observation)
    _copy(inner.allowed, exchange.allowed)
    for agent in range(min(len(inner.reward), len(exchange.reward))):
        exchange.reward[agent] = inner.reward[agent] = 0 if first else inner.reward[agent]
    rewrite(wrapped.own, wrapped.sim, inner, exchange, first)


@reset.register(Wrapped)
@helper
def reset_wrapped(wrapped: Wrapped, exchange: Exchange, rng: Array) -> None:
    reset(wrapped.sim, wrapped.inner, rng)
    _pass_on(wrapped, exchange, True)


@step.register(Wrapped)
@helper
def step_wrapped(wrapped: Wrapped, exchange: Exchange, rng: Array) -> int:
    _copy(exchange.action, wrapped.inner.action)
    outcome = step(wrapped.sim, wrapped.inner, rng)
    _pass_on(wrapped, exchange, False)
    return outcome


@summarise.register(Wrapped)
@helper
def summarise_wrapped(wrapped: Wrapped, metrics: Array) -> int:
    return summarise(wrapped.sim, metrics)
