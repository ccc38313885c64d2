"""What every learner's wrapper provides."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator

from fastcritic.kernels import Spaces, copy_arrays, restore_arrays
from fastcritic.kernels.compiler.jit import Array
from fastcritic.kernels.core.scales import COUNT

Ranges = Mapping[str, tuple[float, float]]

_KERNEL_TYPES: dict[Any, type] = {bool: np.bool_, int: np.int64, float: np.float32}
# The first few of a seed's streams belong to its episodes.
_WEIGHT_STREAM = 100
_SCALES = "scales", "scaling"


class Learner(BaseModel):
    """A learner's checked settings. `build` turns them into the state that its kernels train."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    name: ClassVar[str]
    """By default, that of the class."""
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    sim_settings: ClassVar[Mapping[str, Any]] = {}
    """The simulator's settings that it needs, unless the user says otherwise."""
    grid: ClassVar[Mapping[str, Sequence[Any]]] = {}
    """The values that tuning tries. Names that start with `sim.` are the simulator's."""
    ranges: ClassVar[Ranges] = {}
    """The low and high between which `tune` searches each setting. See `search_ranges`."""
    schedules: ClassVar[tuple[str, ...]] = ()
    """The settings that are lengths of training, which `tune` shortens along with its trials."""
    sizes: ClassVar[Mapping[str, str]] = {}
    """Figures for reports, each the length of an array from `save`."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.name = getattr(cls, "name", cls.__name__)

    @model_validator(mode="after")
    def _check_usual_reward(self) -> Self:
        if getattr(self, "usual_reward", 0) and np.float32(getattr(self, "gamma", 0)) == 1:
            raise ValueError("usual_reward needs a gamma below 1")
        return self

    @classmethod
    def preset(cls, name: str, **settings: Any) -> Self:
        """Return the learner with a named group of settings, and then these ones."""
        if name not in cls.presets:
            raise ValueError(f"{cls.name} has no preset {name!r}; it has {', '.join(cls.presets)}")
        return cls(**{**cls.presets[name], **settings})

    def search_ranges(self, spaces: Spaces) -> Ranges:
        """Return the `ranges` that matter on a task, or else one around each float above 0."""
        floats = {name: value for name, value in self if type(value) is float and value > 0}
        return self.ranges or {name: _around(value) for name, value in floats.items()}

    def as_record(self) -> Array:
        """Return the numbers and flags as an array of one record, which kernels read by name."""
        dtype = _record_dtype(type(self))
        return np.array([tuple(getattr(self, name) for name in dtype.names or ())], dtype)

    @property
    def metrics(self) -> Mapping[str, type]:
        """The name and type of each figure that `finish` writes, in order."""
        return {}

    def fitted(self, sim: Any) -> Self:
        """Return it as it runs on this simulator, if `build` needs to know more than the spaces."""
        return self

    def allocate(self, spaces: Spaces, seed: int) -> Any:
        """Return an untrained state. A learner defines either this, or `build` and `save`."""
        raise ValueError(f"{type(self).__name__} needs a method `allocate(self, spaces, seed)`")

    def build(self, spaces: Spaces, saved: Mapping[str, Array] | None = None, seed: int = 0) -> Any:
        """Allocate a state: an untrained one for `seed`, or one that goes on from `save`."""
        state = self.allocate(spaces, seed)
        if saved:
            settings: Any = getattr(state, "settings", None)
            restore_arrays(state, {**saved, "settings": settings})
        return state

    def save(self, state: Any) -> dict[str, Array]:
        """Copy out, as plain arrays, all that a state carries from one episode to the next."""
        return {name: array for name, array in copy_arrays(state).items() if name != "settings"}

    def grow(self, state: Any) -> Any:
        """Return the same state with twice the capacity, for when `has_room` says no."""
        raise NotImplementedError

    def reserve(self, state: Any) -> Any:
        """Return the same state with all the capacity that it can ever use."""
        return state


def input_scaling(spaces: Spaces, gain: float = 1.0) -> Array:
    """Return the `scaling` with which `scale_inputs` maps each input's range onto ±gain."""
    low, high = np.array(spaces.low), np.array(spaces.high)
    return np.array([(low + high) / 2, 2 * gain / (high - low)], np.float32)


def save_scales(state: Any) -> dict[str, Array]:
    """Return copies of a state's running scales, if it has any."""
    has_any = state.settings[0]["running_scales"] or state.scales[0, COUNT] > 0
    return {name: getattr(state, name).copy() for name in _SCALES} if has_any else {}


def restore_scales(state: Any, saved: Mapping[str, Array]) -> None:
    """Take up any scales that were saved, as the weights mean nothing without them."""
    for name in saved.keys() & _SCALES:
        getattr(state, name)[...] = saved[name]


def weight_rng(seed: int) -> np.random.Generator:
    """Return the generator of a seed's first weights."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[_WEIGHT_STREAM]))


def action_bounds(spaces: Spaces) -> Array:
    """Return the lows and highs of continuous actions. For discrete ones, both rows are empty."""
    return np.array([spaces.action_low, spaces.action_high], np.float32)


def _around(value: float) -> tuple[float, float]:
    """Go ten times either way. A value just under 1, such as a discount, goes by its odds."""
    if not 0.5 <= value < 1:
        return value / 10, value * 10
    odds = value / (1 - value)
    return odds / (10 + odds), 10 * odds / (1 + 10 * odds)


@functools.lru_cache
def _record_dtype(kind: type[BaseModel]) -> np.dtype:
    types = {name: _KERNEL_TYPES.get(field.annotation) for name, field in kind.model_fields.items()}
    return np.dtype([(name, own) for name, own in types.items() if own], align=True)


def columns_first(field: Array) -> Array:
    """View a field of an array of blocks as (block, column, ...)."""
    return field.transpose(0, -1, *range(1, field.ndim - 1))
