"""What `improve` found: the evidence, and the verdict that follows from it."""

import dataclasses
import json
import math
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fastcritic.core.reports import text_table
from fastcritic.improving.calibration import Calibration
from fastcritic.improving.choosing import Record
from fastcritic.improving.corridor import Corridor
from fastcritic.improving.methods import Method
from fastcritic.improving.observations import mean_score
from fastcritic.support.intervals import Estimate, paired_mean

_KINDS = {"fixed": "retimed plan", "responsive": "controller", "learned": "learned controller"}
_FIGURES = "travel_time", "longest_wait", "arrivals", "bus_delay", "pedestrian_delay"


def gain(record: Record, plan: Record) -> Estimate:
    """Return the share of the plan's delay that is saved, seed for seed."""
    before = np.array([plan.seen[seed].delay for seed in record.seen])
    after = np.array([seen.delay for seen in record.observations])
    saved = paired_mean((before - after) / max(before.mean(), 1e-9))[0]
    return saved._replace(high=min(saved.high, 1.0))


def objection(record: Record, plan: Record) -> str | None:
    """Return why a method may not replace the plan, given both on fresh seeds."""
    faults = record.faults(plan)
    return faults[0] if faults else None if gain(record, plan).low > 0 else "its gain was not clear"


@dataclasses.dataclass(frozen=True)
class Improvement:
    """What `improve` chose, and why. `print` gives the verdict and a table of the methods."""

    folder: Path
    in_sumo: bool
    plan: Record
    """On fresh seeds, which played no part in training or choosing."""
    challenger: Record | None
    """The method that was picked to replace the plan, on those seeds."""
    others: list[Record]
    """The best form of some other methods, on those seeds."""
    tried: list[Record]
    """The plan, and then all that was observed while choosing."""
    forecasts: dict[Method, float]
    """The delay of each method in our own model."""
    calibration: Calibration | None
    corridor: Corridor
    settings: dict[str, Any]
    """The simulator's that the user gave."""
    seconds: float

    @cached_property
    def chosen(self) -> Method:
        """The challenger, if it was clearly better than the plan, or else the plan."""
        if self.challenger and not objection(self.challenger, self.plan):
            return self.challenger.method
        return self.plan.method

    @property
    def is_improved(self) -> bool:
        return self.chosen is not self.plan.method

    @property
    def left_alone(self) -> list[str]:
        """The signals that stay on their own programmes."""
        return [
            name for name in self.chosen.sim.layout.signals if name not in self.chosen.controlled
        ]

    @property
    def verdict(self) -> str:
        where = "SUMO" if self.in_sumo else "our own model"
        caveat = "" if self.in_sumo else " This is unverified: no other simulator has checked it."
        if self.challenger is None:
            return f"Keep the plan. In {where}, no method did better without a fault.{caveat}"
        saved, name = gain(self.challenger, self.plan), self.challenger.method.name
        figures = (
            f"the mean delay of a trip went from {self.plan.delay:.1f} s to"
            f" {self.challenger.delay:.1f} s in {where}: a saving of {saved.value:.0%}"
            f" (95% interval {saved.low:.0%} to {saved.high:.0%}, over {len(self.plan.seen)}"
            f" fresh seeds).{caveat}"
        )
        if why := objection(self.challenger, self.plan):
            return f"Keep the plan. The best candidate was “{name}”, but {why}. With it, {figures}"
        signals, kind = len(self.chosen.sim.layout.signals), _KINDS[self.chosen.family]
        share = f" at {len(self.chosen.controlled)} of {signals} signals" if self.left_alone else ""
        return f"The {kind} “{name}”{share} beats the plan. With it, {figures}"

    def methods(self) -> list[dict[str, Any]]:
        """Return a record for each method, from its best form and its freshest seeds."""
        fresh = {own.method.name: own for own in (*self.others, self.challenger, self.plan) if own}
        rows = []
        for method, forecast in self.forecasts.items():
            forms = [own for own in self.tried if own.method.name == method.name]
            forms.sort(key=lambda own: (bool(own.faults(self.tried[0])), own.delay))
            record = fresh.get(method.name) or next(iter(forms), None)
            row = {"method": method.name, "kind": method.family}
            rows.append(
                row | self._figures(record, method.name in fresh) | {"model_delay": forecast}
            )
        return sorted(rows, key=lambda row: (row["kind"] != "plan", row["delay"] or math.inf))

    def _figures(self, record: Record | None, is_fresh: bool) -> dict[str, Any]:
        plan = self.plan if is_fresh else self.tried[0]
        seen = record.observations if record else []
        saved = Estimate(math.nan)
        if record and record is not plan:
            saved = (
                gain(record, plan)
                if is_fresh
                else Estimate(1 - record.delay / max(plan.delay, 1e-9))
            )
        numbers = {"delay": mean_score(seen, "delay")}
        numbers |= dict(zip(("saving", "saving_low", "saving_high"), saved, strict=True))
        numbers |= {name: mean_score(seen, name) for name in _FIGURES}
        return {
            "signals": len(record.method.controlled) if record else None,
            "seeds": len(seen),
            "evidence": "fresh" if is_fresh else "choosing" if record else "not run",
            **{name: None if math.isnan(value) else value for name, value in numbers.items()},
            "fault": "; ".join(record.faults(plan)) if record else "",
        }

    def to_json(self) -> str:
        kept = self.challenger if self.is_improved and self.challenger else self.plan
        saved = gain(kept, self.plan)
        facts = {
            "sim": self.chosen.sim.label,
            "verdict": self.verdict,
            "improved": self.is_improved,
            "verified": self.in_sumo,
            "chosen": self.chosen.name,
            "uncontrolled": self.left_alone,
            "plan_delay": self.plan.delay,
            "delay": kept.delay,
            **dict(zip(("saving", "saving_low", "saving_high"), saved, strict=True)),
            "fresh_seeds": list(self.plan.seen),
            "methods": self.methods(),
            "seconds": self.seconds,
            "out": str(self.folder / "run.h5"),
            "report": str(self.folder / "report.html"),
        }
        return json.dumps(facts, allow_nan=False)

    def __str__(self) -> str:
        names = ["method", "signals", "evidence", "seeds", "delay", "model_delay", "fault"]
        table = text_table(names, [[row[name] for name in names] for row in self.methods()])
        files = f"Report: {self.folder / 'report.html'}\nRun file: {self.folder / 'run.h5'}"
        return "\n\n".join([self.verdict, table, files])
