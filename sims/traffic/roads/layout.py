"""Laying a scenario out as the arrays that the traffic kernels step."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np

from fastcritic.kernels import LANES, aligned_zeros
from fastcritic.kernels.compiler.jit import Array
from fastcritic.kernels.compiler.vectors import blocks_for
from fastcritic.kernels.traffic.ctm import CHAINS, GROUP, MOVEMENT, ROAD, Network
from fastcritic.sims.traffic.roads.elements import Turn
from fastcritic.sims.traffic.roads.scenario import Junction, Road, Scenario

OUTSIDE = ""
"""The target of a trip that ends."""

_MOST_CELLS = 2**27


class Layout(NamedTuple):
    """An empty network, before its signals are phased and its demand is timed.

    Roads, groups and movements are sorted by the junction that they reach, signals first.
    """

    network: Network
    roads: list[str]
    turns: list[Turn]
    """Each movement's."""
    signals: dict[str, Junction]
    group_ranges: Array
    """(signals + 1,): where each signal's groups start."""


def lay_out(scenario: Scenario) -> Layout:
    junctions = {name: scenario.junction(name) for name in scenario.junctions}
    signals = {name: junction for name, junction in junctions.items() if junction.phases}
    rank: dict[Any, int] = {name: n for n, name in enumerate({**signals, **junctions})}
    names = sorted(scenario.roads, key=lambda name: rank.get(scenario.roads[name].end, len(rank)))
    roads = [scenario.road(name) for name in names]
    number = {name: n for n, name in enumerate([*names, OUTSIDE])}

    groups, movements = _lane_groups(roads, number)
    cells, chains = _chains(groups, roads)
    ends = groups["road"][movements["group"]].tolist(), movements["target"].tolist()
    targets = list(number)
    turns = [(names[source], targets[target]) for source, target in zip(*ends, strict=True)]
    _set_capacities(scenario, groups, movements, turns)
    rivals = _rivals(scenario, movements, turns)

    records = np.zeros(len(number), ROAD)
    set_ranges(records, "group", np.bincount(groups["road"], minlength=len(number)))
    feeding = np.bincount(movements["target"], minlength=len(number))
    set_ranges(records, "feeder", feeding)
    records["sure_supply"][:-1] = [0 if r.end else r.lanes * r.capacity / 3600 for r in roads]
    network = Network(
        cells=cells,
        chains=chains,
        roads=records,
        groups=groups,
        movements=movements,
        feeders=np.argsort(movements["target"], kind="stable").astype(np.uint32),
        rivals=rivals,
        wakes=np.zeros(blocks_for(len(movements)) * LANES, np.float32),
        busy_groups=np.zeros(len(groups), np.uint32),
        busy_roads=np.zeros(len(records), np.uint32),
        choices=np.zeros(0, np.uint8),
        approaches=int(np.count_nonzero(groups["end_movement"] > groups["first_movement"])),
    )

    road_ranks = np.array([rank.get(road.end, len(rank)) for road in roads])
    group_ranges = np.searchsorted(road_ranks[groups["road"]], np.arange(len(signals) + 1))
    return Layout(network, names, turns, signals, group_ranges)


def set_ranges(records: Array, name: str, sizes: Any) -> None:
    """Give each record its run of a list, in the fields `first_NAME` and `end_NAME`."""
    records[f"end_{name}"] = np.cumsum(sizes)
    records[f"first_{name}"] = records[f"end_{name}"] - np.asarray(sizes)


