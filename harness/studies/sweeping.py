"""Running a study: finding what its folder lacks, doing that, and writing the report."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from fastcritic.core.plan import Plan
from fastcritic.core.rollout import Rollout
from fastcritic.runs.seed_job import seed_jobs
from fastcritic.storage.journal import claim, journal_path
from fastcritic.storage.resources import check_room, estimate_needs
from fastcritic.storage.writer import RunWriter
from fastcritic.studies.arms import Arm, expand
from fastcritic.studies.cluster import connected, run_on_cluster
from fastcritic.studies.controller_scores import add_scores, missing_scores
from fastcritic.studies.earlier import carry_over, with_earlier_names
from fastcritic.studies.folder import check_folder
from fastcritic.studies.report import StudyReport
from fastcritic.studies.statistics import contenders, read_outcome, summarise
from fastcritic.studies.study import Study, as_study
from fastcritic.support.progress import Advance, progress_bar
from fastcritic.support.workers import hearing_sigterm, run_jobs, thread_count


def sweep(
    study: Study | Mapping[str, Any] | str | PathLike[str],
    out: str | PathLike[str],
    *,
    scheduler: str | None = None,
    client: Any = None,
    threads: int | None = None,
    progress: bool = False,
) -> StudyReport:
    """Run whatever of a study the folder `out` lacks, then write its report there and return it.

    The study is a TOML file, the name of a built-in one, or what such a file holds. The work goes
    to threads, or to Dask if the address of a `scheduler` or a `distributed.Client` is given.
    """
    if sum(choice is not None for choice in (scheduler, client, threads)) > 1:
        raise ValueError("give only one of a scheduler, a client and a number of threads")
    study, folder, threads = as_study(study), Path(out), thread_count(threads)
    arms, runs = expand(study), folder / "runs"
    check_folder(folder)
    arms, has_fresh_seeds = with_earlier_names(arms, runs), study.fresh_seeds != 0
    if missing := _missing_runs(arms, runs):
        # Which arms win is not known yet, so others stand in for them in the estimate.
        again = contenders(arms, study.baseline, arms.index) if has_fresh_seeds else []
        plans = [
            *missing.values(),
            *(arm.on_fresh_seeds(study).plan for arm in again if arm.learns),
        ]
        journals = [path for path in map(journal_path, missing) if path.exists()]
        written = sum(path.stat().st_size for path in journals)
        check_room(folder, [estimate_needs(plan, threads) for plan in plans], written)

    with hearing_sigterm(), contextlib.ExitStack() as stack:
        if scheduler is not None:
            client = stack.enter_context(connected(scheduler))
        folder.mkdir(parents=True, exist_ok=True)
        stack.callback(claim(runs, folder).release)
        complete = partial(_complete, runs=runs, client=client, threads=threads, progress=progress)
        complete(arms)
        rows = summarise([read_outcome(arm, runs) for arm in arms], study.baseline)
        merit = {row.arm: row.merit for row in rows}
        best = contenders(arms, study.baseline, merit.__getitem__) if has_fresh_seeds else []
        fresh = with_earlier_names([arm.on_fresh_seeds(study) for arm in best], runs)
        complete(fresh)
        rescored = summarise([read_outcome(arm, runs) for arm in fresh], study.baseline)
        report = StudyReport(study.name, folder, rows, rescored)
        report.write()
    return report


def _missing_runs(arms: Sequence[Arm], runs: Path) -> dict[Path, Plan]:
    plans = {runs / arm.file_name: arm.plan for arm in arms if arm.learns}
    return {
        path: plan
        for path, plan in plans.items()
        if journal_path(path).exists() or not path.exists()
    }


def _complete(arms: Sequence[Arm], runs: Path, client: Any, threads: int, progress: bool) -> None:
    """Do the work that these arms lack."""
    plans = _missing_runs(arms, runs)
    controllers = {runs / arm.file_name: arm.plan for arm in arms if not arm.learns}
    scorings = {
        path: scoring
        for path, plan in controllers.items()
        if (scoring := missing_scores(path, plan))
    }
    total = sum(plan.seeds * plan.length for plan in plans.values())
    unit = "s and ".join(sorted({plan.unit for plan in plans.values()}))
    with progress_bar(total, progress, unit) as advance, contextlib.ExitStack() as stack:
        try:
            carry_over(plans, runs)
            writers = _open_writers(plans, advance, stack)
            if client is not None:
                modules = {name for arm in arms for name in arm.plan.own_modules}
                run_on_cluster(client, scorings, writers, modules)
                return
            for path, scoring in scorings.items():
                add_scores(path, scoring.run(threads))
            # Compiling is left to this thread, since it alone hears Ctrl-C.
            loops = {path: Rollout(plan.sim, plan.learner).loop for path, plan in plans.items()}
            jobs = (job for writer in writers for job in seed_jobs(writer, loops[writer.path]))
            run_jobs(jobs, threads)
        except BaseException as error:
            error.add_note("the work so far is kept: run the study again to go on")
            raise


def _open_writers(
    plans: Mapping[Path, Plan], advance: Advance, stack: contextlib.ExitStack
) -> Iterator[RunWriter]:
    for path, plan in plans.items():
        writer = stack.enter_context(RunWriter(path))
        if not writer.holds_work:
            writer.create(plan, replaces=False)
        writer.start(plan, advance)
        yield writer
