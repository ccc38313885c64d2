"""Keeping neighbouring rules in one block, and each block's box true. Outputs do not change."""

import math

import numpy as np

from .jit import helper, kernel
from .lanes import LANES, blocks_for, if_less, load, lowest
from .rules import NOWHERE, RuleBase


@helper
def fit_box(rules: RuleBase, b: int) -> None:
    block, box = rules.blocks[b], rules.boxes[b // LANES]
    for i in range(len(block.centre)):
        centre = load(block.centre, i)
        radius = math.sqrt(rules.reach) / load(block.inverse_width, i)
        box.low[i, b % LANES] = lowest(centre - radius)
        box.high[i, b % LANES] = -lowest(if_less(centre, NOWHERE, 0 - centre - radius, NOWHERE))


@kernel
def fit_boxes(rules: RuleBase) -> None:
    """Fit each block's box around where its rules fire. Call it after changing their shapes."""
    for b in range(blocks_for(rules.size[0])):
        fit_box(rules, b)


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
