"""What a signal learns from those before and after it on its vehicles' way."""

from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, Record, f32, helper, record
from ..compiler.short_loops import each
from .ctm import Network

NEIGHBOUR = record(u8="green", u4="signal block column", f4="weight factor")
"""A movement at another signal, its chain, and its `weight` in the flow between that signal and a
phase. Upstream, this `factor` of the chain's vehicles comes to the phase. Downstream, it is 1 over
the vehicles that the way there can hold."""

UPSTREAM, DOWNSTREAM = range(2)
CODE_LENGTH = 4


class Neighbours(NamedTuple):
    """All are empty unless the view needs them."""

    records: Array
    """`NEIGHBOUR` records."""
    starts: Array
    """uint32 (2 · phases + 1,): where each phase's UPSTREAM and DOWNSTREAM records start."""
    traits: Array
    """float32 (phases, 1 + CODE_LENGTH): each phase's usual load, and its signal's code."""


@helper
def _lean(signals: Array, neighbour: Record) -> float:
    """Return 1/2 for a green and -1/2 for a red. A signal on its own programme does not tell."""
    signal = signals[neighbour.signal]
    is_green = (neighbour.green >> np.uint64(signal.phase)) & np.uint64(1)
    return f32(0) if signal.is_left else f32(is_green) - f32(0.5)


@helper
def look_upstream(
    network: Network, neighbours: Neighbours, signals: Array, phase: int
) -> tuple[float, float, float]:
    """Return the share of a phase's inflow with a green, and its moving and stopped vehicles."""
    green, moving, stopped, first = f32(0.5), f32(0), f32(0), 2 * phase + UPSTREAM
    for one in each(neighbours.records, neighbours.starts[first], neighbours.starts[first + 1]):
        green += one.weight * _lean(signals, one)
        moving += one.factor * network.chains[one.block].moving[one.column]
        stopped += one.factor * network.chains[one.block].stopped[one.column]
    return green, moving, stopped


@helper
def look_downstream(
    network: Network, neighbours: Neighbours, signals: Array, phase: int
) -> tuple[float, float]:
    """Return the share of a phase's outflow that will meet a green, and its fullest way on."""
    green, fullest, first = f32(0.5), f32(0), 2 * phase + DOWNSTREAM
    for one in each(neighbours.records, neighbours.starts[first], neighbours.starts[first + 1]):
        green += one.weight * _lean(signals, one)
        fullest = max(fullest, one.factor * network.chains[one.block].stopped[one.column])
    return green, fullest
