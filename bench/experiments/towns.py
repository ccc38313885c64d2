"""Random towns from SUMO's own tools, on which to check what was not fitted to them."""

import subprocess
import sys
from pathlib import Path

import sumo
from lone_junctions import write_config

RANDOM = "--rand --rand.iterations 45 --rand.min-distance 30 --rand.max-distance 250"
GRID = "--grid --grid.number 4 --grid.attach-length 150 --perturb-x 25 --perturb-y 25"
SOME, ALL = "--tls.guess --tls.guess.threshold 90", "--tls.guess --tls.guess.threshold 45"
KINDS = {
    "random": (f"{RANDOM} -L 2 --random-lanenumber {SOME}", 2.0),
    "actuated": (f"{RANDOM} -L 2 --turn-lanes 1 {SOME} --tls.default-type actuated", 1.5),
    "joined": (f"{RANDOM} -L 2 {SOME} --tls.join --tls.join-dist 50", 2.0),
    "crossings": (f"{GRID} --grid.length 160 {ALL} --sidewalks.guess --crossings.guess", 2.0),
    "blocks": (f"{GRID} --grid.length 90 -L 2 {SOME}", 1.2),
    "spider": (f"--spider --spider.arm-number 5 --spider.circle-number 3 {ALL}", 2.5),
}
"""netgenerate's options, and the mean seconds between trips."""


def write_town(folder: Path, kind: str, seed: int, seconds: int = 1800) -> Path:
    """Write a town of one of the `KINDS`, and return its configuration."""
    words, period = KINDS[kind]
    folder.mkdir(parents=True, exist_ok=True)

    def run(*command: object) -> None:
        arguments = [*map(str, command), "--seed", str(seed)]
        subprocess.run(arguments, cwd=folder, check=True, capture_output=True)

    run(
        Path(sumo.SUMO_HOME, "bin/netgenerate"),
        *words.split(),
        "--no-turnarounds.except-deadend",
        "-o",
        "net.xml",
    )
    trips = (
        sys.executable,
        Path(sumo.SUMO_HOME, "tools/randomTrips.py"),
        "-n",
        "net.xml",
        "-e",
        seconds,
    )
    run(*trips, "-p", period, "--poisson", "--fringe-factor", 5, "--validate", "-o", "cars.xml")
    files = ["cars.xml"]
    if kind == "crossings":
        run(*trips, "-p", 3, "--pedestrians", "--prefix", "walker", "-o", "people.xml")
        files.append("people.xml")
    options = {"net-file": "net.xml", "route-files": ",".join(files), "end": seconds}
    return write_config(folder / f"{kind}-{seed}.sumocfg", options)
