"""Training: from a user's arguments to a run file."""

import itertools
import platform
import re
import secrets
import shutil
import time
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from json import dumps
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from .checks import check_output, unknown, validated
from .journal import Journal, atomic_file, list_parts
from .kernels.jit import Array
from .learners import Learner
from .merge import merge_parts
from .plan import Plan
from .progress import progress_bar
from .registry import LEARNERS, SimLike, fit_sim, make_learner, make_sim, split_settings
from .rollout import Rollout, episode_dtype
from .run import Run, as_run, load
from .run_format import FORMAT_VERSION
from .seed_job import SeedTrainer
from .sims import Simulator
from .workers import run_jobs, thread_count

_DEFAULT_RECORDED_EPISODES, _DEFAULT_RECORDED_SEEDS = 100, 4
_DEFAULT_EVALUATIONS = 100
# By default, training gets at least this many episodes for each one of periodic evaluation.
_TRAINING_PER_EVALUATION = 20


def train(
    sim: SimLike,
    learner: str | Learner | None = None,
    *,
    episodes: int | None = None,
    seeds: int = 1,
    seed: int = 0,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    record: str | None = None,
    eval_every: int | None = None,
    init: Run | str | PathLike[str] | None = None,
    out: str | PathLike[str] | None = None,
    force: bool = False,
    threads: int | None = None,
    progress: bool = False,
) -> Run:
    """Train one learner for each of `seeds` seeds, from `seed` up, and return the saved run.

    The arguments are those of `fastcritic train`, and `settings` holds its `--set` pairs. Bad ones
    raise ValueError or OSError before any work starts. After an interrupt, `load(out)` opens the
    work done so far.
    """
    sim_settings, learner_settings = split_settings(settings)
    sim = make_sim(sim, sim_settings)
    source = None if init is None else as_run(init)
    if source and learner in (None, source.plan.learner.name):
        learner = source.plan.learner
    learner = make_learner(learner or sim.default_learner, learner_settings, preset, sim)
    if learner.name not in LEARNERS:
        raise unknown("learner", learner.name, LEARNERS)
    sim = fit_sim(sim, learner, source.plan.sim if source else None)
    plan = _make_plan(sim, learner, episodes, seed, seeds, record, eval_every, source)
    threads = thread_count(threads)
    origins = _warm_starts(plan, source) if source else itertools.repeat(None)
    path = _fresh_path(plan) if out is None else Path(out)
    _check_space(plan, path, force)

    journal = Journal(path, _manifest(plan), force)
    try:
        started = _train_seeds(plan, origins, journal, threads, progress)
        check_output(path, force)
        with atomic_file(path, journal.scratch) as file:
            merge_parts(journal.folder, file, seconds=time.perf_counter() - started)
    except BaseException as error:
        if list_parts(journal.folder):
            error.add_note(f"the work so far is kept: see `fastcritic show {path}`")
            journal.release()
        else:
            journal.discard()
        raise
    journal.discard()
    seconds = time.perf_counter() - started
    run = load(path)
    run.seconds = seconds
    return run


def _train_seeds(
    plan: Plan,
    origins: Iterator[Mapping[str, Array] | None],
    journal: Journal,
    threads: int,
    progress: bool,
) -> float:
    """Train every seed into the journal, and return the time at which compiling ended."""
    finished = np.zeros(plan.seeds, np.int64)
    with progress_bar(plan.episodes * plan.seeds, progress) as show:
        loop = Rollout(plan.sim, plan.learner).loop
        started = time.perf_counter()
        jobs = (
            SeedTrainer(plan, slot, saved, loop, journal, finished).train()
            for slot, saved in zip(range(plan.seeds), origins, strict=False)
        )
        try:
            run_jobs(jobs, threads, lambda: show(finished))
        finally:
            journal.commit()
    return started


def _make_plan(
    sim: Simulator,
    learner: Learner,
    episodes: int | None,
    seed: int,
    seeds: int,
    record: str | None,
    eval_every: int | None,
    source: Run | None,
) -> Plan:
    """Check the arguments, then fill in the defaults that depend on them."""
    given = {
        "sim": sim,
        "learner": learner,
        "episodes": sim.default_episodes(learner.name) if episodes is None else episodes,
        "seed": seed,
        "seeds": seeds,
        "record_every": _record_interval(record or "none"),
        "recorded_seeds": seeds,
        "eval_every": eval_every or 0,
        "init": str(source.path) if source else None,
    }
    plan = validated(Plan, given)
    defaults = {}
    if record is None:
        defaults["record_every"] = max(plan.episodes // _DEFAULT_RECORDED_EPISODES, 1)
        defaults["recorded_seeds"] = min(plan.seeds, _DEFAULT_RECORDED_SEEDS)
    if eval_every is None:
        least = _TRAINING_PER_EVALUATION * sim.periodic_episodes
        defaults["eval_every"] = max(plan.episodes // _DEFAULT_EVALUATIONS, least)
    return plan.model_copy(update=defaults)


def _record_interval(record: str) -> int:
    if every := re.fullmatch(r"every:([1-9][0-9]*)", record):
        return int(every[1])
    if record not in ("none", "all"):
        raise ValueError(f"record={record!r}: should be none, all or every:N, with N at least 1")
    return int(record == "all")


def _warm_starts(plan: Plan, source: Run) -> Iterator[dict[str, Array]]:
    """Return what each seed starts from: the source's same seed, or else each of its in turn."""
    if source.plan.learner.name != plan.learner.name:
        raise ValueError(f"{source.path} holds {source.plan.learner.name}, not {plan.learner.name}")
    source.check_fits(plan.sim)
    usable = source.usable_seeds
    if not usable:
        raise ValueError(f"{source.path} has no seed to start from: each diverged or never ran")
    for seed in usable[: plan.seeds]:  # Building refuses a state of the wrong size.
        plan.learner.build(plan.sim.spaces, source.state(seed))
    own = set(usable)
    seeds = (s if s in own else usable[n % len(usable)] for n, s in enumerate(plan.seed_numbers))
    return map(source.state, seeds)


def _fresh_path(plan: Plan) -> Path:
    folder = Path("runs")
    folder.mkdir(exist_ok=True)
    stamp = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
    return folder / f"{plan.sim.name}-{plan.learner.name}-{stamp}.h5"


def _check_space(plan: Plan, path: Path, force: bool) -> None:
    check_output(path, force)
    # While they are merged, the parts and the file both hold every row.
    needed = 2 * plan.seeds * plan.episodes * episode_dtype(plan.sim, plan.learner).itemsize
    free = shutil.disk_usage(path.parent).free
    if needed > free:
        raise OSError(f"cannot write {path}: it needs {needed:,} bytes, and {free:,} are free")


def _manifest(plan: Plan) -> dict[str, Any]:
    versions = {
        name: version(name) for name in ("fastcritic", "numba", "llvmlite", "numpy", "h5py")
    }
    versions |= {"python": platform.python_version(), "machine": platform.machine()}
    return {"format_version": FORMAT_VERSION, "plan": plan.to_json(), "versions": dumps(versions)}
