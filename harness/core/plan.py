"""Everything that decides a training run's results."""

import json
import math
import re
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from fastcritic import kernels
from fastcritic.learners import Learner
from fastcritic.plugins.classes import describe, is_plugin
from fastcritic.registry import restore
from fastcritic.sims import Simulator
from fastcritic.support.checks import validated

Count = Annotated[int, Field(ge=1, lt=2**31)]
Steps = Annotated[int, Field(ge=1, lt=2**50)]
Interval = Annotated[int, Field(ge=0, lt=2**50)]
Seed = Annotated[int, Field(ge=0, lt=2**62)]
SeedCount = Annotated[int, Field(ge=1, le=10**6)]
Unit = Literal["episode", "step"]

_DEFAULT_RECORDED_EPISODES, _DEFAULT_RECORDED_SEEDS = 100, 4
_DEFAULT_RECORDED_BYTES = 25 * 10**6
"""For each seed. One episode of a city can be larger, and then none is recorded."""
_FINAL_EPISODES_IN_ALL, _LEAST_FINAL_EPISODES = 100_000, 10
_DEFAULT_EVALUATIONS = 100
# By default, training gets at least this many episodes for each one of periodic evaluation.
_TRAINING_PER_EVALUATION = 20
# The same in steps, which is lower as it takes each evaluation to last until its time limit.
_TRAINING_PER_EVALUATED_STEP = 10


class Plan(BaseModel):
    """What is trained, on which seeds, and what is logged."""

    model_config = ConfigDict(frozen=True)

    sim: Simulator
    learner: Learner
    episodes: Count | None
    """Each seed's length, unless that is in `steps`."""
    steps: Steps | None = None
    """Each seed stops at the end of the episode in which it reaches this many."""
    seed: Seed
    """The first seed."""
    seeds: SeedCount
    """How many consecutive seeds."""
    record_every: Interval
    """Every step of episodes N, 2N, ... is recorded, counting from 1. 0 records none."""
    recorded_seeds: Annotated[int, Field(ge=0)]
    """Only this many of the first seeds record."""
    record_by_default: bool = False
    """Whether `record_every` follows from the number of episodes and their size."""
    eval_every: Interval
    """The greedy policy is scored after N, 2N, ... of `eval_unit`. 0 scores only the final one."""
    eval_unit: Unit = "episode"
    evaluated: int = Field(default=0, exclude=True, repr=False)
    """How many evaluations a saved run holds. With two units, nothing says so beforehand."""
    final_episodes: Count
    """The final policy is scored on this many episodes."""
    init: str | None = None
    """The run that the learners started from."""
    teacher_scores: tuple[float | None, ...] = Field(
        default=(), exclude_if=lambda scores: not scores
    )
    """If they were distilled from it, each of its seeds' final scores."""

    @model_validator(mode="after")
    def _check_length(self) -> Self:
        if (self.episodes is None) == (self.steps is None):
            raise ValueError("give the length either in episodes or in steps")
        return self

    @property
    def unit(self) -> Unit:
        """What `length` counts."""
        return "step" if self.steps else "episode"

    @property
    def length(self) -> int:
        """How long each seed trains."""
        return self.steps or self.episodes or 0

    @property
    def usual_episodes(self) -> int:
        """How many each seed trains on, if they last until their time limit."""
        return self.episodes or math.ceil(self.length / self.sim.usual_steps)

    @property
    def seed_numbers(self) -> range:
        return range(self.seed, self.seed + self.seeds)

    @property
    def evaluation_points(self) -> range:
        """After how many of `eval_unit` each periodic evaluation comes, at an episode's end."""
        end = self.length if self.eval_unit == self.unit else self.evaluated * self.eval_every
        every = self.eval_every or end + 1
        return range(every, end + 1, every)

    @property
    def own_modules(self) -> set[str]:
        """The modules that define the user's own simulator and learner."""
        return {type(part).__module__ for part in (self.sim, self.learner) if is_plugin(part)}

    @property
    def trajectory_bytes(self) -> int:
        """The size of one recorded episode that lasts until its time limit."""
        row = kernels.step_dtype(kernels.new_exchange(self.sim.spaces))
        return self.sim.usual_steps * sum(row[field].itemsize for field in row.names or ())

    def lasting(self, episodes: int | None = None, steps: int | None = None) -> Self:
        """Return the plan with another length. Recording by default thins out to suit it."""
        plan = validated(type(self), dict(self) | {"episodes": episodes, "steps": steps})
        if not self.record_by_default:
            return plan
        affordable = _DEFAULT_RECORDED_BYTES // plan.trajectory_bytes
        spread = plan.usual_episodes // _DEFAULT_RECORDED_EPISODES
        every = max(spread, math.ceil(plan.usual_episodes / affordable)) if affordable else 0
        return plan.model_copy(update={"record_every": every})

    def to_json(self) -> str:
        """Spell out every setting, so that later defaults cannot change what the run means."""
        parts = {"sim": describe(self.sim), "learner": describe(self.learner)}
        return json.dumps(parts | self.model_dump(exclude=set(parts)))

    @classmethod
    def from_json(cls, text: str) -> Self:
        """The names in the text import no module and open no file."""
        values: dict[str, Any] = json.loads(text)
        for role in "sim", "learner":
            values[role] = restore(role, values[role])
        # Settings newer than the run count as given too, or a task's defaults would change them.
        values["learner"] = values["learner"].model_copy(update=dict(values["learner"]))
        return validated(cls, values)


