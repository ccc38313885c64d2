"""A frozen policy at the signals of a network whose vehicles SUMO moves."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastcritic import kernels
from fastcritic.core.scoring import Saved
from fastcritic.kernels.compiler.jit import Array
from fastcritic.kernels.traffic.sightings import SEEN_LANE, TRACK, count_losses, sight_vehicles
from fastcritic.kernels.traffic.simulator import obey_agents
from fastcritic.learners import Learner
from fastcritic.sims import Traffic
from fastcritic.traffic.sumo.detectors import Ask, watch_lanes, with_room
from fastcritic.traffic.sumo.lights import Lights
from fastcritic.traffic.sumo.loops import StopLines

_COMPILING = threading.Lock()


class Pilot:
    """Our own model's state keeps the signals and the totals, for one episode."""

    def __init__(self, sim: Traffic, learner: Learner, saved: Saved | None) -> None:
        self.state, exchange = sim.build(), kernels.new_exchange(sim.spaces)
        if isinstance(self.state, kernels.Wrapped):
            raise ValueError("SUMO cannot run a reward or an observation of your own")
        self.controls = bool(sim.signalling.controlled)
        self.watches = self.controls and sim.view not in ("clock", "programme")
        """Whether its decisions depend on the vehicles."""
        self._interval, self._figures = sim.interval, np.zeros(len(sim.metrics))
        rng, pair = kernels.seed_rng(0), (self.state, exchange)
        self._lanes, self._tracks = np.zeros(0, SEEN_LANE), np.zeros(0, TRACK)
        sample = np.frombuffer(b"")
        with _COMPILING:
            _compiled(kernels.reset, pair, rng)(rng)
            self._sight = _compiled(sight_vehicles, pair, self._lanes, sample, 0)
            accounts = self.state.network, self.state.totals
            self._count = _compiled(count_losses, accounts, self._lanes, self._tracks, sample, 0)
            self._summarise = _compiled(kernels.summarise, (self.state, self._figures))
            if self.controls:
                acting = learner.fitted(sim).build(sim.spaces, saved), exchange, rng
                self._decide = _compiled(kernels.decide, acting, True)
                self._obey = _compiled(obey_agents, pair)
        self._lights = Lights(sim, self.state)
        self._sim = sim
        self._stop_lines: StopLines | None = None

    def watch(self, ask: Ask, with_exits: bool = False) -> Array:
        """Set the detectors up in a SUMO that has started, and return its `SEEN_LANE` records."""
        self._lanes, groups = watch_lanes(ask, self._sim, with_exits)
        if self._sim.sensors == "loops":
            self._stop_lines = StopLines(ask, groups)
        return self._lanes

    def count(self, census: bytes, present: int, known: int) -> None:
        """Take a census of the vehicles that are `present`, out of those `known` so far."""
        self._tracks = with_room(self._tracks, known)
        self._count(self._lanes, self._tracks, np.frombuffer(census), present)

    def tell(self, now: int, sightings: bytes | None) -> float:
        """Bring the agents up to this second, and return their rewards since the last time."""
        if self._stop_lines and sightings is not None:
            self._stop_lines.count(self.state.network.groups)
        return self._sight(self._lanes, np.frombuffer(sightings or b""), now)

    def act(self, now: int) -> dict[str, str]:
        """Decide, if that is due, and return the states that signals change to in this second."""
        if not self.controls:
            return {}
        if now % self._interval == 0:
            self._decide(now == 0)
            self._obey()
        return self._lights.show(now)

    def figures(self) -> list[float]:
        """Return the simulator's metrics, from the state's totals."""
        self._summarise()
        return self._figures.tolist()


def _compiled(
    function: Callable[..., Any], bound: tuple[Any, ...], *rest: Any
) -> Callable[..., Any]:
    return partial(kernels.compile_cached(function, *bound, *rest), *bound)
