"""Our model against CityFlow and SUMO. The public sets are in $FASTCRITIC_TRAFFIC_DATA.

Its parts are `cityflow`, `sumo`, `junctions` and `towns`. SUMO's runs under a plan are cached.
"""

import csv
import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from lone_junctions import JUNCTIONS, write_junction
from sizes import TINY, run_parts, sized
from towns import KINDS, write_town

import fastcritic
from fastcritic.core.reports import text_table
from fastcritic.registry import make_sim
from fastcritic.sims.traffic.sumo.config import Config
from fastcritic.sims.traffic.sumo.plan_run import plan_run

DATA = Path(os.environ.get("FASTCRITIC_TRAFFIC_DATA", "missing"))
# The first gridlocks under its own plan, and the second's cars circle for ever.
ONLY_LOADED = "LA_1x4", "loop4x4"
# The rule behind CityFlow's second column: every 15 s, the one of four phases with most stopped.
LONGEST_QUEUE = {"per": "phase", "hold": 0, "weight": 0} | {
    f"sim.{name}": value
    for name, value in {"interval": 15, "phases": 4, "max_red": 3600, "near": 5}.items()
}
COLUMNS = {
    "plan_travel_time": ("plan", {}),
    "longest_queue_travel_time": ("longest-queue", LONGEST_QUEUE),
}
# No town with these seeds was looked at while the model was made.
TOWN_SEEDS = 11, 12

Row = tuple[str, str, float, float]
"""A case, its control, their figure and ours."""


def table(rows: Iterable[Row], theirs: str) -> str:
    lines, errors = [], defaultdict(list)
    for name, control, reference, ours in rows:
        lines.append([name, control, reference, ours, error := 100 * (ours / reference - 1)])
        errors[control] += [] if name in ONLY_LOADED else [abs(error)]
    summaries = [
        f"{control}: {len(own)} cases, median error {np.median(own):.1f}%, worst {max(own):.1f}%"
        for control, own in errors.items()
    ]
    header = ["case", "control", theirs, "here", "error, %"]
    return "\n".join([text_table(header, lines), *summaries]) if lines else "no sets were found"


def travel_time(sim: Any, controller: str, settings: Any = None, **options: Any) -> float:
    report = fastcritic.evaluate(sim, controller=controller, settings=settings, **options)
    return float(report.runs[0]["travel_time"])


def cityflow() -> str:
    path = DATA / "cityflow-reference.csv"
    references = list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []
    rows = (
        (name, control, float(row[column]), travel_time(DATA / name, control, settings))
        for row in references[: sized(None, 1)]
        for name in [row["scenario"]]
        for column, (control, settings) in COLUMNS.items()
        if row[column]
    )
    return table(rows, "CityFlow, s")


def against_sumo(configs: Iterable[Path]) -> Iterator[Row]:
    """`actuated` is tuned here, and then runs with the same settings in both."""
    for config in configs:
        sim, name = make_sim(config, {}), config.stem
        yield name, "plan", plan_run(Config(config)).scores["travel_time"], travel_time(sim, "plan")
        if not TINY:
            ours = fastcritic.evaluate(sim, controller="actuated")
            theirs = travel_time(sim, "actuated", ours.extra["tuned"], engine="sumo")
            yield name, "actuated", theirs, ours.runs[0]["travel_time"]


def sumo() -> str:
    configs = [path for path in sorted(DATA.glob("*/*.sumocfg")) if path.stem not in ONLY_LOADED]
    # Some write outputs beside their files, so they run from copies.
    with tempfile.TemporaryDirectory() as folder:
        copies = []
        for config in configs[: sized(None, 1)]:
            copy = shutil.copytree(config.parent, Path(folder, config.stem))
            for path in copy, *filter(Path.is_dir, copy.rglob("*")):
                path.chmod(0o700)
            copies.append(copy / config.name)
        return table(against_sumo(copies), "SUMO, s")


def towns() -> str:
    cases = [(kind, seed) for kind in KINDS for seed in TOWN_SEEDS][: sized(None, 1)]
    with tempfile.TemporaryDirectory() as folder:
        configs = (
            write_town(Path(folder, f"{kind}-{seed}"), kind, seed, sized(1800, 60))
            for kind, seed in cases
        )
        return table(against_sumo(configs), "SUMO, s")


def junctions() -> str:
    """How many trips each lone junction completes."""
    rows = []
    for name, junction in list(JUNCTIONS.items())[: sized(None, 1)]:
        with tempfile.TemporaryDirectory() as folder:
            config = write_junction(Path(folder), junction, sized(2400, 200))
            theirs = plan_run(Config(config)).scores["arrivals"]
            ours = fastcritic.evaluate(config, controller="plan").runs[0]["arrivals"]
        rows.append((name, "arrivals", theirs, ours))
    return table(rows, "SUMO")


run_parts({part.__name__: part for part in (cityflow, sumo, junctions, towns)})
