"""Simulators and learners by name."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from . import learners, sims
from .checks import look_up, validated
from .learners import Controller, Learner
from .sims import Scenario, Simulator, Traffic, read_scenario

SIMULATORS: dict[str, type[Simulator]] = {
    sim.name: sim
    for sim in (sims.MountainCar, sims.MountainCarPaper, sims.CartPole, sims.Intersection, Traffic)
}
LEARNERS: dict[str, type[Learner]] = {
    learner.name: learner for learner in (learners.FuzzyActorCritic, learners.HLADP)
}
CONTROLLERS: dict[str, type[Controller]] = {
    controller.name: controller
    for controller in (
        learners.OwnPlan,
        learners.FixedTime,
        learners.Webster,
        learners.GeneticPlan,
        learners.LongestQueue,
        learners.MaxPressure,
        learners.AdvancedMaxPressure,
        learners.Actuated,
    )
}

SimLike = str | PathLike[str] | Simulator
"""A simulator's name, a scenario's path, or a simulator."""

_SIM_PREFIX = "sim."


def catalogue() -> dict[str, dict[str, Any]]:
    """Return the classes of the simulators, learners and controllers, by kind and then by name."""
    kinds: dict[str, Any] = {
        "simulators": SIMULATORS,
        "learners": LEARNERS,
        "controllers": CONTROLLERS,
    }
    return {kind: dict(classes) for kind, classes in kinds.items()}


def split_settings(settings: Mapping[str, Any] | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the simulator's settings, which start with `sim.`, and the rest."""
    for_sim, rest = {}, {}
    for name, value in (settings or {}).items():
        if name.startswith(_SIM_PREFIX):
            for_sim[name.removeprefix(_SIM_PREFIX)] = value
        else:
            rest[name] = value
    return for_sim, rest


def make_sim(sim: SimLike, settings: Mapping[str, Any]) -> Simulator:
    """Return a simulator with these settings changed."""
    if isinstance(sim, Simulator):
        return validated(type(sim), {**_given(sim), **settings}, sim.label)
    path = Path(sim)
    if isinstance(sim, str) and (sim in SIMULATORS or not (path.suffix or path.exists())):
        return validated(look_up("simulator", sim, SIMULATORS), settings, sim)
    scenario = validated(Scenario, read_scenario(path), f"{path}:")
    return validated(Traffic, {"scenario": scenario, **settings}, f"{path}:")


def fit_sim(sim: Simulator, learner: Learner, trained_on: Simulator | None = None) -> Simulator:
    """Fill in the settings that the user left open, as the learner needs or was trained with."""
    wanted = {**sim.defaults_for.get(learner.name, {}), **learner.sim_settings}
    if trained_on is not None:
        wanted |= {name: getattr(trained_on, name) for name in trained_on.interface}
    unset = set(sim.interface) - sim.model_fields_set
    return make_sim(sim, {name: value for name, value in wanted.items() if name in unset})


def make_learner(
    learner: str | Learner,
    settings: Mapping[str, Any],
    preset: str | None = None,
    sim: Simulator | None = None,
) -> Learner:
    """Return a learner, given by name or as an object.

    Later sources win: the class's defaults, those for `sim`, what the object was given, the preset,
    and `settings`.
    """
    kind = type(learner) if isinstance(learner, Learner) else look_up("learner", learner, LEARNERS)
    values = sim.settings_for(kind.name) if sim else {}
    if isinstance(learner, Learner):
        values |= _given(learner)
    if preset is not None:
        values |= look_up(f"{kind.name} preset", preset, kind.presets)
    return validated(kind, {**values, **settings}, kind.name)


def _given(model: Simulator | Learner) -> dict[str, Any]:
    return {name: getattr(model, name) for name in model.model_fields_set}
