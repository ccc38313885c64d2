"""What signals show. Each is always in a stage: a phase, a step of a change, or a programme's."""

from typing import Any, NamedTuple

import numpy as np

from ..compiler.jit import Array, Record, f32, helper, record
from ..compiler.short_loops import each
from .ctm import CLOSED, Network
from .flow import is_detected

RED, GREEN, WATCHED = range(3)
"""A movement's light. While vehicles come to a WATCHED green, its stage may be extended."""

STAGE = record(f8="seconds extension", u4="first_light first_next end_next goal")
"""It lasts `seconds`, and up to `extension` more. Its `goal` is the first from it on that watches
a movement."""

CUE = record(f8="at seconds", u4="stage")
"""At this time a programme jumps to a stage, which then has so many seconds left."""


class Staging(NamedTuple):
    stages: Array
    """`STAGE` records."""
    lights: Array
    """uint8: stage after stage, a light for each movement of its signal."""
    successors: Array
    """uint32: the stages that may follow each. The first does unless another is called for."""
    cues: Array
    """`CUE` records, signal after signal. The last of each never comes."""
    due: Array
    """float64 (1,): no stage ends and no cue comes before this."""


@helper
def enter_stage(
    network: Network, staging: Staging, signal: Record, index: int, at: float, lost: float
) -> None:
    """Close the movements that are red in this stage, and open its green ones after `lost` s."""
    stage = staging.stages[index]
    light = stage.first_light
    for group in each(network.groups, signal.first_group, signal.end_group):
        opens_at = f32(CLOSED)
        for movement in each(network.movements, group.first_movement, group.end_movement):
            if staging.lights[light] != RED:
                movement.opens_at = min(movement.opens_at, f32(at) + f32(lost))
            elif movement.opens_at != CLOSED:
                movement.opens_at, movement.closed_at = CLOSED, at
            opens_at, light = min(opens_at, movement.opens_at), light + np.uint32(1)
        network.chains[group.block].opens_at[group.column] = opens_at
    signal.stage, signal.ends = index, at + stage.seconds
    signal.latest = signal.ends + stage.extension
    staging.due[0] = min(staging.due[0], signal.ends)


@helper
def _calling(
    flow: Any, network: Network, staging: Staging, signal: Record, index: int, now: int
) -> int:
    """Return how many of the groups that a stage watches have a vehicle within the gap."""
    first, calls = staging.stages[index].first_light, 0
    for g in range(signal.first_group, signal.end_group):
        if (
            staging.lights[first + network.groups[g].first_movement - signal.first_movement]
            == WATCHED
        ):
            calls += is_detected(flow, network, g, signal.max_gap, now)
    return calls


@helper
def _successor(flow: Any, network: Network, staging: Staging, signal: Record, now: int) -> int:
    """Return the following stage that is most called for, or -1 if this one is extended."""
    stage = staging.stages[signal.stage]
    if signal.ends < signal.latest and _calling(flow, network, staging, signal, signal.stage, now):
        return -1
    best, most = staging.successors[stage.first_next], 0
    if stage.end_next > stage.first_next + 1:
        for index in each(staging.successors, stage.first_next, stage.end_next):
            calls = _calling(flow, network, staging, signal, staging.stages[index].goal, now)
            if calls > most:
                best, most = index, calls
    return best


@helper
def run_stages(flow: Any, network: Network, staging: Staging, signals: Array, now: int) -> None:
    """Move on each signal whose stage ends now, to the nearest second. Its clock is not rounded."""
    soon = now + 0.5
    if staging.due[0] >= soon:
        return
    due = np.inf
    for signal in signals:
        while min(signal.ends, signal.cue_at) < soon:
            cue, is_cued = staging.cues[signal.next_cue], signal.cue_at <= signal.ends
            index = cue.stage if is_cued else _successor(flow, network, staging, signal, now)
            if index < 0:
                signal.ends = min(signal.ends + 1, signal.latest)
                continue
            at = min(signal.ends, signal.cue_at)
            enter_stage(network, staging, signal, index, at, signal.startup)
            if is_cued:
                signal.ends, signal.next_cue = at + cue.seconds, signal.next_cue + 1
                signal.latest = signal.ends + staging.stages[index].extension
                signal.cue_at = staging.cues[signal.next_cue].at
        due = min(due, signal.ends, signal.cue_at)
    staging.due[0] = due
