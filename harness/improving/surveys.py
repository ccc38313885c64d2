"""Turning one episode, in SUMO or in our own model, into an `Observation`."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastcritic.core.rollout import Rollout, Stream, seed_rngs
from fastcritic.improving.corridor import Corridor
from fastcritic.improving.methods import Method, varying
from fastcritic.improving.observations import Course, Movement, Observation, Service, Span
from fastcritic.kernels import compile_cached, summarise
from fastcritic.kernels.compiler.jit import Array
from fastcritic.sims import Traffic
from fastcritic.sims.traffic.roads.layout import of_groups
from fastcritic.traffic.sumo.episode import Outcome


class Request(NamedTuple):
    method: Method
    seed: int
    corridor: Corridor | None = None
    """Where to follow the traffic, if anywhere."""

    @property
    def key(self) -> str:
        return f"episode {self.method.key} {self.seed} {bool(self.corridor)}"


def from_sumo(request: Request, outcome: Outcome) -> Observation:
    details, course = outcome.details, None
    assert details is not None
    signals = dict(
        zip(details.signal_names, map(Service._make, details.signals.tolist()), strict=True)
    )
    rows = zip(details.movement_names, details.movements.tolist(), strict=True)
    movements = [Movement(*names, Service(*row)) for names, row in rows]
    if corridor := request.corridor:
        traces = details.traces
        traces = traces[(traces["time"] >= corridor.start) & (traces["time"] <= corridor.end)]
        traces = traces[traces["vehicle"].argsort(kind="stable")]
        tracks = np.split(
            traces[["time", "road", "to_go"]], np.flatnonzero(np.diff(traces["vehicle"])) + 1
        )
        turns = itertools.pairwise(corridor.roads)
        reds = [_reds_shown(request.method.sim, outcome, turn) for turn in turns]
        course = Course(reds, [track.tolist() for track in tracks], [])
    scores = {name: float(value) for name, value in outcome.scores.items()}
    return Observation(scores, outcome.breaches, outcome.stuck, signals, movements, course)


def _reds_shown(sim: Traffic, outcome: Outcome, turn: tuple[str, str]) -> list[Span]:
    name = sim.scenario.road(turn[0]).end or ""
    sumo = sim.layout.signals[name].sumo if name in sim.layout.signals else None
    links = [
        n for *own, numbers in (sumo.links if sumo else []) if tuple(own) == turn for n in numbers
    ]
    changes = outcome.shown.get(name, []) if links else []
    is_red = [not any(change.state[n] in "GgOos" for n in links) for change in changes]
    return _spans([*(change.time for change in changes), sim.episode_seconds], is_red)


def _spans(times: Sequence[float], flags: Sequence[bool]) -> list[Span]:
    """Return when the flags hold. Each lasts from its time to the next."""
    edges = np.flatnonzero(np.diff(np.array(flags, int), prepend=0, append=0))
    return [(times[start], times[end]) for start, end in edges.reshape(-1, 2).tolist()]


def in_own_model(request: Request) -> Observation:
    """Our model counts by lane group, which stands for its movements, and knows no stops."""
    method, corridor = request.method, request.corridor
    sim = varying(method.sim)
    rollout, layout = Rollout(sim, method.learner, method.saved), sim.layout
    network = rollout.sim_state.network
    signalled = network.groups[: layout.group_ranges[-1]]
    times, sums, is_closed = [0], [np.zeros(len(signalled))], []
    numbers = {turn: n for n, turn in enumerate(layout.turns)}
    turns = [numbers[turn] for turn in itertools.pairwise(corridor.roads)] if corridor else []
    for state in rollout.watch(seed_rngs(request.seed, Stream.FINAL_EVALUATION)):
        if (now := int(state.totals[0]["time"])) > times[-1]:
            times.append(now)
            sums.append(of_groups(network.chains, "suffered", signalled))
            is_closed.append(network.movements["opens_at"][turns] > now)
    queues = np.diff(sums, axis=0) / np.diff(times)[:, None]

    def service(groups: slice) -> Service:
        delay, longest = float(sums[-1][groups].sum()), queues[:, groups].sum(axis=1).max()
        vehicles = float(signalled["departed"][groups].sum())
        return Service(vehicles, delay, math.nan, delay / times[-1], float(longest))

    signals, movements = {}, []
    for name, (first, end) in zip(
        layout.signals, itertools.pairwise(layout.group_ranges), strict=True
    ):
        signals[name] = service(slice(first, end))
        for g, group in enumerate(signalled[first:end], first):
            own = layout.turns[group["first_movement"] : group["end_movement"]]
            targets = " or ".join(target or "its end" for _, target in own)
            movements.append(
                Movement(name, layout.roads[group["road"]], targets, service(slice(g, g + 1)))
            )
    course = None
    if corridor:
        reds = [_spans(times, closed) for closed in np.transpose(is_closed).tolist()]
        lengths = (_queue_metres(sim, road, signalled, queues) for road in corridor.roads)
        course = Course(
            reds, [], [list(zip(times[1:], own.tolist(), strict=True)) for own in lengths]
        )
    figures = np.zeros(len(sim.metrics))
    compile_cached(summarise, rollout.sim_state, figures)(rollout.sim_state, figures)
    scores = dict(zip(sim.metrics, figures.tolist(), strict=True))
    return Observation(scores, [], {}, signals, movements, course)


def _queue_metres(sim: Traffic, name: str, groups: Array, queues: Array) -> Array:
    road, is_own = sim.scenario.road(name), groups["road"] == sim.layout.roads.index(name)
    per_lane = (queues[:, is_own] / groups["lanes"][is_own]).max(axis=1, initial=0)
    return np.minimum(1000 * per_lane / road.jam_density, road.length)
