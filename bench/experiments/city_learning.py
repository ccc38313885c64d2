"""Default HL-ADP against the plan and tuned controllers, on the sets in $FASTCRITIC_TRAFFIC_DATA.

It trains in our own model alone. SUMO scores it on SUMO's sets, and our model on all others.
Give the names of sets, or of simulators, to run only those.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
from sizes import TINY, WORDS, sized

import fastcritic
from fastcritic.core.reports import text_table

DATA = Path(os.environ.get("FASTCRITIC_TRAFFIC_DATA", ""))
SETS = sized(("cologne1", "ingolstadt1", "cologne8", "ingolstadt7"), ("intersection",))
RESPONSIVE = "longest-queue", "max-pressure", "advanced-max-pressure", "actuated"
CONTROLLERS = sized(("plan", "sumo-actuated", "webster", *RESPONSIVE), ("plan",))
SEEDS = sized(3, 1)
METRICS = "delay", "travel_time", "longest_wait"


def compare(name: str, folder: Path) -> None:
    config = next((DATA / name).glob("*.sumocfg"), None)
    engine = "sumo" if config else "ctm"
    sim = config or (DATA / name if (DATA / name).exists() else name)
    length = {"episodes": 2} if TINY else {}
    with fastcritic.train(sim, seeds=SEEDS, out=folder / f"{name}.h5", **length) as run:
        reports = [fastcritic.evaluate(sim, run, engine=engine)]
    reports += [
        fastcritic.evaluate(sim, controller=controller, seeds=SEEDS, engine=engine)
        for controller in CONTROLLERS
        if config or controller != "sumo-actuated"
    ]
    print(f"{name} in {engine}: the mean of {SEEDS} seeds, with the least and the most")
    header = ["", *METRICS, "breaches", "tuned"]
    print(text_table(header, list(map(row, reports))), end="\n\n", flush=True)


def row(report: fastcritic.Report) -> list[object]:
    scores = np.array([[run[metric] for run in report.runs] for metric in METRICS])
    spreads = [f"{own.mean():.1f} [{own.min():.1f}, {own.max():.1f}]" for own in scores]
    breaches = sum(run.get("breaches", 0) for run in report.runs)
    return [report.learner, *spreads, breaches, report.extra.get("tuned") or ""]


with tempfile.TemporaryDirectory() as scratch:
    for name in WORDS or SETS:
        compare(name, Path(scratch))
