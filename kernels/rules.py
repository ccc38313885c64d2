"""A normalised Gaussian network that is both actor and critic: its storage, and inference.

Equation numbers are those of Wang, Cheng and Yi (2006). `x` is always a float32 (inputs,) point.
Kernels do not check shapes.

Few rules fire at a time. So rules live in blocks of `LANES` neighbours, each block has a bounding
box, and a step touches only the blocks whose box holds the input.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from .jit import Array, Record, f32, helper, kernel
from .lanes import (
    LANES,
    Lanes,
    aligned_zeros,
    bits_less,
    blocks_for,
    broadcast,
    exp2,
    if_less,
    lesser,
    load,
    lowest,
    stack_zeros,
    store,
    total,
)

NOWHERE = 1e12
"""The centre of an unused rule. It never fires, so no loop needs a special last block."""

_POWER_PER_DISTANCE = -0.5 / math.log(2)

END = 2**32 - 1
"""Closes a firing list. Unlike a count, it stops LLVM unrolling these short loops."""

# The padding keeps each entry's lanes on one cache line.
_ENTRY = np.dtype(
    [("phi", np.float32, (LANES,)), ("block", np.uint32), ("live", np.bool_), ("pad", np.uint8, 59)]
)


class RuleBase(NamedTuple):
    """Rule j is lane `j % LANES` of block `j // LANES`."""

    blocks: Array
    """Records with the fields centre and inverse_width (inputs, LANES), weight (outputs, LANES),
    and value, mean_error and mean_square_error (LANES,). The field `rows` spans them all."""
    boxes: Array
    """Records with the fields low and high (inputs, LANES), one lane for each block."""
    size: Array
    """int64 (1,): how many rules are in use."""
    reach: float
    """A rule is silent beyond this square distance, in units of its widths."""


def new_rules(capacity: int, inputs: int, outputs: int, min_firing: float = 1e-3) -> RuleBase:
    """Allocate an empty base for at least `capacity` rules. Firing under `min_firing` counts as 0.

    The records' types carry the numbers of inputs and outputs, so loops over them compile away.
    """
    fields = [
        ("centre", np.float32, (inputs, LANES)),
        ("inverse_width", np.float32, (inputs, LANES)),
        ("weight", np.float32, (outputs, LANES)),
        ("value", np.float32, (LANES,)),
        ("mean_error", np.float32, (LANES,)),
        ("mean_square_error", np.float32, (LANES,)),
    ]
    layout: Any = dict(np.dtype(fields).fields or {})
    layout["rows"] = np.dtype((np.float32, (2 * inputs + outputs + 3, LANES))), 0
    block = np.dtype(layout, align=True)
    blocks = aligned_zeros((blocks_for(capacity),), block)
    blocks["centre"], blocks["inverse_width"] = NOWHERE, 1
    box = [(side, np.float32, (inputs, LANES)) for side in ("low", "high")]
    boxes = aligned_zeros((blocks_for(len(blocks)),), np.dtype(box, align=True))
    return RuleBase(blocks, boxes, np.zeros(1, np.int64), f32(-2 * math.log(min_firing)))


def new_firing(rules: RuleBase, *shape: int) -> Array:
    """Allocate room for `fire` to list every block, with any leading axes.

    Each entry names a `block` and holds `phi`, the firing of its rules.
    """
    firing = aligned_zeros((*shape, len(rules.blocks) + 1), _ENTRY)
    firing["block"] = END
    return firing


@helper
def listed(firing: Array) -> Iterator[Record]:
    """Yield the entries of a firing list."""
    n = 0
    while firing[n].block != END:
        yield firing[n]
        n += 1


@helper
def offset(block: Record, i: int, x: Array) -> Lanes:
    """Return (x_i - μ_ij) / σ_ij."""
    return (x[i] - load(block.centre, i)) * load(block.inverse_width, i)


@helper
def _square_distance(block: Record, x: Array) -> Lanes:
    distance = offset(block, 0, x) * offset(block, 0, x)
    for i in range(1, len(block.centre)):
        distance += offset(block, i, x) * offset(block, i, x)
    return distance


@helper
def _boxes_around(box: Record, x: Array) -> int:
    """Return a bit for each of `LANES` blocks, set if its box holds `x`."""
    outside = broadcast(-np.inf)
    for i in range(len(box.low)):
        below, above = load(box.low, i) - x[i], x[i] - load(box.high, i)
        beyond = if_less(below, above, above, below)
        outside = beyond if i == 0 else if_less(outside, beyond, beyond, outside)
    return bits_less(outside, 0)


@helper
def _fire_blocks(
    rules: RuleBase, x: Array, firing: Array, everywhere: bool, shift: float
) -> tuple[float, float]:
    """Fire the blocks around `x` or, with `shift` taken off each distance, those `everywhere`."""
    blocks, entries = blocks_for(rules.size[0]), np.uint64(0)
    strength, least = broadcast(1e-30), broadcast(np.inf)
    for group in range(blocks_for(blocks)):
        todo = (1 << min(LANES, blocks - group * LANES)) - 1
        if not everywhere:
            todo &= _boxes_around(rules.boxes[group], x)
        while todo:
            b = np.uint64(group * LANES + trailing_zeros(todo))
            todo &= todo - 1
            distance = _square_distance(rules.blocks[b], x)
            least = lesser(distance, least)
            if everywhere:  # At a vast distance, rounding could leave it far below 0.
                distance = if_less(distance, shift, 0, distance - shift)
            phi = if_less(rules.reach, distance, 0, exp2(distance * _POWER_PER_DISTANCE))
            firing[entries].block = b
            store(firing[entries].phi, 0, phi)
            entries += np.uint64(1)
            strength += phi
    firing[entries].block = END
    return total(strength), lowest(least)


@kernel
def fire(rules: RuleBase, x: Array, firing: Array) -> tuple[float, float]:
    """List φ_j = exp(-d_j / 2), where d_j = Σ_i (x_i - μ_ij)² / σ_ij² (eq. 2), in `firing`.

    Return Σφ and the least d_j. Far from every rule, all φ are scaled up so that the largest is 1:
    normalising cancels the scale, and never meets 0 / 0.
    """
    strength, nearest = _fire_blocks(rules, x, firing, False, f32(0))
    # Only beside a strong rule is what the cut leaves out negligible.
    if not f32(2) * nearest < rules.reach:
        for _ in range(2):  # The first pass finds the nearest rule, and the second scales by it.
            strength, nearest = _fire_blocks(rules, x, firing, True, nearest)
    return strength, nearest


@kernel
def normalise(firing: Array, strength: float, share: Array) -> None:
    """List Φ_j = φ_j / Σφ (eq. 3) in `share`, given the filled entries and Σφ from `fire`."""
    scale = f32(1) / f32(strength)
    n = 0
    while firing[n].block != END:
        share[n].block = firing[n].block
        store(share[n].phi, 0, load(firing[n].phi, 0) * scale)
        n += 1
    share[n].block = END


@kernel
def infer(rules: RuleBase, firing: Array, strength: float, outputs: Array) -> float:
    """Fill `outputs` with A_k = Σ w_kj Φ_j and return V = Σ v_j Φ_j (eqs. 4 and 5).

    Pass the filled entries and Σφ from `fire`.
    """
    value, sums = broadcast(0), stack_zeros(rules.blocks[0].weight)
    for entry in listed(firing):
        block, phi = rules.blocks[entry.block], load(entry.phi, 0)
        value += phi * load(block.value, 0)
        for k in range(len(sums)):
            store(sums, k, load(sums, k) + phi * load(block.weight, k))
    scale = f32(1) / f32(strength)
    for k in range(len(sums)):
        outputs[k] = total(load(sums, k)) * scale
    return total(value) * scale
