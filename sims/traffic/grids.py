"""Made-up cities: grids and arterials of four-phase signals, with random demand."""

import functools
import itertools
import random
from typing import Any, NamedTuple

from pydantic import BaseModel, Field, field_validator

from fastcritic.sims.traffic.roads.scenario import Scenario
from fastcritic.sims.traffic.simulator import Traffic

# Anticlockwise, so that a left turn takes the next heading.
_HEADINGS = {"east": (1, 0), "north": (0, 1), "west": (-1, 0), "south": (0, -1)}
_LEFT, _STRAIGHT, _RIGHT = 1, 0, -1
_PERIODS, _PERIOD_SECONDS = 6, 600
_TURNING = 0.15
# Beside each inner road's flow, this much more starts there, and as much ends.
_LOCAL = 0.15
_PLAN = [25, 10, 25, 10]

_Node = tuple[int, int]


class _Blueprint(NamedTuple):
    rows: int
    columns: int
    spacing: float
    flow: float
    cross_flow: float
    spread: float
    city_seed: int

    def has(self, node: _Node) -> bool:
        return 0 <= node[0] < self.columns and 0 <= node[1] < self.rows


def _next(node: _Node, heading: int, steps: int = 1) -> _Node:
    east, north = list(_HEADINGS.values())[heading % 4]
    return node[0] + steps * east, node[1] + steps * north


def _junction_name(node: _Node) -> str:
    return f"x{node[0]}y{node[1]}"


def _road_name(start: _Node, heading: int) -> str:
    return f"{_junction_name(start)}_{list(_HEADINGS)[heading % 4]}"


def _road(city: _Blueprint, start: _Node, heading: int, dice: random.Random) -> dict[str, Any]:
    """A road into a signal has a lane for each turn."""

    def vary(mean: float) -> float:
        return mean * dice.uniform(1 - city.spread, 1 + city.spread)

    end = _next(start, heading)
    road: dict[str, Any] = {
        "shape": [(city.spacing * x, city.spacing * y) for x, y in (start, end)]
    }
    if city.has(start):
        road["from"] = _junction_name(start)
    if not city.has(end):
        return road
    own, across = (city.cross_flow, 1) if heading % 2 else (1, city.cross_flow)
    # As many turn off a street as turn onto it, so that each keeps its mean flow.
    left, right = (vary(_TURNING * min(across / own, 1)) for _ in range(2))
    shares = {_LEFT: left, _STRAIGHT: 1 - left - right, _RIGHT: right}
    ends = _LOCAL / (1 + _LOCAL) if city.has(start) else 0
    turns = {_road_name(end, heading + side): (1 - ends) * share for side, share in shares.items()}
    starting = vary(city.flow * own * (_LOCAL if ends else 1))
    return road | {
        "to": _junction_name(end),
        "turns": turns,
        "ends": ends,
        "lane_use": [[target] for target in turns],
        "demand": [vary(starting) for _ in range(_PERIODS)],
    }


def _signal(node: _Node) -> dict[str, Any]:
    def turns(side: int, *headings: int) -> list[str]:
        return [
            f"{_road_name(_next(node, heading, -1), heading)} > {_road_name(node, heading + side)}"
            for heading in headings
        ]

    phases = [turns(side, axis, axis + 2) for axis in range(2) for side in (_STRAIGHT, _LEFT)]
    return {"phases": phases, "always_green": turns(_RIGHT, *range(4)), "plan": _PLAN}


@functools.lru_cache(1)
def _generate(city: _Blueprint) -> Scenario:
    # Run files hold only the blueprint, and Python keeps this generator's numbers the same.
    dice, roads = random.Random(city.city_seed), {}
    nodes = [(x, y) for y, x in itertools.product(range(city.rows), range(city.columns))]
    for node, heading in itertools.product(nodes, range(4)):
        behind = _next(node, heading, -1)
        for start in [node] if city.has(behind) else [behind, node]:
            roads[_road_name(start, heading)] = _road(city, start, heading, dice)
    return Scenario.model_validate(
        {
            "name": f"grid {city.rows}x{city.columns}",
            "period": _PERIOD_SECONDS,
            "defaults": {"length": city.spacing, "lanes": 3},
            "roads": roads,
            "junctions": {_junction_name(node): _signal(node) for node in nodes},
        }
    )


class _GridSettings(BaseModel, use_attribute_docstrings=True):
    """Pydantic checks a later base's fields first, so the scenario can be made from these."""

    rows: int = Field(default=4, ge=1, le=150)
    """Streets from west to east."""
    columns: int = Field(default=4, ge=1, le=150)
    """Streets from south to north."""
    spacing: float = Field(default=300, ge=20, le=2000)
    """Metres between junctions."""
    flow: float = Field(default=600, ge=0, le=5000)
    """The mean vehicles an hour on a row, each way."""
    cross_flow: float = Field(default=1, ge=0.01, le=2)
    """That on a column, as a multiple of it."""
    spread: float = Field(default=0.4, ge=0, le=0.9)
    """Each road's demand and turning shares, then each ten minutes', vary by up to this much."""
    city_seed: int = Field(default=0, ge=0)
    """Picks those variations. Arrivals follow the run's seed."""


class Grid(Traffic, _GridSettings):
    """A grid of four-phase signals, with random demand."""

    name = "grid"

    scenario: Scenario = Field(
        default_factory=lambda own: _generate(_Blueprint(*map(own.get, _Blueprint._fields))),
        exclude=True,
        repr=False,
    )
    """Made from the settings above."""

    @field_validator("scenario", mode="before")
    @classmethod
    def _refuse(cls, scenario: object) -> None:
        raise ValueError("a grid makes its own")


class Arterial(Grid):
    """A row of signals along a main road, with lighter side streets."""

    name = "arterial"

    rows: int = Field(default=1, ge=1, le=150)
    """Main roads, from west to east."""
    columns: int = Field(default=6, ge=1, le=150)
    """Side streets, from south to north."""
    flow: float = Field(default=800, ge=0, le=5000)
    """The mean vehicles an hour on a main road, each way."""
    cross_flow: float = Field(default=0.3, ge=0.01, le=2)
    """That on a side street, as a multiple of it."""
