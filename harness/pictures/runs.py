"""Pictures of runs. Each `draw_` function fills the axes that it is given."""

from collections.abc import Iterator
from os import PathLike
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fastcritic.core.plan import Unit
from fastcritic.kernels.compiler.jit import Array
from fastcritic.pictures.episodes import episode_panels
from fastcritic.pictures.figures import check_picture, new_figure, plain, save_figure
from fastcritic.storage.columns import BLOCK_VALUES
from fastcritic.storage.run import Run, as_run
from fastcritic.support.checks import look_up

_CURVE_POINTS = 500
_UNITS: dict[str, Unit] = {"episodes": "episode", "steps": "step"}


def plot(
    run: Run | str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    by: str | None = None,
    force: bool = False,
) -> Figure:
    """Return a run's learning curves and one of its episodes, and save them if `out` is given.

    The curves go `by` "episodes" or "steps": by default, whichever gives the run's length.
    """
    unit = look_up("axis", by, _UNITS) if by else None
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
        draw_training(ax, run, name, unit=unit, label="training")
        if name in run.evaluations and run.plan.evaluation_points:
            draw_evaluations(ax, run, name, unit=unit, label="greedy")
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


def draw_training(
    ax: Axes, run: Run, name: str, start: int = 0, unit: Unit | None = None, **style: Any
) -> None:
    """Draw a column of `run.episodes`, averaged in bins if the run is long."""
    unit = unit or run.plan.unit
    end = run.plan.length if unit == run.plan.unit else int(run.done(unit).max())
    edges = np.linspace(0, end, min(end, _CURVE_POINTS) + 1).astype(int)
    means = []
    for ends, values in zip(_episode_ends(run, unit), _rows(run, name), strict=True):
        means.append(_bin_means(ends, values, edges))
    draw_band(ax, start + (edges[:-1] + edges[1:] + 1) / 2, np.array(means), **style)
    ax.set(xlabel=unit, ylabel=plain(name).replace("_", " "))


def draw_evaluations(
    ax: Axes, run: Run, name: str, start: int = 0, unit: Unit | None = None, **style: Any
) -> None:
    """Draw a column of `run.evaluations`."""
    unit = unit or run.plan.unit
    points, scores = np.array(run.plan.evaluation_points), run.evaluations[name]
    if unit != run.plan.eval_unit and len(points):
        points, scores = _in_other_unit(run, unit, points, scores)
    draw_band(ax, start + points, scores, **style)
    ax.set(xlabel=unit, ylabel=plain(name).replace("_", " "))


def _bin_means(ends: Array, values: Array, edges: Array) -> Array:
    """Weigh each episode by its share of a bin. A bin that the seed did not fill is NaN."""
    means = []
    for part in np.nan_to_num(values, posinf=0, neginf=0), np.isfinite(values):
        totals = np.append(0, (part * np.diff(ends)).cumsum())
        means.append(np.diff(np.interp(edges, ends, totals, right=np.nan)))
    return means[0] / np.where(means[1] > 0, means[1], np.nan)


def _in_other_unit(run: Run, unit: Unit, points: Array, scores: Array) -> tuple[Array, Array]:
    """Seeds reach a point at different times, so their curves are brought to a common grid."""
    grid = np.linspace(0, run.done(unit).max(), min(2 * len(points), _CURVE_POINTS) + 1)[1:]
    curves = np.full((len(scores), len(grid)), np.nan)
    pairs = zip(_episode_ends(run, run.plan.eval_unit), _episode_ends(run, unit), strict=True)
    for curve, row, (counted, wanted) in zip(curves, scores, pairs, strict=True):
        if len(after := np.searchsorted(counted, points[points <= counted[-1]])):
            curve[:] = np.interp(grid, wanted[after], row[: len(after)], np.nan, np.nan)
    return grid, curves


def _episode_ends(run: Run, unit: Unit) -> Iterator[Array]:
    """Yield for each seed 0, and then the episodes or steps at the end of each episode."""
    if unit == "episode":
        return (np.arange(count + 1) for count in run.finished)
    return (np.append(0, steps.cumsum(dtype=np.int64)) for steps in _rows(run, "steps"))


def _rows(run: Run, name: str) -> Iterator[Array]:
    """Yield each seed's finished episodes from a column, reading a block at a time."""
    column, reached = run.episodes.lazy[name], max(int(run.finished.max()), 1)
    height = max(BLOCK_VALUES // reached, 1)
    for first in range(0, len(run.seeds), height):
        block = column[first : first + height, :reached]
        yield from (row[:n] for row, n in zip(block, run.finished[first:], strict=False))
