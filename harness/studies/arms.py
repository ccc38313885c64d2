"""Expanding a study into its arms: one method, with one setting, on one task."""

import contextlib
import dataclasses
import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

from fastcritic.core.plan import Plan, default_final_episodes, default_length, make_plan
from fastcritic.core.rollout import score_dtype
from fastcritic.core.scoring import SIGNS
from fastcritic.gym_ids import GYM_TASKS
from fastcritic.learners import Controller, Learner
from fastcritic.learners.fuzzy.sentences import is_sentence
from fastcritic.plugins.classes import describe, is_plugin
from fastcritic.plugins.fingerprint import code_digests, learner_fingerprint, task_fingerprint
from fastcritic.plugins.gym_sim import GymSimulator, from_gymnasium
from fastcritic.registry import (
    CONTROLLERS,
    SIMULATORS,
    SimLike,
    default_learner,
    fit_sim,
    make_learner,
    make_sim,
    split_settings,
)
from fastcritic.sims import Simulator
from fastcritic.studies.study import EVERY_SIM, Settings, Study
from fastcritic.support.checks import look_up, unknown, validated

_DEFAULT_EVALUATIONS = 50
_FRESH_SEEDS_FROM = 10**9


@dataclasses.dataclass(frozen=True)
class Task:
    """A simulator and how it is judged. Only the arms of one task are compared."""

    label: str
    metric: str
    sign: int
    """1 where higher is better, and -1 where lower is."""
    target: float | None
    by_last_policy: bool
    """Whether each seed's last policy is judged, even if it handed back an earlier one."""


@dataclasses.dataclass(frozen=True, eq=False)
class Arm:
    """One row of the report. A controller's plan gives only its settings and how it is scored."""

    task: Task
    method: str
    setting: str
    settings: Settings
    plan: Plan
    earlier_stem: str | None = None
    """The name of runs that mean the same, from a version that had fewer settings."""

    @property
    def label(self) -> str:
        return f"{self.method} {self.setting}".strip()

    @property
    def learns(self) -> bool:
        return not isinstance(self.plan.learner, Controller)

    @cached_property
    def fingerprints(self) -> list[str]:
        """What stands for the user's own task and learner, if the arm has any."""
        sim, learner = self.plan.sim, self.plan.learner
        prints = task_fingerprint(sim), learner_fingerprint(learner, sim.spaces)
        return [*filter(None, prints), *code_digests(sim, learner)]

    @cached_property
    def stem(self) -> str:
        return self.earlier_stem or stem_of(self.plan, self.fingerprints)

    @property
    def file_name(self) -> str:
        size = f"{self.plan.seeds}x{self.plan.length}{'steps' if self.plan.steps else ''}"
        return f"{self.stem}-{size}.h5" if self.learns else f"{self.stem}.json"

    def on_fresh_seeds(self, study: Study) -> Self:
        seeds = study.fresh_seeds or study.seeds
        final = study.final_episodes or default_final_episodes(self.plan.sim, seeds)
        moved = {"seed": study.seed + _FRESH_SEEDS_FROM, "seeds": seeds, "final_episodes": final}
        plan = validated(Plan, dict(self.plan) | moved)
        return dataclasses.replace(self, plan=plan, earlier_stem=None)


def stem_of(plan: Plan, fingerprints: Sequence[str] = ()) -> str:
    """Return a name for all that decides a seed's results, but not for how many or how long."""
    parts: list[Any] = [plan.sim, plan.learner]
    identity: list[Any] = [*map(describe, parts)]
    if isinstance(plan.learner, Controller):  # Tuning fills in whatever was not given.
        identity.append([sorted(part.model_fields_set) for part in parts])
    else:
        identity += plan.seed, plan.eval_every, *(["steps"] if plan.steps else [])
    identity += plan.final_episodes, *fingerprints
    digest = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]
    return re.sub(r"[^a-z0-9]+", "-", f"{plan.sim.name}-{plan.learner.name}-{digest}".lower())


