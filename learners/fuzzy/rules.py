"""A fuzzy rule base in the simulator's own units, as plain arrays and as sentences."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

import numpy as np

from fastcritic.kernels import Spaces
from fastcritic.kernels.compiler.jit import Array
from fastcritic.learners.base import action_bounds, input_scaling
from fastcritic.learners.fuzzy.sentences import Rule, read_sentence, write_sentence
from fastcritic.learners.ranges import learned_spaces

# In scaled units, the width that stands for an input which a rule ignores.
WIDEST = 1e3
_LEVEL: Any = None


@dataclasses.dataclass(frozen=True, eq=False)
class Rules:
    """Rule j fires exp(-Σ_i ((x_i - centres[j, i]) / widths[j, i])² / 2).

    Its own outputs are weights[j] + slopes[j] @ (x - centres[j]), and the base's are their mean,
    weighted by firing. The largest output is the choice, or each output, once clipped, is one
    dimension of a continuous action.
    """

    spaces: Spaces
    centres: Array
    """(rules, inputs)."""
    widths: Array
    """(rules, inputs). Infinity ignores the input."""
    weights: Array
    """(rules, outputs)."""
    values: Array
    """(rules,): the critic's, in units of the learner's scaled reward."""
    slopes: Array = _LEVEL
    """(rules, outputs, inputs). By default 0, which makes the rules constant."""
    value_slopes: Array = _LEVEL
    """(rules, inputs)."""

    def __post_init__(self) -> None:
        count, inputs = len(self.values), self.spaces.inputs
        outputs = self.spaces.outputs
        columns = {"centres": [inputs], "widths": [inputs], "weights": [outputs], "values": []}
        columns |= {"slopes": [outputs, inputs], "value_slopes": [inputs]}
        for name, rest in columns.items():
            given = getattr(self, name)
            array = np.zeros((count, *rest)) if given is _LEVEL else np.asarray(given, np.float64)
            object.__setattr__(self, name, array)
            if array.shape != (count, *rest):
                raise ValueError(f"the {name} have shape {array.shape}, not {(count, *rest)}")
            if not (array > 0 if name == "widths" else np.abs(array) < 1e30).all():
                raise ValueError(
                    f"the {name} must be {'above 0' if name == 'widths' else 'finite'}"
                )

    @property
    def is_linear(self) -> bool:
        return bool(self.slopes.any() or self.value_slopes.any())

    @property
    def intercepts(self) -> Array:
        """(rules, outputs): each rule's own outputs where every input is 0."""
        return self.weights - np.vecdot(self.slopes, self.centres[:, None])

    @classmethod
    def from_saved(cls, spaces: Spaces, saved: Mapping[str, Array]) -> Self:
        """Convert what `FuzzyActorCritic.save` or `Run.state` returns."""
        spaces = learned_spaces(spaces, saved)
        declared, (offset, gain) = _scalings(spaces)
        middle, scale = np.asarray(saved.get("scaling", declared), np.float64)
        widths = 1 / saved["inverse_width"].astype(np.float64) / scale
        widths = np.where(widths * declared[1] < WIDEST / 10, widths, np.inf)
        centres, weights = middle + saved["centre"] / scale, offset + saved["weight"] * gain
        if "slope" not in saved:
            return cls(spaces, centres, widths, weights, saved["value"])
        slopes = saved["slope"] * np.outer(gain, scale), saved["value_slope"] * scale
        return cls(spaces, centres, widths, weights, saved["value"], *slopes)

    def to_saved(self) -> dict[str, Array]:
        """Return what `FuzzyActorCritic.build` and `Agent` take as `saved`."""
        (middle, scale), (offset, gain) = _scalings(self.spaces)
        saved = {
            "centre": (self.centres - middle) * scale,
            "inverse_width": 1 / np.clip(self.widths * scale, 1 / WIDEST, WIDEST),
            "weight": (self.weights - offset) / gain,
            "value": self.values,
        }
        if self.is_linear:
            saved["slope"] = self.slopes / np.outer(gain, scale)
            saved["value_slope"] = self.value_slopes / scale
        return saved

    @classmethod
    def parse(cls, spaces: Spaces, lines: str | Iterable[str]) -> Self:
        """Read a sentence from each line. Blank lines, and those that start with #, are skipped."""
        rules = []
        for number, line in enumerate(lines.splitlines() if isinstance(lines, str) else lines, 1):
            if line.strip() and not line.lstrip().startswith("#"):
                try:
                    rules.append(read_sentence(spaces, line))
                except ValueError as error:
                    raise ValueError(f"rules, line {number}: {error}") from None
        if not rules:
            raise ValueError("rules: there is no IF-THEN sentence")
        return cls(spaces, *map(np.array, zip(*rules, strict=True)))

    def sentences(self) -> list[str]:
        """Return a sentence for each rule, which `parse` reads back to about four digits."""
        return [write_sentence(self.spaces, Rule(*row)) for row in zip(*self._arrays, strict=True)]

    def tiled(self, width: float, most: int) -> Self:
        """Cut each rule that ignores inputs into a row of rules along them, for finer learning.

        Tiles are `width` wide on a scale of ±1, or wider if there would be more than `most` rules.
        """
        low, span = np.array(self.spaces.low), np.subtract(self.spaces.high, self.spaces.low)
        sources, centres, widths = [], [], []
        for j, ignored in enumerate(np.isinf(self.widths)):
            affordable = (most / len(self)) ** (1 / max(ignored.sum(), 1))
            count = int(min(1 / width, affordable))
            cut = ignored & (count > 1)
            for tile in np.ndindex(*np.where(cut, count, 1)):
                middles = low + span * (np.array(tile) + 0.5) / max(count, 1)
                sources.append(j)
                centres.append(np.where(cut, middles, self.centres[j]))
                widths.append(np.where(cut, span / max(count, 1) / 2, self.widths[j]))
        tiles = self[np.array(sources)]
        moves = np.array(centres) - tiles.centres
        return dataclasses.replace(
            tiles,
            centres=np.array(centres),
            widths=np.array(widths),
            weights=tiles.weights + np.vecdot(tiles.slopes, moves[:, None]),
            values=tiles.values + np.vecdot(tiles.value_slopes, moves),
        )

    def shares(self, observations: Array) -> Array:
        """Return each rule's mean share of the firing over (samples, inputs) observations."""
        total = np.zeros(len(self))
        for observation in observations:
            distances = (((observation - self.centres) / self.widths) ** 2).sum(axis=1)
            firing = np.exp((distances.min() - distances) / 2)
            total += firing / firing.sum()
        return total / max(len(observations), 1)

    @property
    def _arrays(self) -> tuple[Array, ...]:
        return self.centres, self.widths, self.weights, self.values, self.slopes, self.value_slopes

    def __getitem__(self, chosen: int | slice | Array) -> Self:
        rows = np.atleast_1d(np.arange(len(self))[chosen])
        return type(self)(self.spaces, *(array[rows] for array in self._arrays))

    def __iter__(self) -> Iterator[str]:
        """Yield the sentences, so that these rules can be a new learner's `rules`."""
        return iter(self.sentences())

    def __len__(self) -> int:
        return len(self.values)

    def __str__(self) -> str:
        return "\n".join(self.sentences())


def _scalings(spaces: Spaces) -> tuple[Array, tuple[Array | float, Array | float]]:
    """Return the middle and scale of each input, and the offset and gain of each output."""
    low, high = action_bounds(spaces).astype(np.float64)
    outputs = (0.0, 1.0) if spaces.choices else ((low + high) / 2, (high - low) / 2)
    return input_scaling(spaces).astype(np.float64), outputs
