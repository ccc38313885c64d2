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
from fastcritic.runs.evaluation import check_one_policy, fitted_to
from fastcritic.runs.tasks import differences, sim_for_run, tell
from fastcritic.sims import Traffic
from fastcritic.sims.traffic.roads.layout import of_groups
from fastcritic.sims.traffic.roads.scenario import Point
from fastcritic.sims.traffic.roads.snapshot import in_cells
from fastcritic.sims.traffic.roads.timetable import places
from fastcritic.storage.run import Run
from fastcritic.support.checks import check_ending, check_output, look_up
from fastcritic.support.workers import thread_count
from fastcritic.traffic.controlling import tuned_controller
from fastcritic.traffic.sumo.engine import run_episodes
from fastcritic.traffic.sumo.episode import Episode

_MOST_PIECES = 20_000
_MOST_NAMES, _LONGEST_NAME = 25, 16
_MOST_FRAMES, _FRAME_MILLISECONDS = 120, 100

Moments = Iterator[tuple[int, Array]]
"""Times in an episode, each with the density then."""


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
        self._counts, self._lengths = counts, np.array([road.length for road in roads])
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
        backdrop = [np.array(shape) for shape in sim.scenario.backdrop]
        self._ax.add_collection(LineCollection(backdrop, linewidths=0.6, colors="white"), False)
        self._ax.add_collection(self._lines)
        self._mark_signals(sim.scenario.signal_places())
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

    def traced_density(self, traces: Array) -> Array:
        """Return the same for SUMO's vehicles, from `TRACE` records along all the roads."""
        counts, lengths = self._counts[traces["road"]], self._lengths[traces["road"]]
        from_end = (traces["to_go"] / lengths * counts).astype(int).clip(0, counts - 1)
        pieces = self._counts.cumsum()[traces["road"]] - 1 - from_end
        return np.bincount(pieces, minlength=len(self._lane_km)) / self._lane_km

    def show(self, density: Array, title: str) -> None:
        self._lines.set_array(density)
        self._ax.set_title(plain(title))

    def frame(self, density: Array, title: str) -> Array:
        """Return a picture of one moment: uint8 (height, width, 3)."""
        self.show(density, title)
        self._canvas.draw()
        self.figure.set_layout_engine("none")  # Later frames keep the first one's.
        return np.asarray(self._canvas.buffer_rgba())[..., :3].copy()

    def _mark_signals(self, places: Mapping[str, Point]) -> None:
        x, y = np.reshape(list(places.values()), (-1, 2)).T
        size = min(30, 3000 / max(len(places), 1))
        self._ax.scatter(x, y, size, "#3ddc84", linewidths=size / 40, edgecolors="black", zorder=3)
        for name, place in places.items() if len(places) <= _MOST_NAMES else ():
            label = name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
            box = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 1}
            self._ax.annotate(
                plain(label), place, (5, 5), textcoords="offset points", fontsize=6, bbox=box
            )


@renderer.register
def _render_map(sim: Traffic) -> Renderer:
    if any(len(road.shape) < 2 for road in sim.scenario.roads.values()):
        return renderer.dispatch(object)(sim)
    roads = DensityMap(sim)
    return lambda state, exchange: roads.frame(
        roads.density(state), f"{state.totals[0]['time']:,} s"
    )


def _cut(shape: Array, count: int, aside: float) -> Array:
    """Return (count, 3, 2): equal pieces of a polyline, moved to the right of the way it runs."""
    points = shape @ [1, 1j]
    along = np.append(0, np.abs(np.diff(points)).cumsum())
    points = np.interp(np.linspace(0, along[-1], 2 * count + 1), along, points)
    points -= 1j * aside * np.exp(1j * np.angle(np.gradient(points)))
    pieces = np.stack([points[:-1:2], points[1::2], points[2::2]], axis=1)
    return np.stack([np.real(pieces), np.imag(pieces)], axis=2)


def density_map(
    sim: SimLike,
    out: str | PathLike[str],
    run: Run | str | PathLike[str] | None = None,
    *,
    controller: str | Controller | None = None,
    settings: Mapping[str, Any] | None = None,
    engine: str = "ctm",
    force: bool = False,
) -> None:
    """Draw an episode under a run's first policy or a controller, by default the own plan.

    A PNG, PDF or SVG shows the mean density, and a GIF the whole episode. With the `engine` "sumo",
    SUMO moves the vehicles.
    """
    out = Path(out)
    ending = check_ending(out, ".png", ".pdf", ".svg", ".gif")
    check_output(out, force)
    sim_settings, own_settings = split_settings(settings)
    traffic, source, notes = sim_for_run(sim, sim_settings, run)
    if not isinstance(traffic, Traffic):
        raise ValueError(f"{traffic.label} is not a road network")
    picture, moments_in = DensityMap(traffic), look_up("engine", engine, _ENGINES)
    if source:
        check_one_policy(source, controller)
        fitted, learner = fitted_to(traffic, source, own_settings)
    else:
        fitted, learner, _ = tuned_controller(
            traffic, controller or "plan", own_settings, thread_count(None), engine
        )
    assert isinstance(fitted, Traffic)
    tell(notes + differences(fitted, source) if source else [])
    saved, seed = (source.policy().saved, source.seeds[0]) if source else (None, 0)
    title, seconds = f"{learner.name} on {traffic.label}, ", traffic.episode_seconds
    title += "in SUMO, " * (engine == "sumo")
    apart = math.ceil(seconds / _MOST_FRAMES) if ending == ".gif" else min(5, seconds)
    moments = moments_in(picture, Episode(fitted, learner, saved, seed), apart)

    if ending == ".gif":
        frames = (picture.frame(density, f"{title}{time:,} s") for time, density in moments)
        save_animation(frames, out, _FRAME_MILLISECONDS)
    else:
        total, count = np.zeros(1), 0
        for _, density in moments:
            total, count = total + density, count + 1
        picture.show(total / count, f"{title}mean of {seconds:,} s")
        save_figure(picture.figure, out)


def _moments_here(picture: DensityMap, episode: Episode, apart: int) -> Moments:
    rollout, due = Rollout(episode.sim, episode.learner, episode.saved), apart
    for state in rollout.watch(seed_rngs(episode.seed, Stream.FINAL_EVALUATION)):
        if (time := state.totals[0]["time"]) >= due:
            due = time + apart
            yield time, picture.density(state)


def _moments_in_sumo(picture: DensityMap, episode: Episode, apart: int) -> Moments:
    tracing = episode._replace(details=True, traced=episode.sim.layout.roads, trace_every=apart)
    details = run_episodes([tracing], 1)[0].details
    assert details
    times = range(apart, episode.sim.episode_seconds + 1, apart)
    samples = np.split(details.traces, details.traces["time"].searchsorted(times[1:]))
    return zip(times, map(picture.traced_density, samples), strict=True)


_ENGINES = {"ctm": _moments_here, "sumo": _moments_in_sumo}
