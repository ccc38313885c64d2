"""HL-ADP's results, as docs/hladp.md quotes them. Needs Gymnasium.

Tuning used seeds from 1,000,000 up. These use seeds 0 to 19.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from fuzzy_learning import Train, gymnasium_return

import fastcritic
from fastcritic.intervals import estimate, successes
from fastcritic.reports import text_table

SEEDS = 20
RIVALS = "fixed-time", "ga", "longest-queue", "max-pressure"
ABLATIONS: dict[str, dict[str, Any]] = {
    "defaults": {},
    "gradient through J(t), as printed": {"semi_gradient": False},
    "the actor descends J²/2": {"compare_choices": False, "squared_objective": True},
    "no biases": {"bias": 0},
    "no fading": {"rate_end": 1},
    "6 units": {"units": 6},
    "three inputs": {"sim.view": "compact"},
    "a decision each second": {"sim.interval": 1, "gamma": 0.98},
}


def scores(controller: str, settings: dict[str, Any], metric: str = "delay") -> np.ndarray:
    report = fastcritic.evaluate(
        "intersection", controller=controller, seeds=SEEDS, settings=settings
    )
    return np.array([entry[metric] for entry in report.runs])


def against_controllers(train: Train) -> str:
    rows, usual = [], train("intersection")
    for scale in 1.0, 0.5, 1.1:
        settings = {"sim.demand_scale": scale}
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


def ablations(train: Train) -> str:
    rows = [
        [name, estimate(train("intersection", settings=settings, episodes=150).final["delay"])]
        for name, settings in ABLATIONS.items()
    ]
    for name, settings in (
        ("fuzzy", {}),
        ("fuzzy, no TD-driven insertion", {"strained_coverage": 0}),
    ):
        run = train("intersection", "fuzzy", settings=settings, episodes=150)
        rows.append([name, estimate(run.final["delay"], digits=2)])
    rows.append(["actuated, each second", estimate(scores("actuated", {"sim.interval": 1}))])
    return text_table(["150 episodes", "median delay, s"], rows)


def control_tasks(train: Train) -> str:
    rows = []
    for preset, reward in (
        *((None, reward) for reward in ("gymnasium", "failure", "none")),
        *(("paper", reward) for reward in ("failure", "none")),
    ):
        run = train("cart-pole", preset=preset, settings={"sim.reward": reward})
        returns = np.zeros(SEEDS)
        for seed in run.usable_seeds:
            returns[seed] = gymnasium_return(run.policy(seed), "CartPole-v1", episodes=20)
        task = f"cart-pole, {preset or 'defaults'}, reward {reward}"
        rows.append([task, successes(returns >= 475), estimate(returns)])
    run = train("mountain-car", "hladp")
    returns = np.array([gymnasium_return(run.policy(seed), "MountainCar-v0") for seed in run.seeds])
    rows.append(["mountain-car, defaults", successes(returns > -150), estimate(returns)])
    return text_table(["scored in Gymnasium", "seeds at 475, or -150", "median return"], rows)


def main() -> None:
    studies = {study.__name__: study for study in (against_controllers, ablations, control_tasks)}
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "run.h5")
        train = partial(fastcritic.train, seeds=SEEDS, record="none", out=out, force=True)
        for name in sys.argv[1:] or studies:
            print(studies[name](train), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
