"""What the importers find in another simulator's files, and the scenario that stands for it."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, zip_longest
from typing import Any, NamedTuple

import numpy as np

from fastcritic.sims.traffic.readers.routing import Route
from fastcritic.sims.traffic.roads.elements import LONGEST_RUN, Turn
from fastcritic.sims.traffic.roads.layout import OUTSIDE
from fastcritic.sims.traffic.roads.scenario import Point, counts_within
from fastcritic.sims.traffic.roads.signal import Timing

# A signal's turns and later trips' keep this many vehicles' share, so that they have lanes.
_TOKEN_VEHICLES = 0.01
_RED_PER_PHASE, _LONGEST_TIMING = 15, 3600


class Street(NamedTuple):
    """In metres and seconds."""

    start: str
    end: str
    length: float
    speed: float
    lanes: list[set[str]]
    """The streets that each lane leads to. The last is at the kerb."""
    shape: list[Point]
    holdups: Sequence[dict[str, Any]] = ()
    """Each has the keys of a `Holdup`, with at most one turn."""


class Crossing(NamedTuple):
    """A turn's way through its junction."""

    seconds: float
    speed: float


class Signal(NamedTuple):
    nodes: set[str]
    turns: set[Turn]
    """Those that it controls."""
    phases: list[set[Turn]]
    stages: list[tuple[set[Turn], float]]
    """Its own programme: what is green, and for how long."""
    settings: dict[str, Any]
    """Any further keys of a `Junction`."""


class Flow(NamedTuple):
    route: Route
    depart: float
    every: float = 1.0
    vehicles: int = 1


class Drivers(NamedTuple):
    """The mean vehicle. As a queue leaves at speed v, one passes each gap + length / v s."""

    gap: float
    length: float
    spacing: float
    """The metres that it takes up when stopped."""
    acceleration: float
    startup: float

    def capacity(self, speed: float) -> float:
        """Return the vehicles an hour that a lane passes, within what a `Road` allows."""
        flow = min(1 / (self.gap + self.length / speed), 0.8 * speed / self.spacing)
        return min(max(3600 * flow, 100), 4000)


@dataclass
class City:
    name: str
    seconds: int
    streets: dict[str, Street]
    crossings: dict[Turn, Crossing]
    gives_way: Mapping[Turn, set[Turn]]
    signals: dict[str, Signal]
    flows: list[Flow]
    drivers: Drivers
    known_until: int = LONGEST_RUN
    notes: list[str] = field(default_factory=list)


def as_scenario(city: City) -> dict[str, Any]:
    """Return what `Scenario` takes. Only streets that have traffic or meet a signal are kept."""
    routes = {route: n for n, route in enumerate(dict.fromkeys(flow.route for flow in city.flows))}
    if not routes:
        raise ValueError(f"no vehicle departs in its {city.seconds:,} s")
    route, depart, every, count = zip(*city.flows, strict=True)
    numbers = [routes[own] for own in route]
    vehicles = np.bincount(numbers, counts_within(city.seconds, depart, every, count))
    onward = _turn_counts(zip(routes, vehicles.tolist(), strict=True), city.signals.values())

    junction_of = {node: name for name, signal in city.signals.items() for node in signal.nodes}
    ends = {
        name: junction_of.get(city.streets[name].end, city.streets[name].end)
        for name, counts in onward.items()
        if counts.keys() - {OUTSIDE}
    }
    roads = _roads(city, onward, ends)
    if unused := [street for name, street in city.streets.items() if name not in roads]:
        city.notes.append(f"{len(unused):,} roads that no vehicle uses are left out")
    trips = {"route": numbers, "depart": depart, "every": every, "count": count}
    return {
        "name": city.name,
        "period": city.seconds,
        "roads": roads,
        "junctions": _junctions(city, onward, ends),
        "trips": {"routes": list(routes), "known_until": city.known_until, **trips},
        "backdrop": [street.shape for street in unused if street.shape],
        "notes": city.notes,
    }


def _turn_counts(
    routes: Iterable[tuple[Route, float]], signals: Iterable[Signal]
) -> dict[str, Counter[str]]:
    """Return, for each street to keep, how many vehicles go on to each next one or end there."""
    onward: defaultdict[str, Any] = defaultdict(Counter)
    for route, vehicles in routes:
        for name, target in zip_longest(route, route[1:], fillvalue=OUTSIDE):
            onward[name][target] += vehicles or _TOKEN_VEHICLES
    used = set(onward)
    for signal in signals:
        for source, target in sorted(set().union(*signal.phases)):
            onward[source].setdefault(target, _TOKEN_VEHICLES)
            for name in {source, target} - used:
                onward[name][OUTSIDE] = _TOKEN_VEHICLES
    return {name: onward[name] for name in sorted(onward)}