def expand(study: Study) -> list[Arm]:
    """Return a study's arms, or raise an error that names what is wrong with it."""
    sims = _simulators(study)
    tables = study.settings, study.grid, study.random, *study.variants.values()
    keys = [key for table in tables for key in table]
    pairs = [(name, *method) for name, sim in sims.items() for method in _methods(study, sim, keys)]
    if study.controllers and not any(sim.has_signals for sim in sims.values()):
        raise ValueError("controllers need a traffic scenario among the sims")
    vocabularies = [_vocabulary(sims[name], method, base, keys) for name, method, base in pairs]
    known = {key for vocabulary in vocabularies for key in vocabulary}
    for given in keys:
        if given.lower() not in known:
            raise unknown("setting", given, sorted(known, key=lambda k: (k.count("."), k)))

    arms: dict[Any, Arm] = {}
    for (name, method, base), vocabulary in zip(pairs, vocabularies, strict=True):
        fixed = _own(study.settings, vocabulary)
        for title, variant, point in study.combinations():
            changes, varied = _own(variant, vocabulary), _own(point, vocabulary)
            key = name, method, repr(changes | varied)
            if key not in arms:
                title = " ".join(title.split()) if changes or not variant else ""
                settings = fixed | changes | varied
                arms[key] = _arm(study, name, sims[name], method, base, title, varied, settings)
    labels = dict.fromkeys(n for c in arms.values() for n in (c.label, c.method, c.setting) if n)
    if study.baseline is not None:
        look_up("baseline", study.baseline.lower(), {label.lower(): None for label in labels})
    return list(arms.values())


def _simulators(study: Study) -> dict[str, Simulator]:
    sims = {}
    for given in study.sims:
        source = study.locate(given) if isinstance(given, str) else given
        name = source if source in tuple(SIMULATORS) else getattr(given, "label", given)
        if name in sims:
            raise ValueError(f"sims: {name!r} is there twice")
        sims[str(name)] = _plain_sim(study, source)
    for name in study.target.keys() - {EVERY_SIM}:
        look_up("simulator in target", name, dict.fromkeys(map(str.lower, sims)))
    return sims


def _plain_sim(study: Study, source: SimLike) -> Simulator:
    """Return it with its defaults or, if it cannot do without settings, with the last row's."""
    with contextlib.suppress(ValueError):  # Any other fault comes again below.
        return make_sim(source, {})
    *_, (_, _, point) = study.combinations()
    return make_sim(source, split_settings(study.settings | point)[0])


def _methods(study: Study, sim: Simulator, keys: list[str]) -> Iterator[tuple[str, Learner]]:
    """Yield each learner's and controller's name, with its defaults on this simulator."""
    controllers = {name: look_up("controller", name, CONTROLLERS) for name in study.controllers}
    if not sim.has_signals:
        controllers = {}
    usual = default_learner(sim, [key.lower() for key in keys], episodes=study.episodes)
    for name in study.learners or ([] if controllers else [usual]):
        yield name, make_learner(study.locate_code(name), {}, None, sim)
    for name, kind in controllers.items():
        yield name, kind()


def _vocabulary(sim: Simulator, method: str, base: Learner, keys: list[str]) -> dict[str, str]:
    """Map each key by which a study can set this pair, in lower case, to the setting's own name."""
    names = [*type(base).model_fields, *(f"sim.{name}" for name in type(sim).model_fields)]
    names += ["preset"] if base.presets else []
    if isinstance(sim, GymSimulator):  # Only the environment knows its options.
        names += [key for key in keys if key.startswith("sim.")]
    return {(prefix + name).lower(): name for prefix in ("", f"{method}.") for name in names}


