"""Whole vehicles that queue lane by lane, and cost time only when they reach a stop line.

Each follows the one ahead a headway later and a spacing behind (Newell, 2002), which is the cell
model's kinematic wave without the cells. So it is enough to work out when a vehicle crosses each
line, and how fast. Lengths are in metres and times in seconds.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..compiler.jit import Array, Record, either, f32, helper, record
from ..compiler.short_loops import each

NEVER = np.inf
u32: Callable[[Any], int] = np.uint32  # type: ignore[assignment]

FLOWING, AT_RED, YIELDING, JAMMED = range(4)
"""What last became of a lane's first vehicle."""

LANE = record(
    u4="first mask origin hole head tail starter entry group block",
    f4="length speed load taken due pace tried_at passed_at passed_pace started_at"
    " read_at clear_at limit",
    u1="column state overtakes",
)
"""A ring of slots from `first`, counted from `origin`. `head` to `tail` are vehicles. Those from
`hole` have left, but the room that they freed has yet to reach the lane's start. `load` is the
metres that the vehicles fill, and `taken` adds the holes, until `clear_at`.

The last vehicle came by the link `entry`. The first is `due` at the line at `pace` m/s, and was
refused until `tried_at`. The queue last pulled away at `started_at`, led by the `starter`th
vehicle. A place to wait inside a junction is a lane too, and so is a queue outside the network."""

SLOT = record(u4="trip onward link", f4="ready pace free_at spacing waited")
"""A vehicle, which alone on its lane would be `ready` at the line at `pace`, and without any delay
at `free_at`. It will cross by `link` to the place `onward` in the routes. In a hole, `ready` is
when it frees."""

LINK = record(
    u4="lane onto movement then first_rival end_rival first_block end_block",
    f4="length speed approach spill early blocked_until cleared_at",
    u1="kind is_gated is_bound",
)
"""A way from the end of `lane` across a junction. Vehicles enter it at no more than `approach`.
`spill` is the metres of it that they will enter to join a standing queue. If it `is_gated`, its
`movement` can close; they move off `early`, as their own acceleration is the start-up loss. If it
`is_bound`, it leads to the lane `onto` alone, and vehicles must get into that to change lane."""

ONWARD, INWARD, ENTERS, LEAVES = range(4)
"""A link's `kind`. One that is INWARD leads to a place inside the junction, and `then` on."""

RIVAL = record(u4="link", f4="before after lead", b1="is_equal")
"""A link to give way to: one must be across `before` seconds ahead of its next vehicle, and start
`after` seconds behind its last. A rival that stood may start `lead` seconds before one is across.
Between equals, the first to come goes first."""

BLOCK = record(u4="link", f4="beyond")
"""A link that is blocked by a queue that stands more than `beyond` metres into the junction."""

STEP = record(u4="link first_other end_other", f4="dwell", b1="parks")
"""A road of a route: a link by which to leave it, any others, and the seconds to stop on it."""

TRIP = record(
    u4="first_step",
    f4="spacing headway acceleration braking top_speed speed_factor shortfall"
    " standing_pace caution held entry_headway entry_speed start finish",
)
"""A vehicle and its trip, as a scenario's `Detail` describes them."""

# Room that is freed at a lane's end travels back at no more than this many metres a second.
_FASTEST_WAVE = 15.0
# It takes at least this much time to gain by overtaking before a driver does.
_WORTH_OVERTAKING = 1.5


class Lanes(NamedTuple):
    lanes: Array
    wake: Array
    """float32, in whole blocks: when next to look at each lane's first vehicle."""
    gates: Array
    """uint32: for each lane, 1 more than the red movement that it only has to wait for, or 0."""
    slots: Array
    links: Array
    rivals: Array
    blocks: Array
    routes: Array
    """uint32: the steps of one route after another."""
    steps: Array
    others: Array
    """uint32: each step's other links."""
    trips: Array


@helper
def _index(lane: Record, count: int) -> int:
    return u32(lane.first + (u32(count - lane.origin) & lane.mask))


