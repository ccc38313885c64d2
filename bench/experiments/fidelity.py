"""Travel times here against CityFlow's and SUMO's own, on the sets in $FASTCRITIC_TRAFFIC_DATA."""

import csv
import os
import time
from pathlib import Path

import numpy as np

import fastcritic
from fastcritic.core.reports import text_table
from fastcritic.registry import make_sim

DATA = Path(os.environ["FASTCRITIC_TRAFFIC_DATA"])
# It gridlocks under its own plan, so its figure says nothing about accuracy.
GRIDLOCKED = "LA_1x4"
# The rule behind CityFlow's second column: every 15 s, the one of four phases with most stopped.
LONGEST_QUEUE = {"per": "phase", "hold": 0, "weight": 0} | {
    f"sim.{name}": value
    for name, value in {"interval": 15, "phases": 4, "max_red": 3600, "near": 5}.items()
}
COLUMNS = {
    "plan_travel_time": ("plan", {}),
    "longest_queue_travel_time": ("longest-queue", LONGEST_QUEUE),
}


def compare(simulator: str) -> None:
    rows, errors = [], {}
    with (DATA / f"{simulator}-reference.csv").open() as file:
        references = list(csv.DictReader(file))
    for reference in references:
        name, started = reference["scenario"], time.perf_counter()
        sim = make_sim(next((DATA / name).glob("*.sumocfg"), DATA / name), {})
        seconds = time.perf_counter() - started
        for column, (controller, settings) in COLUMNS.items():
            if reference.get(column):
                (ours,) = fastcritic.evaluate(sim, controller=controller, settings=settings).runs
                theirs = float(reference[column])
                error = 100 * (ours["travel_time"] / theirs - 1)
                rows.append(
                    [
                        name,
                        seconds,
                        ours["vehicles"],
                        controller,
                        theirs,
                        ours["travel_time"],
                        error,
                    ]
                )
                errors.setdefault(controller, []).extend([abs(error)] * (name != GRIDLOCKED))
    print(
        text_table(["set", "load, s", "vehicles", "control", simulator, "here", "error, %"], rows)
    )
    for controller, own in errors.items():
        print(f"{controller}: median error {np.median(own):.1f}%, worst {max(own):.1f}%")


compare("cityflow")
compare("sumo")
