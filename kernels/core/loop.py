"""The one episode loop, for every simulator and learner."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..compiler.jit import Array, helper, rarely, record
from ..compiler.short_loops import each
from .protocol import (
    RUNNING,
    TERMINATED,
    TRUNCATED,
    Exchange,
    act,
    begin,
    finish,
    has_room,
    learn,
    reset,
    step,
    summarise,
)
from .trees import member

DONE, PAUSED, NEEDS_ROOM, DIVERGED = range(4)
"""Why `run_episodes` returned. After PAUSED or NEEDS_ROOM, another call carries on."""

SIM_RNG, LEARNER_RNG = range(2)
RETURN, STEPS, FIRST_METRIC = range(3)

CURSOR = record(i8="episode steps episode_rows step_rows", f8="reward", b1="under_way")
"""`episode` counts those finished; `steps` and `reward` belong to the one under way. The counts of
rows say how full the logs are: the caller takes the rows, and sets them to 0."""


class Logs(NamedTuple):
    """What `run_episodes` writes, from `new_logs`."""

    cursor: Array
    """One `CURSOR` record."""
    episodes: Array
    """float64 (rows, columns): RETURN, STEPS, the simulator's metrics, the learner's."""
    steps: Array
    """float32 (rows, columns). View it as `step_dtype`. As records, its type would differ with the
    number of agents, and every road network would need a loop compiled for it alone."""
    step_bytes: Array
    """The same memory as bool, for each row's last two fields."""
    record_every: int
    """Every step of episodes N, 2N, ... (counting from 1) is logged. 0 logs none."""


def step_dtype(exchange: Exchange) -> np.dtype:
    """Return the record type of one row of `Logs.steps`."""
    names = "observation", "action", "reward", "value", "td_error"
    fields = [(name, np.float32, getattr(exchange, name).shape) for name in names]
    return np.dtype([*fields, ("terminated", np.bool_), ("truncated", np.bool_)], align=True)


def new_logs(
    exchange: Exchange, metrics: int, episodes: int, steps: int = 0, record_every: int = 0
) -> Logs:
    """Allocate logs with room for this many metrics, episodes and recorded steps."""
    rows = np.zeros((steps, step_dtype(exchange).itemsize // 4), np.float32)
    return Logs(
        cursor=np.zeros(1, CURSOR),
        episodes=np.zeros((episodes, FIRST_METRIC + metrics)),
        steps=rows,
        step_bytes=rows.view(np.bool_),
        record_every=record_every,
    )


@helper
def _record(logs: Logs, column: int, values: Array) -> int:
    """Write from this column of the next row, and return the column after the last."""
    row = logs.steps[logs.cursor[0].step_rows]
    for value in each(values, 0, len(values)):
        row[np.uint64(column)] = value
        column += 1
    return column


@helper
def _record_decision(logs: Logs, exchange: Exchange) -> None:
    column = 0
    for agent in range(len(exchange.value)):
        column = _record(logs, column, exchange.observation[agent])
    for agent in range(len(exchange.value)):
        column = _record(logs, column, exchange.action[agent])
    _record(logs, column + len(exchange.reward), exchange.value)


@helper
def _record_result(logs: Logs, exchange: Exchange, outcome: int) -> None:
    column = _record(logs, exchange.observation.size + exchange.action.size, exchange.reward)
    end = 4 * _record(logs, column + len(exchange.value), exchange.td_error)
    flags = logs.step_bytes[logs.cursor[0].step_rows]
    flags[end], flags[end + 1] = outcome == TERMINATED, outcome == TRUNCATED


@helper
def _is_recorded(logs: Logs) -> bool:
    return logs.record_every > 0 and (logs.cursor[0].episode + 1) % logs.record_every == 0


@helper
def run_episodes(
    sim: Any,
    learner: Any,
    exchange: Exchange,
    rngs: Array,
    logs: Logs,
    until: int,
    budget: int,
    training: bool,
) -> int:
    """Run until `until` episodes have finished, and return DONE, or why not.

    The loop pauses, even in mid-episode, after `budget` decisions or when a log is full. Where it
    pauses has no effect on the results. An episode's return
    is the sum over its agents. Call this from `@njit` code, or through `compile_cached`.

    The result is DONE, PAUSED, NEEDS_ROOM if `has_room` says no, or DIVERGED. `rngs` is uint64
    (2, 4): the simulator's generator, then the learner's.
    """
    cursor = logs.cursor[0]
    recording = _is_recorded(logs)
    for _ in range(budget):
        if cursor.episode >= until:
            break
        if cursor.episode_rows == len(logs.episodes):
            return PAUSED
        if recording and cursor.step_rows == len(logs.steps):
            return PAUSED
        if training and not has_room(learner):
            return NEEDS_ROOM

        # Both branches share one call of `act`, as every call is another inlined copy.
        if not rarely(not cursor.under_way):
            if rarely(recording):
                _record_decision(logs, exchange)
            outcome = step(sim, exchange, rngs[SIM_RNG])
        else:
            reset(sim, exchange, rngs[SIM_RNG])
            begin(learner)
            outcome = RUNNING
        act(learner, exchange, rngs[LEARNER_RNG], training and outcome != TERMINATED)
        if not cursor.under_way:
            cursor.under_way, cursor.steps, cursor.reward = True, 0, 0.0
            continue

        if training:
            learn(learner, exchange, outcome == TERMINATED)
        for agent in range(len(exchange.reward)):
            cursor.reward += exchange.reward[agent]
            if not math.isfinite(exchange.td_error[agent] + exchange.value[agent]):
                return DIVERGED
        cursor.steps += 1
        if rarely(recording):
            _record_result(logs, exchange, outcome)
            cursor.step_rows += 1

        if rarely(outcome != RUNNING):
            row = logs.episodes[cursor.episode_rows]
            row[RETURN], row[STEPS] = cursor.reward, cursor.steps
            written = FIRST_METRIC + summarise(sim, row[FIRST_METRIC:])
            if training:
                finish(learner, row[written:])
            cursor.episode_rows += 1
            cursor.episode += 1
            cursor.under_way = False
            recording = _is_recorded(logs)
    return DONE if cursor.episode >= until else PAUSED


@helper
def decide(learner: Any, exchange: Exchange, rng: Array, first: bool) -> None:
    """Write the greedy action and the value. `first` starts an episode. Compiled code only."""
    if first:
        begin(learner)
    act(learner, exchange, rng, False)


@helper
def decide_each(learner: Any, exchanges: Exchange, rng: Array, first: bool) -> None:
    """`decide` on each of a `stack` of exchanges, in order. Compiled code only."""
    for n in range(len(exchanges.value)):
        decide(learner, member(exchanges, n), rng, first and n == 0)
