"""Saving a seed in mid-episode, for episodes so long that checkpoints between them are too rare.

Kernels keep all that changes in arrays, so a copy of their bytes resumes exactly. Such copies are
large, so they stay out of the journal: each seed has one file, which the next copy replaces.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fastcritic.core.plan import Plan
from fastcritic.core.rollout import Rollout
from fastcritic.kernels.compiler.jit import Array
from fastcritic.kernels.core.hosted import HostedState
from fastcritic.kernels.core.trees import named_arrays
from fastcritic.storage.checkpoints import Best
from fastcritic.storage.format import LOGS, tables
from fastcritic.support.files import atomic_file

_SUFFIX = ".bookmark"

Key = tuple[int, ...]
"""A slot, and then the checkpoint that its bookmark follows."""


class Bookmarks:
    """The bookmarks in a run's folder."""

    def __init__(self, folder: Path, plan: Plan) -> None:
        self._folder, self._plan = folder, plan
        self.slots = {int(file.stem) for file in folder.glob(f"[0-9]*{_SUFFIX}")}

    def save(
        self,
        key: Key,
        rollout: Rollout,
        loose: tuple[Array, ...],
        rows: Mapping[str, list[Array]],
        best: Best | None,
    ) -> None:
        """Keep a rollout, some other arrays, the rows logged since the checkpoint, and the best."""
        if isinstance(rollout.sim_state, HostedState):
            return  # Its state is in Python, out of reach.
        pieces = [piece for name in LOGS for piece in rows.get(name, ())]
        counts = [sum(map(len, rows.get(name, ()))) for name in LOGS]
        header = [*_identity(key, rollout), size_of(rollout.learner_state), *counts]
        path = self._path(key[0])
        with atomic_file(path, path.with_name(f"{path.name}.scratch")) as file:
            np.save(file, header)
            # Bare bytes, as an archive's checksums take longer than the disk does.
            for array in (*_changing(rollout, loose), *pieces):
                file.write(np.ascontiguousarray(_opaque(array)).data)
            if best:
                for item in (best.episodes, best.merit, list(best.state), *best.state.values()):
                    np.save(file, np.asarray(item))
        self.slots.add(key[0])

    def restore(
        self, key: Key, rollout: Rollout, loose: tuple[Array, ...]
    ) -> tuple[dict[str, list[Array]], Best | None]:
        """If a bookmark follows this checkpoint, fill the arrays in place and return the rest."""
        if key[0] not in self.slots:
            return {}, None
        with self._path(key[0]).open("rb") as file:
            header, identity = np.load(file).tolist(), _identity(key, rollout)
            if header[: len(identity)] != identity:
                return {}, None
            learner_size, *counts = header[len(identity) :]
            while size_of(rollout.learner_state) < learner_size:
                rollout.learner_state = rollout.learner.grow(rollout.learner_state)
            known = tables(self._plan)
            rows = {
                name: np.empty(n, known[name].dtype)
                for name, n in zip(LOGS, counts, strict=True)
                if n
            }
            for array in map(_opaque, (*_changing(rollout, loose), *rows.values())):
                saved = np.frombuffer(file.read(array.nbytes), array.dtype)
                array[...] = saved.reshape(array.shape)
            best = None
            if file.peek(1):
                episodes, merit, names = (np.load(file).tolist() for _ in range(3))
                best = Best({name: np.load(file) for name in names}, episodes, merit)
        return {name: [logged] for name, logged in rows.items()}, best

    def clear(self) -> None:
        for file in self._folder.glob(f"[0-9]*{_SUFFIX}*"):
            file.unlink()
        self.slots.clear()

    def _path(self, slot: int) -> Path:
        return self._folder / f"{slot}{_SUFFIX}"


def size_of(state: Any) -> int:
    """Return the bytes in a kernel's state, however its tuples are nested."""
    return sum(array.nbytes for array in _arrays(state))


def _identity(key: Key, rollout: Rollout) -> list[int]:
    return [*key, size_of(rollout.sim_state)]


def _changing(rollout: Rollout, loose: tuple[Array, ...]) -> Iterator[Array]:
    states = rollout.sim_state, rollout.learner_state, rollout.exchange, loose
    return (array for array in _arrays(states) if array.flags.writeable)


def _arrays(state: Any) -> Iterator[Array]:
    return (array for _, array in named_arrays(state))


def _opaque(array: Array) -> Array:
    """View items as bare bytes, since records whose fields overlap have no buffer."""
    return array.view(f"V{array.itemsize}")
