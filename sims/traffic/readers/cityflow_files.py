"""Finding CityFlow's files, and checking what they hold."""

from itertools import product
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import ConfigDict, FailFast, Field, TypeAdapter, ValidationError
from pydantic.alias_generators import to_camel
from pydantic.dataclasses import dataclass

from fastcritic.sims.files import blaming, read_json
from fastcritic.sims.traffic.roads.elements import Turn

Content = TypeVar("Content")
Positive = Annotated[float, Field(gt=0, le=1e9)]
NotNegative = Annotated[float, Field(ge=0, le=1e9)]
Many = Annotated[list[Content], FailFast()]
"""Stops at the first fault, as a million of them would fill the memory."""
Index = Annotated[int, Field(ge=0)]

PRECEDENCE = {"turn_right": 0, "turn_left": 1, "go_straight": 2}
_WANTED = "give CityFlow's config.json, or a folder with that or with roadnet.json and flow.json"
_FORMAT = ConfigDict(alias_generator=to_camel, allow_inf_nan=False, coerce_numbers_to_str=True)


@dataclass(config=_FORMAT, slots=True)
class _Config:
    roadnet_file: str
    flow_file: str
    dir: str = ""
    lane_change: bool = False


@dataclass(config=_FORMAT, slots=True)
class Point:
    x: float
    y: float


@dataclass(config=_FORMAT, slots=True)
class Lane:
    max_speed: Positive
    width: NotNegative = 4


@dataclass(config=_FORMAT, slots=True)
class Road:
    id: Annotated[str, Field(min_length=1)]
    start_intersection: str
    end_intersection: str
    points: Annotated[Many[Point], Field(min_length=2)]
    lanes: Annotated[Many[Lane], Field(min_length=1)]


@dataclass(config=_FORMAT, slots=True)
class LaneLink:
    start_lane_index: Index
    end_lane_index: Index = 0
    points: Annotated[tuple[Point, ...], FailFast()] = ()


@dataclass(config=_FORMAT, slots=True)
class RoadLink:
    type: Annotated[str, Field(pattern="^(" + "|".join(PRECEDENCE) + ")$")]
    start_road: str
    end_road: str
    lane_links: Many[LaneLink]

    @property
    def turn(self) -> Turn:
        return self.start_road, self.end_road


@dataclass(config=_FORMAT, slots=True)
class Phase:
    time: NotNegative
    available_road_links: Many[Index]


@dataclass(config=_FORMAT, slots=True)
class Light:
    lightphases: Annotated[tuple[Phase, ...], FailFast()] = ()


@dataclass(config=_FORMAT, slots=True)
class Junction:
    id: str
    width: NotNegative
    road_links: Many[RoadLink]
    traffic_light: Light


@dataclass(config=_FORMAT, slots=True)
class Roadnet:
    intersections: Many[dict[str, Any]]
    roads: Many[Road]


@dataclass(config=_FORMAT, frozen=True)
class Vehicle:
    length: Positive
    min_gap: NotNegative
    max_speed: Positive
    headway_time: NotNegative
    max_pos_acc: Positive
    max_neg_acc: Positive


@dataclass(config=_FORMAT, slots=True)
class Source:
    """An entry of the flow file."""

    vehicle: Vehicle
    route: Annotated[tuple[str, ...], Field(min_length=1, fail_fast=True)]
    interval: Annotated[float, Field(ge=0, le=1e9)]
    start_time: NotNegative = 0
    end_time: Annotated[float, Field(ge=-1, le=1e12)] = -1


def find_files(path: Path, notes: list[str]) -> tuple[Path, Path]:
    if path.is_dir():
        if not (path / "config.json").is_file():
            if all(map(Path.is_file, usual := (path / "roadnet.json", path / "flow.json"))):
                return usual
            raise FileNotFoundError(f"{path}: {_WANTED}")
        path /= "config.json"
    values = read(path, object)
    if not isinstance(values, dict) or "roads" in values:
        raise ValueError(f"{path}: {_WANTED}")
    with blaming(path):
        config = _checked(TypeAdapter(_Config), values)
    if config.lane_change:
        notes.append("laneChange has no effect: drivers always even out the lanes of their turn")
    # CityFlow puts `dir` before each name, as text, and starts from a folder that no file states.
    starts = path.parent, Path(), *path.resolve().parents[1:]
    prefixes = [config.dir, f"{config.dir}/"] if config.dir else [""]
    for prefix, start in *product(prefixes, starts), ("", path.parent):
        if (roadnet := start / (prefix + config.roadnet_file)).is_file():
            return roadnet, start / (prefix + config.flow_file)
    raise FileNotFoundError(f"{path}: there is no roadnetFile {config.dir}{config.roadnet_file}")


def read(path: Path, kind: type[Content]) -> Content:
    values = read_json(path)
    with blaming(path):
        return _checked(TypeAdapter(kind), values)


def _checked(adapter: TypeAdapter[Content], values: Any) -> Content:
    try:
        return adapter.validate_python(values)
    except ValidationError as error:
        fault = error.errors()[0]
        place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in fault["loc"])
        is_misshapen = fault["type"] == "dataclass_type"
        reason = "it is not what CityFlow reads" if is_misshapen else fault["msg"].lower()
        raise ValueError(f"{place.lstrip('.') or 'its content'}: {reason}") from None


def real_junctions(roadnet: Roadnet) -> dict[str, Junction]:
    """Virtual intersections only mark the boundary, and may hold anything."""
    adapter, junctions, names = TypeAdapter(Junction), {}, set()
    for values in roadnet.intersections:
        name = str(values.get("id"))
        with blaming(f"intersection {name!r}"):
            if name in names:
                raise ValueError("it is listed twice")
            names.add(name)
            if not values.get("virtual"):
                junctions[name] = _checked(adapter, values)
    for road in roadnet.roads:
        if strays := {road.start_intersection, road.end_intersection} - names:
            raise ValueError(f"road {road.id!r}: there is no intersection {min(strays)!r}")
    return junctions
