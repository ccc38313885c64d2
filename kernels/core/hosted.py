"""A simulator that Python runs. The compiled loop calls out to it for each reset and step.

Many environments draw from `np.random` or `random`. So each host has its own state of those two,
seeded for each episode, and one thread at a time runs hosts. The program's own state is put back.
"""

import contextlib
import itertools
import random
import threading
import weakref
from collections.abc import Iterator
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


def global_generators() -> tuple[Any, Any]:
    """Return the states of `np.random` and `random`."""
    return np.random.get_state(legacy=False), random.getstate()


def _set_global_generators(states: tuple[Any, Any]) -> None:
    np.random.set_state(states[0])
    random.setstate(states[1])


def _seed_global_generators(seed: int) -> None:
    np.random.seed(seed)
    random.seed(seed)


class _Seat:
    """A host, with what it reads and writes and its share of the global generators."""

    turn = threading.RLock()
    holder: "_Seat | None" = None
    """Whose state the global generators have now."""
    is_hosting = False

    def __init__(self, host: Host, shared: Exchange) -> None:
        self.host, self.shared = host, shared
        self.generators: tuple[Any, Any] | None = None


def _hand_over(seat: _Seat | None) -> None:
    if _Seat.holder:
        _Seat.holder.generators = global_generators()
    if seat and seat.generators:
        _set_global_generators(seat.generators)
    _Seat.holder = seat


@contextlib.contextmanager
def hosting() -> Iterator[None]:
    """Lend hosts the global generators. Entering again is quick, so enter around many calls."""
    with _Seat.turn:
        if _Seat.is_hosting:
            yield
            return
        programs, _Seat.is_hosting = global_generators(), True
        try:
            yield
        finally:
            _hand_over(None)
            _set_global_generators(programs)
            _Seat.is_hosting = False


@contextlib.contextmanager
def making_a_host() -> Iterator[None]:
    """Give whatever is made here the same draws each time, so that a random maze is one task."""
    with hosting():
        _hand_over(None)
        _seed_global_generators(0)
        yield


class HostedState(NamedTuple):
    key: Array
    """int64 (1,): the host's number. The host is closed when this array is freed."""
    shared: Exchange
    """What the host reads and writes."""

    @staticmethod
    def hosting() -> Any:
        """`compile_cached` puts this around each call."""
        return hosting()


_HOSTS: dict[int, _Seat] = {}
_NUMBERS = itertools.count()
_NO_SEED = -1


def new_hosted(host: Host, spaces: Spaces) -> HostedState:
    number = next(_NUMBERS)
    state = HostedState(np.array([number], np.int64), new_exchange(spaces))
    _HOSTS[number] = _Seat(host, state.shared)
    weakref.finalize(state.key, lambda: _HOSTS.pop(number).host.close())
    return state


def host_of(state: HostedState) -> Any:
    return _HOSTS[state.key[0]].host


def _run_host(number: int, seed: int) -> int:
    seat = _HOSTS[number]
    if seat is not _Seat.holder:
        _hand_over(seat)
    if seed == _NO_SEED:
        return seat.host.step(seat.shared)
    _seed_global_generators(seed)
    seat.host.reset(seat.shared, seed)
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
