"""Importing CityFlow's roadnet and flow files."""

import math
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from fastcritic.sims.files import blaming
from fastcritic.sims.traffic.readers.city import (
    City,
    Crossing,
    Drivers,
    Flow,
    Signal,
    Street,
    as_scenario,
)
from fastcritic.sims.traffic.readers.cityflow_files import (
    Junction,
    Many,
    Roadnet,
    Source,
    Vehicle,
    find_files,
    read,
    real_junctions,
)
from fastcritic.sims.traffic.readers.cityflow_lanes import (
    TURNING_SPEED,
    Ways,
    describe_lanes,
    length_of,
)
from fastcritic.sims.traffic.readers.routing import join_waypoints
from fastcritic.sims.traffic.roads.elements import LONGEST_RUN, Turn
from fastcritic.sims.traffic.roads.scenario import counts_within

_SECONDS = 3600


def read_cityflow(path: Path) -> dict[str, Any]:
    """Return what `Scenario` takes, from a config, or a folder with it or the two files."""
    notes: list[str] = []
    roadnet_path, flow_path = find_files(path, notes)
    roadnet, listed = read(roadnet_path, Roadnet), read(flow_path, Many[Source])
    with blaming(flow_path):
        timed = [_timed(n, flow) for n, flow in enumerate(listed)]
        vehicle = _mean_vehicle(listed, timed, notes)
    with blaming(roadnet_path):
        junctions, roads = real_junctions(roadnet), {road.id: road for road in roadnet.roads}
        streets = _streets(roadnet, junctions, vehicle.max_speed)
        crossings: dict[Turn, Crossing] = {}
        gives_way: dict[Turn, set[Turn]] = {}
        signals: dict[str, Signal] = {}
        all_ways = []
        for name, junction in junctions.items():
            with blaming(f"intersection {name!r}"):
                _connect(junction, streets)
                signals |= _signal(junction)
                all_ways.append(ways := Ways(junction, roads))
                crossings |= _crossings(ways, streets)
                gives_way |= ways.gives_way
    with blaming(flow_path):
        flows = _routed(timed, streets, crossings, notes)
        name = (path if path.is_dir() else path.parent).resolve().name
        parts = streets, crossings, gives_way, signals, list(flows.values())
        scenario = as_scenario(
            City(name, _SECONDS, *parts, _drivers(vehicle, streets), notes=notes)
        )
    # Only whole vehicles wait for a gap. Where none has to, cells are closer to CityFlow.
    if not any(junction["give_way"] for junction in scenario["junctions"].values()):
        return scenario
    lengths = {name: street.length for name, street in streets.items()}
    vehicles = [listed[n].vehicle for n in flows]
    detail = describe_lanes(scenario["roads"], roads, lengths, all_ways, vehicles)
    return scenario | {"detail": detail}


def _routed(
    flows: list[Flow], streets: dict[str, Street], turns: dict[Turn, Crossing], notes: list[str]
) -> dict[int, Flow]:
    """Return, by number, the flows that CityFlow drives: those with a way across a junction."""
    for n, flow in enumerate(flows):
        if strays := [name for name in flow.route if name not in streets]:
            raise ValueError(f"flow {n}: there is no road {strays[0]!r}")
    costs = {turn: streets[turn[1]].length for turn in turns}
    routes = join_waypoints({flow.route for flow in flows}, costs)
    driven = {
        n: flow._replace(route=route)
        for n, flow in enumerate(flows)
        if len(route := routes.get(flow.route, ())) > 1
    }
    if omitted := [n for n in range(len(flows)) if n not in driven]:
        cause = "a route of one road, or of roads that no way joins"
        if not driven:
            raise ValueError(f"every flow has {cause}")
        which = f"{len(omitted):,} flows, the first being flow {omitted[0]},"
        notes.append(f"{which} have {cause}, and are left out as in CityFlow")
    return driven


def _timed(number: int, flow: Source) -> Flow:
    """A flow sends a vehicle at its start, then at each interval up to and including its end."""
    span = LONGEST_RUN if flow.end_time == -1 else flow.end_time - flow.start_time
    if span < 0:
        raise ValueError(f"flow {number}: it ends before it starts")
    if span and flow.interval < 1e-3:
        raise ValueError(f"flow {number}: its interval is {flow.interval:g} s")
    every = flow.interval if span else 1.0
    return Flow(flow.route, flow.start_time, every, math.floor(span / every + 1e-9) + 1)


