"""`improve` on the sets in $FASTCRITIC_TRAFFIC_DATA, scored again on seeds that it never saw.

Name sets, .sumocfg files or kinds of generated town to run only those.
Options: --minutes=N --seeds=N --loops --keep=DIR
"""

import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sizes import TINY, WORDS, sized
from towns import KINDS, write_town

import fastcritic
from fastcritic.core.reports import text_table
from fastcritic.support.intervals import paired_mean
from fastcritic.support.workers import thread_count
from fastcritic.traffic.sumo.engine import run_episodes
from fastcritic.traffic.sumo.episode import Episode

DATA = Path(os.environ["FASTCRITIC_TRAFFIC_DATA"])
OPTIONS = dict(word[2:].partition("=")[::2] for word in WORDS if word.startswith("--"))
LEARNERS = "hladp", "fuzzy", "ppo"
TOWN_SEED = 21  # No other experiment has met these towns.
SEEDS = int(OPTIONS.get("seeds", sized(4, 2)))


def row(config: Path, folder: Path) -> list[object]:
    settings = {"sim.sensors": "loops"} if "loops" in OPTIONS else {}
    settings |= {"sim.duration": 120} if TINY else {}
    minutes, started = float(OPTIONS.get("minutes", sized(8, 0.01))), time.perf_counter()
    found = fastcritic.improve(config, folder, minutes=minutes, settings=settings, progress=True)
    minutes = (time.perf_counter() - started) / 60
    episodes = [
        [Episode(own.sim, own.learner, own.saved, seed) for seed in range(1, 1 + SEEDS)]
        for own in (found.plan.method, found.chosen)
    ]
    plan, chosen = (run_episodes(own, thread_count(None)) for own in episodes)
    before, after = (np.array([own.scores["delay"] for own in runs]) for runs in (plan, chosen))
    saving = paired_mean((before - after) / before.mean())[0].text("{:.0%}".format)
    stuck = " / ".join(str(sum(bool(own.stuck) for own in runs)) for runs in (plan, chosen))
    share = f"{len(found.chosen.controlled)} of {len(found.chosen.sim.layout.signals)}"
    facts = before.mean(), after.mean(), saving, stuck, sum(len(own.breaches) for own in chosen)
    return [config.parent.name, found.chosen.name, share, *facts, *ratios(found), minutes]


def ratios(found: fastcritic.Improvement) -> list[float | None]:
    """Each learner's delay over the best classical method's, where both ran without a fault."""
    sound = [own for own in found.methods() if own["delay"] and not own["fault"]]
    classical = min(own["delay"] for own in sound if own["kind"] != "learned")
    delays = ([own["delay"] for own in sound if own["method"].startswith(n)] for n in LEARNERS)
    return [min(own) / classical if own else None for own in delays]


def configs(scratch: Path) -> Iterator[Path]:
    names = [word for word in WORDS if not word.startswith("--")] or sized(["*"], ["cologne1"])
    for name in names:
        if name in KINDS:
            yield write_town(scratch / "towns" / name, name, TOWN_SEED)
        elif Path(name).is_file():
            yield Path(name)
        else:
            yield from sorted(DATA.glob(f"{name}/*.sumocfg"))


if __name__ == "__main__":
    header = ["set", "chosen", "signals", "plan, s", "chosen, s", "saving", "lock-ups", "breaches"]
    with tempfile.TemporaryDirectory() as scratch:
        for config in configs(Path(scratch)):
            line = row(config, Path(OPTIONS.get("keep", scratch), config.parent.name))
            print(text_table([*header, *LEARNERS, "minutes"], [line]), flush=True)
