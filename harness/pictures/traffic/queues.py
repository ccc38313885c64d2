"""Pictures of one episode at a network's first signal."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from fastcritic.core.rollout import Rollout, Stream, seed_rngs
from fastcritic.kernels import LANES
from fastcritic.kernels.compiler.jit import Array
from fastcritic.learners import Learner
from fastcritic.pictures.episodes import Panel, episode_panels
from fastcritic.pictures.figures import plain
from fastcritic.sims import Traffic
from fastcritic.sims.traffic.roads.layout import of_groups
from fastcritic.sims.traffic.roads.snapshot import in_cells
from fastcritic.storage.run import Run

_DIAGRAM_SECONDS = 600
_SMOOTHING_SECONDS = 120


class Episode(NamedTuple):
    """Samples from each decision."""

    sim: Traffic
    times: Array
    queues: Array
    """(times, the signal's groups): stopped vehicles, with those waiting outside."""
    cells: Array
    """(times, cells): vehicles in the busiest group, from its stop line back."""
    ajwt: Array
    """The junction wait so far, over all signals."""


@episode_panels.register
def _panels(sim: Traffic, run: Run) -> list[Panel]:
    if not run.usable_seeds:
        return []
    seed = run.usable_seeds[0]
    episode = watch_episode(sim, run.plan.learner, run.state(seed), seed)
    return [partial(draw, episode=episode) for draw in (draw_queues, draw_density)]


def watch_episode(
    sim: Traffic,
    learner: Learner,
    saved: Mapping[str, Array] | None = None,
    seed: int = 0,
    training: bool = False,
) -> Episode:
    """Run the first episode on which `seed` is scored, one decision at a time."""
    groups, busiest = _first_signal(sim)
    depth = int(of_groups(sim.layout.network.chains, "last_row", busiest)) + 1
    cells = busiest["head"] + LANES * np.arange(depth)
    rollout, samples = Rollout(sim, learner, saved, seed=seed), []
    for state in rollout.watch(seed_rngs(seed, Stream.FINAL_EVALUATION), training):
        network, totals = in_cells(state), state.totals[0]
        queues = sum(of_groups(network.chains, field, groups) for field in ("stopped", "backlog"))
        signalled = network.groups[: sim.layout.group_ranges[-1]]
        crossings = (signalled["entered"] - of_groups(network.chains, "backlog", signalled)).sum()
        wait = totals["signal_delay"] / crossings if crossings >= 1 else np.nan
        samples.append((totals["time"], queues, network.cells[cells], wait))
    return Episode(sim, *map(np.array, zip(*samples, strict=True)))


def draw_queues(ax: Axes, episode: Episode) -> None:
    """Draw the queue on each road into the signal, averaged over about two minutes."""
    roads = _first_signal(episode.sim)[0]["road"]
    bins = np.unique(episode.times // _SMOOTHING_SECONDS, return_index=True)[1]
    sizes = np.diff(bins, append=len(episode.times))
    for road in np.unique(roads):
        queue = np.add.reduceat(episode.queues[:, roads == road].sum(axis=1), bins) / sizes
        ax.plot(episode.times[bins], queue, label=plain(episode.sim.layout.roads[road]))
    ax.set(xlabel="time, s", ylabel="queued vehicles")
    ax.legend(fontsize="small", ncols=2)


def draw_density(ax: Axes, episode: Episode) -> None:
    """Draw the space-time diagram of the busiest lane group, for the first ten minutes."""
    sim, group = episode.sim, _first_signal(episode.sim)[1]
    name = sim.layout.roads[group["road"]]
    road, shown = sim.scenario.road(name), episode.times <= _DIAGRAM_SECONDS
    cell_length = road.length / episode.cells.shape[1]
    distances = (np.arange(episode.cells.shape[1]) + 0.5) * cell_length
    density = episode.cells[shown].T / group["lanes"] / cell_length * 1000
    mesh = ax.pcolormesh(
        episode.times[shown], distances, density, cmap="inferno_r", vmin=0, vmax=road.jam_density
    )
    ax.figure.colorbar(mesh, ax=ax, label="vehicles per km of lane")
    ax.set(xlabel="time, s", ylabel=f"m before the stop line of {plain(name)}")
    ax.invert_yaxis()


def _first_signal(sim: Traffic) -> tuple[Array, Array]:
    """Return its groups, and the one with the most traffic."""
    groups = sim.layout.network.groups[: sim.layout.group_ranges[1]]
    return groups, groups[sim.timetable.flows.sum(axis=0)[: len(groups)].argmax()]
