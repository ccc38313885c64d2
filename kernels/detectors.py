"""What a signal's controller sees: measures of each phase, and the observations made of them."""

import math
from typing import NamedTuple

import numpy as np

from .ctm import Network, space
from .jit import Array, Record, f32, helper, record
from .lanes import Lanes, broadcast, if_less, lesser, load, store
from .short_loops import each
from .signals import is_allowed

CLOCK_VIEW, PHASES_VIEW, RELATIVE_VIEW, COMPACT_VIEW = range(4)
KEEP, SWITCH = range(2)
"""The choices in the relative and compact views. In the first two, a choice is a phase."""

TIME, PHASE, GREEN_TIME, FIRST_MEASURE = range(4)
QUEUE, LONGEST, PRESSURE, NEAR, MOVING = range(5)
PHASE_MEASURES = "queue", "longest", "pressure", "near", "moving"
"""The clock view holds TIME, PHASE and GREEN_TIME. The phases view adds these for each phase."""

COMPACT_INPUTS = "green near", "next queue", "other queue"
RELATIVE_INPUTS = (
    *COMPACT_INPUTS,
    *("green queue", "green far", "green longest", "green ahead"),
    *("next near", "next far", "next longest", "next ahead", "green time"),
)

MEASURES = record(f4="queue longest ahead near moving far")
SERVED = record(u4="block lane target", f4="share lanes per_lane")
"""A movement that a phase serves and that is not always green: its chain, its `share` of that, the
`lanes` that this share amounts to, and 1 over the chain's lanes."""

TRIBUTARY = record(u4="block lane to_block to_lane", f4="share")
"""A chain that ends at no signal, and the `share` of its vehicles that goes on to another chain."""


class Detectors(NamedTuple):
    near_seconds: float
    """Vehicles are near within this free-flow time of the stop line, and far within twice it.
    Of the near ones, those that are not stopped are moving."""
    served: Array
    """`SERVED` records, phase after phase and signal after signal."""
    starts: Array
    """uint32 (phases + 1,): where each phase's start. A signal has the index of its first phase."""
    tributaries: Array
    """`TRIBUTARY` records, farthest from their signals first."""
    inner_roads: Array
    """uint32: the roads that are fed by one junction and can queue at another."""
    ahead: Array
    """float32, for each road: its stopped vehicles per lane."""
    measures: Array
    """`MEASURES` records: scratch space for the phases of one signal."""


@helper
def _within(reach: Lanes, row: int) -> Lanes:
    """Return how much of this row's cells lie within `reach` cells of the stop line."""
    return if_less(reach, row, 0, lesser(reach - row, 1))


@helper
def survey(network: Network, detectors: Detectors) -> None:
    """Count each chain's `near`, `moving` and `far` vehicles."""
    deepest = math.ceil(2 * detectors.near_seconds)
    for chains in network.chains:
        ratio = load(chains.ratio, 0)
        reach = ratio * (detectors.near_seconds - load(chains.lead, 0))
        far_reach = reach + ratio * detectors.near_seconds
        near = _within(reach, 0) * load(chains.held, 0)
        far = _within(far_reach, 0) * load(chains.held, 0)
        moving, cell_seconds = broadcast(0), 1 / ratio
        # No cell is shorter than a second's drive, so deeper rows are out of reach.
        for row in range(min(deepest, chains.rows)):
            cell = load(network.cells, chains.first_row + row)
            far += _within(far_reach, row) * cell
            if row < detectors.near_seconds:
                weight = _within(reach, row)
                near += weight * cell
                moving += weight * lesser(cell, cell_seconds * space(chains, cell))
        store(chains.near, 0, near)
        store(chains.moving, 0, moving)
        store(chains.far, 0, far)


@helper
def gather(network: Network, detectors: Detectors) -> None:
    """Add to each approach the readings of the roads behind it, as a short one holds no queue."""
    for tributary in each(detectors.tributaries, 0, len(detectors.tributaries)):
        behind, lane, share = network.chains[tributary.block], tributary.lane, tributary.share
        chains, to_lane = network.chains[tributary.to_block], tributary.to_lane
        chains.stopped[to_lane] += share * behind.stopped[lane]
        chains.near[to_lane] += share * behind.near[lane]
        chains.moving[to_lane] += share * behind.moving[lane]
        chains.far[to_lane] += share * behind.far[lane]
        chains.delay[to_lane] += share * behind.delay[lane]
        chains.waited[to_lane] += share * behind.waited[lane]


