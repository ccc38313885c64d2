"""The cell transmission model (Daganzo, 1994 and 1995) on a general network, a second at a time.

Lanes with the same movements form a *group*, and each group is one *chain* of cells. Sixteen chains
of like length lie side by side in the columns of a block, with their stop lines in its first row.
Amounts are in vehicles and rates in vehicles per second.
"""

from typing import Annotated, NamedTuple

import numpy as np

from ..compiler.arguments import indices, records, vectors
from ..compiler.jit import Array, Record, f32, helper, kernel, record, trailing_zeros
from ..compiler.short_loops import each
from ..compiler.vectors import (
    LANES,
    Vector,
    bits_less,
    broadcast,
    if_less,
    if_zero,
    lesser,
    load,
    store,
)

CLOSED = np.inf
"""The `opens_at` of a red movement."""

# This trickle into every chain keeps emptying cells from decaying into slow denormal numbers.
_TRICKLE = 1e-18
# A yielding turn finds no gaps in an opposing flow of 1,440 vehicles an hour.
_GAPLESS_FLOW = 0.4
# Each second, this much of a passed flow still deters it, so a lone vehicle takes up a 5 s gap.
_WAKE = 0.75
# A share that has faded to this is dropped, as it could still block a whole road.
_LEAST_SHARE = 1e-3
# Most stop lines are red or all but empty at any moment. With less than this, one is skipped.
_LEAST_VEHICLES = 1e-4

ROAD = record(
    u4="first_group end_group first_feeder end_feeder first_choice end_choice next_choice",
    f4="wanted inflow sure_supply pool",
)
"""`wanted` is what movements offer it this second, and `inflow` what it takes. It can always take
`sure_supply`: its capacity if it only exits, and so never fills, or else 0.

The shares of a road's groups, and of a group's movements, describe the next `pool` vehicles to
reach the fork. Later ones follow its part of `Network.choices`. Fixed shares never run out."""

GROUP = record(
    f8="entered departed",
    u4="road block column head first_movement end_movement oldest"
    " first_choice end_choice next_choice",
    f4="share lanes capacity hold sending free_time pool",
)
"""`block` and `column` locate its chain, and `head` the cell at its stop line, which passes at most
`capacity`. `share` is its part of its road's inflow. Each movement may keep `hold` vehicles there
before the whole group is blocked: one a lane if lanes are shared, as a vehicle that blocks a lane
is a whole one."""

MOVEMENT = record(
    u8="green",
    u4="group target first_rival end_rival",
    i4="home",
    f4="share priority passable held flow opens_at closed_at",
)
"""From a group to the road `target`, giving way to its rivals. `share` is its part of the group,
and `passable` the part of its capacity that no hold-up takes."""

_CHAIN_FIELDS = (
    "last_row",  # the row of the cell at which vehicles enter, counted from the stop line
    "ratio",  # v·dt / dx
    "wave",  # w·dt / dx
    "capacity",
    "most_space",  # (w·dt / dx) N, where one cell holds N when jammed
    "exits",  # 1 if every vehicle leaves the network at its end, else 0
    "lead",  # the seconds from its end to the signal whose detectors cover it
    "opens_at",  # when the first of its movements is or was let go
    "clock",  # the expected arrivals that must pass before the next random one
    "backlog",  # vehicles waiting outside the network
    "room",  # what the entry cell can receive in the coming second
    "inflow",  # from the junction behind, this second
    "outflow",  # to the stop line, this second
    "held",  # at the stop line
    "content",  # all its vehicles
    "stopped",  # in the last second; a vehicle at half speed counts as half
    *("near", "moving", "far"),  # as of the last `survey`
    *("delay", "waited", "presence", "started", "turned_in", "arrived"),  # sums since last cleared
    "suffered",  # the episode's `delay` and `waited`, with those of the roads behind an approach
)
CHAINS = np.dtype(
    [(name, np.float32, (LANES,)) for name in _CHAIN_FIELDS]
    + [("group", np.uint32, (LANES,))]
    + [(name, np.uint32) for name in ("first_row", "rows")]
    + [("pad", np.uint8, 56)],
    align=True,
)
"""A block of chains."""


class Network(NamedTuple):
    """The roads of a `TrafficState`, as the traffic model sees them."""

    cells: Array
    """float32 (rows · LANES,)."""
    chains: Array
    roads: Array
    """`ROAD` records. The last stands for the outside: the target of trips that end."""
    groups: Array
    """`GROUP` records: first those that end at a junction, then those that only exit."""
    movements: Array
    feeders: Array
    """uint32: the movements into each road."""
    rivals: Array
    """uint32: the movements to which each gives way."""
    wakes: Array
    """float32, in whole blocks: each movement's latest flow, which fades. Rivals give way to it."""
    busy_groups: Array
    busy_roads: Array
    """uint32: scratch lists of the groups that send, and the roads that receive, in one second."""
    choices: Array
    """uint8: at each fork in turn, the branch that each recorded vehicle takes."""
    approaches: int
    """How many groups end at a junction."""


