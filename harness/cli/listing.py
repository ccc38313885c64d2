"""Text that describes the simulators, the learners and their settings."""

import inspect
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fastcritic.learners import Learner
from fastcritic.plugins.classes import find_plugin, is_reference
from fastcritic.registry import (
    LEARNERS,
    SIMULATORS,
    catalogue,
    make_sim,
    task_defaults,
)
from fastcritic.sims import Simulator
from fastcritic.sims.traffic.readers.scenario_files import SCENARIO_SUFFIXES
from fastcritic.storage.run import Run
from fastcritic.support.checks import look_up


def describe_all() -> str:
    """Return a line for each name that the commands accept."""
    sections = [
        "\n".join([f"{kind}:", *(f"  {name:22} {_summary(cls)}" for name, cls in classes.items())])
        for kind, classes in catalogue().items()
    ]
    return "\n\n".join([*sections, "`fastcritic list NAME` gives the settings of one."])


def describe_settings(name: str) -> str:
    """Return each setting's default and meaning, and its value in each preset that changes it."""
    known = {name: cls for classes in catalogue().values() for name, cls in classes.items()}
    if is_reference(name):
        found = find_plugin(name, Simulator, Learner)
        known[name] = found if inspect.isclass(found) else type(found)
    cls = look_up("name", name, known)
    lines = [f"{name}: {_summary(cls)}", ""]
    for setting, field in cls.model_fields.items():
        presets = getattr(cls, "presets", {}).items()
        changes = [
            f"  ({preset}: {values[setting]})" for preset, values in presets if setting in values
        ]
        default = field.default if field.repr and not field.is_required() else "..."
        default = (
            f"tuned over {cls.grid[setting]}" if setting in getattr(cls, "grid", {}) else default
        )
        lines.append(f"{setting} = {default}{''.join(changes)}")
        lines.append(_indented(field.description or ""))
    if issubclass(cls, Simulator):
        lines += _task_defaults(cls, name)
    return "\n".join(lines)


def _task_defaults(kind: type[Simulator], name: str) -> list[str]:
    if needed := [key for key, field in kind.model_fields.items() if field.is_required()]:
        return ["", f"The learners' defaults depend on its {needed[0]}. `show` gives a run's."]
    sim, lines = make_sim(name, {}), []
    for learner in dict.fromkeys([*LEARNERS, *sim.learner_defaults]):
        if values := task_defaults(sim, learner):
            lines += ["", f"Here, {learner} has these defaults:", _assignments(values)]
    return lines


def describe_run(run: Run) -> str:
    """Return what a run was made with."""
    plan = run.plan
    groups = (
        (plan.sim.label, plan.sim.model_dump(exclude={"scenario", "found"}, exclude_none=True)),
        (plan.learner.name, plan.learner.model_dump()),
        ("run", plan.model_dump(exclude={"sim", "learner"}, exclude_none=True)),
        ("versions", run.versions),
    )
    return "\n".join(f"{title}:\n{_assignments(values)}" for title, values in groups)


def is_scenario(source: str) -> bool:
    """Tell a simulator's name or a scenario's path from a run file's."""
    path = Path(source)
    return source in SIMULATORS or path.is_dir() or path.suffix.lower() in SCENARIO_SUFFIXES


def _assignments(values: Mapping[str, Any]) -> str:
    return _indented(" ".join(f"{name}={value}" for name, value in values.items()))


def _summary(cls: Any) -> str:
    return inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]


def _indented(text: str) -> str:
    return textwrap.indent(textwrap.fill(text, 96), "    ")
