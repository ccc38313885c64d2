"""A road network as a simulator: demand, signals that agents control, rewards and metrics."""

import math
from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, Record, f32, helper, kernel, record, trailing_zeros
from ..compiler.short_loops import each
from ..compiler.vectors import (
    LANES,
    bits_less,
    broadcast,
    lesser,
    load,
    store,
    total,
)
from ..core.protocol import RUNNING, TRUNCATED, Exchange, reset, step, summarise
from ..core.rng import random_bits, uniform
from .ctm import Network, add_to, cross_junctions, move_cells
from .detectors import Detectors, gather, look_ahead, survey
from .holdups import hold_up
from .loops import read_loops
from .signals import Control, request_phase, restart
from .stages import run_stages
from .views import (
    CLOCK_VIEW,
    PHASES_VIEW,
    RELATIVE_VIEW,
    SWITCH,
    line_up,
    view_clock,
    view_network,
    view_phases,
    view_relative,
)

TRAFFIC_METRICS = (
    *("delay", "travel_time", "vehicles", "arrivals"),
    *("awql", "outside_queue", "atwt", "ajwt", "longest_wait"),
)

CENSUS_SECONDS = 5
"""Vehicles are counted this often, so waits are known to within half of it."""

# A reward of -1 stands for 5 s of a queue that delays each vehicle by 100 s.
_UNIT_REWARD = 5 * 100

TOTALS = record(
    f8="demanded arrived road_delay signal_delay outside_delay presence longest_wait",
    i8="time period censuses departures holdups",
)
"""Sums over the episode so far, in vehicles or vehicle-seconds. They are whole after a census."""


RANDOM, STEADY, RECORDED = range(3)
DEPARTURE = record(u4="second block column", f4="vehicles")


class Demand(NamedTuple):
    rates: Array
    """float32 (periods, blocks · LANES): the vehicles a second that start on each chain."""
    period_ends: Array
    """int64 (periods,). The last period goes on for ever."""
    departures: Array
    """`DEPARTURE` records in order of time, which RECORDED arrivals replay."""
    arrivals: Array
    """int64 (1,): RANDOM, STEADY or RECORDED. It may change between episodes."""


class TrafficState(NamedTuple):
    """A simulator's state, from `Traffic.build`."""

    network: Network
    signals: Array
    """`SIGNAL` records: one for each agent, and then those left on their programmes."""
    control: Control
    demand: Demand
    holdups: Array
    """`HOLDUP` records in order of time."""
    detectors: Detectors
    totals: Array
    """One `TOTALS` record."""
    entered: Array
    """float32 (censuses, approaches): each group's `entered` at each census, to date its queue."""
    duration: int
    interval: int
    view_kind: int


@helper
def _exponential(rng: Array) -> float:
    return -math.log(uniform(rng, 1.0, 0.0))


@helper
def _draw_arrivals(chains: Record, rates: Array, b: int, rng: Array) -> None:
    """Add a second of a Poisson stream to each backlog. Only a vehicle costs a random number."""
    clocks = load(chains.clock, 0) - load(rates, b)
    store(chains.clock, 0, clocks)
    due = bits_less(clocks, 0)
    while due:
        column = trailing_zeros(due)
        chains.backlog[column] += 1
        chains.started[column] += 1
        chains.clock[column] += _exponential(rng)
        due &= due - 1 if chains.clock[column] >= 0 else due


@helper
def _replay_arrivals(sim: TrafficState) -> None:
    departures, totals = sim.demand.departures, sim.totals[0]
    for departure in each(departures, totals.departures, len(departures)):
        if departure.second > totals.time:
            break
        chains = sim.network.chains[departure.block]
        chains.backlog[departure.column] += departure.vehicles
        chains.started[departure.column] += departure.vehicles
        totals.departures += 1