@helper
def _top_up(network: Network, fork: Record, branches: Array, first: int, end: int) -> None:
    """Mix the next recorded vehicle into a fork's pool, and so into the shares of its branches.

    Turns thus follow the count of vehicles and not the clock, whatever a controller delays.
    """
    kept, others = fork.pool / (fork.pool + f32(1)), f32(0)
    for branch in each(branches, first, end):
        share = branch.share * kept
        branch.share = share if share > f32(_LEAST_SHARE) else f32(0)
        others += branch.share
    chosen: Record = branches[first + network.choices[fork.next_choice]]
    chosen.share += f32(1) - others
    fork.pool += f32(1)
    fork.next_choice += 1
    if fork.next_choice == fork.end_choice:
        fork.next_choice = fork.first_choice


@helper
def _limit(network: Network, group: Record, movement: Record, until: float) -> float:
    """Return the most that a movement may pass, for its green and the gaps among its rivals."""
    limit = group.capacity * min(max(until - movement.opens_at, f32(0)), movement.passable)
    opposing = f32(0)
    for rival in each(network.rivals, movement.first_rival, movement.end_rival):
        opposing += f32(network.wakes[rival])
    return limit * max(f32(1) - opposing * f32(1 / _GAPLESS_FLOW), f32(0))


@helper
def _offer(network: Network, group: Record, until: float, roads: int) -> int:
    """Set each movement's `flow` to what it would pass if the roads ahead were empty.

    This adds those roads to the `busy_roads`, and returns their new count.
    """
    chains, column = network.chains[group.block], group.column
    spare = group.capacity * min(until - chains.opens_at[column], f32(1))
    if chains.held[column] > 0:  # These go first.
        for m in range(group.first_movement, group.end_movement):
            movement = network.movements[m]
            movement.flow = min(movement.held, _limit(network, group, movement, until), spare)
            spare -= movement.flow
    group.sending = sending = min(network.cells[group.head] * chains.ratio[column], spare)
    while group.pool < sending:
        _top_up(network, group, network.movements, group.first_movement, group.end_movement)
    for m in range(group.first_movement, group.end_movement):
        movement = network.movements[m]
        ready = movement.flow + movement.share * sending
        if ready > 0:
            movement.flow = flow = min(ready, _limit(network, group, movement, until))
            road: Record = network.roads[movement.target]
            network.busy_roads[np.uint64(roads)] = movement.target
            roads += (road.wanted == 0) & (flow > 0)
            road.wanted += flow
    return roads


@kernel
def ration(
    movements: Annotated[Array, records("Traffic.build", "priority")],
    feeders: Annotated[Array, indices(lambda movements: len(movements))],
    supply: float,
) -> None:
    """Cut the `flow` of the movements listed in `feeders` until they add up to `supply`.

    Each gets supply in proportion to its `priority`, and what one cannot use goes to the others
    (Tampère, Corthout, Cattrysse and Immers, 2011).
    """
    level = f32(0)
    for _ in range(len(feeders)):
        spare, weight = f32(supply), f32(0)
        for m in each(feeders, 0, len(feeders)):
            movement: Record = movements[m]
            if movement.flow <= level * movement.priority:
                spare -= movement.flow
            else:
                weight += movement.priority
        if weight == 0 or spare <= level * weight:
            break
        level = spare / weight
    for m in each(feeders, 0, len(feeders)):
        movement = movements[m]
        movement.flow = min(movement.flow, level * movement.priority)


@helper
def _within(amount: float, share: float, room: float) -> float:
    """Cut `amount` until this share of it fits the room."""
    room = max(room, f32(0))
    return room / share if amount * share > room else amount


@helper
def _limit_inflow(network: Network, road: Record) -> None:
    """A road takes vehicles in order, so its fullest group sets the pace for all."""
    supply = road.wanted
    while road.pool < supply:
        _top_up(network, road, network.groups, road.first_group, road.end_group)
    for group in each(network.groups, road.first_group, road.end_group):
        supply = _within(supply, group.share, network.chains[group.block].room[group.column])
    if supply < road.wanted:
        ration(network.movements, network.feeders[road.first_feeder : road.end_feeder], supply)


@helper
def _transfer(network: Network, group: Record) -> None:
    """Advance the group, first in first out, as far as its most hindered movement lets it."""
    sending = group.sending
    for movement in each(network.movements, group.first_movement, group.end_movement):
        sending = _within(sending, movement.share, movement.flow + group.hold - movement.held)
    held = departed = f32(0)
    m = group.first_movement
    for movement in each(network.movements, group.first_movement, group.end_movement):
        ready = movement.held + movement.share * sending
        passed = min(movement.flow, ready)
        movement.held, movement.flow = ready - passed, 0
        network.wakes[m] = max(passed, network.wakes[m])
        network.roads[movement.target].inflow += passed
        held, departed, m = held + movement.held, departed + passed, m + np.uint32(1)
    chains = network.chains[group.block]
    chains.outflow[group.column], chains.held[group.column] = sending, held
    group.departed += departed
    group.pool -= sending


