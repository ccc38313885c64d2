"""Fitting signals to a layout: the movements that each phase serves, and what its detectors see."""

import heapq
from collections.abc import Mapping
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from fastcritic.kernels.compiler.jit import Array
from fastcritic.kernels.traffic.ctm import Network
from fastcritic.kernels.traffic.detectors import MEASURES, SERVED, TRIBUTARY, Detectors
from fastcritic.kernels.traffic.loops import ZONE, Loops
from fastcritic.kernels.traffic.neighbours import NEIGHBOUR, Neighbours
from fastcritic.sims.traffic.roads.elements import Turn
from fastcritic.sims.traffic.roads.layout import OUTSIDE, Layout, lay_out, movements_by_turn
from fastcritic.sims.traffic.roads.safety import greens
from fastcritic.sims.traffic.roads.scenario import Junction, Scenario

_ALWAYS_GREEN = 2**64 - 1
# A signal watches every road that ends within this many seconds' drive of its stop lines.
_WATCHED_SECONDS = 15


class Phasing(NamedTuple):
    junctions: dict[str, Junction]
    movements: Array
    """The layout's, with their `green` and `home`."""
    leads: Array
    """For each group, the seconds from its end to the signal that watches it."""
    detectors: Detectors
    served: list[list[int]]
    """For each phase, signal after signal, the movements that need it or another to go."""
    waits: list[list[tuple[int, int]]]
    """For each signal, the `green` and `home` of all that waits for a phase."""


def make_phasing(scenario: Scenario, most_phases: int | None, left: frozenset[str]) -> Phasing:
    """Phase each signal by its first so many phases, unless it is left on its programme."""
    layout = scenario.derived(lay_out)
    junctions = {
        name: j if name in left else _by_first(scenario, name, j, most_phases)
        for name, j in layout.signals.items()
    }
    movements, numbers = layout.network.movements.copy(), movements_by_turn(layout.turns)
    green: dict[Turn, int] = {}
    homes: dict[Any, int] = {}
    served, waits = [], []
    for name, junction in junctions.items():
        phases = [scenario.turns_named(name, phase) & numbers.keys() for phase in junction.phases]
        always = scenario.turns_named(name, junction.always_green) | set.intersection(*phases)
        phases = [phase - always for phase in phases]
        for bit, phase in enumerate(phases):
            green |= {turn: green.get(turn, 0) | 1 << bit for turn in phase}
            served.append(sorted(m for turn in phase for m in numbers[turn]))
        green |= dict.fromkeys(always, _ALWAYS_GREEN)
        waiting = _with_links(junction, phases)
        homes |= (own_homes := _homes(waiting))
        waits.append(sorted({(_bits(waiting, one), home) for one, home in own_homes.items()}))

    def otherwise(source: str, target: str) -> int:
        return 0 if target != OUTSIDE and scenario.roads[source].end in junctions else _ALWAYS_GREEN

    movements["green"] = [green.get(turn) or otherwise(*turn) for turn in layout.turns]
    movements["home"] = [homes.get(turn, -1) for turn in layout.turns]
    leads, tributaries = find_tributaries(layout)
    detectors = _detectors(
        layout.network._replace(movements=movements), junctions, served, tributaries
    )
    return Phasing(junctions, movements, leads, detectors, served, waits)


def _with_links(junction: Junction, phases: list[set[Turn]]) -> list[set[Any]]:
    """Crossings, and bus, tram and cycle lanes, wait like turns, though no traffic is in them."""
    if not junction.sumo:
        return list(phases)
    links = [greens(state) for state in junction.sumo.states[: len(phases)]]
    always = set.intersection(*links)
    return [{*turns, *(own - always)} for turns, own in zip(phases, links, strict=True)]


def _bits(phases: list[set[Any]], member: Any) -> int:
    return sum(1 << bit for bit, phase in enumerate(phases) if member in phase)