@kernel
def simulate_second(sim: TrafficState, rng: Array) -> None:
    """Advance the network by one second, with the signals as they stand."""
    network, demand, totals = sim.network, sim.demand, sim.totals[0]
    if totals.time >= demand.period_ends[totals.period] and totals.period + 1 < len(demand.rates):
        totals.period += 1
    rates = demand.rates[totals.period]
    if demand.arrivals[0] == RANDOM:
        for b in range(len(network.chains)):
            _draw_arrivals(network.chains[b], rates, b, rng)
    elif demand.arrivals[0] == STEADY:
        for b in range(len(network.chains)):
            chains = network.chains[b]
            before = load(chains.backlog, 0)
            add_to(chains.backlog, load(rates, b))
            add_to(chains.started, load(chains.backlog, 0) - before)
    else:
        _replay_arrivals(sim)
    run_stages(network, sim.control.staging, sim.signals, totals.time)
    totals.holdups = hold_up(network, sim.holdups, totals.holdups, totals.time)
    totals.arrived += cross_junctions(network, totals.time)
    for b in range(len(network.chains)):
        move_cells(network.cells, network.chains[b])
    totals.time += 1


@helper
def _take(field: Array) -> float:
    """Return the sum of a field over a block's chains, and clear it."""
    amount = total(load(field, 0))
    store(field, 0, broadcast(0))
    return amount


@helper
def _reward(sim: TrafficState, exchange: Exchange) -> None:
    """Charge each agent for the delay on its approaches, and outside them, in the last interval."""
    network, totals = sim.network, sim.totals[0]
    for chains in network.chains:
        totals.road_delay += total(load(chains.delay, 0))
        totals.outside_delay += total(load(chains.waited, 0))
    gather(network, sim.detectors)
    for agent in range(len(sim.signals)):
        signal, on_road, outside = sim.signals[agent], f32(0), f32(0)
        for group in each(network.groups, signal.first_group, signal.end_group):
            on_road += network.chains[group.block].delay[group.column]
            outside += network.chains[group.block].waited[group.column]
        totals.signal_delay += on_road
        # By Little's law, the mean queue over the mean flow is a delay, whatever the demand.
        if agent < len(exchange.reward):
            exchange.reward[agent] = -(on_road + outside) / (signal.mean_flow * f32(_UNIT_REWARD))
    for chains in network.chains:
        store(chains.delay, 0, broadcast(0))
        store(chains.waited, 0, broadcast(0))


@helper
def _take_census(sim: TrafficState) -> None:
    """Bring the counts up to date, and from them find how long each queue's head has waited."""
    network, totals = sim.network, sim.totals[0]
    latest, longest = totals.censuses, f32(totals.longest_wait)
    for g in range(network.approaches):
        group = network.groups[g]
        chains = network.chains[group.block]
        group.entered += chains.started[group.column] + chains.turned_in[group.column]
        sim.entered[latest, g] = group.entered
        while group.oldest < latest and sim.entered[group.oldest, g] <= group.departed + 0.5:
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


@helper
def tell_agents(sim: TrafficState, exchange: Exchange) -> None:
    """Turn the chains' readings, from this model or another, into rewards and observations."""
    now, network, detectors = sim.totals[0].time, sim.network, sim.detectors
    _reward(sim, exchange)
    if sim.view_kind != CLOCK_VIEW:
        if len(detectors.loops.zones):
            read_loops(network, detectors.loops, detectors.near_seconds, now, sim.interval)
        look_ahead(network, detectors)
    for agent in range(len(exchange.reward)):
        signal = sim.signals[agent]
        observation, allowed = exchange.observation[agent], exchange.allowed[agent]
        if sim.view_kind == RELATIVE_VIEW:
            line_up(network, detectors, sim.control, signal, now, sim.interval, allowed)
            view_relative(network, detectors, sim.control, signal, now, observation)
            if len(detectors.neighbours.starts):
                view_network(network, detectors, sim.signals, signal, observation)
        else:
            view_clock(sim.control, signal, now, sim.interval, observation, allowed)
        if sim.view_kind == PHASES_VIEW:
            view_phases(network, detectors, signal, observation)


