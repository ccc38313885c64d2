"""`tune`: a search from the defaults, a final among the best, and a check on fresh seeds."""

import math
import time
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from cmaes import CMA

from fastcritic.core.plan import Plan, make_plan
from fastcritic.core.settings_file import SettingsFile, learner_reference
from fastcritic.kernels.compiler.jit import Array
from fastcritic.learners import Controller
from fastcritic.registry import (
    LEARNERS,
    LearnerLike,
    SimLike,
    default_learner,
    fit_sim,
    make_learner,
    make_sim,
    split_settings,
)
from fastcritic.support.checks import check_ending, check_output, unknown
from fastcritic.support.files import write_file
from fastcritic.support.progress import progress_bar
from fastcritic.support.workers import thread_count
from fastcritic.tuning.effort import AVERAGED, FINALISTS, Effort, Stage, share_out, usual_seconds
from fastcritic.tuning.space import SearchSpace
from fastcritic.tuning.trials import Settings, Trials
from fastcritic.tuning.verdict import Tuning, is_better

_SECONDS_ON_TWO_CORES = 112
"""Starting Python and stopping the trials take the rest of two minutes."""
_FIRST_SPREAD = 0.2
"""The deviation of the first trials from the start, as a share of each range."""
# Above the seeds that people train on, and above a study's fresh ones.
_FIRST_SEED, _SEEDS_OF_A_SEARCH = 2 * 10**9, 10**7
_MOST_TRIALS, _MOST_SEARCHES = 10**6, 10**9
# A task may be this much slower than usual before its runs are shortened to suit the clock.
_TOLERATED_SLOWNESS = 1.5
_PILOT_SECONDS = 1 / 64, 1 / 8, 1


def tune(
    sim: SimLike,
    learner: LearnerLike | None = None,
    *,
    out: str | PathLike[str] | None = None,
    trials: int | None = None,
    episodes: int | None = None,
    steps: int | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    force: bool = False,
    threads: int | None = None,
    progress: bool = False,
) -> Tuning:
    """Search for a learner's best settings, and write them to `out` for `train(settings=out)`.

    The search starts from the task's defaults, or from the `preset` or the learner that is given,
    and leaves `settings` as they are. It keeps the start unless its winner is clearly better on
    fresh seeds. Without `trials` or a length, it takes at most two minutes on two cores.
    """
    started, threads = time.monotonic(), thread_count(threads)
    for name, value, least, most in (
        ("trials", trials, 1, _MOST_TRIALS),
        ("seed", seed, 0, _MOST_SEARCHES),
    ):
        if value is not None and not least <= value <= most:
            raise ValueError(f"{name}={value}: should be from {least} to {most:,}")
    if out is not None:
        check_ending(out, ".toml")
        check_output(Path(out), force)
    plan = _starting_plan(sim, learner, preset, settings, episodes, steps, seed)
    space = SearchSpace(plan.learner, plan.sim.spaces, settings or ())
    start = _as_file(plan, learner, settings or {})
    start.text(Path())  # A setting that no file can hold is refused before the work.

    may_shorten = episodes is None and steps is None
    seconds = 2 * _SECONDS_ON_TWO_CORES / min(threads, 2)
    deadline = started + seconds if may_shorten and trials is None else math.inf
    slowness = _slowness(plan, threads, deadline) if deadline < math.inf else 1
    effort = share_out(plan, slowness * usual_seconds(plan), may_shorten, trials)
    runs = effort.trials * effort.trial.seeds + FINALISTS * effort.final.seeds
    with progress_bar(runs + 2 * effort.check.seeds, progress, "run") as advance:
        bench = Trials(plan, threads, advance, deadline)
        finalists, tried = _search(bench, space, effort, seed)
        winner = finalists[_ranking(bench.scores(finalists, effort.final))[0]]
        first_seed, scores = bench.next_seed, bench.scores([{}, winner], effort.check)
    scores = scores[:, ~np.isnan(scores).any(axis=0)]
    chosen = start.changed(winner) if is_better(scores[1], scores[0]) else start
    tuning = Tuning(
        plan,
        chosen,
        dict(winner),
        tried,
        effort.check.length,
        first_seed,
        scores,
        was_hurried=slowness > 1 or tried < effort.trials or scores.shape[1] < effort.check.seeds,
        seconds=time.monotonic() - started,
        out=out,
    )
    if out is not None:
        check_output(Path(out), force)
        write_file(out, chosen.text(Path(out).parent, tuning.summary()))
    return tuning


