"""Judging a study's arms: from each seed's scores to the rows of the report."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from fastcritic.core.plan import Plan
from fastcritic.core.reports import score_key
from fastcritic.core.rollout import score_dtype
from fastcritic.kernels.compiler.jit import Array
from fastcritic.storage.format import DIVERGED
from fastcritic.storage.run import Run, load
from fastcritic.studies.arms import Arm, Task
from fastcritic.studies.controller_scores import read_scores
from fastcritic.support.intervals import (
    Estimate,
    bootstrapped,
    interquartile_mean,
    paired_mean,
    proportion,
)

Item = TypeVar("Item")

_LEVEL = 0.05
# A median that is one of the values, so that "never" is not averaged with a number.
_upper_median = partial(np.quantile, q=0.5, method="higher")


class Outcome(NamedTuple):
    """What an arm's seeds scored."""

    arm: Arm
    path: Path
    final: dict[str, Array]
    """Each metric, shaped (seed,)."""
    sizes: dict[str, Array]
    """Such as the number of `rules`, shaped (seed,)."""
    diverged: Array
    solved_after: Array | None
    """The episodes or steps before each seed's first evaluation on target, or 1 more than all."""
    worst: float
    """The worst score in any evaluation, times the task's sign."""


@dataclasses.dataclass(frozen=True)
class Row:
    """An arm's statistics. Those that do not apply are None."""

    outcome: Outcome
    iqm: Estimate | None
    success: Estimate | None
    to_solve: Estimate | None
    """In the plan's unit. Above its length, it stands for never."""
    difference: Estimate | None
    """The mean of each seed's score less the baseline's on that seed."""
    p_value: float | None
    verdict: str
    """`baseline`, or against that: `better`, `worse` or `unclear`."""

    @property
    def arm(self) -> Arm:
        return self.outcome.arm

    @property
    def merit(self) -> float:
        """Higher is better."""
        return self.arm.task.sign * self.iqm.value if self.iqm else -np.inf


def load_unchanged(path: Path, plan: Plan) -> Run:
    """Open an arm's run, unless someone has extended it or put another in its place."""
    run = load(path)
    if (run.seeds, run.plan.length, run.plan.unit) != (plan.seed_numbers, plan.length, plan.unit):
        run.close()
        raise ValueError(f"{path} was changed outside its study; move it away")
    return run


def read_outcome(arm: Arm, runs: Path) -> Outcome:
    plan, task, path, solved_after = arm.plan, arm.task, runs / arm.file_name, None
    sizes = {}
    if arm.learns:
        with load_unchanged(path, plan) as run:
            judged = run.last if task.by_last_policy else run
            final, sizes, diverged = judged.final, judged.sizes, np.equal(run.status, DIVERGED)
            curves = task.sign * run.evaluations[task.metric]
        if task.target is not None and plan.evaluation_points:
            solved, points = curves >= task.sign * task.target, np.array(plan.evaluation_points)
            solved_after = np.where(solved, points, plan.length + 1).min(axis=1)
    else:
        entries = [run for run in read_scores(path)["runs"] if run["seed"] in plan.seed_numbers]
        names = score_dtype(plan.sim).names or ()
        final = {n: np.array([entry[score_key(n)] for entry in entries], float) for n in names}
        diverged, curves = np.array([e["status"] == DIVERGED for e in entries]), np.zeros(0)
    scores = np.append(curves, task.sign * final[task.metric])
    worst = scores[np.isfinite(scores)].min(initial=np.inf)
    return Outcome(arm, path, final, sizes, diverged, solved_after, worst)


def summarise(outcomes: Sequence[Outcome], baseline: str | None) -> list[Row]:
    """Return a row for each outcome, task by task, each compared with its task's baseline."""
    rows = []
    for task, group in by_task(outcomes, lambda outcome: outcome.arm).items():
        worst = task.sign * min(outcome.worst for outcome in group)
        chosen = _baseline([outcome.arm for outcome in group], baseline)
        reference = next(outcome for outcome in group if outcome.arm is chosen)
        rows += [_row(outcome, reference, worst, len(group) - 1) for outcome in group]
    return rows


def contenders(
    arms: Sequence[Arm], baseline: str | None, merit: Callable[[Arm], float]
) -> list[Arm]:
    """Return the arms to score again on fresh seeds, since picking the best flatters it.

    For each task with a choice, they are the baseline, the best arm, and the best of each method
    that had several settings.
    """
    chosen: list[Arm] = []
    for group in by_task(arms, lambda arm: arm).values():
        if len(group) > 1:
            methods = [[c for c in group if c.method == m] for m in {c.method: 0 for c in group}]
            fields = [group, *(settings for settings in methods if len(settings) > 1)]
            winners = [max(field, key=merit) for field in fields]
            chosen += dict.fromkeys([_baseline(group, baseline), *winners])
    return chosen


def by_task(items: Iterable[Item], arm_of: Callable[[Item], Arm]) -> dict[Task, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[arm_of(item).task].append(item)
    return groups


def _baseline(arms: Sequence[Arm], name: str | None) -> Arm:
    """Return the first arm that goes by this name, or else the first of all."""
    wanted = (name or "").lower()
    named = (c for c in arms if wanted in map(str.lower, (c.label, c.method, c.setting)))
    return next(named, arms[0]) if wanted else arms[0]


def _row(outcome: Outcome, reference: Outcome, worst: float, comparisons: int) -> Row:
    """A seed with no score counts as the `worst`, since leaving it out would reward diverging."""
    task = outcome.arm.task
    raw = outcome.final[task.metric]
    scores, references = (
        np.where(np.isfinite(values), values, worst)
        for values in (raw, reference.final[task.metric])
    )
    iqm = bootstrapped(scores, interquartile_mean) if np.isfinite(raw).any() else None
    success = solving = difference = p_value = None
    if task.target is not None:
        success = proportion(task.sign * raw >= task.sign * task.target)
    if outcome.solved_after is not None:
        solving = bootstrapped(outcome.solved_after, _upper_median)
    verdict = "baseline" if outcome is reference else "unclear"
    if outcome is not reference and np.isfinite(worst):
        difference, p_value = paired_mean(scores - references)
        if p_value * comparisons < _LEVEL:  # Bonferroni's correction.
            verdict = "better" if task.sign * difference.value > 0 else "worse"
    return Row(outcome, iqm, success, solving, difference, p_value, verdict)