@helper
def obey_agents(sim: TrafficState, exchange: Exchange) -> None:
    """Change each signal as its agent asks, as far as its timings allow."""
    now = sim.totals[0].time
    for agent in range(len(exchange.reward)):
        signal, choice = sim.signals[agent], exchange.action[agent, 0]
        if sim.view_kind == RELATIVE_VIEW:
            phase = signal.candidate if choice == SWITCH else signal.phase
        else:
            phase = int(choice) if 0 <= choice < signal.phases else signal.phase
        request_phase(sim.network, sim.control, signal, phase, now, sim.interval)


@helper
def _rewind(forks: Array, shuffled: bool, rng: Array) -> None:
    """Start each fork's recorded choices from the first or, to resample them, from any."""
    for fork in forks:
        choices = np.int64(fork.end_choice) - np.int64(fork.first_choice)
        fork.pool, fork.next_choice = 0 if choices else np.inf, fork.first_choice
        if choices and shuffled:
            fork.next_choice += np.int64(random_bits(rng) >> np.uint64(1)) % choices


@helper
def _empty(network: Network, rng: Array) -> None:
    for array in network.cells, network.wakes:
        for block in range(len(array) // LANES):
            store(array, block, broadcast(0))
    for chains in network.chains:
        for field in chains.backlog, chains.opens_at, chains.held, chains.stopped, chains.content:
            store(field, 0, broadcast(0))
        for field in chains.delay, chains.waited, chains.presence, chains.arrived:
            store(field, 0, broadcast(0))
        for field in chains.started, chains.turned_in, chains.near, chains.moving, chains.far:
            store(field, 0, broadcast(0))
        store(chains.room, 0, lesser(load(chains.most_space, 0), load(chains.capacity, 0)))
        for column in range(LANES):
            chains.clock[column] = _exponential(rng)
    for group in network.groups:
        group.entered = group.departed = group.oldest = 0
    for movement in network.movements:
        movement.held = movement.opens_at = 0


@reset.register(TrafficState)
@kernel
def reset_traffic(sim: TrafficState, exchange: Exchange, rng: Array) -> None:
    network, totals = sim.network, sim.totals[0]
    _empty(network, rng)
    _rewind(network.roads, sim.demand.arrivals[0] == RANDOM, rng)
    _rewind(network.groups, sim.demand.arrivals[0] == RANDOM, rng)
    totals.demanded = totals.arrived = totals.presence = totals.longest_wait = 0
    totals.road_delay = totals.signal_delay = totals.outside_delay = 0
    totals.time = totals.period = totals.censuses = totals.departures = totals.holdups = 0
    restart(network, sim.control, sim.signals)
    tell_agents(sim, exchange)


@step.register(TrafficState)
@kernel
def step_traffic(sim: TrafficState, exchange: Exchange, rng: Array) -> int:
    now = sim.totals[0].time
    if now >= sim.duration:  # A caller that goes on would write past the end of `entered`.
        return TRUNCATED
    obey_agents(sim, exchange)
    for _ in range(min(sim.interval, sim.duration - now)):
        simulate_second(sim, rng)
        if sim.totals[0].time >= min((sim.totals[0].censuses + 1) * CENSUS_SECONDS, sim.duration):
            _take_census(sim)
    if sim.view_kind != CLOCK_VIEW:
        survey(sim.network, sim.detectors)
    tell_agents(sim, exchange)
    return TRUNCATED if sim.totals[0].time >= sim.duration else RUNNING


@summarise.register(TrafficState)
@kernel
def summarise_traffic(sim: TrafficState, metrics: Array) -> int:
    totals, approached = sim.totals[0], 0.0
    for signal in sim.signals:
        for group in each(sim.network.groups, signal.first_group, signal.end_group):
            approached += group.entered - sim.network.chains[group.block].backlog[group.column]
    trips = totals.demanded or np.inf
    delay = (totals.road_delay + totals.outside_delay) / trips
    figures = (
        delay,
        (totals.presence + totals.outside_delay) / trips,
        totals.demanded,
        totals.arrived,
        totals.signal_delay / totals.time / max(len(sim.signals), 1),
        totals.outside_delay / totals.time,
        delay,
        totals.signal_delay / approached if approached > 0 else 0.0,
        totals.longest_wait,
    )
    for index, figure in enumerate(figures):
        metrics[index] = figure
    return len(figures)
