"""Text that describes the simulators, the learners and their settings."""

import inspect
import textwrap
from collections.abc import Mapping
from typing import Any

from .checks import look_up
from .registry import catalogue
from .run import Run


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
    cls = look_up("name", name, known)
    lines = [f"{name}: {_summary(cls)}", ""]
    for setting, field in cls.model_fields.items():
        presets = getattr(cls, "presets", {}).items()
        changes = [
            f"  ({preset}: {values[setting]})" for preset, values in presets if setting in values
        ]
        default = field.default if field.repr else "..."
        default = (
            f"tuned over {cls.grid[setting]}" if setting in getattr(cls, "grid", {}) else default
        )
        lines.append(f"{setting} = {default}{''.join(changes)}")
        lines.append(_indented(field.description or ""))
    for learner, values in getattr(cls, "learner_defaults", {}).items():
        lines += ["", f"Here, {learner} has these defaults:", _assignments(values)]
    return "\n".join(lines)


def describe_run(run: Run) -> str:
    """Return what a run was made with."""
    plan = run.plan
    groups = {
        plan.sim.label: plan.sim.model_dump(exclude={"scenario"}, exclude_none=True),
        plan.learner.name: plan.learner.model_dump(),
        "run": plan.model_dump(exclude={"sim", "learner"}, exclude_none=True),
        "versions": run.versions,
    }
    return "\n".join(f"{title}:\n{_assignments(values)}" for title, values in groups.items())


def _assignments(values: Mapping[str, Any]) -> str:
    return _indented(" ".join(f"{name}={value}" for name, value in values.items()))


def _summary(cls: Any) -> str:
    return inspect.cleandoc(cls.__doc__).splitlines()[0]


def _indented(text: str) -> str:
    return textwrap.indent(textwrap.fill(text, 96), "    ")
