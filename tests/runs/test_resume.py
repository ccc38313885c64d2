import json
import logging
import os
import random
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import psutil
import pytest
import xarray
from numpy.testing import assert_array_equal, assert_equal
from run_files import COMMAND, committed, contents, started, wait_until

import fastcritic
from fastcritic.cli import main
from fastcritic.core.rollout import Rollout
from fastcritic.runs import seed_job, training
from fastcritic.storage import journal, parts

JOURNAL = Path("r.h5.parts/journal")
LONG = {"episodes": 80_000, "seeds": 3}
TRAIN = [*COMMAND, "train", "mountain-car", "--out=r.h5"]
RESUME = [*COMMAND, "resume", "r.h5"]
SHORT = {"episodes": 600, "seeds": 3, "record": "every:7", "eval_every": 50, "threads": 1}


class PowerCut(Exception):
    pass


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return fastcritic.train("mountain-car", out=tmp_path_factory.mktemp("whole") / "r.h5", **LONG)


@pytest.fixture
def cut_short(monkeypatch):
    """Return a `train` into r.h5 that checkpoints at every chance, and fails after some slices."""

    def train(slices, sim="mountain-car", **options):
        left, run_slice = iter(range(slices)), Rollout._run_slice

        def failing(rollout, *arguments):
            if next(left, None) is None:
                raise PowerCut
            rollout.budget = min(rollout.budget, 5000 if sim == "mountain-car" else 150)
            return run_slice(rollout, *arguments)

        with monkeypatch.context() as patch, pytest.raises(PowerCut):  # noqa: PT012
            patch.setattr(seed_job, "_CHECKPOINT_SECONDS", 0)
            patch.setattr(journal, "_COMMIT_BYTES", 0)
            patch.setattr(training, "baselines", lambda plan, threads: {})
            patch.setattr(Rollout, "_run_slice", failing)
            fastcritic.train(sim, out="r.h5", **options)
        return fastcritic.load("r.h5")

    return train


def test_kills_at_random_moments_lose_nothing_committed(unbroken):
    dice, kept = random.Random(), 0
    for command in [*TRAIN, "--episodes=80000", "--seeds=3"], RESUME, RESUME:
        with started(*command, "--threads=1") as process:
            wait_until(lambda: committed("r.h5") > kept or process.poll() == 0, process)  # noqa: B023
            time.sleep(dice.uniform(0, 0.3))
            kept = committed("r.h5")
        assert committed("r.h5") >= kept
    assert_equal(contents(fastcritic.resume("r.h5")), contents(unbroken))
    assert list(Path().iterdir()) == [Path("r.h5")]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_the_work_and_a_second_writer_stays_out(stop, unbroken):
    with started(*TRAIN, "--episodes=3000000") as process:
        wait_until(lambda: committed("r.h5"), process)
        with pytest.raises(FileExistsError, match="still being written"):
            fastcritic.train("mountain-car", out="r.h5", force=True)
        with pytest.raises(FileExistsError, match="still being written"):
            fastcritic.resume("r.h5")
        before = committed("r.h5")
        time.sleep(0.3)
        process.send_signal(stop)
        assert process.wait() == 128 + stop
        assert process.stderr.read().endswith("go on with `fastcritic resume r.h5`\n")
    run = fastcritic.load("r.h5")
    assert run.finished.sum() > before
    count = min(run.finished[0], LONG["episodes"])
    assert_array_equal(
        run.episodes.lazy["return"][0, :count], unbroken.episodes["return"][0, :count]
    )
    with pytest.raises(FileExistsError, match="unfinished"):
        fastcritic.train("mountain-car", out="r.h5")


def test_a_full_disk_is_one_line_and_loses_nothing_committed():
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (25 * 2**20, 25 * 2**20))

    command = [*TRAIN, "--episodes=15000", "--record=all"]
    result = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit_files)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "is kept" in result.stderr
    assert 0 < committed("r.h5") < 15_000
    whole = fastcritic.train("mountain-car", episodes=15_000, record="all")
    assert_equal(contents(fastcritic.resume("r.h5")), contents(whole))


