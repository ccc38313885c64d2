"""What a scenario says of a junction's signal. See docs/scenarios.md."""

import math
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from fastcritic.kernels.compiler.jit import Array
from fastcritic.kernels.traffic.signals import MAX_PHASES
from fastcritic.sims.traffic.roads.changes import Design, design, seconds_of
from fastcritic.sims.traffic.roads.elements import LONGEST_RUN, Element, Seconds
from fastcritic.sims.traffic.roads.safety import RIGHT_OF_WAY, SumoStage, greens

MOST_STAGES = 256
"""The most from which a signal's safety times are read."""
SHORTEST_STAGE = 0.01

_Index = Annotated[int, Field(ge=0)]
_Time = Annotated[float, Field(ge=0, le=LONGEST_RUN)]


class Timing(Element):
    clearance: Seconds = 3
    startup: Seconds = 2
    min_green: Seconds = 5
    max_red: Seconds = 120
    order: Literal["free", "cyclic"] = "free"


class Stage(Element):
    green: list[str]
    seconds: float = Field(ge=SHORTEST_STAGE, le=LONGEST_RUN)
    longest: _Time = 0
    """While vehicles keep coming, it goes on for up to this long."""
    calls: list[str] | None = None
    """The turns whose vehicles extend it; by default, the green ones."""
    next: list[_Index] = []
    """The stages that may follow it; by default, the one after it."""


class Cue(Element):
    """At this time the programme jumps to a stage, which then has so many seconds left."""

    at: _Time
    stage: _Index
    seconds: _Time


class SumoSignal(Element):
    """What SUMO shows for a junction's phases, and the programme that their safety comes from."""

    states: tuple[str, ...]
    stages: tuple[SumoStage, ...] = Field(min_length=1, max_length=MOST_STAGES)
    start: _Index | None = None
    """The stage that shows as a run begins."""
    links: list[tuple[str, str, list[_Index]]]
    """Each turn's two roads and its letters in a state."""

    def design(self, clearance: float | None = None) -> Design:
        """SUMO shows whole seconds, so a `clearance` for every change is rounded up."""
        whole = None if clearance is None else math.ceil(clearance)
        return design(self.stages, self.states, self.start, whole)

    @property
    def serves_others(self) -> bool:
        """Whether it has greens that are no turn's: crossings, or bus, tram and cycle lanes."""
        driven = {n for *_, own in self.links for n in own}
        return any(greens(state) - driven for state in self.states)

    def is_whole(self) -> bool:
        states, width = [*self.states, *(s.state for s in self.stages)], len(self.stages[0].state)
        named = [self.start or 0, *(n for stage in self.stages for n in stage.following)]
        return (
            all(len(state) == width and set(state) <= RIGHT_OF_WAY.keys() for state in states)
            and all(stage.following and 0 < stage.seconds <= LONGEST_RUN for stage in self.stages)
            and all(0 <= n < len(self.stages) for n in named)
            and all(n < width for *_, own in self.links for n in own)
        )


class PhaseTimes(NamedTuple):
    """In seconds."""

    changes: Array
    """(phases, phases): from each to each."""
    min_greens: Array
    approaches: Array
    """The longest change to each."""
    holds: Array
    """From the start of that change to the first decision that may end the phase."""

    @property
    def least_max_red(self) -> float:
        """What lets every phase have its turn."""
        if len(self.holds) == 1:
            return 0
        return float((self.holds.sum() - self.holds + self.approaches).max())


class Signal(Timing):
    """A junction without phases has none."""

    phases: list[list[str]] = Field(default=[], max_length=MAX_PHASES)
    always_green: list[str] = []
    plan: list[Seconds] = []
    programme: list[Stage] = []
    offset: int = Field(default=0, ge=0, le=LONGEST_RUN)
    cues: list[Cue] = []
    """In order of time. They take the place of `offset`."""
    max_gap: float = Field(default=3, gt=0, le=60)
    """A stage is extended while a vehicle is within this many seconds of its stop lines."""
    left_because: str = ""
    """If it has a reason, no controller may take it off its programme."""
    sumo: SumoSignal | None = None

    def fault(self) -> str | None:
        if self.plan and len(self.plan) != len(self.phases):
            return "its plan needs one green for each phase"
        if self.programme and not self.phases:
            return "it has a programme, so it needs phases"
        named = [cue.stage for cue in self.cues] + [n for s in self.programme for n in s.next]
        if max(named, default=-1) >= len(self.programme):
            return f"its programme has no stage {max(named)}"
        if self.sumo and not (len(self.sumo.states) == len(self.phases) and self.sumo.is_whole()):
            return "its SUMO states do not fit its phases, or one another"
        return None

    def times(
        self, interval: int, clearance: float | None = None, min_green: float | None = None
    ) -> PhaseTimes:
        """A `clearance` or `min_green` takes the place of the signal's own, for every phase."""
        count = len(self.phases)
        own = self.clearance if clearance is None else clearance
        changes = np.full((count, count), own, np.float32)
        min_greens = np.full(count, self.min_green if min_green is None else min_green, np.float32)
        opening = np.zeros(count, np.float32)
        if self.sumo:
            made, changes[:] = self.sumo.design(clearance), 0
            for (old, new), change in made.changes.items():
                if max(old, new) < count:
                    changes[old, new] = seconds_of(change)
            if min_green is None:
                min_greens = np.maximum(min_greens, made.min_greens[:count], dtype=np.float32)
            first, change = made.opening_among(count)
            opening[first] = seconds_of(change)
        # A green that passed no vehicle would make nonsense of the maximum red.
        min_greens = np.maximum(min_greens, np.float32(self.startup) + 1)
        in_turn = changes[np.arange(count) - 1, np.arange(count)]
        approaches = np.maximum(in_turn if self.order == "cyclic" else changes.max(axis=0), opening)
        holds = np.maximum(np.ceil((approaches + min_greens) / interval), 1) * interval
        return PhaseTimes(changes, min_greens, approaches, holds)
