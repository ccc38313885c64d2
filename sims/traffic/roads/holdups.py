"""A scenario's hold-ups, as the changes that they make to its movements and groups in time."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from fastcritic.kernels.compiler.jit import Array
from fastcritic.kernels.traffic.holdups import HOLDUP, NARROWS, SLOWS
from fastcritic.sims.traffic.roads.elements import LONGEST_RUN
from fastcritic.sims.traffic.roads.layout import lay_out
from fastcritic.sims.traffic.roads.scenario import Holdup, Scenario


def list_holdups(scenario: Scenario) -> Array:
    """Return `HOLDUP` records in order of time. Where hold-ups overlap, the worst counts."""
    layout, changes = scenario.derived(lay_out), []
    for m, (source, target) in enumerate(layout.turns):
        if factors := [
            (holdup, 1 - holdup.share)
            for holdup in scenario.roads[source].holdups
            if holdup.speed is None and (target in holdup.turns or not holdup.turns)
        ]:
            changes += [(second, NARROWS, m, factor) for second, factor in _least(factors)]
    for g, r in enumerate(layout.network.groups["road"].tolist()):
        road = scenario.road(layout.roads[r])
        if factors := [(h, h.speed / road.speed) for h in road.holdups if h.speed]:
            changes += [(second, SLOWS, g, factor) for second, factor in _least(factors)]
    return np.array(sorted(changes), HOLDUP)


def _least(factors: list[tuple[Holdup, float]]) -> Iterator[tuple[int, float]]:
    """Yield second 0 and each at which one starts or ends, with the least factor from then on."""
    steps: dict[int, Counter[float]] = {0: Counter()}
    for holdup, factor in factors:
        for start, end in holdup.during or [(0, LONGEST_RUN)]:
            steps.setdefault(round(start), Counter())[factor] += 1
            steps.setdefault(round(end), Counter())[factor] -= 1
    in_force: Counter[float] = Counter()
    for second in sorted(steps):
        in_force += steps[second]
        yield second, min(in_force, default=1.0)
