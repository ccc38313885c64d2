"""What one episode showed, in the same terms whichever engine ran it."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

Span = tuple[float, float]


class Service(NamedTuple):
    """Of the vehicles that came to a signal or a movement in an episode."""

    vehicles: float
    delay: float
    """The sum of their delays."""
    stops: float
    queue: float
    """How many stood there, on average."""
    longest_queue: float

    @property
    def mean_delay(self) -> float:
        return self.delay / self.vehicles if self.vehicles >= 1 else math.nan


class Movement(NamedTuple):
    signal: str
    source: str
    target: str
    service: Service


class Course(NamedTuple):
    """Some minutes on a corridor. Roads are counted along it."""

    reds: list[list[Span]]
    """For each road, when the way on from its end was closed."""
    tracks: list[list[tuple[float, int, float]]]
    """For each vehicle: the time, its road, and the metres to that one's end."""
    queues: list[list[tuple[float, float]]]
    """Without tracks, for each road: the time, and the metres of queue."""


class Observation(NamedTuple):
    scores: dict[str, float]
    breaches: list[str]
    stuck: dict[str, int]
    """The vehicles that were locked up at the end, by the next signal on their way."""
    signals: dict[str, Service]
    movements: list[Movement]
    course: Course | None = None

    @property
    def delay(self) -> float:
        return self.scores["delay"]


def mean_score(observations: Sequence[Observation], name: str) -> float:
    """Return NaN for a figure that no episode has, such as the delay of buses where none run."""
    values = [seen.scores[name] for seen in observations if name in seen.scores]
    return fmean(values) if values else math.nan


def mean_service(services: Iterable[Service]) -> Service:
    return Service(*np.mean(list(services), axis=0).tolist())


def mean_signals(observations: Sequence[Observation]) -> dict[str, Service]:
    names = observations[0].signals
    return {name: mean_service(seen.signals[name] for seen in observations) for name in names}
