"""Importing CityFlow's roadnet and flow files."""

import math
from collections import defaultdict
from itertools import pairwise, permutations
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import ConfigDict, FailFast, Field, TypeAdapter, ValidationError
from pydantic.alias_generators import to_camel
from pydantic.dataclasses import dataclass

from fastcritic.sims.files import blaming, read_json
from fastcritic.sims.traffic.readers.city import (
    City,
    Crossing,
    Drivers,
    Flow,
    Signal,
    Street,
    as_scenario,
)
from fastcritic.sims.traffic.readers.routing import join_waypoints
from fastcritic.sims.traffic.roads.scenario import LONGEST_RUN, Turn, counts_within

Content = TypeVar("Content")
Positive = Annotated[float, Field(gt=0, le=1e9)]
NotNegative = Annotated[float, Field(ge=0, le=1e9)]
Many = Annotated[list[Content], FailFast()]
"""Stops at the first fault, as a million of them would fill the memory."""
Index = Annotated[int, Field(ge=0)]

_SECONDS = 3600
_WANTED = "give CityFlow's config.json, or a folder with that or with roadnet.json and flow.json"
# CityFlow's engine takes every turn at this speed.
_TURNING_SPEED = 8.3333
_PRECEDENCE = {"turn_right": 0, "turn_left": 1, "go_straight": 2}

_FORMAT = ConfigDict(alias_generator=to_camel, allow_inf_nan=False, coerce_numbers_to_str=True)


@dataclass(config=_FORMAT, slots=True)
class _Config:
    roadnet_file: str
    flow_file: str
    dir: str = ""
    lane_change: bool = False


@dataclass(config=_FORMAT, slots=True)
class _Point:
    x: float
    y: float


@dataclass(config=_FORMAT, slots=True)
class _Lane:
    max_speed: Positive


@dataclass(config=_FORMAT, slots=True)
class _Road:
    id: Annotated[str, Field(min_length=1)]
    start_intersection: str
    end_intersection: str
    points: Annotated[Many[_Point], Field(min_length=2)]
    lanes: Annotated[Many[_Lane], Field(min_length=1)]


@dataclass(config=_FORMAT, slots=True)
class _LaneLink:
    start_lane_index: Index
    points: Annotated[tuple[_Point, ...], FailFast()] = ()


@dataclass(config=_FORMAT, slots=True)
class _RoadLink:
    type: Annotated[str, Field(pattern="^(" + "|".join(_PRECEDENCE) + ")$")]
    start_road: str
    end_road: str
    lane_links: Many[_LaneLink]


@dataclass(config=_FORMAT, slots=True)
class _Phase:
    time: NotNegative
    available_road_links: Many[Index]


@dataclass(config=_FORMAT, slots=True)
class _Light:
    lightphases: Annotated[tuple[_Phase, ...], FailFast()] = ()


@dataclass(config=_FORMAT, slots=True)
class _Junction:
    id: str
    width: NotNegative
    road_links: Many[_RoadLink]
    traffic_light: _Light


@dataclass(config=_FORMAT, slots=True)
class _Roadnet:
    intersections: Many[dict[str, Any]]
    roads: Many[_Road]


@dataclass(config=_FORMAT, frozen=True)
class _Vehicle:
    length: Positive
    min_gap: NotNegative
    max_speed: Positive
    headway_time: NotNegative
    max_pos_acc: Positive
    max_neg_acc: Positive


@dataclass(config=_FORMAT, slots=True)
class _Flow:
    vehicle: _Vehicle
    route: Annotated[tuple[str, ...], Field(min_length=1, fail_fast=True)]
    interval: Annotated[float, Field(ge=0, le=1e9)]
    start_time: NotNegative = 0
    end_time: Annotated[float, Field(ge=-1, le=1e12)] = -1


def read_cityflow(path: Path) -> dict[str, Any]:
    """Return what `Scenario` takes, from a config, or a folder with it or the two files."""
    notes: list[str] = []
    roadnet_path, flow_path = _find_files(path, notes)
    roadnet, listed = _read(roadnet_path, _Roadnet), _read(flow_path, Many[_Flow])
    with blaming(flow_path):
        timed = [_timed(n, flow) for n, flow in enumerate(listed)]
        vehicle = _mean_vehicle(listed, timed, notes)
    with blaming(roadnet_path):
        junctions = _real_junctions(roadnet)
        streets = _streets(roadnet, junctions, vehicle.max_speed)
        crossings: dict[Turn, Crossing] = {}
        gives_way: dict[Turn, set[Turn]] = {}
        signals: dict[str, Signal] = {}
        for name, junction in junctions.items():
            with blaming(f"intersection {name!r}"):
                crossings |= _connect(junction, streets)
                gives_way |= _conflicts(junction)
                signals |= _signal(junction)
    with blaming(flow_path):
        owners = {flow.route: f"flow {n}" for n, flow in reversed(list(enumerate(timed)))}
        for route, owner in owners.items():
            if strays := [name for name in route if name not in streets]:
                raise ValueError(f"{owner}: there is no road {strays[0]!r}")
        routes = join_waypoints(owners, {turn: streets[turn[1]].length for turn in crossings})
        flows = [flow._replace(route=routes[flow.route]) for flow in timed]
        name = (path if path.is_dir() else path.parent).resolve().name
        parts = streets, crossings, gives_way, signals, flows, _drivers(vehicle, streets)
        return as_scenario(City(name, _SECONDS, *parts, notes=notes))


