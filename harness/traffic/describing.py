"""What `show` says of a road network."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fastcritic.registry import make_sim, split_settings
from fastcritic.sims import Traffic

_LONGEST_AMBER, _LONGEST_STAGE = 15, 900


def describe_scenario(source: str, settings: Mapping[str, Any], as_json: bool) -> str:
    """Return what a road network holds, and what its importer simplified."""
    for_sim, rest = split_settings(settings)
    if rest:
        raise ValueError(f"--set {min(rest)}: a scenario's settings start with sim.")
    sim = make_sim(source, for_sim)
    if not isinstance(sim, Traffic):
        raise ValueError(f"{source} is not a road network; try `fastcritic list {source}`")
    roads = [sim.scenario.road(name) for name in sim.scenario.roads]
    controlled, times = sim.signalling.controlled, sim.signalling.controls.times
    phases = Counter(len(times[name].holds) for name in controlled)
    changes = [
        seconds
        for name in controlled
        for (old, new), seconds in np.ndenumerate(times[name].changes)
        if old != new
    ]
    facts = {
        "seconds": sim.episode_seconds,
        "vehicles": round(sim.vehicles),
        "demand": "recorded trips" if sim.scenario.trips else "rates",
        "roads": len(roads),
        "lane_km": round(sum(road.lanes * road.length for road in roads) / 1000, 1),
        "junctions": len(sim.scenario.junctions),
        "signals": len(sim.layout.signals),
        "phases": ", ".join(f"{count} with {size}" for size, count in sorted(phases.items())),
        "clearance": _span(changes),
        "min_green": _span([seconds for name in controlled for seconds in times[name].min_greens]),
        "default_episodes": sim.default_episodes(sim.default_learner),
    }
    left, warnings = sim.signalling.left, [*placeholders(sim), *sim.signalling.shortfalls()]
    if as_json:
        more = {"notes": sim.scenario.notes, "uncontrolled": left, "warnings": warnings}
        return json.dumps({"name": sim.label, **facts, **more})
    lines = [
        f"  {name.replace('_', ' '):18}{value}" for name, value in facts.items() if value != ""
    ]
    sections = {
        "simplified": sim.scenario.notes,
        "left on their own programmes": [f"{name!r}: {why}" for name, why in left.items()],
        "warnings": warnings,
    }
    for title, entries in sections.items():
        lines += [f"{title}:", *(f"  - {entry}" for entry in entries)] if entries else []
    return "\n".join([sim.label, *lines])


def _span(seconds: Sequence[float]) -> str:
    return " to ".join(f"{s:g} s" for s in sorted({min(seconds), max(seconds)})) if seconds else ""


def placeholders(sim: Traffic) -> Iterator[str]:
    """Name the programmes that no street would run, as beating them proves nothing."""
    for name, junction in sim.layout.signals.items():
        links = junction.sumo.design().links if junction.sumo else []
        amber = max((link.longest_amber for link in links), default=0)
        stage = max((stage.seconds for stage in junction.programme if stage.green), default=0)
        if amber > _LONGEST_AMBER:
            fault = f"an amber lasts {amber:g} s"
        elif stage > _LONGEST_STAGE and not junction.left_because:
            fault = f"a stage lasts {stage:,g} s"
        elif any(link.rivals for link in links) and not any(link.clearance for link in links):
            fault = "it has neither amber nor all-red"
        else:
            continue
        yield f"the programme of signal {name!r} looks like a placeholder: {fault}"
