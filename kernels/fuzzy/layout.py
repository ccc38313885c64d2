"""Keeping neighbouring rules in one block, and each block's box true. Outputs do not change."""

import numpy as np

from ..compiler.jit import Record, helper, kernel, trailing_zeros
from ..compiler.vectors import LANES, Vector, blocks_for, if_less, load, lowest
from .rules import NOWHERE, RuleBase


@helper
def _enclose(
    box: Record, i: int, column: int, low: Vector, high: Vector, inverse_width: Vector
) -> None:
    box.low[i, column] = lowest(low)
    box.high[i, column] = -lowest(if_less(low, NOWHERE, 0 - high, NOWHERE))
    box.inverse_width[i, column] = lowest(if_less(low, NOWHERE, inverse_width, NOWHERE))


@helper
def mark_stale(rules: RuleBase, b: int) -> None:
    """Note that the shapes in block `b` have changed."""
    rules.boxes[b // LANES].stale |= 1 << (b % LANES)


@helper
def refit_group(rules: RuleBase, group: int) -> None:
    """Fit the stale columns of one record of boxes, and then its own box."""
    box = rules.boxes[group]
    while box.stale:
        column = trailing_zeros(box.stale)
        box.stale &= box.stale - 1
        block = rules.blocks[group * LANES + column]
        for i in range(len(block.centre)):
            centre = load(block.centre, i)
            _enclose(box, i, column, centre, centre, load(block.inverse_width, i))
    for i in range(len(box.low)):
        sides = load(box.low, i), load(box.high, i), load(box.inverse_width, i)
        _enclose(rules.regions[group // LANES], i, group % LANES, *sides)


@helper
def refit_around(rules: RuleBase, rule: int) -> None:
    """Fit the boxes that hold a rule which has come, gone or changed."""
    mark_stale(rules, rule // LANES)
    refit_group(rules, rule // LANES**2)


@helper
def refit_boxes(rules: RuleBase) -> None:
    """Fit the boxes that are marked as stale."""
    for group in range(blocks_for(blocks_for(rules.size[0]))):
        if rules.boxes[group].stale:
            refit_group(rules, group)


@kernel
def fit_boxes(rules: RuleBase) -> None:
    """Fit each block's box around its rules. Call it after changing their shapes."""
    for b in range(blocks_for(rules.size[0])):
        mark_stale(rules, b)
    refit_boxes(rules)


@helper
def swap_rules(rules: RuleBase, first: int, second: int) -> None:
    one, a = rules.blocks[first // LANES].rows, first % LANES
    other, b = rules.blocks[second // LANES].rows, second % LANES
    for row in range(len(one)):
        one[row, a], other[row, b] = other[row, b], one[row, a]


@helper
def _centre(rules: RuleBase, rule: int, axis: int) -> float:
    return rules.blocks[rule // LANES].centre[axis, rule % LANES]


@helper
def _longest_axis(rules: RuleBase, start: int, stop: int) -> int:
    longest, length = 0, 0.0
    for axis in range(len(rules.blocks[0].centre)):
        low, high = np.inf, -np.inf
        for rule in range(start, stop):
            low, high = min(low, _centre(rules, rule, axis)), max(high, _centre(rules, rule, axis))
        if high - low > length:
            longest, length = axis, high - low
    return longest


@helper
def _split(rules: RuleBase, start: int, middle: int, stop: int) -> None:
    """Put the rules lowest on the longest axis before `middle`, by Hoare's selection."""
    axis, first, last = _longest_axis(rules, start, stop), start, stop - 1
    while first < last:
        pivot, left, right = _centre(rules, middle, axis), first, last
        while left <= right:
            while _centre(rules, left, axis) < pivot:
                left += 1
            while pivot < _centre(rules, right, axis):
                right -= 1
            if left <= right:
                swap_rules(rules, left, right)
                left, right = left + 1, right - 1
        first, last = left if right < middle else first, right if middle < left else last


@kernel
def sort_rules(rules: RuleBase) -> None:
    """Reorder the rules as the leaves of a k-d tree, so that fewer blocks fire at a time.

    Traces and firings go stale.
    """
    count = rules.size[0]
    blocks, parts = blocks_for(count), 1
    while parts < blocks:
        for part in range(parts):
            start = part * blocks // parts * LANES
            middle = (2 * part + 1) * blocks // (2 * parts) * LANES
            stop = min((part + 1) * blocks // parts * LANES, count)
            if start < middle < stop:
                _split(rules, start, middle, stop)
        parts *= 2
    fit_boxes(rules)
