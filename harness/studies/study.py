"""A study as its author writes it. See docs/studies.md."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Set
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    InstanceOf,
    model_validator,
)

from fastcritic.core.plan import Count, Interval, Seed, SeedCount, Steps
from fastcritic.plugins.gym_sim import GYM_PREFIX
from fastcritic.registry import SIMULATORS
from fastcritic.sims import Simulator
from fastcritic.sims.files import blaming, check_count, check_depth, read_toml
from fastcritic.sims.traffic.roads.scenario import OneOrMany
from fastcritic.support.checks import look_up, validated

MOST_ROWS = 10_000
EVERY_SIM = "all"
_MOST_SETTINGS = 1000

Settings = dict[str, Any]


def _flattened(table: Mapping[str, Any], ends: Set[str] = frozenset()) -> Settings:
    """TOML reads `sim.gravity = 1` as a table within a table. This joins the names again.

    A table that has one of the keys in `ends` is a value.
    """
    flat: Settings = {}
    for name, value in table.items():
        nested = isinstance(value, dict) and value and not ends & _lowered(value).keys()
        for rest, setting in _flattened(value, ends).items() if nested else [("", value)]:
            if (key := f"{name}.{rest}".strip(" .")) in flat:
                raise ValueError(f"{key} is given twice")
            is_array = isinstance(setting, np.ndarray | np.generic | tuple | range)
            flat[key] = np.asarray(setting, object).tolist() if is_array else setting
    check_count(len(flat), _MOST_SETTINGS, "settings")
    return flat


def _lowered(table: Mapping[str, Any]) -> dict[str, Any]:
    lowered = {str(key).lower(): value for key, value in table.items()}
    if len(lowered) < len(table):
        raise ValueError("two of its keys differ only in their letter case")
    return lowered


def _plain_name(name: str) -> str:
    """Built-in names are in lower case. One with a colon is a module's."""
    return name.strip() if ":" in name else name.strip().lower()


def _by_simulator(target: Any) -> dict[str, Any]:
    return _lowered(target) if isinstance(target, Mapping) else {EVERY_SIM: target}


Name = Annotated[str, AfterValidator(_plain_name)]
Flat = Annotated[Settings, AfterValidator(lambda table: _flattened(table))]
Ranges = Annotated[Settings, AfterValidator(lambda table: _flattened(table, {"low", "high"}))]
Lowered = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _ignore_case(cls, values: Any) -> Any:
        return _lowered(values) if isinstance(values, Mapping) else values


class Range(_Table):
    """What a random search draws one setting from."""

    low: float
    high: float
    log: bool = False
    integer: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low > self.high or (self.log and self.low <= 0):
            raise ValueError("low must not be above high, and with log it must be above 0")
        return self

    def draw(self, random: np.random.Generator) -> float:
        low, high = self.low, self.high + self.integer
        if self.log:
            value = math.exp(random.uniform(math.log(low), math.log(high)))
        else:
            value = random.uniform(low, high)
        # Rounded, so that the report's label is the setting itself.
        value = min(max(float(f"{value:.4g}"), self.low), self.high)
        return math.floor(value) if self.integer else value


