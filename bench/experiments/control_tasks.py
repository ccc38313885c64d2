"""The papers' learners on the control tasks, and what advice is worth. Needs Gymnasium."""

from pathlib import Path

import numpy as np
from fuzzy_learning import Train, gymnasium_return, run_trainings
from sizes import sized

import fastcritic
from fastcritic.core.reports import text_table
from fastcritic.support.intervals import estimate

EXAMPLES = Path(__file__).parents[2] / "examples"
SARSA = f"{EXAMPLES}/own_learner.py:Sarsa"
# Where rewards are gains, its weights of 0 would never make it explore.
SARSA_SETTINGS = {("cart-pole", SARSA): {"epsilon": 0.2}}
TASKS = "cart-pole", "acrobot", "pendulum", "mountain-car-continuous", "mountain-car"
SEEDS = sized(20, 2)
SIMULATORS = fastcritic.catalogue()["simulators"]


def tuned(train: Train) -> str:
    """Train with each task's own defaults, and score in Gymnasium itself."""
    tables = []
    for task in sized(TASKS, TASKS[-1:]):
        sim, rows = SIMULATORS[task](), []
        for learner in ["fuzzy", "hladp"] + [SARSA] * bool(sim.spaces.choices):
            run = train(sim, learner, seeds=SEEDS, settings=SARSA_SETTINGS.get((task, learner)))
            returns = [gymnasium_return(run.policy(seed), sim.gym_id) for seed in run.usable_seeds]
            name = run.plan.learner.name + " (default)" * (learner == sim.default_learner)
            figures = estimate(returns), min(returns), estimate(run.final["return"])
            rows.append([name, run.plan.episodes, run.seconds / SEEDS, len(returns), *figures])
        columns = "episodes", "s a seed", "seeds", "median", "worst", "on random starts"
        tables.append(text_table([sim.gym_id, *columns], rows))
    return "\n\n".join(tables)


def advice(train: Train) -> str:
    rows = []
    for name, rules in ("nothing", ()), ("car.rules", EXAMPLES / "car.rules"):
        run = train("mountain-car", seeds=sized(100, 2), settings={"rules": rules})
        early = np.mean(run.episodes["return"][:, :10], axis=1)
        rows.append([name, estimate(early), estimate(run.final["return"])])
    return text_table(["starting from", "first ten episodes", "greedy, after 500"], rows)


if __name__ == "__main__":
    run_trainings(tuned, advice, threads=1)
