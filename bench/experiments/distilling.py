"""How few rules `distil` needs, and whether they go on learning, on unseen seeds.

python bench/experiments/distilling.py [mountain-car] [quad] [swingup] [acrobot] [acrobot-16] [fll]
"""

import functools
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from sizes import TINY, run_parts, sized

import fastcritic
from fastcritic.core.reports import text_table
from fastcritic.support.intervals import estimate

TASKS = Path(__file__).parents[1] / "tasks"
TEACHERS = {
    "mountain-car": ("mountain-car", "fuzzy", {"episodes": 500}),
    "quad": (f"{TASKS}/quad.py:Quad", "ppo", {"steps": 2_000_000}),
    "swingup": (f"{TASKS}/swingup.py:SwingUp", "ppo", {"steps": 3_000_000}),
    "acrobot": ("acrobot", "ppo", {"steps": 2_000_000}),
}
HEADER = ["task", "teacher", "its return", "the rules'", "worst loss", "rules", "most", "seconds"]


def distilled(task: str, folder: Path, most: int | None = None) -> str:
    sim, learner, length = TEACHERS[task]
    seeds = {"seeds": sized(10, 1), "record": "none", "threads": 1, "force": True}
    seeds |= {"final_episodes": sized(1000, 2)}
    length = sized(length, {"episodes": 20})
    teacher = fastcritic.train(sim, learner, out=folder / f"{task}.h5", **length, **seeds)
    # The first call compiles.
    fastcritic.distil(teacher, folder / "one.h5", rules=1, threads=1, force=True).close()
    began = time.process_time()
    rules = fastcritic.distil(
        teacher, folder / f"{task}-{most}.h5", rules=sized(most, 2), threads=1
    )
    seconds = (time.process_time() - began) / len(rules.seeds)
    more = fastcritic.train(
        sim, init=rules, steps=sized(1_000_000, 100), out=folder / "more.h5", **seeds
    )
    theirs, ours, later = (run.final["return"] for run in (teacher, rules, more.last))
    counts, loss = rules.sizes["rules"], np.max((theirs - ours) / np.abs(theirs))
    row = [
        task,
        learner,
        estimate(theirs),
        estimate(ours),
        f"{loss:.1%}",
        estimate(counts, digits=0),
    ]
    row += [int(counts.max()), f"{seconds:.1f}", estimate(later), f"{later.min():.1f}"]
    more.close()
    return text_table([*HEADER, "after a million steps", "worst"], [row])


def in_fuzzylite(folder: Path) -> str:
    """How often the `fuzzylite` program takes a policy's choice, on the states that it meets."""
    if not shutil.which("fuzzylite"):
        return "SKIPPED: it needs the fuzzylite program"
    learned = fastcritic.train("mountain-car", episodes=sized(500, 20), out=folder / "learned.h5")
    rows, files = [], [folder / name for name in ("car.fll", "in.fld", "out.fld")]
    for run in learned, fastcritic.distil(learned, folder / "few.h5", rules=sized(None, 2)):
        episodes = [run.trajectory(episode=n)["observation"][:, 0] for n in run.recorded()[-50:]]
        np.savetxt(files[1], seen := np.concatenate(episodes), "%.12f")
        fastcritic.export(run, files[0], force=True)
        command = ["fuzzylite", "-i", files[0], "-d", files[1], "-o", files[2], "-decimals", "9"]
        subprocess.run([*command, "-dheader", "false", "-dinputs", "false"], check=True)
        same = np.loadtxt(files[2]).argmax(axis=1) == run.policy()(seen)
        rows.append([int(run.sizes["rules"][0]), len(seen), f"{same.mean():.2%}"])
    return text_table(["rules", "states", "same choice"], rows)


if __name__ == "__main__":
    parts = {task: functools.partial(distilled, task) for task in TEACHERS}
    parts["acrobot-16"] = functools.partial(distilled, "acrobot", most=16)
    parts = {"mountain-car": parts["mountain-car"]} if TINY else parts
    with tempfile.TemporaryDirectory() as folder:
        run_parts(parts | {"fll": in_fuzzylite}, Path(folder))