@helper
def slot_at(roads: Lanes, lane: Record, count: int) -> Record:
    return roads.slots[_index(lane, count)]


@helper
def cruise(trip: Record, limit: float) -> tuple[float, float]:
    """Return the speed that a driver wants under a limit, and the speed that they keep."""
    wanted = min(limit * trip.speed_factor, trip.top_speed)
    return wanted, max(wanted - trip.shortfall, f32(0.5) * wanted)


@helper
def drive(trip: Record, pace: float, top: float, metres: float) -> tuple[float, float]:
    """Return the seconds to cover a distance while gaining speed up to `top`, and the last pace."""
    pace, twice = min(pace, top), f32(2) * trip.acceleration
    final = min(math.sqrt(pace * pace + twice * metres), top)
    return (twice * metres + (final - pace) * (top + top - pace - final)) / (twice * top), final


@helper
def hindered(trip: Record, pace: float, seconds: float, least: float) -> float:
    """Return the pace left to a vehicle that had to lose so many seconds before the line."""
    return min(pace, max(pace - f32(2) * trip.braking * seconds, least))


@helper
def follow(roads: Lanes, lane: Record, stretch: float, is_outside: bool) -> float:
    """Set when a lane's first vehicle is due, behind the last to leave, and return that."""
    slot = slot_at(roads, lane, lane.head)
    trip, ahead = roads.trips[slot.trip], lane.passed_pace
    pace = min(math.sqrt(ahead * ahead + f32(2) * trip.acceleration * trip.spacing), slot.pace)
    headway = trip.headway + f32(2) * trip.spacing / (ahead + pace)
    headway = trip.entry_headway if is_outside else headway
    lane.due = due = max(slot.ready, lane.passed_at + stretch * headway)
    lane.pace = hindered(trip, slot.pace, due - slot.ready, pace)
    lane.state, lane.tried_at = FLOWING, -NEVER
    return due


@helper
def choose(roads: Lanes, step: Record) -> int:
    """Return the link, of those by which a step may be left, whose lane is emptiest."""
    chosen = step.link
    if step.first_other != step.end_other:
        least = roads.lanes[roads.links[chosen].lane].load
        for other in each(roads.others, step.first_other, step.end_other):
            load = roads.lanes[roads.links[other].lane].load
            chosen, least = u32(either(load < least, other, chosen)), min(load, least)
    return chosen


@helper
def forget_holes(lane: Record, time: float) -> None:
    """Once a lane has been empty for a while, start its ring afresh, where the cache has it."""
    is_clear = (lane.head == lane.tail) & (lane.clear_at <= time)
    lane.origin = either(is_clear, lane.tail, lane.origin)
    lane.hole = either(is_clear, lane.tail, lane.hole)
    lane.taken *= f32(not is_clear)


@helper
def room_from(roads: Lanes, lane: Record, room: float, until: float) -> float:
    """Return when a vehicle may enter a lane that holds `room` metres, at the earliest.

    One may as long as any room is left, so a lane shorter than a vehicle holds one. Only a time
    before `until` is a promise.
    """
    time = f32(-NEVER)
    while lane.taken >= room or lane.tail - lane.hole > lane.mask:
        hole = slot_at(roads, lane, lane.hole)
        if lane.hole == lane.head:
            return until + lane.length * f32(1 / _FASTEST_WAVE)
        if hole.ready >= until:
            return hole.ready
        lane.hole += 1
        lane.taken = lane.taken - hole.spacing if lane.hole != lane.head else lane.load
        time = max(time, hole.ready)
    return time


@helper
def place_for(roads: Lanes, lane: Record, ready: float) -> int:
    """Return a newcomer's place in a lane, after moving back those that it will overtake."""
    place = lane.tail
    while place != lane.head:
        ahead = slot_at(roads, lane, place - 1)
        if ahead.ready < ready + f32(_WORTH_OVERTAKING) or (ahead.spacing and not lane.overtakes):
            break
        roads.slots[_index(lane, place)] = ahead
        place = u32(place - 1)
    return place
