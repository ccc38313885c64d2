"""Studies on a real Dask scheduler and two worker processes, all on loopback."""

import contextlib
import json
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from distributed import Client
from numpy.testing import assert_equal
from run_files import COMMAND, contents, wait_until

import fastcritic
from fastcritic.cli import main
from fastcritic.runs import seed_job
from fastcritic.studies import cluster

LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    """Yield a client, and each worker's process by name. They work in a folder of their own."""
    folder = tmp_path_factory.mktemp("cluster")
    address_file = folder / "scheduler.json"

    def start(role, *options):
        command = sys.executable, "-m", "dask", role, "--scheduler-file", address_file, *LOOPBACK
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = stack.enter_context(subprocess.Popen([*command, *options], cwd=folder, **quiet))
        stack.callback(process.kill)
        return process

    with contextlib.ExitStack() as stack:
        start("scheduler", "--port=0")
        workers = {n: start("worker", "--nthreads=1", "--no-nanny", f"--name={n}") for n in "ab"}
        with Client(scheduler_file=address_file, set_as_default=False, timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, workers


def assert_same_results(first, second):
    assert Path(first, "summary.csv").read_text() == Path(second, "summary.csv").read_text()
    runs = list(Path(first, "runs").glob("*.h5"))
    assert runs
    for run in runs:
        assert_equal(contents(run), contents(Path(second, "runs", run.name)))


def test_workers_need_none_of_the_studys_files(dask, capsys):
    shutil.copy(files("fastcritic.data") / "intersection.toml", "town.toml")
    Path("town.study.toml").write_text("""
        sims = "town.toml"
        learners = "hladp"
        controllers = "webster"
        seeds = 3
        episodes = 3
        final_episodes = 2
        settings.sim.duration = 900
    """)
    address = dask[0].scheduler.address
    main(["sweep", "town.study.toml", "--out=dask", "--json", "--scheduler", address])
    threaded = fastcritic.sweep("town.study.toml", "threads")
    assert json.loads(capsys.readouterr().out)["rows"] == threaded.summary()
    assert_same_results("dask", "threads")


def test_workers_get_a_users_code_from_beside_the_study(dask):
    Path("lab").mkdir()
    shutil.copy(Path(__file__).parents[2] / "examples/own_learner.py", "lab/sent_learner.py")
    Path("lab/study.toml").write_text(
        "sims = 'mountain-car'\nlearners = 'sent_learner:Sarsa'\nseeds = 2\nepisodes = 150"
    )
    for out, where in ("dask", ["--scheduler", dask[0].scheduler.address]), ("threads", []):
        subprocess.run([*COMMAND, "sweep", "lab/study.toml", "--out", out, *where], check=True)
    assert_same_results("dask", "threads")


def test_a_worker_with_another_version_is_refused(dask, monkeypatch):
    monkeypatch.setattr(cluster, "versions", lambda: {"fastcritic": "0.0.1"})
    with pytest.raises(ValueError, match=r"this machine has 0\.0\.1"):
        fastcritic.sweep({"sims": "mountain-car"}, "out", client=dask[0])


def test_a_worker_killed_midway_changes_nothing(dask, monkeypatch):
    client, workers = dask
    study = {"sims": "mountain-car", "seeds": 3, "episodes": 40_000, "fresh_seeds": 0}
    study |= {"grid": {"gamma": [0.98, 0.99]}}
    monkeypatch.setattr(cluster, "_STINT_SECONDS", 0)  # So that every seed takes several tasks.
    doomed = next(a for a, w in client.scheduler_info()["workers"].items() if w["name"] == "a")
    with ThreadPoolExecutor(1) as pool:
        sweeping = pool.submit(fastcritic.sweep, study, "dask", client=client)
        wait_until(lambda: sweeping.done() or client.processing()[doomed])
        workers["a"].kill()
        assert not sweeping.done()
        sweeping.result()
    assert len(client.nthreads()) == 1
    fastcritic.sweep(study, "threads")
    assert_same_results("dask", "threads")


def test_a_seed_passes_from_task_to_task_with_each_episode_once(monkeypatch):
    monkeypatch.setattr(seed_job, "_CHECKPOINT_SECONDS", 1e-3)
    whole = fastcritic.train("mountain-car", episodes=3000, eval_every=10, record="none")
    seeds, returns, tasks = [(0, seed_job.Position())], [], 0
    while seeds:
        entries, seeds = cluster.Stint(whole.plan.to_json(), seeds, 0).run(threads=1)
        returns += [rows["return"] for e in entries for rows in e.tables.get("episodes", ())]
        tasks += 1
    assert tasks > 5
    assert_equal(np.concatenate(returns), whole.episodes["return"][0])


def test_a_scheduler_that_does_not_answer_is_one_line(monkeypatch, capsys):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(SystemExit, match="2"):
            main(["sweep", "hladp-goals", "--out=out", "--scheduler", address])
    errors = capsys.readouterr().err
    assert (errors.count("\n"), address in errors, Path("out").exists()) == (1, True, False)
