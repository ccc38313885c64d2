"""SUMO's lanes, connections and vehicles, as the detail that whole vehicles drive by."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from fastcritic.sims.traffic.readers.city import Flow
from fastcritic.sims.traffic.readers.sumo_demand import is_train
from fastcritic.sims.traffic.readers.sumo_network import Connection, SumoNetwork, allows, turn_of
from fastcritic.sims.traffic.sumo.plan_run import PlanRun, Vehicle, VehicleType

# These were measured on lone junctions in SUMO, with `bench/experiments/fidelity.py junctions`.
# Imperfect drivers leave a queue this many steps further apart than their tau, times sigma².
_DAWDLE_STEPS = 1.3
# Their headways differ by this share for each second of a step, times sigma.
_SPREAD = 0.6
# A queue moves off together, as if its first vehicle had been gaining speed for so many taus.
_HEAD_START = 0.7
# Braking in steps, a driver can still stop when this many steps nearer than a smooth stop takes.
_CAUTION = 0.9
# The seconds that one who gives way leaves to spare, and how many more to join the rival's lane.
_MARGIN, _MERGING = 0.5, 1.8
# Drivers who must give way stay ready to stop, braking so hard, until they see the junction.
_BRAKING, _VISIBILITY = 4.5, 4.5


def describe_lanes(
    network: SumoNetwork,
    run: PlanRun,
    roads: Mapping[str, Any],
    flows: Sequence[Flow],
    conflicts: Collection[tuple[Connection, Connection]],
) -> dict[str, Any]:
    """Return what `Detail` takes, for the roads that are kept. A conflict's first gives way."""
    kinds = sorted({vehicle.type.kind for vehicle in run.vehicles})
    lanes = [lane for name in roads for lane in _usable(network.edges[name].getLanes(), kinds)]
    numbers = {lane: n for n, lane in enumerate(lanes)}
    connections = [
        connection
        for lane in lanes
        for connection in lane.getOutgoing()
        if connection.getToLane() in numbers
        and turn_of(connection)[1] in roads[lane.getEdge().getID()]["turns"]
    ]
    links = {connection: n for n, connection in enumerate(connections)}
    yields: defaultdict[Connection, list[int]] = defaultdict(list)
    for connection, rival in conflicts:
        yields[connection] += [links[rival]] if rival in links else []
    states = {name: {change.state for change in own} for name, own in run.shown.items()}
    types = [vehicle.type._replace(speedFactor=1) for vehicle in run.vehicles]
    vehicles = {kind: n for n, kind in enumerate(dict.fromkeys(types))}
    return {
        "lanes": [_lane(lane, kinds, run.lateral_resolution > 0) for lane in lanes],
        "links": [
            {
                "lane": numbers[own.getFromLane()],
                "onto": [numbers[own.getToLane()]],
                "bars": [kind for kind in kinds if not allows(own, kind)],
                "crosses": [links[foe] for foe in network.foes(own) if foe in links],
                **_way(network, own, yields[own], _is_protected(own, states)),
            }
            for own in connections
        ],
        "margin": _MARGIN,
        "merging": _MERGING,
        "spread": min(_SPREAD * run.step_length * fmean(map(_sigma, types)), 1),
        "vehicles": [_vehicle(kind, run.step_length) for kind in vehicles],
        "vehicle": [vehicles[kind] for kind in types],
        "speed_factor": [max(vehicle.type.speedFactor, 0.01) for vehicle in run.vehicles],
        "held": [trip.wait + trip.loss if is_train(kind) else 0 for trip, kind, _ in run.vehicles],
        **_ends(network, run.vehicles, flows),
        "stops": list(_stops(run, flows)),
    }


def _usable(lanes: list[Any], kinds: Sequence[str]) -> list[Any]:
    return [lane for lane in lanes if any(map(lane.allows, kinds))] or lanes


