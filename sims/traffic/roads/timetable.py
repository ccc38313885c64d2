"""A scenario's demand over one episode, as the arrays that the traffic kernels read."""

import math
from typing import NamedTuple

import numpy as np

from fastcritic.kernels import LANES
from fastcritic.kernels.compiler.jit import Array
from fastcritic.kernels.traffic.ctm import Network
from fastcritic.kernels.traffic.flow import CENSUS_SECONDS
from fastcritic.kernels.traffic.fluid import DEPARTURE, USUAL, Fluid
from fastcritic.sims.traffic.roads.layout import Layout, lay_out, of_groups, set_ranges
from fastcritic.sims.traffic.roads.scenario import Scenario, Trips

MOST_VISITS = 2**25
"""An episode's recorded vehicles may drive along this many roads in all."""

_PERIOD_SECONDS, _MOST_PERIODS = 300, 48
_MOST_BRANCHES = 256
# Multiples of the golden ratio spread over [0, 1) as evenly as any sequence can.
_GOLDEN = (math.sqrt(5) - 1) / 2


class Timetable(NamedTuple):
    periods: list[int]
    """The seconds in each."""
    starting: Array
    """(periods, groups): the vehicles a second that start on each group."""
    flows: Array
    """(periods, groups): those that would use it if nothing held them up."""
    departures: Array
    """`DEPARTURE` records, if the demand is recorded."""
    network: Network
    """The layout's, with the recorded vehicles' choices at its forks."""


def make_timetable(scenario: Scenario, seconds: int) -> Timetable:
    layout = scenario.derived(lay_out)
    if scenario.trips:
        return _recorded(layout, scenario.trips, seconds)
    groups = layout.network.groups
    rates = np.array([scenario.rates(name) for name in layout.roads]).T / 3600
    starting, flows = (
        each[:, groups["road"]] * groups["share"] for each in (rates, _flows(layout.network, rates))
    )
    return Timetable(scenario.periods, starting, flows, np.zeros(0, DEPARTURE), layout.network)


def make_fluid(timetable: Timetable, seconds: int, scale: float) -> Fluid:
    """Return the cell model's state for an episode, with all demand multiplied by `scale`."""
    network, groups = timetable.network, timetable.network.groups
    rates = np.zeros((len(timetable.periods), len(network.chains) * LANES), np.float32)
    rates[:, groups["block"] * LANES + groups["column"]] = timetable.starting * scale
    departures, usual = timetable.departures.copy(), np.ones(len(groups), USUAL)
    departures["vehicles"], usual["stop_line"] = scale, groups["capacity"]
    for field in "capacity", "wave", "most_space":
        usual[field] = of_groups(network.chains, field, groups)
    entered = np.zeros((math.ceil(seconds / CENSUS_SECONDS), network.approaches), np.float32)
    return Fluid(rates, np.cumsum(timetable.periods), departures, entered, usual)


def period_edges(seconds: int) -> Array:
    """Return the bounds of the periods in which recorded trips are counted."""
    count = min(math.ceil(seconds / _PERIOD_SECONDS), _MOST_PERIODS)
    return np.linspace(0, seconds, count + 1).astype(int)


def _flows(network: Network, starting: Array) -> Array:
    """Follow the demand through the turns, until next to nothing is still on its way."""
    groups, movements = network.groups[network.movements["group"]], network.movements
    shares = groups["share"] * movements["share"]
    flows, moving = starting.copy(), starting
    for _ in range(10_000):
        onward = np.zeros((len(starting), len(network.roads)))
        np.add.at(onward.T, movements["target"], (moving[:, groups["road"]] * shares).T)
        moving = onward[:, :-1]
        flows += moving
        if moving.sum() <= 1e-6 * starting.sum():
            break
    return flows


def _recorded(layout: Layout, trips: Trips, seconds: int) -> Timetable:
    """Send each vehicle down its route at free speed, and note its turn at each fork."""
    network = layout.network
    roads, groups = network.roads.copy(), network.groups.copy()
    road, target, time, is_first = _visits(layout, trips, seconds)
    group, movement = _pick_lanes(network, road, target)

    # Vehicles that start on a road are put straight into their group.
    at_roads = _choices(roads, "group", road[~is_first], group[~is_first])
    at_groups = _choices(groups, "movement", group, movement)
    for field in "first_choice", "end_choice":
        groups[field] += len(at_roads)
    network = network._replace(roads=roads, groups=groups, choices=np.append(at_roads, at_groups))

    departures = np.zeros(np.count_nonzero(is_first), DEPARTURE)
    departures[["block", "column"]] = groups[["block", "column"]][group[is_first]]
    departures["second"], departures["vehicles"] = time[is_first], 1
    edges = period_edges(seconds)
    starting, flows = (
        np.histogram2d(time[which], group[which], (edges, np.arange(len(groups) + 1)))[0]
        / np.diff(edges)[:, None]
        for which in (is_first, slice(None))
    )
    return Timetable(np.diff(edges).tolist(), starting, flows, departures, network)