@helper
def _list_busy_groups(network: Network, until: float) -> int:
    """List the groups with a green and something at the stop line, and return their count."""
    count = 0
    for chains in network.chains:
        waiting = load(network.cells, chains.first_row) + load(chains.held, 0)
        waiting = if_less(load(chains.opens_at, 0), until, waiting, 0)
        busy = bits_less(_LEAST_VEHICLES, waiting - waiting * load(chains.exits, 0))
        while busy:
            network.busy_groups[np.uint64(count)] = chains.group[trailing_zeros(busy)]
            count, busy = count + 1, busy & (busy - 1)
    return count


@kernel
def cross_junctions(network: Network, now: float) -> float:
    """Set each chain's `outflow` and `inflow` in the second that starts `now`.

    Returns the vehicles whose trips end at a junction.
    """
    until, outside = f32(now + 1), network.roads[-1]
    outside.wanted, outside.inflow = 1, 0  # As if it were listed, so that it never is.
    groups, roads = _list_busy_groups(network, until), 0
    for g in network.busy_groups[:groups]:
        roads = _offer(network, network.groups[g], until, roads)
    for r in network.busy_roads[:roads]:
        road: Record = network.roads[r]
        if road.wanted > road.sure_supply:
            _limit_inflow(network, road)
    for block in range(len(network.wakes) // LANES):
        faded = load(network.wakes, block) * _WAKE - _LEAST_SHARE
        store(network.wakes, block, if_less(faded, 0, 0, faded))
    for g in network.busy_groups[:groups]:
        _transfer(network, network.groups[g])
    for r in network.busy_roads[:roads]:
        road = network.roads[r]
        for group in each(network.groups, road.first_group, road.end_group):
            network.chains[group.block].inflow[group.column] = group.share * road.inflow
        road.pool -= road.inflow
        road.wanted = road.inflow = 0
    return outside.inflow


@helper
def add_to(field: Array, amount: Vector) -> None:
    store(field, 0, load(field, 0) + amount)


@helper
def _sending(chains: Record, cell: Vector) -> Vector:
    """Return S = min(n·v·dt / dx, q·dt)."""
    return lesser(cell * load(chains.ratio, 0), load(chains.capacity, 0))


@helper
def space(chains: Record, cell: Vector) -> Vector:
    """Return (w·dt / dx)(N - n). A cell receives the lesser of this and q·dt."""
    return load(chains.most_space, 0) - cell * load(chains.wave, 0)


@helper
def _admit(chains: Record) -> Vector:
    """Take from the backlog what fits beside the junction's flow, and return all that enters."""
    inflow, backlog = load(chains.inflow, 0), load(chains.backlog, 0)
    spare = load(chains.room, 0) - inflow
    left = if_less(backlog, spare, 0, lesser(backlog - spare, backlog))
    store(chains.backlog, 0, left)
    add_to(chains.waited, left)
    add_to(chains.turned_in, inflow)
    store(chains.inflow, 0, broadcast(0))
    # This difference is exact, so however a long backlog rounds, no vehicle is lost.
    return inflow + (backlog - left) + _TRICKLE


@kernel
def move_cells(
    cells: Annotated[Array, vectors(lambda chains: (chains["first_row"] + chains["rows"]) * LANES)],
    chains: Record,
) -> None:
    """Move a block's flows one cell on, all from the old state, after `cross_junctions`."""
    first = chains.first_row
    cell = load(cells, first)
    leaving = load(chains.exits, 0) * _sending(chains, cell)
    # The junction's outflow comes off last, so that these rows need not wait for it.
    flow_out, content, moved = leaving, broadcast(0), broadcast(0)
    entering, entry, rows_left = _admit(chains), broadcast(0), load(chains.last_row, 0)
    last = first + chains.rows - 1
    for row in range(first, last + 1):
        behind = load(cells, min(row + 1, last))
        flow_in = lesser(_sending(chains, behind), space(chains, cell))
        # A chain meets its entry where no rows are left. The cells beyond it stay empty.
        updated = cell - flow_out + if_zero(rows_left, entering, flow_in)
        store(cells, row, updated)
        entry, flow_in = if_zero(rows_left, updated, entry), if_zero(rows_left, 0, flow_in)
        content, moved, cell, flow_out = content + cell, moved + flow_out, behind, flow_in
        rows_left -= 1
    outflow = load(chains.outflow, 0)
    store(chains.outflow, 0, broadcast(0))
    store(cells, first, load(cells, first) - outflow)
    entry -= if_zero(load(chains.last_row, 0), outflow, 0)

    room = lesser(space(chains, entry), load(chains.capacity, 0))
    store(chains.room, 0, if_less(room, 0, 0, room))
    content, moved = content + load(chains.held, 0), moved + outflow
    stopped = content - lesser(moved / load(chains.ratio, 0), content)
    store(chains.content, 0, content)
    store(chains.stopped, 0, stopped)
    add_to(chains.delay, stopped)
    add_to(chains.presence, content)
    add_to(chains.arrived, leaving)
