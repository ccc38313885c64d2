"""Fitting our model's capacities and lost times to what SUMO showed under the plan."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastcritic.core.rollout import Rollout, Stream, seed_rngs
from fastcritic.improving.methods import Method, changed
from fastcritic.improving.observations import Observation, mean_score, mean_signals
from fastcritic.sims.traffic.roads.layout import of_groups

# One plan shows little of how traffic behaves under others, so the constants move only so far.
_SCALES = {
    "capacity_scale": (1, 0.95, 1.05, 0.9, 1.1, 0.85),
    "lost_time_scale": (1, 0.75, 1.25, 1.5),
}
# A change of a tenth in a constant must take a hundredth off the error.
_RELUCTANCE = 0.1


class Calibration(NamedTuple):
    settings: dict[str, float]
    in_sumo: float
    before: float
    after: float
    """The plan's delay in our model, before and after."""


def calibrate(plan: Method, observed: Sequence[Observation]) -> Calibration:
    """Return the constants under which our delays, signal by signal and in all, are nearest."""
    free = {n: own for n, own in _SCALES.items() if n not in plan.sim.model_fields_set}
    options = [dict(zip(free, own, strict=True)) for own in itertools.product(*free.values())]
    wanted = np.array([service.delay for service in mean_signals(observed).values()])
    in_sumo, results = mean_score(observed, "delay"), [_delays(plan, own) for own in options]

    def error(n: int) -> float:
        delay, by_signal = results[n]
        apart = np.abs(by_signal - wanted).sum() / max(wanted.sum(), 1)
        moved = sum(abs(scale - 1) for scale in options[n].values())
        return (apart + abs(delay - in_sumo) / max(in_sumo, 1)) / 2 + _RELUCTANCE * moved

    best = min(range(len(options)), key=error)
    return Calibration(options[best], in_sumo, results[0][0], results[best][0])


def _delays(plan: Method, settings: dict[str, float]) -> tuple[float, np.ndarray]:
    rollout = Rollout(changed(plan.sim, **settings), plan.learner)
    slices = rollout.run(seed_rngs(0, Stream.TUNING), rollout.new_logs(1), 1, training=False)
    (episode,) = np.concatenate([episodes for episodes, _ in slices])
    network, ranges = rollout.sim_state.network, plan.sim.layout.group_ranges
    suffered = of_groups(network.chains, "suffered", network.groups[: ranges[-1]])
    return float(episode["delay"]), np.add.reduceat(suffered, ranges[:-1])