def places(sizes: Array) -> tuple[Array, Array]:
    """For lists of these sizes laid end to end, return each item's list and its place in that."""
    owner = np.arange(len(sizes)).repeat(sizes)
    return owner, np.arange(len(owner)) - (sizes.cumsum() - sizes)[owner]


def departures_within(trips: Trips, seconds: int) -> tuple[Array, Array]:
    """Return the row of each vehicle that leaves before this time, and when it does."""
    row, nth = places(trips.counts_within(seconds))
    return row, np.array(trips.depart)[row] + nth * np.array(trips.every)[row]


def _visits(layout: Layout, trips: Trips, seconds: int) -> tuple[Array, Array, Array, Array]:
    """Return, in order of time, each road that a vehicle enters, its next, when, and if first."""
    if seconds > trips.known_until:
        raise ValueError(
            f"its demand was read for {trips.known_until} s, so lengthen it at its source"
        )
    number = {name: n for n, name in enumerate(layout.roads)}
    steps = np.array([number[name] for route in trips.routes for name in route], int)
    sizes, routes = np.array(list(map(len, trips.routes)), int), np.array(trips.route, int)
    counts = trips.counts_within(seconds)
    if np.dot(counts, sizes[routes].astype(float)) > MOST_VISITS:
        raise ValueError(f"trips: its vehicles pass along more than {MOST_VISITS:,} roads in all")
    targets = np.roll(steps, -1)
    targets[sizes.cumsum() - 1] = len(number)
    free_times = layout.network.groups["free_time"][layout.network.roads["first_group"][steps]]
    elapsed = free_times.cumsum(dtype=float) - free_times

    row, departs = departures_within(trips, seconds)
    vehicle, place = places(sizes[routes[row]])
    step = (sizes.cumsum() - sizes)[routes[row]][vehicle] + place
    time = departs[vehicle] + (elapsed[step] - elapsed[step - place])
    order = time.argsort(kind="stable")
    return steps[step[order]], targets[step[order]], time[order], place[order] == 0


def _pick_lanes(network: Network, road: Array, target: Array) -> tuple[Array, Array]:
    """Return each visit's group and movement, sharing a turn's vehicles among its lanes."""
    movements, groups = network.movements, network.groups[network.movements["group"]]
    keys = groups["road"].astype(np.int64) * len(network.roads) + movements["target"]
    order = keys.argsort(kind="stable")
    turns, first, sizes = np.unique(keys[order], return_index=True, return_counts=True)
    ends = (groups["share"].astype(float) * movements["share"])[order].cumsum()
    high = ends[first + sizes - 1]
    low = np.append(0, high[:-1])

    group, movement = network.roads["first_group"][road].astype(int), np.zeros(len(road), int)
    turning = group < network.approaches
    turn = turns.searchsorted(road[turning] * len(network.roads) + target[turning])
    spread = turn.argsort(kind="stable").argsort() * _GOLDEN % 1
    picked = ends.searchsorted(low[turn] + spread * (high - low)[turn])
    movement[turning] = order[picked.clip(first[turn], (first + sizes - 1)[turn])]
    group[turning] = movements["group"][movement[turning]]
    return group, movement


def _choices(forks: Array, kind: str, fork: Array, branch: Array) -> Array:
    """Set each fork's range of choices, and return them all. A fork with one branch needs none."""
    first = forks[f"first_{kind}"].astype(int)
    branches = forks[f"end_{kind}"] - first
    if branches.max() > _MOST_BRANCHES:
        raise ValueError(f"roads: one has more than {_MOST_BRANCHES} turns")
    fork, branch = fork[branches[fork] > 1], branch[branches[fork] > 1]
    set_ranges(forks, "choice", np.bincount(fork, minlength=len(forks)))
    return (branch - first[fork])[fork.argsort(kind="stable")].astype(np.uint8)
