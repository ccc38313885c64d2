"""The report's street map and time-space diagram."""

import base64
import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fastcritic.improving.corridor import Corridor
from fastcritic.improving.findings import Improvement
from fastcritic.improving.observations import Course
from fastcritic.improving.report.tables import Rows
from fastcritic.pictures.figures import plain
from fastcritic.sims import Traffic

_GAINED, _LOST, _LEFT, _CORRIDOR, _RED = "#1b7f5c", "#c8480f", "#6b7280", "#2563eb", "#dc2626"
_MOST_NAMES, _LONGEST_NAME = 60, 22


def street_map(found: Improvement, junctions: Rows) -> str | None:
    """Return a picture as a data URL, unless the roads have no shapes."""
    sim = found.chosen.sim
    roads = {name: road for name, road in sim.scenario.roads.items() if len(road.shape) > 1}
    if len(roads) < len(sim.scenario.roads):
        return None
    figure = Figure((10, 7), layout="constrained")
    ax = figure.add_subplot(aspect="equal")
    ax.set_axis_off()
    ax.add_collection(LineCollection(sim.scenario.backdrop, colors="#e2e5e9", linewidths=0.8))
    ax.add_collection(
        LineCollection([r.shape for r in roads.values()], colors="#b6bcc6", linewidths=1.2)
    )
    ax.add_collection(
        LineCollection(
            [roads[n].shape for n in found.corridor.roads], colors=_CORRIDOR, linewidths=2
        )
    )
    places = sim.scenario.signal_places()
    for number, row in enumerate(junctions, 1):
        place = places[row["signal"]]
        colour = _LOST if row["lost"] else _LEFT if row["control"] == "plan" else _GAINED
        ax.plot(*place, "o", color=colour, markersize=9, markeredgecolor="white")
        if len(junctions) <= _MOST_NAMES:
            box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.7, "pad": 1}
            label = f"{number}: {_short(row['signal'])}"
            ax.annotate(label, place, (7, 5), textcoords="offset points", fontsize=8, bbox=box)
    keys = {"controlled": _GAINED, "on its programme": _LEFT, "more delay than before": _LOST}
    handles = [Line2D([], [], color=c, marker="o", linestyle="", label=n) for n, c in keys.items()]
    handles.append(Line2D([], [], color=_CORRIDOR, label="the busiest corridor"))
    figure.legend(handles=handles, loc="outside lower center", ncols=4, frameon=False)
    ax.margins(0.08)
    ax.autoscale()
    return _as_url(figure)


def time_space_diagram(found: Improvement) -> str:
    """Return the plan above the challenger, on the first fresh seed, as a data URL."""
    records = [record for record in (found.plan, found.challenger) if record]
    figure = Figure((10, 0.4 + 3.8 * len(records)), layout="constrained")
    for ax, record in zip(figure.subplots(len(records), squeeze=False)[:, 0], records, strict=True):
        course = record.observations[0].course
        assert course is not None
        _draw_course(ax, record.method.sim, found.corridor, course)
        ax.set_title(plain(record.method.name), loc="left")
    return _as_url(figure)


def _draw_course(ax: Axes, sim: Traffic, corridor: Corridor, course: Course) -> None:
    roads = [sim.scenario.road(name) for name in corridor.roads]
    ends = np.cumsum([road.length for road in roads])
    lines = []
    for time, road, to_go in (np.transpose(track) for track in course.tracks if track):
        points = np.column_stack([time, ends[road.astype(int)] - to_go])
        # A vehicle may leave the corridor and come back to it.
        lines += np.split(
            points, np.flatnonzero(np.diff(time) > 2 * np.diff(time).min(initial=1e9)) + 1
        )
    ax.add_collection(LineCollection(lines, colors="#1f293799", linewidths=0.5))
    for end, queue in zip(ends, course.queues, strict=False):
        time, metres = np.transpose(queue)
        ax.fill_between(time, end - metres, end, color="#1f293766", linewidth=0)
    for end, spans in zip(ends, course.reds, strict=False):
        if spans:
            ax.hlines([end] * len(spans), *np.transpose(spans), color=_RED, linewidth=3)
    numbers = {name: number for number, name in enumerate(sim.layout.signals, 1)}
    signals = {end: road.end for end, road in zip(ends, roads, strict=True) if road.end in numbers}
    labels = [f"{numbers[name]}: {_short(name)}" for name in map(str, signals.values())]
    ax.secondary_yaxis("right").set_ticks(list(signals), labels, fontsize=8)
    ax.set(xlim=corridor[1:], ylim=(0, ends[-1]), xlabel="time, s", ylabel="distance, m")


def _short(name: str) -> str:
    return plain(name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…")


def _as_url(figure: Figure) -> str:
    figure.savefig(picture := io.BytesIO(), format="png", dpi=140)
    return "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()
