"""A run's fuzzy rules, in the order of how much they matter."""

from os import PathLike

import numpy as np

from fastcritic.kernels.compiler.jit import Array
from fastcritic.learners import FuzzyActorCritic, Rules
from fastcritic.storage.run import Run, as_run

_RECENT_EPISODES, _MOST_SAMPLES = 20, 4000


def rules(run: Run | str | PathLike[str], seed: int | None = None) -> Rules:
    """Return a seed's rules. Those that fired most in its last recorded episodes come first."""
    run = as_run(run)
    if not isinstance(run.plan.learner, FuzzyActorCritic):
        advice = "try `distil`, or train with `--learner fuzzy`"
        raise ValueError(f"{run.path} holds {run.plan.learner.name}, which has no rules: {advice}")
    found = Rules.from_saved(run.plan.sim.spaces, run.policy(seed).saved)
    return found[
        np.lexsort((*found.centres.T[::-1], -found.shares(recent_observations(run, seed))))
    ]


def recent_observations(run: Run, seed: int | None) -> Array:
    """Return (samples, inputs) from a seed's last recorded episodes. There may be none."""
    inputs = run.plan.sim.spaces.inputs
    episodes = run.recorded(seed)[-_RECENT_EPISODES:]
    pieces = [run.trajectory(seed, n)["observation"].reshape(-1, inputs) for n in episodes]
    seen = np.concatenate([np.empty((0, inputs)), *pieces])
    return seen[np.linspace(0, len(seen) - 1, min(len(seen), _MOST_SAMPLES), dtype=int)]
