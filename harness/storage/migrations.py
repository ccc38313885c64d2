"""Reading the plans of earlier formats, so that old runs mean what they did.

A plan spells out every setting that existed when it was made. A setting that came later takes its
default, so it needs a line here only if that default is not what earlier runs did.
"""

import json
from collections.abc import Callable
from typing import Any

_LEARNERS_IN_FORMAT_1: dict[str, dict[str, Any]] = {}
"""By learner's name: settings that format 1 lacks, with the values that its runs had in effect."""
_SIMS_IN_FORMAT_1: dict[str, dict[str, Any]] = {}
"""The same by simulator's name."""


def _from_format_1(plan: dict[str, Any]) -> None:
    for role, implied in ("learner", _LEARNERS_IN_FORMAT_1), ("sim", _SIMS_IN_FORMAT_1):
        part = plan[role]
        part["settings"] = implied.get(part["name"], {}) | part["settings"]
    # SUMO's states came without the programme that makes them safe to show. Only SUMO needs them.
    scenario = plan["sim"]["settings"].get("scenario")
    for junction in scenario.get("junctions", {}).values() if isinstance(scenario, dict) else ():
        if "amber" in (junction.get("sumo") or ()):
            junction["sumo"] = None


_MIGRATIONS: dict[int, Callable[[dict[str, Any]], None]] = {1: _from_format_1}
"""Each changes a plan of its format, in place, into one of the next."""


def migrated(text: str, version: int) -> str:
    """Return a plan's JSON as today's format has it."""
    plan = json.loads(text)
    for since, migrate in _MIGRATIONS.items():
        if version <= since:
            migrate(plan)
    return json.dumps(plan)
