"""Each learner on each control task, scored in Gymnasium itself, as docs/control-tasks.md quotes.

Tuning used seeds from 1,000,000 up. These use seeds from 0. Name tasks to run only those.
"""

import sys
import tempfile
from pathlib import Path

import gymnasium
import numpy as np
from fuzzy_learning import gymnasium_return

import fastcritic
from fastcritic.intervals import estimate
from fastcritic.reports import text_table

SARSA = f"{Path(__file__).parent.parent}/examples/own_learner.py:Sarsa"
TASKS = "cart-pole", "acrobot", "pendulum", "mountain-car-continuous", "mountain-car"


def tuned(task: str, out: Path) -> str:
    sim, rows = fastcritic.catalogue()["simulators"][task](), []
    for learner in ["fuzzy", "hladp"] + [SARSA] * bool(sim.spaces.choices):
        run = fastcritic.train(sim, learner, seeds=20, threads=1, out=out, force=True)
        returns = [gymnasium_return(run.policy(seed), sim.gym_id) for seed in run.usable_seeds]
        name = run.plan.learner.name + " (default)" * (learner == sim.default_learner)
        figures = estimate(returns), min(returns), estimate(run.final["return"])
        rows.append([name, run.plan.episodes, run.seconds / 20, len(returns), *figures])
    header = [sim.gym_id, "episodes", "s a seed", "seeds", "median", "worst", "on random starts"]
    return text_table(header, rows)


def disguised(task: str, out: Path) -> str:
    """Train in Gymnasium, on an environment that is not recognised, with the general defaults."""
    name, rows = fastcritic.catalogue()["simulators"][task].gym_id, []
    sim = fastcritic.from_gymnasium(lambda: gymnasium.make(name))
    for learner in "fuzzy", "hladp":
        run = fastcritic.train(sim, learner, seeds=5, threads=1, out=out, force=True)
        returns = run.final["return"]
        rows.append([learner, run.seconds / 5, np.median(returns), returns.min(), returns.max()])
    return text_table([f"{name}, disguised", "s a seed", "median", "worst", "best"], rows)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (tuned, disguised)}
    with tempfile.TemporaryDirectory() as folder:
        for study in [name for name in studies if name in sys.argv] or studies:
            for task in [name for name in TASKS if name in sys.argv] or TASKS:
                print(studies[study](task, Path(folder, "run.h5")), end="\n\n", flush=True)