@helper
def look_ahead(network: Network, detectors: Detectors) -> None:
    """Set `ahead`: the queue that a signal would send its vehicles into, on each road."""
    for r in detectors.inner_roads:
        stopped = lanes = f32(0)
        for group in each(network.groups, network.roads[r].first_group, network.roads[r].end_group):
            stopped += network.chains[group.block].stopped[group.lane]
            lanes += group.lanes
        detectors.ahead[r] = stopped / lanes


@helper
def measure_phases(network: Network, detectors: Detectors, signal: Record) -> None:
    """Sum the detectors over the movements that each phase serves."""
    for phase in range(signal.phases):
        queue = longest = ahead = near = moving = far = f32(0)
        first = signal.first_phase + phase
        for served in each(detectors.served, detectors.starts[first], detectors.starts[first + 1]):
            chains, lane, share = network.chains[served.block], served.lane, served.share
            queue += share * chains.stopped[lane]
            longest = max(longest, chains.stopped[lane] * served.per_lane)
            near += share * chains.near[lane]
            moving += share * chains.moving[lane]
            far += share * chains.far[lane]
            ahead += served.lanes * detectors.ahead[served.target]
        sums = detectors.measures[phase]
        sums.queue, sums.longest, sums.ahead = queue, longest, ahead
        sums.near, sums.moving, sums.far = near, moving, far


@helper
def view_clock(signal: Record, now: int, interval: int, observation: Array, allowed: Array) -> None:
    observation[TIME], observation[PHASE] = now, signal.phase
    observation[GREEN_TIME] = now - signal.green_from
    for phase in range(len(allowed)):
        allowed[phase] = phase < signal.phases and is_allowed(signal, phase, now, interval)


@helper
def view_phases(signal: Record, measures: Array, observation: Array) -> None:
    for phase in range(signal.phases):
        sums, first = measures[phase], FIRST_MEASURE + phase * len(PHASE_MEASURES)
        observation[first + QUEUE], observation[first + LONGEST] = sums.queue, sums.longest
        observation[first + PRESSURE] = sums.queue - sums.ahead
        observation[first + NEAR], observation[first + MOVING] = sums.near, sums.moving


@helper
def _squash(amount: float, half: float) -> float:
    """Map any amount into [0, 1), and `half` to 1/2, so that no level of demand is out of range."""
    return max(amount, f32(0)) / (max(amount, f32(0)) + f32(half))


@helper
def view_relative(
    signal: Record, measures: Array, now: int, interval: int, observation: Array, allowed: Array
) -> None:
    """Describe the green phase and the red one next in line, whatever the junction's shape.

    Next in line is the allowed phase with the most pressure, counting vehicles about to stop.
    """
    allowed[KEEP], allowed[SWITCH] = is_allowed(signal, signal.phase, now, interval), False
    signal.candidate, most = signal.urgent, f32(-np.inf)
    for phase in range(signal.phases):
        is_open = is_allowed(signal, phase, now, interval)
        claim = measures[phase].queue + measures[phase].moving - measures[phase].ahead
        if phase != signal.phase and (is_open or not signal.cyclic):
            allowed[SWITCH] |= is_open
            if claim > most and (is_open or now < signal.green_from + signal.min_green):
                signal.candidate, most = phase, claim

    green, waiting = measures[signal.phase], measures[signal.candidate]
    observation[0] = _squash(green.near, 3)
    observation[1] = _squash(waiting.queue, 10)
    observation[2] = _squash(signal.stopped - green.queue - waiting.queue, 15)
    if len(observation) > len(COMPACT_INPUTS):
        observation[3] = _squash(green.queue, 10)
        observation[4] = _squash(green.far - green.near, 3)
        observation[5] = _squash(green.longest, 6)
        observation[6] = _squash(green.ahead, 10)
        observation[7] = _squash(waiting.near, 6)
        observation[8] = _squash(waiting.far - waiting.near, 6)
        observation[9] = _squash(waiting.longest, 6)
        observation[10] = _squash(waiting.ahead, 10)
        observation[11] = _squash(f32(now) - signal.green_from, 20)
