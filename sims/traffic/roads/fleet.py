"""A scenario's trips, as the whole vehicles that drive them and the lanes that they may take."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import count
from typing import NamedTuple

import numpy as np

from fastcritic.kernels import aligned_zeros
from fastcritic.kernels.compiler.jit import Array
from fastcritic.kernels.traffic.crossing import ACCOUNTS
from fastcritic.kernels.traffic.fleet import BATCH, DEPARTURE, SCANNED, Fleet
from fastcritic.kernels.traffic.lanes import NEVER, SLOT, STEP, TRIP, Lanes
from fastcritic.sims.traffic.roads.detail import Detail, Stop, Vehicle
from fastcritic.sims.traffic.roads.layout import OUTSIDE, lay_out, set_ranges
from fastcritic.sims.traffic.roads.phasing import find_tributaries
from fastcritic.sims.traffic.roads.scenario import Scenario, Trips
from fastcritic.sims.traffic.roads.timetable import departures_within, period_edges
from fastcritic.sims.traffic.roads.wiring import Wiring

# Drivers get into the lane that they will need this many metres ahead.
_FORESIGHT = 100.0
# Those who cannot reach this share of the limit keep to the kerb.
_SLOW_SHARE = 0.6
_MOST_SLOTS = 2**27

Reaches = tuple[tuple[int, float], ...]
"""Lanes of a road, each with how far one can drive from its start without changing lane."""


class _Step(NamedTuple):
    links: tuple[int, ...]
    dwell: float = 0
    parks: bool = False


class _Steps:
    """Routes as steps, each with the links that suit it best."""

    def __init__(self, detail: Detail, wiring: Wiring) -> None:
        self._detail, self._wiring = detail, wiring
        self.numbers: defaultdict[_Step, int] = defaultdict(count().__next__)
        self.routes: list[int] = []
        self._best = cache(self._find_best)

    def add(self, route: Sequence[str], category: str, top: float, stops: Sequence[Stop]) -> int:
        """Return where a route starts, for a category of vehicle with this top speed."""
        first, target, steps = len(self.routes), OUTSIDE, []
        reaches: Reaches = ()
        for road in reversed(route):
            step, reaches = self._best(road, target, category, top, reaches)
            steps.append(step)
            target = road
        steps.reverse()
        for stop in stops:
            if stop.place >= len(steps):
                raise ValueError(f"detail: trip {stop.trip} stops beyond the end of its route")
            links, dwell, _ = steps[stop.place]
            steps[stop.place] = _Step(links, dwell + stop.seconds, stop.parks)
        self.routes += map(self.numbers.__getitem__, steps)
        return first

    def records(self) -> tuple[Array, Array, Array]:
        """Return the routes, the steps, and the steps' other links."""
        steps = np.array([(links[0], 0, 0, *stop) for links, *stop in self.numbers], STEP)
        set_ranges(steps, "other", [len(step.links) - 1 for step in self.numbers])
        others = [n for step in self.numbers for n in step.links[1:]]
        return np.array(self.routes, np.uint32), steps, np.array(others, np.uint32)

    def _find_best(
        self, road: str, target: str, category: str, top: float, ahead: Reaches
    ) -> tuple[_Step, Reaches]:
        lanes, links, wiring = self._detail.lanes, self._detail.links, self._wiring
        if target == OUTSIDE:
            ways = [
                (wiring.exit_from(n), n, _FORESIGHT, lanes[n].bars) for n in wiring.lanes_of[road]
            ]
        else:
            beyond = dict(sorted(ahead))
            ways = [
                (n, link.lane, max(beyond.get(m, lanes[m].length) for m in link.onto), link.bars)
                for n in wiring.links_of[road, target]
                for link in [links[n]]
            ]
        if not ways:
            raise ValueError(f"detail: no lane leads from {road!r} to {target or 'its end'!r}")
        ways = [way for way in ways if category not in way[3]] or ways
        farthest = min(max(reach for _, _, reach, _ in ways), _FORESIGHT)
        best = [(n, lane) for n, lane, reach, _ in ways if reach >= farthest]
        if top < _SLOW_SHARE * lanes[best[0][1]].speed:
            best = [min(best, key=lambda way: way[1])]
        reaches = tuple((n, min(lanes[n].length + reach, _FORESIGHT)) for _, n, reach, _ in ways)
        return _Step(tuple(n for n, _ in best)), reaches


