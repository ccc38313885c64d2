"""What the traffic simulator asks of a model of flow: of a `Fluid` in cells, or a `Fleet`.

Both read the signals from the network's movements, and leave their readings in its chains.
"""

import math
from typing import Any

from ..compiler.jit import Array, Record, helper, record
from ..core.protocol import generic
from ..core.rng import uniform
from .ctm import Network
from .detectors import Detectors

CENSUS_SECONDS = 5
"""Vehicles are counted at least this often."""

RANDOM, STEADY, RECORDED = range(3)

TOTALS = record(
    f8="demanded arrived road_delay signal_delay outside_delay presence longest_wait",
    i8="time period censuses departures holdups",
)
"""Sums over the episode so far, in vehicles or vehicle-seconds. They are whole once it ends."""

CONDITIONS = record(
    i4="arrivals",
    f4="variation usual_capacity usual_lost_time startup demand capacity lag",
)
"""`arrivals` is RANDOM, STEADY or RECORDED; it and `variation` may change between episodes. In this
episode, `demand` and `capacity` are factors, and greens take effect `lag` seconds late."""


@helper
def exponential(rng: Array) -> float:
    return -math.log(uniform(rng, 1.0, 0.0))


@helper
def _varied(usual: float, variation: float, rng: Array) -> float:
    return usual * uniform(rng, 1 - variation, 1 + variation) if variation else usual


@helper
def draw_conditions(conditions: Record, rng: Array) -> None:
    variation = conditions.variation
    conditions.demand = _varied(1.0, variation, rng)
    conditions.capacity = _varied(conditions.usual_capacity, variation, rng)
    conditions.lag = (_varied(conditions.usual_lost_time, variation, rng) - 1) * conditions.startup


@generic
def empty(flow: Any, network: Network, conditions: Record, rng: Array) -> None:
    """Empty the roads for an episode under these conditions."""


@generic
def advance(flow: Any, network: Network, conditions: Record, totals: Record, rng: Array) -> None:
    """Move the traffic through the second that starts at `totals.time`."""


@generic
def slow(flow: Any, network: Network, group: int, factor: float) -> None:
    """Give a group this factor of its usual speed."""


@generic
def is_detected(flow: Any, network: Network, group: int, gap: float, now: int) -> bool:
    """Return whether vehicles come to a group's stop line within `gap` seconds of each other."""
    return False


@generic
def count(flow: Any, network: Network, totals: Record, is_last: bool) -> None:
    """Take any census that is due, after a second has passed."""


@generic
def read(flow: Any, network: Network, detectors: Detectors, now: int, is_watched: bool) -> None:
    """Bring up to date the chains' `delay` and `waited` and, if agents watch, their readings."""


@generic
def settle(flow: Any, network: Network, totals: Record) -> None:
    """Make the totals whole, and each signalled group's `entered` and `departed`."""
