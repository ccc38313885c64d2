"""Tuning a classical controller to a scenario, on demand that no evaluation ever meets."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, cast

import numpy as np

from fastcritic.core.rollout import Rollout, Stream, seed_rngs
from fastcritic.kernels.compiler.jit import Array
from fastcritic.learners import Controller, GeneticPlan, Webster
from fastcritic.registry import make_learner, make_sim, split_settings
from fastcritic.sims import Traffic
from fastcritic.support.workers import Job, run_jobs
from fastcritic.traffic.genetic import evolve
from fastcritic.traffic.grid_search import search_grid

Pairing = tuple[Traffic, Controller]

_LONGEST_GREEN = 90
# Deciding takes about as long as simulating so many seconds.
_DECISION_SECONDS = 2.5


def tune(sim: Traffic, controller: Controller, threads: int) -> dict[str, Any]:
    """Return the settings with the least delay. Those that the user gave stay as they are."""
    if isinstance(controller, GeneticPlan) and not controller.greens:
        return _search_plans(sim, controller, threads)
    if not sim.signalling.controlled:
        return {}
    given = controller.model_fields_set | {f"sim.{name}" for name in sim.model_fields_set}
    grid = {name: values for name, values in controller.grid.items() if name not in given}
    if "sim.interval" in grid:
        grid["sim.interval"] = [n for n in grid["sim.interval"] if can_decide_every(sim, n)]
    usual = {f"sim.{name}": value for name, value in sim} | dict(controller)

    def effort(option: Mapping[str, Any]) -> float:
        return 1 + _DECISION_SECONDS / option.get("sim.interval", sim.interval)

    # As much as it takes to try every combination of the rule's numbers at one interval.
    numbers = (len(own) for name, own in grid.items() if name not in ("sim.interval", "next"))
    budget = math.prod(numbers) * effort({})
    cost = partial(_delays, sim, controller, threads=threads)
    return search_grid(cost, grid, usual, effort, budget) if grid else {}


def pairing(sim: Traffic, controller: Controller, settings: Mapping[str, Any]) -> Pairing:
    """Return the simulator as the controller needs it, and that, both with these settings."""
    for_sim, own = split_settings(settings)
    controller = cast(Controller, make_learner(controller, own))
    needs = {**controller.sim_settings, "view": controller.view, **for_sim}
    if changes := {name: value for name, value in needs.items() if getattr(sim, name) != value}:
        sim = cast(Traffic, make_sim(sim, changes))
    return sim, controller


def can_decide_every(sim: Traffic, interval: int) -> bool:
    """A long interval may leave too little of `max_red` for every phase to have its turn."""
    try:
        make_sim(sim, {"interval": interval})
    except ValueError:
        return False
    return True


def _delays(
    sim: Traffic, controller: Controller, options: Sequence[Mapping[str, Any]], threads: int
) -> Array:
    """Return the mean delay under each option, all on the same arrivals."""
    delays = np.zeros(len(options))
    if sim.replays:
        sim = cast(Traffic, make_sim(sim, {"arrivals": "random"}))
    loop = Rollout(*pairing(sim, controller, options[0])).loop

    def score(n: int) -> Job:
        rollout = Rollout(*pairing(sim, controller, options[n]), loop=loop)
        means = yield from rollout.score(seed_rngs(0, Stream.TUNING), 2 * sim.periodic_episodes)
        delays[n] = means["delay"][0]

    run_jobs(map(score, range(len(options))), threads)
    return delays


def _search_plans(sim: Traffic, controller: GeneticPlan, threads: int) -> dict[str, Any]:
    """A genome holds each phase's green, and then each signal's offset."""
    timings = sim.signalling.timings
    ends, signals = timings.phases.cumsum(), len(timings.phases)
    low = np.append(np.ceil(timings.min_green[timings.has_phase]), np.zeros(signals))
    least, optional = low.copy(), np.append(timings.optional[timings.has_phase], [False] * signals)
    high = np.append(low[:-signals] + _LONGEST_GREEN, timings.max_red)
    low[optional] = 0  # Anything short of the least green skips the phase.
    high[-signals] = 0  # Only differences between offsets matter.

    def decode(genome: Array) -> dict[str, Any]:
        *greens, offsets = np.split(genome * (genome >= least), ends)
        chosen = controller.offsets or offsets.tolist()
        return {"greens": [row.tolist() for row in greens], "offsets": chosen}

    def cost(genomes: Array) -> Array:
        return _delays(sim, controller, list(map(decode, genomes)), threads)

    websters = [
        Webster(peak_weight=weight).green_times(timings)[timings.has_phase]
        for weight in (0, 0.5, 1)
    ]
    founders = np.pad(websters, ((0, 0), (0, signals)))
    size = controller.population, controller.generations
    return decode(evolve(cost, low, high, founders, *size, np.random.default_rng(0)))
