"""Saving a seed in mid-episode, for episodes so long that checkpoints between them are too rare.

Kernels keep all that changes in arrays, so a copy of their bytes resumes exactly. Such copies are
large, so they stay out of the journal: each seed has one file, which the next copy replaces.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .journal import atomic_file
from .kernels.hosted import HostedState
from .kernels.jit import Array
from .kernels.trees import named_arrays
from .plan import Plan
from .rollout import Rollout
from .run_format import tables

_SUFFIX = ".bookmark"

Key = tuple[int, ...]
"""A slot, and then the checkpoint that its bookmark follows."""


class Bookmarks:
    """The bookmarks in a run's folder."""

    def __init__(self, folder: Path, plan: Plan) -> None:
        self._folder, self._plan = folder, plan
        self.slots = {int(file.stem) for file in folder.glob(f"[0-9]*{_SUFFIX}")}

    def save(
        self, key: Key, rollout: Rollout, loose: tuple[Array, ...], rows: Mapping[str, list[Array]]
    ) -> None:
        """Keep a rollout, some other arrays, and the rows logged since the checkpoint."""
        if isinstance(rollout.sim_state, HostedState):
            return  # Its state is in Python, out of reach.
        logged: dict[str, Any] = {
            name: np.concatenate([_opaque(piece) for piece in pieces])
            for name, pieces in rows.items()
        }
        arrays = map(_opaque, _arrays(_states(rollout, loose)))
        with atomic_file(self._path(key[0])) as file:
            np.savez(file, *arrays, key=key, size=size_of(rollout.learner_state), **logged)
        self.slots.add(key[0])

    def restore(
        self, key: Key, rollout: Rollout, loose: tuple[Array, ...]
    ) -> dict[str, list[Array]]:
        """Fill the arrays in place and return the rows, if a bookmark follows this checkpoint."""
        if key[0] not in self.slots:
            return {}
        with np.load(self._path(key[0]), allow_pickle=False) as saved:
            if tuple(saved["key"]) != key:
                return {}
            while size_of(rollout.learner_state) < saved["size"]:
                rollout.learner_state = rollout.learner.grow(rollout.learner_state)
            for number, array in enumerate(_arrays(_states(rollout, loose))):
                if array.flags.writeable:
                    _opaque(array)[...] = saved[f"arr_{number}"]
            logs = tables(self._plan).items()
            return {name: [saved[name].view(log.dtype)] for name, log in logs if name in saved}

    def clear(self) -> None:
        for file in self._folder.glob(f"[0-9]*{_SUFFIX}*"):
            file.unlink()
        self.slots.clear()

    def _path(self, slot: int) -> Path:
        return self._folder / f"{slot}{_SUFFIX}"


def size_of(state: Any) -> int:
    """Return the bytes in a kernel's state, however its tuples are nested."""
    return sum(array.nbytes for array in _arrays(state))


def _states(rollout: Rollout, loose: tuple[Array, ...]) -> tuple[Any, ...]:
    return rollout.sim_state, rollout.learner_state, rollout.exchange, loose


def _arrays(state: Any) -> Iterator[Array]:
    return (array for _, array in named_arrays(state))


def _opaque(array: Array) -> Array:
    """View items as bare bytes, since NumPy cannot save records whose fields overlap."""
    return array.view(f"V{array.itemsize}")
