"""The learners on the control tasks, as docs/control-tasks.md, gymnasium.md and policies.md quote.

    python bench/experiments/control_tasks.py [tuned|general|advice]... [TASK]...

Tuning used seeds from 1,000,000 up. These use seeds from 0. `general` also needs Gymnasium's
box2d extra.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from fuzzy_learning import gymnasium_return

import fastcritic
from fastcritic.core.reports import text_table
from fastcritic.support.intervals import estimate

Train = Callable[..., fastcritic.Run]

EXAMPLES = Path(__file__).parents[2] / "examples"
SARSA = f"{EXAMPLES}/own_learner.py:Sarsa"
# Where rewards are gains, its weights of 0 would never make it explore.
SARSA_SETTINGS = {("cart-pole", SARSA): {"epsilon": 0.2}}
TASKS = "cart-pole", "acrobot", "pendulum", "mountain-car-continuous", "mountain-car"
NEVER_TUNED_ON = "LunarLander-v3"
SIMULATORS = fastcritic.catalogue()["simulators"]


def tuned(train: Train) -> Iterator[str]:
    """Train with each task's own defaults, and score in Gymnasium itself."""
    for task in [name for name in TASKS if name in sys.argv] or TASKS:
        sim, rows = SIMULATORS[task](), []
        for learner in ["fuzzy", "hladp"] + [SARSA] * bool(sim.spaces.choices):
            run = train(sim, learner, seeds=20, settings=SARSA_SETTINGS.get((task, learner)))
            returns = [gymnasium_return(run.policy(seed), sim.gym_id) for seed in run.usable_seeds]
            name = run.plan.learner.name + " (default)" * (learner == sim.default_learner)
            figures = estimate(returns), min(returns), estimate(run.final["return"])
            rows.append([name, run.plan.episodes, run.seconds / 20, len(returns), *figures])
        columns = "episodes", "s a seed", "seeds", "median", "worst", "on random starts"
        yield text_table([sim.gym_id, *columns], rows)


def general(train: Train) -> Iterator[str]:
    """Train in Gymnasium, with the general defaults."""
    sim, rows = fastcritic.from_gymnasium(NEVER_TUNED_ON), []
    for learner in "fuzzy", "hladp":
        run = train(sim, learner, seeds=10, eval_every=0, final_episodes=20)
        rows.append(
            [learner, estimate(run.episodes["return"][:, 0]), estimate(run.final["return"])]
        )
    yield text_table([NEVER_TUNED_ON, "first episode", "final"], rows)


def advice(train: Train) -> Iterator[str]:
    rows = []
    for name, rules in ("nothing", ()), ("car.rules", EXAMPLES / "car.rules"):
        run = train("mountain-car", seeds=100, settings={"rules": rules})
        early = np.mean(run.episodes["return"][:, :10], axis=1)
        rows.append([name, estimate(early), estimate(run.final["return"])])
    yield text_table(["starting from", "first ten episodes", "greedy, after 500"], rows)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (tuned, general, advice)}
    with tempfile.TemporaryDirectory() as folder:
        train = partial(fastcritic.train, threads=1, out=Path(folder, "run.h5"), force=True)
        for name in [name for name in studies if name in sys.argv] or studies:
            for table in studies[name](train):
                print(table, end="\n\n", flush=True)
