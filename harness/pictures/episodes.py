"""Pictures of the course of one episode."""

import functools
from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes

from fastcritic.kernels.compiler.jit import Array
from fastcritic.learners.fuzzy.sentences import action_names
from fastcritic.pictures.figures import labelled, plain
from fastcritic.sims import Simulator
from fastcritic.storage.run import Run

Panel = Callable[[Axes], None]
_MOST_PANELS_OF_INPUTS, _MOST_CHOICES = 16, 12


@functools.singledispatch
def episode_panels(sim: Simulator, run: Run) -> list[Panel]:
    """Show the first agent's inputs, action and value in a seed's last recorded episode."""
    seed = next((seed for seed in run.usable_seeds if len(run.recorded(seed))), None)
    if seed is None:
        return []
    steps, spaces = run.trajectory(seed), sim.spaces
    observations = steps["observation"][:, 0]
    xlabel = f"step of episode {run.recorded(seed)[-1] + 1}, seed {seed}"

    def draw_line(values: Array, ylabel: str, ax: Axes) -> None:
        ax.plot(values)
        ax.set(xlabel=xlabel, ylabel=ylabel)

    def draw_all_inputs(ax: Axes) -> None:
        levels = (observations - spaces.low) / np.subtract(spaces.high, spaces.low)
        image = ax.imshow(levels.T, aspect="auto", vmin=0, vmax=1, interpolation="nearest")
        ax.figure.colorbar(image, ax=ax, label="share of the usual range")
        ax.set(xlabel=xlabel, ylabel="input")

    def draw_action(ax: Axes) -> None:
        ax.plot(steps["action"][:, 0], drawstyle="steps-post")
        ax.set(xlabel=xlabel, ylabel="action")
        if 0 < spaces.choices <= _MOST_CHOICES:
            ax.set_yticks(range(spaces.choices), map(plain, action_names(spaces)))

    inputs: list[Panel] = [
        functools.partial(draw_line, values, labelled(spaces.names, spaces.units, i))
        for i, values in enumerate(observations.T)
    ]
    if len(inputs) > _MOST_PANELS_OF_INPUTS:
        inputs = [draw_all_inputs]
    return [*inputs, draw_action, functools.partial(draw_line, steps["value"][:, 0], "value")]
