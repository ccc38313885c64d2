"""Training and resuming: from a user's arguments to a run file."""

import os
import secrets
import time
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from fastcritic.core.plan import Plan, make_plan
from fastcritic.core.rollout import Rollout
from fastcritic.core.settings_file import from_settings_file
from fastcritic.learners import Controller, Learner
from fastcritic.registry import (
    LEARNERS,
    SimLike,
    default_learner,
    fit_sim,
    make_learner,
    make_sim,
    split_settings,
)
from fastcritic.runs.baselines import baselines
from fastcritic.runs.seed_job import seed_jobs
from fastcritic.runs.tasks import differences, edited_part, fingerprints, tell
from fastcritic.storage.format import FORMAT_VERSION
from fastcritic.storage.journal import journal_path
from fastcritic.storage.parts import Entry
from fastcritic.storage.resources import check_room, estimate_needs
from fastcritic.storage.resuming import carried_over, warm_starts
from fastcritic.storage.run import Run, as_run, load
from fastcritic.storage.writer import RunWriter, warn_of_other_versions
from fastcritic.support.checks import check_output, unknown
from fastcritic.support.progress import progress_bar
from fastcritic.support.workers import hearing_sigterm, run_jobs, thread_count


def train(
    sim: SimLike,
    learner: str | Learner | None = None,
    *,
    episodes: int | None = None,
    steps: int | None = None,
    seeds: int = 1,
    seed: int = 0,
    preset: str | None = None,
    settings: Mapping[str, Any] | str | PathLike[str] | None = None,
    record: str | None = None,
    eval_every: int | None = None,
    final_episodes: int | None = None,
    init: Run | str | PathLike[str] | None = None,
    out: str | PathLike[str] | None = None,
    force: bool = False,
    threads: int | None = None,
    progress: bool = False,
) -> Run:
    """Train one learner for each of `seeds` seeds, from `seed` up, and return the saved run.

    The arguments are those of `fastcritic train`, and `settings` holds its `--set` pairs or names
    its `--settings` file. Bad ones raise ValueError, OSError or MemoryError before any work starts.
    After an interrupt or a crash, `load(out)` opens the work so far, and `resume(out)` finishes it.
    """
    if isinstance(settings, str | PathLike):
        learner, episodes, steps, settings = from_settings_file(settings, learner, episodes, steps)
    sim_settings, learner_settings = split_settings(settings)
    sim = make_sim(sim, sim_settings)
    source = None if init is None else as_run(init)
    if source and "rules" in learner_settings:
        raise ValueError("a learner starts from either --init or its own rules, not both")
    if source and learner in (None, source.plan.learner.name):
        learner = source.plan.learner
    learner = learner or default_learner(sim, learner_settings, preset, episodes)
    learner = make_learner(learner, learner_settings, preset, sim)
    if isinstance(learner, Controller):
        raise unknown("learner", learner.name, LEARNERS)
    sim.check_training()
    plan = make_plan(
        fit_sim(sim, learner, source.plan.sim if source else None),
        learner,
        episodes=episodes,
        steps=steps,
        seed=seed,
        seeds=seeds,
        record=record,
        eval_every=eval_every,
        final_episodes=final_episodes,
        init=str(source.path) if source else None,
    )
    starts: Iterable[Entry] = ()
    if source:
        starts = warm_starts(source, plan)
        starts = starts if source is init else _then_closing(starts, source)
        tell(differences(plan.sim, source))
    return run_plan(plan, out, starts, force=force, threads=threads, progress=progress)


def run_plan(
    plan: Plan,
    out: str | PathLike[str] | None,
    first_checkpoints: Iterable[Entry] = (),
    *,
    force: bool = False,
    threads: int | None = None,
    progress: bool = False,
) -> Run:
    """Carry out a ready plan, as `train` does."""
    threads = thread_count(threads)
    path = _fresh_path(plan) if out is None else Path(out)
    check_output(path, force)
    check_room(path, [estimate_needs(plan, threads)])

    with hearing_sigterm(), RunWriter(path) as writer:
        if writer.holds_work and not force:
            raise FileExistsError(f"{path} is an unfinished run, which only --force overwrites")
        writer.create(plan, first_checkpoints, replaces=force, **_facts(plan, threads))
        return _run_to_end(writer, plan, threads, progress)


