"""The vehicles of SUMO's route and additional files."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from fastcritic.kernels.compiler.jit import Array
from fastcritic.sims.files import blaming
from fastcritic.sims.traffic.readers.city import Flow
from fastcritic.sims.traffic.readers.routing import Route
from fastcritic.sims.traffic.readers.sumo_xml import number, title
from fastcritic.sims.traffic.roads.scenario import counts_within

_DAY = 24 * 3600
_MOST_DRAWS = 2**22

# These measure, draw or name things, and so change no journey.
_HARMLESS = {
    *("inductionLoop", "instantInductionLoop", "laneAreaDetector", "entryExitDetector"),
    *("e1Detector", "e2Detector", "e3Detector", "edgeData", "laneData", "routeProbe", "vTypeProbe"),
    *("timedEvent", "poly", "poi", "location", "param", "taz", "tazs"),
    *("busStop", "trainStop", "containerStop", "parkingArea", "chargingStation"),
    *("tlLogic", "phase"),  # Read with the network.
}
_PLACING = {"departPos", "arrivalPos", "departSpeed", "departLane", "arrivalLane", "arrivalSpeed"}
_UNSUPPORTED_KEYS = {"departEdge", "arrivalEdge", "viaXY", "viaLonLat", "viaJunctions", "repeat"}


class VehicleType(NamedTuple):
    """The fields after the first are named as SUMO's attributes."""

    kind: str = "passenger"
    length: float = 5.0
    minGap: float = 2.5
    maxSpeed: float = 55.56
    accel: float = 2.6
    tau: float = 1.0
    sigma: float = 0.5
    speedFactor: float = 1.0


# SUMO's defaults for the classes that differ much from a car.
_CLASSES: dict[str, dict[str, Any]] = {
    "bus": {"length": 12.0, "maxSpeed": 27.78, "accel": 1.2},
    "coach": {"length": 14.0, "maxSpeed": 27.78, "accel": 2.0},
    "truck": {"length": 7.1, "maxSpeed": 36.11, "accel": 1.3},
    "trailer": {"length": 16.5, "maxSpeed": 36.11, "accel": 1.1},
    "delivery": {"length": 6.5},
    "emergency": {"length": 6.5},
    "tram": {"length": 22.0, "maxSpeed": 22.22, "accel": 1.0},
    "motorcycle": {"length": 2.2, "accel": 6.0},
    "moped": {"length": 2.1, "maxSpeed": 12.5, "accel": 1.1},
    "bicycle": {"length": 1.6, "minGap": 0.5, "maxSpeed": 5.56, "accel": 1.2},
}


class Journey(NamedTuple):
    flow: Flow
    """Its route may be only waypoints."""
    is_routed: bool
    vehicle: VehicleType
    owner: str


@dataclass
class Weighted:
    """One of SUMO's distributions. A plain route or type is one with a single option."""

    options: list[Any]
    weights: list[float]

    @cached_property
    def bounds(self) -> Array:
        """Where each option's part of [0, 1) ends."""
        sums = np.cumsum(self.weights)
        return sums / sums[-1]


def _vehicle_type(kind: str, element: Element | None = None) -> VehicleType:
    usual = VehicleType(kind)._replace(**_CLASSES.get(kind, {}))
    if element is None:
        return usual
    if normal := re.match(r"normc?\(([^,]*),", element.get("speedFactor", "")):
        element.set("speedFactor", normal[1])
    keys = element.attrib.keys() & usual._fields[1:]
    given: dict[str, Any] = {key: number(element, key) for key in sorted(keys)}
    for key in "length", "maxSpeed", "speedFactor":
        if given.get(key) == 0:
            raise ValueError(f"its {key} is 0")
    if number(element, "scale", 1) != 1:
        raise ValueError("its scale is not supported")
    return usual._replace(**given)


