"""Runs that the first release wrote, in format 1, still open, act the same and can go on."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from run_files import contents

import fastcritic
from fastcritic.plugins.classes import import_code
from fastcritic.registry import task_defaults

RELEASED = Path(__file__).parents[1] / "released"
ANSWERS = json.loads((RELEASED / "format-1/answers.json").read_text())


@pytest.fixture(autouse=True)
def _with_copies(_in_a_new_folder):
    shutil.copytree(RELEASED / "format-1", ".", dirs_exist_ok=True)
    import_code(str(RELEASED / "table_learner.py"))


@pytest.mark.parametrize("name", ANSWERS)
def test_it_opens_whole_and_gives_the_same_actions(name):
    answers, run = ANSWERS[name], fastcritic.load(name)
    report, then = json.loads(run.report().to_json()), answers["report"]
    for entry, earlier in zip(report.pop("runs"), then["runs"], strict=True):
        assert entry.items() >= earlier.items()
    assert report.items() >= {key: then[key] for key in then.keys() - {"runs"}}.items()
    assert run.episodes["steps"].sum() == then["steps"]
    for episode in run.recorded():
        assert run.trajectory(None, episode)["reward"].sum() == run.episodes["return"][0, episode]
    policy, observations = run.policy(), answers["observations"]
    # Another CPU may round differently.
    assert_allclose([policy(seen) for seen in observations], answers["actions"], atol=1e-5)
    assert_allclose([policy.value(seen) for seen in observations], answers["values"], 1e-4, 1e-5)


@pytest.mark.parametrize("name", [name for name in ANSWERS if "/" not in name])
def test_it_can_be_extended_and_keeps_what_it_had(name):
    with fastcritic.load(name) as run:
        done, returns, recorded = run.finished[0], run.episodes["return"][0], run.recorded()
    longer = fastcritic.resume(name, episodes=22, threads=1)
    assert (set(longer.status), set(longer.finished)) == ({"finished"}, {22})
    assert_equal(longer.episodes["return"][0, :done], returns[:done])
    assert_equal(longer.recorded(), recorded)
    assert np.isfinite(longer.final["return"]).all()


def test_a_users_dataset_makes_way_for_a_group_that_format_1_lacked():
    with h5py.File("fuzzy.h5", "r+") as file:
        file["last"] = [1, 2]
    assert list(contents(fastcritic.resume("fuzzy.h5", episodes=21))["last_yours"]) == [1, 2]


def test_a_warm_start_takes_no_newer_setting_from_the_general_defaults(monkeypatch):
    monkeypatch.setattr("fastcritic.registry.general_defaults", lambda *_: {"running_scales": True})
    untuned = fastcritic.from_gymnasium("MountainCar-v0", goal_velocity=0.001)
    assert task_defaults(untuned, "fuzzy")["running_scales"]
    run = fastcritic.train(untuned, init="gym.h5", episodes=1, final_episodes=1)
    assert run.plan.learner == fastcritic.load("gym.h5").plan.learner


def test_an_interrupted_one_finishes_as_an_unbroken_one_does():
    run = fastcritic.resume("interrupted.h5")
    assert list(run.finished) == [40, 40]
    assert not Path("interrupted.h5.parts").exists()
    options = {"final_episodes": 3, "eval_every": 10, "record": "every:15"}
    unbroken = fastcritic.train("mountain-car", episodes=40, seeds=2, **options)
    assert contents(run).keys() == contents(unbroken).keys()
    # The first seed began on another machine, which may round differently.
    assert_equal(run.state(1), unbroken.state(1))


def test_a_study_goes_on_in_its_folder():
    before = {path: path.read_bytes() for path in Path("study/runs").glob("*.h5")}
    study = Path("study.toml")
    study.write_text(study.read_text().replace("episodes = 10", "episodes = 12"))
    rows = fastcritic.sweep(study, "study", threads=1).summary()
    assert [row["episodes"] for row in rows] == [12, 12]
    assert len(before) == 2
    assert all(path.read_bytes() == content for path, content in before.items())
