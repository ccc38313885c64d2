"""Traffic signals, which hold every controller to their changes, minimum greens and maximum red."""

from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, Record, f32, helper, record
from ..compiler.short_loops import each
from .ctm import Network
from .stages import Staging, enter_stage

MAX_PHASES = 63

SIGNAL = record(
    f8="ends latest cue_at",
    u4="first_group end_group first_movement end_movement first_phase first_change"
    " first_wait end_wait first_cue next_cue stage",
    i4="phases first phase urgent candidate",
    f4="startup max_red max_gap green_from free_from switch_by mean_flow",
    b1="cyclic is_left",
)
"""It starts in the phase `first`, and may leave a phase from `free_from` on. Unless it changes to
`urgent` by `switch_by`, something will be red for too long. `mean_flow` is the vehicles a second
that reach it. One that `is_left` on its programme obeys no agent. Its `stage` `ends` at the
`latest` once it is fully extended."""

PHASE_TIMES = record(f4="min_green approach hold deadline")
"""No change to it lasts longer than `approach`. `hold` after such a change began, the next may.
`deadline` is scratch space."""

CHANGE = record(u4="stage", f4="delay seconds")
"""It enters a stage, whose greens start after `delay`. Its phase starts after `seconds`."""

WAIT = record(u8="green", i4="home", f4="since")
"""Turns, crossings and other links that are green in the same phases, with a bit for each of those.
The phase `home` answers for how long they wait."""


class Control(NamedTuple):
    phases: Array
    """`PHASE_TIMES` records, signal after signal."""
    changes: Array
    """`CHANGE` records. A signal has one from each phase to each, and then its opening."""
    waits: Array
    """`WAIT` records."""
    staging: Staging


@helper
def change_between(control: Control, signal: Record, old: int, new: int) -> Record:
    return control.changes[signal.first_change + old * signal.phases + new]


@helper
def _find_deadline(control: Control, signal: Record, now: int) -> None:
    """Set `urgent` and `switch_by` after a change.

    Serving phases earliest deadline first, or in cyclic order, for `hold` each must be in time.
    """
    phases = control.phases[signal.first_phase :]
    for phase in range(signal.phases):
        phases[phase].deadline = np.inf
    for wait in each(control.waits, signal.first_wait, signal.end_wait):
        is_green = (wait.green >> np.uint64(signal.phase)) & np.uint64(1) != 0
        wait.since = f32(np.inf) if is_green else min(wait.since, f32(now))
        home = phases[wait.home]
        home.deadline = min(home.deadline, wait.since + signal.max_red - home.approach)

    signal.switch_by = np.inf
    for phase in range(signal.phases):
        before, done_by = f32(0), phases[phase].deadline + phases[phase].hold
        for other in range(signal.phases):
            if signal.cyclic:
                # Each comes in this round if it is after the green phase, and else in the next.
                later, own = other <= signal.phase, phase <= signal.phase
                is_ahead = (later < own) | ((later == own) & (other < phase))
            else:
                others_by = phases[other].deadline + phases[other].hold
                is_ahead = (others_by < done_by) | ((others_by == done_by) & (other < phase))
            before += phases[other].hold if is_ahead else f32(0)
        signal.urgent = phase if before == 0 else signal.urgent
        signal.switch_by = min(signal.switch_by, phases[phase].deadline - before)


@helper
def _begin(
    network: Network,
    control: Control,
    signal: Record,
    change: Record,
    phase: int,
    now: int,
    startup: float,
) -> None:
    enter_stage(network, control.staging, signal, change.stage, now, change.delay + f32(startup))
    signal.phase, signal.green_from = phase, now + change.seconds
    signal.free_from = signal.green_from + control.phases[signal.first_phase + phase].min_green
    _find_deadline(control, signal, now)


@helper
def restart(network: Network, control: Control, signals: Array) -> None:
    """Put each signal back to the start of an episode."""
    control.staging.due[0] = 0
    for wait in control.waits:
        wait.since = np.inf
    for signal in signals:
        opening = change_between(control, signal, signal.phases, 0)
        _begin(network, control, signal, opening, signal.first, 0, 0.0)
        signal.next_cue, signal.cue_at = signal.first_cue, control.staging.cues[signal.first_cue].at
        if signal.is_left:
            signal.free_from = np.inf


@helper
def is_allowed(control: Control, signal: Record, phase: int, now: int, interval: int) -> bool:
    """Return whether `phase` may be chosen now. At least one phase always may."""
    may_change = now >= signal.free_from
    if phase == signal.phase:
        return not may_change or now + interval <= signal.switch_by
    hold = control.phases[signal.first_phase + phase].hold
    has_time = not signal.cyclic and now + hold <= signal.switch_by
    return may_change and (phase == signal.urgent or has_time)


@helper
def request_phase(
    network: Network, control: Control, signal: Record, phase: int, now: int, interval: int
) -> None:
    """Change to `phase` if that is allowed.

    If not, keep the phase, or take the urgent one if it is time. In cyclic order, asking for any
    other phase brings the next.
    """
    if not 0 <= phase < signal.phases:
        phase = signal.phase
    if signal.cyclic and phase != signal.phase:
        phase = signal.urgent
    if not is_allowed(control, signal, phase, now, interval):
        may_keep = is_allowed(control, signal, signal.phase, now, interval)
        phase = signal.phase if may_keep else signal.urgent
    if phase != signal.phase:
        change = change_between(control, signal, signal.phase, phase)
        _begin(network, control, signal, change, phase, now, signal.startup)
