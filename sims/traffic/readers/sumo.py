"""Importing a SUMO configuration, with the files that it names."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from fastcritic.sims.files import blaming
from fastcritic.sims.traffic.readers.city import City, Drivers, Flow, Signal, as_scenario
from fastcritic.sims.traffic.readers.routing import Route, join_waypoints
from fastcritic.sims.traffic.readers.sumo_demand import Demand, Journey, VehicleType
from fastcritic.sims.traffic.readers.sumo_network import Connection, SumoNetwork, turn_of
from fastcritic.sims.traffic.readers.sumo_signals import (
    Programme,
    as_signal,
    gives_way,
    read_programmes,
    skips_stages,
)
from fastcritic.sims.traffic.readers.sumo_xml import read_config, read_xml
from fastcritic.sims.traffic.roads.scenario import LONGEST_RUN, Turn

# Without an end in the configuration, the last vehicle gets this long.
_RUN_OUT_SECONDS = 900
_STARTUP = 2.0
# Imperfect drivers leave a queue this much further apart than their tau, for each unit of sigma.
_DAWDLE_SECONDS = 0.4

_TALLY_NOTES = {
    "early": "vehicles depart before the configuration's begin, and are left out as in SUMO",
    "late": "vehicles depart after the configuration's end, and are left out as in SUMO",
    "drawn": "random departures, routes or types are drawn once, and will differ from SUMO's draw",
    "placed": "vehicles' depart and arrival lanes, positions and speeds are ignored",
}


def read_sumo(path: Path) -> dict[str, Any]:
    """Return what `Scenario` takes."""
    config = read_config(path)
    network, demand = SumoNetwork(config.net), Demand(config.begin, config.end)
    additionals = [(file, read_xml(file)) for file in config.additionals]
    programmes = read_programmes([(config.net, network.programmes), *additionals])
    for file, root in additionals:
        demand.read(file, root)
    for file in config.routes:
        demand.read(file, read_xml(file))
    if not demand.journeys:
        raise ValueError(f"{path}: no vehicle departs between its begin and its end")
    notes = [
        f"{demand.tally[key]:,} {note}" for key, note in _TALLY_NOTES.items() if demand.tally[key]
    ]
    kinds, vehicle = _fleet(demand.journeys, notes)

    with blaming(
        f"{config.net}: its junctions and connections do not agree", LookupError, ArithmeticError
    ):
        turns = network.turns(kinds)
        streets = network.streets(turns, kinds, vehicle)
        crossings = {turn: network.crossing(own[0], vehicle) for turn, own in turns.items()}
        costs = {kind: network.route_costs(VehicleType(kind)) for kind in kinds}
        conflicts = [
            pair
            for node in {streets[source].end for source, _ in turns}
            for pair in network.conflicts(node)
        ]
    flows = _routed(demand.journeys, network, costs, notes)
    driven = _driven_links(network, demand.journeys, flows)
    signals = _signals(config.net, turns, driven, programmes, config.begin)
    notes += _signal_notes(signals, programmes)

    seconds = _seconds(flows, notes) if config.end is None else math.ceil(config.end - config.begin)
    if seconds > LONGEST_RUN:
        raise ValueError(f"{path}: it lasts over {LONGEST_RUN:,} s, so give it a nearer end")
    gap = vehicle.tau + _DAWDLE_SECONDS * vehicle.sigma
    spacing = vehicle.length + vehicle.minGap
    drivers = Drivers(gap, spacing, spacing, max(vehicle.accel, 0.1), _STARTUP)
    parts = streets, crossings, _right_of_way(conflicts, programmes), signals, flows, drivers
    known_until = LONGEST_RUN if config.end is None else seconds
    with blaming(path):
        scenario = as_scenario(City(path.stem, seconds, *parts, known_until, notes))
    return scenario | {"sumo": {"config": str(path.resolve()), "begin": config.begin}}


def _fleet(journeys: list[Journey], notes: list[str]) -> tuple[list[str], VehicleType]:
    """Return the classes of vehicle, the commonest first, and the mean vehicle."""
    types: Counter[VehicleType] = Counter()
    kinds: Counter[str] = Counter()
    for journey in journeys:
        types[journey.vehicle] += journey.flow.vehicles
        kinds[journey.vehicle.kind] += journey.flow.vehicles
    if len(types) > 1:
        mix = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
        notes.append(f"{len(types):,} kinds of vehicle ({mix}) drive as their mean")
    means = np.average([vehicle[1:] for vehicle in types], axis=0, weights=list(types.values()))
    return [kind for kind, _ in kinds.most_common()], VehicleType("", *means.tolist())


def _routed(
    journeys: list[Journey],
    network: SumoNetwork,
    costs: Mapping[str, Mapping[Turn, float]],
    notes: list[str],
) -> list[Flow]:
    owners: defaultdict[str, dict[Route, str]] = defaultdict(dict)
    for (route, *_), is_routed, (kind, *_), owner in journeys:
        for name in route:
            if name not in network.edges or not network.edges[name].allows(kind):
                raise ValueError(
                    f"{owner}: there is no edge {name!r} that allows its class, {kind}"
                )
        if is_routed and (gaps := [gap for gap in pairwise(route) if gap not in costs[kind]]):
            raise ValueError(f"{owner}: nothing connects {gaps[0][0]!r} to {gaps[0][1]!r} for it")
        owners[kind].setdefault(route, owner)
    if unrouted := sum(journey.flow.vehicles for journey in journeys if not journey.is_routed):
        notes.append(f"{unrouted:,} vehicles without a route take the quickest through empty roads")
    routes = {kind: join_waypoints(own, costs[kind]) for kind, own in owners.items()}
    return [
        flow._replace(route=routes[vehicle.kind][flow.route]) for flow, _, vehicle, _ in journeys
    ]


def _seconds(flows: list[Flow], notes: list[str]) -> int:
    last = max(flow.depart + flow.every * (flow.vehicles - 1) for flow in flows)
    notes.append(f"it has no end, so it runs for {_RUN_OUT_SECONDS} s after the last departure")
    return math.ceil(last) + _RUN_OUT_SECONDS


def _driven_links(
    network: SumoNetwork, journeys: list[Journey], flows: list[Flow]
) -> dict[str, dict[int, str]]:
    """Return, for each signal, the links that vehicles may take, each with the lane before it."""
    routes = defaultdict(set)
    for journey, flow in zip(journeys, flows, strict=True):
        routes[journey.vehicle.kind].add(flow.route)
    driven: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for kind, own in routes.items():
        turns = network.turns([kind])
        for turn in {turn for route in own for turn in pairwise(route)}:
            for link in turns[turn]:
                driven[link.getTLSID()][link.getTLLinkIndex()] = link.getFromLane().getID()
    return driven


def _signals(
    path: Path,
    turns: Mapping[Turn, list[Connection]],
    driven: Mapping[str, Mapping[int, str]],
    programmes: Mapping[str, Programme],
    begin: float,
) -> dict[str, Signal]:
    links: defaultdict[str, defaultdict[Turn, list[int]]] = defaultdict(lambda: defaultdict(list))
    signal_at: dict[str, str] = {}
    for turn, connections in turns.items():
        for connection in connections:
            name, link, node = (
                connection.getTLSID(),
                connection.getTLLinkIndex(),
                connection.getJunction(),
            )
            # Trains are refused where they would meet a signal, so no barrier ever closes.
            if not name or link < 0 or node.getType() == "rail_crossing":
                continue
            place = f"{path}: <connection> {turn[0]!r}"
            if name not in programmes or link >= len(programmes[name].stages[0][0]):
                raise ValueError(f"{place}: no <tlLogic> {name!r} has a link {link}")
            if signal_at.setdefault(node.getID(), name) != name:
                raise ValueError(f"{place}: two signals at one junction are not supported")
            links[name][turn].append(link)

    nodes = defaultdict(set)
    for node, name in signal_at.items():
        nodes[name].add(node)
    return {
        name: as_signal(programmes[name], own, driven.get(name, {}), nodes[name], begin)
        for name, own in links.items()
    }


def _signal_notes(signals: Mapping[str, Signal], programmes: Mapping[str, Programme]) -> list[str]:
    counts: Counter[str] = Counter()
    for name, signal in signals.items():
        programme = programmes[name]
        findings = {
            "are actuated, and keep their stated durations except inside SUMO": (
                programme.logic.get("type", "static") != "static"
            ),
            "have one phase for vehicles, and turn red only under plan": len(signal.phases) == 1,
            "have a stage for pedestrians or others alone, which only plan shows": (
                skips_stages(programme, signal)
            ),
            "give a bus or other lane a green of its own, where here it goes with its neighbours": (
                signal.settings["sumo"]["stranded"]
            ),
        }
        counts.update(note for note, holds in findings.items() if holds)
    return [f"{count:,} signals {note}" for note, count in counts.items()]


def _right_of_way(
    conflicts: list[tuple[Connection, Connection]], programmes: Mapping[str, Programme]
) -> dict[Turn, set[Turn]]:
    """At a signal, a conflict counts only if a phase lets both go and tells the first to yield."""
    found = defaultdict(set)
    for connection, rival in conflicts:
        programme = programmes.get(connection.getTLSID())
        links = connection.getTLLinkIndex(), rival.getTLLinkIndex()
        is_signalled = programme and 0 <= min(links) <= max(links) < len(programme.stages[0][0])
        if connection.getFrom() != rival.getFrom() and not (
            programme and is_signalled and not gives_way(programme, *links)
        ):
            found[turn_of(connection)].add(turn_of(rival))
    return found