def make_plan(
    sim: Simulator,
    learner: Learner,
    *,
    episodes: int | None,
    steps: int | None = None,
    seed: int,
    seeds: int,
    record: str | None,
    eval_every: int | None,
    eval_unit: Unit = "episode",
    final_episodes: int | None,
    init: str | None = None,
) -> Plan:
    """Check the arguments of `train`, then fill in the defaults that depend on them."""
    if episodes is None and steps is None:
        episodes, steps = default_length(sim, learner.name)
    given = {
        "sim": sim,
        "learner": learner,
        "episodes": episodes,
        "steps": steps,
        "seed": seed,
        "seeds": seeds,
        "record_every": _record_interval(record or "none"),
        "recorded_seeds": seeds,
        "record_by_default": record is None,
        "eval_every": eval_every or 0,
        "eval_unit": eval_unit,
        "final_episodes": sim.final_episodes if final_episodes is None else final_episodes,
        "init": init,
    }
    plan = validated(Plan, given)
    defaults: dict[str, Any] = {}
    if record is None:
        defaults["recorded_seeds"] = min(plan.seeds, _DEFAULT_RECORDED_SEEDS)
    if final_episodes is None:
        defaults["final_episodes"] = default_final_episodes(sim, plan.seeds)
    if eval_every is None:
        share = (
            _TRAINING_PER_EVALUATED_STEP * sim.usual_steps if steps else _TRAINING_PER_EVALUATION
        )
        every = max(plan.length // _DEFAULT_EVALUATIONS, share * sim.periodic_episodes)
        defaults |= {"eval_every": every, "eval_unit": plan.unit}
    return plan.model_copy(update=defaults).lasting(plan.episodes, plan.steps)


def default_length(sim: Simulator, learner: str) -> tuple[int | None, int | None]:
    """Return either episodes or steps. A class's own default wins over any that it inherits."""
    methods = {"default_episodes", "default_steps"}
    nearest = next(vars(kind) for kind in type(sim).__mro__ if methods & vars(kind).keys())
    steps = sim.default_steps(learner) if "default_steps" in nearest else None
    return (sim.default_episodes(learner), None) if steps is None else (None, steps)


def default_final_episodes(sim: Simulator, seeds: int) -> int:
    """Return how many episodes score each seed. Thousands of seeds average their noise out."""
    share = _FINAL_EPISODES_IN_ALL // seeds
    return min(sim.final_episodes, max(share, _LEAST_FINAL_EPISODES))


def _record_interval(record: str) -> int:
    if every := re.fullmatch(r"every:([1-9][0-9]*)", record):
        return int(every[1])
    if record not in ("none", "all"):
        raise ValueError(f"record={record!r}: should be none, all or every:N, with N at least 1")
    return int(record == "all")