def _find_files(path: Path, notes: list[str]) -> tuple[Path, Path]:
    if path.is_dir():
        if all(map(Path.is_file, usual := (path / "roadnet.json", path / "flow.json"))):
            return usual
        if not (path / "config.json").is_file():
            raise FileNotFoundError(f"{path}: {_WANTED}")
        path /= "config.json"
    values = _read(path, object)
    if not isinstance(values, dict) or "roads" in values:
        raise ValueError(f"{path}: {_WANTED}")
    with blaming(path):
        config = _checked(TypeAdapter(_Config), values)
    if config.lane_change:
        notes.append("laneChange has no effect: drivers always even out the lanes of their turn")
    # CityFlow takes `dir` from wherever it was started, which the file does not say.
    starts = path.parent, Path(), *path.resolve().parents[1:]
    places = [f"{start}/{config.dir}" for start in starts] + [f"{path.parent}/"]
    for place in [config.dir] if Path(config.dir).is_absolute() else places:
        if (roadnet := Path(place, config.roadnet_file)).is_file():
            return roadnet, Path(place, config.flow_file)
    raise FileNotFoundError(f"{path}: there is no roadnetFile {config.dir}{config.roadnet_file}")


def _read(path: Path, kind: type[Content]) -> Content:
    values = read_json(path)
    with blaming(path):
        return _checked(TypeAdapter(kind), values)


def _checked(adapter: TypeAdapter[Content], values: Any) -> Content:
    try:
        return adapter.validate_python(values)
    except ValidationError as error:
        fault = error.errors()[0]
        place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in fault["loc"])
        is_misshapen = fault["type"] == "dataclass_type"
        reason = "it is not what CityFlow reads" if is_misshapen else fault["msg"].lower()
        raise ValueError(f"{place.lstrip('.') or 'its content'}: {reason}") from None


def _timed(number: int, flow: _Flow) -> Flow:
    """A flow sends a vehicle at its start, then at each interval up to and including its end."""
    span = LONGEST_RUN if flow.end_time == -1 else flow.end_time - flow.start_time
    if span < 0:
        raise ValueError(f"flow {number}: it ends before it starts")
    if span and flow.interval < 1e-3:
        raise ValueError(f"flow {number}: its interval is {flow.interval:g} s")
    every = flow.interval if span else 1.0
    return Flow(flow.route, flow.start_time, every, math.floor(span / every + 1e-9) + 1)


def _mean_vehicle(listed: list[_Flow], timed: list[Flow], notes: list[str]) -> _Vehicle:
    if not listed:
        raise ValueError("it has no flows")
    counts = counts_within(_SECONDS, *list(zip(*timed, strict=True))[1:])
    # A flow without an end is meant to last as long as the episode does.
    whole = [1 if f.end_time == -1 else t.vehicles for f, t in zip(listed, timed, strict=True)]
    if late := np.count_nonzero(counts < whole):
        notes.append(
            f"{late:,} flows have vehicles after {_SECONDS:,} s, for a longer sim.duration"
        )
    if (kinds := len({flow.vehicle for flow in listed})) > 1:
        notes.append(f"{kinds:,} kinds of vehicle drive as their mean")
    rows = [list(vars(flow.vehicle).values()) for flow in listed]
    return _Vehicle(*np.average(rows, axis=0, weights=counts + 1e-9))


def _drivers(vehicle: _Vehicle, streets: dict[str, Street]) -> Drivers:
    """A green loses the time to speed up, less that in which a vehicle at its end cannot stop and
    the headway of the first, which stands at the line. The proportions fit CityFlow's results."""
    speed, length = fmean(street.speed for street in streets.values()), vehicle.length
    gained = speed / vehicle.max_neg_acc + vehicle.headway_time + length / speed
    startup = max(speed / vehicle.max_pos_acc - gained, 0)
    spacing = length + vehicle.min_gap
    return Drivers(vehicle.headway_time, length, spacing, vehicle.max_pos_acc, startup)


