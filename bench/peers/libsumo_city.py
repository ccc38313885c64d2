"""libsumo's mesoscopic mode on the .sumocfg given, stepped every 5 s.

It runs the network's own programmes and reads no detector, which is its quickest way to run, and
its loading is not timed. Prints simulated seconds per second.
"""

import sys
import time

import libsumo

ROUNDS = 5


def episode(config: str) -> float:
    quiet = "--no-warnings", "--no-step-log"
    libsumo.start(["sumo", "-c", config, "--mesosim", "--meso-junction-control", *quiet])
    begin, end = int(libsumo.simulation.getTime()), int(libsumo.simulation.getEndTime())
    started = time.perf_counter()
    for now in range(begin + 5, end + 1, 5):
        libsumo.simulationStep(now)
    speed = (end - begin) / (time.perf_counter() - started)
    libsumo.close()
    return speed


print(max(episode(sys.argv[1]) for _ in range(ROUNDS)))