def test_a_journal_that_ends_anywhere_resumes_to_the_same_bits(cut_short):
    whole = contents(fastcritic.train("mountain-car", **SHORT))
    cut_short(120, **SHORT)
    content = JOURNAL.read_bytes()
    with JOURNAL.open("rb") as file:
        ends = [part.end for part in parts.read_parts(file)]
    assert len(ends) > 20
    dice = random.Random(0)
    for length in (*ends[:8], ends[9] - 1, *(dice.randrange(ends[0], ends[-1]) for _ in range(12))):
        Path("r.h5").unlink(missing_ok=True)
        JOURNAL.parent.mkdir(exist_ok=True)
        # After a power cut, a file can be longer than what reached the disk.
        JOURNAL.write_bytes(content[:length] + b"\xff" * dice.choice([0, 10**5]))
        assert_equal(contents(fastcritic.resume("r.h5")), whole)


def test_a_part_is_sealed_only_once_it_is_on_disk(monkeypatch):
    sealed = []

    def count_sealed(descriptor):
        with Path("journal").open("rb") as file:
            sealed.append(len(list(parts.read_parts(file))))

    monkeypatch.setattr(os, "fsync", count_sealed)
    with Path("journal").open("wb") as file:
        parts.write_part(file, [parts.Entry(0, {"state/x": [np.arange(9)]})], {})
    assert sealed == [0, 1]


def test_a_run_in_progress_reads_as_a_prefix_even_once_it_has_finished(cut_short, capsys):
    run = cut_short(14, **SHORT | {"seeds": 1})
    main(["show", "r.h5"])
    main(["plot", "r.h5"])
    assert "unfinished" in capsys.readouterr().out
    whole = fastcritic.resume("r.h5")
    assert not JOURNAL.exists()
    count = run.finished[0]
    assert 0 < count < 600
    assert_array_equal(run.episodes["return"][0, :count], whole.episodes["return"][0, :count])
    assert np.isnan(run.episodes["return"][0, count:]).all()
    assert_array_equal(run.recorded(0), np.arange(6, count, 7))
    assert_equal(run.trajectory(0), whole.trajectory(0, run.recorded(0)[-1]))


