"""What a search found, and whether that beat its start."""

import dataclasses
import json
import math
from os import PathLike
from typing import Any

import numpy as np
from scipy import stats

from fastcritic.core.plan import Plan
from fastcritic.core.reports import score_text, text_table
from fastcritic.core.scoring import SIGNS, ranking_metric
from fastcritic.core.settings_file import SettingsFile
from fastcritic.kernels.compiler.jit import Array

_LEVEL = 0.05


def is_better(ours: Array, theirs: Array) -> bool:
    """Test by ranks, since one seed's disaster would hide any lead in the mean."""
    if not (len(ours) and np.median(ours) >= np.median(theirs) and (ours != theirs).any()):
        return False
    return bool(stats.mannwhitneyu(ours, theirs, alternative="greater").pvalue < _LEVEL)


@dataclasses.dataclass(frozen=True)
class Tuning:
    """The outcome of `tune`. `print` says what changed and what that gained."""

    plan: Plan
    """What the search started from."""
    chosen: SettingsFile
    winner: dict[str, Any]
    """The best values that were found, whether or not they were kept."""
    trials: int
    check_length: int
    check_seed: int
    """The first of them."""
    merits: Array
    """The check's (2, seeds) scores, of the start and of the winner, signed so higher is better."""
    was_hurried: bool
    """Whether the clock stepped in, so that the same search may end otherwise."""
    seconds: float
    out: str | PathLike[str] | None

    @property
    def improved(self) -> bool:
        return is_better(self.merits[1], self.merits[0])

    @property
    def settings(self) -> dict[str, Any]:
        """What to give to `train`: the winner if it `improved`, or else the start."""
        return dict(self.chosen.settings)

    def summary(self) -> str:
        """Return a few sentences on the search and its check."""
        plan, length = self.plan, self.check_length
        lines = [f"{plan.learner.name} on {plan.sim.label}, after {self.trials} trials."]
        if seeds := self.merits.shape[1]:
            before, after = (_text(np.median(row)) for row in self._scores)
            lines.append(
                f"Median {ranking_metric(plan.sim)} on {seeds} fresh seeds, after {length:,} "
                f"{plan.unit}s: {after} with the best settings found, {before} with the defaults."
            )
        if self.improved and length < plan.length:
            lines.append(
                f"Training takes the default {plan.length:,} {plan.unit}s, too many to check in "
                f"the time. `--{plan.unit}s {plan.length}` tunes and checks at that length."
            )
        if not self.improved:
            lines.append("Nothing was clearly better, so the defaults are kept.")
        return "\n".join(lines)

    def to_json(self) -> str:
        before, after = ([_number(score) for score in row] for row in self._scores)
        check = {"seed": self.check_seed, f"{self.plan.unit}s": self.check_length}
        return json.dumps(
            {
                "sim": self.plan.sim.label,
                **self.chosen.model_dump(mode="json"),
                "improved": self.improved,
                "winner": self.winner,
                "metric": ranking_metric(self.plan.sim),
                "check": check | {"defaults": before, "winner": after},
                "trials": self.trials,
                "hurried": self.was_hurried,
                "seconds": self.seconds,
                "out": None if self.out is None else str(self.out),
            },
            allow_nan=False,
        )

    def __str__(self) -> str:
        parts = [self.summary()]
        if self.was_hurried:
            parts[0] += "\nThe clock hurried it. With `--trials N`, it takes the time it needs."
        if self.improved:
            start = self.plan.learner
            rows = [
                [name, f"{getattr(start, name):g}", f"{new:g}"] for name, new in self.winner.items()
            ]
            parts.append(text_table(["setting", "default", "tuned"], rows))
        if self.out is not None:
            parts.append(f"Settings for `train --settings`: {self.out}")
        return "\n\n".join(parts)

    @property
    def _scores(self) -> Array:
        return SIGNS[ranking_metric(self.plan.sim)] * self.merits


def _number(score: float) -> float | None:
    return float(score) if math.isfinite(score) else None


def _text(score: float) -> str:
    return score_text(score) if math.isfinite(score) else "diverged"