def _by_first(scenario: Scenario, name: str, junction: Junction, count: int | None) -> Junction:
    kept, dropped = junction.phases[:count], junction.phases[count:] if count else []
    served = scenario.turns_named(name, chain(junction.always_green, *kept)) if dropped else set()
    if lost := sorted(scenario.turns_named(name, chain(*dropped)) - served):
        raise ValueError(
            f"junctions.{name}: its first {count} phases leave out '{' > '.join(lost[0])}'"
        )
    links = [greens(state) for state in junction.sumo.states] if junction.sumo else []
    if unserved := set().union(*links) - set().union(*links[:count]):
        raise ValueError(
            f"junctions.{name}: its first {count} phases leave out link {min(unserved)}"
        )
    return junction.model_copy(update={"phases": kept, "plan": junction.plan[:count]})


def _homes(phases: list[set[Any]]) -> dict[Any, int]:
    """Give each turn or link a phase that serves it, using few so that max_red forces few."""
    homes: dict[Any, int] = {}
    while any(phases):
        widest = max(phases, key=len)
        homes |= dict.fromkeys(widest, phases.index(widest))
        phases = [phase - widest for phase in phases]
    return homes


def find_tributaries(layout: Layout) -> tuple[Array, Array]:
    """Walk back from the signals through junctions without one, nearest roads first."""
    network, signalled = layout.network, int(layout.group_ranges[-1])
    groups, movements = network.groups, network.movements
    leads, links = np.zeros(len(groups)), []
    frontier = [(0.0, g) for g in range(signalled) if signalled < network.approaches]
    rank: dict[int, int] = {}
    while frontier:
        lead, g = heapq.heappop(frontier)
        if g in rank:
            continue
        rank[g], leads[g], group = len(rank), lead, groups[g]
        road, behind = network.roads[group["road"]], lead + float(group["free_time"])
        feeders = network.feeders[road["first_feeder"] : road["end_feeder"]]
        for movement in movements[feeders] if behind < _WATCHED_SECONDS else ():
            source = int(movement["group"])
            if source >= signalled and source not in rank:
                heapq.heappush(frontier, (behind, source))
                links.append((source, g, movement["share"] * group["share"]))

    links.sort(key=lambda link: -rank[link[0]])
    source_of, target_of, shares = np.array(links).reshape(-1, 3).T
    tributaries = np.zeros(len(links), TRIBUTARY)
    places = groups[["block", "column"]]
    tributaries[["block", "column"]] = places[source_of.astype(int)]
    tributaries[["to_block", "to_column"]], tributaries["share"] = (
        places[target_of.astype(int)],
        shares,
    )
    return leads, tributaries


def _detectors(
    network: Network, junctions: Mapping[str, Junction], lists: list[list[int]], tributaries: Array
) -> Detectors:
    """`lists` holds the movements that each phase serves, signal after signal."""
    listed = [m for phase in lists for m in phase]
    movements = network.movements[listed]
    groups, served = network.groups[movements["group"]], np.zeros(len(movements), SERVED)
    served[["block", "column"]] = groups[["block", "column"]]
    served[["green", "target", "share"]] = movements[["green", "target", "share"]]
    served["protected"] = served["green"] & ~_opposed(network)[listed]
    served["capacity"] = groups["capacity"]
    served["lanes"], served["per_lane"] = movements["share"] * groups["lanes"], 1 / groups["lanes"]
    queueing = network.groups["road"][: network.approaches]
    return Detectors(
        near_seconds=0.0,
        served=served,
        starts=np.cumsum([0, *map(len, lists)], dtype=np.uint32),
        tributaries=tributaries,
        inner_roads=np.intersect1d(served["target"], queueing),
        ahead=np.zeros(len(network.roads), np.float32),
        measures=np.zeros(max(len(j.phases) for j in junctions.values()) + 1, MEASURES),
        loops=Loops(np.zeros(0, ZONE), np.zeros((0, 2, 1))),
        neighbours=Neighbours(
            np.zeros(0, NEIGHBOUR), np.zeros(0, np.uint32), np.zeros((0, 0), np.float32)
        ),
    )


def _opposed(network: Network) -> Array:
    """Return, for each movement, a bit for each phase in which one of its rivals is green."""
    movements, phases = network.movements, np.zeros(len(network.movements), np.uint64)
    yielding = np.arange(len(movements)).repeat(movements["end_rival"] - movements["first_rival"])
    np.bitwise_or.at(phases, yielding, movements["green"][network.rivals])
    return phases
