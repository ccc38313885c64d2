"""A whole vehicle at a stop line: its signal, those that it gives way to, and the room beyond."""

import numpy as np

from ..compiler.jit import Record, f32, helper, rarely, record
from ..compiler.short_loops import each
from .ctm import CLOSED, Network
from .lanes import (
    AT_RED,
    ENTERS,
    FLOWING,
    INWARD,
    JAMMED,
    LEAVES,
    NEVER,
    YIELDING,
    Lanes,
    choose,
    cruise,
    drive,
    follow,
    forget_holes,
    hindered,
    place_for,
    room_from,
    slot_at,
)

ACCOUNTS = record(
    f8="entries arrivals",
    i8="entered arrived",
    f4="longest_wait stretch lag",
    b1="is_settled",
)
"""How many have entered and arrived, and the sums of the times at which they did. Every
headway is longer by the factor `stretch`, and greens come `lag` late."""

# The gap that a driver needs shrinks, until after this many seconds it is the least.
_PATIENCE, _LEAST_GAP = 180.0, 1.5
# A queue that has stood this long in a junction is squeezed past, so that no jam is for ever.
_LONGEST_BLOCK = 60.0

LONGEST_NAP = 4.0
"""A driver who waits for room looks again this soon, as another lane may have some by then."""


@helper
def opens_at(network: Network, accounts: Record, link: Record) -> float:
    """Return when vehicles could or can move off along a link, or NEVER."""
    if not link.is_gated:
        return f32(-NEVER)
    movement = network.movements[link.movement]
    return movement.opens_at - link.early + accounts.lag if movement.passable else f32(NEVER)


@helper
def _narrowed(network: Network, lane: Record, link: Record, trip: Record) -> float:
    """Return when a vehicle may follow the last, if a hold-up takes a share of the capacity."""
    passable = network.movements[link.movement].passable
    headway = trip.headway + trip.spacing / lane.pace
    return lane.passed_at + headway / passable if passable < 1 else f32(-NEVER)


@helper
def _cannot_stop(network: Network, lane: Record, link: Record, trip: Record) -> bool:
    movement = network.movements[link.movement]
    stopping = lane.pace / (f32(2) * trip.braking) - trip.caution
    is_close = lane.due < movement.closed_at + stopping
    return (lane.state == FLOWING) & (movement.opens_at == CLOSED) & is_close


@helper
def _is_coming(roads: Lanes, link: int, opens: float, before: float) -> bool:
    """Return whether a vehicle will enter a link before this time. One that is held up will not."""
    lane = roads.lanes[roads.links[link].lane]
    if lane.state > AT_RED or max(lane.due, opens) >= before:
        return False
    end = lane.tail if lane.state == FLOWING else lane.head + np.uint32(1)
    for place in range(lane.head, min(end, lane.head + np.uint32(3))):
        slot = slot_at(roads, lane, place)
        if slot.link == link and slot.ready < before:
            return True
    return False


@helper
def _came_first(roads: Lanes, link: int, due: float) -> bool:
    lane = roads.lanes[roads.links[link].lane]
    return lane.due < due and lane.state != JAMMED and slot_at(roads, lane, lane.head).link == link


@helper
def _gap_from(
    roads: Lanes, network: Network, accounts: Record, lane: Record, time: float, until: float
) -> float:
    """Return when the rivals of a lane's first vehicle leave it a gap, or NEVER if not yet."""
    slot = slot_at(roads, lane, lane.head)
    link, trip = roads.links[slot.link], roads.trips[slot.trip]
    for rival in each(roads.rivals, link.first_rival, link.end_rival):
        time = max(time, roads.links[rival.link].cleared_at + rival.after)
    if time >= until:
        return f32(NEVER)
    pace = hindered(trip, lane.pace, time - lane.due, f32(0))
    needed, _ = drive(trip, pace, cruise(trip, link.speed)[1], link.length + trip.spacing)
    patience = f32(1) - (time - lane.due) * f32(1 / _PATIENCE)
    for rival in each(roads.rivals, link.first_rival, link.end_rival):
        opens = opens_at(network, accounts, roads.links[rival.link])
        before = time + max((needed + rival.before) * patience, f32(_LEAST_GAP))
        if rival.is_equal:
            if opens < until and _came_first(roads, rival.link, lane.due):
                return f32(NEVER)
        elif _is_coming(roads, rival.link, opens, before):
            return f32(NEVER)
    return time


