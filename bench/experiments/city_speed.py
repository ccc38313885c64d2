"""Speed on one core: against SUMO on the sets in $FASTCRITIC_TRAFFIC_DATA, and on growing grids."""

import os
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

from sizes import run_parts, sized

import fastcritic
from fastcritic.core.reports import text_table
from fastcritic.registry import make_sim
from fastcritic.sims import Traffic

DATA = Path(os.environ.get("FASTCRITIC_TRAFFIC_DATA", "missing"))
PEER = Path(__file__).parents[1] / "peers/libsumo_city.py"
UNTUNED = {"hold": 0, "weight": 0, "sim.near": 5}
SIGNAL_HOURS = sized(200, 1)
EPISODES, ROUNDS = sized((100, 5), (1, 1))


def simulated_per_second(sim: Traffic, episodes: int, rounds: int) -> float:
    options = {"controller": "max-pressure", "settings": UNTUNED, "threads": 1}
    reports = [fastcritic.evaluate(sim, episodes=episodes, **options) for _ in range(rounds)]
    return max(report.extra["simulated_seconds"] / report.seconds for report in reports)


def against_sumo() -> str:
    rows = []
    # The cars of loop4x4 circle for ever.
    configs = [path for path in sorted(DATA.glob("*/*.sumocfg")) if path.stem != "loop4x4"]
    for config in configs[: sized(None, 1)]:
        sim = make_sim(config, {})
        assert isinstance(sim, Traffic)
        peer = sys.executable, PEER, config, str(sim.episode_seconds), str(ROUNDS)
        theirs = float(subprocess.check_output(peer).split()[-1])
        ours = simulated_per_second(sim, EPISODES, ROUNDS)
        row = config.stem, len(sim.layout.signals), *map(round, (ours, theirs, ours / theirs))
        rows.append(row)
    return text_table(["set", "signals", "simulated s/s here", "libsumo meso", "ratio"], rows)


def on_grids() -> str:
    rows = []
    for side in sized((3, 10, 30, 100), (3,)):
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
    return text_table(["signals", "ms to make each", "ns a second each", "kB of state each"], rows)


run_parts({"sumo": against_sumo, "grids": on_grids})