def _roads(city: City, onward: dict[str, Counter[str]], ends: dict[str, str]) -> dict[str, Any]:
    """A road is lengthened by the mean time to cross the junction behind it, or to pull away."""
    starts, crossing, entering = {}, defaultdict[str, float](float), defaultdict[str, float](float)
    for source, counts in onward.items():
        for target in counts.keys() - {OUTSIDE}:
            starts[target] = ends[source]
            crossing[target] += counts[target] * city.crossings[source, target].seconds
            entering[target] += counts[target]

    roads, drivers = {}, city.drivers
    for name, counts in onward.items():
        street, vehicles = city.streets[name], counts.total()
        speed = min(max(street.speed, 1.5), 55)
        pulling_away = max(vehicles - entering[name], 0) * speed / (2 * drivers.acceleration)
        extra_seconds = (crossing[name] + pulling_away) / max(vehicles, entering[name])
        length = max(street.length + speed * extra_seconds, 0.1)
        turns = {target: count / vehicles for target, count in counts.items() if target != OUTSIDE}
        roads[name] = {
            "from": starts.get(name),
            "to": ends.get(name),
            "length": length,
            "speed": 3.6 * speed,
            "capacity": drivers.capacity(speed),
            "jam_density": min(max(1000 / drivers.spacing, 20), 500),
            "turns": turns,
            "turn_capacity": {t: drivers.capacity(city.crossings[name, t].speed) for t in turns},
            "ends": counts[OUTSIDE] / vehicles if turns else 0,
            "lane_use": [sorted(lane & turns.keys()) for lane in street.lanes],
            "shape": street.shape,
            "holdups": [own for own in street.holdups if turns.keys() >= {*own.get("turns", ())}],
        }
    return roads


def _junctions(city: City, onward: dict[str, Counter[str]], ends: dict[str, str]) -> dict[str, Any]:
    turns_at: defaultdict[str, set[Turn]] = defaultdict(set)
    for source, end in ends.items():
        turns_at[end] |= {(source, target) for target in onward[source] if target != OUTSIDE}

    junctions: dict[str, Any] = {}
    for name, turns in turns_at.items():
        rivals = {turn: _named(city.gives_way.get(turn, ()), turns) for turn in sorted(turns)}
        junctions[name] = {"give_way": {" > ".join(t): own for t, own in rivals.items() if own}}
        if signal := city.signals.get(name):
            junctions[name] |= {
                "phases": [_named(phase, turns) for phase in signal.phases],
                "always_green": _named(turns - signal.turns, turns),
                "programme": _programme(signal, turns),
                **signal.settings,
                **_timing(signal, city.drivers.startup),
            }
    return junctions


def _timing(signal: Signal, startup: float) -> dict[str, float]:
    """`max_red` leaves each phase time for a green at least as long as the change to it."""
    if not signal.stages:  # Its settings spell its programme and its times out.
        return {"startup": startup}
    usual = Timing()
    clearance = min(signal.settings.get("clearance", usual.clearance), _LONGEST_TIMING)
    cycle = len(signal.phases) * max(_RED_PER_PHASE, math.ceil(2 * (clearance + startup)) + 1)
    max_red = min(max(usual.max_red, cycle), _LONGEST_TIMING)
    return {"clearance": clearance, "startup": startup, "max_red": max_red}


def _programme(signal: Signal, turns: set[Turn]) -> list[dict[str, Any]]:
    """Like stages join. They end on whole seconds, rounded so that the cycle keeps its length."""
    runs = groupby(signal.stages, lambda stage: _named(stage[0], turns))
    stages = [(green, sum(seconds for _, seconds in run)) for green, run in runs]
    ends = np.cumsum([seconds for _, seconds in stages]).round()
    lengths = np.diff(ends, prepend=0).clip(max=LONGEST_RUN).tolist()
    return [
        {"green": green, "seconds": seconds}
        for (green, _), seconds in zip(stages, lengths, strict=True)
        if seconds
    ]


def _named(turns: Collection[Turn], kept: set[Turn]) -> list[str]:
    return [" > ".join(turn) for turn in sorted(kept.intersection(turns))]
