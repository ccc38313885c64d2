"""What a run's report sets its policies beside: random actions, and the task's own controller."""

import math
from typing import Any

from fastcritic.core.plan import Plan
from fastcritic.core.reports import score_key
from fastcritic.core.rollout import Rollout, Stream, seed_rngs
from fastcritic.core.scoring import ranking_metric
from fastcritic.learners import Controller
from fastcritic.runs.callables import random_actions
from fastcritic.runs.evaluation import evaluate
from fastcritic.sims.base import given_settings

# Python draws each random action, so a run affords only about this many, once for all its seeds.
_RANDOM_STEPS, _MOST_RANDOM_STEPS, _MOST_RANDOM_EPISODES = 2_000, 20_000, 20
_COMPARED_SEEDS = 20


def baselines(plan: Plan, threads: int) -> dict[str, Any]:
    """Score them on the run's final episodes, by the figure that ranks policies."""
    return {"random": _random(plan), "controller": _controller(plan, threads)}


def _random(plan: Plan) -> dict[str, float] | None:
    """The run's own loop serves, with its learner's actions overwritten, so nothing is compiled."""
    if isinstance(plan.learner, Controller):
        return None
    sim, rollout = plan.sim, Rollout(plan.sim, plan.learner)
    rows = rollout.steered(
        random_actions(rollout, plan.seed),
        seed_rngs(plan.seed, Stream.FINAL_EVALUATION),
        min(sim.final_episodes, _MOST_RANDOM_EPISODES),
        enough_steps=_RANDOM_STEPS,
        most_steps=max(_MOST_RANDOM_STEPS, sim.usual_steps),
    )
    scores = rows[ranking_metric(sim)]
    if not (len(scores) and math.isfinite(scores.sum())):
        return None
    return {"mean": scores.mean(), "error": scores.std() / math.sqrt(max(len(scores) - 1, 1))}


def _controller(plan: Plan, threads: int) -> dict[str, Any] | None:
    if not (name := plan.sim.baseline):
        return None
    # The controller sees the task in its own way, and not in the learner's.
    world = {
        key: value
        for key, value in given_settings(plan.sim).items()
        if key not in plan.sim.interface
    }
    report = evaluate(
        type(plan.sim)(**world),
        controller=name,
        episodes=plan.final_episodes,
        seed=plan.seed,
        seeds=min(plan.seeds, _COMPARED_SEEDS),
        threads=threads,
    )
    key = score_key(ranking_metric(plan.sim))
    return {"name": name, "scores": [entry[key] for entry in report.runs]}
