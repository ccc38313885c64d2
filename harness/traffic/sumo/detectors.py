"""Reading SUMO's vehicles into the fields that the cell model's own detectors fill."""

from typing import Any, NamedTuple

import numpy as np

from fastcritic.kernels import TrafficState
from fastcritic.sims import Traffic

# Below this share of its road's speed a vehicle counts as partly stopped. Cells know no gradual
# start, so a vehicle that has pulled well away must not count.
_MOVING_SHARE = 0.5


class _Lane(NamedTuple):
    road: int
    group: int
    reach: float
    """The metres from its start to the end of its road."""
    speed: float


class SumoDetectors:
    """They know where each vehicle is and how fast it goes, but not where it will turn."""

    def __init__(self, sumo: Any, sim: Traffic) -> None:
        self._sumo, self._sim = sumo, sim
        self._lanes = _match_lanes(sumo, sim)
        roads, groups = sim.layout.roads, sim.layout.network.groups
        starts = np.flatnonzero(sim.timetable.starting.any(axis=0))
        self._entries = {roads[groups["road"][group]]: group for group in starts}
        self._seen: dict[str, tuple[int, float, float]] = {}
        """Each vehicle's road, its loss of time when it entered that, and its loss so far."""
        self._read_at = 0

    def read(self, state: TrafficState) -> None:
        """Bring the chains' readings, and the longest wait, up to the state's time."""
        vehicles, network, totals = self._sumo.vehicle, state.network, state.totals[0]
        rows, seen = [], {}
        for name in vehicles.getIDList():
            lane, loss = self._lanes.get(vehicles.getLaneID(name)), vehicles.getTimeLoss(name)
            road = lane.road if lane else -1
            was_on, at_entry, before = self._seen.get(name) or (
                road,
                -vehicles.getDepartDelay(name),
                0,
            )
            seen[name] = road, at_entry if road == was_on else before, loss
            if lane:
                away = (lane.reach - vehicles.getLanePosition(name)) / lane.speed
                pace = vehicles.getSpeed(name) / lane.speed
                rows.append((lane.group, away, pace, loss - before, loss - seen[name][1]))
        self._seen = seen

        group, away, pace, lost, wait = np.array(rows).reshape(-1, 5).T
        group, near_seconds = group.astype(int), self._sim.near
        away += self._sim.phasing.leads[group]
        moving, is_near = np.minimum(pace / _MOVING_SHARE, 1), away < near_seconds
        places = network.groups["block"], network.groups["column"]
        readings = {"near": is_near, "far": away < 2 * near_seconds, "moving": is_near * moving}
        for field, values in (readings | {"stopped": 1 - moving, "content": None}).items():
            network.chains[field][places] = np.bincount(group, values, len(network.groups))

        waited = np.zeros(len(network.groups))
        for road, entry in self._entries.items():
            waited[entry] = len(self._sumo.edge.getPendingVehicles(road))
        network.chains["waited"][places] += waited * (totals["time"] - self._read_at)
        network.chains["delay"][places] += np.bincount(group, lost, len(network.groups))
        totals["longest_wait"] = wait[group < network.approaches].max(
            initial=totals["longest_wait"]
        )
        self._read_at = totals["time"]


def _match_lanes(sumo: Any, sim: Traffic) -> dict[str, _Lane]:
    """Give each lane the group with its turns. A lane inside a junction starts the next road."""
    layout, lanes = sim.layout, {}
    for r, name in enumerate(layout.roads):
        road, speed = layout.network.roads[r], sim.scenario.road(name).speed / 3.6
        targets = {
            g: {
                target
                for _, target in layout.turns[group["first_movement"] : group["end_movement"]]
            }
            for g in range(road["first_group"], road["end_group"])
            for group in [layout.network.groups[g]]
        }
        for lane in (f"{name}_{n}" for n in range(sumo.edge.getLaneNumber(name))):
            own = {sumo.lane.getEdgeID(link[0]) for link in sumo.lane.getLinks(lane)}
            _, _, group = max((len(t & own), -len(t - own), g) for g, t in targets.items())
            lanes[lane] = _Lane(r, group, sumo.lane.getLength(lane), speed)
    for lane in sumo.lane.getIDList():
        links = sumo.lane.getLinks(lane) if lane.startswith(":") else ()
        if links and not links[0][0].startswith(":") and (onto := lanes.get(links[0][0])):
            lanes[lane] = onto._replace(reach=onto.reach + sumo.lane.getLength(lane))
    return lanes
