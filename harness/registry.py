"""Simulators and learners by name."""

import re
from collections.abc import Collection, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

from fastcritic import learners, sims
from fastcritic.learners import PPO, Controller, FuzzyActorCritic, Learner
from fastcritic.learners.fuzzy.sentences import is_sentence
from fastcritic.plugins.classes import find_plugin, is_plugin, is_reference, restore_plugin
from fastcritic.plugins.general_defaults import general_defaults
from fastcritic.plugins.gym_sim import GYM_PREFIX, GymSimulator, from_gymnasium
from fastcritic.plugins.probe import check_learner, run_probe, try_out
from fastcritic.sims import Simulator, Traffic
from fastcritic.sims.base import given_settings
from fastcritic.sims.files import read_lines
from fastcritic.support.checks import look_up, validated

if TYPE_CHECKING:
    import gymnasium

_BUILT_IN: tuple[type[Simulator], ...] = (
    sims.MountainCar,
    sims.MountainCarPaper,
    sims.MountainCarContinuous,
    sims.CartPole,
    sims.Acrobot,
    sims.Pendulum,
    sims.Intersection,
    sims.Grid,
    sims.Arterial,
    Traffic,
)
SIMULATORS: dict[str, type[Simulator]] = {sim.name: sim for sim in _BUILT_IN}
SIMULATORS["gym"] = GymSimulator
LEARNERS: dict[str, type[Learner]] = {
    learner.name: learner for learner in (learners.FuzzyActorCritic, learners.HLADP, learners.PPO)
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
        learners.SumoActuated,
    )
}

Sim = TypeVar("Sim", bound=Simulator)
SimLike: TypeAlias = "str | PathLike[str] | Simulator | type[Simulator] | gymnasium.Env[Any, Any]"
"""A simulator, its name, `module:Class`, a scenario's path, `gym:ID` or a Gymnasium environment."""

LearnerLike: TypeAlias = str | Learner | type[Learner]

# PPO needs millions of steps, and the fuzzy learner makes more of a few.
_LEAST_PPO_EPISODES = 5000
_SIM_PREFIX = "sim."
_MOST_RULE_LINES = 100_000
_BASES: dict[str, Any] = {"sim": Simulator, "learner": Learner}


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
    """Return a simulator with these settings changed. A user's own is tried out first."""
    if isinstance(sim, type) and issubclass(kind := cast(Any, sim), Simulator):
        return _new_sim(kind, settings, kind.name)
    if isinstance(sim, GymSimulator):
        return sim.changed(settings)
    if isinstance(sim, Simulator):
        return _new_sim(type(sim), {**given_settings(sim), **settings}, sim.label)
    if not isinstance(sim, str | PathLike):
        return from_gymnasium(sim, **settings)
    path = Path(sim)
    if isinstance(sim, str):
        if sim.startswith(GYM_PREFIX):
            return from_gymnasium(sim.removeprefix(GYM_PREFIX), **settings)
        if is_reference(sim) and not path.exists():
            return make_sim(find_plugin(sim, Simulator), settings)
        if sim in SIMULATORS or not (path.suffix or path.exists()):
            return _new_sim(_named_sim(sim), settings, sim)
    return _new_sim(Traffic, {"scenario": path, **settings}, f"{path}:")


def _named_sim(name: str) -> type[Simulator]:
    if name == GymSimulator.name or re.search(r"-v\d+$", name):
        wanted = "ID" if name in SIMULATORS else name
        raise ValueError(f"give a Gymnasium environment as {GYM_PREFIX}{wanted}")
    return look_up("simulator", name, SIMULATORS)


def _new_sim(kind: type[Simulator], settings: Mapping[str, Any], owner: str) -> Simulator:
    if missing := getattr(kind, "__abstractmethods__", ()):
        raise ValueError(f"{owner} must define {' and '.join(sorted(missing))}")
    for name, read in kind.file_readers.items():
        if isinstance(path := settings.get(name), str | PathLike):
            model: Any = kind.model_fields[name].annotation
            settings = {**settings, name: validated(model, read(Path(path)), f"{path}:")}
    sim = validated(kind, settings, owner)
    if is_plugin(sim):
        try_out(sim)
    return sim


def fit_sim(sim: Sim, learner: Learner, trained_on: Simulator | None = None) -> Sim:
    """Fill in the settings that the user left open, as the learner needs or was trained with."""
    wanted = {**split_settings(sim.defaults(learner.name))[0], **learner.sim_settings}
    if trained_on is not None:
        wanted |= trained_on.interface_settings()
    unset = set(sim.interface) - sim.model_fields_set
    changes = {name: value for name, value in wanted.items() if name in unset}
    return cast(Sim, make_sim(sim, changes)) if changes else sim


def default_learner(
    sim: Simulator,
    settings: Collection[str],
    preset: str | None = None,
    episodes: int | None = None,
) -> str:
    """Return the task's learner, but `fuzzy` for `ppo` if a setting or a short run calls for it."""
    is_short = episodes is not None and episodes < _LEAST_PPO_EPISODES
    only_fuzzy = FuzzyActorCritic.model_fields.keys() - PPO.model_fields.keys()
    is_fuzzy = preset in FuzzyActorCritic.presets or not only_fuzzy.isdisjoint(settings)
    takes_over = (is_fuzzy or is_short) and sim.default_learner == PPO.name
    return FuzzyActorCritic.name if takes_over else sim.default_learner


def make_learner(
    learner: LearnerLike,
    settings: Mapping[str, Any],
    preset: str | None = None,
    sim: Simulator | None = None,
) -> Learner:
    """Return a learner, given by name, as `module:name`, or as an object or its class.

    Later sources win: the class's defaults, those for `sim`, what the object was given, the preset,
    and `settings`.
    """
    learner = _find_learner(learner)
    kind = type(learner) if isinstance(learner, Learner) else learner
    values = split_settings(task_defaults(sim, kind.name))[1] if sim else {}
    if isinstance(learner, Learner):
        values |= given_settings(learner)
    if preset is not None:
        values |= look_up(f"{kind.name} preset", preset, kind.presets)
    values |= settings
    if issubclass(kind, FuzzyActorCritic) and isinstance(values.get("rules"), str | PathLike):
        text = str(values["rules"])
        values["rules"] = (
            text.splitlines() if is_sentence(text) else read_lines(Path(text), _MOST_RULE_LINES)
        )
    made = validated(kind, values, kind.name)
    if sim and is_plugin(made):
        check_learner(made, sim.spaces)
    return made


def _find_learner(learner: LearnerLike) -> Learner | type[Learner]:
    if not isinstance(learner, str):
        return learner
    if is_reference(learner):
        return find_plugin(learner, Learner)
    return look_up("learner", learner, LEARNERS)


def restore(role: str, described: Mapping[str, Any]) -> Any:
    """Return the `sim` or `learner` that `plugins.describe` wrote. This imports nothing."""
    if "plugin" in described:
        return restore_plugin(_BASES[role], described)
    known: Mapping[str, Any] = SIMULATORS if role == "sim" else LEARNERS | CONTROLLERS
    name = described["name"]
    return validated(look_up(role, name, known), described["settings"], name)


def task_defaults(sim: Simulator, learner: str) -> dict[str, Any]:
    """Return what a learner gets on a simulator in place of its own defaults."""
    if sim.is_tuned or learner not in LEARNERS:
        return sim.defaults(learner)
    return general_defaults(learner, sim.spaces, run_probe(sim)) | sim.defaults(learner)
