"""What SUMO costs us, in CPU seconds, on the sets in $FASTCRITIC_TRAFFIC_DATA, or on those named.

    sumo_costs.py [loading|scoring [SET...]]

Plain SUMO is the same libsumo, run to the end in one call. It shows the signals that our episode
showed, so that it moves the same vehicles, and it lists their trips, as scoring needs.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

import psutil
from sizes import WORDS, sized

from fastcritic.core.reports import text_table
from fastcritic.learners import Learner, MaxPressure, OwnPlan
from fastcritic.registry import fit_sim, make_learner, make_sim
from fastcritic.sims.traffic.sumo.config import Config
from fastcritic.sims.traffic.sumo.launch import essential_options
from fastcritic.traffic.sumo.engine import Episode, Outcome, run_episodes

DATA = Path(os.environ.get("FASTCRITIC_TRAFFIC_DATA", "missing")).resolve()
TIMED = "cologne1", "ingolstadt7"
CONTROL = {"plan": (OwnPlan(), 5), "every 5 s": (MaxPressure(), 5), "every 1 s": (MaxPressure(), 1)}
PLAIN = """
import libsumo, sys, time
started = time.process_time()
libsumo.simulation.load(sys.argv[1:])
libsumo.simulationStep(libsumo.simulation.getEndTime())
libsumo.close()
print(time.process_time() - started)
"""
ROUNDS = sized(2, 1)


def cpu_seconds() -> float:
    """Return ours, and that of every process that we started, ended or not."""
    workers = sum(sum(child.cpu_times()[:4]) for child in psutil.Process().children())
    return time.process_time() + sum(os.times()[2:4]) + workers


def least(work: Callable[[], object], rounds: int) -> float:
    marks = [cpu_seconds()]
    for _ in range(rounds):
        work()
        marks.append(cpu_seconds())
    return min(after - before for before, after in pairwise(marks))


def plain_command(config: Config, episode: Episode, outcome: Outcome, folder: Path) -> list[str]:
    root, seconds = Element("additional"), episode.sim.episode_seconds
    for name in episode.sim.signalling.controlled:
        offset = str(config.begin % seconds)
        logic = SubElement(root, "tlLogic", id=name, type="static", programID="p", offset=offset)
        times = [*(change.time for change in outcome.shown[name]), seconds]
        for change, (start, end) in zip(outcome.shown[name], pairwise(times), strict=True):
            SubElement(logic, "phase", duration=str(end - start), state=change.state)
    ElementTree(root).write(folder / "shown.xml")
    options = essential_options(config) | {
        "additional-files": ",".join(map(str, [*config.additionals, folder / "shown.xml"])),
        "end": config.begin + seconds,
        "tripinfo-output": folder / "trips.xml",
        "time-to-teleport": -1,
    }
    arguments = (f"--{name}={value}" for name, value in options.items())
    return [sys.executable, "-c", PLAIN, *arguments, "--no-step-log", "--no-warnings"]


def ratio(path: Path, learner: Learner, interval: int) -> str:
    settings = {"interval": interval} | sized({}, {"duration": 60})
    episode = Episode(fit_sim(make_sim(path, settings), make_learner(learner, {})), learner)
    (outcome,) = run_episodes([episode], 1)
    with tempfile.TemporaryDirectory() as folder:
        command = plain_command(Config(path), episode, outcome, Path(folder))
        plain = min(float(subprocess.check_output(command, cwd=path.parent)) for _ in range(ROUNDS))
    ours = least(lambda: run_episodes([episode], 1), ROUNDS)
    return f"{ours / plain:.2f} ({plain:.1f} s)"


def show(path: Path) -> None:
    command = sys.executable, "-m", "fastcritic", "show", path
    subprocess.run(command, check=True, capture_output=True)


def scoring() -> str:
    names = WORDS[1:] or sized(TIMED, TIMED[:1])
    paths = [path for name in names for path in DATA.glob(f"{name}/*.sumocfg")]
    rows = [[path.stem, *(ratio(path, *own) for own in CONTROL.values())] for path in paths]
    return text_table(["our time over plain SUMO's", *CONTROL], rows)


def loading() -> str:
    """The first of the two fills the cache."""
    names = WORDS[1:] or sized(["*"], TIMED[:1])
    paths = sorted(path for name in names for path in DATA.glob(f"{name}/*.sumocfg"))
    rows = [[path.stem, least(lambda path=path: show(path), 2)] for path in paths]
    return text_table(["set", "`fastcritic show`, from the cache"], rows)


for part in WORDS[:1] or ["loading", "scoring"]:
    print({"loading": loading, "scoring": scoring}[part](), end="\n\n")
