"""A road network coloured by density: an episode's mean as a picture, or its course as a GIF."""

import math
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from fastcritic.core.rollout import Rollout, Stream, seed_rngs
from fastcritic.kernels import LANES, TrafficState
from fastcritic.kernels.compiler.jit import Array
from fastcritic.learners import Controller
from fastcritic.pictures.figures import plain, save_animation, save_figure
from fastcritic.pictures.scenes import Renderer, renderer
from fastcritic.registry import SimLike, split_settings
from fastcritic.runs.evaluation import controlled
from fastcritic.runs.tasks import differences, sim_for_run, tell
from fastcritic.sims import Traffic
from fastcritic.sims.traffic.roads.layout import of_groups
from fastcritic.sims.traffic.roads.snapshot import in_cells
from fastcritic.sims.traffic.roads.timetable import places
from fastcritic.storage.run import Run
from fastcritic.support.checks import check_ending, check_output
from fastcritic.support.workers import thread_count

_MOST_PIECES = 20_000
_MOST_FRAMES, _FRAME_MILLISECONDS = 120, 100


class DensityMap:
    """Each road is drawn in pieces of one cell or more, moved aside to clear the opposite way."""

    def __init__(self, sim: Traffic) -> None:
        layout, groups = sim.layout, sim.layout.network.groups
        roads = [sim.scenario.road(name) for name in layout.roads]
        for name, road in zip(layout.roads, roads, strict=True):
            if len(road.shape) < 2:
                raise ValueError(f"roads.{name}: a map needs its shape, of two points or more")
        depths = of_groups(layout.network.chains, "last_row", groups).astype(int) + 1
        counts = depths[layout.network.roads["first_group"][:-1]]
        counts = np.minimum(counts, max(_MOST_PIECES // len(roads), 1))

        group, row = places(depths)
        road_of = groups["road"][group]
        self._cells = groups["head"][group] + LANES * row
        self._pieces = counts.cumsum()[road_of] - 1 - row * counts[road_of] // depths[group]
        self._stop_lines = counts.cumsum()[groups["road"]] - 1
        speeds = np.array([road.speed / 3600 for road in roads])[road_of]
        lane_km = (groups["lanes"] * groups["free_time"] / depths)[group] * speeds
        self._lane_km = np.bincount(self._pieces, lane_km)

        shapes = [np.array(road.shape) for road in roads]
        extent = np.ptp(np.concatenate(shapes), axis=0).max()
        aside = min(extent / 150, float(np.median([road.length for road in roads])) / 8)
        lines = [
            piece
            for shape, count in zip(shapes, counts, strict=True)
            for piece in _cut(shape, count, aside)
        ]
        self.figure = Figure((7.2, 6), dpi=100, layout="constrained")
        self._ax = self.figure.add_subplot(aspect="equal", facecolor="#d9dbde")
        self._lines = LineCollection(
            lines,
            linewidths=max(550 * aside / max(extent, 1), 0.5),
            cmap="plasma",
            norm=PowerNorm(0.6, 0, max(road.jam_density for road in roads)),
        )
        self._ax.add_collection(self._lines)
        self._ax.set(xlabel="m", adjustable="datalim")
        self._ax.autoscale()
        self.figure.colorbar(self._lines, label="vehicles per km of lane")
        self._canvas = FigureCanvasAgg(self.figure)

    def density(self, state: TrafficState) -> Array:
        """Return each piece's vehicles per km of lane."""
        network = in_cells(state)
        held = of_groups(network.chains, "held", network.groups)
        vehicles = np.bincount(self._pieces, network.cells[self._cells])
        return (vehicles + np.bincount(self._stop_lines, held, len(vehicles))) / self._lane_km

    def show(self, density: Array, title: str) -> None:
        self._lines.set_array(density)
        self._ax.set_title(plain(title))

    def frame(self, state: TrafficState, title: str = "") -> Array:
        """Return a picture of this moment: uint8 (height, width, 3)."""
        self.show(self.density(state), f"{title}{state.totals[0]['time']:,} s")
        self._canvas.draw()
        self.figure.set_layout_engine("none")  # Later frames keep the first one's.
        return np.asarray(self._canvas.buffer_rgba())[..., :3].copy()


@renderer.register
def _render_map(sim: Traffic) -> Renderer:
    if any(len(road.shape) < 2 for road in sim.scenario.roads.values()):
        return renderer.dispatch(object)(sim)
    roads = DensityMap(sim)
    return lambda state, exchange: roads.frame(state)


def _cut(shape: Array, count: int, aside: float) -> Array:
    """Return (count, 3, 2): equal pieces of a polyline, moved to the right of the way it runs."""
    points = shape @ [1, 1j]
    along = np.append(0, np.abs(np.diff(points)).cumsum())
    points = np.interp(np.linspace(0, along[-1], 2 * count + 1), along, points)
    points -= 1j * aside * np.exp(1j * np.angle(np.gradient(points)))
    pieces = np.stack([points[:-1:2], points[1::2], points[2::2]], axis=1)
    return np.stack([pieces.real, pieces.imag], axis=2)


def density_map(
    sim: SimLike,
    out: str | PathLike[str],
    run: Run | str | PathLike[str] | None = None,
    *,
    controller: str | Controller | None = None,
    settings: Mapping[str, Any] | None = None,
    force: bool = False,
) -> None:
    """Draw an episode under a run's first policy or a controller, by default the own plan.

    A PNG, PDF or SVG shows the mean density, and a GIF the whole episode.
    """
    out = Path(out)
    ending = check_ending(out, ".png", ".pdf", ".svg", ".gif")
    check_output(out, force)
    sim_settings, own_settings = split_settings(settings)
    traffic, source, notes = sim_for_run(sim, sim_settings, run)
    if not isinstance(traffic, Traffic):
        raise ValueError(f"{traffic.label} is not a road network")
    picture = DensityMap(traffic)
    controller = controller or (None if source else "plan")
    fitted, learner, _ = controlled(traffic, source, controller, own_settings, thread_count(None))
    tell(notes + differences(fitted, source) if source else [])
    rollout = Rollout(fitted, learner, source.policy().saved if source else None)
    states = rollout.watch(seed_rngs(source.seeds[0] if source else 0, Stream.FINAL_EVALUATION))
    title = f"{learner.name} on {traffic.label}, "

    if ending == ".gif":
        moments = _spaced(states, math.ceil(traffic.episode_seconds / _MOST_FRAMES))
        frames = (picture.frame(state, title) for state in moments)
        save_animation(frames, out, _FRAME_MILLISECONDS)
    else:
        total, count = np.zeros(1), 0
        for state in _spaced(states, min(5, traffic.episode_seconds)):
            total, count = total + picture.density(state), count + 1
        picture.show(total / count, f"{title}mean of {traffic.episode_seconds:,} s")
        save_figure(picture.figure, out)


def _spaced(states: Iterator[TrafficState], seconds: int) -> Iterator[TrafficState]:
    """Yield states that are at least this far apart."""
    due = seconds
    for state in states:
        if state.totals[0]["time"] >= due:
            due = state.totals[0]["time"] + seconds
            yield state
