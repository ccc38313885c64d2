"""A network lane by lane and its trips vehicle by vehicle, as importers describe them.

Lengths are in metres, times in seconds and speeds in metres a second. Lanes, links, vehicles and
the rows of the trips are named by their places in their lists.
"""

from collections.abc import Container, Iterable
from typing import Annotated

from pydantic import Field

from fastcritic.sims.traffic.roads.elements import LONGEST_RUN, Element

Index = Annotated[int, Field(ge=0)]
Measure = Annotated[float, Field(ge=0, le=1e6)]
Positive = Annotated[float, Field(gt=0, le=1e6)]


class Lane(Element):
    """A road's are listed from its kerb."""

    road: str
    length: Measure
    speed: Positive
    bars: list[str] = []
    """The categories of vehicle that may not use it."""
    overtakes: bool = False
    """Whether a quicker vehicle can get past a slower one."""


class Link(Element):
    """The way from one lane to some lanes of a next road."""

    lane: Index
    onto: list[Index] = Field(min_length=1)
    length: Measure
    speed: Positive
    bars: list[str] = []
    approach: Measure | None = None
    """The speed to which drivers slow where they give way, whether or not anyone comes."""
    waits_at: Measure = 0
    """How far into the junction they drive before they give way."""
    yields: list[Index] = []
    """The links that they give way to. Of two that name each other, the first to come goes."""
    crosses: list[Index] = []
    """The links that a vehicle blocks if it stands on this one."""
    keeps_clear: bool = True
    """Whether drivers stay out of the junction while a standing queue leaves no room beyond it."""


class Vehicle(Element):
    category: str = ""
    spacing: Positive = 7.5
    """What it takes up in a queue."""
    headway: Measure = 1
    """How long after the one ahead it follows, a `spacing` behind."""
    top_speed: Positive = 55
    shortfall: Measure = 0
    """How far below the speed that its driver wants it stays."""
    acceleration: Positive = 2.6
    braking: Positive = 4.5
    standing_pace: Positive = 2
    """The speed at which it crosses a line that it stood at."""
    caution: float = Field(default=0, ge=-60, le=60)
    """It stops for an amber unless it is this much too close to brake."""
    entry_headway: Measure = 0
    """How soon it can enter the network behind another, in one lane."""


class Stop(Element):
    trip: Index
    place: Index
    """On which road of its route."""
    seconds: float = Field(ge=0, le=LONGEST_RUN)
    parks: bool = False


class Detail(Element):
    lanes: list[Lane]
    links: list[Link]
    margin: float = Field(default=1, ge=-60, le=60)
    """The time that drivers who give way leave to spare."""
    merging: Measure = 0
    """And how much more where they join their rival's lane."""
    spread: float = Field(default=0, ge=0, le=1)
    """Drivers' headways differ from their vehicle's by up to this share."""
    vehicles: list[Vehicle] = Field(default=[Vehicle()], min_length=1)
    vehicle: list[Index] = []
    speed_factor: list[Positive] = []
    held: list[Measure] = []
    entry_speed: list[Measure] = []
    start: list[Measure] = []
    finish: list[Measure] = []
    """Each of these six is empty, or has a value for each row of the trips: its vehicle (the
    first), its factor of the speed limits (1), how long something outside the network holds it up
    (0), its first speed (0), how far along its first road it starts (0), and how far short of the
    end of its last it finishes (0)."""
    stops: list[Stop] = []

    def check(self, roads: Container[str], trips: int | None) -> None:
        if trips is None:
            raise ValueError("detail: it needs trips")
        ends = self.held, self.entry_speed, self.start, self.finish
        columns = self.vehicle, self.speed_factor, *ends
        if {len(column) for column in columns} - {0, trips}:
            raise ValueError(f"detail: each of its columns needs a value for all {trips} trips")
        if strays := [lane.road for lane in self.lanes if lane.road not in roads]:
            raise ValueError(f"detail: there is no road {strays[0]!r}")
        links = self.links
        _within("lane", len(self.lanes), (n for link in links for n in (link.lane, *link.onto)))
        _within("link", len(links), (n for link in links for n in link.yields + link.crosses))
        _within("vehicle", len(self.vehicles), self.vehicle)
        _within("trip", trips, (stop.trip for stop in self.stops))


def _within(kind: str, count: int, numbers: Iterable[int]) -> None:
    if (highest := max(numbers, default=-1)) >= count:
        raise ValueError(f"detail: there is no {kind} {highest}")
