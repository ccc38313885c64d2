"""A road network and its demand, in a traffic engineer's units. See docs/scenarios.md."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import zip_longest
from typing import Annotated, Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import (
    BeforeValidator,
    Field,
    field_serializer,
    model_validator,
)

from fastcritic.kernels.compiler.jit import Array
from fastcritic.sims.traffic.roads.cached_model import CachedModel
from fastcritic.sims.traffic.roads.detail import Detail
from fastcritic.sims.traffic.roads.elements import LONGEST_RUN, Element, Span, Turn
from fastcritic.sims.traffic.roads.signal import Signal, Timing

Result = TypeVar("Result")

Share = Annotated[float, Field(ge=0, le=1)]
Rate = Annotated[float, Field(ge=0, le=100_000)]
Capacity = Annotated[float, Field(ge=100, le=4000)]
Moment = Annotated[float, Field(ge=0, le=LONGEST_RUN)]
Point = tuple[float, float]
OneOrMany = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])


class RoadDefaults(Element):
    length: float = Field(default=300, gt=0, le=100_000)
    lanes: int = Field(default=1, ge=1, le=16)
    speed: float = Field(default=50, ge=5, le=200)
    capacity: Capacity = 1800
    jam_density: float = Field(default=150, ge=20, le=500)


class Holdup(Element):
    """It takes a share of the capacity at a road's end, or else sets the road's speed."""

    turns: list[str] = []
    """The roads beyond the turns that it holds up; by default, all."""
    during: list[tuple[Moment, Moment]] = []
    """Each start and end; by default, always."""
    share: Share = 1
    speed: float | None = Field(default=None, ge=1, le=200)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any(end < start for start, end in self.during):
            raise ValueError("it ends before it starts")
        if self.speed and (self.turns or self.share < 1):
            raise ValueError("a speed holds on the whole road, so leave out turns and share")
        return self


class Road(RoadDefaults):
    start: str | None = Field(default=None, alias="from")
    end: str | None = Field(default=None, alias="to")
    turns: dict[str, Share] = {}
    turn_capacity: dict[str, Capacity] = {}
    ends: Share = 0
    lane_use: list[list[str]] = Field(default=[], max_length=16)
    demand: Annotated[list[Rate], OneOrMany] = []
    shape: list[Point] = []
    holdups: list[Holdup] = []


class Junction(Signal):
    give_way: dict[str, list[str]] = {}


class Trips(Element):
    """Recorded demand. Each row sends `count` vehicles along a route, `every` so many seconds."""

    routes: list[Annotated[list[str], Field(min_length=1)]]
    route: list[Annotated[int, Field(ge=0)]]
    depart: list[Annotated[float, Field(ge=0)]]
    every: list[Annotated[float, Field(gt=0)]]
    count: list[Annotated[int, Field(ge=0, lt=2**53)]]
    known_until: Span = LONGEST_RUN
    """The source has later vehicles, which were left out."""

    def counts_within(self, seconds: int) -> Array:
        """Return how many vehicles of each row leave before this time."""
        return counts_within(seconds, self.depart, self.every, self.count)


class SumoSource(Element):
    config: str
    begin: float
    is_sorted: bool = False
    """Whether its vehicles are known to be in order, so that SUMO may read them as it goes."""


class Defaults(RoadDefaults, Timing):
    """What roads and junctions have unless they say otherwise."""


class Scenario(Element, CachedModel):
    name: str = "traffic"
    period: Annotated[list[Span], OneOrMany, Field(min_length=1)] = [3600]
    profile: list[Annotated[float, Field(ge=0, le=100)]] = []
    defaults: Defaults = Defaults()
    roads: dict[str, Road] = Field(min_length=1)
    junctions: dict[str, Junction] = {}
    trips: Trips | None = None
    detail: Detail | None = None
    sumo: SumoSource | None = None
    backdrop: list[list[Point]] = []
    """The shapes of streets that are not simulated, for maps."""
    notes: list[str] = []
    """What an importer simplified or left out."""

    def road(self, name: str) -> Road:
        """Return a road with the defaults filled in."""
        return self._roads[name]

    def junction(self, name: str) -> Junction:
        """Return a junction with the defaults filled in."""
        return self._filled(self.junctions[name], Timing)

    @cached_property
    def periods(self) -> list[int]:
        """Each period's length in seconds."""
        count = max(map(len, (self.profile, *(road.demand for road in self.roads.values()))))
        return self.period * max(count, 1) if len(self.period) == 1 else self.period

    def derived(self, make: Callable[..., Result], *arguments: Any) -> Result:
        """Return `make(self, *arguments)`, worked out once: tuning makes hundreds of simulators."""
        if (key := (make.__name__, *arguments)) not in self._derived:
            self._derived[key] = make(self, *arguments)
        return self._derived[key]

    def rates(self, road: str) -> list[float]:
        """Return the vehicles an hour that start on a road in each period."""
        demand = self.roads[road].demand or [0.0]
        profile = self.profile or [1.0] * len(self.periods)
        return demand if len(demand) > 1 else [demand[0] * factor for factor in profile]

    def signal_places(self) -> dict[str, Point]:
        """Return where each signal stands: amid the ends of its roads that have a shape."""
        ends = defaultdict(list)
        for road in self.roads.values():
            if road.shape and road.end is not None and self.junctions[road.end].phases:
                ends[road.end].append(road.shape[-1])
        return {name: tuple(np.mean(points, axis=0).tolist()) for name, points in ends.items()}

    def turns_named(self, junction: str, names: Iterable[str]) -> set[Turn]:
        """Return the turns that names such as "north" or "north > west" stand for."""
        turns = set()
        for name in names:
            for source, target in _readings(name):
                road = self.roads.get(source)
                if road and road.end == junction and (target is None or target in road.turns):
                    turns |= {(source, onto) for onto in ([target] if target else road.turns)}
                    break
            else:
                raise ValueError(f"junctions.{junction}: {name!r} is not a road or turn into it")
        return turns

    @cached_property
    def _derived(self) -> dict[Any, Any]:
        return {}

    @cached_property
    def _roads(self) -> dict[str, Road]:
        return {
            name: self._filled(
                road, RoadDefaults, {"lanes": len(road.lane_use)} if road.lane_use else {}
            )
            for name, road in self.roads.items()
        }

    def _filled(self, element: Any, part: type[Element], given: Mapping[str, Any] = {}) -> Any:
        missing = part.model_fields.keys() - element.model_fields_set
        values = {name: getattr(self.defaults, name) for name in missing} | dict(given)
        return element.model_copy(update=values) if values else element

    @field_serializer("roads", "junctions")
    def _spell_out(self, elements: dict[str, Any], info: Any) -> dict[str, Any]:
        """Write the defaults into each element, where they read back as its own settings."""
        filled = self.road if info.field_name == "roads" else self.junction
        return {name: filled(name) for name in elements}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self._derived:  # Pydantic checks again for each simulator that takes it.
            return self
        for name in self.roads:
            if fault := self._fault_of_road(name):
                raise ValueError(f"roads.{name}: {fault}")
        if len(self.profile) not in (0, len(self.periods)):
            raise ValueError(f"profile: needs one factor for each of {len(self.periods)} periods")
        if sum(self.periods) > LONGEST_RUN:
            raise ValueError(f"period: the periods add up to more than {LONGEST_RUN:,} s")
        if self.trips:
            self._check_trips(self.trips)
        if self.detail:
            self.detail.check(self.roads, len(self.trips.route) if self.trips else None)
        self._check_junctions(self._check_routes())
        return self

    def _fault_of_road(self, name: str) -> str | None:
        road = self.road(name)
        for junction in road.start, road.end:
            if junction is not None and junction not in self.junctions:
                return f"it dangles, as there is no junction {junction!r}"
        for target in road.turns:
            if target not in self.roads:
                return f"it turns onto {target!r}, and there is no such road"
            if road.end is None or self.roads[target].start != road.end:
                return f"it turns onto {target!r}, which does not start where it ends"
        if strays := sorted(road.turn_capacity.keys() - road.turns.keys()):
            return f"turn_capacity names {strays[0]!r}, which is not among its turns"
        if strays := sorted({t for holdup in road.holdups for t in holdup.turns} - {*road.turns}):
            return f"holdups name {strays[0]!r}, which is not among its turns"
        if road.end is None and not all(holdup.speed for holdup in road.holdups):
            return "it reaches no junction, so only its speed can be held up"
        total = sum(road.turns.values()) + road.ends
        if road.end is not None and not total:
            return f"it dangles at junction {road.end!r}, with no turns"
        if road.end is not None and abs(total - 1) > 0.011:
            return f"its shares add up to {total:g}, not 1"
        if len(road.demand) not in (0, 1, len(self.periods)):
            return f"it has {len(road.demand)} rates of demand for {len(self.periods)} periods"
        if road.capacity >= road.speed * road.jam_density:
            return "its capacity must be below its speed times its jam_density"
        return self._fault_of_lanes(name) if road.lane_use else None

    def _fault_of_lanes(self, name: str) -> str | None:
        road = self.roads[name]
        if "lanes" in road.model_fields_set and road.lanes != len(road.lane_use):
            return f"it has {road.lanes} lanes, and lane_use lists {len(road.lane_use)}"
        listed = {target for lane in road.lane_use for target in lane}
        if strays := sorted(listed - road.turns.keys()):
            return f"lane_use names {strays[0]!r}, which is not among its turns"
        laneless = [onto for onto, share in road.turns.items() if share and onto not in listed]
        return f"lane_use has no lane for {laneless[0]!r}" if laneless else None

    def _check_trips(self, trips: Trips) -> None:
        if (
            len({len(column) for column in (trips.route, trips.depart, trips.every, trips.count)})
            > 1
        ):
            raise ValueError("trips: route, depart, every and count should be equally long")
        if max(trips.route, default=-1) >= len(trips.routes):
            raise ValueError(f"trips: there is no route {max(trips.route)}")
        if demanding := [name for name, road in self.roads.items() if any(road.demand)]:
            raise ValueError(
                f"roads.{demanding[0]}: the scenario has trips, so leave out its demand"
            )
        steps = {step for route in trips.routes for step in zip_longest(route, route[1:])}
        for name, target in steps:
            road = self.roads.get(name)
            if road is None:
                raise ValueError(f"trips: there is no road {name!r}")
            if not (road.turns.get(target) if target else road.ends or road.end is None):
                step = f"turns onto {target!r}" if target else "ends"
                raise ValueError(f"roads.{name}: a trip {step} here, but that has no share")

    def _check_routes(self) -> set[str]:
        """Refuse roads that lead from nowhere or to nowhere, and return those with traffic."""
        onward: defaultdict[str, list[str]] = defaultdict(list)
        back: defaultdict[str, list[str]] = defaultdict(list)
        for name, road in self.roads.items():
            for target, share in road.turns.items():
                back[target] += [name] if share else []
                onward[name] += [target] if share else []
        exits = [name for name, road in self.roads.items() if road.end is None or road.ends]
        leaving = _reachable(exits, back)
        for name, road in self.roads.items():
            if name not in leaving:
                raise ValueError(f"roads.{name}: no route from it ever leaves the network")
            if name not in back and not road.demand and not self.trips:
                raise ValueError(f"roads.{name}: it dangles, with no demand and no turn onto it")
        if self.trips:
            return {name for route in self.trips.routes for name in route}
        return _reachable([name for name in self.roads if any(self.rates(name))], onward)

    def _check_junctions(self, used: set[str]) -> None:
        served: set[Turn] = set()
        approached = {road.end for road in self.roads.values()}
        for name, junction in self.junctions.items():
            if name not in approached:
                raise ValueError(f"junctions.{name}: no road leads to it")
            if fault := junction.fault():
                raise ValueError(f"junctions.{name}: {fault}")
            if junction.sumo:  # SUMO too keeps a turn that has no green waiting.
                served |= {(source, target) for source, target, _ in junction.sumo.links}
            for names in (*junction.phases, junction.always_green):
                served |= self.turns_named(name, names)
            for stage in junction.programme:
                self.turns_named(name, [*stage.green, *(stage.calls or ())])
            for turn, rivals in junction.give_way.items():
                self.turns_named(name, [turn, *rivals])
        for name, road in self.roads.items():
            if name in used and road.end is not None and self.junctions[road.end].phases:
                for target, share in road.turns.items():
                    if share and (name, target) not in served:
                        turn = f"'{name} > {target}'"
                        raise ValueError(f"junctions.{road.end}: no phase serves {turn}")


def counts_within(seconds: float, depart: ArrayLike, every: ArrayLike, count: ArrayLike) -> Array:
    """Return how many of each row's evenly spaced vehicles leave before this time."""
    room = np.ceil((seconds - np.asarray(depart, float)) / np.asarray(every) - 1e-9)
    return room.clip(0, count).astype(np.int64)


def _readings(name: str) -> Iterator[tuple[str, str | None]]:
    """Yield each road or turn that a name could mean, as a road's own may hold ">" or spaces."""
    arrow = -1
    while (arrow := name.find(">", arrow + 1)) >= 0:
        source, target = name[:arrow], name[arrow + 1 :]
        yield source.removesuffix(" "), target.removeprefix(" ")
        yield source.strip(), target.strip()
    yield name, None
    yield name.strip(), None


def _reachable(starts: list[str], links: Mapping[str, list[str]]) -> set[str]:
    found, frontier = set(starts), list(starts)
    while frontier:
        new = set(links.get(frontier.pop(), ())) - found
        found |= new
        frontier += new
    return found
