"""How a rule base learns from one TD error δ.

Equation numbers are those of Wang, Cheng and Yi (2006). `share` is always the list from
`normalise`, for the input at which the step began. `trace` comes from `new_firing` too, but
entry b holds the eligibility of block b, and its list names the blocks that are `live`. Its
`lever` holds the eligibility of the values' slopes.

Slopes learn `slope_rate` times as fast as heights, on inputs measured in the rule's widths.
"""

from typing import Annotated

import numpy as np

from ..compiler.arguments import index
from ..compiler.jit import Array, Record, f32, helper, kernel, rarely
from ..compiler.vectors import Vector, bits_less, broadcast, greater, if_less, load, store, total
from .layout import mark_stale
from .rules import (
    AnyFiring,
    Firing,
    Point,
    RuleBase,
    listed,
    offset,
    on_value_plane,
    outputs_of,
    own_output,
    own_value,
)

# Traces fade towards this and not 0, which keeps them clear of slow denormal numbers.
_TRACE_FLOOR = 1e-20
# A block whose traces are all below this has faded.
_TRACE_CUT = 1e-3


@kernel
def td_error(reward: float, gamma: float, value: float, next_value: float) -> float:
    """Return δ = r + γV(x') - V(x) (eq. 7). Pass a `next_value` of 0 after termination."""
    return f32(reward) + f32(gamma) * f32(next_value) - f32(value)


@kernel
def review(rules: RuleBase, share: Firing, trace: Firing) -> tuple[float, float]:
    """Return V = v·Φ with the latest values, and the overlap e·Φ, for `update_critic`."""
    value, overlap = broadcast(0), broadcast(0)
    for entry in listed(share):
        value += load(entry.phi, 0) * own_value(rules.blocks[entry.block], entry)
        own = trace[entry.block]
        overlap += load(entry.phi, 0) * on_value_plane(load(own.phi, 0), own.lever, entry)
    return total(value), total(overlap)


@helper
def _lever_in_widths(block: Record, i: int, entry: Record) -> tuple[Vector, Vector]:
    """Return a lever in widths, and that unit's inverse. No width counts as more than 1."""
    inverse_width = greater(1, load(block.inverse_width, i))
    return load(entry.lever, i) * inverse_width, inverse_width


@helper
def _slope_share(block: Record, entry: Record, slope_rate: float) -> Vector:
    """Return Φ_j times a rate which falls with distance, so that no step overshoots far away."""
    distance = broadcast(0)
    for i in range(len(entry.lever)):
        lever, _ = _lever_in_widths(block, i, entry)
        distance += lever * lever
    return load(entry.phi, 0) * slope_rate / (1 + distance * slope_rate)


@helper
def _slope_direction(block: Record, i: int, entry: Record) -> Vector:
    lever, inverse_width = _lever_in_widths(block, i, entry)
    return lever * inverse_width


@helper
def add_to(rows: Array, row: int, change: Vector) -> None:
    store(rows, row, load(rows, row) + change)


@helper
def _fade(eligibility: Array, row: int, decay: float) -> Vector:
    faded = load(eligibility, row) * decay + _TRACE_FLOOR
    store(eligibility, row, faded)
    return faded


@helper
def forget(eligibility: Record) -> None:
    store(eligibility.phi, 0, broadcast(0))
    for i in range(len(eligibility.lever)):
        store(eligibility.lever, i, broadcast(0))
    eligibility.live = False


@kernel
def update_critic(
    rules: RuleBase,
    share: Firing,
    trace: Firing,
    rate: float,
    decay: float,
    error: float,
    drift: float,
    overlap: float,
    slope_rate: float = 1.0,
) -> None:
    """Take a step of true online TD(λ) (van Seijen and Sutton, 2014) on the values and `trace`.

    With α the `rate`, γλ the `decay`, and `drift` how far the last update moved V at this input:
    e = γλ·e + (1 - αγλ·overlap) Φ, then v += α (δ + drift) e - α·drift·Φ. With no decay this is
    eq. 8, v += αδΦ.
    """
    novelty, change = f32(1) - rate * decay * overlap, rate * (error + drift)
    live = np.uint64(trace[0].count)
    for entry in listed(trace):
        block, own = rules.blocks[entry.block], trace[entry.block]
        add_to(block.value, 0, change * _fade(own.phi, 0, decay))
        for i in range(len(own.lever)):
            add_to(block.value_slope, i, change * _fade(own.lever, i, decay))
    for entry in listed(share):
        block, phi, own = rules.blocks[entry.block], load(entry.phi, 0), trace[entry.block]
        fresh, pull = change * novelty - rate * drift, _slope_share(block, entry, slope_rate)
        add_to(own.phi, 0, novelty * phi)
        add_to(block.value, 0, fresh * phi)
        for i in range(len(own.lever)):
            direction = pull * _slope_direction(block, i, entry)
            add_to(own.lever, i, novelty * direction)
            add_to(block.value_slope, i, fresh * direction)
        if rarely(not own.live):
            own.live, trace[live].block = True, entry.block
            live += np.uint64(1)
    trace[0].count = live