def _lane_groups(roads: list[Road], number: dict[str, int]) -> tuple[Array, Array]:
    """Return the groups of lanes with the same turns, and their movements."""
    found: list[tuple[int, int]] = []
    listed: list[tuple[int, int, int, float]] = []
    for r, road in enumerate(roads):
        shares = {**road.turns, OUTSIDE: road.ends} if road.end else {}
        wanted = [target for target, share in shares.items() if share]
        uses = [set(lane) for lane in road.lane_use] or [set(wanted)] * road.lanes
        uses[-1] = uses[-1] | {OUTSIDE}
        kinds = [tuple(target for target in wanted if target in use) for use in uses]
        for kind, lanes in Counter(kind for kind in kinds if kind or not wanted).items():
            listed += [(len(found), r, number[target], shares[target]) for target in kind]
            found.append((r, lanes))

    groups = np.zeros(len(found), GROUP)
    groups["road"], groups["lanes"] = zip(*found, strict=True)
    group, road_of, target, share = np.array(listed).reshape(-1, 4).T
    group, turn = (
        group.astype(int),
        np.unique(road_of * len(number) + target, return_inverse=True)[1],
    )
    flows = _balance(group, turn, share, groups["lanes"])
    group, target, flows = group[flows > 0], target[flows > 0], flows[flows > 0]

    movements = np.zeros(len(group), MOVEMENT)
    loads, sizes = (np.bincount(group, weights, len(groups)) for weights in (flows, None))
    movements["group"], movements["target"], movements["share"] = (
        group,
        target,
        flows / loads[group],
    )
    movements["passable"], loads[sizes == 0] = 1, 1
    groups["share"] = loads / np.bincount(groups["road"], loads)[groups["road"]]
    groups["hold"] = (sizes > 1) * groups["lanes"]
    set_ranges(groups, "movement", sizes)
    return groups, movements


def _balance(group: Array, turn: Array, share: Array, lanes: Array) -> Array:
    """Return each movement's part of its road, once drivers with a choice even out their lanes."""
    flows = np.ones(len(group))
    for _ in range(100 if len(group) > len(np.unique(turn)) else 1):
        flows *= lanes[group] / np.bincount(group, flows)[group]
        flows *= share / np.bincount(turn, flows)[turn]
    is_main = flows == np.maximum.reduceat(flows, np.unique(group, return_index=True)[1])[group]
    return np.where(is_main | (flows >= 1e-4 * share), flows, 0)


def _set_capacities(scenario: Scenario, groups: Array, movements: Array, turns: list[Turn]) -> None:
    """A stop line passes one vehicle a lane in the mean time that its turns take."""
    roads = (scenario.road(source) for source, _ in turns)
    hourly = [
        min(road.turn_capacity.get(target, np.inf), road.capacity)
        for road, (_, target) in zip(roads, turns, strict=True)
    ]
    hours = np.bincount(movements["group"], movements["share"] / np.array(hourly), len(groups))
    groups["capacity"] = groups["lanes"] / np.where(hours, 3600 * hours, np.inf)
    # A recorded vehicle is whole, so it claims all of its lanes' due, however rare its turn.
    claims = 1 if scenario.trips else movements["share"]
    movements["priority"] = groups["capacity"][movements["group"]] * claims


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
    chains["first_row"] = rows.cumsum() - rows
    if rows.sum() * LANES > _MOST_CELLS:
        raise ValueError(f"the network needs more than {_MOST_CELLS:,} cells")
    groups["block"], groups["column"] = place = np.divmod(np.argsort(order), LANES)
    groups["head"] = chains["first_row"][groups["block"]] * LANES + groups["column"]
    groups["free_time"] = counts * cell_length / speed

    chains["ratio"], chains["last_row"] = 1, -1  # For the lanes that no group takes.
    for field, values in {
        "group": np.arange(len(groups)),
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
    return chains[field][groups["block"], groups["column"]]


def movements_by_turn(turns: list[Turn]) -> defaultdict[Turn, list[int]]:
    numbers = defaultdict(list)
    for m, turn in enumerate(turns):
        numbers[turn].append(m)
    return numbers


def _rivals(scenario: Scenario, movements: Array, turns: list[Turn]) -> Array:
    """Set the range of each movement's rivals, and return the list of them."""
    gives_way: defaultdict[Turn, set[Turn]] = defaultdict(set)
    for name, junction in scenario.junctions.items():
        for yielding, rivals in junction.give_way.items():
            for turn in scenario.turns_named(name, [yielding]):
                gives_way[turn] |= scenario.turns_named(name, rivals) - {turn}
    numbers = movements_by_turn(turns)
    lists = [
        sorted(m for rival in gives_way.get(turn, ()) for m in numbers[rival]) for turn in turns
    ]
    set_ranges(movements, "rival", np.array(list(map(len, lists)), int))
    return np.array([m for rivals_of_one in lists for m in rivals_of_one], np.uint32)
