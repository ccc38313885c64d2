"""Setting a classical controller up on a road network, and saving its plan."""

import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, cast

from fastcritic.learners import Controller, Learner
from fastcritic.learners.controllers import OwnPlan, SumoActuated, TimedController
from fastcritic.registry import CONTROLLERS, make_learner, make_sim
from fastcritic.sims import Simulator, Traffic
from fastcritic.support.checks import check_output, look_up
from fastcritic.support.files import write_file
from fastcritic.traffic.sumo.programmes import as_programmes, sumo_source
from fastcritic.traffic.tuning import pairing, tune

_EXPORTED = "fixed-time", "webster", "ga"


def tuned_controller(
    sim: Simulator,
    controller: str | Controller,
    settings: Mapping[str, Any],
    threads: int,
    engine: str,
) -> tuple[Simulator, Learner, dict[str, Any]]:
    """Return the simulator as a controller needs it, the tuned controller, and what to report."""
    if not isinstance(controller, Controller):
        controller = look_up("controller", str(controller), CONTROLLERS)()
    if isinstance(controller, SumoActuated) and engine != "sumo":
        raise ValueError(f"{controller.name} needs --engine sumo")
    given = cast(Controller, make_learner(controller, settings))
    views = "phases", given.view, given.sim_settings["view"]
    if not isinstance(sim, Traffic) or ("view" in sim.model_fields_set and sim.view not in views):
        raise ValueError(f"{given.name} needs a traffic scenario, with its own choice of sim.view")
    notes = [] if isinstance(given, OwnPlan) else list(_notes(sim))
    if isinstance(given, TimedController):
        if "interval" in sim.model_fields_set and sim.interval > 1:
            notes.append(f"a plan is timed to the second, so sim.interval is 1, not {sim.interval}")
        sim = cast(Traffic, make_sim(sim, given.sim_settings))
    started = time.perf_counter()
    choices = tune(sim, given, threads)
    found = {"tuned": choices, "tuning_seconds": time.perf_counter() - started}
    return *pairing(sim, given, choices), found | {"notes": notes}


def _notes(sim: Traffic) -> Iterator[str]:
    if left := sim.signalling.left:
        yield f"{len(left)} of {len(sim.layout.signals)} signals keep to their own programmes"
    yield from sim.signalling.shortfalls()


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
