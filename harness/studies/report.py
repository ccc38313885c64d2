"""A study's report, as Markdown, CSV, JSON and pictures."""

import dataclasses
import io
import json
import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from fastcritic.core.reports import score_text, text_table
from fastcritic.studies.folder import replace_report
from fastcritic.studies.plots import draw_task
from fastcritic.studies.statistics import Row, by_task
from fastcritic.support.intervals import Estimate
from fastcritic.support.text import as_csv, as_markdown, one_line

Show = Callable[[str], str]
"""Makes a user's name safe for where it is shown."""

_MOST_PICTURES = 50


@dataclasses.dataclass(frozen=True)
class StudyReport:
    """`print` gives its tables."""

    name: str
    folder: Path
    rows: list[Row]
    rescored: list[Row]
    """The best rows and their baselines, on fresh seeds."""

    def summary(self) -> list[dict[str, Any]]:
        """Return the records of summary.csv, as `pandas.DataFrame` takes them."""
        return [_names(stage, row) | _statistics(row) for stage, row in self._stages()]

    def to_json(self) -> str:
        report = {"name": self.name, "out": str(self.folder), "rows": self.summary()}
        return json.dumps(report, allow_nan=False)

    def write(self) -> None:
        """Replace the report in the folder."""
        tasks = list(by_task(self.rows, lambda row: row.arm).values())[:_MOST_PICTURES]
        pictures = {f"task-{number}.png": _as_png(rows) for number, rows in enumerate(tasks, 1)}
        links = "".join(f"\n![{picture}]({picture})\n" for picture in pictures)
        texts = {
            "report.md": f"{self._tables(as_markdown)}\n{links}",
            "summary.csv": as_csv(self.summary()),
            "seeds.csv": as_csv(list(self._seed_records())),
        }
        replace_report(
            self.folder, {name: text.encode() for name, text in texts.items()} | pictures
        )

    def __str__(self) -> str:
        place = f"The report, its CSV files and its plots are in {self.folder}"
        return f"{self._tables(one_line)}\n\n{place}"

    def _tables(self, show: Show) -> str:
        sections, rescored = [f"# {show(self.name)}"], by_task(self.rescored, lambda row: row.arm)
        for task, rows in by_task(self.rows, lambda row: row.arm).items():
            plan, better = rows[0].arm.plan, "higher" if task.sign > 0 else "lower"
            target = "" if task.target is None else f" The target is {task.target:g}."
            about = f"Final {show(task.metric)} on {plan.seeds} seeds; {better} is better.{target}"
            sections += [f"## {show(task.label)}", f"{about} Brackets hold 95% intervals."]
            sections.append(_table(rows, show))
            if again := rescored.get(task):
                best, seeds = max(rows, key=lambda row: row.merit).arm, again[0].arm.plan.seeds
                sections.append(f"The best was {show(best.label)}. On {seeds} fresh seeds:")
                sections.append(_table(again, show))
        return "\n\n".join(sections)

    def _stages(self) -> Iterator[tuple[str, Row]]:
        yield from (("search", row) for row in self.rows)
        yield from (("fresh", row) for row in self.rescored)

    def _seed_records(self) -> Iterator[dict[str, Any]]:
        for stage, row in self._stages():
            outcome, plan, names = row.outcome, row.arm.plan, _names(stage, row)
            for slot, seed in enumerate(plan.seed_numbers):
                solved = None if outcome.solved_after is None else outcome.solved_after[slot]
                yield {
                    **names,
                    "seed": seed,
                    "diverged": bool(outcome.diverged[slot]),
                    "episodes_to_solve": None,
                    f"{plan.unit}s_to_solve": _number(solved, plan.length),
                    **{name: _number(values[slot]) for name, values in outcome.final.items()},
                    **{name: int(values[slot]) for name, values in outcome.sizes.items()},
                }


def _names(stage: str, row: Row) -> dict[str, Any]:
    arm = row.arm
    return {"stage": stage, "task": arm.task.label, "method": arm.method, "setting": arm.setting}


def _statistics(row: Row) -> dict[str, Any]:
    arm = row.arm
    record = {
        "metric": arm.task.metric,
        "target": arm.task.target,
        "seeds": arm.plan.seeds,
        "episodes": arm.plan.episodes if arm.learns else None,
        "steps": arm.plan.steps if arm.learns else None,
        "diverged": int(row.outcome.diverged.sum()),
    }
    estimates = {"iqm": row.iqm, "success": row.success, "episodes_to_solve": None}
    estimates |= {f"{arm.plan.unit}s_to_solve": row.to_solve, "difference": row.difference}
    for name, estimate in estimates.items():
        most = arm.plan.length if name.endswith("to_solve") else math.inf
        values = estimate or (None,) * 3
        keys = name, f"{name}_low", f"{name}_high"
        record |= {key: _number(value, most) for key, value in zip(keys, values, strict=True)}
    record |= {name: float(values.mean()) for name, values in row.outcome.sizes.items()}
    record |= {"p_value": row.p_value, "verdict": row.verdict, "file": f"runs/{arm.file_name}"}
    return record | {f"set.{name}": value for name, value in arm.settings.items()}


def _number(value: Any, most: float = math.inf) -> float | None:
    return float(value) if value is not None and math.isfinite(value) and value <= most else None


def _table(rows: list[Row], show: Show) -> str:
    """Columns that no row fills are left out."""
    lengths = {(row.arm.plan.length, row.arm.plan.unit) for row in rows if row.arm.learns}
    lines = [_line(row, show, with_length=len(lengths) > 1) for row in rows]
    names = dict.fromkeys(name for line in lines for name in line)
    header = [name for name in names if any(line.get(name) for line in lines)]
    return text_table(header, [[line.get(name) or "-" for name in header] for line in lines])


def _line(row: Row, show: Show, with_length: bool) -> dict[str, str]:
    def text(estimate: Estimate | None, write: Any) -> str:
        return estimate.text(write) if estimate else ""

    plan, diverged = row.arm.plan, row.outcome.diverged.sum()
    return {
        "method": show(row.arm.method),
        "setting": show(row.arm.setting),
        "diverged": str(diverged) if diverged else "",
        "IQM": text(row.iqm, score_text),
        "on target": text(row.success, _percent),
        f"{plan.unit}s to solve": text(row.to_solve, partial(_within, plan.length)),
        "difference": text(row.difference, score_text),
        "verdict": row.verdict,
        **{show(name): f"{values.mean():.0f}" for name, values in row.outcome.sizes.items()},
        f"{plan.unit}s": f"{plan.length:,}" if row.arm.learns and with_length else "",
    }


def _percent(share: float) -> str:
    return f"{round(100 * share, 1):g}%"


def _within(most: int, value: float) -> str:
    return f"{value:.0f}" if value <= most else f"over {most}"


def _as_png(rows: list[Row]) -> bytes:
    draw_task(rows).savefig(picture := io.BytesIO(), format="png")
    return picture.getvalue()
