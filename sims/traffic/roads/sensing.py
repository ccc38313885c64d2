"""Laying out what signals may sense beside their detectors: loops, and their neighbours."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from fastcritic.kernels.compiler.jit import Array
from fastcritic.kernels.traffic.loops import ZONE, Loops
from fastcritic.kernels.traffic.neighbours import CODE_LENGTH, NEIGHBOUR, Neighbours
from fastcritic.sims.traffic.roads.layout import Layout, of_groups
from fastcritic.sims.traffic.roads.phasing import Phasing

# Signals are neighbours if at least this share of a turn's vehicles drives from one to the other
# within so many seconds.
_LEAST_SHARE, _FARTHEST_SECONDS = 0.05, 60


def lay_loops(layout: Layout, phasing: Phasing, near: float, interval: int) -> Loops:
    """An advance loop lies twice `near` seconds back, or as far back as the signal watches."""
    groups, count = layout.network.groups, layout.group_ranges[-1]
    watched = np.zeros(layout.network.chains["ratio"].shape)
    watched[groups["block"], groups["column"]] = phasing.leads + groups["free_time"]
    for block, column, to_block, to_column, _ in phasing.detectors.tributaries.tolist():
        watched[to_block, to_column] = max(watched[to_block, to_column], watched[block, column])
    zones = np.zeros(count, ZONE)
    zones["seconds"] = watched[groups["block"], groups["column"]][:count].clip(max=2 * near)
    zones["near_room"] = near * _room_per_second(layout)[:count]
    return Loops(zones, np.zeros((count, 2, math.ceil(2 * near / interval) + 2)))


def _room_per_second(layout: Layout) -> Array:
    """Return how many stopped vehicles each group holds in a second's drive."""
    chains, groups = layout.network.chains, layout.network.groups
    space, wave, ratio = (
        of_groups(chains, name, groups) for name in ("most_space", "wave", "ratio")
    )
    return space / wave * ratio


def find_neighbours(layout: Layout, phasing: Phasing, flows: Array, places: Array) -> Neighbours:
    """`flows` has each group's vehicles a second, and `places` each signal's among the kernels'."""
    groups, movements = layout.network.groups, phasing.movements
    signal_of = np.searchsorted(layout.group_ranges, movements["group"], side="right") - 1
    passing, room = flows[movements["group"]] * movements["share"], _room_per_second(layout)
    # By movement: one at the other end of a way, the flow along it, and the `factor`.
    inward, onward = (defaultdict[int, list[tuple[int, float, float]]](list) for _ in range(2))
    for source in np.flatnonzero(signal_of < len(layout.signals)).tolist():
        for g, share, seconds in _next_signals(layout, movements["target"][source]):
            for target in range(groups["first_movement"][g], groups["end_movement"][g]):
                part = share * movements["share"][target]
                if signal_of[source] != signal_of[target]:
                    flow = passing[source] * part
                    inward[target].append((source, flow, movements["share"][source] * part))
                    onward[source].append((target, flow, 1 / max(seconds * room[g], 1)))

    records, starts, loads = [], [0], []
    for served in phasing.served:
        for found, join in (inward, sum), (onward, max):
            by_other = defaultdict(list)
            for other, *numbers in (way for m in served for way in found[m]):
                by_other[other].append(numbers)
            for other, own in by_other.items():
                weight = sum(flow for flow, _ in own) / max(passing[served].sum(), 1e-9)
                place = groups[["block", "column"]][movements["group"][other]].tolist()
                factor = join(factor for _, factor in own)
                records.append(
                    (movements["green"][other], places[signal_of[other]], *place, weight, factor)
                )
            starts.append(len(records))
        own_groups = movements["group"][served]
        loads.append((flows[own_groups] / groups["capacity"][own_groups]).max(initial=0))
    made = np.array(records, NEIGHBOUR)
    for first, end in pairwise(starts):  # Mean flows into and out of a road need not quite agree.
        made["weight"][first:end] /= max(made["weight"][first:end].sum(), 1)
    codes = [_code(name) for name, junction in phasing.junctions.items() for _ in junction.phases]
    traits = np.column_stack([loads, codes]).astype(np.float32)
    return Neighbours(made, np.array(starts, np.uint32), traits)


def _next_signals(layout: Layout, first_road: int) -> Iterator[tuple[int, float, float]]:
    """Yield each signalled group that a road leads to, its share, and the seconds to it."""
    network, frontier = layout.network, [(first_road, 1.0, 0.0)]
    while frontier:
        road, inflow, before = frontier.pop()
        for g in range(network.roads["first_group"][road], network.roads["end_group"][road]):
            group = network.groups[g]
            share, seconds = inflow * group["share"], before + group["free_time"]
            if share < _LEAST_SHARE or seconds > _FARTHEST_SECONDS:
                continue
            if g < layout.group_ranges[-1]:
                yield g, share, seconds
            else:
                own = network.movements[group["first_movement"] : group["end_movement"]]
                frontier += [(m["target"], share * m["share"], seconds) for m in own]


def _code(name: str) -> list[float]:
    """A signal's code comes from its name, so it stays the same whichever others are controlled."""
    return [byte / 256 for byte in hashlib.sha256(name.encode()).digest()[:CODE_LENGTH]]
