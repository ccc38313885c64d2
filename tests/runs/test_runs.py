import json
import shutil
import sys
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pandas
import psutil
import pytest
import xarray
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from run_files import contents

import fastcritic
from fastcritic.runs import seed_job
from fastcritic.storage import journal
from fastcritic.storage.resources import estimate_needs


def test_threads_and_commits_do_not_change_the_file(monkeypatch):
    options = {"episodes": 3000, "seeds": 5, "record": "every:70"}
    alone = fastcritic.train("mountain-car", threads=1, **options)
    monkeypatch.setattr(journal, "_COMMIT_SECONDS", 0)
    monkeypatch.setattr(seed_job, "_CHECKPOINT_SECONDS", 0)
    assert_equal(contents(fastcritic.train("mountain-car", threads=3, **options)), contents(alone))


@pytest.mark.parametrize("options", [{"record": "all"}, {"record": "none", "eval_every": 3}])
def test_recording_and_evaluating_do_not_change_the_learning(trained, options):
    run = fastcritic.train("mountain-car", seed=10, seeds=3, **options)
    groups = "episodes", "state", "last"
    assert_equal(contents(run, *groups), contents(trained, *groups))


def test_a_seed_does_not_depend_on_its_neighbours(trained):
    assert_equal(fastcritic.train("mountain-car", seed=12).state(), trained.state(12))


def test_trajectories_agree_with_the_episodes():
    settings = {"advantage_weight": 0, "gamma": 0.9}
    run = fastcritic.train("mountain-car", episodes=2500, seeds=2, record="all", settings=settings)
    endings = set()
    for episode in (*range(5), *range(100, 2500, 120)):
        steps = run.trajectory(1, episode)
        assert steps["reward"].sum() == run.episodes["return"][1, episode]
        assert steps["observation"][0, 0, 1] == 0
        assert np.flatnonzero(steps["terminated"] ^ steps["truncated"]) == [
            len(steps["reward"]) - 1
        ]
        position, velocity = steps["observation"][:, 0].T
        pushed = 0.001 * (steps["action"][0, 0, 0] - 1) - 0.0025 * np.cos(3 * position[0])
        assert_allclose(velocity[1], pushed, atol=1e-8)
        value, error = steps["value"][:, 0], steps["td_error"][:, 0]
        assert_allclose(error[0], -1 + 0.9 * value[1] - value[0], atol=1e-4)
        endings.add(bool(steps["terminated"][-1]))
    assert endings == {True, False}


def test_by_default_the_first_seeds_record_a_hundred_episodes():
    run = fastcritic.train("mountain-car", episodes=300, seeds=6)
    assert [len(run.recorded(seed)) for seed in run.seeds] == [100] * 4 + [0] * 2
    assert len(run.trajectory(3, 2)["reward"]) == run.episodes["steps"][3, 2]
    for seed, episode in (3, 3), (5, None):
        with pytest.raises(ValueError, match="did not record"):
            run.trajectory(seed, episode)


@pytest.mark.parametrize(("room", "expected"), [(3.5, [6, 13]), (0.9, [])])
def test_the_default_recording_keeps_within_its_bytes(monkeypatch, room, expected):
    options = {"episodes": 20, "final_episodes": 1, "settings": {"sim.duration": 600}}
    one = fastcritic.train("intersection", **options).trajectory()
    size = sum(column.nbytes for column in one.values())
    monkeypatch.setattr("fastcritic.core.plan._DEFAULT_RECORDED_BYTES", int(room * size))
    assert list(fastcritic.train("intersection", **options).recorded()) == expected


def test_the_file_opens_in_xarray_with_named_axes(trained):
    with xarray.open_dataset(trained.path, group="episodes", engine="h5netcdf") as episodes:
        assert episodes["return"].dims == ("seed", "episode")
        assert_array_equal(episodes["return"].sel(seed=11), trained.episodes["return"][1])
    with xarray.open_dataset(trained.path, group="trajectories", engine="h5netcdf") as steps:
        assert steps["observation"].dims == ("step", "agent", "input")
        first = trained.trajectory(10, trained.recorded(10)[0])
        assert first.inputs == tuple(steps["input"].values) == ("position", "velocity")
        velocity = steps["observation"].sel(input="velocity")[: len(first["reward"])]
        assert_array_equal(velocity, first["velocity"])


def test_final_scores_make_a_data_frame(trained):
    assert_array_equal(pandas.DataFrame(trained.final)["return"], trained.final["return"])


def test_a_warm_start_goes_on_from_each_seeds_learner(trained):
    frozen = dict.fromkeys(["critic_rate", "actor_rate", "centre_rate", "width_rate"], 0)
    first = fastcritic.train(
        "mountain-car", init=trained, episodes=1, seed=11, seeds=4, settings=frozen
    )
    for seed, origin in {11: 11, 12: 12, 13: 12, 14: 10}.items():
        assert np.isin(trained.state(origin)["value"], first.state(seed)["value"]).mean() > 0.95
    assert (
        fastcritic.train("mountain-car", init=first.path, episodes=1).plan.learner.actor_rate == 0
    )


