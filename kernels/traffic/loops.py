"""Estimating the detectors' readings from loops in the road, whatever moves the vehicles.

Each group at a signal has a loop at its stop line, and an advance loop where vehicles start to be
far. The two counts differ by the vehicles between them. Those that should have arrived by now are
the queue (the input-output method), and nothing behind the advance loop is seen.
"""

from typing import NamedTuple

from ..compiler.jit import Array, helper, record
from ..compiler.vectors import broadcast, store
from .ctm import Network

ZONE = record(f4="seconds near_room")
"""The drive from a group's advance loop to its stop line, and how many vehicles can be near."""

ADVANCE, STOP_LINE = range(2)


class Loops(NamedTuple):
    zones: Array
    """`ZONE` records, one for each group at a signal. Without loops there are none."""
    counts: Array
    """float64 (zones, 2, readings): a ring of each loop's latest totals."""


@helper
def _since(counts: Array, latest: int, readings: float) -> float:
    """Return how many vehicles a loop has counted in so many readings, spread evenly in each."""
    whole, size = int(readings), len(counts)
    later, earlier = counts[(latest - whole) % size], counts[(latest - whole - 1) % size]
    return counts[latest] - later + (readings - whole) * (later - earlier)


@helper
def read_loops(
    network: Network, loops: Loops, near_seconds: float, now: int, interval: int
) -> None:
    """Replace the chains' readings by what the loops' counts tell of them."""
    latest = (now + interval - 1) // interval % loops.counts.shape[2]
    for g in range(len(loops.zones)):
        group, counts = network.groups[g], loops.counts[g]
        passed = group.departed if now else 0.0
        # Only vehicles that cross the advance loop ever add to this.
        entered = network.chains[group.block].far[group.column] + passed
        for reading in range(latest, latest + 1 if now else counts.shape[1]):
            counts[ADVANCE, reading], counts[STOP_LINE, reading] = entered, passed

    for chains in network.chains:
        for field in chains.near, chains.far, chains.moving, chains.stopped, chains.content:
            store(field, 0, broadcast(0))
    for g in range(len(loops.zones)):
        zone, advance, stop_line = (
            loops.zones[g],
            loops.counts[g, ADVANCE],
            loops.counts[g, STOP_LINE],
        )
        inside = advance[latest] - stop_line[latest]
        coming = min(max(_since(advance, latest, zone.seconds / interval), 0), inside)
        beyond_near = max(zone.seconds - near_seconds, 0) / interval
        arriving = coming - min(max(_since(advance, latest, beyond_near), 0), coming)
        # Of a queue that is leaving, as many are under way as have just left.
        leaving = min(inside - coming, _since(stop_line, latest, near_seconds / interval))
        chains, column = network.chains[network.groups[g].block], network.groups[g].column
        chains.far[column] = chains.content[column] = inside
        chains.stopped[column] = inside - coming - leaving
        chains.near[column] = near = min(inside - coming + arriving, zone.near_room)
        chains.moving[column] = min(arriving + leaving, max(near - chains.stopped[column], leaving))
