"""Pictures of one moment of a simulator, from what its agents observe and do."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from fastcritic import sims
from fastcritic.kernels import Exchange
from fastcritic.kernels.compiler.jit import Array
from fastcritic.kernels.control import acrobot, cart_pole, continuous_car, mountain_car
from fastcritic.learners.fuzzy.sentences import action_names
from fastcritic.pictures.figures import plain

_BODY, _GROUND, _GOAL = "#d95f02", "#555555", "#1b9e77"
_MOST_LABELS = 24


class Painter:
    """Draws frames of 480 by 360 pixels, with no need of a screen."""

    def __init__(self, sim: sims.Simulator) -> None:
        self._sim = getattr(sim, "counterpart", None) or sim
        self._canvas = FigureCanvasAgg(Figure((6, 4.5), dpi=80))
        self._ax = self._canvas.figure.add_axes((0.03, 0.03, 0.94, 0.87))

    def frame(self, observation: Array, action: Array, caption: str = "") -> Array:
        """Return uint8 (height, width, 3). The arrays are those of an `Exchange`."""
        self._ax.clear()
        self._ax.set_axis_off()
        draw_scene(self._sim, self._ax, observation)
        self._canvas.figure.suptitle(plain(caption + self._described(action)))
        self._canvas.draw()
        return np.asarray(self._canvas.buffer_rgba())[..., :3].copy()

    def _described(self, action: Array) -> str:
        spaces, names = self._sim.spaces, action_names(self._sim.spaces)
        if spaces.agents > 1:
            return ""
        if spaces.choices:
            return names[int(action[0, 0])]
        return ", ".join(f"{name} {a:+.2f}" for name, a in zip(names[:3], action[0], strict=False))


Renderer = Callable[[Any, Exchange], Array]
"""Takes a simulator's state and its exchange, and returns a frame."""


@functools.singledispatch
def renderer(sim: sims.Simulator) -> Renderer:
    """Return what draws the frames of an environment."""
    painter = Painter(sim)
    return lambda state, exchange: painter.frame(exchange.observation, exchange.action)


@functools.singledispatch
def draw_scene(sim: Any, ax: Axes, observation: Array) -> None:
    """Show where each input lies in its range. Register another for a class of simulator."""
    spaces = sim.spaces
    levels = (observation - spaces.low) / np.subtract(spaces.high, spaces.low)
    ax.set_axis_on()
    ax.set_position((0.3, 0.12, 0.66, 0.78))
    if spaces.agents == 1:
        ax.barh(range(spaces.inputs), levels[0], color=_BODY)
        ax.set(xlim=(0, 1), ylim=(spaces.inputs - 0.5, -0.5), xlabel="share of the usual range")
    else:
        ax.imshow(levels.T, cmap="Oranges", vmin=0, vmax=1, aspect="auto")
        ax.locator_params("x", integer=True)
        ax.set(xlabel="agent")
    if spaces.inputs <= _MOST_LABELS:
        ax.set_yticks(range(spaces.inputs), [plain(name) for name in spaces.names])


@draw_scene.register
def _draw_hill(sim: sims.MountainCar | sims.MountainCarContinuous, ax: Axes, seen: Array) -> None:
    goal = (mountain_car if isinstance(sim, sims.MountainCar) else continuous_car).GOAL
    road = np.linspace(mountain_car.LEFT_WALL, mountain_car.RIGHT_WALL, 100)
    ax.fill_between(road, -1.2, np.sin(3 * road), color="#dddddd", edgecolor=_GROUND)
    ax.plot([goal, goal], math.sin(3 * goal) + np.array([0, 0.3]), ">-", color=_GOAL, markevery=[1])
    ax.plot(seen[0, 0], math.sin(3 * seen[0, 0]) + 0.08, "o", color=_BODY, markersize=18)
    ax.set(xlim=(road[0] - 0.05, road[-1] + 0.05), ylim=(-1.2, 1.5))


@draw_scene.register
def _draw_cart(sim: sims.CartPole, ax: Axes, seen: Array) -> None:
    position, angle, end = (
        seen[0, cart_pole.POSITION],
        seen[0, cart_pole.ANGLE],
        cart_pole.TRACK_END,
    )
    ax.plot([-end, end], [-0.25, -0.25], "|-", color=_GROUND)
    ax.add_patch(Rectangle((position - 0.25, -0.25), 0.5, 0.25, color=_GROUND))
    _draw_links(ax, [position, position + math.sin(angle)], [0, math.cos(angle)], end + 0.3)


@draw_scene.register
def _draw_pendulum(sim: sims.Pendulum, ax: Axes, seen: Array) -> None:
    _draw_links(ax, [0, -seen[0, 1]], [0, seen[0, 0]], 1.6)


@draw_scene.register
def _draw_acrobot(sim: sims.Acrobot, ax: Axes, seen: Array) -> None:
    angles = np.arctan2(seen[0, [1, 3]], seen[0, [0, 2]]).cumsum()
    ax.axhline(acrobot.GOAL_HEIGHT, color=_GOAL)
    _draw_links(ax, [0, *np.sin(angles).cumsum()], [0, *-np.cos(angles).cumsum()], 3.2)


def _draw_links(ax: Axes, x: Sequence[float], y: Sequence[float], reach: float) -> None:
    ax.plot(x, y, color=_BODY, linewidth=8, solid_capstyle="round")
    ax.plot(x[:-1], y[:-1], "o", color="black")
    ax.set(xlim=(-reach, reach), ylim=(-0.7 * reach, 0.7 * reach), aspect="equal")
