"""Matching SUMO's lanes to ours."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastcritic.kernels.compiler.jit import Array
from fastcritic.kernels.traffic.sightings import SEEN_LANE
from fastcritic.sims import Traffic

Ask = Callable[..., Any]
"""Makes a request of a `worker.Session`."""


def watch_lanes(ask: Ask, sim: Traffic, with_exits: bool = False) -> tuple[Array, dict[str, int]]:
    """Have SUMO number the lanes that our detectors cover. Return their records and their groups.

    Detectors know each vehicle's lane, place and speed, but not where it will turn. So a lane goes
    to the group with its turns, and one inside a junction starts the next road.
    """
    layout, network = sim.layout, sim.layout.network
    numbers = {name: r for r, name in enumerate(layout.roads)}
    edge_of = ask("each", "lane.getEdgeID", ask("call", "lane.getIDList"))
    if lacking := sorted(numbers.keys() - edge_of.values()):
        raise ValueError(f"SUMO's network has no edge {lacking[0]!r}, so it is not the scenario's")
    names = [lane for lane, edge in edge_of.items() if edge in numbers or edge.startswith(":")]
    links, lengths = (ask("each", f"lane.{getter}", names) for getter in ("getLinks", "getLength"))
    spans = network.groups[["first_movement", "end_movement"]].tolist()
    targets = [{target for _, target in layout.turns[first:end]} for first, end in spans]
    groups = network.roads[["first_group", "end_group"]].tolist()

    lanes = {}
    for lane in names:
        if (r := numbers.get(edge_of[lane])) is not None:
            own = {edge_of[link[0]] for link in links[lane]}
            fits = ((len(targets[g] & own), -len(targets[g] - own), g) for g in range(*groups[r]))
            if (group := max(fits)[2]) < network.approaches or with_exits:
                lanes[lane] = group, r, lengths[lane], sim.scenario.road(edge_of[lane]).speed / 3.6
    for lane in names:
        after = links[lane][0][0] if lane.startswith(":") and links[lane] else ":"
        if not after.startswith(":") and after in lanes:
            group, r, reach, speed = lanes[after]
            lanes[lane] = group, r, reach + lengths[lane], speed
    ask("watch", list(lanes))
    records = np.array([(len(network.groups), -1, 0, 1), *lanes.values()], SEEN_LANE)
    return records, {lane: own[0] for lane, own in lanes.items()}


def with_room(records: Array, count: int) -> Array:
    """Return these records, followed by blank ones if they are fewer than `count`."""
    return records if len(records) >= count else np.append(records, np.zeros(count, records.dtype))
