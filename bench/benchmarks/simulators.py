"""Each simulator's step, called 10,000 times from compiled code."""

from typing import Any, ClassVar

import numpy as np

from fastcritic import kernels as k
from fastcritic.registry import SIMULATORS

from .repeat import repeated


def one_step(n: int, sim: Any, exchange: k.Exchange, rng: np.ndarray) -> None:
    exchange.action[:] = n // 8 % 2
    if k.step(sim, exchange, rng) != k.RUNNING:
        k.reset(sim, exchange, rng)


class Steps:
    params: ClassVar = [name for name in SIMULATORS if name not in ("traffic", "gym")]
    param_names: ClassVar = ["sim"]

    def setup(self, name: str) -> None:
        sim = SIMULATORS[name]()
        arguments = sim.build(), k.new_exchange(sim.spaces), k.seed_rng(0)
        k.reset(*arguments)
        self.calls = repeated(one_step, *arguments)

    def time_calls(self, name: str) -> None:
        self.calls()
