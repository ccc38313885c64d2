"""Where the traffic is, in cells, whichever model moves it. Pictures are drawn from this."""

import numpy as np

from fastcritic.kernels import LANES, TrafficState
from fastcritic.kernels.traffic.ctm import Network
from fastcritic.kernels.traffic.fleet import Fleet
from fastcritic.kernels.traffic.lanes import INWARD
from fastcritic.sims.traffic.roads.layout import of_groups
from fastcritic.sims.traffic.roads.timetable import places


def in_cells(state: TrafficState) -> Network:
    """Return the network with its `cells`, its chains' `backlog` and its groups' `entered`."""
    network, fleet, now = state.network, state.flow, state.totals[0]["time"]
    if not isinstance(fleet, Fleet):
        return network
    lanes, chains, groups = fleet.roads.lanes, network.chains.copy(), network.groups.copy()
    counts = (lanes["tail"] - lanes["head"]).astype(int)
    owner, rank = places(counts)
    lane = lanes[owner]
    slots = fleet.roads.slots[lane["first"] + ((lane["head"] + rank) & lane["mask"])]
    is_outside = owner >= fleet.first_outside

    backlog = np.bincount(lane["group"], is_outside & (slots["free_at"] < now), len(groups))
    chains["backlog"][groups["block"], groups["column"]] = backlog
    roads = lanes[: fleet.first_outside]
    entered = roads["tail"] * (fleet.roads.links["kind"][roads["entry"]] != INWARD)
    groups["entered"] = np.bincount(roads["group"], entered, len(groups)) + backlog

    filled = slots["spacing"].cumsum(dtype=float)
    queue = filled - (filled - slots["spacing"])[np.arange(len(rank)) - rank] - slots["spacing"] / 2
    away = np.maximum((slots["ready"] - now) * lane["speed"], queue) / np.maximum(lane["length"], 1)
    own = groups[lane["group"]]
    last_row = of_groups(chains, "last_row", own)
    cell = own["head"] + LANES * np.minimum(away * (last_row + 1), last_row).astype(int)
    cells = np.bincount(cell, ~is_outside, len(network.cells))
    return network._replace(cells=cells, chains=chains, groups=groups)
