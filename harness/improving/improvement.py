"""`improve`: its folder, and the files that it leaves there."""

import contextlib
import hashlib
import json
import logging
import time
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field

from fastcritic.core.plan import make_plan
from fastcritic.core.rollout import Stream, seed_rngs
from fastcritic.improving.deciding import Decision
from fastcritic.improving.findings import Improvement, objection
from fastcritic.improving.ledger import Ledger
from fastcritic.improving.methods import Method, own_plan
from fastcritic.improving.report.page import as_page
from fastcritic.improving.report.tables import TABLES
from fastcritic.learners.controllers import TimedController
from fastcritic.plugins.classes import describe
from fastcritic.registry import SimLike, make_sim, split_settings
from fastcritic.runs.training import run_plan
from fastcritic.sims import Traffic
from fastcritic.sims.traffic.sumo.config import Config
from fastcritic.sims.traffic.sumo.plan_run import digest_of
from fastcritic.storage.checkpoints import Position, checkpoint_tables
from fastcritic.storage.format import UNFINISHED
from fastcritic.storage.journal import claim
from fastcritic.storage.parts import Entry
from fastcritic.storage.writer import versions
from fastcritic.support.checks import check_output, validated
from fastcritic.support.files import write_file
from fastcritic.support.text import as_csv
from fastcritic.support.workers import hearing_sigterm, thread_count
from fastcritic.traffic.sumo.programmes import as_programmes

_RUN, _PAGE, _FIXED_PLAN = "run.h5", "report.html", "fixed-plan.add.xml"


class _Request(BaseModel):
    minutes: Annotated[float, Field(gt=0, le=10**5)]
    seed: Annotated[int, Field(ge=0, le=100)]


def improve(
    sim: SimLike,
    out: str | PathLike[str],
    *,
    minutes: float = 8,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    threads: int | None = None,
    force: bool = False,
    progress: bool = False,
) -> Improvement:
    """Look for something better than a road network's own plan, and check it in SUMO.

    The folder `out` gets `run.h5`, which holds the plan itself unless a gain was clear, and
    `report.html`. The job fits its episodes to about `minutes`, and the same call resumes it.
    """
    started, folder, threads = time.perf_counter(), Path(out), thread_count(threads)
    request = validated(_Request, {"minutes": minutes, "seed": seed})
    network = _road_network(sim, settings)
    loading, job = time.perf_counter() - started, _identity(network, request)
    ledger, marker = Ledger(folder / "work"), folder / "work" / "job"
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"cannot write {folder}: it is not a folder")
    is_resumed = marker.exists() and marker.read_text("ascii") == job
    if folder.exists() and not is_resumed:
        _check_free(folder, marker, force)
    (folder / "learners").mkdir(parents=True, exist_ok=True)

    def tell(news: str) -> None:
        if progress:
            used = f"{ledger.seconds / 60:.1f} of {minutes:g} min"
            logging.getLogger("fastcritic").info("%s: %s", used, news)

    with hearing_sigterm(), contextlib.ExitStack() as stack:
        lock = claim(ledger.folder, folder)
        stack.callback(lock.release)
        if not is_resumed:
            ledger.clear()
            ledger.record("load", 0, loading)
            write_file(marker, job)
        ledger.recall("load", int)
        try:
            found = Decision(network, ledger, folder, 60 * minutes, seed, threads, tell).make()
            tell("writing the report")
            _write(found, threads)
        except (KeyboardInterrupt, SystemExit, OSError) as error:
            error.__notes__ = ["the work so far is kept: run the same command to go on"]
            raise
        marker.unlink()
        ledger.clear()
    with contextlib.suppress(OSError):  # Someone may have put other files there.
        Path(lock.lock_file).unlink(missing_ok=True)
        ledger.folder.rmdir()
    return found


def _road_network(sim: SimLike, settings: Mapping[str, Any] | None) -> Traffic:
    for_sim, rest = split_settings(settings)
    if rest:
        raise ValueError(f"--set {min(rest)}: improve takes only settings that start with sim.")
    network = make_sim(sim, for_sim)
    if not isinstance(network, Traffic):
        raise ValueError(f"{network.label} is not a road network")
    if "view" in network.model_fields_set:
        raise ValueError("each method has its own sim.view, so leave that out")
    if network.scenario.sumo and not network.replays:
        raise ValueError("SUMO replays the scenario's own demand, so leave out sim.arrivals")
    plan = own_plan(network)
    plan.learner.fitted(plan.sim).build(plan.sim.spaces)  # It refuses a signal without a plan.
    return network


def _identity(sim: Traffic, request: _Request) -> str:
    files = sim.scenario.sumo and digest_of(Config(Path(sim.scenario.sumo.config)))
    facts = describe(sim), files, sorted(sim.model_fields_set), dict(request), versions()
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()


def _check_free(folder: Path, marker: Path, force: bool) -> None:
    if marker.exists() and not force:
        raise FileExistsError(f"{folder} holds another unfinished job, which only --force drops")
    names = _RUN, _PAGE, _FIXED_PLAN, *(f"{name}.csv" for name in TABLES)
    for path in (*(folder / name for name in names), *folder.glob("learners/*s.h5")):
        check_output(path, force)


def _write(found: Improvement, threads: int) -> None:
    folder, fixed = found.folder, _best_fixed_plan(found)
    _save_as_run(found.chosen, folder / _RUN, threads)
    for name, make in TABLES.items():
        write_file(folder / f"{name}.csv", as_csv(make(found)))
    if fixed and isinstance(fixed.learner, TimedController):
        write_file(folder / _FIXED_PLAN, as_programmes(fixed.sim, fixed.learner))
    else:
        (folder / _FIXED_PLAN).unlink(missing_ok=True)  # It would be an earlier job's.
    write_file(folder / _PAGE, as_page(found, fixed))


def _best_fixed_plan(found: Improvement) -> Method | None:
    """Return a retimed plan only if it beat the user's in SUMO, and never showed a fault."""
    plan, fresh = found.tried[0], [*found.others, *filter(None, [found.challenger])]
    failed = {own.method for own in found.tried if own.faults(plan) or own.delay >= plan.delay}
    failed |= {own.method for own in fresh if objection(own, found.plan)}
    ranked = found.chosen, *(own.method for own in sorted(found.tried, key=lambda own: own.delay))
    sound = (own for own in ranked if own.family == "fixed" and own not in failed)
    return next(sound, None) if found.in_sumo else None


def _save_as_run(method: Method, path: Path, threads: int) -> None:
    """Write a run of one seed, which has done its one episode and has only its final score left."""
    plan = make_plan(
        method.sim,
        method.learner,
        episodes=1,
        seed=0,
        seeds=1,
        record="none",
        eval_every=0,
        final_episodes=None,
        init=str(method.source) if method.source else None,
    )
    position = Position({**method.saved, "rngs": seed_rngs(0, Stream.TRAINING)}, episodes=1)
    first = Entry(0, checkpoint_tables(position, UNFINISHED))
    run_plan(plan, path, [first], force=True, threads=threads).close()
