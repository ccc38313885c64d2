"""A normalised Gaussian network that is both actor and critic: its storage, and inference.

Equation numbers are those of Wang, Cheng and Yi (2006). `x` is always a float32 (inputs,) point.

A rule's consequents are constants, as in the paper, or planes (Takagi and Sugeno, 1985): then w_kj
and v_j are their heights at its centre, and they have a slope along each input. Constant rules have
slopes along no input, so those loops compile away.

Few rules fire at a time. So rules live in blocks of `LANES` neighbours, each block has a bounding
box, every `LANES` boxes have a box of their own, and a step touches only the blocks near the input.
"""

import functools
import math
from collections.abc import Callable, Iterable
from typing import Annotated, Any, NamedTuple, TypeVar

import numpy as np

from ..compiler.arguments import buffer, index, numbers, of_dtype, records
from ..compiler.jit import Array, Record, f32, helper, kernel, rarely, trailing_zeros
from ..compiler.short_loops import each
from ..compiler.vectors import (
    LANES,
    Vector,
    aligned_zeros,
    bits_less,
    blocks_for,
    broadcast,
    exp2,
    greater,
    if_less,
    lesser,
    load,
    lowest,
    stack_zeros,
    store,
    total,
)

Result = TypeVar("Result")

NOWHERE = 1e12
"""The centre of an unused rule. It never fires, so no loop needs a special last block."""

LONGEST_LEVER = 2.0
"""A value levels off this far from its rule's centre. A critic that learns from its own unbounded
guesses about runaway states diverges."""

_POWER_PER_DISTANCE = -0.5 / math.log(2)

ALL_COLUMNS = 2**LANES - 1
"""A bit for each column."""


class RuleBase(NamedTuple):
    """Rule j is column `j % LANES` of block `j // LANES`."""

    blocks: Array
    """Records with the fields centre and inverse_width (inputs, LANES), weight (outputs, LANES),
    value, mean_error, mean_square_error and use (LANES,), slope (outputs, sloped inputs, LANES)
    and value_slope (sloped inputs, LANES). The field `rows` spans them all."""
    boxes: Array
    """Records with a column for each block, in the fields low, high and inverse_width
    (inputs, LANES): the range of its centres, and its widest rule. The bits of `stale` mark columns
    that are out of date."""
    regions: Array
    """The same, with a column for each record of `boxes`."""
    size: Array
    """int64 (1,): how many rules are in use."""
    reach: float
    """A rule is silent beyond this square distance, in units of its widths."""


def outputs_of(rules: RuleBase) -> int:
    return rules.blocks.dtype["weight"].shape[0]


_listing = functools.partial(records, "new_firing", "phi")
AnyFiring = Annotated[Array, _listing(lambda: 1)]
Firing = Annotated[
    Array,
    _listing(lambda rules: len(rules.blocks)),
    of_dtype(
        lambda rules: _entry_dtype(rules.blocks.dtype["value_slope"].shape[0]),
        "is from `new_firing` for another kind of rules",
    ),
]
Point = Annotated[Array, numbers(lambda rules: rules.blocks.dtype["centre"].shape[0])]
Rule = Annotated[int, index(lambda rules: rules.size[0])]


def new_rules(
    capacity: int, inputs: int, outputs: int, min_firing: float = 1e-3, linear: bool = False
) -> RuleBase:
    """Allocate an empty base for at least `capacity` rules. Firing under `min_firing` counts as 0.

    The records' types carry the numbers of inputs and outputs, so loops over them compile away.
    """
    dtype = _block_dtype(inputs, outputs, sloped=inputs if linear else 0)
    blocks = aligned_zeros((blocks_for(capacity),), dtype)
    blocks["centre"], blocks["inverse_width"] = NOWHERE, 1
    boxes = _new_boxes(len(blocks), inputs)
    boxes["stale"] = ALL_COLUMNS  # The rules may be filled in from Python.
    boxes["stale"][-1:] >>= -len(blocks) % LANES
    regions = _new_boxes(len(boxes), inputs)
    reach = f32(-2 * math.log(min_firing))
    return RuleBase(blocks, boxes, regions, np.zeros(1, np.int64), reach)