def make_fleet(scenario: Scenario, seconds: int) -> Fleet:
    """Return all but the slots, which `fresh_fleet` adds."""
    detail, trips = scenario.detail, scenario.trips
    assert detail
    assert trips
    records = _trips(detail, len(trips.route))
    wiring = Wiring(scenario, detail, float(records["spacing"].mean()))
    steps = _Steps(detail, wiring)
    records["first_step"] = _route(trips, detail, steps)

    first_outside = len(wiring.lanes)
    queues, widths = _queues(wiring, steps, records["first_step"])
    records["entry_headway"] /= widths
    batches, departures = _batches(trips, queues, seconds)

    lanes, links, rivals, blocks = wiring.records()
    is_watched = _watched_groups(scenario)[lanes["group"]]
    is_watched[len(detail.lanes) :] = False
    order = np.lexsort((lanes["group"] * is_watched, ~is_watched))
    lanes, numbers = lanes[order], np.argsort(order)
    links["lane"], links["onto"] = numbers[links["lane"]], numbers[links["onto"]]
    routes, step_records, others = steps.records()
    lanes["mask"] = _most_vehicles(lanes, links, step_records[routes], records)
    wake = np.full(-(-len(lanes) // SCANNED) * SCANNED, NEVER, np.float32)
    accounts = np.zeros(1, ACCOUNTS)
    parts = np.zeros(0, SLOT), links, rivals, blocks, routes, step_records, others, records
    due_lanes, watched = np.zeros(len(wake) + 1, np.uint32), int(is_watched.sum())
    roads = Lanes(lanes, wake, np.zeros(len(lanes), np.uint32), *parts)
    groups = np.arange(len(scenario.derived(lay_out).network.groups) + 1)
    starts = lanes["group"][:watched].searchsorted(groups).astype(np.uint32)
    return Fleet(
        roads, starts, accounts, batches, departures, due_lanes, watched, first_outside, 1.0
    )


def fresh_fleet(fleet: Fleet, scale: float, most_scale: float) -> Fleet:
    """Return a copy to drive, whose queues outside can hold `most_scale` times the trips."""
    lanes, batches = fleet.roads.lanes.copy(), fleet.batches
    expected = most_scale * np.bincount(
        batches["lane"], batches["end"] - batches["first"], len(lanes)
    )
    # A Poisson count exceeds this less than once in 10¹² draws.
    needed = np.where(expected, expected + 8 * np.sqrt(expected) + 12, lanes["mask"])
    sizes = 2 ** np.ceil(np.log2(needed + 1)).astype(np.int64)
    if sizes.sum() > _MOST_SLOTS:
        raise ValueError(f"the network needs room for more than {_MOST_SLOTS:,} vehicles")
    lanes["first"], lanes["mask"] = sizes.cumsum() - sizes, sizes - 1
    wake = aligned_zeros(fleet.roads.wake.shape)
    wake[:] = NEVER
    slots, links = aligned_zeros((int(sizes.sum()),), SLOT), fleet.roads.links.copy()
    return fleet._replace(
        roads=fleet.roads._replace(
            lanes=lanes, wake=wake, gates=fleet.roads.gates.copy(), slots=slots, links=links
        ),
        accounts=fleet.accounts.copy(),
        due_lanes=fleet.due_lanes.copy(),
        scale=float(scale),
    )


def _trips(detail: Detail, rows: int) -> Array:
    records = np.zeros(rows, TRIP)
    for name in Vehicle.model_fields.keys() - {"category"}:
        values = np.array([getattr(vehicle, name) for vehicle in detail.vehicles])
        records[name] = values[detail.vehicle or 0]
    records["headway"] *= 1 + detail.spread * np.random.default_rng(0).uniform(-1, 1, rows)
    records["speed_factor"] = detail.speed_factor or 1
    for name in "held", "entry_speed", "start", "finish":
        records[name] = getattr(detail, name) or 0
    return records


def _route(trips: Trips, detail: Detail, steps: _Steps) -> list[int]:
    """Return each row's first step. Rows that drive alike and never stop share their steps."""
    stops = defaultdict(list)
    for stop in detail.stops:
        stops[stop.trip].append(stop)

    @cache
    def first_step(route: int, category: str, top: float, stopping: int) -> int:
        return steps.add(trips.routes[route], category, top, stops.get(stopping, ()))

    vehicles = [detail.vehicles[n] for n in detail.vehicle or [0] * len(trips.route)]
    return [
        first_step(route, vehicle.category, round(vehicle.top_speed), row if row in stops else -1)
        for row, (route, vehicle) in enumerate(zip(trips.route, vehicles, strict=True))
    ]


def _queues(wiring: Wiring, steps: _Steps, starts: Array) -> tuple[Array, Array]:
    """Return each trip's queue outside, and how many lanes that feeds.

    Those that want the same lanes wait for each other, and for nobody else.
    """
    add_queue = cache(lambda lanes: wiring.add_queue(min(lanes)))
    lanes = [frozenset(wiring.links[n]["lane"] for n in step.links) for step in steps.numbers]
    wanted = [lanes[steps.routes[start]] for start in starts.tolist()]
    return np.array(list(map(add_queue, wanted))), np.array(list(map(len, wanted)))


def _batches(trips: Trips, queues: Array, seconds: int) -> tuple[Array, Array]:
    """Return the departures in order of their queue and time, and each period's of each queue."""
    row, time = departures_within(trips, seconds)
    order, edges = np.lexsort((time, queues[row])), period_edges(seconds)
    departures = np.zeros(len(row), DEPARTURE)
    departures["trip"], departures["time"] = row[order], time[order]
    keys = queues[row[order]] * len(edges) + edges.searchsorted(time[order], "right") - 1
    keys, first, sizes = np.unique(keys, return_index=True, return_counts=True)
    batches, period = np.zeros(len(keys), BATCH), keys % len(edges)
    batches["lane"], batches["first"], batches["end"] = keys // len(edges), first, first + sizes
    batches["start"], batches["seconds"] = edges[period], np.diff(edges)[period]
    return batches, departures


def _watched_groups(scenario: Scenario) -> Array:
    """Return whether a signal's detectors read each group: on its way in, or on the way out."""
    layout = scenario.derived(lay_out)
    groups, movements = layout.network.groups, layout.network.movements
    signalled = np.arange(len(groups)) < layout.group_ranges[-1]
    ahead = np.isin(groups["road"], movements["target"][signalled[movements["group"]]])
    is_approach = np.arange(len(groups)) < layout.network.approaches
    return signalled | (find_tributaries(layout)[0] > 0) | (ahead & is_approach)


def _most_vehicles(lanes: Array, links: Array, steps: Array, trips: Array) -> Array:
    """Return how many each lane can hold, with the junction behind it and those that park."""
    parked = links["lane"][steps["link"][steps["parks"]]]
    metres = lanes["length"] + min(links["length"].max(), _FORESIGHT)
    return np.ceil(metres / trips["spacing"].min()) + 1 + np.bincount(parked, None, len(lanes))
