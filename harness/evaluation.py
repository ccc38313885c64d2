"""Scoring frozen, greedy policies on fresh episodes."""

import time
from collections.abc import Mapping
from os import PathLike
from typing import Any

from pydantic import BaseModel

from .checks import validated
from .plan import Count, Seed
from .registry import make_learner, make_sim, split_settings
from .reports import Report, seed_entry
from .rollout import Rollout, Stream, score_dtype, seed_rngs
from .run import Run, load
from .run_format import DIVERGED, FINISHED
from .sims import Simulator
from .workers import Job, run_jobs, thread_count


class _Request(BaseModel):
    episodes: Count
    seed: Seed


def evaluate(
    sim: str | Simulator,
    run: Run | str | PathLike[str],
    *,
    episodes: int | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    threads: int | None = None,
) -> Report:
    """Score each policy of a run for `episodes` episodes.

    The run's first policy meets the episodes of `seed`, its second those of `seed + 1`, and so on.
    """
    sim_settings, learner_settings = split_settings(settings)
    simulator = make_sim(sim, sim_settings)
    episodes = simulator.final_episodes if episodes is None else episodes
    request = validated(_Request, {"episodes": episodes, "seed": seed})
    threads = thread_count(threads)
    source = run if isinstance(run, Run) else load(run)
    source.check_fits(simulator)
    learner = make_learner(source.plan.learner, learner_settings)
    names = score_dtype(simulator).names or ()
    unscored = dict.fromkeys(names, float("nan"))
    entries = [
        seed_entry(number, status, unscored, **dict.fromkeys(learner.sizes))
        for number, status in zip(source.seeds, source.status, strict=True)
    ]
    loop = Rollout(simulator, learner).loop

    def score(number: int) -> Job:
        slot, saved = source.seeds.index(number), source.state(number)
        rollout = Rollout(simulator, learner, saved, loop)
        rngs = seed_rngs(request.seed + slot, Stream.EVALUATION)
        means = yield from rollout.score(rngs, request.episodes)
        sizes = {label: len(saved[name]) for label, name in learner.sizes.items()}
        status = DIVERGED if rollout.diverged else FINISHED
        entries[slot] = seed_entry(
            number, status, {name: means[name][0] for name in names}, **sizes
        )

    started = time.perf_counter()
    run_jobs(map(score, source.usable_seeds), threads)
    seconds = time.perf_counter() - started
    lengths = [entry["eval_steps"] for entry in entries if entry["eval_steps"] is not None]
    steps, total = round(sum(lengths) * request.episodes), len(lengths) * request.episodes
    return Report(simulator.name, learner.name, steps, total, seconds, entries)
