"""Finding a cheap point of a grid without trying them all."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from fastcritic.kernels.compiler.jit import Array

Option = dict[str, Any]
_Point = tuple[int, ...]


def search_grid(
    cost: Callable[[list[Option]], Array],
    grid: Mapping[str, Sequence[Any]],
    start: Mapping[str, Any],
    effort: Callable[[Option], float],
    budget: float,
) -> Option:
    """Return the cheapest option found. `cost` scores many at once.

    From `start`, it tries all values of one setting at a time, and each setting at least once.
    Once no such move helps, it moves two settings a step each. It stops when the `effort` of the
    options would pass the `budget`.
    """
    sizes = [len(values) for values in grid.values()]
    best = tuple(own.index(start[name]) if start[name] in own else 0 for name, own in grid.items())
    costs: dict[_Point, float] = {}

    def option(point: _Point) -> Option:
        return {name: values[n] for (name, values), n in zip(grid.items(), point, strict=True)}

    def moved(*changes: tuple[int, int]) -> _Point:
        return tuple(dict(changes).get(axis, n) for axis, n in enumerate(best))

    def try_out(points: Iterable[_Point], limit: float) -> bool:
        """Return whether one of those that fit within the limit is the new best."""
        nonlocal best
        new = [point for point in points if point not in costs]
        spent = itertools.accumulate(effort(option(point)) for point in [*costs, *new])
        new = new[: max(sum(total <= limit for total in spent) - len(costs), 0)]
        costs.update(zip(new, cost(list(map(option, new))) if new else (), strict=True))
        before, best = best, min([best, *new], key=costs.__getitem__)
        return best != before

    def sweep(limit: float) -> bool:
        lines = ([moved((axis, n)) for n in range(size)] for axis, size in enumerate(sizes))
        return sum(try_out(line, limit) for line in lines) > 0

    def diagonals() -> list[_Point]:
        steps = [
            [(axis, n) for n in (best[axis] - 1, best[axis] + 1) if 0 <= n < size]
            for axis, size in enumerate(sizes)
        ]
        pairs = itertools.combinations(steps, 2)
        return [moved(*changes) for pair in pairs for changes in itertools.product(*pair)]

    sweep(float("inf"))
    while sweep(budget) or try_out(diagonals(), budget):
        pass
    return option(best)
