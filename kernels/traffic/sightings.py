"""Filling the detectors from vehicles that another simulator moves."""

import numpy as np

from ..compiler.jit import Array, helper, record
from ..compiler.vectors import broadcast, store
from ..core.protocol import Exchange
from .ctm import Network
from .simulator import TrafficState, tell_agents

SEEN_LANE = record(i4="group road", f8="reach speed")
"""One of the other simulator's lanes: the `group` that stands for it, the metres from its start to
the end of its road, and that road's speed."""

TRACK = record(f8="at_entry loss", i4="road", b1="is_known")
"""One of its vehicles: its loss of time when it entered its road, and at the last census."""

# Below this share of its road's speed a vehicle counts as partly stopped. Cells know no gradual
# start, so a vehicle that has pulled well away must not count.
_MOVING_SHARE = 0.5


@helper
def sight_vehicles(
    sim: TrafficState, exchange: Exchange, lanes: Array, sightings: Array, now: int
) -> float:
    """Tell the agents of these vehicles, and return the sum of their rewards.

    `sightings` holds each vehicle's index in `lanes`, then each one's position, then each speed.
    """
    network, near_seconds, count = sim.network, sim.detectors.near_seconds, len(sightings) // 3
    for chains in network.chains:
        for field in chains.near, chains.far, chains.moving, chains.stopped, chains.content:
            store(field, 0, broadcast(0))
    for n in range(count):
        lane = lanes[np.int64(sightings[n])]
        group = network.groups[lane.group]
        chains, column = network.chains[group.block], group.column
        away = (lane.reach - sightings[count + n]) / lane.speed + chains.lead[column]
        moving = min(sightings[2 * count + n] / lane.speed / _MOVING_SHARE, 1.0)
        chains.near[column] += away < near_seconds
        chains.far[column] += away < 2 * near_seconds
        chains.moving[column] += moving * (away < near_seconds)
        chains.stopped[column] += 1 - moving
        chains.content[column] += 1
    sim.totals[0].time = now
    tell_agents(sim, exchange)
    reward = 0.0
    for agent in range(len(exchange.reward)):
        reward += exchange.reward[agent]
    return reward


@helper
def count_losses(
    network: Network, totals: Array, lanes: Array, tracks: Array, census: Array, count: int
) -> None:
    """Charge what each vehicle lost since the last census to the group that it is on.

    `census` holds the numbers of `count` vehicles, then each one's index in `lanes`, then each
    one's loss of time so far, and then how long each new one waited to set off.
    """
    longest, wait = totals[0].longest_wait, 3 * count
    for n in range(count):
        track, lane = tracks[np.int64(census[n])], lanes[np.int64(census[count + n])]
        loss = census[2 * count + n]
        if not track.is_known:
            track.is_known, track.at_entry, wait = True, -census[wait], wait + 1
        elif track.road != lane.road:
            track.at_entry = track.loss
        if lane.group < len(network.groups):
            group = network.groups[lane.group]
            network.chains[group.block].delay[group.column] += loss - track.loss
        if lane.group < network.approaches:
            longest = max(longest, loss - track.at_entry)
        track.road, track.loss = lane.road, loss
    totals[0].longest_wait = longest
