"""What a scenario says of a junction's signal. See docs/scenarios.md."""

from typing import Literal

from pydantic import Field

from fastcritic.kernels.traffic.signals import MAX_PHASES
from fastcritic.sims.traffic.roads.elements import LONGEST_RUN, Element, Seconds, Span


class Timing(Element):
    clearance: Seconds = 3
    startup: Seconds = 2
    min_green: Seconds = 5
    max_red: Seconds = 120
    order: Literal["free", "cyclic"] = "free"


class Stage(Element):
    green: list[str]
    seconds: Span


class SumoSignal(Element):
    """What SUMO shows for a junction's phases."""

    states: list[str]
    amber: Seconds
    stranded: list[str] = []
    """Lanes with traffic that has a green in the programme, and in none of these states."""


class Signal(Timing):
    """A junction without phases has none."""

    phases: list[list[str]] = Field([], max_length=MAX_PHASES)
    always_green: list[str] = []
    plan: list[Seconds] = []
    programme: list[Stage] = []
    offset: int = Field(0, ge=0, le=LONGEST_RUN)
    sumo: SumoSignal | None = None

    def fault(self) -> str | None:
        if self.plan and len(self.plan) != len(self.phases):
            return "its plan needs one green for each phase"
        if self.programme and not self.phases:
            return "it has a programme, so it needs phases"
        if self.sumo and len(self.sumo.states) != len(self.phases):
            return "it needs one SUMO state for each phase"
        return None