class Study(_Table):
    """Simulators × learners and controllers × settings × seeds, and how to judge them."""

    name: str = "study"
    sims: Annotated[list[str | InstanceOf[Simulator]], OneOrMany, Field(min_length=1)]
    learners: Annotated[list[Name], OneOrMany] = []
    controllers: Annotated[list[Name], OneOrMany] = []

    seeds: SeedCount = 10
    seed: Seed = 0
    fresh_seeds: int | None = Field(default=None, ge=0, le=10**6)
    episodes: Count | None = None
    steps: Steps | None = None
    eval_every: Interval | None = None
    final_episodes: Count | None = None

    settings: Flat = {}
    variants: dict[str, Flat] = {}
    grid: Flat = {}
    random: Ranges = {}
    samples: int = Field(default=20, ge=1, le=MOST_ROWS)

    policy: Annotated[Literal["best", "last"], Lowered] = "best"
    metric: Name | None = None
    better: Annotated[Literal["higher", "lower"] | None, Lowered] = None
    target: Annotated[dict[str, float], BeforeValidator(_by_simulator)] = {}
    baseline: str | None = None

    folder: Path = Path()
    """Where its paths start from."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name, values in self.grid.items():
            if not isinstance(values, list) or not values:
                raise ValueError(f"grid.{name}: should be a list of values")
        if "samples" in self.model_fields_set and not self.random:
            raise ValueError("samples: there is no table [random] to draw them from")
        rows = math.prod(map(len, self.grid.values())) * (self.samples + 1 if self.random else 1)
        rows *= len(self._variants) * len(self.sims) * max(len(self.learners + self.controllers), 1)
        if rows > MOST_ROWS:
            raise ValueError(f"it has {rows:,} combinations, and the most is {MOST_ROWS:,}")
        seen = [name.lower() for name in (*self.settings, *self.grid, *self.random)]
        for variant, table in {"": {}, **self.variants}.items():
            names = seen[len(self.settings) if variant else 0 :] + [name.lower() for name in table]
            if twice := next((name for name, count in Counter(names).items() if count > 1), None):
                raise ValueError(f"{twice} is set in two places")
        self._draws(1)
        return self

    def combinations(self) -> Iterator[tuple[str, Settings, Settings]]:
        """Yield a variant's name and settings, with each point of the grid and each random draw.

        Before the draws come the defaults, which a search has to beat.
        """
        points = itertools.product(*self.grid.values())
        draws = [{}, *self._draws(self.samples if self.random else 0)]
        for (name, variant), point, drawn in itertools.product(
            self._variants.items(), points, draws
        ):
            yield name, variant, dict(zip(self.grid, point, strict=True)) | drawn

    def locate(self, sim: str) -> str | Path:
        """Return a simulator's name, or else its path from the study's folder."""
        if _plain_name(sim) in SIMULATORS:
            return _plain_name(sim)
        if sim.startswith(GYM_PREFIX):
            return GYM_PREFIX + self.locate_code(sim.removeprefix(GYM_PREFIX))
        path = self.beside(sim)
        return path if path.exists() or (path.suffix and ":" not in sim) else self.locate_code(sim)

    def locate_code(self, name: str) -> str:
        """Point `module:name` or `file.py:name` to the study's folder, if the file is there."""
        module, _, member = name.rpartition(":")
        path = self.beside(module.removesuffix(".py") + ".py")
        return f"{path}:{member}" if module and path.is_file() else name

    def beside(self, path: str) -> Path:
        return self.folder / path.replace("\\", "/")

    @property
    def _variants(self) -> dict[str, Settings]:
        """Variants are measured against the defaults, so those come first."""
        unchanged = next((name for name, table in self.variants.items() if not table), "")
        return {unchanged: {}} | self.variants

    def _draws(self, count: int) -> list[Settings]:
        """Each setting has its own stream, so more samples or settings keep the earlier draws."""
        draws: list[Settings] = [{} for _ in range(count)]
        for name, choices in self.random.items():
            random = np.random.default_rng([*name.lower().encode()])
            if isinstance(choices, list) and choices:
                values = [choices[random.integers(len(choices))] for _ in draws]
            elif isinstance(choices, dict):
                span = validated(Range, choices, f"random.{name}")
                values = [span.draw(random) for _ in draws]
            else:
                raise ValueError(f"random.{name}: should be a list, or a table with low and high")
            for draw, value in zip(draws, values, strict=True):
                draw[name] = value
        return draws


def as_study(study: Study | Mapping[str, Any] | str | PathLike[str]) -> Study:
    """Return a study that is given as itself, as a table, by a file's path or by its name."""
    if isinstance(study, Study):
        return study
    if isinstance(study, Mapping):
        with blaming("the study"):
            check_depth(study)
        return validated(Study, study, "the study:")
    path = Path(study)
    if not (path.suffix or path.is_file()):
        shipped = Path(str(files("fastcritic.data") / "studies")).glob("*.toml")
        path = look_up("study", str(study), {file.stem: file for file in sorted(shipped)})
    values = read_toml(path)
    defaults = {"name": path.stem, "folder": path.parent}
    given = {key.lower() for key in values}
    return validated(
        Study, {k: v for k, v in defaults.items() if k not in given} | values, f"{path}:"
    )