@helper
def _hold_rivals(roads: Lanes, link: Record, time: float) -> None:
    """Rivals that stood while a vehicle set off across their way must let it clear, once."""
    for rival in each(roads.rivals, link.first_rival, link.end_rival):
        other = roads.links[rival.link]
        if roads.lanes[other.lane].state != FLOWING and other.blocked_until < time:
            other.blocked_until = link.cleared_at - rival.lead


@helper
def _is_moving(
    roads: Lanes, network: Network, accounts: Record, lane: Record, trip: Record, until: float
) -> bool:
    """Return whether a lane's last vehicle is under way, and its first has no reason to stop."""
    if lane.state != FLOWING or until < lane.started_at + trip.headway * lane.length / trip.spacing:
        return False
    if lane.head == lane.tail:
        return True
    link = roads.links[slot_at(roads, lane, lane.head).link]
    return opens_at(network, accounts, link) < max(lane.due, until) and link.blocked_until < until


@helper
def _is_full(lane: Record, link: Record) -> bool:
    return (lane.state != FLOWING) & (lane.load >= lane.length + link.spill)


@helper
def _find_room(
    roads: Lanes, network: Network, accounts: Record, slot: Record, time: float, until: float
) -> tuple[int, float]:
    """Return the link by which a vehicle will leave its next lane, and when that has room."""
    link, trip = roads.links[slot.link], roads.trips[slot.trip]
    onward = choose(roads, roads.steps[roads.routes[slot.onward]])
    lane = roads.lanes[roads.links[onward].lane]
    if link.is_bound & _is_full(roads.lanes[link.onto], link):
        return onward, until
    if link.kind == INWARD:
        if _is_full(lane, link):
            return onward, until
        onward, lane = link.then, roads.lanes[roads.links[link.then].lane]
    forget_holes(lane, time)
    room = max(lane.length + (f32(0) if link.kind == INWARD else link.spill), f32(0.1))
    if lane.taken >= room and _is_moving(roads, network, accounts, lane, trip, until):
        room = max(lane.length + link.length, room)
    return onward, room_from(roads, lane, room, until)


@helper
def _may_block(roads: Lanes, lane: Record, until: float) -> bool:
    is_inside = (lane.load > lane.length) | (roads.links[lane.entry].kind == INWARD)
    return is_inside & (until - lane.due < f32(_LONGEST_BLOCK))


@helper
def _wait(roads: Lanes, lane: Record, state: int, until: float) -> float:
    """Keep a lane's first vehicle at the line. A queue that then fills the lane blocks others."""
    lane.state, lane.tried_at = state, until
    entry, overflow = roads.links[lane.entry], lane.load - lane.length
    if _may_block(roads, lane, until):
        for block in each(roads.blocks, entry.first_block, entry.end_block):
            if overflow > block.beyond:
                blocked = roads.links[block.link]
                blocked.blocked_until = max(blocked.blocked_until, until + f32(1))
    return until


@helper
def _join(
    roads: Lanes, accounts: Record, slot: Record, onward: int, time: float, pace: float
) -> None:
    """Send a vehicle, which crosses its line at this time and pace, to the lane of a link."""
    link, trip, after = roads.links[slot.link], roads.trips[slot.trip], roads.links[onward]
    step = roads.steps[roads.routes[slot.onward]]
    lane, is_inward = roads.lanes[after.lane], link.kind == INWARD
    wanted, top = cruise(trip, link.speed)
    seconds, pace = drive(trip, pace, top, link.length)
    link.cleared_at = time + seconds + trip.spacing / (pace + f32(1))
    free = link.length / wanted

    metres = lane.length - (trip.start if link.kind == ENTERS else f32(0))
    metres = max(metres - (trip.finish if after.kind == LEAVES else f32(0)), f32(0))
    wanted, top = cruise(trip, lane.speed)
    driving, pace = drive(trip, pace, top, metres)
    final = min(pace, cruise(trip, after.approach)[1])
    seconds += driving + (pace - final) * (pace - final) / (f32(2) * trip.braking * top)
    free, spacing = free + metres / wanted, trip.spacing
    if rarely((step.dwell > 0) & (not is_inward)):
        seconds += step.dwell + f32(0.5) * (top / trip.braking + top / trip.acceleration)
        free, spacing = free + step.dwell, f32(0) if step.parks else spacing

    waited = time - slot.free_at if link.kind == ENTERS else f32(0)
    rider, next_step = slot.trip, slot.onward + np.uint32(not is_inward)
    place = place_for(roads, lane, time + seconds)
    joined = slot_at(roads, lane, place)
    joined.trip, joined.onward, joined.link, joined.waited = rider, next_step, onward, waited
    joined.ready, joined.free_at = time + seconds, time + free
    joined.pace, joined.spacing = max(final, min(trip.standing_pace, top)), spacing
    lane.tail, lane.entry = lane.tail + np.uint32(1), slot.link
    lane.load, lane.taken = lane.load + spacing, lane.taken + spacing
    roads.gates[after.lane] = 0
    if place == lane.head:
        roads.wake[after.lane] = follow(roads, lane, accounts.stretch, False)