def _lane(lane: Any, kinds: Sequence[str], has_sublanes: bool) -> dict[str, Any]:
    own = [kind for kind in kinds if lane.allows(kind)]
    others = (other for other in lane.getEdge().getLanes() if other is not lane)
    return {
        "road": lane.getEdge().getID(),
        "length": lane.getLength(),
        "speed": lane.getSpeed(),
        "bars": [kind for kind in kinds if kind not in own],
        "overtakes": has_sublanes or any(all(map(other.allows, own)) for other in others),
    }


def _is_protected(connection: Connection, states: Mapping[str, set[str]]) -> bool:
    """Return whether a signal ever gave a connection the right of way."""
    link = connection.getTLLinkIndex()
    return link >= 0 and any(state[link] == "G" for state in states.get(connection.getTLSID(), ()))


def _way(
    network: SumoNetwork, connection: Connection, yields: list[int], is_protected: bool
) -> dict[str, Any]:
    """A connection with two lanes inside its junction gives way between them."""
    inside, options = list(network.inside(connection)), network.options(connection)
    state, visibility = connection.getState(), float(options.get("visibility", _VISIBILITY))
    is_minor = state in "m=" or (bool(connection.getTLSID() and yields) and not is_protected)
    approach = math.sqrt(2 * _BRAKING * visibility) if is_minor else None
    # A signal's link states what holds while it is off, which for NEMA is an all-way stop.
    must_stop = state in "sw" and not connection.getTLSID()
    return {
        "length": sum(lane.getLength() for lane in inside),
        "speed": min(lane.getSpeed() for lane in inside or [connection.getToLane()]),
        "approach": 0 if must_stop else approach,
        "waits_at": inside[0].getLength() if len(inside) > 1 and yields else 0,
        "yields": [] if state == "Z" else yields,
        "keeps_clear": options.get("keepClear") not in ("0", "false")
        and network.has_foes(connection),
    }


def _sigma(kind: VehicleType) -> float:
    """A model without imperfection reports a negative one."""
    return min(max(kind.sigma, 0), 1)


def _vehicle(kind: VehicleType, step: float) -> dict[str, Any]:
    """In Krauss's model a driver falls short in each step by up to sigma times the acceleration."""
    sigma = _sigma(kind)
    acceleration = max(kind.accel * (1 - sigma / 2), 0.05)
    return {
        "category": kind.kind,
        "spacing": kind.length + kind.minGap,
        "headway": max(kind.tau, step) + _DAWDLE_STEPS * step * sigma**2,
        "top_speed": min(kind.maxSpeed, 1e3),
        "shortfall": sigma * kind.accel * step / 2,
        "acceleration": acceleration,
        "braking": kind.decel,
        "standing_pace": acceleration * _HEAD_START * max(kind.tau, step),
        "caution": _CAUTION * step,
    }


def _ends(
    network: SumoNetwork, vehicles: Sequence[Vehicle], flows: Sequence[Flow]
) -> dict[str, list[float]]:
    """A vehicle that never set off, or never arrived, would have driven its roads whole."""
    speeds, starts, finishes = [], [], []
    for (trip, *_), flow in zip(vehicles, flows, strict=True):
        first, last = (network.edges[flow.route[end]] for end in (0, -1))
        speeds.append(max(trip.depart_speed, 0) if trip.first_lane else first.getSpeed())
        starts.append(max(trip.depart_position, 0))
        finishes.append(max(last.getLength() - trip.arrival_position, 0) if trip.has_arrived else 0)
    return {"entry_speed": speeds, "start": starts, "finish": finishes}


def _stops(run: PlanRun, flows: Sequence[Flow]) -> Iterator[dict[str, Any]]:
    rows = {vehicle.trip.name: row for row, vehicle in enumerate(run.vehicles)}
    places: defaultdict[int, int] = defaultdict(int)
    for stop in sorted(run.stops, key=lambda stop: stop.start):
        row, road = rows.get(stop.vehicle), stop.lane.rpartition("_")[0]
        if row is not None and road in flows[row].route[places[row] :]:
            places[row] = flows[row].route.index(road, places[row])
            seconds = max(stop.end - stop.start, 0)
            yield {"trip": row, "place": places[row], "seconds": seconds, "parks": stop.is_parked}