class Demand:
    """Reads files in SUMO's order, and keeps the journeys that start from `begin` until `end`."""

    def __init__(self, begin: float, end: float | None) -> None:
        self.journeys: list[Journey] = []
        """Their times count from `begin`."""
        self.tally: Counter[str] = Counter()
        """Vehicles that are early, late, drawn at random, or placed on their first or last road."""
        self._begin, self._end = begin, end
        self._routes: dict[str, Weighted] = {}
        self._types = {
            f"DEFAULT_{name}TYPE": Weighted([_vehicle_type(kind)], [1])
            for name, kind in (("VEH", "passenger"), ("BIKE", "bicycle"), ("TAXI", "taxi"))
        }
        self._random = np.random.default_rng(0)

    def read(self, path: Path, root: Element) -> None:
        for element, window in _top_level(root):
            owner = f"{path}: {title(element)}"
            with blaming(owner):
                if element.tag in ("vehicle", "trip", "flow"):
                    self._add_journeys(element, window, owner)
                elif element.tag in ("vType", "vTypeDistribution"):
                    self._weighted(element, self._types, "vType")
                elif element.tag in ("route", "routeDistribution"):
                    self._weighted(element, self._routes, "route")
                elif element.tag not in _HARMLESS:
                    raise ValueError("it would change the result, and is not supported")

    def _weighted(self, element: Element, known: dict[str, Weighted], tag: str) -> Weighted:
        """Read a route or a type, or a distribution of them, and note it under its id."""
        if "refId" in element.attrib:
            options = _look_up(known, tag, element.attrib["refId"]).options
            return Weighted(options, [number(element, "probability", 1)] * len(options))
        if element.tag == tag:
            is_type = tag == "vType"
            only = (
                _vehicle_type(element.get("vClass", "passenger"), element)
                if is_type
                else _edges(element)
            )
            found = Weighted([only], [number(element, "probability", 1)])
        else:
            parts = [_look_up(known, tag, name) for name in element.get(f"{tag}s", "").split()]
            for n, weight in enumerate(element.get("probabilities", "").split()[: len(parts)]):
                parts[n] = Weighted(parts[n].options, [float(weight)] * len(parts[n].options))
            parts += [self._weighted(child, known, tag) for child in element.iterfind(tag)]
            options = [option for part in parts for option in part.options]
            found = Weighted(options, [weight for part in parts for weight in part.weights])
            if not sum(found.weights) > 0 or min(found.weights) < 0:
                raise ValueError(f"it gives no {tag} a chance")
        known[element.get("id", "")] = found
        return found

    def _add_journeys(self, element: Element, window: Mapping[str, str], owner: str) -> None:
        rows = self._in_window(self._times(element, window))
        if not rows:
            return
        _refuse_extras(element)
        inline = [child for child in element if child.tag != "param"]
        is_routed = bool(inline) or "route" in element.attrib
        if inline:
            routes = self._weighted(inline[0], self._routes, "route")
        elif is_routed:
            routes = _look_up(self._routes, "route", element.attrib["route"])
        else:
            routes = Weighted([_waypoints(element)], [1])
        types = _look_up(self._types, "vType", element.get("type", "DEFAULT_VEHTYPE"))
        if element.attrib.keys() & _PLACING:
            self.tally["placed"] += sum(row.vehicles for row in rows)
        if len(routes.options) > 1 or len(types.options) > 1:
            self._draw(sum(row.vehicles for row in rows))
            rows = [Flow((), r.depart + n * r.every) for r in rows for n in range(r.vehicles)]
        chosen = zip(rows, self._pick(routes, len(rows)), self._pick(types, len(rows)), strict=True)
        self.journeys += [
            Journey(row._replace(route=route), is_routed, vehicle, owner)
            for row, route, vehicle in chosen
        ]

    def _times(self, element: Element, window: Mapping[str, str]) -> list[Flow]:
        """Return when an element's vehicles leave, on SUMO's clock and without their routes."""
        if element.tag != "flow":
            at_once = element.get("depart") in ("begin", "now")
            return [Flow((), self._begin if at_once else number(element, "depart"))]
        element = Element(element.tag, {**window, **element.attrib})
        keys, begin = element.attrib.keys(), number(element, "begin", self._begin)
        rates = keys & {"period", "vehsPerHour", "perHour", "probability"}
        if len(rates) > 1 or not (rates or "number" in keys):
            raise ValueError("it needs a number or one of period, vehsPerHour and probability")
        most = int(min(number(element, "number", 2**52), 2**52))
        usual_end = begin + _DAY if self._end is None else max(self._end, begin)
        span = number(element, "end", usual_end) - begin
        if span < 0:
            raise ValueError("it ends before it begins")
        if poisson := re.fullmatch(r"exp\((.*)\)", element.get("period", "")):
            element.set("period", poisson[1])
        rate = number(element, rates.pop()) if rates else span / max(most, 1)
        if poisson or "probability" in keys:
            return self._random_times(begin, span, rate, most, bool(poisson))
        if keys & {"vehsPerHour", "perHour"}:
            rate, most = (3600 / rate, most) if rate else (1, 0)
        every = round(rate, 3)  # SUMO's clock counts milliseconds.
        if not every and "number" not in keys:
            raise ValueError("its vehicles are less than a millisecond apart")
        is_counted = not every or ("number" in keys and "end" not in keys)
        count = most if is_counted else int(counts_within(span, 0, every, most))
        return [Flow((), begin, every or 1e-9, count)]

    def _random_times(
        self, begin: float, span: float, rate: float, most: int, poisson: bool
    ) -> list[Flow]:
        span = span if self._end is None else min(span, max(self._end - begin, 0))
        if not poisson and rate > 1:
            raise ValueError("its probability is above 1")
        self._draw(math.ceil(span * rate))
        times: Array
        if poisson:
            times = self._random.uniform(0, span, self._random.poisson(span * rate))
        else:
            seconds = math.ceil(span)
            times = self._random.choice(
                seconds, self._random.binomial(seconds, rate), replace=False
            )
        return [Flow((), begin + time) for time in np.sort(times)[:most].tolist()]

    def _in_window(self, rows: list[Flow]) -> list[Flow]:
        kept = []
        for _, depart, every, count in rows:
            early, in_time = (
                min(max(math.ceil((limit - depart) / every - 1e-9), 0), count)
                for limit in (self._begin, 2**53 if self._end is None else self._end)
            )
            self.tally.update(early=early, late=count - in_time)
            if in_time > early:
                first = max(depart + early * every - self._begin, 0)
                kept.append(Flow((), first, every, in_time - early))
        return kept

    def _draw(self, vehicles: int) -> None:
        self.tally["drawn"] += vehicles
        if self.tally["drawn"] > _MOST_DRAWS:
            raise ValueError(f"more than {_MOST_DRAWS:,} vehicles would have to be drawn at random")

    def _pick(self, weighted: Weighted, count: int) -> list[Any]:
        if len(weighted.options) == 1:
            return weighted.options * count
        picks = weighted.bounds.searchsorted(self._random.random(count), "right")
        return [weighted.options[n] for n in picks]