@kernel
def prune_trace(trace: AnyFiring) -> None:
    """Forget the blocks whose eligibility has faded, so that `update_critic` skips them."""
    live = np.uint64(0)
    for entry in listed(trace):
        if bits_less(_TRACE_CUT, load(trace[entry.block].phi, 0)):
            trace[live].block = entry.block
            live += np.uint64(1)
        else:
            forget(trace[entry.block])
    trace[0].count = live


@kernel
def clear_trace(trace: AnyFiring) -> None:
    """Forget all eligibility, as at the start of an episode."""
    for entry in listed(trace):
        forget(trace[entry.block])
    trace[0].count = 0


@kernel
def update_actor(
    rules: RuleBase,
    share: Firing,
    output: Annotated[int, index(outputs_of)],
    change: float,
    slope_rate: float = 1.0,
) -> None:
    """Set w_kj += change·Φ_j for one output k, where `change` is α_a·δ (eq. 9)."""
    for entry in listed(share):
        block = rules.blocks[entry.block]
        add_to(block.weight, output, change * load(entry.phi, 0))
        pull = change * _slope_share(block, entry, slope_rate)
        for i in range(len(entry.lever)):
            add_to(block.slope[output], i, pull * _slope_direction(block, i, entry))


@helper
def update_traced_actor(
    rules: RuleBase,
    share: Array,
    trace: Array,
    eligible: Array,
    output: int,
    push: float,
    decay: float,
    change: float,
    slope_rate: float,
) -> None:
    """Set e = decay·e + push·Φ, then w += change·e, for one output. Call it after `update_critic`.

    Entry b of `eligible` holds this e for block b. It moves while the critic's `trace` is live.
    """
    for entry in listed(share):
        block, own = rules.blocks[entry.block], eligible[entry.block]
        add_to(own.phi, 0, push * load(entry.phi, 0))
        pull = push * _slope_share(block, entry, slope_rate)
        for i in range(len(own.lever)):
            add_to(own.lever, i, pull * _slope_direction(block, i, entry))
    for entry in listed(trace):
        block, own = rules.blocks[entry.block], eligible[entry.block]
        add_to(block.weight, output, change * load(own.phi, 0))
        _fade(own.phi, 0, decay)
        for i in range(len(own.lever)):
            add_to(block.slope[output], i, change * load(own.lever, i))
            _fade(own.lever, i, decay)


@kernel
def track_errors(rules: RuleBase, share: Firing, error: float, rate: float) -> None:
    """Move each rule's f_j towards δ and g_j towards δ², by rate·Φ_j (eqs. 10 and 11)."""
    for entry in listed(share):
        block, pull = rules.blocks[entry.block], rate * load(entry.phi, 0)
        mean, mean_square = load(block.mean_error, 0), load(block.mean_square_error, 0)
        store(block.mean_error, 0, mean + pull * (error - mean))
        store(block.mean_square_error, 0, mean_square + pull * (error * error - mean_square))


@helper
def move_centre(block: Record, i: int, step: Vector) -> None:
    """Move centres along input i, and leave the planes of linear rules where they are."""
    add_to(block.centre, i, step)
    if len(block.value_slope):
        add_to(block.value, 0, step * load(block.value_slope, i))
        for k in range(len(block.weight)):
            add_to(block.weight, k, step * load(block.slope[k], i))


@kernel
def update_shapes(
    rules: RuleBase,
    share: Firing,
    x: Point,
    value: float,
    printed_output: Annotated[int, index(outputs_of, first=-1)],
    centre_change: float,
    width_change: float,
    min_width: float,
) -> None:
    """Move centres and widths (eqs. 18 and 19). The changes are η_μ·δ and η_σ·δ.

    μ_ij += centre_change·s_j (x_i - μ_ij) / σ_ij², and
    σ_ij += width_change·s_j (x_i - μ_ij)² / σ_ij³ but no lower than `min_width`.
    With a `printed_output` of -1, s_j = Φ_j (v_j - V), which gives the gradient of V. With k, it is
    w_kj Φ_j (1 - Φ_j), as printed. A linear rule's v_j and w_kj are its own at `x`, and its planes
    stay where they are as its centre moves. Call `fit_boxes` before the rules have moved far.
    """
    for entry in listed(share):
        block, phi = rules.blocks[entry.block], load(entry.phi, 0)
        mark_stale(rules, entry.block)
        if printed_output < 0:
            sensitivity = phi * (own_value(block, entry) - value)
        else:
            sensitivity = own_output(block, printed_output, entry) * phi * (1 - phi)
        pull, stretch = sensitivity * centre_change, sensitivity * width_change
        for i in range(len(block.centre)):
            inverse_width = load(block.inverse_width, i)
            steepness = offset(block, i, x) * inverse_width
            growth, least = 1 + stretch * (steepness * steepness), inverse_width * min_width
            move_centre(block, i, pull * steepness)
            store(block.inverse_width, i, inverse_width / if_less(growth, least, least, growth))
