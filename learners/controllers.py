"""Classical signal controllers. They run through the same loop as learners, and learn nothing."""

import json
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, PrivateAttr

from fastcritic.kernels import ControllerState, Spaces, Timings
from fastcritic.kernels.compiler.jit import Array
from fastcritic.kernels.traffic import controllers as rules
from fastcritic.learners.base import Learner

_Seconds = Annotated[int, Field(ge=0, le=100_000)]
_FromJson = BeforeValidator(lambda value: json.loads(value) if isinstance(value, str) else value)

_RULE_CONSTANTS = "hold", "max_green", "threshold", "weight"
_HOLDS = 0, 10, 15, 20, 25, 30, 40
_INTERVALS = 1, 2, 3, 5, 10


class Controller(Learner):
    """A rule for choosing phases. `evaluate` tunes whichever settings in `grid` were not given."""

    sim_settings: ClassVar[Mapping[str, Any]] = {"view": "phases"}
    _schedule: tuple[list[Any], ...] = PrivateAttr(())

    @property
    @abstractmethod
    def rule(self) -> int:
        """The kernel's name for it."""

    @property
    def metrics(self) -> Mapping[str, type]:
        return {}

    @property
    def view(self) -> str:
        return self.sim_settings["view"]

    def fitted(self, sim: Any) -> Self:
        """Return it with the phases and any schedule of a road network's signals."""
        fitted, timings = self.model_copy(), sim.signalling.timings
        fitted._schedule = tuple(own.tolist() for own in (timings.phases, *self.schedule(timings)))
        return fitted

    def build(
        self, spaces: Spaces, saved: Mapping[str, Array] | None = None, seed: int = 0
    ) -> ControllerState:
        """Until it is `fitted`, it takes every signal to have a phase for each choice."""
        if self.rule == rules.FOLLOW_PLAN and not self._schedule:
            raise ValueError(f"{self.name} is timed for one network: run it with `evaluate`")
        schedule = self._schedule or ([spaces.choices] * spaces.agents, [[]], [])
        phases, ends, offsets = (np.array(own, np.int64) for own in schedule)
        constants = (float(getattr(self, name, 0)) for name in _RULE_CONSTANTS)
        return ControllerState(self.rule, phases, ends, offsets, *constants)

    def save(self, state: ControllerState) -> dict[str, Array]:
        return {}

    def schedule(self, timings: Timings) -> tuple[Array, Array]:
        """Return when each phase ends within the cycle, and when each cycle starts."""
        return np.zeros_like(timings.plan, np.int64), timings.offsets


class TimedController(Controller):
    """Runs the phases in order with fixed greens, timed to the second."""

    sim_settings: ClassVar[Mapping[str, Any]] = {"view": "clock", "interval": 1}
    rule: ClassVar[int] = rules.FOLLOW_PLAN

    @abstractmethod
    def green_times(self, timings: Timings) -> Array:
        """Return the seconds of green, shaped (signals, most phases). 0 skips an optional phase."""

    def schedule(self, timings: Timings) -> tuple[Array, Array]:
        """Greens that would break `max_red` shrink in proportion, so the signal never steps in."""
        greens = self.green_times(timings)
        shown = timings.has_phase & ~(timings.optional & (greens == 0))
        clearance = _changes_into(timings, shown)
        least = np.maximum(np.ceil((timings.min_green + clearance).astype(np.float32)), 1)
        extra = np.maximum(np.ceil(np.round(greens) + clearance) - least, 0) * shown
        others = _others(extra) * shown
        slack = timings.max_red[:, None] - timings.approach - _others(timings.hold * shown)
        fitting = np.where(others > 0, slack / np.maximum(others, 1), 1).min(axis=1, keepdims=True)
        stages = (least + np.floor(extra * fitting.clip(0, 1))) * shown
        return stages.cumsum(axis=1).astype(np.int64), timings.offsets


def _others(values: Array) -> Array:
    """Return, for each phase, the sum over its signal's other phases."""
    return values.sum(axis=1, keepdims=True) - values


def _changes_into(timings: Timings, shown: Array) -> Array:
    """Return the seconds of the change to each phase that is shown, from the one before it."""
    phases = np.arange(shown.shape[1])
    latest = np.maximum.accumulate(np.where(shown, phases, -1), axis=1)
    before = np.roll(latest, 1, axis=1)
    before = np.where(before < 0, latest[:, -1:], before)
    return timings.changes[np.arange(len(shown))[:, None], before, phases] * shown


class OwnPlan(TimedController):
    """The scenario's own programme."""

    name = "plan"
    sim_settings: ClassVar[Mapping[str, Any]] = {"view": "programme", "interval": 1}

    def green_times(self, timings: Timings) -> Array:
        for junction, greens in zip(timings.names, timings.plan, strict=True):
            if np.isnan(greens[0]):
                raise ValueError(f"junctions.{junction} has no plan")
        return np.nan_to_num(timings.plan)


class SumoActuated(OwnPlan):
    """The scenario's own programme, with SUMO's gap-based actuation. It needs `--engine sumo`."""

    name = "sumo-actuated"

    min_green: float = Field(default=5, ge=1, le=3600)
    """For phases that give no `minDur`."""
    max_green: float = Field(default=50, ge=1, le=3600)
    """For phases that give no `maxDur`."""
    max_gap: float = Field(default=3, gt=0, le=3600)
    """A green ends when its vehicles are this many seconds apart."""


