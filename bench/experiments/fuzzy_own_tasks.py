"""The fuzzy learner with no setting given, on tasks that have no defaults of their own.

python bench/experiments/fuzzy_own_tasks.py [TASK...]
"""

import functools
import tempfile
from pathlib import Path

import numpy as np
from sizes import TINY, run_parts, sized

import fastcritic
from fastcritic.core.reports import text_table
from fastcritic.support.intervals import estimate

FOLDER = Path(__file__).parents[1] / "tasks"
# The general defaults were tuned on the first four, and never on the rest.
TASKS = {
    "puddle": ("puddle.py:Puddle", {}),
    "swingup": ("swingup.py:SwingUp", {}),
    "quad": ("quad.py:Quad", {}),
    "quad-cost": ("quad.py:Quad", {"sim.cost": True}),
    "stage": ("plants.py:Linear", {"sim.plant": "stage"}),
    "oven": ("plants.py:Linear", {"sim.plant": "oven"}),
    "cliff": ("tables.py:Tabular", {"sim.problem": "cliff"}),
}


def untuned(task: str, folder: Path) -> str:
    name, settings = TASKS[task]
    options = {
        "steps": sized(2_000_000, 1000),
        "seeds": sized(10, 1),
        "record": "none",
        "threads": 1,
    }
    out = folder / f"{task}.h5"
    run = fastcritic.train(f"{FOLDER}/{name}", "fuzzy", settings=settings, out=out, **options)
    sim, best, last = run.plan.sim, run.final["return"], run.last.final["return"]
    if hasattr(sim, "reference"):
        scored = fastcritic.evaluate(sim, controller=sim.reference(), seeds=len(run.seeds))
        wanted = np.array([entry["eval_return"] for entry in scored.runs])
        best, last = (100 * (returns - wanted) / np.abs(wanted) for returns in (best, last))
        task += ", % over the reference"
    row = [task, estimate(best), f"{best.min():.1f}", estimate(last)]
    row.append(estimate(run.sizes["rules"], digits=0))
    return text_table(["task", "return", "worst", "last policy", "rules"], [row])


if __name__ == "__main__":
    parts = {task: functools.partial(untuned, task) for task in list(TASKS)[: 1 if TINY else None]}
    with tempfile.TemporaryDirectory() as folder:
        run_parts(parts, Path(folder))
