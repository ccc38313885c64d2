"""A simulator that Python runs. The compiled loop calls out to it for each reset and step."""

import itertools
import weakref
from typing import Any, NamedTuple, Protocol

import numba
import numpy as np

from ..compiler.jit import Array, helper
from .protocol import RUNNING, Exchange, Spaces, new_exchange, reset, step
from .rng import random_bits


class Host(Protocol):
    """Like the generic `reset` and `step`, for one agent and in plain Python."""

    def reset(self, exchange: Exchange, seed: int) -> None: ...
    def step(self, exchange: Exchange) -> int: ...
    def close(self) -> None: ...


class HostedState(NamedTuple):
    key: Array
    """int64 (1,): the host's number. The host is closed when this array is freed."""
    shared: Exchange
    """What the host reads and writes."""


_HOSTS: dict[int, tuple[Host, Exchange]] = {}
_NUMBERS = itertools.count()
_NO_SEED = -1


def new_hosted(host: Host, spaces: Spaces) -> HostedState:
    number = next(_NUMBERS)
    state = HostedState(np.array([number], np.int64), new_exchange(spaces))
    _HOSTS[number] = host, state.shared
    weakref.finalize(state.key, lambda: _HOSTS.pop(number)[0].close())
    return state


def host_of(state: HostedState) -> Any:
    return _HOSTS[state.key[0]][0]


def _run_host(number: int, seed: int) -> int:
    host, shared = _HOSTS[number]
    if seed == _NO_SEED:
        return host.step(shared)
    host.reset(shared, seed)
    return RUNNING


@numba.njit()
def _call_python(number: int, seed: Any) -> int:
    with numba.objmode(outcome="int64"):
        outcome = _run_host(number, seed)
    return outcome  # noqa: RET504  (objmode hands values back by name)


@helper
def _call_host(sim: HostedState, exchange: Exchange, seed: np.int64) -> int:
    for k in range(exchange.action.shape[1]):
        sim.shared.action[0, k] = exchange.action[0, k]
    outcome = _call_python(sim.key[0], seed)
    for i in range(exchange.observation.shape[1]):
        exchange.observation[0, i] = sim.shared.observation[0, i]
    for k in range(exchange.allowed.shape[1]):
        exchange.allowed[0, k] = sim.shared.allowed[0, k]
    exchange.reward[0] = sim.shared.reward[0]
    return outcome


@reset.register(HostedState)
@helper
def reset_hosted(sim: HostedState, exchange: Exchange, rng: Array) -> None:
    """Seeding every episode from `rng` leaves nothing in the host for a checkpoint to miss."""
    _call_host(sim, exchange, np.int64(random_bits(rng) >> np.uint64(33)))


@step.register(HostedState)
@helper
def step_hosted(sim: HostedState, exchange: Exchange, rng: Array) -> int:
    return _call_host(sim, exchange, np.int64(_NO_SEED))