class FixedTime(TimedController):
    """The same green for every phase that is needed."""

    name = "fixed-time"
    grid: ClassVar[Mapping[str, Sequence[Any]]] = {"green": [*range(6, 40, 2), 45, 50, 60]}

    green: int = Field(default=20, ge=1, le=3600)
    """Seconds of green."""

    def green_times(self, timings: Timings) -> Array:
        return np.where(timings.optional, 0, self.green)


class Webster(TimedController):
    """Webster's (1958) cycle and splits, from the scenario's demand."""

    name = "webster"
    grid: ClassVar[Mapping[str, Sequence[Any]]] = {"peak_weight": [n / 10 for n in range(11)]}

    peak_weight: float = Field(default=1.0, ge=0, le=1)
    """Design for the mean flow at 0, and for the peak at 1."""

    def green_times(self, timings: Timings) -> Array:
        loads = timings.mean_loads + self.peak_weight * (timings.peak_loads - timings.mean_loads)
        load = loads.sum(axis=1)
        shown = timings.has_phase & ~timings.optional
        lost = _changes_into(timings, shown).sum(axis=1) + shown.sum(axis=1) * timings.startup
        cycle = (1.5 * lost + 5) / np.maximum(1 - load, 1e-3)
        cycle = np.minimum(cycle, timings.max_red + timings.min_green[:, 0])
        splits = loads / np.maximum(load, 1e-9)[:, None]
        return (splits * (cycle - lost)[:, None] + timings.startup[:, None]) * ~timings.optional


class GeneticPlan(TimedController):
    """The greens and offsets that a genetic algorithm finds."""

    name = "ga"

    population: int = Field(default=32, ge=4, le=10_000)
    """Plans in each generation."""
    generations: int = Field(default=20, ge=0, le=100_000)
    """Generations after the first."""
    greens: Annotated[tuple[tuple[_Seconds, ...], ...], _FromJson] = ()
    """Each signal's greens, such as [[30, 15]]. Unless given, they are searched for."""
    offsets: Annotated[tuple[_Seconds, ...], _FromJson] = ()
    """When each signal's cycle starts. Unless given, they are searched for with the greens."""

    def green_times(self, timings: Timings) -> Array:
        if [len(row) for row in self.greens] != timings.phases.tolist():
            raise ValueError("ga greens should have a row for each signal, and one for each phase")
        width = timings.plan.shape[1]
        return np.array([row + (0,) * (width - len(row)) for row in self.greens])

    def schedule(self, timings: Timings) -> tuple[Array, Array]:
        if len(self.offsets) not in (0, len(timings.phases)):
            raise ValueError("ga offsets should have one for each signal")
        ends, offsets = super().schedule(timings)
        return ends, np.array(self.offsets, np.int64) if self.offsets else offsets


class ResponsiveController(Controller):
    """Chooses a phase from what the detectors read."""

    grid: ClassVar[Mapping[str, Sequence[Any]]] = {
        "hold": _HOLDS,
        "weight": [0, 1],
        "sim.near": [5, 10, 20],
        "sim.interval": _INTERVALS,
    }

    hold: float = Field(default=0, ge=0, le=3600)
    """Keep each green for at least this many seconds."""
    weight: float = Field(default=0, ge=0, le=1e3)
    """In a queue, each near, moving vehicle counts as this many stopped ones."""


class LongestQueue(ResponsiveController):
    """Serves the phase with the longest queue."""

    name = "longest-queue"

    per: Literal["lane", "phase"] = "lane"
    """Compare each phase's longest lane, or all of its stopped vehicles."""

    @property
    def rule(self) -> int:
        return rules.LONGEST_QUEUE if self.per == "lane" else rules.MOST_STOPPED


class MaxPressure(ResponsiveController):
    """Serves the phase whose queues most exceed those of the roads ahead (Varaiya, 2013)."""

    name = "max-pressure"
    rule: ClassVar[int] = rules.MAX_PRESSURE


class AdvancedMaxPressure(MaxPressure):
    """Max pressure that keeps a green for the vehicles about to use it (Zhang et al., 2022)."""

    name = "advanced-max-pressure"
    rule: ClassVar[int] = rules.ADVANCED_MAX_PRESSURE
    grid: ClassVar[Mapping[str, Sequence[Any]]] = {
        "hold": _HOLDS[:3],
        "weight": [1, 2, 4, 8, 16, 32, 64],
        "sim.near": [2, 3, 5, 10, 15],
        "sim.interval": _INTERVALS,
    }

    weight: float = Field(default=1, ge=0, le=1e3)
    """Each near, moving vehicle on green counts as this many stopped ones."""


class Actuated(ResponsiveController):
    """Keeps a green until its traffic thins out, then serves a phase that is waiting."""

    name = "actuated"
    grid: ClassVar[Mapping[str, Sequence[Any]]] = {
        "threshold": [0.5, 1, 1.5, 2, 2.5, 3, 4],
        "max_green": [40, 60, 120],
        "sim.near": [3, 4, 5, 7],
        "weight": [0, 1],
        "next": ["queue", "claim"],
        "sim.interval": _INTERVALS,
    }

    threshold: float = Field(default=1, ge=0, le=1e3)
    """Keep the green while at least this many vehicles are near its stop lines."""
    max_green: float = Field(default=60, ge=0, le=3600)
    """End it after this many seconds, if another phase has a queue."""
    next: Literal["queue", "claim"] = "queue"
    """Then serve the longest queue, or the phase that a learner would be offered."""

    @property
    def rule(self) -> int:
        return rules.ACTUATED if self.next == "queue" else rules.ACTUATED_BY_CLAIM

    @property
    def view(self) -> str:
        return "phases" if self.next == "queue" else "detailed"