def _starting_plan(
    sim: SimLike,
    learner: LearnerLike | None,
    preset: str | None,
    settings: Settings | None,
    episodes: int | None,
    steps: int | None,
    seed: int,
) -> Plan:
    for_sim, own = split_settings(settings)
    sim = make_sim(sim, for_sim)
    learner = make_learner(learner or default_learner(sim, own, preset, episodes), own, preset, sim)
    if isinstance(learner, Controller):
        raise unknown("learner", learner.name, LEARNERS)
    return make_plan(
        fit_sim(sim, learner),
        learner,
        episodes=episodes,
        steps=steps,
        seed=_FIRST_SEED + seed * _SEEDS_OF_A_SEARCH,
        seeds=1,
        record="none",
        eval_every=0,
        final_episodes=None,
    )


def _as_file(plan: Plan, named: LearnerLike | None, given: Settings) -> SettingsFile:
    """Spell out the task's defaults too, as the tuned settings suit those and no later ones."""
    own = plan.learner.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    for_sim = {f"sim.{name}": value for name, value in split_settings(given)[0].items()}
    name = named if isinstance(named, str) else learner_reference(plan.learner)
    return SettingsFile(
        learner=name, episodes=plan.episodes, steps=plan.steps, settings=for_sim | own
    )


def _slowness(plan: Plan, threads: int, deadline: float) -> float:
    """Time ever longer runs, up to a trial's. Return how much slower than usual they are, or 1."""
    pilots, usual = Trials(plan, threads, lambda runs: None, deadline), usual_seconds(plan)
    for seconds in _PILOT_SECONDS:
        length = math.ceil(plan.length * min(seconds / usual, 1))
        began = time.monotonic()
        pilots.scores([{}], Stage(length, min(threads, 2), 0))
        if (taken := time.monotonic() - began) > _PILOT_SECONDS[-1] / 2:
            break
    slowness = taken / (usual * length / plan.length)
    is_telling = taken > _PILOT_SECONDS[1]  # A shorter run is mostly its own setting up.
    return slowness if is_telling and slowness > _TOLERATED_SLOWNESS else 1


def _search(
    bench: Trials, space: SearchSpace, effort: Effort, seed: int
) -> tuple[list[Settings], int]:
    """Run CMA-ES while there is time. Return the finalists, and the number of trials."""
    # It needs two dimensions, so a lone setting gets an idle companion.
    padding = max(2 - len(space.axes), 0)
    start = np.append(space.start, [0.5] * padding)
    bounds = np.vstack([space.bounds, *[(0, 1)] * padding])
    size = effort.generation
    optimiser = CMA(start, _FIRST_SPREAD, bounds, seed=seed, population_size=size)
    points, merits, began = list[Array](), list[Array](), time.monotonic()
    while len(points) < effort.trials:
        generation = [optimiser.ask() for _ in range(min(size, effort.trials - len(points)))]
        tried = [bench.shortened(space.settings(point), effort.trial) for point in generation]
        scores = bench.scores(tried, effort.trial)
        points += generation
        merits += list(scores)
        if len(generation) == size:  # By ranks, which a failure's -inf has too.
            optimiser.tell([(generation[n], rank) for rank, n in enumerate(_ranking(scores))])
        pace = (time.monotonic() - began) / (len(points) * effort.trial.seconds)
        to_come = size * effort.trial.seconds + effort.closing_seconds
        if time.monotonic() + pace * to_come > bench.deadline:
            break
    best = np.array(points)[_ranking(np.array(merits))]
    # One trial may have been lucky, and an average of good ones is often better than any of them.
    finalists = [optimiser.mean, *(best[:count].mean(axis=0) for count in AVERAGED)]
    return [space.settings(point) for point in finalists], len(points)


def _ranking(scores: Array) -> Array:
    """Return the candidates from best to worst, by their mean over the seeds that ended."""
    ended = ~np.isnan(scores).all(axis=1)
    means = np.full(len(scores), -np.inf)
    means[ended] = np.nanmean(scores[ended], axis=1)
    return np.argsort(-means, kind="stable")
