"""Joining a route's waypoints by the quickest ways between them."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise

from fastcritic.sims.traffic.roads.scenario import Turn

Route = tuple[str, ...]

# The searches of one batch keep this many predecessors between them.
_BATCH_CELLS = 2**22


def join_waypoints(owners: Mapping[Route, str], costs: Mapping[Turn, float]) -> dict[Route, Route]:
    """Return the whole route for each list of waypoints, given what each turn and its road cost.

    A route that cannot be driven is refused under the name of its owner.
    """
    gaps = {gap for points in owners for gap in pairwise(points) if gap not in costs}
    ways = _quickest({gap for gap in gaps if gap[0] != gap[1]}, costs) if gaps else {}
    routes = {}
    for points, owner in owners.items():
        route = [points[0]]
        for gap in pairwise(points):
            if gap in costs:
                route.append(gap[1])
            elif gap in ways:
                route += ways[gap]
            elif gap[0] != gap[1]:
                raise ValueError(f"{owner}: no way leads from {gap[0]!r} to {gap[1]!r}")
        routes[points] = tuple(route)
    return routes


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
