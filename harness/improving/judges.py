"""Observing episodes, in SUMO where the scenario came from there, and else in our own model."""

import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from fastcritic.core.rollout import Rollout
from fastcritic.improving.ledger import Ledger
from fastcritic.improving.methods import Method
from fastcritic.improving.observations import Observation
from fastcritic.improving.surveys import Request, from_sumo, in_own_model
from fastcritic.traffic.sumo.engine import run_episodes
from fastcritic.traffic.sumo.episode import Episode, Outcome
from fastcritic.traffic.sumo.pilot import Pilot

_TRACE_SECONDS = 2


class Judge:
    """It keeps each episode in the ledger, and knows how long one takes."""

    def __init__(
        self, in_sumo: bool, ledger: Ledger, threads: int, tell: Callable[[str], None]
    ) -> None:
        self.in_sumo, self._ledger, self._threads, self._tell = in_sumo, ledger, threads, tell
        self._costs: list[float] = []

    @property
    def episode_seconds(self) -> float:
        """The wall time that one more episode adds, with every thread at work."""
        return float(np.mean(self._costs))

    def observe(self, requests: Sequence[Request]) -> list[Observation]:
        for method in dict.fromkeys(request.method for request in requests):
            self._ledger.step(f"compile {method.key}", bool, partial(self._compile, method))
        missing = [request for request in requests if not self._ledger.has(request.key)]
        (self._play_in_sumo if self.in_sumo else self._play_in_own_model)(missing)
        observations = [self._ledger.recall(request.key, Observation) for request in requests]
        self._costs += [self._ledger.durations[request.key] for request in requests]
        return observations

    def _compile(self, method: Method) -> bool:
        """Compiling apart keeps its time out of the episodes'."""
        (Pilot if self.in_sumo else Rollout)(method.sim, method.learner, method.saved)
        return True

    def _play_in_own_model(self, requests: Sequence[Request]) -> None:
        for request in requests:
            started, seen = time.perf_counter(), in_own_model(request)
            self._keep(request, seen, time.perf_counter() - started)

    def _play_in_sumo(self, requests: Sequence[Request]) -> None:
        episodes = [
            Episode(
                *(method.sim, method.learner, method.saved, seed),
                details=True,
                traced=corridor.roads if corridor else (),
                trace_every=_TRACE_SECONDS,
            )
            for method, seed, corridor in requests
        ]
        marks = [time.perf_counter()]

        def done(index: int, outcome: Outcome) -> None:
            marks.append(time.perf_counter())
            self._keep(requests[index], from_sumo(requests[index], outcome), marks[-1] - marks[-2])

        if episodes:
            run_episodes(episodes, self._threads, done)

    def _keep(self, request: Request, seen: Observation, seconds: float) -> None:
        self._ledger.record(request.key, seen, seconds)
        left = len(request.method.sim.uncontrolled)
        form = f"{request.method.name}{f', without {left} of the signals' if left else ''}"
        self._tell(f"  {form}: {seen.delay:.1f} s{', locked up' if seen.stuck else ''}")