def _real_junctions(roadnet: _Roadnet) -> dict[str, _Junction]:
    """Virtual intersections only mark the boundary, and may hold anything."""
    adapter, junctions, names = TypeAdapter(_Junction), {}, set()
    for values in roadnet.intersections:
        name = str(values.get("id"))
        with blaming(f"intersection {name!r}"):
            if name in names:
                raise ValueError("it is listed twice")
            names.add(name)
            if not values.get("virtual"):
                junctions[name] = _checked(adapter, values)
    for road in roadnet.roads:
        if strays := {road.start_intersection, road.end_intersection} - names:
            raise ValueError(f"road {road.id!r}: there is no intersection {min(strays)!r}")
    return junctions


def _length(points: Any) -> float:
    return sum(math.hypot(b.x - a.x, b.y - a.y) for a, b in pairwise(points))


def _streets(roadnet: _Roadnet, junctions: dict[str, _Junction], top: float) -> dict[str, Street]:
    """Lane 0 is the innermost. A road's points run to the centres of its junctions."""
    streets = {}
    for road in roadnet.roads:
        if road.id in streets:
            raise ValueError(f"road {road.id!r}: it is listed twice")
        ends = road.start_intersection, road.end_intersection
        length = _length(road.points) - sum(
            junctions[end].width for end in ends if end in junctions
        )
        speed = fmean(min(lane.max_speed, top) for lane in road.lanes)
        shape = [(point.x, point.y) for point in road.points]
        streets[road.id] = Street(*ends, abs(length), speed, [set() for _ in road.lanes], shape)
    return streets


def _connect(junction: _Junction, streets: dict[str, Street]) -> dict[Turn, Crossing]:
    """Add a junction's turns to the lanes of its streets, and return how each crosses it."""
    crossings = {}
    for n, link in enumerate(junction.road_links):
        source, target = streets.get(link.start_road), streets.get(link.end_road)
        if source is None or source.end != junction.id:
            raise ValueError(f"roadLinks[{n}]: no road {link.start_road!r} ends here")
        if target is None or target.start != junction.id:
            raise ValueError(f"roadLinks[{n}]: no road {link.end_road!r} starts here")
        for lane in link.lane_links:
            if lane.start_lane_index >= len(source.lanes):
                raise ValueError(f"roadLinks[{n}]: its road has no lane {lane.start_lane_index}")
            source.lanes[lane.start_lane_index].add(link.end_road)
        if link.lane_links:
            length = fmean(_length(lane.points) or 2 * junction.width for lane in link.lane_links)
            speed = (
                target.speed if link.type == "go_straight" else min(target.speed, _TURNING_SPEED)
            )
            crossings[_turn(link)] = Crossing(length / speed, speed)
    return crossings


def _conflicts(junction: _Junction) -> dict[Turn, set[Turn]]:
    """Where two green ways cross, straight on goes before left, and left before right."""
    links, conflicts = junction.road_links, defaultdict(set)
    greens = {frozenset(phase.available_road_links) for phase in junction.traffic_light.lightphases}
    ways = {n: link.lane_links[0].points for n, link in enumerate(links) if link.lane_links}
    for (n, way), (m, other) in permutations(ways.items(), 2):
        if (
            _PRECEDENCE[links[n].type] < _PRECEDENCE[links[m].type]
            and links[n].start_road != links[m].start_road
            and any(n in green and m in green for green in greens)
            and _straddles(way, other)
            and _straddles(other, way)
        ):
            conflicts[_turn(links[n])].add(_turn(links[m]))
    return conflicts


def _straddles(way: tuple[_Point, ...], other: tuple[_Point, ...]) -> bool:
    """Return whether the ends of one way lie on opposite sides of the line through another's."""
    if not (way and other):
        return False
    a, b = other[0], other[-1]
    first, last = ((b.x - a.x) * (p.y - a.y) - (b.y - a.y) * (p.x - a.x) for p in (way[0], way[-1]))
    return first * last < 0


def _turn(link: _RoadLink) -> Turn:
    return link.start_road, link.end_road


def _signal(junction: _Junction) -> dict[str, Signal]:
    """Return its signal, unless nothing is ever red. A stage that adds no green is a clearance."""
    links, stages = junction.road_links, []
    for n, phase in enumerate(junction.traffic_light.lightphases):
        if max(phase.available_road_links, default=-1) >= len(links):
            raise ValueError(
                f"lightphases[{n}]: there is no roadLink {max(phase.available_road_links)}"
            )
        green = {_turn(links[m]) for m in phase.available_road_links if links[m].lane_links}
        stages.append((green, phase.time))
    turns = {_turn(link) for link in links if link.lane_links}
    if all(green == turns for green, _ in stages):
        return {}
    always = set.intersection(*(green for green, _ in stages))
    phases = [set(green) for green in dict.fromkeys(frozenset(g) for g, _ in stages if g != always)]
    clearances = [seconds for green, seconds in stages if green == always and phases]
    settings = {"clearance": min(clearances)} if clearances else {}
    return {junction.id: Signal({junction.id}, turns, phases or [always], stages, settings)}
