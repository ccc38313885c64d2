"""What `show` says of a road network."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

from fastcritic.registry import make_sim, split_settings
from fastcritic.sims import Traffic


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
