"""The tables of a run file, as docs/run-files.md describes them."""

from typing import NamedTuple

import numpy as np

from fastcritic import kernels
from fastcritic.core.plan import Plan
from fastcritic.core.rollout import episode_dtype, score_dtype

FORMAT_VERSION = 2
ATTRIBUTES = "format_version", "plan", "versions", "seconds"

LOGS = "episodes", "evaluations", "trajectories", "recorded"
"""The tables that only grow. Each checkpoint replaces a seed's rows in the others."""
STATE = "state/"
"""Each array of a seed's state is a table, whose name starts with this."""

UNFINISHED, FINISHED, DIVERGED = "unfinished", "finished", "diverged"

PROGRESS = np.dtype([("status", "S10"), ("finished", np.int32)])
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
    """The labels of the second axis."""

    @property
    def width(self) -> int | None:
        """The rows of each seed, if all have as many."""
        return len(self.labels) if self.axes[0] == "seed" else None


def tables(plan: Plan) -> dict[str, Table]:
    """Return every table but the learner's state, by its name in the journal."""
    score, episode = score_dtype(plan.sim), episode_dtype(plan.sim, plan.learner)
    step = kernels.step_dtype(kernels.new_exchange(plan.sim.spaces))
    return {
        "episodes": Table("episodes", episode, ("seed", "episode"), range(plan.episodes)),
        "progress": Table("episodes", PROGRESS, ("seed",)),
        "evaluations": Table("evaluations", score, ("seed", "episode"), plan.evaluation_points),
        "final": Table("final", score, ("seed",)),
        "trajectories": Table("trajectories", step, ("step",)),
        "recorded": Table("recorded", RECORDED, ("trajectory",)),
    }
