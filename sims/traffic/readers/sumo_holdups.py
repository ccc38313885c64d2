"""What held up traffic in SUMO's run: barriers, people on crossings, and speed signs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from fastcritic.sims.traffic.readers.sumo_network import Connection, SumoNetwork
from fastcritic.sims.traffic.roads.elements import Turn
from fastcritic.sims.traffic.sumo.accounts import Shown
from fastcritic.sims.traffic.sumo.plan_run import PlanRun

Spans = list[tuple[float, float]]
Holdup = dict[str, Any]


def holdups(
    network: SumoNetwork, turns: Mapping[Turn, list[Connection]], run: PlanRun
) -> dict[str, list[Holdup]]:
    """Return each street's, as `Road.holdups` takes them."""
    found = defaultdict(list)
    for (source, target), (connection, *_) in turns.items():
        for holdup in _at_junction(network, connection, run):
            found[source].append({"turns": [target], **holdup})
    for name, edge in network.edges.items():
        changes = next(filter(None, (run.limits.get(n.getID()) for n in edge.getLanes())), [])
        ends = [*(time for time, _ in changes[1:]), run.seconds]
        for (start, limit), end in zip(changes, ends, strict=False):
            if abs(limit - edge.getSpeed()) > 0.01:
                found[name].append(
                    {"speed": min(max(3.6 * limit, 1), 200), "during": [(start, end)]}
                )
    return found


def _at_junction(network: SumoNetwork, connection: Connection, run: PlanRun) -> Iterator[Holdup]:
    """At a signal, crossings take a share of the green, as another controller has other times."""
    shown, link = run.shown.get(connection.getTLSID()), connection.getTLLinkIndex()
    green = _greens(shown, link, run.seconds) if shown and link >= 0 else None
    if green is not None and connection.getJunction().getType() == "rail_crossing":
        if not green.all():
            yield {"during": _spans(~green)}
        return
    crossings = network.crossings_ahead(connection) if run.walkers else []
    spans = [span for crossing in crossings for span in run.walkers.get(crossing, ())]
    if not spans:
        return
    busy = np.zeros(run.seconds, bool)
    for start, end in spans:
        busy[round(start) : round(end)] = True
    if green is None:
        yield from [{"during": _spans(busy)}] if busy.any() else []
    elif (busy & green).any():
        yield {"share": min(float(busy[green].mean()), 0.9)}


def _greens(shown: Sequence[Shown], link: int, seconds: int) -> Any:
    """Return whether a link was open, for each second."""
    latest = np.searchsorted([change.time for change in shown], np.arange(seconds), "right") - 1
    return np.array([change.state[link] in "GgOos" for change in shown])[latest.clip(0)]


def _spans(flags: Any) -> Spans:
    runs = (list(run) for flag, run in groupby(range(len(flags)), flags.__getitem__) if flag)
    return [(run[0], run[-1] + 1) for run in runs]
