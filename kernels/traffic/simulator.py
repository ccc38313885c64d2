"""A road network as a simulator: demand, signals that agents control, rewards and metrics."""

from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, f32, helper, kernel
from ..compiler.short_loops import each
from ..compiler.vectors import broadcast, load, store, total
from ..core.protocol import RUNNING, TRUNCATED, Exchange, Sizes, reset, step, summarise
from ..core.rng import Rng
from .ctm import Network, add_to
from .detectors import Detectors, gather, look_ahead
from .fleet import Fleet
from .flow import advance, count, draw_conditions, empty, read, settle
from .fluid import Fluid
from .holdups import hold_up
from .loops import read_loops
from .signals import Control, request_phase, restart
from .stages import run_stages
from .views import (
    CLOCK_VIEW,
    FIRST_MEASURE,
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

# A reward of -1 stands for 5 s of a queue that delays each vehicle by 100 s.
_UNIT_REWARD = 5 * 100


class TrafficState(NamedTuple):
    """A simulator's state, from `Traffic.build`."""

    network: Network
    signals: Array
    """`SIGNAL` records: one for each agent, and then those left on their programmes."""
    control: Control
    flow: Fluid | Fleet
    conditions: Array
    """One `CONDITIONS` record."""
    holdups: Array
    """`HOLDUP` records in order of time."""
    detectors: Detectors
    totals: Array
    """One `TOTALS` record."""
    duration: int
    interval: int
    view_kind: int

    @property
    def sizes(self) -> Sizes:
        """What every view needs. The larger ones need more inputs."""
        return Sizes(1, FIRST_MEASURE, metrics=len(TRAFFIC_METRICS))


@kernel
def simulate_second(sim: TrafficState, rng: Rng) -> None:
    """Advance the network by one second, with the signals as they stand."""
    totals = sim.totals[0]
    run_stages(sim.flow, sim.network, sim.control.staging, sim.signals, totals.time)
    totals.holdups = hold_up(sim.flow, sim.network, sim.holdups, totals.holdups, totals.time)
    advance(sim.flow, sim.network, sim.conditions[0], totals, rng)
    totals.time += 1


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
        add_to(chains.suffered, load(chains.delay, 0) + load(chains.waited, 0))
        store(chains.delay, 0, broadcast(0))
        store(chains.waited, 0, broadcast(0))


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
def _clear(network: Network) -> None:
    for chains in network.chains:
        store(chains.suffered, 0, broadcast(0))
        for field in chains.opens_at, chains.delay, chains.waited, chains.stopped, chains.content:
            store(field, 0, broadcast(0))
        for field in chains.near, chains.moving, chains.far:
            store(field, 0, broadcast(0))
    for movement in network.movements:
        movement.opens_at = 0


@reset.register(TrafficState)
@kernel
def reset_traffic(sim: TrafficState, exchange: Exchange, rng: Array) -> None:
    network, totals = sim.network, sim.totals[0]
    _clear(network)
    draw_conditions(sim.conditions[0], rng)
    empty(sim.flow, network, sim.conditions[0], rng)
    totals.demanded = totals.arrived = totals.presence = totals.longest_wait = 0
    totals.road_delay = totals.signal_delay = totals.outside_delay = 0
    totals.time = totals.period = totals.censuses = totals.departures = totals.holdups = 0
    restart(network, sim.control, sim.signals)
    tell_agents(sim, exchange)


@step.register(TrafficState)
@kernel
def step_traffic(sim: TrafficState, exchange: Exchange, rng: Array) -> int:
    now = sim.totals[0].time
    if now >= sim.duration:  # A caller that goes on would write past the end of a census.
        return TRUNCATED
    obey_agents(sim, exchange)
    for _ in range(min(sim.interval, sim.duration - now)):
        simulate_second(sim, rng)
        count(sim.flow, sim.network, sim.totals[0], sim.totals[0].time >= sim.duration)
    read(sim.flow, sim.network, sim.detectors, sim.totals[0].time, sim.view_kind != CLOCK_VIEW)
    tell_agents(sim, exchange)
    return TRUNCATED if sim.totals[0].time >= sim.duration else RUNNING


@summarise.register(TrafficState)
@kernel
def summarise_traffic(sim: TrafficState, metrics: Array) -> int:
    totals, approached = sim.totals[0], 0.0
    settle(sim.flow, sim.network, totals)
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
