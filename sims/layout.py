"""Laying a scenario out as the arrays that the traffic kernels step."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastcritic.kernels import LANES, aligned_zeros
from fastcritic.kernels.ctm import CHAINS, GROUP, MOVEMENT, ROAD, Network
from fastcritic.kernels.detectors import MEASURES, SERVED, Detectors
from fastcritic.kernels.jit import Array

if TYPE_CHECKING:
    from .scenario import Junction, Road, Scenario, Turn

_OUTSIDE = ""
_ALWAYS_GREEN = 2**64 - 1
_MOST_CELLS = 2**27


class Layout(NamedTuple):
    """An empty network. Roads, groups and movements are sorted by the junction that they reach."""

    network: Network
    roads: list[str]
    signals: dict[str, Junction]
    group_ranges: Array
    """(signals + 1,): where each signal's groups start."""
    starting: Array
    """(periods, roads): the vehicles a second that start on each road."""
    flows: Array
    """(periods, roads): those that would use it if nothing held them up."""


def lay_out(scenario: Scenario) -> Layout:
    junctions = {name: scenario.junction(name) for name in scenario.junctions}
    signals = {name: junction for name, junction in junctions.items() if junction.phases}
    rank: dict[Any, int] = {name: n for n, name in enumerate({**signals, **junctions})}
    names = sorted(scenario.roads, key=lambda name: rank.get(scenario.roads[name].end, len(rank)))
    roads = [scenario.road(name) for name in names]
    number = {name: n for n, name in enumerate([*names, _OUTSIDE])}

    found = [(r, *group) for r, road in enumerate(roads) for group in _lane_groups(road)]
    groups = np.zeros(len(found), GROUP)
    groups["road"], groups["lanes"], groups["share"], turns = zip(*found, strict=True)
    _set_ranges(groups, "movement", list(map(len, turns)))
    groups["hold"] = [len(shares) > 1 for shares in turns] * groups["lanes"]
    cells, chains = _chains(groups, roads)

    listed = [
        (g, target, share) for g, shares in enumerate(turns) for target, share in shares.items()
    ]
    movements = np.zeros(len(listed), MOVEMENT)
    movements["group"] = [g for g, _, _ in listed]
    movements["target"] = [number[target] for _, target, _ in listed]
    movements["share"] = [share for _, _, share in listed]
    movements["priority"] = (
        movements["share"] * of_groups(chains, "capacity", groups)[movements["group"]]
    )
    movement_turns = [(names[groups["road"][g]], target) for g, target, _ in listed]
    rivals = _control(scenario, movements, movement_turns)

    records = np.zeros(len(number), ROAD)
    _set_ranges(records, "group", np.bincount(groups["road"], minlength=len(number)))
    feeding = np.bincount(movements["target"], minlength=len(number))
    _set_ranges(records, "feeder", feeding)
    records["sure_supply"][:-1] = [0 if r.end else r.lanes * r.capacity / 3600 for r in roads]
    feeders = np.argsort(movements["target"], kind="stable").astype(np.uint32)
    fed_roads = np.flatnonzero(feeding[:-1]).astype(np.uint32)
    approaches = sum(map(bool, turns))
    network = Network(
        cells, chains, records, groups, movements, feeders, rivals, fed_roads, approaches
    )

    group_ranks = [rank.get(roads[r].end, len(rank)) for r in groups["road"]]
    group_ranges = np.searchsorted(group_ranks, np.arange(len(signals) + 1))
    starting = np.array([scenario.rates(name) for name in names]).T / 3600
    return Layout(network, names, signals, group_ranges, starting, _flows(network, starting))


def _set_ranges(records: Array, name: str, sizes: Any) -> None:
    records[f"end_{name}"] = np.cumsum(sizes)
    records[f"first_{name}"] = records[f"end_{name}"] - np.asarray(sizes)


def _lane_groups(road: Road) -> list[tuple[int, float, dict[str, float]]]:
    """Return each group's lanes, its share of the road, and each target's share of the group."""
    if road.end is None:
        return [(road.lanes, 1.0, {})]
    wanted = {
        target: share for target, share in {**road.turns, _OUTSIDE: road.ends}.items() if share
    }
    uses = [set(lane) for lane in road.lane_use] or [set(wanted)] * road.lanes
    uses[-1] = uses[-1] | {_OUTSIDE}
    counted = Counter(tuple(target in use for target in wanted) for use in uses)
    counted.pop((False,) * len(wanted), None)

    # Drivers who have a choice of lanes even out the load on them.
    lanes, shares = np.array(list(counted.values())), np.array(list(wanted.values()))
    split = np.array(list(counted), float)
    for _ in range(100 if split.sum(axis=0).max() > 1 else 1):
        split *= (lanes / split.sum(axis=1))[:, None]
        split *= shares / shares.sum() / split.sum(axis=0)
    split[split < 1e-4 * split.sum(axis=0)] = 0
    return [
        (
            count,
            row.sum() / split.sum(),
            {t: s / row.sum() for t, s in zip(wanted, row, strict=True) if s},
        )
        for count, row in zip(lanes, split, strict=True)
    ]