def _mean_vehicle(listed: list[Source], timed: list[Flow], notes: list[str]) -> Vehicle:
    if not listed:
        raise ValueError("it has no flows")
    counts = counts_within(_SECONDS, *list(zip(*timed, strict=True))[1:])
    # A flow without an end is meant to last as long as the episode does.
    whole = [1 if f.end_time == -1 else t.vehicles for f, t in zip(listed, timed, strict=True)]
    if late := np.count_nonzero(counts < whole):
        notes.append(
            f"{late:,} flows have vehicles after {_SECONDS:,} s, for a longer sim.duration"
        )
    rows = [list(vars(flow.vehicle).values()) for flow in listed]
    return Vehicle(*np.average(rows, axis=0, weights=counts + 1e-9))


def _drivers(vehicle: Vehicle, streets: dict[str, Street]) -> Drivers:
    """A green loses the time to speed up, less that in which a vehicle at its end cannot stop and
    the headway of the first, which stands at the line. The proportions fit CityFlow's results."""
    speed, length = fmean(street.speed for street in streets.values()), vehicle.length
    gained = speed / vehicle.max_neg_acc + vehicle.headway_time + length / speed
    startup = max(speed / vehicle.max_pos_acc - gained, 0)
    spacing = length + vehicle.min_gap
    return Drivers(vehicle.headway_time, length, spacing, vehicle.max_pos_acc, startup)


def _streets(roadnet: Roadnet, junctions: dict[str, Junction], top: float) -> dict[str, Street]:
    """Lane 0 is the innermost. A road's points run to the centres of its junctions."""
    streets = {}
    for road in roadnet.roads:
        if road.id in streets:
            raise ValueError(f"road {road.id!r}: it is listed twice")
        ends = road.start_intersection, road.end_intersection
        length = length_of(road.points) - sum(
            junctions[end].width for end in ends if end in junctions
        )
        speed = fmean(min(lane.max_speed, top) for lane in road.lanes)
        shape = [(point.x, point.y) for point in road.points]
        streets[road.id] = Street(*ends, abs(length), speed, [set() for _ in road.lanes], shape)
    return streets


def _connect(junction: Junction, streets: dict[str, Street]) -> None:
    """Add a junction's turns to the lanes of its streets."""
    for n, link in enumerate(junction.road_links):
        source, target = streets.get(link.start_road), streets.get(link.end_road)
        if source is None or source.end != junction.id:
            raise ValueError(f"roadLinks[{n}]: no road {link.start_road!r} ends here")
        if target is None or target.start != junction.id:
            raise ValueError(f"roadLinks[{n}]: no road {link.end_road!r} starts here")
        for lane in link.lane_links:
            for street, index in (source, lane.start_lane_index), (target, lane.end_lane_index):
                if index >= len(street.lanes):
                    raise ValueError(f"roadLinks[{n}]: its road has no lane {index}")
            source.lanes[lane.start_lane_index].add(link.end_road)


def _crossings(ways: Ways, streets: dict[str, Street]) -> dict[Turn, Crossing]:
    crossings = {}
    for link in ways.links.values():
        speed = streets[link.end_road].speed
        speed = speed if link.type == "go_straight" else min(speed, TURNING_SPEED)
        crossings[link.turn] = Crossing(ways.lengths[link.turn] / speed, speed)
    return crossings


def _signal(junction: Junction) -> dict[str, Signal]:
    """Return its signal, unless nothing is ever red. A stage that adds no green is a clearance."""
    links, stages = junction.road_links, []
    for n, phase in enumerate(junction.traffic_light.lightphases):
        if max(phase.available_road_links, default=-1) >= len(links):
            raise ValueError(
                f"lightphases[{n}]: there is no roadLink {max(phase.available_road_links)}"
            )
        green = {links[m].turn for m in phase.available_road_links if links[m].lane_links}
        stages.append((green, phase.time))
    turns = {link.turn for link in links if link.lane_links}
    if all(green == turns for green, _ in stages):
        return {}
    always = set.intersection(*(green for green, _ in stages))
    phases = [set(green) for green in dict.fromkeys(frozenset(g) for g, _ in stages if g != always)]
    clearances = [seconds for green, seconds in stages if green == always and phases]
    settings = {"clearance": min(clearances)} if clearances else {}
    return {junction.id: Signal({junction.id}, turns, phases or [always], stages, settings)}
