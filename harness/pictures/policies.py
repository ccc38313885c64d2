"""Pictures of what a learner has learned: its policy, its values and its membership functions."""

import textwrap
from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from fastcritic.core.policy import Policy
from fastcritic.kernels.compiler.jit import Array
from fastcritic.learners import FuzzyActorCritic, Rules
from fastcritic.learners.fuzzy.sentences import action_names
from fastcritic.pictures.figures import check_picture, labelled, new_figure, plain, save_figure
from fastcritic.policies.readable import recent_observations, rules
from fastcritic.storage.run import Run, as_run
from fastcritic.support.checks import look_up

_POINTS = 140
_MOST_DIMENSIONS, _MOST_MEMBERSHIPS, _BOLD_RULES = 3, 8, 8
_COLOURS = "#9ecae1", "#fdae6b", "#a1d99b", "#bcbddc", "#fa9fb5", "#ffed6f", "#c49c94", "#d9d9d9"


class Slice:
    """A policy on a grid over one or two inputs, with the others held at their usual values."""

    def __init__(self, run: Run, seed: int | None, inputs: Sequence[str] = ()) -> None:
        policy = run.policy(seed)
        self.spaces = spaces = policy.spaces
        numbers = {name: i for i, name in enumerate(spaces.names)}
        inputs = [inputs] if isinstance(inputs, str) else inputs
        self.axes = [look_up("input", name, numbers) for name in inputs or spaces.names[:2]]
        if not len(set(self.axes)) == len(self.axes) <= 2:
            raise ValueError("name one input, or two different ones")
        self.seen = recent_observations(run, seed)
        self.held = np.median(self.seen if len(self.seen) else [spaces.low, spaces.high], axis=0)
        self.grids = [np.linspace(spaces.low[i], spaces.high[i], _POINTS) for i in self.axes]

        mesh = np.stack(np.meshgrid(*self.grids), axis=-1)
        points = np.tile(self.held, (*mesh.shape[:-1], 1))
        points[..., self.axes] = mesh
        policy = Policy(policy.learner, spaces.flattened(), policy.saved)
        self.actions = np.reshape(policy(points), (*points.shape[:-1], -1))
        self.values = np.asarray(policy.value(points))

    def draw(self, ax: Axes, heights: Array, label: str, **style: Any) -> None:
        """Draw a line over one input, or colours over two."""
        ax.set(xlabel=labelled(self.spaces.names, self.spaces.units, self.axes[0]))
        if len(self.axes) == 1:
            ax.plot(self.grids[0], heights)
            ax.set(ylabel=label)
            return
        mesh = ax.pcolormesh(*self.grids, heights, rasterized=True, **style)
        ax.set(ylabel=labelled(self.spaces.names, self.spaces.units, self.axes[1]))
        ax.set(xlim=self.grids[0][[0, -1]], ylim=self.grids[1][[0, -1]])
        if label:
            ax.figure.colorbar(mesh, ax=ax, label=label)

    def draw_choices(self, ax: Axes) -> None:
        names = [plain(name) for name in action_names(self.spaces)]
        choices = self.actions[..., 0]
        colours = [_COLOURS[k % len(_COLOURS)] for k in range(len(names))]
        self.draw(ax, choices, "", cmap=ListedColormap(colours), vmin=-0.5, vmax=len(names) - 0.5)
        if len(self.axes) == 1:
            ax.set_yticks(range(len(names)), names)
        else:
            keys = [Patch(color=colours[k], label=names[k]) for k in np.unique(choices)]
            ax.legend(handles=keys, loc="lower right", fontsize="small")


def plot_policy(
    run: Run | str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    seed: int | None = None,
    inputs: Sequence[str] = (),
    force: bool = False,
) -> Figure:
    """Return a seed's policy and value over `inputs`, and any membership functions.

    By default the inputs are the first two. The figure is saved if `out` is given.
    """
    check_picture(out, force)
    run = as_run(run)
    cut = Slice(run, seed, inputs)
    spaces, is_fuzzy = cut.spaces, isinstance(run.plan.learner, FuzzyActorCritic)
    maps = 1 if spaces.choices else min(spaces.outputs, _MOST_DIMENSIONS)
    figure, axes = new_figure(maps + 1 + is_fuzzy * min(spaces.inputs, _MOST_MEMBERSHIPS))
    held = [f"{n} {cut.held[i]:.3g}" for i, n in enumerate(spaces.names) if i not in cut.axes]
    title = f"{run.plan.learner.name} on {run.plan.sim.label}"
    held_text = textwrap.shorten(", ".join(held), 80, placeholder=" ...")
    figure.suptitle(plain(title + (f"\nat {held_text}" if held else "")))

    if spaces.choices:
        cut.draw_choices(axes[0])
    for k in range(0 if spaces.choices else maps):
        label = labelled(action_names(spaces), spaces.action_units, k)
        limits = {"vmin": spaces.action_low[k], "vmax": spaces.action_high[k]}
        cut.draw(axes[k], cut.actions[..., k], label, cmap="coolwarm", **limits)
    cut.draw(axes[maps], cut.values, "value")
    if len(cut.axes) == 2:
        visited = cut.seen[:, cut.axes].T
        axes[maps].plot(*visited, ".", color="white", markersize=1)
    if is_fuzzy:
        base = rules(run, seed)
        for i, ax in enumerate(axes[maps + 1 :]):
            draw_memberships(ax, base, i)
    if out is not None:
        save_figure(figure, out)
    return figure


def draw_memberships(ax: Axes, base: Rules, i: int) -> None:
    """Draw every rule's membership function of one input, and the first few in colour."""
    x = np.linspace(base.spaces.low[i], base.spaces.high[i], 4 * _POINTS)
    degrees = np.exp(-(((x - base.centres[:, [i]]) / base.widths[:, [i]]) ** 2) / 2)
    curves = [np.column_stack([x, curve]) for curve in degrees[_BOLD_RULES:]]
    ax.add_collection(LineCollection(curves, colors="#00000018", linewidths=0.5), autolim=False)
    ax.plot(x, degrees[:_BOLD_RULES].T)
    ax.locator_params("x", nbins=6)
    ax.set(xlabel=labelled(base.spaces.names, base.spaces.units, i), ylabel="membership")


def draw_rules(ax: Axes, run: Run, seed: int) -> None:
    """Draw a two-input fuzzy policy as colours, under an ellipse of one width for each rule."""
    Slice(run, seed).draw_choices(ax)
    base = rules(run, seed)
    outlines = EllipseCollection(
        2 * base.widths[:, 0],
        2 * base.widths[:, 1],
        0,
        units="xy",
        offsets=base.centres,
        offset_transform=ax.transData,
        facecolors="none",
        edgecolors="#00000060",
        linewidths=0.6,
    )
    ax.add_collection(outlines, autolim=False)
    ax.plot(*base.centres.T, ".", color="black", markersize=3)
