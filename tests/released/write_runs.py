"""Write the runs in format-1/, and what their policies answer, with commit 307beda installed.

PYTHONPATH=tests/support python tests/released/write_runs.py
"""

import contextlib
import json
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from city_files import write_config, write_crossroads
from table_learner import TableLearner

import fastcritic
from fastcritic.storage.writer import RunWriter

HERE = Path(__file__).resolve().parent
STUDY = """\
sims = ["mountain-car"]
learners = ["fuzzy"]
seeds = 2
fresh_seeds = 0
episodes = 10
final_episodes = 3

[grid]
critic_rate = [0.2, 0.7]
"""


def train_each():
    for name in "arterial.toml", "arterial-counts.csv":
        shutil.copy(HERE.parent.parent / "examples" / name, name)
    write_crossroads()
    short = {"threads": 1, "final_episodes": 3, "eval_every": 10, "record": "every:15"}
    for out, sim, learner, more in [
        ("fuzzy.h5", "mountain-car", "fuzzy", {"seeds": 2, "seed": 5}),
        ("hladp.h5", "mountain-car", "hladp", {"settings": {"sim.gravity": 0.002}}),
        ("continuous.h5", "mountain-car-continuous", "hladp", {"record": "none"}),
        ("own-learner.h5", "mountain-car", TableLearner(), {}),
        ("gym.h5", "gym:MountainCar-v0", "fuzzy", {}),
        ("roads.h5", "arterial.toml", "hladp", {"record": "none"}),
        ("sumo.h5", write_config(), "hladp", {"record": "none"}),
    ]:
        fastcritic.train(sim, learner, episodes=20, out=out, **short | more).close()


def interrupt_one():
    """Stop as Ctrl-C would, with the first seed part of the way and the second yet to begin."""
    add = RunWriter.add

    def add_then_stop(writer, entry):
        add(writer, entry)
        if entry.tables["progress"][0]["finished"] >= 20:
            raise KeyboardInterrupt

    with (
        mock.patch.object(RunWriter, "add", add_then_stop),
        mock.patch("fastcritic.storage.seed_job._CHECKPOINT_SECONDS", 0),
        contextlib.suppress(KeyboardInterrupt),
    ):
        settings = {"threads": 1, "final_episodes": 3, "eval_every": 10, "record": "every:15"}
        fastcritic.train("mountain-car", episodes=40, seeds=2, out="interrupted.h5", **settings)


def forget_folder(path):
    """Make the path of a scenario relative. Spaces before it keep the length of the plan's JSON."""
    folder = f'"{Path.cwd()}/'.encode()
    path.write_bytes(path.read_bytes().replace(folder, b'"'.rjust(len(folder))))


def answers(path):
    with fastcritic.load(path) as run:
        spaces, policy = run.plan.sim.spaces, run.policy()
        shape = (12, *((spaces.agents,) if spaces.agents > 1 else ()), spaces.inputs)
        observations = np.random.default_rng(0).uniform(spaces.low, spaces.high, shape).round(3)
        return {
            "observations": observations.tolist(),
            "actions": [np.asarray(policy(seen)).tolist() for seen in observations],
            "values": [np.asarray(policy.value(seen)).tolist() for seen in observations],
            "report": json.loads(run.report().to_json()),
        }


def main():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        train_each()
        forget_folder(Path("sumo.h5"))
        interrupt_one()
        Path("study.toml").write_text(STUDY)
        fastcritic.sweep("study.toml", "study", threads=1)
        runs = [*sorted(Path().glob("**/*.h5")), Path("interrupted.h5")]
        lines = (f"{json.dumps(run.as_posix())}: {json.dumps(answers(run))}" for run in runs)
        Path("answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
        leave = shutil.ignore_patterns("*.xml", "*.sumocfg", "arterial*", "lock", "*.png")
        shutil.copytree(".", HERE / "format-1", ignore=leave)


if __name__ == "__main__":
    main()
