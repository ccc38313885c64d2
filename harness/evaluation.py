"""Scoring frozen, greedy policies and classical controllers, through the same loop."""

import time
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from .checks import check_output, look_up, validated
from .kernels.jit import Array
from .learners import Controller, Learner
from .learners.controllers import SumoActuated, TimedController
from .plan import Count, Seed, SeedCount
from .registry import CONTROLLERS, SimLike, fit_sim, make_learner, make_sim, split_settings
from .reports import Report, seed_entry
from .rollout import Rollout, Stream, score_dtype, seed_rngs
from .sims import Simulator, Traffic
from .storage.format import DIVERGED, FINISHED
from .storage.run import Run, as_run
from .tuning import tune
from .workers import Job, run_jobs, thread_count

_EXPORTED = "fixed-time", "webster", "ga"


class _Request(BaseModel):
    episodes: Count
    seed: Seed
    seeds: SeedCount
    threads: int
    engine: Literal["ctm", "sumo"]


def evaluate(
    sim: SimLike,
    run: Run | str | PathLike[str] | None = None,
    *,
    controller: str | Controller | None = None,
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
    episodes on which `train` scores those seeds, and none is ever trained or tuned on.

    With the `engine` "sumo", SUMO moves the vehicles. `export` saves a fixed plan as `tlLogic`.
    """
    if run is not None and seeds is not None:
        raise ValueError("--seeds is for a controller: a run is scored on each of its own")
    sim_settings, own_settings = split_settings(settings)
    simulator = make_sim(sim, sim_settings)
    source = None if run is None else as_run(run)
    numbers = source.seeds if source else range(1)
    given = {"episodes": episodes, "seed": seed, "seeds": seeds}
    defaults = {"episodes": simulator.final_episodes, "seed": numbers[0], "seeds": len(numbers)}
    chosen = {name: defaults[name] if value is None else value for name, value in given.items()}
    request = validated(_Request, chosen | {"threads": thread_count(threads), "engine": engine})
    if export is not None or engine == "sumo":
        from .sumo.programmes import as_programmes, sumo_source

        sumo_source(simulator)
    if export is not None:
        if getattr(controller, "name", controller) not in _EXPORTED:
            raise ValueError(f"only the plan of {', '.join(_EXPORTED)} can be exported")
        check_output(Path(export), force)

    simulator, learner, tuning = controlled(
        simulator, source, controller, own_settings, request.threads, engine
    )
    if source:
        statuses = dict(zip(source.seeds, source.status, strict=True))
        return _score(simulator, learner, request, statuses, source.usable_seeds, source.state)
    if export is not None:
        assert isinstance(simulator, Traffic)
        assert isinstance(learner, TimedController)
        Path(export).write_bytes(as_programmes(simulator, learner))
    numbers = range(request.seed, request.seed + request.seeds)
    statuses = dict.fromkeys(numbers, FINISHED)
    report = _score(simulator, learner, request, statuses, numbers, lambda number: {})
    report.extra.update(tuning)
    return report


def controlled(
    sim: Simulator,
    run: Run | None,
    controller: str | Controller | None,
    settings: Mapping[str, Any],
    threads: int,
    engine: str = "ctm",
) -> tuple[Simulator, Learner, dict[str, Any]]:
    """Return the simulator as a run's learner or a controller needs it, that, and any tuning."""
    if (run is None) == (controller is None):
        raise ValueError("give either --run or --controller")
    if run is not None:
        learner = make_learner(run.plan.learner, settings)
        sim = fit_sim(sim, learner, run.plan.sim)
        run.check_fits(sim)
        return sim, learner, {}
    if not isinstance(controller, Controller):
        controller = look_up("controller", str(controller), CONTROLLERS)()
    if isinstance(controller, SumoActuated) and engine != "sumo":
        raise ValueError(f"{controller.name} needs --engine sumo")
    given = make_learner(controller, settings)
    sim = fit_sim(sim, given)
    if isinstance(given, TimedController) and isinstance(sim, Traffic) and sim.interval > 1:
        sim = make_sim(sim, {"interval": 1})  # A coarser clock would step over short stages.
    if getattr(sim, "view", None) not in ("phases", given.sim_settings["view"]):
        raise ValueError(f"{given.name} needs a traffic scenario, with its own choice of sim.view")
    started = time.perf_counter()
    (sim, tuned), choices = tune(sim, given, threads)
    return sim, tuned, {"tuned": choices, "tuning_seconds": time.perf_counter() - started}


def _score(
    sim: Simulator,
    learner: Learner,
    request: _Request,
    statuses: Mapping[int, str],
    usable: Sequence[int],
    state_of: Callable[[int], Mapping[str, Array]],
) -> Report:
    """Score the `usable` ones among the consecutive seeds in `statuses`."""
    names, first = score_dtype(sim).names or (), min(statuses)
    unscored, no_sizes = dict.fromkeys(names, float("nan")), dict.fromkeys(learner.sizes)
    entries = {n: seed_entry(n, status, unscored, **no_sizes) for n, status in statuses.items()}
    in_sumo = request.engine == "sumo"
    loop = None if in_sumo else Rollout(sim, learner).loop

    def score(number: int) -> Job:
        saved, seed, status = state_of(number), request.seed + number - first, statuses[number]
        if in_sumo:
            from .sumo.engine import SumoRollout

            assert isinstance(sim, Traffic)
            means = SumoRollout(sim, learner, saved).score(seed, request.episodes)
        else:
            rollout = Rollout(sim, learner, saved, loop)
            rngs = seed_rngs(seed, Stream.FINAL_EVALUATION)
            means = yield from rollout.score(rngs, request.episodes)
            status = DIVERGED if rollout.diverged else status
        sizes = {label: len(saved[name]) for label, name in learner.sizes.items()}
        entries[number] = seed_entry(number, status, {n: means[n][0] for n in names}, **sizes)

    started = time.perf_counter()
    if in_sumo:  # It runs one simulation at a time, and only this thread hears an interrupt.
        for number in usable:
            list(score(number))
    else:
        run_jobs(map(score, usable), request.threads)
    seconds = time.perf_counter() - started
    lengths = [entry["eval_steps"] for entry in entries.values() if entry["eval_steps"] is not None]
    steps, episodes = round(sum(lengths) * request.episodes), len(lengths) * request.episodes
    runs = list(entries.values())
    return Report(
        sim.label, learner.name, steps, episodes, seconds, runs, None, sim.totals(episodes)
    )