@helper
def _leave(
    roads: Lanes, network: Network, accounts: Record, lane: Record, time: float, pace: float
) -> float:
    """Take a lane's first vehicle off it, and return when the next is due."""
    slot = slot_at(roads, lane, lane.head)
    link, trip = roads.links[slot.link], roads.trips[slot.trip]
    chains, lost = network.chains[lane.block], time - max(slot.free_at, lane.read_at)
    accounts.longest_wait = max(accounts.longest_wait, time - slot.free_at + slot.waited)
    lane.head, lane.passed_at, lane.passed_pace = lane.head + np.uint32(1), time, pace
    if link.kind == ENTERS:
        accounts.entered, accounts.entries = accounts.entered + 1, accounts.entries + time
        chains.waited[lane.column] += lost
    else:
        chains.delay[lane.column] += lost
        if lane.state != FLOWING:
            lane.started_at, lane.starter = time, lane.head
        lane.load -= slot.spacing
        lane.clear_at = slot.ready = (
            time + accounts.stretch * trip.headway * lane.length / trip.spacing
        )
    if lane.head == lane.tail:
        lane.due, lane.load, lane.state = NEVER, 0, FLOWING
        return f32(NEVER)
    return follow(roads, lane, accounts.stretch, link.kind == ENTERS)


@helper
def cross(roads: Lanes, network: Network, accounts: Record, n: int, until: float) -> float:
    """Pass a lane's first vehicle if it can go before `until`, and return when to look again."""
    lane, roads.gates[n] = roads.lanes[n], 0
    slot = slot_at(roads, lane, lane.head)
    link, trip = roads.links[slot.link], roads.trips[slot.trip]
    time = max(lane.due, lane.tried_at)
    if link.is_gated:
        opens = opens_at(network, accounts, link)
        if opens < until:
            time = max(time, opens, _narrowed(network, lane, link, trip))
        elif not _cannot_stop(network, lane, link, trip):
            roads.gates[n] = 0 if _may_block(roads, lane, until) else link.movement + 1
            return _wait(roads, lane, AT_RED, until)
    time = max(time, link.blocked_until)
    if time >= until:
        return _wait(roads, lane, JAMMED, until)

    onward = link.then
    if link.kind != LEAVES:
        onward, free_from = _find_room(roads, network, accounts, slot, time, until)
        time = max(time, free_from)
        if time >= until:
            _wait(roads, lane, JAMMED, until)
            lane.tried_at -= 1  # A lane that is looked at after this one may yet make room.
            return until if _may_block(roads, lane, until) else min(time, until + f32(LONGEST_NAP))
    if link.first_rival != link.end_rival:
        time = _gap_from(roads, network, accounts, lane, time, until)
        if time >= until:
            return _wait(roads, lane, YIELDING, until)

    pace = hindered(trip, lane.pace, time - lane.due, trip.standing_pace)
    if link.kind == LEAVES:
        accounts.arrived += 1
        accounts.arrivals += time
    else:
        _join(roads, accounts, slot, onward, time, pace)
        _hold_rivals(roads, link, time)
    return _leave(roads, network, accounts, lane, time, pace)
