"""A seed's checkpoint, which falls between two of its episodes."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fastcritic.kernels.compiler.jit import Array
from fastcritic.storage.format import PROGRESS, STATE


class Position(NamedTuple):
    """Where a seed stands between episodes: all that the rest of its run depends on."""

    state: Mapping[str, Array] | None = None
    """The learner's arrays and `rngs`, or None for a new learner."""
    episodes: int = 0
    evaluations: int = 0
    recorded_steps: int = 0


def checkpoint_tables(state: Mapping[str, Array], status: str, episodes: int) -> dict[str, list]:
    """Return the part of an entry that replaces the seed's earlier checkpoint."""
    tables = {STATE + name: [rows] for name, rows in state.items()}
    return tables | {"progress": [np.array([(status, episodes)], PROGRESS)]}
