"""Inserting and merging rules. Equation numbers are those of Wang, Cheng and Yi (2006)."""

import math
from typing import Annotated, Any

import numpy as np

from ..compiler.arguments import numbers
from ..compiler.jit import Array, Record, f32, helper, kernel
from ..compiler.vectors import LANES, Vector, broadcast, if_less, lesser, load, lowest, total
from .layout import refit_around, swap_rules
from .rules import NOWHERE, AnyFiring, Firing, Point, Rule, RuleBase, fold_near, listed, outputs_of

_COLUMN_NUMBERS = np.arange(LANES, dtype=np.float32)
# The square distance within which a search for the nearest centre starts.
_FIRST_SEARCH = 1e-3


@helper
def _rule_numbers(b: int) -> Vector:
    return load(_COLUMN_NUMBERS, 0) + f32(b) * f32(LANES)


@helper
def _argmin(scores: Vector, numbers: Vector) -> int:
    return int(lowest(if_less(lowest(scores), scores, np.inf, numbers)))


@kernel
def strongest_rule(firing: AnyFiring) -> int:
    """Return the rule that fires most, given the filled entries from `fire`."""
    most, rule = broadcast(0), broadcast(0)
    for entry in listed(firing):
        phi = load(entry.phi, 0)
        rule = if_less(most, phi, _rule_numbers(entry.block), rule)
        most = if_less(most, phi, phi, most)
    return _argmin(0 - most, rule)


