"""From a trained run to a fuzzy run with a few linear rules."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, cast

from pydantic import BaseModel, Field

from fastcritic.core.plan import Plan, make_plan
from fastcritic.core.rollout import Rollout, Stream, seed_rngs
from fastcritic.core.scoring import OwnEngine, Saved, ranking_metric
from fastcritic.distilling.school import School, Tutor
from fastcritic.distilling.search import Search
from fastcritic.learners import FuzzyActorCritic
from fastcritic.learners.ranges import RANGES, ranges_of
from fastcritic.registry import make_learner
from fastcritic.runs.training import run_plan
from fastcritic.sims import Simulator
from fastcritic.storage.checkpoints import Position, checkpoint_tables
from fastcritic.storage.format import DIVERGED, UNFINISHED
from fastcritic.storage.parts import Entry
from fastcritic.storage.run import Run, as_run
from fastcritic.support.checks import check_output, validated
from fastcritic.support.progress import progress_bar
from fastcritic.support.workers import Job, hearing_sigterm, run_jobs, thread_count

_MOST_RULES = 64

# So few rules make a rough critic, and an actor that trusts it unlearns. With a λ of 1, the critic
# is only a baseline for whole returns. Shapes, which would follow the critic, stay as they are.
_SETTINGS: dict[str, Any] = {
    "linear": True,
    "running_scales": True,
    "traced_actor": True,
    "min_firing": 1e-8,
    "critic_rate": 0.01,
    "trace_decay": 1.0,
    "locality": 0.9,
    "noise_memory": 0.0,
    "excess_penalty": 0.0,
    "idle_use": 0.0,
    "coverage": 0.0,
    "strained_coverage": 0.0,
    "merge_distance": 0.0,
    "centre_rate": 0.0,
    "width_rate": 0.0,
    "episode_steps": 1000,
    "fade_power": 1.5,
    "rate_half_life": 1000.0,
    "critic_end": 0.3,
    "actor_end": 0.03,
    "noise_end": 1.0,
}
_FOR_CHOICES = {"actor_rate": 0.05, "noise": 1.0}
_FOR_AMOUNTS = {"actor_rate": 0.003, "noise": 0.15}


class _Request(BaseModel):
    rules: Annotated[int, Field(ge=1, le=1024)]
    tolerance: Annotated[float, Field(ge=0, le=1)]


def distil(
    run: Run | str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    rules: int | None = None,
    tolerance: float = 0.003,
    force: bool = False,
    threads: int | None = None,
    progress: bool = False,
) -> Run:
    """Turn each seed's policy into the fewest linear fuzzy rules that score as well, and save them.

    There are at most `rules`, or 64. They may fall short by `tolerance`, a share of the score. The
    result is a fuzzy run whose few episodes taught only its critic, and which `resume` carries on.
    """
    given = {"rules": _MOST_RULES if rules is None else rules, "tolerance": tolerance}
    request, source, threads = validated(_Request, given), as_run(run), thread_count(threads)
    if out is not None:
        check_output(Path(out), force)
    if UNFINISHED in source.status:
        raise ValueError(f"{source.path} is unfinished; resume it first")
    if not source.usable_seeds:
        raise ValueError(f"{source.path} has no policy to distil: each seed diverged")
    plan = _plan(source, request.rules, threads)
    with hearing_sigterm():
        states = _search(source, cast(FuzzyActorCritic, plan.learner), request, threads, progress)
    starts = _first_checkpoints(plan, states)
    return run_plan(plan, out, starts, force=force, threads=threads, progress=progress)


def _learner(sim: Simulator, rules: int) -> FuzzyActorCritic:
    settings = _SETTINGS | (_FOR_CHOICES if sim.spaces.choices else _FOR_AMOUNTS)
    settings |= {"rules": (), "max_rules": rules, "critic_episodes": sim.final_episodes}
    return cast(FuzzyActorCritic, make_learner("fuzzy", settings, sim=sim))


def _plan(source: Run, rules: int, threads: int) -> Plan:
    """Plan a run that is scored on the same final episodes as its teacher."""
    old = source.plan
    learner, metric = _learner(old.sim, rules), ranking_metric(old.sim)
    plan = make_plan(
        old.sim,
        learner,
        episodes=learner.critic_episodes,
        seed=old.seed,
        seeds=old.seeds,
        record=None,
        eval_every=None,
        final_episodes=old.final_episodes,
        init=str(source.path),
    )
    # The task may have been edited since the teacher's own scores were taken.
    seeds, engine = source.usable_seeds, OwnEngine(old.sim, old.learner)
    scores = engine.score(seeds, map(source.state, seeds), old.final_episodes, threads)
    taught = {seed: float(score.means[metric]) for seed, score in zip(seeds, scores, strict=True)}
    return plan.model_copy(update={"teacher_scores": tuple(map(taught.get, source.seeds))})


def _search(
    source: Run, learner: FuzzyActorCritic, request: _Request, threads: int, progress: bool
) -> dict[int, Saved]:
    sim, tutor = source.plan.sim, Tutor(teacher=source.plan.learner, pupil=learner)
    loop, states = Rollout(sim, tutor).loop, dict[int, Saved]()

    with progress_bar(len(source.usable_seeds), progress, "seed") as advance:

        def job(seed: int) -> Job:
            school = School(sim, tutor, source.state(seed), seed, loop)
            search = Search(school, learner, sim.spaces, request.tolerance, seed)
            states[seed] = yield from search.run(request.rules)
            advance(1)

        run_jobs(map(job, source.usable_seeds), threads)
    return states


def _first_checkpoints(plan: Plan, states: dict[int, Saved]) -> Iterator[Entry]:
    """A seed whose teacher diverged has no rules, and keeps that status."""
    empty = plan.learner.save(plan.learner.build(plan.sim.spaces))
    for slot, seed in enumerate(plan.seed_numbers):
        ours = {"rngs": seed_rngs(seed, Stream.TRAINING), RANGES: ranges_of(plan.sim.spaces)}
        state = {**states.get(seed, empty), **ours}
        status = UNFINISHED if seed in states else DIVERGED
        yield Entry(slot, checkpoint_tables(Position(state), status))
