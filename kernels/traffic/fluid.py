"""Traffic as a fluid in cells: its arrivals, its censuses, and the start of an episode."""

import math
from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, Record, f32, helper, record, trailing_zeros
from ..compiler.short_loops import each
from ..compiler.vectors import LANES, Vector, bits_less, broadcast, lesser, load, store, total
from ..core.rng import random_bits
from .ctm import Network, add_to, cross_junctions, move_cells
from .detectors import Detectors, survey
from .flow import (
    CENSUS_SECONDS,
    RANDOM,
    STEADY,
    advance,
    count,
    empty,
    exponential,
    is_detected,
    read,
    slow,
)

DEPARTURE = record(u4="second block column", f4="vehicles")

USUAL = record(f4="stop_line capacity wave most_space factor")
"""A group's own capacity and its chain's fields, before they were scaled by `factor`."""

# Less than this is the fluid's residue.
_A_VEHICLE = 0.5


class Fluid(NamedTuple):
    rates: Array
    """float32 (periods, blocks · LANES): the vehicles a second that start on each chain."""
    period_ends: Array
    """int64 (periods,). The last period goes on for ever."""
    departures: Array
    """`DEPARTURE` records in order of time, which RECORDED arrivals replay."""
    entered: Array
    """float32 (censuses, approaches): each group's `entered` at each census, to date its queue."""
    usual: Array
    """`USUAL` records, one for each group."""


@helper
def _draw_arrivals(chains: Record, rates: Vector, rng: Array) -> None:
    """Add a second of a Poisson stream to each backlog. Only a vehicle costs a random number."""
    clocks = load(chains.clock, 0) - rates
    store(chains.clock, 0, clocks)
    due = bits_less(clocks, 0)
    while due:
        column = trailing_zeros(due)
        chains.backlog[column] += 1
        chains.started[column] += 1
        chains.clock[column] += exponential(rng)
        due &= due - 1 if chains.clock[column] >= 0 else due


@helper
def _replay_arrivals(fluid: Fluid, network: Network, demand: float, totals: Record) -> None:
    for departure in each(fluid.departures, totals.departures, len(fluid.departures)):
        if departure.second > totals.time:
            break
        chains = network.chains[departure.block]
        chains.backlog[departure.column] += departure.vehicles * demand
        chains.started[departure.column] += departure.vehicles * demand
        totals.departures += 1


@advance.register(Fluid)
@helper
def _advance(
    fluid: Fluid, network: Network, conditions: Record, totals: Record, rng: Array
) -> None:
    if totals.time >= fluid.period_ends[totals.period] and totals.period + 1 < len(fluid.rates):
        totals.period += 1
    rates = fluid.rates[totals.period]
    if conditions.arrivals == RANDOM:
        for b in range(len(network.chains)):
            _draw_arrivals(network.chains[b], load(rates, b) * conditions.demand, rng)
    elif conditions.arrivals == STEADY:
        for b in range(len(network.chains)):
            chains = network.chains[b]
            before = load(chains.backlog, 0)
            add_to(chains.backlog, load(rates, b) * conditions.demand)
            add_to(chains.started, load(chains.backlog, 0) - before)
    else:
        _replay_arrivals(fluid, network, conditions.demand, totals)
    totals.arrived += cross_junctions(network, totals.time - conditions.lag)
    for b in range(len(network.chains)):
        move_cells(network.cells, network.chains[b])


@helper
def _usual_ratio(network: Network, group: Record) -> float:
    return (network.chains[group.block].last_row[group.column] + 1) / group.free_time


@slow.register(Fluid)
@helper
def _slow(fluid: Fluid, network: Network, g: int, factor: float) -> None:
    group = network.groups[g]
    network.chains[group.block].ratio[group.column] = min(factor * _usual_ratio(network, group), 1)


@is_detected.register(Fluid)
@helper
def _is_detected(fluid: Fluid, network: Network, g: int, gap: float, now: int) -> bool:
    group = network.groups[g]
    chains, column = network.chains[group.block], group.column
    reach, vehicles = gap * chains.ratio[column], chains.held[column]
    for row in range(min(math.ceil(reach), chains.rows)):
        vehicles += min(reach - f32(row), f32(1)) * network.cells[group.head + row * LANES]
    return vehicles >= _A_VEHICLE


