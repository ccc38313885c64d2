"""Reading what SUMO writes about a run. Times are seconds from the configuration's begin."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple
from xml.etree.ElementTree import Element, iterparse

from fastcritic.sims.traffic.readers.sumo_xml import time

_BUSES = "bus", "coach", "tram"


class Trip(NamedTuple):
    name: str
    vehicle_type: str
    due: float
    wait: float
    """The seconds from when it was due until it set off, or the run ended."""
    duration: float
    loss: float
    first_lane: str
    """Where it set off, if it did."""
    depart_position: float
    depart_speed: float
    arrival_position: float
    stops: int
    """How often it had to halt."""
    last_lane: str
    """Where it left the network, if it did."""
    removal: str
    """Why SUMO took it out before it arrived, if it did."""

    @property
    def has_arrived(self) -> bool:
        return bool(self.last_lane) and not self.removal


class Shown(NamedTuple):
    """What a signal or a barrier changed to."""

    time: float
    programme: str
    phase: int
    state: str


class RoadCount(NamedTuple):
    vehicles: float
    """Those that entered it or set off on it."""
    seconds: float
    """Spent on it by them all, as is the next."""
    loss: float


def read_trips(paths: Iterable[Path], begin: float, now: float) -> tuple[list[Trip], list[float]]:
    """Return the trip of every vehicle that was due, and the delay of everyone who walked."""
    trips, walkers = [], []
    for row in (row for path in paths for row in elements(path, "tripinfo", "personinfo")):
        if row.tag == "personinfo":
            # An unfinished walk has no loss yet, but it has its waits.
            walks = [walk for walk in row.iter("walk") if seconds(walk, "depart") >= 0]
            losses = [max(seconds(w, "timeLoss"), seconds(w, "waitingTime")) for w in walks]
            walkers += [sum(losses)] if losses else []
            continue
        depart, wait = seconds(row, "depart"), seconds(row, "departDelay")
        # SUMO also lists a vehicle that was due at the very end, and so had no time at all.
        if depart >= 0 or wait > 0:
            has_left = seconds(row, "arrival") >= 0
            trip = Trip(
                row.attrib["id"],
                row.attrib["vType"],
                (depart if depart >= 0 else now) - wait - begin,
                wait,
                seconds(row, "duration"),
                seconds(row, "timeLoss"),
                row.attrib["departLane"] if depart >= 0 else "",
                float(row.attrib["departPos"]),
                float(row.attrib["departSpeed"]),
                float(row.attrib["arrivalPos"]),
                int(row.attrib["waitingCount"]),
                row.attrib["arrivalLane"] if has_left else "",
                row.get("vaporized", "") if has_left else "",
            )
            trips.append(trip)
    return trips, walkers


def side_scores(
    trips: Sequence[Trip], walkers: Sequence[float], classes: Mapping[str, str]
) -> dict[str, float]:
    """Return the figures that only some scenarios have. `classes` has each vehicle type's."""
    buses = [
        trip.loss + trip.wait
        for trip in trips
        if classes.get(trip.vehicle_type.partition("@")[0]) in _BUSES
    ]
    scores: dict[str, float] = {"removed": sum(bool(trip.removal) for trip in trips)}
    if buses:
        scores |= {"buses": len(buses), "bus_delay": fmean(buses)}
    if walkers:
        scores |= {"pedestrians": len(walkers), "pedestrian_delay": fmean(walkers)}
    return scores


def read_shown(path: Path, begin: float) -> dict[str, list[Shown]]:
    shown = defaultdict(list)
    for row in elements(path, "tlsState"):
        what = row.attrib["programID"], int(row.attrib["phase"]), row.attrib["state"]
        shown[row.attrib["id"]].append(Shown(round(seconds(row, "time") - begin, 3), *what))
    return dict(shown)


def read_road_counts(path: Path) -> dict[str, RoadCount]:
    return {
        row.attrib["id"]: RoadCount(
            float(row.get("entered", 0)) + float(row.get("departed", 0)),
            float(row.get("sampledSeconds", 0)),
            float(row.get("timeLoss", 0)),
        )
        for row in elements(path, "edge")
    }


def read_routes(path: Path) -> dict[str, list[str]]:
    return {
        row.attrib["id"]: route.attrib["edges"].split()
        for row in elements(path, "vehicle")
        for route in row.iter("route")
    }


def elements(path: Path, *tags: str) -> Iterator[Element]:
    for _, element in iterparse(path):
        if element.tag in tags:
            yield element
            element.clear()


def seconds(row: Element, key: str) -> float:
    text = row.get(key, "0")
    if ":" not in text:
        return float(text)
    return time(key, text.removeprefix("-")) * (-1 if text.startswith("-") else 1)
