"""Joining a route's waypoints by the quickest ways between them."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import pairwise

from fastcritic.sims.traffic.roads.elements import Turn

Route = tuple[str, ...]

# The searches of one batch keep this many predecessors between them.
_BATCH_CELLS = 2**22


def join_waypoints(lists: Collection[Route], costs: Mapping[Turn, float]) -> dict[Route, Route]:
    """Return the whole route for each list of waypoints that has one, given each turn's cost."""
    gaps = {gap for points in lists for gap in pairwise(points) if gap not in costs}
    ways = _quickest({gap for gap in gaps if gap[0] != gap[1]}, costs) if gaps and costs else {}
    ways |= {turn: [turn[1]] for turn in costs} | {gap: [] for gap in gaps if gap[0] == gap[1]}
    return {
        points: (points[0], *(road for gap in pairwise(points) for road in ways[gap]))
        for points in lists
        if all(gap in ways for gap in pairwise(points))
    }


def _quickest(gaps: set[Turn], costs: Mapping[Turn, float]) -> dict[Turn, list[str]]:
    """Return the roads after the first, for each gap that can be bridged."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import dijkstra

    names = sorted({name for turn in (*costs, *gaps) for name in turn})
    number = {name: n for n, name in enumerate(names)}
    ends = [[number[turn[side]] for turn in costs] for side in (0, 1)]
    graph = csr_array((list(costs.values()), ends), (len(names), len(names)), float)
    targets = defaultdict(list)
    for source, target in gaps:
        targets[source].append(target)

    ways, sources, size = {}, list(targets), max(_BATCH_CELLS // len(names), 1)
    for first in range(0, len(sources), size):
        batch = sources[first : first + size]
        _, trees = dijkstra(graph, indices=[number[s] for s in batch], return_predecessors=True)
        for source, previous in zip(batch, trees, strict=True):
            for target in targets[source]:
                way, road = [], number[target]
                while previous[road] >= 0:
                    way.append(names[road])
                    road = previous[road]
                if way:
                    ways[source, target] = way[::-1]
    return ways
