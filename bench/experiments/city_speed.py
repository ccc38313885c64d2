"""Speed on one core: against SUMO on the sets in $FASTCRITIC_TRAFFIC_DATA, and on growing grids."""

import os
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import fastcritic
from fastcritic.core.reports import text_table
from fastcritic.sims import Traffic

DATA = Path(os.environ["FASTCRITIC_TRAFFIC_DATA"])
UNTUNED = {"hold": 0, "weight": 0, "sim.near": 5}
SIGNAL_HOURS = 200


def simulated_per_second(sim: Path | Traffic, episodes: int, rounds: int) -> float:
    options = {"controller": "max-pressure", "settings": UNTUNED, "threads": 1}
    reports = [fastcritic.evaluate(sim, episodes=episodes, **options) for _ in range(rounds)]
    return max(report.extra["simulated_seconds"] / report.seconds for report in reports)


def against_sumo() -> None:
    rows = []
    for config in sorted(DATA.glob("*/*.sumocfg")):
        peer = sys.executable, Path(__file__).parents[1] / "peers/libsumo_city.py", config
        theirs, ours = float(subprocess.check_output(peer)), simulated_per_second(config, 100, 5)
        rows.append([config.stem, round(ours), round(theirs), round(ours / theirs)])
    print(text_table(["set", "simulated s/s here", "libsumo meso", "ratio"], rows))


def on_grids() -> None:
    rows = []
    for side in 3, 10, 30, 100:
        signals, started = side * side, time.perf_counter()
        sim = fastcritic.Grid(rows=side, columns=side)
        sim.build()
        loading = time.perf_counter() - started
        speed = simulated_per_second(sim, max(SIGNAL_HOURS // signals, 1), 1 if side > 30 else 3)
        tracemalloc.start()
        sim.build()
        memory = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        rows.append(
            [signals, 1e3 * loading / signals, 1e9 / speed / signals, memory / signals / 1e3]
        )
    print(text_table(["signals", "ms to make each", "ns a second each", "kB of state each"], rows))


for part in sys.argv[1:] or ["sumo", "grids"]:
    {"sumo": against_sumo, "grids": on_grids}[part]()
