"""What a signal's detectors read: the vehicles on each approach, summed for each phase."""

import math
from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, Record, f32, helper, record
from ..compiler.short_loops import each
from ..compiler.vectors import Vector, broadcast, if_less, lesser, load, store
from .ctm import Network, space
from .loops import Loops
from .neighbours import Neighbours

NO_PHASE = 63
"""No signal has so many phases, so this one serves nothing."""

MEASURES = record(f4="queue longest ahead near moving far content passable")
"""`longest` is the longest queue in one lane, and `passable` the near vehicles that a green could
pass in their seconds."""

SERVED = record(u8="green protected", u4="block column target", f4="share lanes per_lane capacity")
"""A movement that a phase serves and that is not always green: its chain, its `share` of that, the
`lanes` that this share amounts to, and 1 over the chain's lanes. It has a bit for each phase in
which it is `green`, and for each in which it is `protected`, with no rival green."""

TRIBUTARY = record(u4="block column to_block to_column", f4="share")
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
    """`MEASURES` records: scratch space for the phases of one signal, and one more."""
    loops: Loops
    neighbours: Neighbours


@helper
def _within(reach: Vector, row: int) -> Vector:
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
        behind, column, share = network.chains[tributary.block], tributary.column, tributary.share
        chains, to_column = network.chains[tributary.to_block], tributary.to_column
        chains.stopped[to_column] += share * behind.stopped[column]
        chains.content[to_column] += share * behind.content[column]
        chains.near[to_column] += share * behind.near[column]
        chains.moving[to_column] += share * behind.moving[column]
        chains.far[to_column] += share * behind.far[column]
        chains.delay[to_column] += share * behind.delay[column]
        chains.waited[to_column] += share * behind.waited[column]


@helper
def look_ahead(network: Network, detectors: Detectors) -> None:
    """Set `ahead`: the queue that a signal would send its vehicles into, on each road."""
    for r in detectors.inner_roads:
        stopped = lanes = f32(0)
        for group in each(network.groups, network.roads[r].first_group, network.roads[r].end_group):
            stopped += network.chains[group.block].stopped[group.column]
            lanes += group.lanes
        detectors.ahead[r] = stopped / lanes


@helper
def _service(served: Record, phase: int) -> float:
    """Return 1 for a protected green, 3/4 for one that gives way, and 0 for a red."""
    bit, one = np.uint64(phase), np.uint64(1)
    green, protected = f32((served.green >> bit) & one), f32((served.protected >> bit) & one)
    return f32(0.75) * green + f32(0.25) * protected


@helper
def measure_phase(
    network: Network, detectors: Detectors, signal: Record, phase: int, beyond: int, sums: Record
) -> None:
    """Sum the detectors over the service that `phase` gives and the phase `beyond` does not.

    Beyond NO_PHASE, every green counts in full.
    """
    queue = longest = ahead = near = moving = far = content = passable = f32(0)
    first, seconds = signal.first_phase + phase, f32(detectors.near_seconds)
    for served in each(detectors.served, detectors.starts[first], detectors.starts[first + 1]):
        gain = max(_service(served, phase) - _service(served, beyond), f32(0))
        weight = f32(1) if beyond == NO_PHASE else gain
        chains, column, share = network.chains[served.block], served.column, weight * served.share
        queue += share * chains.stopped[column]
        longest = max(longest, weight * chains.stopped[column] * served.per_lane)
        near += share * chains.near[column]
        moving += share * chains.moving[column]
        far += share * chains.far[column]
        content += share * chains.content[column]
        passable += share * min(chains.near[column], served.capacity * seconds)
        ahead += weight * served.lanes * detectors.ahead[served.target]
    sums.queue, sums.longest, sums.ahead, sums.passable = queue, longest, ahead, passable
    sums.near, sums.moving, sums.far, sums.content = near, moving, far, content