def test_a_diverged_seed_is_reported_and_the_others_go_on(trained):
    Path("poisoned.h5").write_bytes(trained.path.read_bytes())
    with h5py.File("poisoned.h5", "r+") as file:
        file["state/value"][file["state/offsets/value"][1] : file["state/offsets/value"][2]] = (
            np.inf
        )
    run = fastcritic.train("mountain-car", init="poisoned.h5", seed=10, seeds=3, episodes=200)
    assert (run.status, list(run.finished)) == (["finished", "diverged", "finished"], [200, 0, 200])
    assert np.isnan(run.episodes["return"][1]).all()
    assert len(run.trajectory(12)["reward"]) == run.episodes["steps"][2, -1]
    for report in run.report(), fastcritic.evaluate("mountain-car", run):
        scores = [entry["eval_return"] for entry in json.loads(report.to_json())["runs"]]
        assert [score is None for score in scores] == [False, True, False]
    with pytest.raises(ValueError, match="diverged"):
        run.policy(11)


def test_a_runaway_rate_diverges():
    run = fastcritic.train("mountain-car", settings={"critic_rate": 50}, record="all")
    assert run.status == ["diverged"]
    assert "1 of 1 seeds diverged" in str(run)


def test_a_leftover_folder_neither_blocks_a_run_nor_loses_other_files():
    Path("r.h5.parts").mkdir()
    for name in "journal.scratch", "merged", "0.bookmark", "notes.txt":
        Path("r.h5.parts", name).write_text("left over")
    assert list(fastcritic.train("mountain-car", episodes=3, out="r.h5").finished) == [3]
    assert [path.name for path in Path("r.h5.parts").iterdir()] == ["notes.txt"]


def test_a_warm_start_refuses_more_rules_than_it_may_have(trained):
    with pytest.raises(ValueError, match="max_rules=64"):
        fastcritic.train("mountain-car", init=trained, preset="compact")


def test_one_trajectory_is_read_without_the_others():
    run = fastcritic.train("mountain-car", episodes=10_000, record="all")
    tracemalloc.start()
    with fastcritic.load(run.path) as opened:
        assert len(opened.trajectory(0, 5000)["reward"]) == opened.episodes.lazy["steps"][0, 5000]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < run.path.stat().st_size / 50


@pytest.mark.parametrize(
    ("sim", "options"),
    [
        ("mountain-car", {"episodes": 3000, "record": "all"}),
        ("mountain-car", {"episodes": 100, "seeds": 60, "record": "none"}),
        ("intersection", {"episodes": 20, "seeds": 2}),
    ],
)
def test_the_estimate_of_a_files_size_is_a_close_bound(sim, options):
    run = fastcritic.train(sim, **options)
    assert 0.95 < estimate_needs(run.plan, 1).file / run.path.stat().st_size < 2.1


def test_what_cannot_fit_in_memory_is_refused_with_the_estimate(monkeypatch):
    run = fastcritic.train("mountain-car", episodes=100, seeds=1, out="r.h5")
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=500))
    with pytest.raises(
        MemoryError, match=r"needs about [\d.]+ MB of memory, and 500 bytes are free"
    ):
        fastcritic.train("mountain-car", out="other.h5")
    monkeypatch.setattr("fastcritic.storage.columns.BLOCK_VALUES", 10)
    with pytest.raises(MemoryError, match="lazy"):
        run.episodes["return"]
    assert list(Path().iterdir()) == [Path("r.h5")]


@pytest.mark.parametrize("role", ["sim", "learner"])
@pytest.mark.parametrize("name", ["trap:Car", "gym:trap:Car-v0", "trap.py"])
def test_loading_imports_nothing_that_a_file_names(trained, monkeypatch, role, name):
    Path("trap.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(".")
    with h5py.File(shutil.copy(trained.path, "r.h5"), "r+") as file:
        plan = json.loads(file.attrs["plan"])
        plan[role]["name"] = name
        file.attrs["plan"] = json.dumps(plan)
    with pytest.raises(ValueError, match="unknown"):
        fastcritic.load("r.h5")
    assert "trap" not in sys.modules


def test_foreign_damaged_and_newer_files_are_refused(trained):
    content = trained.path.read_bytes()
    Path("text.h5").write_text("hello")
    Path("cut.h5").write_bytes(content[: len(content) // 2])
    Path("newer.h5").write_bytes(content)
    Path("empty.h5").touch()
    Path("journal.h5.parts").mkdir()
    Path("journal.h5.parts/journal").write_text("no part was ever sealed here")
    with h5py.File(shutil.copy(trained.path, "edited.h5"), "r+") as edited:
        del edited["final/return"]
        edited["final/return"] = [0.0]
    with h5py.File("newer.h5", "r+") as newer, h5py.File("other.h5", "w"):
        newer.attrs["format_version"] = 999
    for name, cause in {
        "text": "not a",
        "cut": "damaged",
        "empty": "not a",
        "journal": "not a",
        "edited": "damaged",
        "other": "not a",
        "newer": "newer",
    }.items():
        with pytest.raises(ValueError, match=f"{name}.h5.* {cause}"):
            fastcritic.load(f"{name}.h5")


@pytest.mark.parametrize(("observation", "cause"), [([0], "shape"), ([0, np.nan], "not finite")])
def test_a_policy_refuses_a_bad_observation(trained, observation, cause):
    with pytest.raises(ValueError, match=cause):
        trained.policy()(observation)


def test_thousands_of_seeds_share_their_final_episodes():
    options = {"episodes": 1, "seeds": 1250, "settings": {"sim.max_steps": 1}}
    assert fastcritic.train("mountain-car", **options).plan.final_episodes == 80


def test_rules_would_be_lost_under_a_warm_start(trained):
    with pytest.raises(ValueError, match="either --init or its own rules"):
        fastcritic.train(
            "mountain-car", init=trained, settings={"rules": ["IF anything THEN coast"]}
        )
