"""Sharing out a search's work. It goes by what a step usually costs, so that it can be repeated."""

from typing import NamedTuple

from fastcritic.core.plan import Plan

AVERAGED = 8, 3, 1
"""Beside the centre of the search, each finalist is the average of this many best trials."""
FINALISTS = 1 + len(AVERAGED)

# Seconds on one core.
_SEARCH, _FINAL, _CHECK = 100, 32, 48
_TRIAL, _LONGEST_RUN = 1, 4
_LEAST_SCALE = 0.05
"""The final and the check shrink or grow with the search, down to this share."""
_LEAST_CHECK_SEEDS, _MOST_CHECK_SEEDS = 6, 100
_LEAST_TRIALS, _MOST_TRIALS, _MOST_TRIAL_SEEDS = 16, 1000, 4
_LEAST_GENERATION, _MOST_GENERATION, _GENERATIONS = 8, 32, 30


class Stage(NamedTuple):
    """How each candidate is tried."""

    length: int
    """In the unit of the plan."""
    seeds: int
    seconds: float
    """What all its seeds usually take on one core."""


class Effort(NamedTuple):
    """Many short trials, then a final among the best, then a check against the defaults."""

    trials: int
    trial: Stage
    final: Stage
    check: Stage

    @property
    def generation(self) -> int:
        """How many trials run side by side. More are less easily trapped, but take fewer steps."""
        return min(max(self.trials // _GENERATIONS, _LEAST_GENERATION), _MOST_GENERATION)

    @property
    def closing_seconds(self) -> float:
        return FINALISTS * self.final.seconds + 2 * self.check.seconds


def usual_seconds(plan: Plan) -> float:
    """Return what one seed of a plan usually takes on one core."""
    steps = plan.steps or plan.length * plan.sim.usual_steps
    return steps * plan.sim.spaces.agents * plan.sim.decision_seconds


def share_out(plan: Plan, run_seconds: float, may_shorten: bool, trials: int | None) -> Effort:
    """Fit the stages into the time, if a seed of the plan takes `run_seconds`."""

    def stage(longest: float, seconds: float, least_seeds: int, most_seeds: int) -> Stage:
        share = min(longest / run_seconds, 1) if may_shorten else 1
        length = max(int(float(f"{share * plan.length:.2g}")), 1) if share < 1 else plan.length
        each = run_seconds * length / plan.length
        seeds = min(max(round(seconds / each), least_seeds), most_seeds)
        return Stage(length, seeds, seeds * each)

    each = stage(_TRIAL, 0, 1, 1).seconds
    trials = trials or min(max(round(_SEARCH / each), _LEAST_TRIALS), _MOST_TRIALS)
    trial = stage(_TRIAL, min(_SEARCH / trials, _TRIAL), 1, _MOST_TRIAL_SEEDS)
    scale = max(trials * trial.seconds / _SEARCH, _LEAST_SCALE)
    final = stage(_LONGEST_RUN, scale * _FINAL / FINALISTS, 1, _MOST_CHECK_SEEDS // 2)
    check = stage(_LONGEST_RUN, scale * _CHECK / 2, _LEAST_CHECK_SEEDS, _MOST_CHECK_SEEDS)
    return Effort(trials, trial, final, check)
