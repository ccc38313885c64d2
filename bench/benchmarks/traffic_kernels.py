"""Each traffic kernel on a busy `intersection`, called 10,000 times from compiled code."""

from typing import Any, ClassVar

import fastcritic
from fastcritic import kernels as k
from fastcritic.kernels.traffic.detectors import survey
from fastcritic.kernels.traffic.signals import request_phase
from fastcritic.kernels.traffic.views import view_phases
from fastcritic.learners import Actuated

from .repeat import repeated


def ration(n: int, s: k.TrafficState, *rest: Any) -> None:
    for movement in s.network.movements:
        movement.flow = movement.share
    k.ration(s.network.movements, s.network.feeders[:3], 0.3)


KERNELS = {
    "cross_junctions": lambda n, s, c, e, rng: k.cross_junctions(s.network, 600),
    "move_cells": lambda n, s, c, e, rng: k.move_cells(s.network.cells, s.network.chains[0]),
    "ration": ration,
    "simulate_second": lambda n, s, c, e, rng: k.simulate_second(s, rng),
    "survey": lambda n, s, c, e, rng: survey(s.network, s.detectors),
    "view_phases": lambda n, s, c, e, rng: view_phases(
        s.network, s.detectors, s.signals[0], e.observation[0]
    ),
    "request_phase": lambda n, s, c, e, rng: request_phase(
        s.network, s.control, s.signals[0], n % 4, s.signals[0].green_from + 10, 5
    ),
    "controller": lambda n, s, c, e, rng: k.act(c, e, rng, False),
}


class Traffic:
    params: ClassVar = list(KERNELS)
    param_names: ClassVar = ["kernel"]
    timeout = 120

    def setup(self, kernel: str) -> None:
        sim = fastcritic.Intersection(view="phases")
        state, exchange, rng = sim.build(), k.new_exchange(sim.spaces), k.seed_rng(0)
        k.reset(state, exchange, rng)
        for _ in range(120):
            k.step(state, exchange, rng)
        self.calls = repeated(KERNELS[kernel], state, Actuated().build(sim.spaces), exchange, rng)

    def time_calls(self, kernel: str) -> None:
        self.calls()


class WholeEpisodes:
    timeout = 120

    def setup(self) -> None:
        self.time_100_under_a_plan()

    def time_100_under_a_plan(self) -> None:
        fastcritic.evaluate("intersection", controller="plan", episodes=100)
