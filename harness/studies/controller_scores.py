"""A controller's scores in a study: one JSON file, which grows as seeds are added."""

import dataclasses
import json
from pathlib import Path
from typing import Any

from fastcritic.core.plan import Plan
from fastcritic.plugins.classes import describe
from fastcritic.registry import CONTROLLERS, restore
from fastcritic.runs.evaluation import evaluate
from fastcritic.support.files import atomic_file

Scores = dict[str, Any]
"""`tuned` holds what tuning chose, and `runs` each seed's entry of a `Report`."""


@dataclasses.dataclass(frozen=True)
class Scoring:
    """Seeds on which to score a controller, as plain data that another machine can act on."""

    sim: dict[str, Any]
    controller: str
    settings: dict[str, Any]
    seeds: range
    episodes: int

    def run(self, threads: int) -> Scores:
        report = evaluate(
            restore("sim", self.sim),
            controller=CONTROLLERS[self.controller](),
            episodes=self.episodes,
            seed=self.seeds.start,
            seeds=len(self.seeds),
            settings=self.settings,
            threads=threads,
        )
        return {"tuned": report.extra["tuned"], "runs": report.runs}


def missing_scores(path: Path, plan: Plan) -> Scoring | None:
    """Return the work that the file lacks. What was tuned once is not tuned again."""
    scores = read_scores(path)
    done = {entry["seed"] for entry in scores["runs"]}
    missing = [seed for seed in plan.seed_numbers if seed not in done]
    if not missing:
        return None
    # Tuning leaves alone the settings that were given, so only those are passed on.
    sim, own = (
        {name: value for name, value in describe(part)["settings"].items() if name in given}
        for part, given in (
            (plan.sim, plan.sim.model_fields_set),
            (plan.learner, plan.learner.model_fields_set),
        )
    )
    seeds, settings = range(missing[0], missing[-1] + 1), own | scores["tuned"]
    described = describe(plan.sim) | {"settings": sim}
    return Scoring(described, plan.learner.name, settings, seeds, plan.final_episodes)


def read_scores(path: Path) -> Scores:
    try:
        return json.loads(path.read_bytes()) if path.exists() else {"tuned": {}, "runs": []}
    except ValueError as error:
        raise ValueError(f"{path} is damaged, so delete it: {error}") from None


def add_scores(path: Path, new: Scores) -> None:
    old = read_scores(path)
    runs = {entry["seed"]: entry for entry in old["runs"] + new["runs"]}
    scores = {"tuned": old["tuned"] | new["tuned"], "runs": [runs[seed] for seed in sorted(runs)]}
    with atomic_file(path) as file:
        file.write(json.dumps(scores, indent=1).encode())
