"""A seed's checkpoint, which falls between two of its episodes."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fastcritic.kernels.compiler.jit import Array
from fastcritic.storage.format import BEST, CHOICE, DIVERGED, PROGRESS, STATE


class Best(NamedTuple):
    """The policy that has done best in periodic evaluation."""

    state: Mapping[str, Array]
    episodes: int
    """How many came before it."""
    merit: float


class Position(NamedTuple):
    """Where a seed stands between episodes: all that the rest of its run depends on."""

    state: Mapping[str, Array] | None = None
    """The learner's arrays and `rngs`, or None for a new learner."""
    episodes: int = 0
    steps: int = 0
    evaluations: int = 0
    recorded_steps: int = 0
    best: Best | None = None


def checkpoint_tables(
    position: Position, status: str, uses_best: bool = False, earlier: Position | None = None
) -> dict[str, list[Array]]:
    """Return the part of an entry that replaces the seed's `earlier` checkpoint, if it has one."""
    assert position.state is not None
    tables = {STATE + name: [rows] for name, rows in position.state.items()}
    if best := position.best:
        tables["choice"] = [np.array([(best.episodes, best.merit, uses_best)], CHOICE)]
        if not is_last(best.episodes, position.episodes, status):
            if not earlier or best.episodes >= earlier.episodes:  # Or else it is stored already.
                tables |= {BEST + name: [rows] for name, rows in best.state.items()}
        elif earlier and earlier.best:
            tables |= {BEST + name: [rows[:0]] for name, rows in best.state.items()}
    return tables | {"progress": [np.array([(status, position.episodes)], PROGRESS)]}


def is_last(best_after: int, finished: int, status: str) -> bool:
    """Whether the best policy is the last one too, and so is not stored again."""
    return best_after == finished and status != DIVERGED
