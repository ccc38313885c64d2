"""Traffic as whole vehicles: their departures, each second's crossings, and what detectors read."""

from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, Record, f32, helper, record, trailing_zeros
from ..compiler.short_loops import each
from ..compiler.vectors import LANES, bits_less, broadcast, load, store
from ..core.rng import uniform
from .crossing import LONGEST_NAP, cross
from .ctm import CLOSED, Network
from .detectors import Detectors
from .flow import RANDOM, STEADY, advance, empty, exponential, is_detected, read, settle, slow
from .lanes import FLOWING, INWARD, NEVER, Lanes, follow, slot_at

SCANNED = 4 * LANES
"""Lanes are scanned this many at a time."""

BATCH = record(u4="lane first end", f4="start seconds")
"""The recorded departures of one period, `first` to `end`, from one queue outside the network."""

DEPARTURE = record(u4="trip", f4="time")

# An actuated signal's loops lie this many seconds before its lines, and take this long to pass.
_LOOP_SECONDS, _PASSING = 2.0, 0.5
# The top bit of its multiples flips with no short period (Knuth's multiplicative hash).
_GOLDEN = 0x9E3779B1


class Fleet(NamedTuple):
    roads: Lanes
    """The lanes that signals watch come first, then the rest, and last the queues outside."""
    group_starts: Array
    """uint32: where the watched lanes of each group start."""
    accounts: Array
    """One `ACCOUNTS` record."""
    batches: Array
    """`BATCH` records, each queue's in order of time."""
    departures: Array
    due_lanes: Array
    """uint32: scratch space."""
    watched: int
    first_outside: int
    scale: float