def resume(
    run: Run | str | PathLike[str],
    *,
    episodes: int | None = None,
    steps: int | None = None,
    force: bool = False,
    threads: int | None = None,
    progress: bool = False,
) -> Run:
    """Finish a run that was cut short, or extend any to `episodes` or `steps` a seed in all.

    The result has the same bits as a run that was never stopped. If the user's own task or learner
    has been edited since, it goes on only with `force`.
    """
    path, threads = run.path if isinstance(run, Run) else Path(run), thread_count(threads)
    if not journal_path(path).exists():
        with load(path) as earlier:  # Before the lock, since a finished run may be read-only.
            if _has_length(earlier, _longer(earlier, episodes, steps)):
                return load(path)
    if isinstance(run, Run) and os.name == "nt":
        run.close()  # Windows replaces no file that is open.

    with hearing_sigterm(), RunWriter(path) as writer:
        extends = (
            writer.check_path().attributes.get("extends", False) if writer.holds_work else True
        )
        with load(path) as earlier:
            plan = _longer(earlier, episodes, steps)
            if (edited := edited_part(earlier)) and not force:
                raise _splicing(edited, path)
            is_current = earlier.format_version == FORMAT_VERSION and not edited
            same = writer.holds_work and is_current and _has_length(earlier, plan)
            written = journal_path(path).stat().st_size if same else 0
            check_room(path, [estimate_needs(plan, threads)], written)
            if not same:
                warn_of_other_versions(earlier)
                entries = _then_closing(carried_over(earlier, plan, not edited), earlier)
                seconds, facts = earlier.seconds, _facts(plan, threads)
                writer.create(
                    plan, entries, replaces=True, extends=extends, seconds=seconds, **facts
                )
        return _run_to_end(writer, plan, threads, progress)


def _splicing(edited: str, path: Path) -> ValueError:
    error = ValueError(f"{edited} has changed since {path} was made")
    error.add_note("add --force to go on all the same, or begin a new run from it with --init")
    return error


def _facts(plan: Plan, threads: int) -> dict[str, Any]:
    return {"fingerprints": fingerprints(plan), "baselines": baselines(plan, threads)}


def _then_closing(entries: Iterable[Entry], run: Run) -> Iterator[Entry]:
    """The file that the entries come from may be the next to be replaced."""
    with run:
        yield from entries


def _longer(run: Run, episodes: int | None, steps: int | None) -> Plan:
    """Return a run's plan with any new length, which may not undo work."""
    if episodes is None and steps is None:
        return run.plan
    plan = run.plan.lasting(episodes, steps)
    done = run.done(plan.unit).max()
    # A seed's last episode may have taken it past the steps that were planned.
    if plan.length < (min(done, run.plan.length) if plan.unit == run.plan.unit else done):
        total = f"{plan.unit}s={plan.length} is the total for each seed"
        raise ValueError(f"{total}, and {run.path} already has {done}")
    return plan


def _has_length(run: Run, plan: Plan) -> bool:
    return (run.plan.length, run.plan.unit) == (plan.length, plan.unit)


def _run_to_end(writer: RunWriter, plan: Plan, threads: int, progress: bool) -> Run:
    loop = Rollout(plan.sim, plan.learner).loop
    with progress_bar(plan.length * plan.seeds, progress, plan.unit) as advance:
        writer.start(plan, advance)
        run_jobs(seed_jobs(writer, loop), threads)
    seconds, run = writer.seconds, load(writer.path)
    run.seconds = seconds  # The file's own cannot count the writing of the file.
    return run


def _fresh_path(plan: Plan) -> Path:
    folder = Path("runs")
    folder.mkdir(exist_ok=True)
    stamp = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
    return folder / f"{plan.sim.name}-{plan.learner.name}-{stamp}.h5"