def _top_level(root: Element) -> Iterator[tuple[Element, Mapping[str, str]]]:
    """Yield each element, with the begin and end of any interval that holds it."""
    for element in root:
        if element.tag == "interval":
            yield from ((child, element.attrib) for child in element)
        else:
            yield element, {}


def _look_up(known: Mapping[str, Weighted], tag: str, name: str) -> Weighted:
    if name not in known:
        raise ValueError(f"no {tag} {name!r} comes before it")
    return known[name]


def _refuse_extras(element: Element) -> None:
    for child in element:
        if child.tag not in ("param", "route", "routeDistribution"):
            raise ValueError(f"its <{child.tag}> would change the result, and is not supported")
    if keys := element.attrib.keys() & _UNSUPPORTED_KEYS:
        raise ValueError(f"its {min(keys)} would change the result, and is not supported")


def _edges(route: Element) -> Route:
    _refuse_extras(route)
    if not (edges := route.get("edges", "").split()):
        raise ValueError("its route has no edges")
    return tuple(edges)


def _waypoints(element: Element) -> Route:
    if not element.attrib.keys() >= {"from", "to"}:
        others = [key for key in element.attrib if re.fullmatch("(from|to)[A-Z].*", key)]
        cause = f"its {others[0]} is not supported: " if others else ""
        raise ValueError(f"{cause}it needs a route, or edges in from and to")
    return element.attrib["from"], *element.get("via", "").split(), element.attrib["to"]
