"""Reading a run file. Nothing is loaded until it is asked for."""

import json
import tempfile
from collections.abc import Iterator, Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np

from .journal import has_journal, parts_folder
from .kernels.jit import Array
from .merge import merge_parts
from .plan import Plan
from .policy import Policy
from .reports import Report, seed_entry
from .run_format import DIVERGED, FORMAT_VERSION, Table, tables
from .sims import Simulator

BLOCK_CELLS = 2**22
"""Long columns are read about this many values at a time."""


class Columns(Mapping[str, Array]):
    """Arrays by name, each read when it is asked for. `lazy` has them as HDF5 datasets to slice."""

    def __init__(self, file: h5py.File, table: Table) -> None:
        self.lazy = {field: file[table.group][field] for field in table.dtype.names or ()}

    def __getitem__(self, name: str) -> Array:
        return self.lazy[name][()]

    def __iter__(self) -> Iterator[str]:
        return iter(self.lazy)

    def __len__(self) -> int:
        return len(self.lazy)


class Run:
    """A saved run."""

    def __init__(self, path: Path, file: h5py.File) -> None:
        self.path, self._file = path, file
        version = file.attrs.get("format_version")
        if not isinstance(version, np.integer) or "plan" not in file.attrs:
            raise ValueError(f"{path} is not a fastcritic run")
        if version > FORMAT_VERSION:
            raise ValueError(f"{path} has format {version}, which needs a newer fastcritic")
        self.plan = Plan.from_json(file.attrs["plan"])
        self.versions: dict[str, str] = json.loads(file.attrs["versions"])
        self.seconds: float | None = file.attrs.get("seconds")
        self.seeds = self.plan.seed_numbers
        columns = {name: Columns(file, table) for name, table in tables(self.plan).items()}
        self._trajectories = columns["trajectories"].lazy
        self.episodes = columns["episodes"]
        """Shaped (seed, episode)."""
        self.evaluations = columns["evaluations"]
        """Shaped (seed, evaluation), at `plan.evaluation_points`."""
        self.final = columns["final"]
        """Shaped (seed,): the final greedy policy on fresh episodes."""
        self.status: list[str] = file["episodes/status"][()].astype(str).tolist()
        self.finished: Array = file["episodes/finished"][()]
        """How many episodes each seed finished."""

    @cached_property
    def usable_seeds(self) -> list[int]:
        """The seeds that have a policy: those that reached a checkpoint and did not diverge."""
        rows = zip(self.seeds, self.status, self.finished, strict=True)
        return [seed for seed, status, finished in rows if finished and status != DIVERGED]

    def state(self, seed: int | None = None) -> dict[str, Array]:
        """Return a seed's learner and generators as plain arrays. The default is the first seed."""
        slot = self._slot(seed)
        if not (self.finished[slot] or self.status[slot] == DIVERGED):
            raise ValueError(f"seed {self.seeds[slot]} of {self.path} has not finished an episode")
        return {name: rows[at[slot] : at[slot + 1]] for name, (rows, at) in self._states.items()}

    def policy(self, seed: int | None = None) -> Policy:
        """Return a seed's final greedy policy. The default is the first seed."""
        if self.status[slot := self._slot(seed)] == DIVERGED:
            raise ValueError(f"seed {self.seeds[slot]} of {self.path} diverged, so has no policy")
        return Policy(self.plan.learner, self.plan.sim.spaces, self.state(seed))

    def recorded(self, seed: int | None = None) -> Array:
        """Return the episodes of a seed that have a trajectory, counting from 0."""
        slot, every = self._slot(seed), self.plan.record_every
        if not every or slot >= self.plan.recorded_seeds:
            return np.arange(0)
        return np.arange(every - 1, self.finished[slot], every)

    def trajectory(self, seed: int | None = None, episode: int | None = None) -> dict[str, Array]:
        """Return a recorded episode, by default the last. Columns are (step, agent, ...)."""
        slot, recorded = self._slot(seed), self.recorded(seed)
        found = np.flatnonzero(
            recorded == (recorded.max(initial=0) if episode is None else episode)
        )
        if not len(found):
            which = "any episode" if episode is None else f"episode {episode}"
            raise ValueError(f"{self.path} did not record {which} of seed {self.seeds[slot]}")
        row = (self.finished[:slot] // self.plan.record_every).sum() + found[0]
        start, steps = self._file["recorded/start"][row], self._file["recorded/steps"][row]
        return {name: column[start : start + steps] for name, column in self._trajectories.items()}

    def report(self) -> Report:
        """Return the totals and each seed's final score: what `fastcritic show` prints."""
        final = dict(self.final)
        entries = []
        for slot, seed in enumerate(self.seeds):
            score = {name: column[slot] for name, column in final.items()}
            sizes = {
                label: int(self._states[name][1][slot + 1] - self._states[name][1][slot])
                for label, name in self.plan.learner.sizes.items()
                if self._states
            }
            episodes = int(self.finished[slot])
            entries.append(seed_entry(seed, self.status[slot], score, episodes=episodes, **sizes))
        totals = int(self.total("steps")), int(self.finished.sum())
        names = self.plan.sim.label, self.plan.learner.name
        extra = self.plan.sim.totals(totals[1])
        return Report(*names, *totals, self.seconds, entries, str(self.path), extra)

    def total(self, name: str) -> float:
        """Return the sum of a column of `episodes`, reading a block at a time."""
        column, width = self.episodes.lazy[name], max(BLOCK_CELLS // len(self.seeds), 1)
        blocks = (column[:, first : first + width] for first in range(0, column.shape[1], width))
        return sum(float(np.nansum(block, dtype=np.float64)) for block in blocks)

    def check_fits(self, sim: Simulator) -> None:
        """Refuse a simulator whose observations or actions this run's policies cannot serve."""
        own, other = self.plan.sim.spaces, sim.spaces
        if (own.names, own.choices, own.outputs) != (other.names, other.choices, other.outputs):
            raise ValueError(
                f"{self.path} learned on {self.plan.sim.label}, "
                f"whose observations or actions are not those of {sim.label}"
            )

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Run {self.path}: {self.plan.learner.name} on {self.plan.sim.label}>"

    def __str__(self) -> str:
        return str(self.report())

    @cached_property
    def _states(self) -> dict[str, tuple[h5py.Dataset, Array]]:
        offsets = self._file.get("state/offsets", {})
        return {name: (self._file["state"][name], at[()]) for name, at in offsets.items()}

    def _slot(self, seed: int | None) -> int:
        if seed is not None and seed not in self.seeds:
            raise ValueError(
                f"{self.path} has seeds {self.seeds[0]} to {self.seeds[-1]}, not {seed}"
            )
        return 0 if seed is None else self.seeds.index(seed)


def load(path: str | PathLike[str]) -> Run:
    """Open a run. One that is under way or was cut short opens as it stood at its last commit."""
    path = Path(path)
    if has_journal(path):
        # The open file outlives its name, and the system frees it on closing.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            with (snapshot := Path(folder, "snapshot.h5")).open("wb") as output:
                merge_parts(parts_folder(path), output)
            return Run(path, h5py.File(snapshot))
    if not path.is_file():
        raise FileNotFoundError(f"there is no run file {path}")
    try:
        return Run(path, h5py.File(path))
    except (OSError, KeyError) as error:
        raise ValueError(f"{path} is damaged or is not a fastcritic run: {error}") from None


def as_run(run: Run | str | PathLike[str]) -> Run:
    """Return a run that is already open, or else load it."""
    return run if isinstance(run, Run) else load(run)
