"""libsumo's mesoscopic mode, stepped every 5 s: give a .sumocfg, the seconds, and the rounds.

It runs the network's own programmes and reads no detector, which is its quickest way to run, and
its loading is not timed. Prints simulated seconds per second.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import libsumo

# The mesoscopic mode refuses some departures that the microscopic one allows.
OPTIONS = "--mesosim --meso-junction-control --ignore-route-errors --no-warnings --no-step-log"
QUIET = "--verbose false --duration-log.statistics false"


def episode(config: Path, seconds: int) -> float:
    libsumo.start(["sumo", "-c", str(config), *OPTIONS.split(), *QUIET.split()])
    begin, started = int(libsumo.simulation.getTime()), time.perf_counter()
    for now in range(begin + 5, begin + seconds + 1, 5):
        libsumo.simulationStep(now)
    speed = seconds / (time.perf_counter() - started)
    libsumo.close()
    return speed


given, seconds, rounds = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
# Some scenarios write outputs beside their files.
with tempfile.TemporaryDirectory() as folder:
    for file in filter(Path.is_file, given.parent.rglob("*")):
        (copy := folder / file.relative_to(given.parent)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    print(max(episode(Path(folder, given.name), seconds) for _ in range(rounds)))
