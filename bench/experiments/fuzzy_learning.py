"""The fuzzy learner's results on Mountain Car, as docs/results/fuzzy.md has them. Needs Gymnasium.

Tuning used seeds from 1,000,000 up. These use seeds from 0.
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import gymnasium
import numpy as np
from sizes import TINY, run_parts, sized

import fastcritic
from fastcritic.core.reports import text_table
from fastcritic.support.intervals import estimate, successes

Train = Callable[..., fastcritic.Run]

SOLVED = -110
LONG_RUNS: dict[str, tuple[int, dict[str, Any]]] = {
    "defaults": (16, {}),
    "with TD-driven insertion": (8, {"strained_coverage": 0.84}),
    "the actor keeps its full rate": (4, {"actor_end": 1}),
}


class ScoredThoroughly(fastcritic.MountainCar):
    periodic_episodes: ClassVar[int] = 100


def gymnasium_return(policy: Callable[[Any], Any], name: str, episodes: int = 100) -> float:
    env, total, episodes = gymnasium.make(name), 0.0, sized(episodes, 1)
    for episode in range(episodes):
        observation, over = env.reset(seed=episode)[0], False
        while not over:
            observation, reward, terminated, truncated, _ = env.step(policy(observation))
            total, over = total + float(reward), terminated or truncated
    return total / episodes


def episodes_to_solve(train: Train, **options: Any) -> np.ndarray:
    """Return the first episode after which the greedy policy averages -110, or else 101."""
    solved = train(episodes=100, eval_every=1, **options).evaluations["return"] >= SOLVED
    return np.where(solved.any(axis=1), solved.argmax(axis=1) + 1, 101)


def in_gymnasium(train: Train) -> str:
    run = train(seeds=sized(100, 2))
    returns = np.array([gymnasium_return(run.policy(seed), "MountainCar-v0") for seed in run.seeds])
    rules = run.episodes["rules"][:, -1]
    solving = episodes_to_solve(train, sim=ScoredThoroughly(), seeds=sized(100, 2))
    rows = [
        ["seeds at -110 or better", successes(returns >= SOLVED)],
        ["median return", estimate(returns, digits=2)],
        ["worst return", returns.min()],
        ["median episodes to solve", estimate(solving, digits=0)],
        ["median rules", estimate(rules, digits=0)],
        ["most rules", int(rules.max())],
    ]
    return text_table(["500 episodes, scored in Gymnasium", "result"], rows)


def long_runs(train: Train) -> str:
    rows = []
    for name, (seeds, settings) in LONG_RUNS.items():
        run = train(seeds=sized(seeds, 2), episodes=sized(500_000, 100), settings=settings)
        report = fastcritic.evaluate("mountain-car", run.last, episodes=2000)
        returns = np.array([entry["eval_return"] for entry in report.runs], float)
        rows.append([name, successes(returns >= -101), estimate(returns, digits=2), returns.min()])
    return text_table(["500,000 episodes", "seeds at -101", "median return", "worst"], rows)


def run_trainings(*parts: Callable[[Train], str], **defaults: Any) -> None:
    """Run parts that train into a scratch file."""
    with tempfile.TemporaryDirectory() as folder:
        out, short = Path(folder, "run.h5"), {"episodes": 5} if TINY else {}
        train = partial(fastcritic.train, record="none", out=out, force=True, **short, **defaults)
        run_parts({part.__name__: part for part in parts}, train)


if __name__ == "__main__":
    run_trainings(in_gymnasium, long_runs, sim="mountain-car")
