"""Many copies of a one-agent simulator, stepped together. `sims` and `exchanges` are `stack`s."""

from typing import Any, NamedTuple

import numpy as np

from ..compiler.generics import generic
from ..compiler.jit import Array, helper
from .protocol import (
    RUNNING,
    TERMINATED,
    TRUNCATED,
    Exchange,
    reset,
    step,
    summarise,
)
from .trees import member

IDLE = 3
"""The outcome of a copy that sat a step out, as its episode had already ended."""

REFUSED = -1
"""What `step_batch` returns for an action that is out of bounds."""


class Batch(NamedTuple):
    """What a `stack` of simulators needs beside it. The first axis of each array is the copy."""

    rngs: Array
    outcomes: Array
    """int64: that of each copy's last step."""
    metrics: Array
    """float64 (copies, metrics): from `summarise`, for each copy's last whole episode."""
    least_action: float
    greatest_action: float


def new_batch(copies: int, metrics: int, choices: int) -> Batch:
    """Allocate a batch. Seed its `rngs` and call `reset_batch` before stepping."""
    largest = float(np.finfo(np.float32).max)
    bounds = (0.0, choices - 1.0) if choices else (-largest, largest)
    arrays = np.zeros((copies, 4), np.uint64), np.zeros(copies, np.int64)
    return Batch(*arrays, np.zeros((copies, metrics)), *bounds)


@generic
def step_each(sims: Any, exchanges: Exchange, rngs: Array, outcomes: Array) -> None:
    """Step the copies that are RUNNING, and write their outcomes. The others become IDLE.

    A simulator may register a version that vectorises over the copies. Compiled code only.
    """
    for n in range(len(outcomes)):
        if outcomes[n] == RUNNING:
            outcomes[n] = step(member(sims, n), member(exchanges, n), rngs[n])
        else:
            outcomes[n] = IDLE


@helper
def _restart(sims: Any, exchanges: Exchange, batch: Batch, n: int) -> None:
    reset(member(sims, n), member(exchanges, n), batch.rngs[n])
    batch.outcomes[n], exchanges.reward[n, 0] = RUNNING, 0


@helper
def reset_batch(sims: Any, exchanges: Exchange, batch: Batch, chosen: Array) -> None:
    """Start an episode in the copies that are `chosen`, bool (copies,). Compiled code only."""
    for n in range(len(chosen)):
        if chosen[n]:
            _restart(sims, exchanges, batch, n)


@helper
def step_batch(sims: Any, exchanges: Exchange, batch: Batch, actions: Array, ends: Array) -> int:
    """Step each copy, or reset it if its last step ended an episode. Return how many ended now.

    `actions` is flat, and `ends`, bool (2, copies), receives terminated and truncated. If an action
    is out of bounds, no copy steps and the result is REFUSED, -1. Compiled code only.
    """
    valid, outcomes = True, batch.outcomes
    for i in range(len(actions)):
        valid &= (actions[i] >= batch.least_action) & (actions[i] <= batch.greatest_action)
        exchanges.action.flat[i] = actions[i]
    if not valid:
        return REFUSED

    step_each(sims, exchanges, batch.rngs, outcomes)
    ended = stopped = 0
    for n in range(len(outcomes)):
        ends[0, n], ends[1, n] = outcomes[n] == TERMINATED, outcomes[n] == TRUNCATED
        stopped += outcomes[n] != RUNNING
    for n in range(len(outcomes) if stopped else 0):
        if outcomes[n] == IDLE:
            _restart(sims, exchanges, batch, n)
        elif outcomes[n] != RUNNING:
            summarise(member(sims, n), batch.metrics[n])
            ended += 1
    return ended
