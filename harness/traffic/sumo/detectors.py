"""Matching SUMO's lanes to ours, and following what each of its vehicles loses on them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastcritic.kernels import TrafficState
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


class Census:
    """Charges each vehicle's loss of time to the group that it is on, and finds the longest."""

    def __init__(self, state: TrafficState, lanes: Array) -> None:
        self._state, self._lanes, groups = state, lanes, state.network.groups
        self._places = groups["block"].astype(int), groups["column"].astype(int)
        self._tracks, self._known = np.zeros((3, 0)), 0
        """By vehicle: its road, its loss of time when it entered that, and its loss so far."""

    def take(self, counted: bytes, waits: list[float]) -> None:
        """Take each vehicle's number, lane and loss, and how long the new ones waited to start."""
        vehicle, lane, loss = unpacked(counted)
        group, road, network = (
            self._lanes["group"][lane],
            self._lanes["road"][lane],
            self._state.network,
        )
        self._tracks = with_room(self._tracks, self._known + len(waits))
        roads, at_entry, so_far = self._tracks
        if waits:
            new = slice(self._known, self._known + len(waits))
            roads[new], at_entry[new] = road[vehicle >= self._known], np.negative(waits)
            self._known += len(waits)
        before = so_far[vehicle]
        entry = at_entry[vehicle] = np.where(roads[vehicle] == road, at_entry[vehicle], before)
        roads[vehicle], so_far[vehicle] = road, loss

        lost = np.bincount(group, loss - before, len(network.groups) + 1)
        network.chains["delay"][self._places] += lost[:-1]
        longest = self._state.totals["longest_wait"]
        longest[0] = (loss - entry)[group < network.approaches].max(initial=longest[0])


def unpacked(counted: bytes) -> tuple[Array, Array, Array]:
    vehicle, lane, loss = np.frombuffer(counted).reshape(3, -1)
    return vehicle.astype(int), lane.astype(int), loss


def with_room(table: Array, columns: int) -> Array:
    """Return a table, widened with zeros if it has fewer columns."""
    return table if table.shape[1] >= columns else np.pad(table, ((0, 0), (0, columns)))
