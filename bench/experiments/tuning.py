"""What `tune` gains, on seeds that it never saw.

    python bench/experiments/tuning.py                        Mountain Car from round numbers
    python bench/experiments/tuning.py LEARNER SIM [SIM...]   any tasks, from their defaults

Each search takes its default effort but ignores the clock, so that a busy machine gives the same.
"""

import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from sizes import TINY, WORDS, sized

import fastcritic
from fastcritic.core.reports import text_table
from fastcritic.support.intervals import estimate
from fastcritic.tuning import search

# A first guess at every setting that the search moves. None is the task's default.
ROUND_NUMBERS = {
    "gamma": 0.95,
    "critic_rate": 0.1,
    "actor_rate": 0.1,
    "trace_decay": 0.5,
    "noise": 0.3,
    "coverage": 0.5,
    "cover_width": 0.3,
    "overlap": 0.5,
    "inheritance": 0.9,
    "centre_rate": 1e-4,
    "rate_half_life": 1000,
    "noise_half_life": 1000,
}
COLUMNS = "trials", "CPU seconds", "check", "median return"
LENGTH: dict[str, Any] = {"episodes": 2} if TINY else {}


def median_return(sim: str, learner: Any, seeds: int, **options: Any) -> str:
    out = FOLDER / "run.h5"
    options |= {"seeds": sized(seeds, 2), "record": "none", "out": out, "force": True}
    with fastcritic.train(sim, learner, **LENGTH, **options) as run:
        return estimate(run.final["return"])


def tuned(sim: str, learner: Any, seeds: int, seed: int = 0) -> list[str]:
    """Return the trials, the CPU seconds, the check's medians, and the median with the file."""
    out, began = FOLDER / "tuned.toml", time.process_time()
    options = {"out": out, "force": True, "seed": seed, "trials": 2 if TINY else None}
    with mock.patch.object(search, "_SECONDS_ON_TWO_CORES", float("inf")):
        tuning = fastcritic.tune(sim, learner, **LENGTH, **options)
    seconds = time.process_time() - began
    check = " → ".join(f"{median:.1f}" for median in np.median(tuning.merits, axis=1))
    result = median_return(sim, None, seeds, settings=out)
    return [str(tuning.trials), f"{seconds:.0f}", check, result]


def from_round_numbers() -> str:
    guess = fastcritic.FuzzyActorCritic(**ROUND_NUMBERS)
    rows = [["round numbers", "", "", "", median_return("mountain-car", guess, 100)]]
    for seed in range(sized(3, 1)):
        rows.append([f"tuned from them, `--seed {seed}`", *tuned("mountain-car", guess, 100, seed)])
    rows.append(["our defaults", "", "", "", median_return("mountain-car", "fuzzy", 100)])
    return text_table(["settings", *COLUMNS], rows)


def from_defaults(learner: str, *sims: str) -> str:
    return text_table([learner, *COLUMNS], [[sim, *tuned(sim, learner, 10)] for sim in sims])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        FOLDER = Path(scratch)
        print(from_defaults(*WORDS) if WORDS else from_round_numbers())
