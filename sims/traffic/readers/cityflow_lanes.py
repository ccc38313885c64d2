"""CityFlow's lanes, the ways between them, and which of those cross."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise, permutations
from statistics import fmean
from typing import Any

from fastcritic.sims.traffic.readers.cityflow_files import (
    PRECEDENCE,
    Junction,
    LaneLink,
    Point,
    Road,
    RoadLink,
    Vehicle,
)
from fastcritic.sims.traffic.roads.elements import Turn

TURNING_SPEED = 8.3333
"""CityFlow's engine takes every turn at this speed."""

# A driver goes if they will reach the crossing point first, which is well before they are across.
_MARGIN = -1.0
# They wait this many metres before it.
_YIELD_DISTANCE = 5.0
# Vehicles move once a second, which on average makes them half a second late.
_HALF_STEP = 0.5


class Ways:
    """A junction's. Where two cross, straight on goes before left, and left before right."""

    def __init__(self, junction: Junction, roads: Mapping[str, Road]) -> None:
        self._junction, self._roads = junction, roads
        self.links = {n: link for n, link in enumerate(junction.road_links) if link.lane_links}
        self.lengths = {
            link.turn: fmean(length_of(self._points(link, own)) for own in link.lane_links)
            for link in self.links.values()
        }
        self.gives_way: defaultdict[Turn, set[Turn]] = defaultdict(set)
        self.joins: defaultdict[Turn, set[Turn]] = defaultdict(set)
        greens = {frozenset(own.available_road_links) for own in junction.traffic_light.lightphases}
        points = {n: self._points(link, link.lane_links[0]) for n, link in self.links.items()}
        for (n, link), (m, other) in permutations(self.links.items(), 2):
            if (
                PRECEDENCE[link.type] <= PRECEDENCE[other.type]
                and link.start_road != other.start_road
                and (not greens or any(n in green and m in green for green in greens))
            ):
                if _straddles(points[n], points[m]) and _straddles(points[m], points[n]):
                    self.gives_way[link.turn].add(other.turn)
                elif link.end_road == other.end_road:
                    self.joins[link.turn].add(other.turn)

    def _points(self, link: RoadLink, lanes: LaneLink) -> Sequence[Point]:
        """Without points, a way runs from the end of one lane to the start of another."""
        if len(lanes.points) > 1:
            return lanes.points
        source, target = self._roads[link.start_road], self._roads[link.end_road]
        return (
            self._mouth(source, lanes.start_lane_index, source.points[::-1], side=-1),
            self._mouth(target, lanes.end_lane_index, target.points, side=1),
        )

    def _mouth(self, road: Road, lane: int, outward: Sequence[Point], side: int) -> Point:
        """Return where a lane meets the junction. Traffic keeps to the right."""
        centre, away, *_ = outward
        angle = math.atan2(away.y - centre.y, away.x - centre.x)
        aside = side * (sum(own.width for own in road.lanes[:lane]) + road.lanes[lane].width / 2)
        along = max(self._junction.width, sum(own.width for own in road.lanes))
        x, y = math.cos(angle), math.sin(angle)
        return Point(centre.x + along * x + aside * y, centre.y + along * y - aside * x)


def length_of(points: Sequence[Point]) -> float:
    return sum(math.hypot(b.x - a.x, b.y - a.y) for a, b in pairwise(points))


def _straddles(way: Sequence[Point], other: Sequence[Point]) -> bool:
    """Return whether the ends of one way lie on opposite sides of the line through another's."""
    a, b = other[0], other[-1]
    first, last = ((b.x - a.x) * (p.y - a.y) - (b.y - a.y) * (p.x - a.x) for p in (way[0], way[-1]))
    return first * last < 0


def describe_lanes(
    kept: Mapping[str, Any],
    roads: Mapping[str, Road],
    lengths: Mapping[str, float],
    junctions: Iterable[Ways],
    vehicles: Sequence[Vehicle],
) -> dict[str, Any]:
    """Return what `Detail` takes, for the roads that are kept and each flow's vehicle."""
    # CityFlow counts lanes from the middle of the street, and we from the kerb.
    places = [(name, n) for name in kept for n in reversed(range(len(roads[name].lanes)))]
    numbers = {place: n for n, place in enumerate(places)}
    speeds = [roads[name].lanes[n].max_speed for name, n in places]
    links: list[dict[str, Any]] = []
    for ways in junctions:
        links += _links(ways, kept, numbers, speeds, len(links))
    kinds = {vehicle: n for n, vehicle in enumerate(dict.fromkeys(vehicles))}
    return {
        "lanes": [
            {"road": name, "length": lengths[name], "speed": speed}
            for (name, _), speed in zip(places, speeds, strict=True)
        ],
        "links": links,
        "margin": _MARGIN,
        "vehicles": [_vehicle(vehicle, fmean(speeds)) for vehicle in kinds],
        "vehicle": [kinds[vehicle] for vehicle in vehicles],
    }


def _links(
    ways: Ways,
    kept: Mapping[str, Any],
    numbers: Mapping[tuple[str, int], int],
    speeds: Sequence[float],
    first: int,
) -> list[dict[str, Any]]:
    """Return a junction's links, which are numbered from `first`."""
    onto: defaultdict[tuple[Turn, int, str], list[int]] = defaultdict(list)
    for link in ways.links.values():
        source, target = link.turn
        for own in link.lane_links if target in kept.get(source, {}).get("turns", ()) else ():
            lane = numbers[source, own.start_lane_index]
            onto[link.turn, lane, link.type].append(numbers[target, own.end_lane_index])
    links = []
    for (turn, lane, kind), lanes in onto.items():
        rivals, length = (
            ways.gives_way[turn] | ways.joins[turn],
            ways.lengths[turn],
        )
        yields = [n for n, (other, *_) in enumerate(onto, first) if other in rivals]
        speed = speeds[lanes[0]] if kind == "go_straight" else min(speeds[lanes[0]], TURNING_SPEED)
        waits_at = max(length / 2 - _YIELD_DISTANCE, 0) if yields else 0
        measures = {"length": length, "speed": speed, "waits_at": waits_at}
        links.append({"lane": lane, "onto": lanes, "yields": yields, **measures})
    return links


def _vehicle(vehicle: Vehicle, limit: float) -> dict[str, float]:
    """At speed, CityFlow's headway takes the place of the least gap, where ours adds to it."""
    spacing = vehicle.length + vehicle.min_gap
    return {
        "spacing": spacing,
        "headway": max(vehicle.headway_time - vehicle.min_gap / min(limit, vehicle.max_speed), 0),
        "top_speed": vehicle.max_speed,
        "acceleration": vehicle.max_pos_acc,
        "braking": vehicle.max_neg_acc,
        "standing_pace": vehicle.max_pos_acc * _HALF_STEP,
        "caution": _HALF_STEP,
        "entry_headway": math.ceil(math.sqrt(2 * spacing / vehicle.max_pos_acc)),
    }
