"""Scoring frozen, greedy policies and classical controllers, through the same loop."""

import time
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, cast

from pydantic import BaseModel

from fastcritic.core.plan import Count, Seed, SeedCount
from fastcritic.core.reports import Report, seed_entry
from fastcritic.core.rollout import score_dtype
from fastcritic.core.scoring import OwnEngine
from fastcritic.learners import Controller, Learner
from fastcritic.registry import SimLike, fit_sim, make_learner, split_settings
from fastcritic.runs.callables import CallableEngine, is_for_python
from fastcritic.runs.tasks import differences, sim_for_run
from fastcritic.sims import Simulator
from fastcritic.storage.format import DIVERGED, FINISHED
from fastcritic.storage.run import Run
from fastcritic.support.checks import validated
from fastcritic.support.workers import thread_count
from fastcritic.traffic.controlling import check_export, export_plan, tuned_controller
from fastcritic.traffic.sumo.engine import SumoEngine
from fastcritic.traffic.sumo.programmes import sumo_source


class _Request(BaseModel):
    episodes: Count
    seed: Seed
    seeds: SeedCount
    threads: int
    engine: Literal["ctm", "sumo"]
    force: bool


def evaluate(
    sim: SimLike,
    run: Run | str | PathLike[str] | Callable[..., Any] | None = None,
    *,
    controller: str | Controller | Callable[..., Any] | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    seeds: int | None = None,
    settings: Mapping[str, Any] | None = None,
    threads: int | None = None,
    engine: str = "ctm",
    export: str | PathLike[str] | None = None,
    force: bool = False,
) -> Report:
    """Score each policy of a run, or a controller on each of `seeds` seeds.

    The first meets the episodes of `seed`, the second those of `seed + 1`, and so on. These are the
    episodes on which `train` scores those seeds, and none is ever trained or tuned on. On the run's
    own simulator, the `sim.` settings that are not given are the run's.

    A controller is a signal controller, "random", or any function from an observation to an action,
    which `module:function` may name and which may also take the place of `run`.

    With the `engine` "sumo", SUMO moves the vehicles. `export` saves a fixed plan as `tlLogic`.
    """
    check_one_policy(run, controller)
    if callable(run):
        run, controller = None, run
    if run is not None and seeds is not None:
        raise ValueError("--seeds is for a controller: a run is scored on each of its own")
    sim_settings, own_settings = split_settings(settings)
    simulator, source, notes = sim_for_run(sim, sim_settings, run)
    numbers = source.seeds if source else range(1)
    given = {"episodes": episodes, "seed": seed, "seeds": seeds}
    defaults = {"episodes": simulator.final_episodes, "seed": numbers[0], "seeds": len(numbers)}
    chosen = {name: defaults[name] if value is None else value for name, value in given.items()}
    request = validated(
        _Request, chosen | {"threads": thread_count(threads), "engine": engine, "force": force}
    )
    if engine == "sumo":
        sumo_source(simulator)
    if export is not None:
        check_export(simulator, cast(Any, controller), Path(export), force)
    if source:
        simulator, learner = fitted_to(simulator, source, own_settings)
        scorer = _engine(simulator, learner, request)
        report = _score(simulator, learner.name, scorer, request, source)
        report.notes.extend(notes + differences(simulator, source) + _policy_notes(source))
        return report
    return _score_controller(simulator, controller, own_settings, request, export)


def _score_controller(
    sim: Simulator,
    controller: Any,
    settings: Mapping[str, Any],
    request: _Request,
    export: str | PathLike[str] | None,
) -> Report:
    if is_for_python(controller):
        if settings:
            raise ValueError(f"a function has no settings; did you mean sim.{min(settings)}?")
        if request.engine == "sumo":
            raise ValueError("--engine sumo scores runs and signal controllers, not functions")
        function = CallableEngine(sim, controller)
        return _score(sim, function.name, function, request)
    sim, tuned, tuning = tuned_controller(
        sim, controller, settings, request.threads, request.engine
    )
    if export is not None:
        export_plan(sim, tuned, Path(export))
    report = _score(sim, tuned.name, _engine(sim, tuned, request), request)
    report.notes.extend(tuning.pop("notes"))
    report.extra.update(tuning)
    return report


def _engine(sim: Simulator, learner: Learner, request: _Request) -> OwnEngine | SumoEngine:
    is_own = request.engine == "ctm"
    return OwnEngine(sim, learner) if is_own else SumoEngine(sim, learner, request.force)


def _policy_notes(run: Run) -> list[str]:
    count = f"{run.uses_best.sum():,} of {len(run.seeds):,} seeds"
    note = f"For {count} this is the best policy of the run; --last scores the last."
    return [note] if run.uses_best.any() else []


def check_one_policy(run: object, controller: object) -> None:
    if (run is None) == (controller is None):
        raise ValueError("give either --run or --controller")


def fitted_to(sim: Simulator, run: Run, settings: Mapping[str, Any]) -> tuple[Simulator, Learner]:
    """Return the simulator as a run's learner needs it, and that learner with these settings."""
    learner = make_learner(run.plan.learner, settings)
    sim = fit_sim(sim, learner, run.plan.sim)
    run.check_fits(sim)
    return sim, learner


def _score(
    sim: Simulator,
    name: str,
    engine: OwnEngine | SumoEngine | CallableEngine,
    request: _Request,
    run: Run | None = None,
) -> Report:
    """Score each of a run's policies or, without one, a controller on each requested seed."""
    usable: Sequence[int]
    if run:
        statuses, usable = dict(zip(run.seeds, run.status, strict=True)), run.usable_seeds
    else:
        usable = range(request.seed, request.seed + request.seeds)
        statuses = dict.fromkeys(usable, FINISHED)
    sizes = run.plan.learner.sizes if run else {}
    names, first = score_dtype(sim).names or (), min(statuses)
    unscored, no_sizes = dict.fromkeys(names, float("nan")), dict.fromkeys(sizes)
    entries = {n: seed_entry(n, status, unscored, **no_sizes) for n, status in statuses.items()}
    states = (run.state(number) if run else {} for number in usable)
    seeds = [request.seed + number - first for number in usable]
    started = time.perf_counter()
    for number, score in zip(
        usable, engine.score(seeds, states, request.episodes, request.threads), strict=True
    ):
        status = DIVERGED if score.diverged else statuses[number]
        entries[number] = seed_entry(number, status, score.means, **score.sizes)
    seconds = time.perf_counter() - started
    lengths = [entry["eval_steps"] for entry in entries.values() if entry["eval_steps"] is not None]
    steps, episodes = round(sum(lengths) * request.episodes), len(lengths) * request.episodes
    # SUMO adds figures of its own, and some only for a seed that had buses, say.
    keys = dict.fromkeys(key for entry in entries.values() for key in entry)
    runs = [keys | entry for entry in entries.values()]
    moved_by = request.engine if sim.has_signals else None
    totals = sim.totals(episodes)
    return Report(sim.label, name, steps, episodes, seconds, runs, extra=totals, engine=moved_by)
