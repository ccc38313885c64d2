"""What `train` achieves with no setting on tasks that are not built in. `lander` needs Box2D."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sizes import run_parts, sized

import fastcritic
from fastcritic.core.reports import text_table

sys.path.append(str(Path(__file__).parents[1] / "tasks"))
from plants import Linear
from puddle import Puddle
from quad import Quad
from swingup import SwingUp
from tables import Tabular

FIRST_SEED = 100  # Tuning saw only lower ones.
HEADER = "task", "seeds", "median", "worst", "second worst", "best", "CPU s a seed"


def scores(sim, learner=None, seeds=10, **options):
    """Return each seed's final return, and the seconds that one took, without compiling."""
    with tempfile.TemporaryDirectory() as folder:
        options |= {"seed": FIRST_SEED, "threads": 1, "out": f"{folder}/run.h5", "force": True}
        fastcritic.train(sim, learner, episodes=1, **options | {"final_episodes": 1}).close()
        started, seeds = time.process_time(), sized(seeds, 2)
        with fastcritic.train(sim, learner, seeds=seeds, steps=sized(None, 500), **options) as run:
            return np.sort(run.final["return"]), (time.process_time() - started) / seeds


def table(tasks, learner=None, seeds=10, **options):
    rows = []
    for name, sim in list(tasks.items())[: sized(None, 1)]:
        returns, seconds = scores(sim, learner, seeds, **options)
        rows.append([name, len(returns), np.median(returns), *returns[[0, 1, -1]], seconds])
        print(rows[-1], file=sys.stderr, flush=True)
    return text_table(HEADER, rows)


def against_references(tasks, seeds=3):
    """Each policy meets the episodes that its reference does."""
    rows = []
    for name, sim in list(tasks.items())[: sized(None, 1)]:
        episodes, seeds = sized(300, 1), sized(seeds, 1)
        report = fastcritic.evaluate(sim, controller=sim.reference(), episodes=episodes)
        best, returns = report.runs[0]["eval_return"], []
        for seed in range(FIRST_SEED, FIRST_SEED + seeds):
            with tempfile.TemporaryDirectory() as folder:
                out, steps = f"{folder}/run.h5", sized(None, 500)
                with fastcritic.train(sim, seed=seed, steps=steps, out=out) as run:
                    report = fastcritic.evaluate(sim, run, episodes=episodes, seed=0)
            returns.append(report.runs[0]["eval_return"])
        gaps = 100 * (best - np.array(returns)) / abs(best)
        rows.append([name, seeds, best, np.median(returns), np.median(gaps), gaps.max()])
        print(rows[-1], file=sys.stderr, flush=True)
    return text_table(["task", "seeds", "reference", "median", "short by, %", "at worst, %"], rows)


CONTROL = {"SwingUp": SwingUp(), "Quad": Quad(), "Quad, costs": Quad(cost=True), "Puddle": Puddle()}
BUILT_IN = {name: name for name in ("mountain-car", "acrobot", "pendulum")}
# These had no part in choosing any default.
HELD_OUT = {name: Linear(plant=name) for name in ("springs", "oven", "tangle")} | {
    name: Tabular(problem=name) for name in ("rooms", "queues", "machine")
}
TUNED_ON = {name: Linear(plant=name) for name in ("stage", "reactor", "ship")} | {
    name: Tabular(problem=name) for name in ("cliff", "stock")
}
PARTS = {
    "control": lambda: table(CONTROL, final_episodes=sized(1000, 1)),
    "built-in": lambda: table(BUILT_IN, "ppo", final_episodes=sized(1000, 1)),
    "held-out": lambda: against_references(HELD_OUT),
    "tuned-on": lambda: against_references(TUNED_ON),
    "lake": lambda: table({"FrozenLake": "gym:FrozenLake-v1"}, final_episodes=sized(1000, 1)),
    "taxi": lambda: table({"Taxi": "gym:Taxi-v4"}, seeds=3, final_episodes=sized(1000, 1)),
    "lander": lambda: table(sized({"LunarLander": "gym:LunarLander-v3"}, {})),
    "hladp": lambda: table({n: CONTROL[n] for n in ("Quad", "Quad, costs")}, "hladp", seeds=3),
}

if __name__ == "__main__":
    run_parts(PARTS)
