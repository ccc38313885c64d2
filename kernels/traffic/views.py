"""The observations that a signal's agent can be given, made of what its detectors read."""

import numpy as np

from ..compiler.jit import Array, Record, f32, helper
from ..compiler.short_loops import each
from .ctm import Network
from .detectors import NO_PHASE, Detectors, measure_phase
from .neighbours import CODE_LENGTH, look_downstream, look_upstream
from .signals import Control, change_between, is_allowed

CLOCK_VIEW, PHASES_VIEW, RELATIVE_VIEW = range(3)
KEEP, SWITCH = range(2)
"""The choices in a relative view. In the other two, a choice is a phase."""

TIME, PHASE, GREEN_TIME, FIRST_MEASURE = range(4)
QUEUE, LONGEST, PRESSURE, NEAR, MOVING = range(5)
PHASE_MEASURES = "queue", "longest", "pressure", "near", "moving"
"""The clock view holds TIME, PHASE and GREEN_TIME. The phases view adds these for each phase."""

COMPACT_INPUTS = "green near", "next queue", "other queue"
RELATIVE_INPUTS = (
    *COMPACT_INPUTS,
    *("green queue", "green far", "green longest", "green ahead"),
    *("next near", "next far", "next longest", "next ahead", "green time"),
)
DETAILED_INPUTS = (
    *RELATIVE_INPUTS,
    *("green moving", "green passable", "green beyond"),
    *("next moving", "next passable", "next beyond"),
    *("cut near", "cut far", "cut queue"),
    *("time left", "lost time", "mean flow"),
)
"""A relative view is as much of this as its observation has room for."""

_AROUND = "load", "upstream green", "platoon", "upstream queue", "downstream green", "fullest ahead"
NETWORK_INPUTS = (
    *DETAILED_INPUTS,
    *(f"{phase} {name}" for phase in ("green", "next") for name in _AROUND),
    *(f"code {n}" for n in range(CODE_LENGTH)),
)


@helper
def view_clock(
    control: Control, signal: Record, now: int, interval: int, observation: Array, allowed: Array
) -> None:
    observation[TIME], observation[PHASE] = now, signal.phase
    observation[GREEN_TIME] = now - signal.green_from
    for phase in range(len(allowed)):
        allowed[phase] = phase < signal.phases and is_allowed(control, signal, phase, now, interval)


@helper
def view_phases(network: Network, detectors: Detectors, signal: Record, observation: Array) -> None:
    for phase in range(signal.phases):
        sums, first = detectors.measures[phase], FIRST_MEASURE + phase * len(PHASE_MEASURES)
        measure_phase(network, detectors, signal, phase, NO_PHASE, sums)
        observation[first + QUEUE], observation[first + LONGEST] = sums.queue, sums.longest
        observation[first + PRESSURE] = sums.queue - sums.ahead
        observation[first + NEAR], observation[first + MOVING] = sums.near, sums.moving


@helper
def _squash(amount: float, half: float) -> float:
    """Map any amount into [0, 1), and `half` to 1/2, so that no level of demand is out of range."""
    return max(amount, f32(0)) / (max(amount, f32(0)) + f32(half))


@helper
def _unsquash(value: float, half: float) -> float:
    return f32(half) * value / (f32(1) - value)


@helper
def read_actuation(observation: Array) -> tuple[float, float, float, float]:
    """Return a detailed view's "green near", "green time", "next queue" and "next moving"."""
    near, green_time = _unsquash(observation[0], 3), _unsquash(observation[11], 20)
    return near, green_time, _unsquash(observation[1], 10), _unsquash(observation[15], 3)


@helper
def _claim(sums: Record) -> float:
    """A phase's claim to be next rests on its queue, what it could pass at once, and what comes."""
    return sums.queue + f32(3) * sums.passable + (sums.far - sums.near) - f32(0.3) * sums.ahead


