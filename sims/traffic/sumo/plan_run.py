"""One run of SUMO under a scenario's own plan, which tells us its demand. It is kept in a cache."""

import contextlib
import gzip
import hashlib
import json
import logging
import math
import os
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from filelock import FileLock
from platformdirs import user_cache_path
from pydantic import BaseModel

from fastcritic.sims.traffic.readers.sumo_xml import time
from fastcritic.sims.traffic.roads.elements import LONGEST_RUN
from fastcritic.sims.traffic.sumo import accounts
from fastcritic.sims.traffic.sumo.accounts import RoadCount, Shown, Trip
from fastcritic.sims.traffic.sumo.config import XML_OPTIONS, Config
from fastcritic.sims.traffic.sumo.launch import Launch, essential_options
from fastcritic.sims.traffic.sumo.process import Sumo, sumo_process

RUN_OUT_SECONDS = 900
"""Without an end in the configuration, the last vehicle gets this long."""
MOST_WAITING = 100_000

_FORMAT = 1
# With an end, it is enough to follow the last vehicle for this long: some circle for ever.
_LONGEST_TRIP = 3600
_SLICE_SECONDS = 30
_FREE_MEMORY, _MEMORY_PER_BYTE = 2 * 2**30, 50


class VehicleType(NamedTuple):
    """As SUMO settled it for one vehicle. The fields after the first have its attributes' names."""

    kind: str
    length: float
    minGap: float
    maxSpeed: float
    accel: float
    decel: float
    tau: float
    sigma: float
    speedFactor: float


class Vehicle(NamedTuple):
    trip: Trip
    type: VehicleType
    route: tuple[str, ...]


class Stop(NamedTuple):
    vehicle: str
    lane: str
    position: float
    start: float
    end: float
    is_parked: bool
    """Whether it left the lane free."""


class PlanRun(BaseModel):
    """Times are seconds from the configuration's begin."""

    seconds: int
    """How long it ran."""
    step_length: float
    lateral_resolution: float
    scores: dict[str, float]
    vehicles: list[Vehicle]
    roads: dict[str, RoadCount]
    stops: list[Stop]
    shown: dict[str, list[Shown]]
    """For each signal, rail signal and barrier."""
    walkers: dict[str, list[tuple[float, float]]]
    """For each crossing, from when to when someone was on it."""
    limits: dict[str, list[tuple[float, float]]]
    """For each lane whose speed limit changed, about when, and to what."""
    unsorted: int
    """The vehicles and flows that SUMO alone would drop, as they come late in their file."""
    routeless: list[str]
    """The vehicles for which SUMO found no route, and was told to go on."""


def plan_run(config: Config) -> PlanRun:
    """Return the run from the cache, or else make it. A cache that fails only costs time."""
    folder = os.environ.get("FASTCRITIC_CACHE_DIR") or user_cache_path("fastcritic")
    path = Path(folder, "sumo", f"{digest_of(config)}.json.gz")
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path.with_suffix(".lock")))
        with contextlib.suppress(OSError, ValueError, EOFError, zlib.error):
            return PlanRun.model_validate_json(gzip.decompress(path.read_bytes()))
        message = "running SUMO once on %s, to learn its vehicles and their routes"
        logging.getLogger("fastcritic").info(message, config.path)
        with config.blaming_files():
            run = _run(config, 0)
            if run.unsorted:
                run = _run(config, run.unsorted)
        with contextlib.suppress(OSError):
            path.write_bytes(gzip.compress(run.model_dump_json().encode(), 3))
    return run


