"""The picture of one task in a study."""

import textwrap
from collections.abc import Sequence

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fastcritic.core.plan import Unit
from fastcritic.pictures.figures import new_figure, plain
from fastcritic.pictures.runs import draw_evaluations, draw_training
from fastcritic.storage.run import load
from fastcritic.studies.statistics import Row

_MOST_ROWS = 20
_LABEL_WIDTH = 44
_COLOURS = [colormaps["tab20"](n) for n in (*range(0, 20, 2), *range(1, 20, 2))]


def draw_task(rows: Sequence[Row]) -> Figure:
    """Draw the baseline's and the best rows' scores, and their learning curves in those colours."""
    task = rows[0].arm.task
    ranked = sorted(rows, key=lambda row: (row.verdict != "baseline", -row.merit))[:_MOST_ROWS]
    learners = [row.arm.plan for row in ranked if row.arm.learns]
    unit: Unit = "step" if any(plan.steps for plan in learners) else "episode"
    drawers = [draw_training] if learners else []
    drawers += [draw_evaluations] if any(plan.evaluation_points for plan in learners) else []
    figure, (scores, *curves) = new_figure(1 + len(drawers))
    figure.set_size_inches(figure.get_figwidth() + 3, max(3.8, 1.2 + 0.3 * len(ranked)))
    figure.suptitle(plain(task.label))
    _draw_scores(scores, ranked)
    for row, colour in zip(ranked, _COLOURS, strict=False):
        if row.arm.learns:
            with load(row.outcome.path) as run:
                for ax, draw in zip(curves, drawers, strict=True):
                    draw(ax, run, task.metric, unit=unit, color=colour)
        elif row.iqm:
            for ax in curves:
                ax.axhline(row.iqm.value, color=colour, linestyle="--", linewidth=1)
    for ax, title in zip(curves, ("training", "greedy"), strict=False):
        ax.set_title(f"{title}: the median, and the middle 80% of seeds", fontsize="medium")
    return figure


def _draw_scores(ax: Axes, rows: Sequence[Row]) -> None:
    for place, (row, colour) in enumerate(zip(rows, _COLOURS, strict=False)):
        if row.iqm:
            ax.plot([row.iqm.low, row.iqm.high], [place, place], color=colour, linewidth=3)
            ax.plot(row.iqm.value, place, "o", color=colour)
    labels = [textwrap.fill(row.arm.label, _LABEL_WIDTH, max_lines=2) for row in rows]
    ax.set_yticks(range(len(rows)), map(plain, labels), fontsize="small")
    ax.set(xlabel=rows[0].arm.task.metric.replace("_", " "), ylim=(len(rows) - 0.5, -0.5))
    ax.set_title("final: the IQM, and its 95% interval", fontsize="medium")
