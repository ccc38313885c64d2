"""A scenario's lanes and links, as the records through which whole vehicles drive."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from fastcritic.kernels.compiler.jit import Array
from fastcritic.kernels.traffic import lanes as kernel
from fastcritic.kernels.traffic.lanes import BLOCK, INWARD, LANE, LEAVES, LINK, ONWARD, RIVAL
from fastcritic.sims.traffic.roads.detail import Detail, Link
from fastcritic.sims.traffic.roads.elements import Turn
from fastcritic.sims.traffic.roads.layout import OUTSIDE, lay_out, movements_by_turn, set_ranges
from fastcritic.sims.traffic.roads.scenario import Scenario

# Two ways from one lane have parted after this many metres.
_PARTING = 8.0
# A queue's last vehicle may count this many metres into a junction, and be in nobody's way.
_OVERHANG = 3.0
# About the gap that a driver needs. Rivals are not seen before they are on their last lane.
_GAP_SECONDS = 5.0
# One who joins a lane behind a rival needs this share of the time that they would need ahead of it.
_AFTER = 0.7
# The seconds from standing at the line to reaching the way of another.
_LEAD = 1.5
_FAST = 1e3


class Wiring:
    """The first lanes and links are the detail's own. Those added have what they lack."""

    def __init__(self, scenario: Scenario, detail: Detail, spacing: float) -> None:
        self._scenario, self._detail, self._spacing = scenario, detail, spacing
        self._layout = scenario.derived(lay_out)
        self._movements = movements_by_turn(self._layout.turns)
        self.lanes_of: defaultdict[str, list[int]] = defaultdict(list)
        for n, lane in enumerate(detail.lanes):
            self.lanes_of[lane.road].append(n)
        self.links_of: defaultdict[Turn, list[int]] = defaultdict(list)
        self._ways: Counter[tuple[int, str]] = Counter()
        targets = defaultdict(set)
        for n, link in enumerate(detail.links):
            self.links_of[self._turn(link)].append(n)
            targets[link.lane].add(target := self._turn(link)[1])
            self._ways[link.lane, target] += len(link.onto)
        road_numbers = {name: r for r, name in enumerate(self._layout.roads)}
        self.lanes = [
            {"length": lane.length, "limit": lane.speed, "overtakes": lane.overtakes}
            | {"group": self._group(road_numbers[lane.road], targets[n])}
            for n, lane in enumerate(detail.lanes)
        ]
        self.links = [self._whole(link) for link in detail.links]
        self._rivals: dict[int, list[tuple[int, float, float, float, bool]]] = {}
        self._blocks: dict[int, list[tuple[int, float]]] = {}
        self._last_parts = [self._divide(n, link) for n, link in enumerate(detail.links)]
        self._exits: dict[int, int] = {}
        self._find_conflicts()

    def add_link(self, lane: int, kind: int, **fields: Any) -> int:
        self.links.append({"lane": lane, "kind": kind, "speed": _FAST, "approach": _FAST} | fields)
        return len(self.links) - 1

    def exit_from(self, lane: int) -> int:
        if lane not in self._exits:
            self._exits[lane] = self.add_link(lane, LEAVES)
        return self._exits[lane]

    def add_queue(self, beside: int) -> int:
        """Return a new queue outside the network, whose waits count as this lane's."""
        entry = self.add_link(len(self.lanes), kernel.ENTERS, spill=-self._spacing / 2)
        self.lanes.append({"group": self.lanes[beside]["group"], "limit": _FAST, "entry": entry})
        return len(self.lanes) - 1

    def records(self) -> tuple[Array, Array, Array, Array]:
        """Return the lanes, links, rivals and blocks."""
        lanes, links = _records(self.lanes, LANE), _records(self.links, LINK)
        groups = self._layout.network.groups[lanes["group"]]
        lanes["block"], lanes["column"], lanes["speed"] = (
            groups["block"],
            groups["column"],
            lanes["limit"],
        )
        lists = []
        for name, listed, dtype in ("rival", self._rivals, RIVAL), ("block", self._blocks, BLOCK):
            own = [listed.get(n, ()) for n in range(len(links))]
            set_ranges(links, name, np.array(list(map(len, own)), int))
            lists.append(np.array([item for items in own for item in items], dtype))
        return lanes, links, lists[0], lists[1]

    def _turn(self, link: Link) -> Turn:
        return self._detail.lanes[link.lane].road, self._detail.lanes[link.onto[0]].road

    def _group(self, r: int, targets: set[str]) -> int:
        """Return the group of a road whose turns are most like these."""
        network, road = self._layout.network, self._layout.network.roads[r]

        def likeness(g: int) -> tuple[int, int]:
            first, end = network.groups[g][["first_movement", "end_movement"]].item()
            own = {target for _, target in self._layout.turns[first:end]} - {OUTSIDE}
            return len(own & targets), -len(own - targets)

        groups = range(road["first_group"], road["end_group"])
        return max(groups, key=likeness) if len(groups) > 1 else groups[0]

    def _whole(self, link: Link) -> dict[str, Any]:
        source, target = self._turn(link)
        road, movements = self._scenario.roads[source], self._movements.get((source, target))
        if not movements:
            raise ValueError(f"detail: {source!r} has a link onto {target!r}, and no such turn")
        signal = self._layout.signals.get(road.end or "")
        slowest = min(link.speed, self._detail.lanes[link.onto[0]].speed)
        gives_way_here = link.approach is not None and not link.waits_at
        return {
            "lane": link.lane,
            "onto": link.onto[0],
            "is_bound": self._ways[link.lane, target] == 1,
            "kind": ONWARD,
            "movement": movements[0],
            "is_gated": bool(signal or road.holdups),
            "early": signal.startup if signal else 0,
            "length": link.length,
            "speed": link.speed,
            "approach": min(slowest, max(link.approach or 0, 0.1)) if gives_way_here else slowest,
            "spill": -self._spacing * 2 / 3
            if link.keeps_clear
            else link.length - self._spacing / 2,
        }

    def _divide(self, n: int, link: Link) -> int:
        """Cut a link in two where drivers wait inside the junction, and return its last part."""
        if not link.waits_at:
            return n
        whole, approach = self.links[n], _FAST if link.approach is None else link.approach
        group = self.lanes[link.lane]["group"]
        self.lanes.append({"length": link.waits_at, "limit": link.speed, "group": group})
        rest = {"length": max(link.length - link.waits_at, 0), "speed": link.speed}
        rest |= {"approach": max(min(approach, link.speed), 0.1)}
        rest |= {name: whole[name] for name in ("spill", "onto", "is_bound")}
        last = self.add_link(len(self.lanes) - 1, ONWARD, **rest)
        whole |= {"kind": INWARD, "then": last, "length": 0}
        return last

    def _find_conflicts(self) -> None:
        links, siblings = self._detail.links, defaultdict(list)
        for n, link in enumerate(links):
            siblings[link.lane].append(n)
        for n, link in enumerate(links):
            last = self._last_parts[n]
            self._rivals[last] = [self._rival(n, other) for other in link.yields]
            behind = [other for other in siblings[link.lane] if other != n]
            self._blocks[last] = [(other, _OVERHANG) for other in link.crosses] + [
                (other, max(self.links[last]["length"] - _PARTING, 0) + _OVERHANG)
                for other in behind
            ]
            if last != n:
                self._blocks[n] = [(other, _OVERHANG - _PARTING) for other in behind]

    def _rival(self, n: int, other: int) -> tuple[int, float, float, float, bool]:
        """A gap that cannot be seen coming is as long if it is left after the rival."""
        link, rival = self._detail.links[n], self._detail.links[other]
        if n in rival.yields:
            return self._last_parts[other], 0, 0, np.inf, True
        lane = self._detail.lanes[rival.lane]
        unseen = max(_GAP_SECONDS - 1 - lane.length / lane.speed, 0)
        merging = 0 if set(link.onto).isdisjoint(rival.onto) else self._detail.merging
        return other, self._detail.margin + merging, unseen + merging * _AFTER, _LEAD, False


def _records(rows: list[dict[str, Any]], dtype: np.dtype) -> Array:
    records = np.zeros(len(rows), dtype)
    for name in set().union(*rows):
        records[name] = [row.get(name, 0) for row in rows]
    return records
