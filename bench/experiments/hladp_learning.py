"""HL-ADP's results, as docs/results/hladp.md has them. Needs Gymnasium.

Tuning used seeds from 1,000,000 up. These use seeds 0 to 19.
"""

from typing import Any

import numpy as np
from fuzzy_learning import Train, gymnasium_return, run_trainings
from sizes import sized

import fastcritic
from fastcritic.core.reports import text_table
from fastcritic.support.intervals import estimate, successes

SEEDS = sized(20, 2)
RIVALS = "fixed-time", "ga", "longest-queue", "max-pressure"


def scores(controller: str, settings: dict[str, Any], metric: str = "delay") -> np.ndarray:
    report = fastcritic.evaluate(
        "intersection", controller=controller, seeds=SEEDS, settings=settings
    )
    return np.array([entry[metric] for entry in report.runs])


def against_controllers(train: Train) -> str:
    rows, usual = [], train("intersection")
    for scale in sized([1.0, 0.5, 1.1], [0.5]):
        settings = {"sim.demand_scale": scale} | sized({}, {"sim.duration": 300})
        run, actuated = train("intersection", settings=settings), scores("actuated", settings)
        rival = min((scores(name, settings) for name in RIVALS), key=np.mean)
        carried = fastcritic.evaluate("intersection", usual, settings=settings).runs
        ratios = {
            "delay / best of the four rivals'": run.final["delay"] / rival,
            "delay / actuated's": run.final["delay"] / actuated,
            "the same, trained at 1.0": [entry["delay"] for entry in carried] / actuated,
            "longest wait / actuated's": run.final["longest_wait"]
            / scores("actuated", settings, "longest_wait"),
        }
        rows += [
            [f"{scale}", name, estimate(ratio, np.mean, 3), f"{ratio.max():.3f}"]
            for name, ratio in ratios.items()
            if scale != 1 or "trained" not in name
        ]
    return text_table(["demand", "ratio", "mean", "worst seed"], rows)


def control_tasks(train: Train) -> str:
    rows = []
    for preset, reward in (
        *((None, reward) for reward in ("gymnasium", "failure", "none")),
        *(("paper", reward) for reward in ("failure", "none")),
    ):
        run = train("cart-pole", "hladp", preset=preset, settings={"sim.reward": reward})
        returns = np.zeros(SEEDS)
        for seed in run.usable_seeds:
            returns[seed] = gymnasium_return(run.policy(seed), "CartPole-v1", episodes=20)
        task = f"cart-pole, {preset or 'defaults'}, reward {reward}"
        rows.append([task, successes(returns >= 475), estimate(returns)])
    run = train("mountain-car", "hladp")
    returns = np.array([gymnasium_return(run.policy(seed), "MountainCar-v0") for seed in run.seeds])
    rows.append(["mountain-car, defaults", successes(returns > -150), estimate(returns)])
    return text_table(["scored in Gymnasium", "seeds at 475, or -150", "median return"], rows)


if __name__ == "__main__":
    run_trainings(against_controllers, control_tasks, seeds=SEEDS)
