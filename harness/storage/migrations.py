"""Reading the plans of earlier formats, so that old runs mean what they did.

A plan spells out every setting that existed when it was made. A setting that came later takes its
class's default, so it needs a line here only if that is not what earlier runs did.
"""

import json


def migrated(text: str, version: int) -> str:
    """Return a plan's JSON as today's format has it."""
    if version > 1:
        return text
    plan = json.loads(text)
    # SUMO's states came without the programme that makes them safe to show. Only SUMO needs them.
    scenario = plan["sim"]["settings"].get("scenario")
    for junction in scenario.get("junctions", {}).values() if isinstance(scenario, dict) else ():
        if "amber" in (junction.get("sumo") or ()):
            junction["sumo"] = None
    return json.dumps(plan)
