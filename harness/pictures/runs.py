"""Pictures of runs. Each `draw_` function fills the axes that it is given."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..checks import check_ending, check_output
from ..kernels.jit import Array
from ..learners.sentences import action_names
from ..sims import Traffic
from ..storage.run import BLOCK_CELLS, Run, as_run
from .queues import draw_density, draw_queues, plain, watch_episode

_CURVE_POINTS = 500
_MOST_INPUTS, _MOST_CHOICES = 4, 12
_TRAFFIC_CURVES = "delay", "longest_wait"


def plot(
    run: Run | str | PathLike[str], out: str | PathLike[str] | None = None, *, force: bool = False
) -> Figure:
    """Return a run's learning curves and one of its episodes, and save them if `out` is given."""
    check_picture(out, force)
    run = as_run(run)
    if not run.finished.any():
        raise ValueError(f"{run.path} has no finished episode to plot")
    sim = run.plan.sim
    curves = [
        *(_TRAFFIC_CURVES if isinstance(sim, Traffic) else ["return"]),
        *run.plan.learner.metrics,
    ]
    seeds = [
        seed for seed in run.usable_seeds if isinstance(sim, Traffic) or len(run.recorded(seed))
    ]
    details = 2 if isinstance(sim, Traffic) else min(sim.spaces.inputs, _MOST_INPUTS) + 2
    figure, axes = new_figure(len(curves) + (details if seeds else 0))
    whose = f"{len(run.seeds)} seeds" if len(run.seeds) > 1 else f"seed {run.seeds[0]}"
    figure.suptitle(plain(f"{run.plan.learner.name} on {sim.label}, {whose}"))
    for ax, name in zip(axes, curves, strict=False):
        draw_training(ax, run, name, label="training")
        if name in run.evaluations and run.plan.evaluation_points:
            draw_evaluations(ax, run, name, label="greedy")
            ax.legend()
    if seeds and isinstance(sim, Traffic):
        episode = watch_episode(sim, run.plan.learner, run.state(seeds[0]), seeds[0])
        draw_queues(axes[-2], episode)
        draw_density(axes[-1], episode)
    elif seeds:
        draw_trajectory(axes[len(curves) :], run, seeds[0])
    if out is not None:
        figure.savefig(out)
    return figure


def check_picture(out: str | PathLike[str] | None, force: bool) -> None:
    if out is not None:
        check_ending(out, ".png", ".pdf", ".svg")
        check_output(Path(out), force)


def new_figure(panels: int, columns: int = 4) -> tuple[Figure, list[Axes]]:
    """Return a figure with a grid of panels."""
    columns = min(panels, columns)
    rows = -(-panels // columns)
    figure = Figure((4.4 * columns, 3.4 * rows), dpi=110, layout="constrained")
    axes = [figure.add_subplot(rows, columns, panel + 1) for panel in range(panels)]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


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
    block, means = max(BLOCK_CELLS // episodes, 1), []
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


def draw_trajectory(axes: Sequence[Axes], run: Run, seed: int) -> None:
    """Draw the first agent's inputs, action and value in the seed's last recorded episode."""
    steps, spaces = run.trajectory(seed), run.plan.sim.spaces
    *inputs, action, value = axes
    for i, ax in enumerate(inputs):
        ax.plot(steps["observation"][:, 0, i])
        ax.set(ylabel=labelled(spaces.names, spaces.units, i))
    action.plot(steps["action"][:, 0], drawstyle="steps-post")
    action.set(ylabel="action")
    if 0 < spaces.choices <= _MOST_CHOICES:
        action.set_yticks(range(spaces.choices), map(plain, action_names(spaces)))
    value.plot(steps["value"][:, 0])
    value.set(ylabel="value")
    for ax in axes:
        ax.set(xlabel=f"step of episode {run.recorded(seed)[-1] + 1}, seed {seed}")


def labelled(names: Sequence[str], units: Sequence[str], i: int) -> str:
    """Return the `i`th name with its unit, for an axis."""
    return plain(f"{names[i]}, {units[i]}" if units and units[i] else names[i])