@pytest.mark.parametrize(
    ("sim", "first", "total"), [("mountain-car", 230, 600), ("intersection", 5, 9)]
)
def test_an_extended_run_equals_one_that_was_long_from_the_start(sim, first, total, capsys):
    options = {"seeds": 3, "record": "every:2", "eval_every": first // 2, "final_episodes": 3}
    fastcritic.train(sim, episodes=first, out="r.h5", **options)
    main(["resume", "r.h5", f"--episodes={total}", "--json"])
    assert json.loads(capsys.readouterr().out)["episodes"] == 3 * total
    assert_equal(contents("r.h5"), contents(fastcritic.train(sim, episodes=total, **options)))


@pytest.mark.parametrize("total", [550, 900])
def test_an_unfinished_run_can_be_given_another_length(cut_short, total):
    assert cut_short(30, **SHORT).finished.max() < 550
    whole = fastcritic.train("mountain-car", **SHORT | {"episodes": total})
    assert_equal(contents(fastcritic.resume("r.h5", episodes=total)), contents(whole))


@pytest.mark.parametrize("eval_every", [None, 7])
def test_a_run_in_steps_resumes_and_extends_to_the_same_bits(cut_short, eval_every):
    options = {"seeds": 2, "record": "every:7", "eval_every": eval_every, "threads": 1}
    assert 0 < cut_short(40, steps=60_000, **options).steps.sum() < 120_000
    for steps in None, 60_001, 75_000:
        whole = fastcritic.train("mountain-car", steps=steps or 60_000, **options)
        assert_equal(contents(fastcritic.resume("r.h5", steps=steps)), contents(whole))
    with pytest.raises(ValueError, match="steps=74999 is the total"):
        fastcritic.resume("r.h5", steps=74_999)


def test_a_run_can_be_extended_in_the_other_unit():
    fastcritic.train("mountain-car", steps=20_000, out="r.h5")
    longer = fastcritic.resume("r.h5", episodes=400)
    assert_equal(longer.last.state(), fastcritic.train("mountain-car", episodes=400).last.state())
    assert longer.plan.evaluation_points == range(10_000, longer.steps[0] + 1, 10_000)
    main(["resume", "r.h5", "--steps=70000"])
    whole = fastcritic.train("mountain-car", steps=70_000)
    groups = "episodes", "evaluations", "final", "state", "best"
    assert_equal(contents("r.h5", *groups), contents(whole, *groups))


def test_extending_thins_out_the_default_recording_and_keeps_what_there_was():
    short = fastcritic.train("mountain-car", episodes=50, out="r.h5")
    longer = fastcritic.resume(short, episodes=5000)
    assert_array_equal(longer.recorded(), [*range(50), *range(99, 5000, 50)])
    assert_equal(longer.trajectory(0, 49), short.trajectory())
    assert len(longer.trajectory(0, 149)["reward"]) == longer.episodes["steps"][0, 149]


def test_resuming_never_shortens_a_run_nor_rewrites_a_finished_one(trained):
    shutil.copy(trained.path, "r.h5")
    with pytest.raises(ValueError, match="already has 500"):
        fastcritic.resume("r.h5", episodes=499)
    assert fastcritic.resume("r.h5").status == ["finished"] * 3
    assert Path("r.h5").read_bytes() == trained.path.read_bytes()
    assert list(Path().iterdir()) == [Path("r.h5")]


def test_a_diverged_seed_stays_as_it_was_when_the_run_is_extended():
    options = {"settings": {"critic_rate": 50}, "record": "all", "eval_every": 2}
    fastcritic.train("mountain-car", episodes=30, out="r.h5", **options)
    longer = fastcritic.resume("r.h5", episodes=60)
    assert longer.status == ["diverged"]
    assert_equal(
        contents(longer), contents(fastcritic.train("mountain-car", episodes=60, **options))
    )


def test_a_warm_start_resumes_without_the_run_that_it_started_from(cut_short, trained):
    shutil.copy(trained.path, "origin.h5")
    assert not cut_short(5, init="origin.h5", **SHORT).finished[-1]
    Path("origin.h5").unlink()
    whole = fastcritic.train("mountain-car", init=trained, **SHORT)
    assert_equal(contents(fastcritic.resume("r.h5")), contents(whole))


@pytest.mark.parametrize("learner", ["hladp", "fuzzy"])
def test_a_long_episode_resumes_from_its_middle(cut_short, monkeypatch, learner):
    options = {"learner": learner, "episodes": 3, "record": "all", "final_episodes": 1}
    whole = fastcritic.train("intersection", **options)
    with monkeypatch.context() as patch:
        patch.setattr(seed_job, "_BOOKMARK_SECONDS", 0)
        assert list(cut_short(14, "intersection", **options).finished) == [1]

    steps_before, run_slice = [], Rollout._run_slice

    def watched(rollout, rngs, logs, *arguments):
        steps_before.append(int(logs.cursor["steps"][0]))
        return run_slice(rollout, rngs, logs, *arguments)

    monkeypatch.setattr(Rollout, "_run_slice", watched)
    assert_equal(contents(fastcritic.resume("r.h5")), contents(whole))
    assert steps_before[0] > 300


def test_a_file_that_appears_at_the_path_is_not_overwritten(cut_short):
    cut_short(20, **SHORT)
    Path("r.h5").write_text("precious")
    for episodes in None, 700:
        with pytest.raises(FileExistsError, match="appeared"):
            fastcritic.resume("r.h5", episodes=episodes)
    assert Path("r.h5").read_text() == "precious"


def test_a_bookmark_keeps_a_best_policy_that_no_checkpoint_has(monkeypatch):
    options = {"steps": 2000, "eval_every": 1, "final_episodes": 1}
    whole, run_slice = fastcritic.train("mountain-car", **options), Rollout._run_slice

    def failing(rollout, rngs, logs, until, learns, steps):
        rollout.budget = 70
        if learns and logs.cursor["episode"] == 9 and logs.cursor["under_way"]:
            raise PowerCut
        return run_slice(rollout, rngs, logs, until, learns, steps)

    with monkeypatch.context() as patch, pytest.raises(PowerCut):  # noqa: PT012
        patch.setattr(seed_job, "_BOOKMARK_SECONDS", 0)
        patch.setattr(seed_job, "_CHECKPOINT_SECONDS", 1000)
        patch.setattr(Rollout, "_run_slice", failing)
        fastcritic.train("mountain-car", out="r.h5", **options)
    kept = []
    monkeypatch.setattr(seed_job.SeedTrainer, "_evaluate", _noting_best(kept))
    assert_equal(contents(fastcritic.resume("r.h5")), contents(whole))
    assert kept[0].episodes in range(1, 10)


def _noting_best(kept, evaluate=seed_job.SeedTrainer._evaluate):
    return lambda trainer: kept.append(trainer._best) or evaluate(trainer)


@pytest.mark.parametrize("force", [False, True])
def test_a_leftover_folder_neither_hides_nor_overwrites_another_run(cut_short, trained, force):
    if force:
        fastcritic.train("mountain-car", episodes=3, out="r.h5")
    assert cut_short(20, force=force, **SHORT).plan.episodes == 600
    shutil.copy(trained.path, "r.h5")
    assert fastcritic.load("r.h5").seeds == trained.seeds
    with pytest.raises(FileExistsError, match="appeared or changed"):
        fastcritic.resume("r.h5")
    assert Path("r.h5").read_bytes() == trained.path.read_bytes()
    Path("r.h5").rename("other.h5")
    assert list(fastcritic.resume("r.h5").finished) == [600] * 3


def test_extending_keeps_the_users_additions_the_mode_and_a_symlink(trained):
    real = Path(shutil.copy(trained.path, "real.h5"))
    with h5py.File(real, "r+") as file:
        file.attrs["note"], file["episodes/return"].attrs["unit"] = "café", np.bytes_("steps")
        file.create_dataset("mine/log", data=np.arange(5000), compression="gzip").attrs["n"] = 1
        file["final/rank"], file["shortcut"] = [2, 0, 1], h5py.SoftLink("/final/return")
        file["final/rank"].dims[0].attach_scale(file["final/seed"])
    table = xarray.Dataset({"height": ("place", [1.5, 2.5])}, {"place": [7, 9]})
    table.to_netcdf(real, "a", group="table", engine="h5netcdf")
    real.chmod(0o600)
    Path("r.h5").symlink_to(real)
    for episodes in 501, 502:
        assert list(fastcritic.resume("r.h5", episodes=episodes).finished) == [episodes] * 3
    assert (Path("r.h5").is_symlink(), real.stat().st_mode & 0o777) == (True, 0o600)
    with h5py.File(real) as file:
        assert (file.attrs["note"], file["episodes/return"].attrs["unit"]) == ("café", b"steps")
        assert (file["mine/log"][4999], file["mine/log"].attrs["n"]) == (4999, 1)
        assert_array_equal(file["shortcut"], file["final/return"])
    assert xarray.load_dataset(real, group="table", engine="h5netcdf").equals(table)
    assert xarray.load_dataset(real, group="final", engine="h5netcdf")["rank"].sel(seed=10) == 2
    fastcritic.train("mountain-car", episodes=1, out="r.h5", force=True)
    assert "mine/log" not in contents("real.h5")


def test_no_file_is_replaced_or_deleted_while_it_is_open(cut_short, monkeypatch):
    """Windows would refuse."""

    def refusing(change, place):
        def changed(*paths, **options):
            held = {file.path for file in psutil.Process().open_files()}
            assert paths[0].name == "lock" or str(paths[place].resolve()) not in held
            return change(*paths, **options)

        return changed

    cut_short(20, **SHORT).close()
    monkeypatch.setattr(Path, "replace", refusing(Path.replace, 1))
    monkeypatch.setattr(Path, "unlink", refusing(Path.unlink, 0))
    for episodes in 650, 700:
        fastcritic.resume("r.h5", episodes=episodes).close()
    assert fastcritic.train(
        "mountain-car", init="r.h5", episodes=1, out="r.h5", force=True
    ).finished


def test_a_crash_just_after_the_file_is_made_is_harmless(monkeypatch):
    unlink = Path.unlink

    def crash_at_the_journal(path, **options):
        if path.name == "journal":
            raise PowerCut
        unlink(path, **options)

    with monkeypatch.context() as patch, pytest.raises(PowerCut):  # noqa: PT012
        patch.setattr(Path, "unlink", crash_at_the_journal)
        fastcritic.train("mountain-car", out="r.h5", **SHORT)
    made = contents("r.h5")
    assert JOURNAL.exists()
    assert_equal(contents(fastcritic.resume("r.h5")), made)


def test_going_on_with_other_versions_is_said(trained, caplog):
    shutil.copy(trained.path, "r.h5")
    with h5py.File("r.h5", "r+") as file:
        file.attrs["versions"] = json.dumps(trained.versions | {"numba": "0.1"})
    with caplog.at_level(logging.WARNING):
        fastcritic.resume("r.h5", episodes=501)
    assert "another numba" in caplog.text
