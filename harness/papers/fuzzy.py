"""The experiments of Wang, Cheng and Yi (2006), and how the printed learner fares in them."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from fastcritic.core.reports import text_table
from fastcritic.pictures.figures import new_figure
from fastcritic.pictures.policies import draw_rules
from fastcritic.pictures.runs import draw_evaluations, draw_training
from fastcritic.runs.evaluation import evaluate
from fastcritic.runs.training import train
from fastcritic.storage.run import Run
from fastcritic.support.intervals import estimate, successes

_CLAIMED_STEPS, _CLAIMED_FROM_EPISODE = 100, 60
_HEAVIER = {"sim.gravity": 0.003}


def reproduce_fuzzy(folder: Path, seeds: int) -> tuple[str, dict[str, Figure]]:
    """Return a Markdown report and its figures."""

    def run(name: str, sim: str, **options: Any) -> Run:
        out = folder / f"{name}.h5"
        return train(sim, "fuzzy", seeds=seeds, out=out, progress=True, **options).last

    defaults = run("defaults", "mountain-car-paper", eval_every=1)
    printed = run("printed", "mountain-car-paper", eval_every=1, preset="paper")
    before = run("before", "mountain-car", eval_every=10)
    after = run("after", "mountain-car", eval_every=10, settings=_HEAVIER, init=before)
    afresh = run("afresh", "mountain-car", eval_every=10, settings=_HEAVIER)
    frozen = [
        entry["eval_return"] for entry in evaluate("mountain-car", before, settings=_HEAVIER).runs
    ]

    learners = {"defaults": defaults, "paper preset": printed}
    returns = {
        "before the change": before.final["return"],
        "after it, frozen": np.array(frozen, float),
        "after it, learning on": after.final["return"],
        "after it, from nothing": afresh.final["return"],
    }
    recovery = [
        [name, estimate(values), successes(values > -200)] for name, values in returns.items()
    ]
    report = f"""# The adaptive fuzzy actor-critic

Seeds 0 to {seeds - 1}. Brackets hold 95% intervals, and shading the middle 80% of seeds.

On `mountain-car-paper`, the paper claims episodes under {_CLAIMED_STEPS} steps from episode \
{_CLAIMED_FROM_EPISODE} on. After {defaults.plan.episodes} episodes:

{_claim_table(learners)}

On `mountain-car`, gravity rises from 0.0025 to 0.003 after {before.plan.episodes} episodes.
As many follow:

{text_table(["greedy policy", "median return", "seeds that arrive"], recovery)}
"""
    figures = {
        "figure-3": _figure_3(defaults),
        "rules": _rule_maps(defaults, before),
        "presets": _preset_curves(learners),
        "gravity": _recovery_curves(before, after, afresh),
    }
    return report, figures


def _claim_table(learners: dict[str, Run]) -> str:
    header = ["learner", "greedy policy under 100", "its median steps", "training under 100 too"]
    rows = []
    for name, run in learners.items():
        greedy, report = run.final["steps"], run.report()
        late = run.episodes["steps"][:, _CLAIMED_FROM_EPISODE - 1 :]
        trained = ((late > 0) & (late < _CLAIMED_STEPS)).all(axis=1)
        rules = estimate([entry["rules"] for entry in report.runs], digits=0)
        claim = successes(greedy < _CLAIMED_STEPS), estimate(greedy, digits=0), successes(trained)
        rows.append([name, *claim, rules, run.status.count("diverged")])
    return text_table([*header, "median rules", "diverged"], rows)


def _figure_3(run: Run) -> Figure:
    figure, axes = new_figure(4, columns=2)
    figure.suptitle(
        f"Figure 3: seed {run.seeds[0]} with the defaults, and its last training episode"
    )
    lengths, last = run.episodes["steps"][0], run.trajectory()
    axes[0].plot(np.arange(1, len(lengths) + 1), lengths)
    axes[0].axhline(_CLAIMED_STEPS, color="grey", linestyle=":")
    axes[0].set(title="(a) learning curve", xlabel="episode", ylabel="steps")
    panels = {
        "(b) position": last["observation"][:, 0, 0],
        "(c) velocity": last["observation"][:, 0, 1],
        "(d) control": last["action"][:, 0, 0] - 1,
    }
    for ax, (title, values) in zip(axes[1:], panels.items(), strict=True):
        ax.plot(values, drawstyle="steps-post" if "control" in title else "default")
        ax.set(title=title, xlabel="step")
    return figure


def _rule_maps(*runs: Run) -> Figure:
    figure, axes = new_figure(len(runs))
    figure.set_size_inches(12, 5)
    for ax, run in zip(axes, runs, strict=True):
        seed = run.seeds[0]
        draw_rules(ax, run, seed)
        path = run.trajectory(seed)["observation"][:, 0]
        ax.plot(path[:, 0], path[:, 1], color="crimson")
        ax.set_title(
            f"{run.plan.sim.name}: {len(run.state(seed)['value'])} rules, and the last episode"
        )
    return figure


def _preset_curves(learners: dict[str, Run]) -> Figure:
    figure, axes = new_figure(3)
    for name, run in learners.items():
        draw_training(axes[0], run, "steps", label=name)
        draw_evaluations(axes[1], run, "steps", label=name)
        draw_training(axes[2], run, "rules", label=name)
    for ax, title in zip(axes, ("training episodes", "greedy policy", "rule base"), strict=True):
        ax.set_title(title)
    for ax in axes[:2]:
        ax.axhline(_CLAIMED_STEPS, color="grey", linestyle=":")
        ax.set_yscale("log")
    axes[2].legend()
    return figure


def _recovery_curves(before: Run, after: Run, afresh: Run) -> Figure:
    figure, axes = new_figure(2)
    change = before.plan.length
    for ax, draw, title in zip(
        axes, (draw_training, draw_evaluations), ("training episodes", "greedy policy"), strict=True
    ):
        draw(ax, before, "return", color="C0", label="one learner throughout")
        draw(ax, after, "return", change, color="C0")
        draw(ax, afresh, "return", change, color="C1", label="a new learner")
        ax.axvline(change, color="grey", linestyle=":", label="gravity rises by a fifth")
        ax.set_title(title)
    axes[1].legend(fontsize="small")
    return figure
