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
    hindered,
    place_for,
    room_from,
    slot_at,
    standing_pace,
)

ACCOUNTS = record(
    f8="entries arrivals",
    i8="entered arrived",
    f4="longest_wait stretch lag margin",
    b1="is_settled",
)
"""How many have entered and arrived, and the sums of the times at which they did. Every
headway is longer by the factor `stretch`, and a gap must leave `margin` seconds to spare."""

# A driver this many seconds from the line, for each second that it takes to brake, cannot stop.
_DILEMMA = 0.35
# The gap that a driver needs shrinks, until after this many seconds it is the least.
_PATIENCE, _LEAST_GAP = 180.0, 1.5
# A queue that has stood this long in a junction is squeezed past, so that no jam is for ever.
_LONGEST_BLOCK = 60.0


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
    braking_seconds = lane.pace / trip.braking
    is_close = lane.due < movement.closed_at + f32(_DILEMMA) * braking_seconds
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
    before = time + max((needed + accounts.margin) * patience, f32(_LEAST_GAP))
    for rival in each(roads.rivals, link.first_rival, link.end_rival):
        opens = opens_at(network, accounts, roads.links[rival.link])
        if rival.is_equal:
            if opens < until and _came_first(roads, rival.link, lane.due):
                return f32(NEVER)
        elif _is_coming(roads, rival.link, opens, before):
            return f32(NEVER)
    return time


@helper
def _is_full(roads: Lanes, link: int) -> bool:
    lane = roads.lanes[roads.links[link].lane]
    return lane.state != FLOWING and lane.load >= lane.length


@helper
def _wait(roads: Lanes, lane: Record, state: int, until: float) -> float:
    """Keep a lane's first vehicle at the line. A queue that then fills the lane blocks others."""
    lane.state, lane.tried_at = state, until
    entry, overflow = roads.links[lane.entry], lane.load - lane.length
    if (overflow > 0 or entry.kind == INWARD) and until - lane.due < f32(_LONGEST_BLOCK):
        for block in each(roads.blocks, entry.first_block, entry.end_block):
            if overflow > block.beyond:
                roads.links[block.link].blocked_until = until + f32(1)
    return until


@helper
def _join(
    roads: Lanes, accounts: Record, slot: Record, onward: int, time: float, pace: float
) -> None:
    """Send a vehicle, which crosses its line at this time and pace, to the lane of a link."""
    link, trip, step = roads.links[slot.link], roads.trips[slot.trip], roads.steps[slot.step]
    after = roads.links[onward]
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
    rider, next_step = slot.trip, slot.step + np.uint32(not is_inward)
    place = place_for(roads, lane, time + seconds)
    joined = slot_at(roads, lane, place)
    joined.trip, joined.step, joined.link, joined.waited = rider, next_step, onward, waited
    joined.ready, joined.free_at = time + seconds, time + free
    joined.pace, joined.spacing = max(final, standing_pace(trip)), spacing
    lane.tail, lane.entry = lane.tail + np.uint32(1), slot.link
    lane.load, lane.taken = lane.load + spacing, lane.taken + spacing
    if place == lane.head:
        roads.wake[after.lane] = follow(roads, lane, accounts.stretch)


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
    stretch = accounts.stretch
    if link.kind == ENTERS:
        accounts.entered, accounts.entries = accounts.entered + 1, accounts.entries + time
        chains.waited[lane.column] += lost
        stretch = f32(0)
    else:
        chains.delay[lane.column] += lost
        if lane.state != FLOWING:
            lane.started_at, lane.starter = time, lane.head
        lane.load -= slot.spacing
        slot.ready = time + stretch * trip.headway * lane.length / trip.spacing
    if lane.head == lane.tail:
        lane.due, lane.load, lane.state = NEVER, 0, FLOWING
        return f32(NEVER)
    return follow(roads, lane, stretch)


@helper
def cross(roads: Lanes, network: Network, accounts: Record, lane: Record, until: float) -> float:
    """Pass a lane's first vehicle if it can go before `until`, and return when to look again."""
    slot = slot_at(roads, lane, lane.head)
    link, trip = roads.links[slot.link], roads.trips[slot.trip]
    time = max(lane.due, lane.tried_at)
    if link.is_gated:
        opens = opens_at(network, accounts, link)
        if opens < until:
            time = max(time, opens, _narrowed(network, lane, link, trip))
        elif not _cannot_stop(network, lane, link, trip):
            return _wait(roads, lane, AT_RED, until)
    time = max(time, link.blocked_until)
    if time >= until:
        return _wait(roads, lane, JAMMED, until)

    onward = link.then
    if link.kind != LEAVES:
        step = roads.steps[slot.step]
        onward = link.then if link.kind == INWARD else choose(roads, step)
        beyond = roads.lanes[roads.links[onward].lane]
        inside = link.length if beyond.state == FLOWING else link.spill
        time = max(time, room_from(roads, beyond, max(beyond.length + inside, f32(0.1)), until))
        if time >= until or (link.kind == INWARD and _is_full(roads, choose(roads, step))):
            return _wait(roads, lane, JAMMED, until)
    if link.first_rival != link.end_rival:
        time = _gap_from(roads, network, accounts, lane, time, until)
        if time >= until:
            return _wait(roads, lane, YIELDING, until)

    pace = hindered(trip, lane.pace, time - lane.due, standing_pace(trip))
    if link.kind == LEAVES:
        accounts.arrived += 1
        accounts.arrivals += time
    else:
        _join(roads, accounts, slot, onward, time, pace)
    return _leave(roads, network, accounts, lane, time, pace)