@helper
def line_up(
    network: Network,
    detectors: Detectors,
    control: Control,
    signal: Record,
    now: int,
    interval: int,
    allowed: Array,
) -> None:
    """Measure the green phase and what each red one would add to it, and name the `candidate`."""
    allowed[KEEP], allowed[SWITCH] = is_allowed(control, signal, signal.phase, now, interval), False
    signal.candidate, most = signal.urgent, f32(-np.inf)
    for phase in range(signal.phases):
        sums, is_red = detectors.measures[phase], phase != signal.phase
        measure_phase(network, detectors, signal, phase, signal.phase if is_red else NO_PHASE, sums)
        is_open, claim = is_allowed(control, signal, phase, now, interval), _claim(sums)
        if is_red and (is_open or not signal.cyclic):
            allowed[SWITCH] |= is_open
            if claim > most and (is_open or now < signal.free_from):
                signal.candidate, most = phase, claim


@helper
def view_relative(
    network: Network,
    detectors: Detectors,
    control: Control,
    signal: Record,
    now: int,
    observation: Array,
) -> None:
    """Describe the green phase and the one next in line, whatever the junction's shape."""
    green, waiting = detectors.measures[signal.phase], detectors.measures[signal.candidate]
    stopped = f32(0)
    for group in each(network.groups, signal.first_group, signal.end_group):
        stopped += network.chains[group.block].stopped[group.column]
    observation[0] = _squash(green.near, 3)
    observation[1] = _squash(waiting.queue, 10)
    observation[2] = _squash(stopped - green.queue - waiting.queue, 15)
    if len(observation) > len(COMPACT_INPUTS):
        observation[3] = _squash(green.queue, 10)
        observation[4] = _squash(green.far - green.near, 3)
        observation[5] = _squash(green.longest, 6)
        observation[6] = _squash(green.ahead, 10)
        observation[7] = _squash(waiting.near, 6)
        observation[8] = _squash(waiting.far - waiting.near, 6)
        observation[9] = _squash(waiting.longest, 6)
        observation[10] = _squash(waiting.ahead, 10)
        observation[11] = _squash(f32(now) - signal.green_from, 20)
    if len(observation) > len(RELATIVE_INPUTS):
        cut = detectors.measures[-1]
        measure_phase(network, detectors, signal, signal.phase, signal.candidate, cut)
        observation[12] = _squash(green.moving, 3)
        observation[13] = _squash(green.passable, 3)
        observation[14] = _squash(green.content - green.far, 6)
        observation[15] = _squash(waiting.moving, 3)
        observation[16] = _squash(waiting.passable, 3)
        observation[17] = _squash(waiting.content - waiting.far, 6)
        observation[18] = _squash(cut.near, 3)
        observation[19] = _squash(cut.far - cut.near, 3)
        observation[20] = _squash(cut.queue, 6)
        observation[21] = _squash(min(signal.switch_by - f32(now), f32(3600)), 30)
        change = change_between(control, signal, signal.phase, signal.candidate)
        observation[22] = _squash(change.seconds + signal.startup, 5)
        observation[23] = _squash(signal.mean_flow, 0.4)


@helper
def view_network(
    network: Network, detectors: Detectors, signals: Array, signal: Record, observation: Array
) -> None:
    """Add to a detailed view what lies around the green phase and the next, and who is looking."""
    neighbours = detectors.neighbours
    for n in range(2):
        phase = signal.first_phase + (signal.candidate if n else signal.phase)
        first = len(DETAILED_INPUTS) + n * len(_AROUND)
        released, platoon, queue = look_upstream(network, neighbours, signals, phase)
        welcomed, fullest = look_downstream(network, neighbours, signals, phase)
        observation[first] = _squash(neighbours.traits[phase, 0], 0.2)
        observation[first + 1] = min(max(released, f32(0)), f32(1))
        observation[first + 2] = _squash(platoon, 3)
        observation[first + 3] = _squash(queue, 10)
        observation[first + 4] = min(max(welcomed, f32(0)), f32(1))
        observation[first + 5] = _squash(fullest, 0.5)
    for n in range(CODE_LENGTH):
        code = neighbours.traits[signal.first_phase, 1 + n]
        observation[len(NETWORK_INPUTS) - CODE_LENGTH + n] = code
