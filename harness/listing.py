"""Text that describes the simulators, the learners and their settings."""

import inspect
import json
import textwrap
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .checks import look_up
from .guests.plugins import find_plugin, is_reference
from .learners import Learner
from .registry import SIMULATORS, catalogue, make_sim, split_settings
from .sims import Simulator, Traffic
from .sims.readers.scenario_files import SCENARIO_SUFFIXES
from .storage.run import Run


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
    for learner, values in getattr(cls, "learner_defaults", {}).items():
        lines += ["", f"Here, {learner} has these defaults:", _assignments(values)]
    return "\n".join(lines)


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


def describe_scenario(source: str, settings: Mapping[str, Any], as_json: bool) -> str:
    """Return what a road network holds, and what its importer simplified."""
    for_sim, rest = split_settings(settings)
    if rest:
        raise ValueError(f"--set {min(rest)}: a scenario's settings start with sim.")
    sim = make_sim(source, for_sim)
    if not isinstance(sim, Traffic):
        raise ValueError(f"{source} is not a road network; try `fastcritic list {source}`")
    roads = [sim.scenario.road(name) for name in sim.scenario.roads]
    phases = Counter(len(junction.phases) for junction in sim.phasing.junctions.values())
    clearances = {junction.clearance for junction in sim.phasing.junctions.values()}
    clearances = clearances if sim.clearance is None else {sim.clearance}
    facts = {
        "seconds": sim.episode_seconds,
        "vehicles": round(sim.vehicles),
        "demand": "recorded trips" if sim.scenario.trips else "rates",
        "roads": len(roads),
        "lane_km": round(sum(road.lanes * road.length for road in roads) / 1000, 1),
        "junctions": len(sim.scenario.junctions),
        "signals": phases.total(),
        "phases": ", ".join(f"{count} with {size}" for size, count in sorted(phases.items())),
        "clearance": " to ".join(f"{s:g} s" for s in sorted({min(clearances), max(clearances)})),
        "default_episodes": sim.default_episodes(sim.default_learner),
    }
    if as_json:
        return json.dumps({"name": sim.label, **facts, "notes": sim.scenario.notes})
    lines = [f"  {name.replace('_', ' '):18}{value}" for name, value in facts.items()]
    notes = [f"  - {note}" for note in sim.scenario.notes]
    return "\n".join([sim.label, *lines, *(["simplified:", *notes] if notes else [])])


def _assignments(values: Mapping[str, Any]) -> str:
    return _indented(" ".join(f"{name}={value}" for name, value in values.items()))


def _summary(cls: Any) -> str:
    return inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]


def _indented(text: str) -> str:
    return textwrap.indent(textwrap.fill(text, 96), "    ")
