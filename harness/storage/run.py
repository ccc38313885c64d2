"""Reading a run file. Nothing is loaded until it is asked for."""

import bisect
import contextlib
import copy
import json
import logging
from collections.abc import Mapping
from functools import cached_property
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np

from fastcritic.core.plan import Plan, Unit
from fastcritic.core.policy import Policy
from fastcritic.core.reports import Report, seed_entry
from fastcritic.core.verdicts import Verdicts
from fastcritic.kernels.compiler.jit import Array
from fastcritic.learners.ranges import RANGES, ranges_of
from fastcritic.sims import Simulator
from fastcritic.storage.checkpoints import is_last
from fastcritic.storage.columns import BLOCK_VALUES, Columns, Trajectory
from fastcritic.storage.format import (
    BEST,
    CHOICE,
    DIVERGED,
    FORMAT_VERSION,
    STATE,
    rows_path,
    tables,
)
from fastcritic.storage.journal import is_strangers, journal_path, parts_folder
from fastcritic.storage.journal_index import JournalIndex
from fastcritic.storage.merge import merged
from fastcritic.storage.migrations import migrated


class Run:
    """A saved run. Each seed's policy is its last, unless an earlier one proved clearly better."""

    def __init__(
        self, path: Path, file: h5py.File, plan: Plan, journal: JournalIndex | None = None
    ) -> None:
        self.path, self._file, self.journal = path, file, journal
        self.versions: dict[str, str] = json.loads(file.attrs["versions"])
        self.fingerprints: dict[str, Any] = json.loads(file.attrs.get("fingerprints", "{}"))
        self.format_version = int(file.attrs["format_version"])
        self.seconds = float(file.attrs["seconds"])
        self.seeds = plan.seed_numbers
        known = tables(plan)
        if self.format_version == 1:  # It kept only the last policy.
            known["last"] = known["final"]
            del known["choice"]
        self.tables = {name: Columns(file, table, plan.seeds) for name, table in known.items()}
        self.episodes = self.tables["episodes"]
        """Shaped (seed, episode). Beyond what a seed `finished` lies NaN, or 0 in integers."""
        self.evaluations = self.tables["evaluations"]
        """Shaped (seed, evaluation), at `plan.evaluation_points`."""
        self.plan = plan.model_copy(update={"evaluated": self.evaluations.lazy["steps"].shape[1]})
        self.status: list[str] = self.tables["progress"]["status"].astype(str).tolist()
        self.finished = self.tables["progress"]["finished"]
        """How many episodes each seed finished."""
        self.choices = np.zeros(plan.seeds, CHOICE)
        for name, column in self.tables.get("choice", dict[str, Array]()).items():
            self.choices[name] = column
        self.uses_best: Array = self.choices["uses_best"]
        """Whether each seed's policy is an earlier one, and not its last."""

    @property
    def last(self) -> Self:
        """The same run, with each seed's last policy in place of any better one."""
        view = copy.copy(self)
        view.tables = self.tables | {"final": self.tables["last"]}
        view.uses_best = np.zeros_like(self.uses_best)
        return view

    @property
    def final(self) -> dict[str, Array]:
        """Each figure, shaped (seed,): the greedy policy on fresh episodes."""
        return dict(self.tables["final"])

    @cached_property
    def steps(self) -> Array:
        """How many steps each seed took in the episodes that it finished."""
        return self._sums("steps").astype(np.int64)

    def total(self, name: str) -> float:
        """Return the sum of a column of `episodes`."""
        return float(self._sums(name).sum())

    def done(self, unit: Unit) -> Array:
        """Return how many episodes or steps each seed has behind it."""
        return self.steps if unit == "step" else self.finished

    @property
    def usable_seeds(self) -> list[int]:
        """The seeds that have a policy: those that reached a checkpoint before any divergence."""
        usable = self.uses_best | (self.finished > 0) & np.not_equal(self.status, DIVERGED)
        return [self.seeds[slot] for slot in np.flatnonzero(usable)]

    @property
    def sizes(self) -> dict[str, Array]:
        """How large each seed's learner has grown, such as its number of `rules`."""
        last, best = self._states[STATE], self._states[BEST] or self._states[STATE]
        return {
            label: np.where(self.uses_best, np.diff(best[name][1]), np.diff(last[name][1]))
            for label, name in (self.plan.learner.sizes.items() if last else ())
        }

    def state(self, seed: int | None = None) -> dict[str, Array]:
        """Return a seed's learner and generators as plain arrays. The default is the first seed."""
        slot = self._slot(seed)
        if not (self.finished[slot] or self.status[slot] == DIVERGED):
            raise ValueError(f"seed {self.seeds[slot]} of {self.path} has not finished an episode")
        return self.best_state(slot) if self.uses_best[slot] else self.saved_state(slot)

    def saved_state(self, slot: int, group: str = STATE) -> dict[str, Array]:
        """Return whatever state the `slot`th seed has. It is empty before the first checkpoint."""
        arrays = self._states[group]
        if not arrays or arrays["rngs"][1][slot] == arrays["rngs"][1][slot + 1]:
            return {}
        state = {name: rows[at[slot] : at[slot + 1]] for name, (rows, at) in arrays.items()}
        return state if RANGES in state else state | {RANGES: ranges_of(self.plan.sim.spaces)}

    def best_state(self, slot: int) -> dict[str, Array]:
        """Return the `slot`th seed's state at its best periodic evaluation, if it has had one."""
        once = is_last(self.choices["best_after"][slot], self.finished[slot], self.status[slot])
        return self.saved_state(slot, STATE if once else BEST)

    def policy(self, seed: int | None = None) -> Policy:
        """Return a seed's greedy policy. The default is the first seed."""
        if self.status[slot := self._slot(seed)] == DIVERGED and not self.uses_best[slot]:
            raise ValueError(f"seed {self.seeds[slot]} of {self.path} diverged, so has no policy")
        return Policy(
            self.plan.learner.fitted(self.plan.sim), self.plan.sim.spaces, self.state(seed)
        )

    def recorded(self, seed: int | None = None) -> Array:
        """Return the episodes of a seed that have a trajectory, counting from 0."""
        rows = self.recorded_rows(self._slot(seed))
        return self._index["episode"][rows.start : rows.stop]

    def trajectory(self, seed: int | None = None, episode: int | None = None) -> Trajectory:
        """Return a recorded episode, by default the last. Columns are (step, agent, ...)."""
        slot = self._slot(seed)
        rows, episodes = self.recorded_rows(slot), self._index["episode"]
        row = rows.stop - 1
        if episode is not None:
            row = bisect.bisect_left(episodes, episode, rows.start, rows.stop)
        if row not in rows or episode not in (None, episodes[row]):
            which = "any episode" if episode is None else f"episode {episode}"
            raise ValueError(f"{self.path} did not record {which} of seed {self.seeds[slot]}")
        start, steps = self._index["start"][row], self._index["steps"][row]
        columns = self.tables["trajectories"].lazy
        rows_of = {name: column[start : start + steps] for name, column in columns.items()}
        return Trajectory(rows_of, self.plan.sim.spaces.names)

    def recorded_rows(self, slot: int) -> range:
        """Return the `slot`th seed's rows in the table `recorded`."""
        if slot >= self.plan.recorded_seeds:
            return range(0)
        seeds, seed = self._index["seed"], self.seeds[slot]
        return range(bisect.bisect_left(seeds, seed), bisect.bisect_right(seeds, seed))

    def step_rows(self, slot: int) -> range:
        """Return the `slot`th seed's rows in the table `trajectories`."""
        rows, starts = self.recorded_rows(slot), self._index["start"]
        if not rows:
            return range(0)
        return range(starts[rows[0]], starts[rows[-1]] + self._index["steps"][rows[-1]])

    def report(self) -> Report:
        """Return the totals and each seed's final score: what `fastcritic show` prints."""
        sim, final, counted = self.plan.sim, self.final, {"episodes": self.finished} | self.sizes
        verdicts = Verdicts(
            sim,
            final,
            self.tables["last"],
            np.where(self.uses_best, self.choices["best_after"], 0),
            json.loads(self._file.attrs.get("baselines", "{}")),
        )
        entries = []
        for slot, seed in enumerate(self.seeds):
            score = {name: column[slot] for name, column in final.items()}
            counts = {name: int(column[slot]) for name, column in counted.items()}
            entries.append(
                seed_entry(seed, self.status[slot], score, **counts, **verdicts.of(slot))
            )
        for entry, taught in zip(entries, self.plan.teacher_scores, strict=False):
            entry["teacher_score"] = taught
        totals = int(self.steps.sum()), int(self.finished.sum())
        heading = sim.label, self.plan.learner.name, *totals, self.seconds
        notes = verdicts.notes(self.seeds)
        return Report(
            *heading,
            entries,
            str(self.path),
            sim.totals(totals[1]),
            notes,
            "ctm" if sim.has_signals else None,
        )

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
        if self.journal:
            self.journal.file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Run {self.path}: {self.plan.learner.name} on {self.plan.sim.label}>"

    def __str__(self) -> str:
        return str(self.report())

    @property
    def _index(self) -> dict[str, h5py.Dataset]:
        return self.tables["recorded"].lazy

    @cached_property
    def _states(self) -> dict[str, dict[str, tuple[h5py.Dataset, Array]]]:
        """By group and then by name, every seed's rows and where each seed's begin."""
        return {
            group: {
                name: (self._file[rows_path(group, name)], starts[()])
                for name, starts in self._file.get(f"{group}offsets", {}).items()
            }
            for group in (STATE, BEST)
        }

    def _sums(self, name: str) -> Array:
        """Return each seed's sum of a column of `episodes`, reading a block at a time."""
        column, reached = self.episodes.lazy[name], max(int(self.finished.max()), 1)
        height, width = max(BLOCK_VALUES // reached, 1), min(reached, BLOCK_VALUES)
        sums = np.zeros(len(self.seeds))
        for slot, first in product(range(0, len(sums), height), range(0, reached, width)):
            block = column[slot : slot + height, first : first + width]
            sums[slot : slot + height] += np.nansum(block, axis=1, dtype=np.float64)
        return sums

    def _slot(self, seed: int | None) -> int:
        if seed is not None and seed not in self.seeds:
            raise ValueError(
                f"{self.path} has seeds {self.seeds[0]} to {self.seeds[-1]}, not {seed}"
            )
        return 0 if seed is None else self.seeds.index(seed)


def load(path: str | PathLike[str]) -> Run:
    """Open a run. One that is under way or was cut short opens as it stood at its last commit."""
    path = Path(path)
    try:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            run = open_journal(path)
            if not (run.journal and is_strangers(path, run.journal.attributes)):
                return run
            run.close()
            message = "%s holds another, unfinished run; move %s away to open that one"
            logging.getLogger("fastcritic").warning(message, parts_folder(path), path)
        if not path.is_file():
            raise FileNotFoundError(f"there is no run file {path}")
        file = h5py.File(path)
        return Run(path, file, _read_plan(path, file.attrs))
    except (FileNotFoundError, PermissionError):
        raise
    except (OSError, RuntimeError, LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is damaged or is not a fastcritic run: {error}") from None


def open_journal(path: Path, plan: Plan | None = None) -> Run:
    """Read a run straight from its journal. Once open, that outlasts its writer's deleting it."""
    with contextlib.ExitStack() as on_error:
        file = on_error.enter_context(journal_path(path).open("rb"))
        journal = JournalIndex(file)
        plan = plan or _read_plan(journal_path(path), journal.attributes)
        run = Run(path, h5py.File(merged(journal, plan)), plan, journal)
        on_error.pop_all()
    return run


def _read_plan(path: Path, attributes: Mapping[str, Any]) -> Plan:
    version = attributes.get("format_version")
    if not isinstance(version, int | np.integer):
        raise ValueError(f"{path} is not a fastcritic run")
    if version > FORMAT_VERSION:
        raise ValueError(f"{path} has format {version}, which needs a newer fastcritic")
    try:
        return Plan.from_json(migrated(attributes["plan"], int(version)))
    except ValueError as error:
        raise ValueError(f"cannot open {path}: {error}") from None


def as_run(run: Run | str | PathLike[str]) -> Run:
    """Return a run that is already open, or else load it."""
    return run if isinstance(run, Run) else load(run)