def _chains(groups: Array, roads: list[Road]) -> tuple[Array, Array]:
    """Cut each group into cells, place it in a block, and note in `groups` where it went."""
    metric = [(r.length, r.speed / 3.6, r.capacity / 3600, r.jam_density / 1000) for r in roads]
    length, speed, capacity, density = np.array(metric)[groups["road"]].T
    wave = capacity / (density - capacity / speed)
    fastest = np.maximum(speed, wave)
    counts = np.maximum((length / fastest + 1e-9).astype(int), 1)
    cell_length = np.maximum(length / counts, fastest)

    order = np.argsort(-counts, kind="stable")
    starts = np.arange(0, len(groups), LANES)
    chains = aligned_zeros(starts.shape, CHAINS)
    chains["rows"] = rows = counts[order][starts]
    chains["shared_rows"] = np.minimum.reduceat(counts[order], starts) - 1
    chains["first_row"] = rows.cumsum() - rows
    if rows.sum() * LANES > _MOST_CELLS:
        raise ValueError(f"the network needs more than {_MOST_CELLS:,} cells")
    groups["block"], groups["lane"] = place = np.divmod(np.argsort(order), LANES)
    groups["head"] = chains["first_row"][groups["block"]] * LANES + groups["lane"]
    groups["free_time"] = counts * cell_length / speed

    chains["ratio"], chains["last_row"] = 1, -1  # For the lanes that no group takes.
    for field, values in {
        "last_row": counts - 1,
        "ratio": speed / cell_length,
        "wave": wave / cell_length,
        "capacity": capacity * groups["lanes"],
        "most_space": wave * density * groups["lanes"],
        "exits": groups["first_movement"] == groups["end_movement"],
    }.items():
        chains[field][place] = values
    return aligned_zeros((int(rows.sum()) * LANES,)), chains


def of_groups(chains: Array, field: str, groups: Array) -> Array:
    """Return a field of the chains for each of these groups."""
    return chains[field][groups["block"], groups["lane"]]


def _control(scenario: Scenario, movements: Array, turns: list[Turn]) -> Array:
    """Set each movement's phases and rivals, and return the list of rivals."""
    green: defaultdict[Turn, int] = defaultdict(int)
    homes: dict[Turn, int] = {}
    gives_way: defaultdict[Turn, set[Turn]] = defaultdict(set)
    numbers = defaultdict(list)
    for m, turn in enumerate(turns):
        numbers[turn].append(m)
    for name, junction in scenario.junctions.items():
        phases = [scenario.turns_named(name, phase) for phase in junction.phases]
        always = scenario.turns_named(name, junction.always_green)
        always |= set.intersection(*phases) if phases else set()
        for bit, phase in enumerate(phases):
            for turn in phase:
                green[turn] |= 1 << bit
        green.update(dict.fromkeys(always, _ALWAYS_GREEN))
        homes |= _homes([{turn for turn in phase - always if turn in numbers} for phase in phases])
        for yielding, rivals in junction.give_way.items():
            for turn in scenario.turns_named(name, [yielding]):
                gives_way[turn] |= scenario.turns_named(name, rivals) - {turn}

    def is_signalled(source: str, target: str) -> bool:
        return target != _OUTSIDE and bool(
            scenario.junctions[scenario.roads[source].end or ""].phases
        )

    movements["green"] = [green[turn] if is_signalled(*turn) else _ALWAYS_GREEN for turn in turns]
    movements["home"] = [homes.get(turn, -1) for turn in turns]
    lists = [sorted(m for rival in gives_way[turn] for m in numbers[rival]) for turn in turns]
    _set_ranges(movements, "rival", np.array(list(map(len, lists)), int))
    return np.array([m for rivals_of_one in lists for m in rivals_of_one], np.uint32)


def _homes(phases: list[set[Turn]]) -> dict[Turn, int]:
    """Give each turn a phase that serves it, using few phases so that max_red forces few."""
    homes: dict[Turn, int] = {}
    while any(phases):
        widest = max(phases, key=len)
        homes |= dict.fromkeys(widest, phases.index(widest))
        phases = [phase - widest for phase in phases]
    return homes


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


def place_detectors(network: Network, signals: Array, near_seconds: float) -> Detectors:
    """List what each phase of the `SIGNAL` records serves, and allocate what is measured."""
    lists = []
    for signal in signals:
        own = network.movements[signal["first_movement"] : signal["end_movement"]]
        own = own[own["home"] >= 0]
        lists += [own[own["green"] >> phase & 1 == 1] for phase in range(signal["phases"])]
    movements = np.concatenate(lists)
    groups, served = network.groups[movements["group"]], np.zeros(len(movements), SERVED)
    served[["block", "lane"]] = groups[["block", "lane"]]
    served[["target", "share"]] = movements[["target", "share"]]
    served["lanes"], served["per_lane"] = movements["share"] * groups["lanes"], 1 / groups["lanes"]
    return Detectors(
        near_seconds,
        served,
        starts=np.cumsum([0, *map(len, lists)], dtype=np.uint32),
        inner_roads=np.intersect1d(network.fed_roads, network.groups["road"][: network.approaches]),
        ahead=np.zeros(len(network.roads), np.float32),
        measures=np.zeros(signals["phases"].max(), MEASURES),
    )
