"""The settings that a search may change, as points whose coordinates run from 0 to 1."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from fastcritic.kernels import Spaces
from fastcritic.kernels.compiler.jit import Array
from fastcritic.learners import Learner
from fastcritic.support.checks import look_up

# A range grows to take in a start that lies outside it, with this share of it to spare.
_MARGIN = 0.15


class Axis(NamedTuple):
    """One setting. A share is searched by its odds, so 0.99 is as far from 0.9 as 0.01 from 0.1."""

    name: str
    kind: type
    low: float
    high: float

    def place(self, value: float) -> float:
        low, high, at = self._warped(np.array([self.low, self.high, value], float))
        return float((at - low) / (high - low))

    def value(self, place: float) -> Any:
        """Return the setting at a place, rounded so that the file holds the very same."""
        low, high = self._warped(np.array([self.low, self.high], float))
        warped = low + place * (high - low)
        value = expit(warped) if self._is_share else np.exp(warped) if self.low > 0 else warped
        if self.kind is not float:
            return self.kind(round(value))
        if self._is_share and value > 0.9:
            return round(1 - float(f"{1 - value:.2g}"), 12)
        return float(f"{value:.3g}")

    @property
    def _is_share(self) -> bool:
        return self.low > 0 and self.high < 1

    def _warped(self, values: Array) -> Array:
        if self.low <= 0:
            return values
        with np.errstate(divide="ignore"):
            return logit(values.clip(max=1)) if self._is_share else np.log(values)


class SearchSpace:
    """A learner's declared ranges, less the settings that are `fixed` or are off at 0."""

    def __init__(self, learner: Learner, spaces: Spaces, fixed: Collection[str]) -> None:
        fields, self.axes = type(learner).model_fields, list[Axis]()
        for name, (low, high) in learner.search_ranges(spaces).items():
            kind: Any = look_up(f"setting in {learner.name}'s ranges", name, fields).annotation
            if kind not in (bool, int, float) or not low < high:
                raise ValueError(f"{learner.name}: {name} must be a number with a rising range")
            if name not in fixed and (low <= 0 or getattr(learner, name) > 0):
                self.axes.append(Axis(name, kind, low, high))
        if not self.axes:
            raise ValueError(f"{learner.name} has no setting left to tune")
        places = np.array([axis.place(getattr(learner, axis.name)) for axis in self.axes])
        self.start = np.where(np.isfinite(places), places, places.clip(0, 1))
        is_outside = (self.start < 0) | (self.start > 1)
        ends = np.minimum(self.start - _MARGIN, 0), np.maximum(self.start + _MARGIN, 1)
        self.bounds = np.where(is_outside[:, None], np.transpose(ends), (0, 1))

    def settings(self, point: Array) -> dict[str, Any]:
        return {axis.name: axis.value(at) for axis, at in zip(self.axes, point, strict=False)}