def _own(table: Mapping[str, Any], vocabulary: Mapping[str, str]) -> Settings:
    """Return the settings that concern one pair. Those that name its method come last, and win."""
    keys = [key for key in table if key.lower() in vocabulary]
    keys.sort(key=lambda key: key.lower() != vocabulary[key.lower()].lower())
    return {vocabulary[key.lower()]: table[key] for key in keys}


def _arm(
    study: Study,
    name: str,
    sim: Simulator,
    method: str,
    base: Learner,
    title: str,
    varied: Settings,
    settings: Settings,
) -> Arm:
    for_sim, own = split_settings(settings)
    sim, preset = make_sim(sim, for_sim), own.pop("preset", None)
    preset = None if preset is None else str(preset).lower()
    if isinstance(rules := own.get("rules"), str) and not is_sentence(rules):
        own["rules"] = study.beside(rules)
    if isinstance(base, Controller):
        learner = make_learner(base, own)
    else:
        learner = make_learner(study.locate_code(method), own, preset, sim)
        sim = fit_sim(sim, learner)
    plan = _plan(study, sim, learner)
    # Other dynamics make another task. Other observations or actions are the method's own choice.
    world = {f"sim.{n}": value for n, value in for_sim.items() if n not in sim.interface}
    label = " ".join([name, *_assignments(world)])
    setting = " ".join([title, *_assignments({n: v for n, v in varied.items() if n not in world})])
    return Arm(_task(study, name, sim, label), method, setting.strip(), settings, plan)


def _plan(study: Study, sim: Simulator, learner: Learner) -> Plan:
    episodes, steps, every = study.episodes, study.steps, study.eval_every
    if not (episodes or steps) and every:  # It counts episodes, and a curve needs one unit.
        episodes = sim.default_episodes(learner.name)
    elif not (episodes or steps):
        episodes, steps = default_length(sim, learner.name)
    usual_every = max((episodes or steps or 0) // _DEFAULT_EVALUATIONS, 1)
    return make_plan(
        sim,
        learner,
        episodes=episodes,
        steps=steps,
        seed=study.seed,
        seeds=study.seeds,
        record="none",
        eval_every=usual_every if every is None else every,
        eval_unit="step" if steps else "episode",
        final_episodes=study.final_episodes,
    )


def _task(study: Study, name: str, sim: Simulator, label: str) -> Task:
    metric = study.metric or sim.objectives[0]
    look_up(f"metric of {name}", metric, dict.fromkeys(score_dtype(sim).names or ()))
    sign = {"higher": 1, "lower": -1, None: SIGNS.get(metric)}[study.better]
    if sign is None:
        raise ValueError(f'metric {metric!r} needs better = "higher" or "lower"')
    usual = _solved_at(sim) if (metric, sign) == ("return", 1) else None
    target = study.target.get(name.lower(), study.target.get(EVERY_SIM, usual))
    return Task(label, metric, sign, target, study.policy == "last")


def _solved_at(sim: Simulator) -> float | None:
    """Return Gymnasium's threshold, which holds only for the task as it is registered."""
    if isinstance(sim, GymSimulator):
        return sim.solved_at if sim.solved_at is not None and _is_as_registered(sim) else None
    if is_plugin(sim) or not (task := GYM_TASKS.get(sim.name)) or task.solved_at is None:
        return None
    return task.solved_at if sim.model_dump() == type(sim)().model_dump() else None


def _is_as_registered(sim: GymSimulator) -> bool:
    """An option may only spell out its default, so options are judged by what they do."""
    import gymnasium

    try:
        registered = from_gymnasium(sim.id, **sim.interface_settings())
    except ValueError:  # It needs its options.
        return False
    if sim.max_steps not in (registered.max_steps, gymnasium.spec(sim.id).max_episode_steps):
        return False
    alike = sim.changed({"max_steps": registered.max_steps})
    return not sim.options or task_fingerprint(alike) == task_fingerprint(registered)


def _assignments(settings: Settings) -> list[str]:
    return [f"{name}={value}" for name, value in sorted(settings.items())]
