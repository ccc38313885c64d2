"""The intersection with a reward and an input of your own: a cost for switching, and a trend."""

from typing import Any, NamedTuple

import numpy as np

import fastcritic
from fastcritic import kernels as k


class Extras(NamedTuple):
    switch_cost: float
    mean_reward: np.ndarray  # (agents,)


@k.rewrite.register(Extras)
def rewrite(own: Extras, sim: Any, inner: k.Exchange, exchange: k.Exchange, first: bool) -> None:
    for agent in range(len(own.mean_reward)):
        if first:
            own.mean_reward[agent] = 0
        else:
            own.mean_reward[agent] += 0.1 * (inner.reward[agent] - own.mean_reward[agent])
            exchange.reward[agent] -= own.switch_cost * inner.action[agent, 0]
        exchange.observation[agent, -1] = -own.mean_reward[agent]


class CalmIntersection(fastcritic.Intersection):
    switch_cost: float = 0.1

    @property
    def spaces(self) -> k.Spaces:
        return super().spaces.with_input("recent delay", low=0.0, high=1.0)

    def build(self) -> k.Wrapped:
        extras = Extras(self.switch_cost, np.zeros(self.spaces.agents))
        return k.wrap(extras, super().build(), super().spaces)


if __name__ == "__main__":
    run = fastcritic.train(CalmIntersection(), episodes=100)
    print(run)
