"""A traffic survey inside SUMO: what happens at each signal, each movement and each road."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fastcritic.kernels.compiler.jit import Array, record
from fastcritic.sims import Traffic
from fastcritic.sims.traffic.sumo.accounts import RoadCount
from fastcritic.traffic.sumo.detectors import Ask, with_room

SERVICE = record(f8="vehicles delay stops queue longest_queue")
"""Of the vehicles that came to a signal or a movement: their number, the sum of their delays and
of their stops, and how many stood there on average and at most."""
ROAD_USE = record(f8="vehicles delay density")
"""How many entered a road, the sum of their delays, and the mean vehicles per km of lane."""
TRACE = record(i4="time vehicle road", f4="to_go speed")
"""A vehicle at one second: the index of its road among those traced, and the metres to its end."""

REACH = 300
"""A vehicle counts for its next signal once it is on a lane that ends within so many metres."""
_HALTING_SPEED = 0.1
_TRACK = record(f8="loss", i8="movement", b1="stood")

Ahead = list[tuple[str, int, float]]
"""Each signal on a vehicle's way, its link there, and the metres to that."""


class Details(NamedTuple):
    signal_names: list[str]
    signals: Array
    """`SERVICE` records."""
    movement_names: list[tuple[str, str, str]]
    """The signal, the road from which, and the road to which."""
    movements: Array
    """`SERVICE` records."""
    roads: Array
    """`ROAD_USE` records, in the order of the layout's roads."""
    traces: Array
    """`TRACE` records, in order of time."""


class Survey:
    """It takes a sample of every vehicle each second."""

    def __init__(
        self, ask: Ask, sim: Traffic, lanes: Array, traced: Sequence[str], every: int
    ) -> None:
        self._sim, self._lanes, self._every = sim, lanes, every
        self._signals = list(sim.layout.signals)
        self._links = {
            (name, n): (name, *(lane.rpartition("_")[0] for lane in own[0][:2]))
            for name, links in ask("each", "trafficlight.getControlledLinks", self._signals).items()
            for n, own in enumerate(links)
            if own and not own[0][0].startswith(":")
        }
        # Number 0 stands for no movement, and for no signal.
        self._numbers = {own: m for m, own in enumerate(dict.fromkeys(self._links.values()), 1)}
        self._signal_of = np.array([0, *(self._signals.index(own[0]) + 1 for own in self._numbers)])
        self._by_movement = np.zeros(len(self._numbers) + 1, SERVICE)
        self._by_signal = np.zeros(len(self._signals) + 1, SERVICE)
        self._tracks = np.zeros(0, _TRACK)
        self._ahead: dict[int, list[int]] = {}
        """By vehicle: the movements that it is counted for or is about to pass."""
        if strays := sorted(set(traced) - set(sim.layout.roads)):
            raise ValueError(f"there is no road {strays[0]!r} to trace")
        order = {name: n for n, name in enumerate(traced)}
        self._traced = np.array([order.get(name, -1) for name in (*sim.layout.roads, "")])
        self._traces = [np.zeros(0, TRACE)]

    def take(
        self,
        now: int,
        census: bytes,
        present: int,
        known: int,
        places: bytes,
        ahead: Mapping[int, Ahead],
    ) -> None:
        """Take a census, every position and speed, and the way of the vehicles on a new lane."""
        *indices, loss, waits = np.split(np.frombuffer(census), present * np.arange(1, 4))
        vehicle, lane = (column.astype(int) for column in indices)
        position, speed = np.frombuffer(places).reshape(2, -1)
        to_go = self._lanes["reach"][lane] - position
        self._tracks = with_room(self._tracks, known)
        movements, so_far, stood = (self._tracks[name] for name in ("movement", "loss", "stood"))
        so_far[known - len(waits) : known] = -waits
        rest = dict(zip(vehicle.tolist(), to_go.tolist(), strict=True)) if ahead else {}
        for number, signals in ahead.items():
            movements[number] = self._follow(number, signals, max(rest[number], 0) + REACH)

        movement, lost = movements[vehicle], loss - so_far[vehicle]
        stands = (speed < _HALTING_SPEED) & (lost > 0)  # A bus at its stop loses no time.
        halts = stands & ~stood[vehicle]
        so_far[vehicle], stood[vehicle] = loss, stands
        for table, row in (
            (self._by_movement, movement),
            (self._by_signal, self._signal_of[movement]),
        ):
            queue = np.bincount(row, stands, len(table))
            table["delay"] += np.bincount(row, lost, len(table))
            table["stops"] += np.bincount(row, halts, len(table))
            table["queue"] += queue / self._sim.episode_seconds
            table["longest_queue"] = np.maximum(table["longest_queue"], queue)

        road = self._traced[self._lanes["road"][lane]]
        if now % self._every == 0 and (is_traced := road >= 0).any():
            columns = np.full(len(road), now), vehicle, road, to_go, speed
            self._traces.append(np.rec.fromarrays([own[is_traced] for own in columns], TRACE))

    def details(self, counts: Mapping[str, RoadCount]) -> Details:
        sim, roads = self._sim, np.zeros(len(self._sim.layout.roads), ROAD_USE)
        for r, name in enumerate(sim.layout.roads):
            road, count = sim.scenario.road(name), counts.get(name, RoadCount(0, 0, 0))
            lane_km = road.lanes * road.length / 1000
            roads[r] = count.vehicles, count.loss, count.seconds / sim.episode_seconds / lane_km
        tables = self._signals, self._by_signal[1:], list(self._numbers), self._by_movement[1:]
        return Details(*tables, roads, np.concatenate(self._traces))

    def _follow(self, vehicle: int, signals: Ahead, reach: float) -> int:
        """Return a vehicle's next movement, if that is within reach, and count it there once."""
        known = [(self._links[own[:2]], own[2]) for own in signals if own[:2] in self._links]
        way = [self._numbers[name] for name, _ in known]
        counted, *before = self._ahead.get(vehicle, [0])
        current = way[0] if way and (known[0][1] <= reach or way[0] == counted) else 0
        # On a short road it may have passed a movement between two samples.
        passed = before[: len(before) - len(way)] if before[len(before) - len(way) :] == way else []
        for movement in (*passed, current):
            if movement and movement != counted:
                signal = self._signal_of[movement]
                self._by_movement["vehicles"][movement] += 1
                self._by_signal["vehicles"][signal] += signal != self._signal_of[counted]
                counted = movement
        self._ahead[vehicle] = [counted if current else 0, *way]
        return current
