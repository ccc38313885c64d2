"""The outcome of a training run or an evaluation, as data and as text."""

import dataclasses
import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

_LISTED_SEEDS = 20
_SAID_IN_NOTES = "policy", "best_after", "last_score", "beats_random", "baseline_score"
_ENGINES = {"ctm": " in our own model", "sumo": " in SUMO"}


@dataclasses.dataclass(frozen=True)
class Report:
    """Totals over the seeds, and one entry for each seed in `runs`."""

    sim: str
    learner: str
    steps: int
    episodes: int
    seconds: float | None
    runs: list[dict[str, Any]]
    out: str | None = None
    extra: dict[str, Any] = dataclasses.field(default_factory=dict)
    """Further totals, such as `simulated_seconds`, and what tuning chose."""
    notes: list[str] = dataclasses.field(default_factory=list)
    """Sentences on what the figures alone would hide."""
    engine: str | None = None
    """What moved a road network's vehicles."""

    def to_json(self) -> str:
        return json.dumps(
            {k: v for k, v in vars(self).items() if k != "extra"} | self.extra, allow_nan=False
        )

    def __str__(self) -> str:
        headline = f"{self.learner} on {self.sim}{_ENGINES.get(self.engine or '', '')}: "
        headline += f"{self.episodes:,} episodes, {self.steps:,} steps"
        if self.seconds:
            headline += f" in {self.seconds:.2f} s ({self.steps / self.seconds:,.0f} steps/s)"
        headline += "".join(f"\n{name}: {_as_text(value)}" for name, value in self.extra.items())
        names = [name for name in self.runs[0] if name not in _SAID_IN_NOTES]
        rows = [[run[name] for name in names] for run in self.runs[:_LISTED_SEEDS]]
        if len(self.runs) > _LISTED_SEEDS:
            rows.append([f"{len(self.runs) - _LISTED_SEEDS} more"] + [""] * (len(names) - 1))
        if len(self.runs) > 1:
            rows += [self._summary(names, statistic) for statistic in (np.min, np.median, np.max)]
        lines = [headline, "", text_table(names, rows), ""]
        if diverged := sum(run["status"] == "diverged" for run in self.runs):
            lines.append(f"{diverged} of {len(self.runs)} seeds diverged.")
        return "\n".join(
            [*lines, *self.notes, f"Run file: {self.out}" if self.out else ""]
        ).rstrip()

    def _summary(self, names: list[str], statistic: Any) -> list[Any]:
        row = [statistic.__name__]
        for name in names[1:]:
            numbers = [run[name] for run in self.runs if isinstance(run[name], int | float)]
            row.append(statistic(numbers).item() if numbers else "")
        return row


def seed_entry(seed: int, status: str, score: Mapping[str, float], **more: Any) -> dict[str, Any]:
    """Return a seed's entry in a report. A score that is not a number becomes None."""
    entry: dict[str, Any] = {"seed": seed, "status": status}
    for name, value in score.items():
        entry[score_key(name)] = float(value) if math.isfinite(value) else None
    return entry | more


def score_key(metric: str) -> str:
    """Return a metric's key in a seed's entry."""
    return f"eval_{metric}" if metric in ("return", "steps") else metric


def text_table(header: list[str], rows: list[list[Any]]) -> str:
    """Return right-aligned columns that also read as a Markdown table."""
    texts = [header, *([_as_text(value) for value in row] for row in rows)]
    widths = [max(2, *map(len, column)) for column in zip(*texts, strict=True)]
    texts.insert(1, ["-" * (width - 1) + ":" for width in widths])
    return "\n".join("| " + " | ".join(map(str.rjust, row, widths)) + " |" for row in texts)


def score_text(value: float) -> str:
    """Small values keep their digits, so that they show which side of 0 they are on."""
    return f"{value:.2f}" if abs(value) >= 0.1 else f"{value:.2g}"


def _as_text(value: Any) -> str:
    if isinstance(value, float):
        return score_text(value).removesuffix(".00")
    return "-" if value is None else str(value)
