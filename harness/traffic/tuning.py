"""Tuning a classical controller to a scenario, on demand that no evaluation ever meets."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastcritic.core.rollout import Rollout, Stream, seed_rngs
from fastcritic.kernels import Timings
from fastcritic.kernels.compiler.jit import Array
from fastcritic.learners import GeneticPlan, Learner, Webster
from fastcritic.registry import make_learner, make_sim, split_settings
from fastcritic.sims import Simulator, Traffic
from fastcritic.support.workers import Job, run_jobs
from fastcritic.traffic.genetic import evolve

Pairing = tuple[Simulator, Learner]

_LONGEST_GREEN = 90


def tune(sim: Simulator, controller: Learner, threads: int) -> tuple[Pairing, dict[str, Any]]:
    """Return the simulator and controller with the least delay, and the settings that were chosen.

    Settings that the user gave stay as they are.
    """
    if isinstance(controller, GeneticPlan) and not controller.greens:
        best = _search_plans(sim, controller, threads)
        return _pairing(sim, controller, best), best
    given = controller.model_fields_set | {f"sim.{name}" for name in sim.model_fields_set}
    grid = {name: values for name, values in controller.grid.items() if name not in given}
    options = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    best = options[_delays(sim, controller, options, threads).argmin()] if grid else {}
    return _pairing(sim, controller, best), best


def _pairing(sim: Simulator, controller: Learner, settings: Mapping[str, Any]) -> Pairing:
    for_sim, own = split_settings(settings)
    return make_sim(sim, for_sim) if for_sim else sim, make_learner(controller, own)


def _delays(
    sim: Simulator, controller: Learner, options: Sequence[Mapping[str, Any]], threads: int
) -> Array:
    """Return the mean delay under each option, all on the same arrivals."""
    delays = np.zeros(len(options))
    if isinstance(sim, Traffic) and sim.replays:
        sim = make_sim(sim, {"arrivals": "random"})
    loop = Rollout(*_pairing(sim, controller, options[0])).loop

    def score(n: int) -> Job:
        rollout = Rollout(*_pairing(sim, controller, options[n]), loop=loop)
        means = yield from rollout.score(seed_rngs(0, Stream.TUNING), 2 * sim.periodic_episodes)
        delays[n] = means["delay"][0]

    run_jobs(map(score, range(len(options))), threads)
    return delays


def _search_plans(sim: Simulator, controller: GeneticPlan, threads: int) -> dict[str, Any]:
    """A genome holds each phase's green, and then each signal's offset."""
    timings: Timings = sim.spaces.timings
    ends, signals = timings.phases.cumsum(), len(timings.phases)
    low = np.append(np.ceil(timings.min_green).repeat(timings.phases), np.zeros(signals))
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
