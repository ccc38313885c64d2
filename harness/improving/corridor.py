"""Where a network's signals lie, and its busiest way through them."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from fastcritic.sims import Traffic

_CLOSE_METRES = 60
_MOST_ROADS, _MOST_STARTS = 60, 200
_SHOWN_SECONDS = 600


class Corridor(NamedTuple):
    roads: list[str]
    start: int
    end: int
    """The seconds of an episode that are shown."""


def busiest_corridor(sim: Traffic) -> Corridor:
    """Return the chain of heaviest turns that brings the most vehicles to signals."""
    layout, scenario = sim.layout, sim.scenario
    by_group = np.average(sim.timetable.flows, axis=0, weights=sim.timetable.periods)
    flows = np.bincount(layout.network.groups["road"], by_group, len(layout.roads))
    onward: dict[str, dict[str, float]] = defaultdict(dict)
    back: dict[str, dict[str, float]] = defaultdict(dict)
    for name, flow in zip(layout.roads, flows, strict=False):
        for target, share in scenario.road(name).turns.items():
            onward[name][target] = back[target][name] = flow * share

    def signalled(road: str) -> float:
        return sum(onward[road].values()) if scenario.road(road).end in layout.signals else 0

    def through(road: str) -> list[str]:
        behind = _follow([road], back, lambda name: scenario.road(name).start)[::-1]
        return _follow(behind, onward, lambda name: scenario.road(name).end)

    starts = sorted(layout.roads, key=signalled, reverse=True)[:_MOST_STARTS]
    roads = max(map(through, starts), key=lambda way: sum(map(signalled, way)))
    start = max((sim.episode_seconds - _SHOWN_SECONDS) // 2, 0)
    return Corridor(roads, start, min(start + _SHOWN_SECONDS, sim.episode_seconds))


def _follow(
    way: list[str],
    turns: Mapping[str, Mapping[str, float]],
    far_end: Callable[[str], str | None],
) -> list[str]:
    """Extend a way by its heaviest turns, to junctions that it has not passed."""
    while len(way) < _MOST_ROADS:
        passed = set(map(far_end, way)) - {None}
        open_ = {n: flow for n, flow in turns[way[-1]].items() if flow and far_end(n) not in passed}
        if not open_:
            break
        way.append(max(open_, key=open_.__getitem__))
    return way


def close_neighbours(sim: Traffic) -> dict[str, set[str]]:
    """Return, for each signal, those so near that a few vehicles fill the road between them."""
    scenario, signals = sim.scenario, sim.layout.signals
    near: dict[str, set[str]] = {name: set() for name in signals}
    for first in map(scenario.road, sim.layout.roads):
        if first.start not in signals:
            continue
        frontier, seen = [(first, first.length)], set[str]()
        while frontier:
            road, metres = frontier.pop()
            if metres > _CLOSE_METRES:
                continue
            if road.end not in signals:
                ahead = [scenario.road(name) for name in road.turns.keys() - seen]
                seen |= road.turns.keys()
                frontier += [(onto, metres + onto.length) for onto in ahead]
            elif road.end != first.start:
                near[first.start].add(road.end)
                near[road.end].add(first.start)
    return near