def digest_of(config: Config) -> str:
    """Where the files lie does not count, so a copy of a scenario shares its run."""
    files = {name: [config.digests[file] for file in config.files(name)] for name in XML_OPTIONS}
    options = {**essential_options(config), **files}
    parts = _FORMAT, version("libsumo"), options, list(config.digests.values())
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def _run(config: Config, unsorted: int) -> PlanRun:
    begin = config.begin
    with sumo_process(config.path.parent) as sumo:
        sumo.ask("limit_memory", _FREE_MEMORY + _MEMORY_PER_BYTE * config.size)
        launch = Launch(config, sumo)
        launch.ask_for("vehroute-output", last_route=True, write_unfinished=True)
        launch.ask_for("stop-output", write_unfinished=True)
        launch.add_output("edgeData", "file", id="fastcritic", excludeEmpty="true")
        launch.add_output("timedEvent", "dest", type="SaveTLSSwitchStates")
        launch.start({"route-steps": 0} if unsorted else {})
        if not sumo.call("trafficlight.getIDList"):
            raise ValueError(f"{config.net}: it has no signal, so there is nothing to control")
        lanes = [lane for lane in sumo.call("lane.getIDList") if not lane.startswith(":")]
        speeds, limits = sumo.each("lane.getMaxSpeed", lanes), defaultdict(list)
        for seconds in _slices(config, sumo):
            before, speeds = speeds, sumo.each("lane.getMaxSpeed", lanes)
            for lane, speed in sorted(speeds.items() - before.items()):
                limits[lane].append((max(seconds - _SLICE_SECONDS, 0), speed))
        driving = set(sumo.call("vehicle.getIDList"))
        waiting = [name for name in sumo.call("vehicle.getLoadedIDList") if name not in driving]
        noted, routes, walkers = sumo.ask("recorded", waiting)
        now = sumo.call("simulation.getTime")
        trips, side_scores = launch.close()

        routes |= accounts.read_routes(launch.written("vehroute-output"))
        vehicles = [
            Vehicle(trip, VehicleType(*traits), _driven(routes[trip.name][first:], trip))
            for trip in sorted(trips, key=lambda trip: trip.due)
            if trip.name in noted
            for first, traits in [noted[trip.name]]
        ]
        warnings = sumo.messages()
        routeless = r"(?:No route for vehicle|Vehicle) '(.*?)' (?:found|has no valid route)"
        return PlanRun(
            seconds=seconds,
            step_length=time("step-length", config.options.get("step-length", "1")),
            lateral_resolution=float(config.options.get("lateral-resolution", -1)),
            scores=_scores(trips) | side_scores,
            vehicles=vehicles,
            roads=accounts.read_road_counts(launch.written("edgeData")),
            stops=list(_stops(launch, begin, now)),
            shown=accounts.read_shown(launch.written("timedEvent"), begin),
            walkers={k: [(a - begin, b - begin) for a, b in own] for k, own in walkers.items()},
            limits=limits,
            unsorted=unsorted or warnings.count("should be sorted by departure time, ignoring"),
            routeless=list(dict.fromkeys(re.findall(routeless, warnings))),
        )


def _slices(config: Config, sumo: Sumo) -> Iterator[int]:
    """Run SUMO to the end, or until it has nothing more to tell, and yield the time at times."""
    whole = LONGEST_RUN + 1 if config.end is None else math.ceil(config.end - config.begin)
    run_out = RUN_OUT_SECONDS if config.end is None else _LONGEST_TRIP
    crossings = {edge for edge in sumo.call("edge.getIDList") if re.fullmatch(r":.*_c\d+", edge)}
    now, last_due, end = 0, 0, whole
    while now < end:
        now = min(now + _SLICE_SECONDS, end)
        due, present, coming = sumo.ask("record", config.begin + now, crossings, MOST_WAITING)
        if present > MOST_WAITING:
            raise ValueError(f"{config.path}: over {MOST_WAITING:,} vehicles are due at one time")
        last_due = max(last_due, math.ceil(due - config.begin - 1e-6) if due else 0)
        end = whole if coming > 0 else min(last_due + run_out, whole)
        yield now


def _driven(route: list[str], trip: Trip) -> tuple[str, ...]:
    """A trip may end before its route does. One that crashed would have gone on."""
    last = trip.last_lane.rpartition("_")[0]
    if last in route and trip.removal != "collision":
        return tuple(route[: len(route) - route[::-1].index(last)])
    return tuple(route)


def _scores(trips: list[Trip]) -> dict[str, float]:
    return {
        "delay": fmean([trip.loss + trip.wait for trip in trips] or [0]),
        "travel_time": fmean([trip.duration + trip.wait for trip in trips] or [0]),
        "vehicles": len(trips),
        "arrivals": sum(trip.has_arrived for trip in trips),
    }


def _stops(launch: Launch, begin: float, now: float) -> Iterator[Stop]:
    for row in accounts.elements(launch.written("stop-output"), "stopinfo"):
        start, end = (accounts.seconds(row, key) for key in ("started", "ended"))
        place = row.attrib["id"], row.attrib["lane"], float(row.attrib["pos"])
        is_parked = row.attrib["parking"] not in ("0", "false")
        yield Stop(*place, start - begin, (end if end >= 0 else now) - begin, is_parked)
