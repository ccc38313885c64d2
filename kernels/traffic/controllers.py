"""Classical signal controllers, as learners that learn nothing."""

from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, helper, kernel
from ..core.protocol import Exchange, Sizes, act
from .views import (
    FIRST_MEASURE,
    GREEN_TIME,
    KEEP,
    LONGEST,
    MOVING,
    NEAR,
    PHASE,
    PHASE_MEASURES,
    PRESSURE,
    QUEUE,
    SWITCH,
    TIME,
    read_actuation,
)

FOLLOW_PLAN, LONGEST_QUEUE, MOST_STOPPED, MAX_PRESSURE, ADVANCED_MAX_PRESSURE, ACTUATED = range(6)
ACTUATED_BY_CLAIM = 6
"""This one reads the detailed view, where the simulator names the next phase."""

# Half a vehicle is a call: less is the fluid's residue.
_A_CALL = 0.5


class Timings(NamedTuple):
    """What is known of a network's signals beforehand. The first axis is the signal."""

    names: tuple[str, ...]
    phases: Array
    changes: Array
    """(signals, most phases, most phases): the seconds from each phase to each."""
    min_green: Array
    approach: Array
    hold: Array
    """(signals, most phases), as in `PHASE_TIMES`."""
    startup: Array
    max_red: Array
    plan: Array
    """(signals, most phases): the scenario's own greens, or NaN."""
    offsets: Array
    optional: Array
    """bool (signals, most phases): the phases that a plan may skip, as others serve their links."""
    mean_loads: Array
    """(signals, most phases): each phase's critical ratio of flow to capacity, over an episode."""
    peak_loads: Array

    @property
    def has_phase(self) -> Array:
        """bool (signals, most phases): the entries that are not padding."""
        return np.arange(self.plan.shape[1]) < self.phases[:, None]


class ControllerState(NamedTuple):
    """All rules share one type, so that one compiled loop serves them all."""

    rule: int
    phases: Array
    """int64 (agents,): how many each signal has."""
    stage_ends: Array
    """int64 (agents, most phases): when in the cycle each phase of a plan ends."""
    offsets: Array
    """int64 (agents,): when a plan's cycle starts."""
    hold: float
    """Keep a green at least this long."""
    max_green: float
    threshold: float
    """Actuated control keeps a green while this many vehicles are near."""
    weight: float
    """How many stopped vehicles a near, moving one counts as."""

    @property
    def sizes(self) -> Sizes:
        return Sizes(len(self.phases), FIRST_MEASURE)


@helper
def _measure(observation: Array, phase: int, measure: int) -> float:
    return observation[FIRST_MEASURE + phase * len(PHASE_MEASURES) + measure]


@helper
def _largest(
    observation: Array, phases: int, measure: int, moving_weight: float, to_beat: float
) -> int:
    """Return the red phase with the largest measure above `to_beat`, or else the green one."""
    best = green = int(observation[PHASE])
    for phase in range(phases):
        claim = _measure(observation, phase, measure)
        claim += moving_weight * _measure(observation, phase, MOVING)
        if phase != green and claim > to_beat:
            best, to_beat = phase, claim
    return best


@helper
def _planned_phase(controller: ControllerState, agent: int, now: int) -> int:
    ends = controller.stage_ends[agent]
    position, phase = (now - controller.offsets[agent]) % ends[controller.phases[agent] - 1], 0
    while position >= ends[phase]:
        phase += 1
    return phase


@helper
def _responsive_phase(controller: ControllerState, phases: int, observation: Array) -> int:
    green = int(observation[PHASE])
    if observation[GREEN_TIME] < controller.hold:
        return green
    if controller.rule == ACTUATED:
        is_busy = _measure(observation, green, NEAR) >= controller.threshold
        if is_busy and observation[GREEN_TIME] < controller.max_green:
            return green
        return _largest(observation, phases, QUEUE, controller.weight, _A_CALL)

    measure = LONGEST if controller.rule == LONGEST_QUEUE else PRESSURE
    measure = QUEUE if controller.rule == MOST_STOPPED else measure
    own, moving = _measure(observation, green, measure), _measure(observation, green, MOVING)
    if controller.rule == ADVANCED_MAX_PRESSURE:
        weight, to_beat = 0.0, max(own, controller.weight * moving)
    else:
        weight, to_beat = controller.weight, own + controller.weight * moving
    # The margin keeps rounding noise from changing the phase of an empty junction.
    return _largest(observation, phases, measure, weight, to_beat + 1e-3)


@helper
def _ends_green(controller: ControllerState, observation: Array) -> bool:
    near, green_time, queue, moving = read_actuation(observation)
    # Squashing rounds a whole second to a little more or less.
    green_time += 0.01
    is_busy = near >= controller.threshold and green_time < controller.max_green
    is_called = queue + controller.weight * moving > _A_CALL
    return green_time >= controller.hold and not is_busy and is_called


@act.register(ControllerState)
@kernel
def act_controller(
    controller: ControllerState, exchange: Exchange, rng: Array, training: bool
) -> None:
    for agent in range(len(controller.phases)):
        observation = exchange.observation[agent]
        if controller.rule == FOLLOW_PLAN:
            phase = _planned_phase(controller, agent, int(observation[TIME]))
        elif controller.rule == ACTUATED_BY_CLAIM:
            phase = SWITCH if _ends_green(controller, observation) else KEEP
        else:
            phase = _responsive_phase(controller, controller.phases[agent], observation)
        exchange.action[agent, 0] = phase
