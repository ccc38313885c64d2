"""Setting a classical controller up on a road network, and saving its plan."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fastcritic.learners import Controller, Learner
from fastcritic.learners.controllers import SumoActuated, TimedController
from fastcritic.registry import CONTROLLERS, fit_sim, make_learner, make_sim
from fastcritic.sims import Simulator, Traffic
from fastcritic.support.checks import check_output, look_up
from fastcritic.support.files import write_file
from fastcritic.traffic.sumo.programmes import as_programmes, sumo_source
from fastcritic.traffic.tuning import tune

_EXPORTED = "fixed-time", "webster", "ga"


def tuned_controller(
    sim: Simulator,
    controller: str | Controller,
    settings: Mapping[str, Any],
    threads: int,
    engine: str,
) -> tuple[Simulator, Learner, dict[str, Any]]:
    """Return the simulator as a controller needs it, the tuned controller, and what was chosen."""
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


def check_export(
    sim: Simulator, controller: str | Controller | None, out: Path, force: bool
) -> None:
    sumo_source(sim)
    if getattr(controller, "name", controller) not in _EXPORTED:
        raise ValueError(f"only the plan of {', '.join(_EXPORTED)} can be exported")
    check_output(out, force)


def export_plan(sim: Simulator, plan: Learner, out: Path) -> None:
    assert isinstance(sim, Traffic)
    assert isinstance(plan, TimedController)
    write_file(out, as_programmes(sim, plan))