@functools.cache
def _block_dtype(inputs: int, outputs: int, sloped: int) -> np.dtype:
    fields = [
        ("centre", np.float32, (inputs, LANES)),
        ("inverse_width", np.float32, (inputs, LANES)),
        ("weight", np.float32, (outputs, LANES)),
        ("value", np.float32, (LANES,)),
        ("mean_error", np.float32, (LANES,)),
        ("mean_square_error", np.float32, (LANES,)),
        ("use", np.float32, (LANES,)),
        ("slope", np.float32, (outputs, sloped, LANES)),
        ("value_slope", np.float32, (sloped, LANES)),
    ]
    layout: Any = dict(np.dtype(fields).fields or {})
    layout["rows"] = np.dtype((np.float32, (np.dtype(fields).itemsize // 4 // LANES, LANES))), 0
    return np.dtype(layout, align=True)


@functools.cache
def _entry_dtype(sloped: int) -> np.dtype:
    fields = [
        ("phi", np.float32, (LANES,)),
        ("lever", np.float32, (sloped, LANES)),
        ("block", np.uint32),
        ("count", np.uint32),
        ("live", np.bool_),
        ("pad", np.uint8, 55),  # Keeps each entry's columns on whole cache lines.
    ]
    return np.dtype(fields)


@functools.cache
def _box_dtype(inputs: int) -> np.dtype:
    sides = [(side, np.float32, (inputs, LANES)) for side in ("low", "high", "inverse_width")]
    return np.dtype([*sides, ("stale", np.int64), ("pad", np.uint8, 56)], align=True)


def _new_boxes(count: int, inputs: int) -> Array:
    boxes = aligned_zeros((blocks_for(count),), _box_dtype(inputs))
    boxes["low"], boxes["high"], boxes["inverse_width"] = NOWHERE, -NOWHERE, NOWHERE
    return boxes


def new_firing(rules: RuleBase, *shape: int) -> Array:
    """Allocate room for `fire` to list every block, with any leading axes.

    Each entry names a `block` and holds `phi`, the firing of its rules, and for linear rules the
    `lever` x_i - μ_ij that each slope acts on. The first entry has the `count`.
    """
    sloped = rules.blocks["value_slope"].shape[1]
    return aligned_zeros((*shape, len(rules.blocks)), _entry_dtype(sloped))


@helper
def listed(firing: Array) -> Iterable[Record]:
    """Return the entries of a firing list."""
    return each(firing, 0, firing[0].count)


@helper
def offset(block: Record, i: int, x: Array) -> Vector:
    """Return (x_i - μ_ij) / σ_ij."""
    return (x[i] - load(block.centre, i)) * load(block.inverse_width, i)


@helper
def on_value_plane(height: Vector, slopes: Array, entry: Record) -> Vector:
    """Return each rule's `height`, plus its `slopes` times the entry's levers, within limits."""
    for i in range(len(entry.lever)):
        lever = greater(-LONGEST_LEVER, lesser(LONGEST_LEVER, load(entry.lever, i)))
        height += load(slopes, i) * lever
    return height


@helper
def own_value(block: Record, entry: Record) -> Vector:
    """Return each rule's own value at the input for which `entry` was listed."""
    return on_value_plane(load(block.value, 0), block.value_slope, entry)


@helper
def own_output(block: Record, k: int, entry: Record) -> Vector:
    """Return each rule's own output k at the input for which `entry` was listed."""
    output = load(block.weight, k)
    for i in range(len(entry.lever)):
        output += load(block.slope[k], i) * load(entry.lever, i)
    return output


@helper
def _square_distance(block: Record, x: Array) -> Vector:
    distance = offset(block, 0, x) * offset(block, 0, x)
    for i in range(1, len(block.centre)):
        distance += offset(block, i, x) * offset(block, i, x)
    return distance


@helper
def _boxes_near(box: Record, count: int, x: Array, limit: float, in_widths: bool) -> int:
    """Return a bit for each of `count` columns, unless all in its box lies beyond `limit`."""
    bound = broadcast(-0.0)
    for i in range(len(box.low)):
        gap = greater(load(box.low, i), lesser(load(box.high, i), x[i])) - x[i]
        gap = gap * load(box.inverse_width, i) if in_widths else gap
        bound += gap * gap
    return ((1 << min(count, LANES)) - 1) & ~bits_less(limit, bound)


@helper
def fold_near(
    rules: RuleBase,
    x: Array,
    limit: float,
    in_widths: bool,
    visit: Callable[..., Result],
    result: Result,
    context: Any,
) -> Result:
    """Set `result = visit(result, block, b, x, context)` for each block near `x`, in order.

    Those are the blocks that may have a centre within the square distance `limit`.
    """
    blocks = blocks_for(rules.size[0])
    groups, first = blocks_for(blocks), 0
    while first < groups:
        near_groups = 1
        if groups > 1:
            region = rules.regions[np.uint64(first // LANES)]
            near_groups = _boxes_near(region, groups - first, x, limit, in_widths)
        while near_groups:
            group = first + trailing_zeros(near_groups)
            near_groups &= near_groups - 1
            box = rules.boxes[np.uint64(group)]
            near = _boxes_near(box, blocks - group * LANES, x, limit, in_widths)
            while near:
                b = np.uint64(group * LANES + trailing_zeros(near))
                near &= near - 1
                result = visit(result, rules.blocks[b], b, x, context)
        first += LANES
    return result


@helper
def _fire_block(sums: Any, block: Record, b: int, x: Array, context: Any) -> Any:
    (count, strength, least), (firing, reach, shift) = sums, context
    distance = _square_distance(block, x)
    least = lesser(distance, least)
    if shift > 0:  # At a vast distance, rounding could leave it far below 0.
        distance = greater(0, distance - shift)
    # Among many inputs, most boxes that are near hold no rule that is.
    if len(block.centre) > 2 and bits_less(reach, distance) == ALL_COLUMNS:
        return count, strength, least
    phi = if_less(reach, distance, 0, exp2(distance * _POWER_PER_DISTANCE))
    firing[count].block = b
    store(firing[count].phi, 0, phi)
    for i in range(len(block.value_slope)):
        store(firing[count].lever, i, x[i] - load(block.centre, i))
    return count + np.uint64(1), strength + phi, least


@helper
def _fire_blocks(
    rules: RuleBase, x: Array, firing: Array, limit: float, shift: float
) -> tuple[float, float]:
    """Fire the blocks within `limit` of `x`, with `shift` taken off each distance."""
    sums = np.uint64(0), broadcast(1e-30), broadcast(np.inf)
    sums = fold_near(rules, x, limit, True, _fire_block, sums, (firing, rules.reach, shift))
    firing[0].count, strength, least = sums
    return total(strength), lowest(least)


@kernel
def fire(rules: RuleBase, x: Point, firing: Firing) -> tuple[float, float]:
    """List φ_j = exp(-d_j / 2), where d_j = Σ_i (x_i - μ_ij)² / σ_ij² (eq. 2), in `firing`.

    Return Σφ and the least d_j. Far from every rule, all φ are scaled up so that the largest is 1:
    normalising cancels the scale, and never meets 0 / 0.
    """
    limit, shift = f32(rules.reach), f32(0)
    strength, nearest = _fire_blocks(rules, x, firing, limit, shift)
    # Only beside a strong rule is what the cut leaves out negligible.
    if rarely(not f32(2) * nearest < limit):
        # Search farther until a rule turns up, and then again if a nearer one does.
        while nearest != shift or (nearest == np.inf and limit < np.inf):
            shift = nearest
            limit = max(limit, shift + f32(rules.reach)) if shift < np.inf else f32(4) * limit
            strength, nearest = _fire_blocks(rules, x, firing, limit, shift)
    return strength, nearest


@kernel
def normalise(
    firing: AnyFiring,
    strength: float,
    share: Annotated[Array, _listing(lambda firing: firing[0]["count"] or 1)],
) -> None:
    """List Φ_j = φ_j / Σφ (eq. 3) in `share`, given the filled entries and Σφ from `fire`."""
    scale, count = f32(1) / f32(strength), np.uint64(0)
    for entry in listed(firing):
        share[count].block = entry.block
        store(share[count].phi, 0, load(entry.phi, 0) * scale)
        for i in range(len(entry.lever)):
            store(share[count].lever, i, load(entry.lever, i))
        count += np.uint64(1)
    share[0].count = count


@kernel
def infer(
    rules: RuleBase, firing: Firing, strength: float, outputs: Annotated[Array, buffer(outputs_of)]
) -> float:
    """Fill `outputs` with A_k = Σ w_kj Φ_j and return V = Σ v_j Φ_j (eqs. 4 and 5).

    Pass the filled entries and Σφ from `fire`. Linear rules add Σ_i slope_ij (x_i - μ_ij) to each.
    """
    value, sums = broadcast(0), stack_zeros(rules.blocks[0].weight)
    for entry in listed(firing):
        block, phi = rules.blocks[entry.block], load(entry.phi, 0)
        value += phi * own_value(block, entry)
        for k in range(len(sums)):
            store(sums, k, load(sums, k) + phi * own_output(block, k, entry))
    scale = f32(1) / f32(strength)
    for k in range(len(sums)):
        outputs[k] = total(load(sums, k)) * scale
    return total(value) * scale
