"""The tables of a run file, as docs/run-files.md describes them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fastcritic import kernels
from fastcritic.core.plan import Plan
from fastcritic.core.rollout import episode_dtype, score_dtype
from fastcritic.kernels.compiler.jit import Array

FORMAT_VERSION = 2
ATTRIBUTES = "format_version", "plan", "versions", "seconds", "fingerprints", "baselines"

LOGS = "episodes", "evaluations", "trajectories", "recorded"
"""The tables that only grow. Each checkpoint replaces a seed's rows in the others."""
STATE = "state/"
"""Each array of a seed's state is a table, whose name starts with this."""
BEST = "best/"
"""The same for the state that did best in periodic evaluation."""

UNFINISHED, FINISHED, DIVERGED = "unfinished", "finished", "diverged"

PROGRESS = np.dtype([("status", "S10"), ("finished", np.int32)])
CHOICE = np.dtype([("best_after", np.int32), ("best_merit", np.float64), ("uses_best", np.bool_)])
RECORDED = np.dtype(
    [("seed", np.int64), ("episode", np.int32), ("start", np.int64), ("steps", np.int32)]
)

# The axes that follow a column's first.
INNER_AXES = {
    "observation": ("agent", "input"),
    "action": ("agent", "dimension"),
    "reward": ("agent",),
    "value": ("agent",),
    "td_error": ("agent",),
}


class Table(NamedTuple):
    """Rows of one type. Each field becomes a dataset in `group`."""

    group: str
    dtype: np.dtype
    axes: tuple[str, ...]
    """With "seed" first, all seeds have as many rows. Otherwise theirs follow one another."""
    labels: range = range(1)
    """The labels of the second axis. They go on for as long as any seed has more rows."""

    @property
    def width(self) -> int | None:
        """The fewest rows of each seed, if all have as many."""
        return len(self.labels) if self.axes[0] == "seed" else None

    def widened(self, width: int) -> "Table":
        first, step = self.labels.start, self.labels.step
        return self._replace(labels=range(first, first + width * step, step))


def rows_path(group: str, name: str) -> str:
    """Return where a learner's array lies. One called `offsets` makes way for the group."""
    return group + name + "." * (name == "offsets")


def steps_in(pieces: Iterable[Array]) -> int:
    """Return the steps in some rows of `episodes` or `recorded`."""
    return sum(int(rows["steps"].sum()) for rows in pieces)


def tables(plan: Plan) -> dict[str, Table]:
    """Return every table but the learner's state, by its name in the journal."""
    score, episode = score_dtype(plan.sim), episode_dtype(plan.sim, plan.learner)
    step = kernels.step_dtype(kernels.new_exchange(plan.sim.spaces))
    return {
        "episodes": Table("episodes", episode, ("seed", "episode"), range(plan.episodes or 0)),
        "progress": Table("episodes", PROGRESS, ("seed",)),
        "evaluations": Table(
            "evaluations", score, ("seed", plan.eval_unit), plan.evaluation_points
        ),
        "final": Table("final", score, ("seed",)),
        "last": Table("last", score, ("seed",)),
        "choice": Table("choice", CHOICE, ("seed",)),
        "trajectories": Table("trajectories", step, ("step",)),
        "recorded": Table("recorded", RECORDED, ("trajectory",)),
    }
