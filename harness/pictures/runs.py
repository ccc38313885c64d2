"""Pictures of runs. Each `draw_` function fills the axes that it is given."""

from os import PathLike
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fastcritic.kernels.compiler.jit import Array
from fastcritic.pictures.episodes import episode_panels
from fastcritic.pictures.figures import check_picture, new_figure, plain, save_figure
from fastcritic.storage.run import BLOCK_VALUES, Run, as_run

_CURVE_POINTS = 500


def plot(
    run: Run | str | PathLike[str], out: str | PathLike[str] | None = None, *, force: bool = False
) -> Figure:
    """Return a run's learning curves and one of its episodes, and save them if `out` is given."""
    check_picture(out, force)
    run = as_run(run)
    if not run.finished.any():
        raise ValueError(f"{run.path} has no finished episode to plot")
    sim = run.plan.sim
    curves, panels = [*sim.objectives, *run.plan.learner.metrics], episode_panels(sim, run)
    figure, axes = new_figure(len(curves) + len(panels))
    whose = f"{len(run.seeds)} seeds" if len(run.seeds) > 1 else f"seed {run.seeds[0]}"
    figure.suptitle(plain(f"{run.plan.learner.name} on {sim.label}, {whose}"))
    for ax, name in zip(axes, curves, strict=False):
        draw_training(ax, run, name, label="training")
        if name in run.evaluations and run.plan.evaluation_points:
            draw_evaluations(ax, run, name, label="greedy")
            ax.legend()
    for ax, draw in zip(axes[len(curves) :], panels, strict=True):
        draw(ax)
    if out is not None:
        save_figure(figure, out)
    return figure


def draw_band(ax: Axes, x: Array, values: Array, **style: Any) -> None:
    """Draw the median over seeds of (seed, x) values, shading the middle 80%. NaN is left out."""
    known = ~np.isnan(values).all(axis=0)
    if known.any():
        low, median, high = np.nanpercentile(values[:, known], [10, 50, 90], axis=0)
        (line,) = ax.plot(x[known], median, marker="o" if known.sum() == 1 else "", **style)
        ax.fill_between(x[known], low, high, color=line.get_color(), alpha=0.2, linewidth=0)


def draw_training(ax: Axes, run: Run, name: str, start: int = 0, **style: Any) -> None:
    """Draw a column of `run.episodes`, averaged in bins if the run is long."""
    column, episodes = run.episodes.lazy[name], run.plan.episodes
    edges = np.linspace(0, episodes, min(episodes, _CURVE_POINTS) + 1).astype(int)
    block, means = max(BLOCK_VALUES // episodes, 1), []
    for first in range(0, len(run.seeds), block):
        sums = np.add.reduceat(column[first : first + block], edges[:-1], axis=1, dtype=np.float64)
        complete = edges[1:] <= run.finished[first : first + block, None]
        means.append(np.where(complete, sums / np.diff(edges), np.nan))
    draw_band(ax, start + (edges[:-1] + edges[1:] + 1) / 2, np.concatenate(means), **style)
    ax.set(xlabel="episode", ylabel=plain(name).replace("_", " "))


def draw_evaluations(ax: Axes, run: Run, name: str, start: int = 0, **style: Any) -> None:
    """Draw a column of `run.evaluations`."""
    draw_band(ax, start + np.array(run.plan.evaluation_points), run.evaluations[name], **style)
    ax.set(xlabel="episode", ylabel=plain(name).replace("_", " "))
