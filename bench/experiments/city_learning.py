"""Default HL-ADP against the tuned controllers, on the sets in $FASTCRITIC_TRAFFIC_DATA.

It trains in the cell model alone. SUMO scores it on SUMO's sets, and the cell model on CityFlow's.
Give the names of sets, or of simulators, to run only those.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np

import fastcritic
from fastcritic.core.reports import text_table
from fastcritic.support.intervals import estimate

DATA = Path(os.environ["FASTCRITIC_TRAFFIC_DATA"])
SETS = "cologne1", "ingolstadt1", "cologne8", "ingolstadt7", "jinan_3x4", "hangzhou_4x4"
SEEDS = 5
METRICS = "delay", "travel_time", "longest_wait"


def compare(name: str, folder: Path) -> None:
    config = next((DATA / name).glob("*.sumocfg"), None)
    engine = "sumo" if config else "ctm"
    sim = config or (DATA / name if (DATA / name).exists() else name)
    with fastcritic.train(sim, seeds=SEEDS, threads=1, out=folder / f"{name}.h5") as run:
        training = run.report().seconds / SEEDS
        reports = [fastcritic.evaluate(sim, run, engine=engine)]
    for controller in fastcritic.catalogue()["controllers"]:
        if config or controller != "sumo-actuated":
            reports.append(
                fastcritic.evaluate(sim, controller=controller, seeds=SEEDS, engine=engine)
            )
    rows = [[report.learner, *(cell(report, metric) for metric in METRICS)] for report in reports]
    print(f"{name} in {engine}, after {training:.1f} s of training a seed")
    print(text_table(["", *METRICS], rows), end="\n\n", flush=True)


def cell(report: fastcritic.Report, metric: str) -> str:
    return estimate([run[metric] for run in report.runs], np.mean)


with tempfile.TemporaryDirectory() as scratch:
    for name in sys.argv[1:] or SETS:
        compare(name, Path(scratch))
