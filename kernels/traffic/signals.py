"""Traffic signals, which hold every controller to a minimum green and a maximum red."""

import numpy as np

from ..compiler.jit import Array, Record, f32, helper, record
from ..compiler.short_loops import each
from .ctm import CLOSED, Network

MAX_PHASES = 63

SIGNAL = record(
    u4="first_group end_group first_movement end_movement first_phase",
    i4="phases phase urgent candidate",
    f4="clearance startup min_green max_red hold green_from switch_by mean_flow stopped",
    b1="cyclic",
)
"""`hold` is the least time between two changes. Unless the phase changes to `urgent` by
`switch_by`, some movement will be red for too long. `mean_flow` is the vehicles a second that reach
it. A movement's `green` has a bit for each phase that serves it, and its `home` is the phase that
answers for its red time, or -1."""


@helper
def is_green(movement: Record, phase: int) -> bool:
    return (movement.green >> np.uint64(phase)) & np.uint64(1) != 0


@helper
def show_phase(network: Network, signal: Record, phase: int, now: int, lost: float) -> None:
    """Close the movements that `phase` does not serve, and open its red ones after `lost` s."""
    signal.phase = phase
    for group in each(network.groups, signal.first_group, signal.end_group):
        opens_at = f32(CLOSED)
        for movement in each(network.movements, group.first_movement, group.end_movement):
            if is_green(movement, phase):
                movement.opens_at = min(movement.opens_at, f32(now) + f32(lost))
            elif movement.opens_at != CLOSED:
                movement.opens_at, movement.closed_at = CLOSED, now
            opens_at = min(opens_at, movement.opens_at)
        network.chains[group.block].opens_at[group.column] = opens_at


@helper
def find_deadline(network: Network, signal: Record, deadlines: Array) -> None:
    """Set `urgent` and `switch_by` after a change. `deadlines` is scratch space, one a phase.

    Serving phases earliest deadline first, or in cyclic order, for `hold` each must be in time.
    """
    for phase in range(signal.phases):
        deadlines[phase] = np.inf
    for movement in each(network.movements, signal.first_movement, signal.end_movement):
        if movement.opens_at == CLOSED and movement.home >= 0:
            due = movement.closed_at + signal.max_red - signal.clearance
            deadlines[movement.home] = min(deadlines[movement.home], due)

    signal.switch_by = np.inf
    for phase in range(signal.phases):
        if signal.cyclic:
            ahead = (phase - signal.phase - 1) % signal.phases
        else:
            ahead = 0
            for other in range(signal.phases):
                tied = (deadlines[other] == deadlines[phase]) & (other < phase)
                ahead += (deadlines[other] < deadlines[phase]) | tied
        signal.urgent = phase if ahead == 0 else signal.urgent
        signal.switch_by = min(signal.switch_by, deadlines[phase] - f32(ahead) * signal.hold)


@helper
def is_allowed(signal: Record, phase: int, now: int, interval: int) -> bool:
    """Return whether `phase` may be chosen now. At least one phase always may."""
    may_change = now >= signal.green_from + signal.min_green
    if phase == signal.phase:
        return not may_change or now + interval <= signal.switch_by
    has_time = not signal.cyclic and now + signal.hold <= signal.switch_by
    return may_change and (phase == signal.urgent or has_time)


@helper
def request_phase(
    network: Network, signal: Record, phase: int, now: int, interval: int, deadlines: Array
) -> None:
    """Change to `phase` if that is allowed.

    If not, keep the phase, or take the urgent one if it is time. In cyclic order, asking for any
    other phase brings the next.
    """
    if not 0 <= phase < signal.phases:
        phase = signal.phase
    if signal.cyclic and phase != signal.phase:
        phase = signal.urgent
    if not is_allowed(signal, phase, now, interval):
        phase = signal.phase if is_allowed(signal, signal.phase, now, interval) else signal.urgent
    if phase != signal.phase:
        show_phase(network, signal, phase, now, signal.clearance + signal.startup)
        signal.green_from = now + signal.clearance
        find_deadline(network, signal, deadlines)
