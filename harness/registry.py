"""Simulators and learners by name."""

from collections.abc import Mapping
from typing import Any

from .checks import look_up, validated
from .learners import FuzzyActorCritic, Learner
from .sims import MountainCar, MountainCarPaper, Simulator

SIMULATORS: dict[str, type[Simulator]] = {sim.name: sim for sim in (MountainCar, MountainCarPaper)}
LEARNERS: dict[str, type[Learner]] = {learner.name: learner for learner in (FuzzyActorCritic,)}

_SIM_PREFIX = "sim."


def catalogue() -> dict[str, dict[str, Any]]:
    """Return the classes of the simulators and the learners, by kind and then by name."""
    return {"simulators": dict(SIMULATORS), "learners": dict(LEARNERS)}


def split_settings(settings: Mapping[str, Any] | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the simulator's settings, which start with `sim.`, and the rest."""
    for_sim, rest = {}, {}
    for name, value in (settings or {}).items():
        if name.startswith(_SIM_PREFIX):
            for_sim[name.removeprefix(_SIM_PREFIX)] = value
        else:
            rest[name] = value
    return for_sim, rest


def make_sim(sim: str | Simulator, settings: Mapping[str, Any]) -> Simulator:
    """Return a simulator, given by name or as an object, with these settings changed."""
    if isinstance(sim, Simulator):
        return validated(type(sim), {**dict(sim), **settings}, sim.name)
    return validated(look_up("simulator", sim, SIMULATORS), settings, sim)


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
    values = dict(sim.learner_defaults.get(kind.name, {})) if sim else {}
    if isinstance(learner, Learner):
        values |= learner.model_dump(exclude_unset=True)
    if preset is not None:
        values |= look_up(f"{kind.name} preset", preset, kind.presets)
    return validated(kind, {**values, **settings}, kind.name)