@kernel
def is_strained(rules: RuleBase, rule: Rule, ratio: float, floor: float, signed: bool) -> bool:
    """Return whether a rule's TD errors are large but cancel out, so that it needs a neighbour.

    The test is g_j / |f_j| > ratio and g_j > floor (eq. 12). With `signed`, f_j keeps its sign, as
    printed, and negative errors never pass.
    """
    block, column = rules.blocks[rule // LANES], rule % LANES
    mean, mean_square = block.mean_error[column], block.mean_square_error[column]
    return mean_square > floor and mean_square / (mean if signed else abs(mean)) > ratio


@helper
def _nearer_centres(least: Vector, block: Record, b: int, x: Array, context: None) -> Vector:
    distance = broadcast(0)
    for i in range(len(block.centre)):
        gap = x[i] - load(block.centre, i)
        distance += gap * gap
    return lesser(distance, least)


@kernel
def distance_to_centres(rules: RuleBase, x: Point) -> float:
    """Return the Euclidean distance from `x` to the nearest centre."""
    limit = f32(_FIRST_SEARCH)
    while True:
        nearest = lowest(
            fold_near(rules, x, limit, False, _nearer_centres, broadcast(np.inf), None)
        )
        if nearest <= limit:
            return math.sqrt(nearest)
        limit = nearest if nearest < np.inf else f32(16) * limit


@kernel
def insert_rule(
    rules: RuleBase,
    x: Point,
    width: float,
    value: float,
    weights: Annotated[Array, numbers(outputs_of)],
) -> bool:
    """Add a level rule centred on `x` (eq. 14). If the base is full, return False instead."""
    b, column = rules.size[0] // LANES, rules.size[0] % LANES
    if b == len(rules.blocks):
        return False
    block = rules.blocks[b]
    for i in range(len(block.centre)):
        block.centre[i, column] = x[i]
        block.inverse_width[i, column] = 1 / width
    for k in range(len(block.weight)):
        block.weight[k, column] = weights[k]
    block.value[column] = value
    block.mean_error[column] = block.mean_square_error[column] = 0
    block.use[column] = 1
    for i in range(len(block.value_slope)):
        block.value_slope[i, column] = 0
        for k in range(len(block.weight)):
            block.slope[k, i, column] = 0
    rules.size[0] += 1
    refit_around(rules, rules.size[0] - 1)
    return True


@kernel
def inherit_slopes(rules: RuleBase, firing: Firing, scale: float) -> None:
    """Give the newest rule `scale`·Σ φ_j slope_j, with the `firing` from before its insertion."""
    newest = rules.size[0] - 1
    heir, column = rules.blocks[newest // LANES], newest % LANES
    for i in range(len(heir.value_slope)):
        for entry in listed(firing):
            block, phi = rules.blocks[entry.block], scale * load(entry.phi, 0)
            heir.value_slope[i, column] += total(phi * load(block.value_slope, i))
            for k in range(len(heir.weight)):
                heir.slope[k, i, column] += total(phi * load(block.slope[k], i))


@helper
def _nearer_twins(best: Any, block: Record, b: int, centre: Array, context: Any) -> Any:
    (least, twin), (own, rule, tolerance) = best, context
    column, itself = rule % LANES, _rule_numbers(b) - rule
    distance = if_less(itself * itself, 0.5, np.inf, 0)
    for i in range(len(block.centre)):
        apart = centre[i] - load(block.centre, i)
        wider = f32(1) / own.inverse_width[i, column] - 1 / load(block.inverse_width, i)
        distance += apart * apart + wider * wider
    gap = own.value[column] - load(block.value, 0)
    for i in range(len(block.value_slope)):  # Planes are compared midway between their centres.
        slope = (own.value_slope[i, column] + load(block.value_slope, i)) * 0.5
        gap += slope * (load(block.centre, i) - centre[i])
    distance = if_less(tolerance * tolerance, gap * gap, np.inf, distance)
    return lesser(distance, least), if_less(distance, least, _rule_numbers(b), twin)


@kernel
def find_twin(rules: RuleBase, rule: Rule, reach: float, tolerance: float) -> int:
    """Return the rule most like `rule`, or -1 if none is like enough to merge with it.

    Their (μ, σ) must lie within `reach` (eq. 15), and their values within `tolerance`.
    """
    own, limit = rules.blocks[rule // LANES], f32(reach * reach)
    centre, best = own.centre[:, rule % LANES], (broadcast(limit), broadcast(-1))
    least, twin = fold_near(
        rules, centre, limit, False, _nearer_twins, best, (own, rule, tolerance)
    )
    return _argmin(least, twin)


@helper
def remove_rule(rules: RuleBase, rule: int) -> None:
    """Drop a rule. The last moves into the gap, so traces and firings go stale."""
    last = rules.size[0] = rules.size[0] - 1
    swap_rules(rules, rule, last)
    block, column = rules.blocks[last // LANES], last % LANES
    for i in range(len(block.centre)):
        block.centre[i, column], block.inverse_width[i, column] = NOWHERE, 1
    for moved in rule, last:
        refit_around(rules, moved)


@helper
def _join_planes(
    heights: Any, slopes: Any, columns: tuple[int, int], i: int, half_gap: float, parts: int
) -> None:
    """Follow two planes along input i to the point between their centres, and join the slopes."""
    a, b = columns
    heights[a] += half_gap * (slopes[0][i, a] - slopes[1][i, b])
    slopes[0][i, a] = (slopes[0][i, a] + slopes[1][i, b]) / parts


@kernel
def merge_rules(rules: RuleBase, first: Rule, second: Rule, sum_weights: bool) -> None:
    """Replace two rules by one that covers both.

    Consequents are averaged, which keeps the outputs. With `sum_weights` the actor's are summed, as
    eq. 16 prints. The last rule moves into the gap, so traces and firings go stale.
    """
    stays, goes = min(first, second), max(first, second)
    kept, a = rules.blocks[stays // LANES], stays % LANES
    gone, b = rules.blocks[goes // LANES], goes % LANES
    parts = 1 if sum_weights else 2
    for i in range(len(kept.centre)):
        half_gap = (gone.centre[i, b] - kept.centre[i, a]) / 2
        width = (1 / kept.inverse_width[i, a] + 1 / gone.inverse_width[i, b]) / 2
        kept.centre[i, a] += half_gap
        kept.inverse_width[i, a] = 1 / math.hypot(width, half_gap)
        if len(kept.value_slope):
            _join_planes(kept.value, (kept.value_slope, gone.value_slope), (a, b), i, half_gap, 2)
            for k in range(len(kept.weight)):
                slopes = kept.slope[k], gone.slope[k]
                _join_planes(kept.weight[k], slopes, (a, b), i, half_gap, parts)
    for k in range(len(kept.weight)):
        kept.weight[k, a] = (kept.weight[k, a] + gone.weight[k, b]) / parts
    kept.value[a] = (kept.value[a] + gone.value[b]) / 2
    kept.mean_error[a] = (kept.mean_error[a] + gone.mean_error[b]) / 2
    kept.mean_square_error[a] = (kept.mean_square_error[a] + gone.mean_square_error[b]) / 2
    kept.use[a] += gone.use[b]
    remove_rule(rules, goes)
    refit_around(rules, stays)