@helper
def _take(field: Array) -> float:
    """Return the sum of a field over a block's chains, and clear it."""
    amount = total(load(field, 0))
    store(field, 0, broadcast(0))
    return amount


@count.register(Fluid)
@helper
def _take_census(fluid: Fluid, network: Network, totals: Record, is_last: bool) -> None:
    """Bring the counts up to date, and from them find how long each queue's head has waited."""
    if totals.time < (totals.censuses + 1) * CENSUS_SECONDS and not is_last:
        return
    latest, longest = totals.censuses, f32(totals.longest_wait)
    for g in range(network.approaches):
        group = network.groups[g]
        chains = network.chains[group.block]
        group.entered += chains.started[group.column] + chains.turned_in[group.column]
        fluid.entered[latest, g] = group.entered
        while group.oldest < latest and fluid.entered[group.oldest, g] <= group.departed + 0.5:
            group.oldest += 1
        # It joined between the census before `oldest` and that one.
        joined = (f32(group.oldest) + f32(0.5)) * f32(CENSUS_SECONDS)
        longest = max(longest, f32(totals.time) - joined - group.free_time)
    totals.longest_wait = longest
    totals.censuses += 1
    for chains in network.chains:
        totals.presence += _take(chains.presence)
        totals.demanded += _take(chains.started)
        totals.arrived += _take(chains.arrived)
        _take(chains.turned_in)


@read.register(Fluid)
@helper
def _read(fluid: Fluid, network: Network, detectors: Detectors, now: int, is_watched: bool) -> None:
    if is_watched:
        survey(network, detectors)


@helper
def _rewind(forks: Array, shuffled: bool, rng: Array) -> None:
    """Start each fork's recorded choices from the first or, to resample them, from any."""
    for fork in forks:
        choices = np.int64(fork.end_choice) - np.int64(fork.first_choice)
        fork.pool, fork.next_choice = 0 if choices else np.inf, fork.first_choice
        if choices and shuffled:
            fork.next_choice += np.int64(random_bits(rng) >> np.uint64(1)) % choices


@helper
def _scale_capacity(network: Network, group: Record, usual: Record, factor: float) -> None:
    """The jam density stays, so waves travel at q / (k - q / v), or at most a cell a second."""
    chains, column = network.chains[group.block], group.column
    jam, critical = usual.most_space / usual.wave, usual.capacity / _usual_ratio(network, group)
    speeding = factor * (jam - critical) / max(jam - factor * critical, f32(1e-6))
    speeding = min(speeding, max(1 / usual.wave, 1))
    chains.wave[column] = speeding * usual.wave
    chains.most_space[column] = speeding * usual.most_space
    chains.capacity[column], group.capacity = factor * usual.capacity, factor * usual.stop_line
    network.roads[group.road].sure_supply = chains.exits[column] * chains.capacity[column]
    usual.factor = factor


@empty.register(Fluid)
@helper
def _empty(fluid: Fluid, network: Network, conditions: Record, rng: Array) -> None:
    for g in range(len(network.groups)):
        group = network.groups[g]
        group.entered = group.departed = group.oldest = 0
        if fluid.usual[g].factor != conditions.capacity:
            _scale_capacity(network, group, fluid.usual[g], conditions.capacity)
    for array in network.cells, network.wakes:
        for block in range(len(array) // LANES):
            store(array, block, broadcast(0))
    for chains in network.chains:
        for field in chains.backlog, chains.held, chains.presence, chains.arrived:
            store(field, 0, broadcast(0))
        for field in chains.started, chains.turned_in:
            store(field, 0, broadcast(0))
        store(chains.room, 0, lesser(load(chains.most_space, 0), load(chains.capacity, 0)))
        for column in range(LANES):
            chains.clock[column] = exponential(rng)
    for movement in network.movements:
        movement.held = 0
    _rewind(network.roads, conditions.arrivals == RANDOM, rng)
    _rewind(network.groups, conditions.arrivals == RANDOM, rng)