@helper
def _list_lanes(fleet: Fleet, first: int, end: int, before: float) -> int:
    """List the lanes in a range that wake before this time, and return their count."""
    count, wake = 0, fleet.roads.wake
    for start in range(first - first % SCANNED, end, SCANNED):
        block, found = start // LANES, 0
        for part in range(SCANNED // LANES):
            found |= bits_less(load(wake, block + part), before) << (part * LANES)
        while found:
            lane = start + trailing_zeros(found)
            fleet.due_lanes[np.uint64(count)] = lane
            count, found = count + ((first <= lane) & (lane < end)), found & (found - 1)
    return count


@helper
def _drop_red(fleet: Fleet, network: Network, listed: int) -> int:
    """Drop from the list, without a branch, lanes that still wait at a red. Return its length."""
    count = 0
    for n in each(fleet.due_lanes, 0, listed):
        gate = fleet.roads.gates[n]
        movement = network.movements[np.uint32(gate - (gate > 0))]
        fleet.due_lanes[np.uint64(count)] = n
        count += (gate == 0) | (movement.opens_at != CLOSED)
    return count


@advance.register(Fleet)
@helper
def _advance(
    fleet: Fleet, network: Network, conditions: Record, totals: Record, rng: Array
) -> None:
    roads, accounts, until = fleet.roads, fleet.accounts[0], f32(totals.time + 1)
    count, accounts.is_settled = _list_lanes(fleet, 0, len(roads.lanes), until), False
    count = _drop_red(fleet, network, count)
    # The order often turns about, so that lanes take turns at scarce room.
    place, stride = (0, 1) if totals.time * _GOLDEN >> 31 & 1 else (count - 1, -1)
    for _ in range(count):
        n = fleet.due_lanes[np.uint64(place)]
        while roads.wake[n] < until:
            roads.wake[n] = cross(roads, network, accounts, n, until)
        place += stride


@slow.register(Fleet)
@helper
def _slow(fleet: Fleet, network: Network, group: int, factor: float) -> None:
    for lane in each(fleet.roads.lanes, 0, fleet.first_outside):
        if lane.group == group:
            lane.speed = factor * lane.limit


@is_detected.register(Fleet)
@helper
def _is_detected(fleet: Fleet, network: Network, group: int, gap: float, now: int) -> bool:
    """A loop before the line sees the vehicles that pass it, and a queue that reaches it."""
    for lane in each(fleet.roads.lanes, fleet.group_starts[group], fleet.group_starts[group + 1]):
        lead = min(_LOOP_SECONDS, lane.length / lane.speed)
        crosses = lane.due if lane.state == FLOWING else NEVER
        is_covered = lane.due < now + lead and lane.load > lead * lane.speed
        if is_covered or crosses < now + lead or lane.passed_at + _PASSING - lead > now - gap:
            return True
    return False


@helper
def _survey(roads: Lanes, network: Network, lane: Record, near_seconds: float, now: float) -> None:
    """Add a lane's vehicles to its chain's readings, and their delay since it was last read.

    A vehicle stands once it meets the queue, unless the wave that started the queue has reached
    it and the wave that stopped it again has not.
    """
    chains, column = network.chains[lane.block], lane.column
    reach = near_seconds - chains.lead[column]
    trip = roads.trips[slot_at(roads, lane, lane.head).trip]
    is_flowing, each_metre = lane.state == FLOWING, f32(1) / lane.speed
    gone = f32(lane.head - lane.starter + 1)
    queue = gone * trip.spacing * each_metre if is_flowing else f32(0)
    crosses = lane.due - now if is_flowing else f32(NEVER)
    wave, started = trip.headway, now - lane.started_at - gone * trip.headway
    halted = f32(-NEVER) if is_flowing else now - lane.passed_at
    near = far = moving = stopped = delay = f32(0)
    for place in range(lane.head, lane.tail):
        slot = slot_at(roads, lane, place)
        free, spacing = slot.ready - now, slot.spacing * each_metre
        away = max(free, min(queue, crosses))
        stands = f32((free <= queue) & ((wave > started) | (wave <= halted)))
        near, far = near + f32(away < reach), far + f32(away < reach + near_seconds)
        moving, stopped = moving + f32(away < reach) * (f32(1) - stands), stopped + stands
        delay += max(now - max(slot.free_at, lane.read_at), f32(0))
        queue, wave = queue + spacing, wave + trip.headway
        crosses = max(crosses, free) + (trip.headway + spacing)
    chains.near[column] += near
    chains.far[column] += far
    chains.moving[column] += moving
    chains.stopped[column] += stopped
    chains.content[column] += f32(lane.tail - lane.head)
    chains.delay[column] += delay
    lane.read_at = now


@helper
def _count_waiting(roads: Lanes, network: Network, queue: Record, now: float) -> None:
    """Add the wait outside since a queue was last read. Those up to its `starter` were due then."""
    due = max(queue.starter, queue.head)
    waited = f32(due - queue.head) * (now - queue.read_at)
    while due < queue.tail and slot_at(roads, queue, due).free_at < now:
        waited, due = waited + now - slot_at(roads, queue, due).free_at, due + np.uint32(1)
    network.chains[queue.block].waited[queue.column] += waited
    queue.starter, queue.read_at = due, now


@read.register(Fleet)
@helper
def _read(
    fleet: Fleet, network: Network, detectors: Detectors, time: int, is_watched: bool
) -> None:
    roads, near_seconds, now = fleet.roads, f32(detectors.near_seconds), f32(time)
    for chains in network.chains:
        for field in chains.near, chains.far, chains.moving, chains.stopped, chains.content:
            store(field, 0, broadcast(0))
    for n in each(fleet.due_lanes, 0, _list_lanes(fleet, 0, fleet.watched, f32(NEVER))):
        _survey(roads, network, roads.lanes[n], near_seconds, now)
    for g in range(len(detectors.loops.zones)):
        network.groups[g].departed = 0
        for lane in each(roads.lanes, fleet.group_starts[g], fleet.group_starts[g + 1]):
            network.groups[g].departed += lane.head
    late = _list_lanes(fleet, fleet.first_outside, len(roads.lanes), now + f32(LONGEST_NAP + 0.5))
    for n in each(fleet.due_lanes, 0, late):
        _count_waiting(roads, network, roads.lanes[n], now)


@settle.register(Fleet)
@helper
def _settle(fleet: Fleet, network: Network, totals: Record) -> None:
    roads, accounts, now = fleet.roads, fleet.accounts[0], totals.time
    if accounts.is_settled:
        return
    longest, waiting, accounts.is_settled = accounts.longest_wait, 0, True
    for group in network.groups:
        group.entered = group.departed = 0
    for n in range(len(roads.lanes)):
        lane, is_outside = roads.lanes[n], n >= fleet.first_outside
        for place in range(lane.head, lane.tail):
            slot = slot_at(roads, lane, place)
            longest = max(longest, now - slot.free_at + slot.waited)
            waiting += is_outside and slot.free_at < now
            lost = max(now - max(slot.free_at, lane.read_at), 0)
            totals.outside_delay += lost * is_outside
            totals.road_delay += lost * (not is_outside)
        if not is_outside and roads.links[lane.entry].kind != INWARD:
            network.groups[lane.group].entered += lane.tail
            network.groups[lane.group].departed += lane.head
        lane.read_at = now
    totals.demanded, totals.arrived = accounts.entered + waiting, accounts.arrived
    driving = accounts.entered - accounts.arrived
    totals.presence = driving * now + accounts.arrivals - accounts.entries
    totals.longest_wait = longest


@helper
def _depart(fleet: Fleet, batch: Record, departure: Record, time: float) -> None:
    roads, queue = fleet.roads, fleet.roads.lanes[batch.lane]
    if queue.tail <= queue.mask:
        slot, trip = slot_at(roads, queue, queue.tail), roads.trips[departure.trip]
        slot.trip, slot.onward, slot.link = departure.trip, trip.first_step, queue.entry
        slot.ready, slot.free_at = time + trip.held, time
        slot.pace, slot.spacing, slot.waited = max(trip.entry_speed, trip.standing_pace), 0, 0
        queue.tail += 1


@helper
def _draw_departures(fleet: Fleet, conditions: Record, rng: Array) -> None:
    """Queue the whole episode's vehicles outside, so that they are the same under any control."""
    scale, owed = fleet.scale * conditions.demand, 0.5
    for batch in fleet.batches:
        recorded = np.int64(batch.end - batch.first)
        if conditions.arrivals == RANDOM:
            share = exponential(rng) / (scale * recorded)
            while share < 1:
                departure = fleet.departures[batch.first + int(uniform(rng, 0.0, 1.0) * recorded)]
                _depart(fleet, batch, departure, batch.start + share * batch.seconds)
                share += exponential(rng) / (scale * recorded)
            continue
        for n in range(recorded):
            departure, owed = fleet.departures[batch.first + n], owed + scale
            even = batch.start + n * batch.seconds / recorded
            while owed >= 1:
                time = even if conditions.arrivals == STEADY else departure.time
                _depart(fleet, batch, departure, time)
                owed -= 1


@empty.register(Fleet)
@helper
def _empty(fleet: Fleet, network: Network, conditions: Record, rng: Array) -> None:
    roads, accounts = fleet.roads, fleet.accounts[0]
    accounts.entered, accounts.arrived, accounts.is_settled = 0, 0, True
    accounts.entries = accounts.arrivals = accounts.longest_wait = 0
    accounts.stretch, accounts.lag = 1 / conditions.capacity, conditions.lag
    for link in roads.links:
        link.blocked_until = link.cleared_at = -NEVER
    for lane in roads.lanes:
        lane.origin = lane.hole = lane.head = lane.tail = lane.starter = lane.state = FLOWING
        lane.load = lane.taken = lane.passed_pace = lane.read_at = lane.clear_at = 0
        lane.passed_at, lane.started_at, lane.due = -NEVER, -NEVER, NEVER
    _draw_departures(fleet, conditions, rng)
    for n in range(len(roads.lanes)):
        lane, roads.gates[n] = roads.lanes[n], 0
        roads.wake[n] = follow(roads, lane, accounts.stretch, True) if lane.tail else NEVER
