"""How a task relates to the one that a run learned on."""

import logging
import os
import platform
import reprlib
from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
from llvmlite import binding

from fastcritic.core.plan import Plan
from fastcritic.learners.ranges import RANGES, ranges_of
from fastcritic.plugins.classes import describe
from fastcritic.plugins.fingerprint import learner_fingerprint, task_fingerprint
from fastcritic.plugins.gym_sim import GymSimulator
from fastcritic.plugins.probe import run_probe
from fastcritic.registry import SimLike, make_sim
from fastcritic.sims import Simulator
from fastcritic.storage.run import Run, as_run
from fastcritic.storage.writer import versions

# So few that no chaotic task can grow a rounding error to the size of the tolerance.
_SKETCHED_STEPS, _SKETCH_TOLERANCE = 40, 1e-3


def sim_for_run(
    sim: SimLike, settings: Mapping[str, Any], run: Run | str | PathLike[str] | None
) -> tuple[Simulator, Run | None, list[str]]:
    """Return the simulator to try a run on, the run, and a note of any settings taken from it.

    On the run's own simulator, whatever the user leaves open is as the run had it.
    """
    if run is None:
        return make_sim(sim, settings), None, []
    try:
        given = make_sim(sim, settings)  # First, as its module may hold the run's learner too.
    except ValueError as error:
        given = _completed(sim, settings, as_run(run).plan.sim, error)
    run = as_run(run)
    if not _is_same_simulator(given, run.plan.sim):
        return given, run, []
    chosen = {*settings, *given.interface}
    if isinstance(sim, Simulator):
        chosen |= _settings(sim).keys() if isinstance(sim, GymSimulator) else sim.model_fields_set
    now = _settings(given)
    taken = {
        name: value
        for name, value in _settings(run.plan.sim).items()
        if name not in chosen
        and (now[name] != value if name in now else isinstance(given, GymSimulator))
    }
    if not taken:
        return given, run, []
    listed = ", ".join(f"sim.{name}={reprlib.repr(value)}" for name, value in taken.items())
    return make_sim(given, taken), run, [f"Taken from the run: {listed}."]


def differences(sim: Simulator, run: Run) -> list[str]:
    """Return a sentence on how a task differs from the run's, if it does."""
    trained_on, found = run.plan.sim, []
    if not _is_same_simulator(sim, trained_on):
        found.append(f"it is {sim.label}, not {trained_on.label}")
    now, then = _settings(sim), _settings(trained_on)
    names = now.keys() | then.keys() if isinstance(sim, GymSimulator) else now.keys() & then.keys()
    for name in sorted(names):
        if now.get(name) != then.get(name):
            ours, theirs = (reprlib.repr(values.get(name)) for values in (now, then))
            found.append(f"sim.{name} is {ours}, not {theirs}")
    if _is_same_simulator(sim, trained_on):
        if _read_from_files(sim) != _read_from_files(trained_on):
            read = " or ".join(sim.file_readers)
            found.append(f"its {read} has been edited, or is now read differently")
        elif not found and _task_has_changed(sim, run.fingerprints):
            found.append("its code or data has changed")
    ranges = run.saved_state(0).get(RANGES)
    if ranges is not None and not np.array_equal(ranges, ranges_of(sim.spaces)):
        found.append("it declares other ranges of inputs or actions, and the policy keeps its own")
    return [f"The task differs from the run's: {'; '.join(found)}."] if found else []


def tell(notes: list[str]) -> None:
    """Log notes that have no report to go in."""
    for note in notes:
        logging.getLogger("fastcritic").warning("%s", note)


def fingerprints(plan: Plan) -> dict[str, Any]:
    """Return what tells later whether the user's own task or learner has been edited."""
    task, learner = task_fingerprint(plan.sim), learner_fingerprint(plan.learner, plan.sim.spaces)
    sketch = _sketch(plan.sim) if task else None
    return {"task": task, "learner": learner, "sketch": sketch, "machine": _machine()}


def edited_part(run: Run) -> str | None:
    """Return the name of a run's task or learner, if it is no longer what the run was made with."""
    sim, learner, then = run.plan.sim, run.plan.learner, run.fingerprints
    if _task_has_changed(sim, then):
        return sim.label
    if then.get("machine") != _machine():
        return None
    return None if learner_fingerprint(learner, sim.spaces) == then["learner"] else learner.name


def _task_has_changed(sim: Simulator, then: Mapping[str, Any]) -> bool:
    """Another CPU or library rounds and compiles differently, so there only a sketch can tell."""
    if not then.get("task"):
        return False
    if then["machine"] == _machine():
        return task_fingerprint(sim) != then["task"]
    return not np.allclose(_sketch(sim), then["sketch"], _SKETCH_TOLERANCE)


def _sketch(sim: Simulator) -> list[float]:
    probe = run_probe(sim, steps=_SKETCHED_STEPS)
    return [float(np.abs(part).sum(dtype=float)) for part in (*probe.observations.T, probe.rewards)]


def _machine() -> dict[str, str]:
    cpu = os.environ.get("NUMBA_CPU_NAME") or binding.get_host_cpu_name()
    return versions() | {"cpu": cpu, "system": " ".join([platform.system(), *platform.libc_ver()])}


def _completed(
    sim: SimLike, settings: Mapping[str, Any], trained_on: Simulator, error: ValueError
) -> Simulator:
    """Return a simulator that cannot be made without the run's settings, or raise the error."""
    try:
        made = make_sim(sim, _settings(trained_on) | dict(settings))
    except ValueError:
        raise error from None
    if not _is_same_simulator(made, trained_on):
        raise error
    return made


def _settings(sim: Simulator) -> dict[str, Any]:
    """Return a task's settings by the names that `--set` takes, but for those read from files."""
    if isinstance(sim, GymSimulator):
        return {**sim.options, "max_steps": sim.max_steps}
    return sim.model_dump(mode="json", exclude=set(sim.file_readers))


def _read_from_files(sim: Simulator) -> dict[str, Any]:
    """Where the files lie is no part of the task."""
    places = {name: {"sumo": {"config"}} for name in sim.file_readers}
    return sim.model_dump(include=set(sim.file_readers), exclude=places)


def _is_same_simulator(sim: Simulator, other: Simulator) -> bool:
    def kind(sim: Simulator) -> tuple[str, str]:
        return sim.name, describe(sim).get("plugin", {}).get("reference", "")

    # Where it comes from a file or a registry, its class does not say which one it is.
    is_read = any(type(sim).model_fields[name].is_required() for name in sim.file_readers)
    is_fetched = is_read or isinstance(sim, GymSimulator)
    return kind(sim) == kind(other) and (not is_fetched or sim.is_same_place(other))
