"""Importing a SUMO configuration, with the files that it names."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from fastcritic.sims.files import blaming
from fastcritic.sims.traffic.readers.city import City, Drivers, as_scenario
from fastcritic.sims.traffic.readers.sumo_demand import as_flows, demand_notes, fleet
from fastcritic.sims.traffic.readers.sumo_holdups import holdups
from fastcritic.sims.traffic.readers.sumo_lanes import describe_lanes
from fastcritic.sims.traffic.readers.sumo_network import Connection, SumoNetwork, turn_of
from fastcritic.sims.traffic.readers.sumo_programmes import OFF, Programme, read_programmes
from fastcritic.sims.traffic.readers.sumo_signals import gives_way, read_signals
from fastcritic.sims.traffic.roads.elements import LONGEST_RUN, Turn
from fastcritic.sims.traffic.sumo.config import Config
from fastcritic.sims.traffic.sumo.plan_run import RUN_OUT_SECONDS, PlanRun, plan_run

_STARTUP = 2.0
# Imperfect drivers leave a queue this much further apart than their tau, for each unit of sigma.
_DAWDLE_SECONDS = 0.4

_ACT_IN_SUMO = {
    "rerouter": "rerouters act only in SUMO; here vehicles keep the routes they got under the plan",
    "closingLaneReroute": "closures of single lanes hold only in SUMO",
    "calibrator": "calibrators act only in SUMO; here they change what they did under the plan",
}
_RAILWAY = "rail_crossing", "rail_signal"


def read_sumo(path: Path) -> dict[str, Any]:
    """Return what `Scenario` takes."""
    config = Config(path)
    if config.end is not None:
        _check_length(path, config.end - config.begin)
    run = plan_run(config)
    if not run.vehicles:
        raise ValueError(f"{path}: no vehicle departs between its begin and its end")
    if re.fullmatch("(?i)true|1|yes|on|x|t", config.options.get("tls.all-off", "")):
        raise ValueError(f"{path}: tls.all-off leaves no signal to control")
    seconds = run.seconds if config.end is None else math.ceil(config.end - config.begin)
    _check_length(path, seconds)
    network, additionals = SumoNetwork(config.net), config.additional_roots()
    programmes = read_programmes([(config.net, network.programmes), *additionals], config.begin)
    for name in programmes.keys() & run.shown.keys() if "load-state" in config.options else ():
        programmes[name] = programmes[name]._replace(saved_stage=run.shown[name][0].phase)
    notes = demand_notes(run) + _scenario_notes(config, run, seconds, additionals)
    kinds, vehicle = fleet(run.vehicles)

    with blaming(
        f"{config.net}: its junctions and connections do not agree", LookupError, ArithmeticError
    ):
        turns = network.turns(kinds)
        streets = network.streets(turns, kinds, vehicle)
        for name, own in holdups(network, turns, run).items():
            if name in streets:
                streets[name] = streets[name]._replace(holdups=own)
        crossings = {turn: network.crossing(own[0], vehicle) for turn, own in turns.items()}
        conflicts = [
            pair
            for node in sorted({streets[source].end for source, _ in turns})
            for pair in network.conflicts(node)
            if _yields(*pair, programmes)
        ]
        flows = as_flows(run.vehicles, streets, turns, notes)
    signals = read_signals(config.net, turns, programmes, config.begin)
    notes += _railway_notes(turns)

    gap = vehicle.tau + _DAWDLE_SECONDS * vehicle.sigma
    spacing = vehicle.length + vehicle.minGap
    drivers = Drivers(gap, spacing, spacing, max(vehicle.accel, 0.1), _STARTUP)
    parts = streets, crossings, _right_of_way(conflicts), signals, flows, drivers
    known_until = LONGEST_RUN if config.end is None else seconds
    with blaming(path):
        scenario = as_scenario(City(path.stem, seconds, *parts, known_until, notes))
    scenario["detail"] = describe_lanes(network, run, scenario["roads"], flows, conflicts)
    # SUMO looks for a linked configuration's files beside the link, so that must not be resolved.
    source = {"config": str(path.absolute()), "begin": config.begin, "is_sorted": not run.unsorted}
    return scenario | {"sumo": source}


def _check_length(path: Path, seconds: float) -> None:
    if seconds > LONGEST_RUN:
        raise ValueError(f"{path}: it lasts over {LONGEST_RUN:,} s, so give it a nearer end")


def _scenario_notes(
    config: Config, run: PlanRun, seconds: int, additionals: Iterable[tuple[Path, Element]]
) -> list[str]:
    tags = Counter(element.tag for _, root in additionals for element in root.iter())
    notes = [f"{tags[tag]:,} {note}" for tag, note in _ACT_IN_SUMO.items() if tags[tag]]
    notes += [f"SUMO ignores an option: {text}" for text in config.complaints]
    if config.end is None:
        notes.append(f"it has no end, so it runs for {RUN_OUT_SECONDS} s after the last departure")
    driving = sum(not vehicle.trip.last_lane for vehicle in run.vehicles)
    if driving and run.seconds < seconds:
        notes.append(f"{driving:,} vehicles' routes are known only for the first {run.seconds:,} s")
    if int(config.options.get("max-num-vehicles", -1)) >= 0:
        notes.append("max-num-vehicles holds only in SUMO")
    if "load-state" in config.options:
        notes.append("the vehicles of its saved state start at the beginning of their roads")
    return notes


def _railway_notes(turns: Mapping[Turn, list[Connection]]) -> list[str]:
    kinds = Counter(node.getType() for node in {own[0].getJunction() for own in turns.values()})
    notes = "barriers close when they did under the plan", "rail signals hold trains as they did"
    return [f"{kinds[k]:,} {note}" for k, note in zip(_RAILWAY, notes, strict=True) if kinds[k]]


def _yields(connection: Connection, rival: Connection, programmes: Mapping[str, Programme]) -> bool:
    """At a signal, a conflict counts only if a phase lets both go and tells the first to yield."""
    programme = programmes.get(connection.getTLSID())
    links = connection.getTLLinkIndex(), rival.getTLLinkIndex()
    if programme and all(map(programme.has_link, links)):
        is_major = programme.kind == OFF and connection.getState() == "O"
        return gives_way(programme, *links) and not is_major
    return True


def _right_of_way(conflicts: list[tuple[Connection, Connection]]) -> dict[Turn, set[Turn]]:
    found = defaultdict(set)
    for connection, rival in conflicts:
        if connection.getFrom() != rival.getFrom():
            found[turn_of(connection)].add(turn_of(rival))
    return found
