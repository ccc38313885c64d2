"""Fitting linear rules to a teacher's examples: their planes, centres and widths at once.

A `Lesson` here holds scaled inputs, and either a choice or outputs within ±1.
"""

import math
from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, Record, f32, helper
from ..compiler.vectors import (
    Vector,
    blocks_for,
    broadcast,
    exp2,
    greater,
    inverse_sqrt,
    lesser,
    load,
    store,
)
from ..core.rng import uniform
from ..core.tutor import Lesson
from .growth import (
    distance_to_centres,
    find_twin,
    inherit_slopes,
    insert_rule,
    merge_rules,
    remove_rule,
)
from .layout import fit_boxes
from .rules import RuleBase, fire, infer, listed, normalise, offset, own_output
from .updates import add_to, move_centre

GRADIENT, MOMENTUM, POWER = range(3)

_NARROWEST, _WIDEST = 0.01, 30.0
_NARROWEST_NEW, _WIDEST_NEW = 0.2, 1.0
_FARTHEST_TWIN = 1e3
_BATCH = 32
_MOMENTUM_RATE, _POWER_RATE = 0.1, 0.005
# Keeps Adam clear of 0 / 0, and of slow denormal numbers.
_TINY = 1e-15


class Fitting(NamedTuple):
    """Room to work in."""

    moments: Array
    """Blocks (3, blocks): each parameter's GRADIENT, and Adam's MOMENTUM and POWER. The field
    `inverse_width` stands for the logarithm of the width."""
    varies: Array
    """bool (inputs,). Adam would make much of rounding errors along an input that never does."""
    firing: Array
    outputs: Array
    errors: Array
    """float32 (outputs,): the loss's gradient with respect to the outputs."""


@helper
def choice_loss(outputs: Array, allowed: Array, choice: int, errors: Array) -> float:
    """Return the cross-entropy of a softmax over the allowed outputs, and fill in its gradient."""
    highest, mass = f32(-np.inf), f32(0)
    for k in range(len(outputs)):
        highest = max(highest, outputs[k] if allowed[k] or k == choice else highest)
    for k in range(len(outputs)):
        is_open = allowed[k] or k == choice
        errors[k] = math.exp(max(outputs[k] - highest, f32(-20))) if is_open else f32(0)
        mass += errors[k]
    for k in range(len(outputs)):
        errors[k] = errors[k] / mass - f32(k == choice)
    return math.log(mass) + highest - outputs[choice]


@helper
def amount_loss(outputs: Array, wanted: Array, errors: Array) -> float:
    """Return half the square error, and fill in its gradient. Past a wanted bound is no error."""
    loss = f32(0)
    for k in range(len(outputs)):
        error = outputs[k] - wanted[k]
        errors[k] = f32(0) if abs(wanted[k]) >= 1 and error * wanted[k] > 0 else error
        loss += f32(0.5) * errors[k] * errors[k]
    return loss


@helper
def _try_example(rules: RuleBase, lesson: Lesson, row: int, discrete: bool, work: Fitting) -> float:
    """Leave each Φ, the outputs and their errors in `work`, and return the loss."""
    strength, _ = fire(rules, lesson.observation[row], work.firing)
    normalise(work.firing, strength, work.firing)
    infer(rules, work.firing, 1.0, work.outputs)
    if discrete:
        choice = int(lesson.action[row, 0])
        return choice_loss(work.outputs, lesson.allowed[row], choice, work.errors)
    return amount_loss(work.outputs, lesson.action[row], work.errors)


@helper
def measure_losses(
    rules: RuleBase, lesson: Lesson, discrete: bool, work: Fitting, losses: Array
) -> None:
    """Fill `losses` with those of the first examples."""
    fit_boxes(rules)
    for row in range(len(losses)):
        losses[row] = _try_example(rules, lesson, row, discrete, work)


@helper
def add_gradient(
    rules: RuleBase, lesson: Lesson, row: int, discrete: bool, work: Fitting, cohesion: float
) -> float:
    """Add one example's gradient, and return its loss. Planes stay put as their centres move.

    `cohesion`·Σ Φ_j d_j, with Φ held fixed, keeps each rule near the examples that it decides.
    """
    loss, x = _try_example(rules, lesson, row, discrete, work), lesson.observation[row]
    for entry in listed(work.firing):
        block, gradient = rules.blocks[entry.block], work.moments[GRADIENT, entry.block]
        phi, blame = load(entry.phi, 0), broadcast(-2 * cohesion)
        for k in range(len(block.weight)):
            blame += work.errors[k] * (own_output(block, k, entry) - work.outputs[k])
            add_to(gradient.weight, k, work.errors[k] * phi)
            for i in range(len(entry.lever)):
                add_to(gradient.slope[k], i, work.errors[k] * phi * load(entry.lever, i))
        for i in range(len(block.centre)):
            pull = blame * phi * offset(block, i, x)
            add_to(gradient.centre, i, pull * load(block.inverse_width, i))
            add_to(gradient.inverse_width, i, pull * offset(block, i, x))
    return loss


@helper
def _to_adam_steps(gradient: Array, momentum: Array, power: Array) -> None:
    """Replace each gradient by a step of about 1 downhill."""
    for row in range(len(gradient)):
        slope = load(gradient, row) + _TINY
        add_to(momentum, row, _MOMENTUM_RATE * (slope - load(momentum, row)))
        add_to(power, row, _POWER_RATE * (slope * slope - load(power, row)))
        store(gradient, row, (0 - load(momentum, row)) * inverse_sqrt(load(power, row) + _TINY))


@helper
def _narrowed(inverse_width: Vector, step: Vector) -> Vector:
    return lesser(1 / _NARROWEST, greater(1 / _WIDEST, inverse_width * exp2(step)))


@helper
def _take_steps(
    block: Record, steps: Record, varies: Array, plane_rate: float, shape_rate: float
) -> None:
    for k in range(len(block.weight)):
        add_to(block.weight, k, plane_rate * load(steps.weight, k))
    for i in range(len(block.centre)):
        if not varies[i]:
            continue
        for k in range(len(block.weight)):
            add_to(block.slope[k], i, plane_rate * load(steps.slope[k], i))
        move_centre(block, i, shape_rate * load(steps.centre, i))
        step = -2 * shape_rate * load(steps.inverse_width, i)
        store(block.inverse_width, i, _narrowed(load(block.inverse_width, i), step))
    for row in range(len(steps.rows)):
        store(steps.rows, row, broadcast(0))


@helper
def fit_rules(
    rules: RuleBase,
    lesson: Lesson,
    discrete: bool,
    work: Fitting,
    rng: Array,
    examples: int,
    rates: tuple[float, float],
    cohesion: float,
) -> None:
    """Run Adam on this many random examples, with `work.moments` at 0 to begin with.

    The `rates` of planes and of shapes rise while Adam's estimates settle, and then fall to 0.
    `cohesion` is a share of the mean loss.
    """
    batches, mean_loss = examples // _BATCH, 0.0
    for batch in range(batches):
        fit_boxes(rules)
        loss, pull = 0.0, f32(cohesion * mean_loss)
        for _ in range(_BATCH):
            row = int(uniform(rng, 0.0, len(lesson.action)))
            loss += add_gradient(rules, lesson, row, discrete, work, pull)
        mean_loss += _POWER_RATE * (loss / _BATCH - mean_loss)
        pace = min((1 + batch) * _POWER_RATE, 1 - batch / batches)
        for b in range(blocks_for(rules.size[0])):
            steps = work.moments[GRADIENT, b]
            _to_adam_steps(steps.rows, work.moments[MOMENTUM, b].rows, work.moments[POWER, b].rows)
            _take_steps(rules.blocks[b], steps, work.varies, pace * rates[0], pace * rates[1])
    fit_boxes(rules)


@helper
def add_rule_at(rules: RuleBase, x: Array, overlap: float, work: Fitting) -> None:
    """Insert a rule that starts from the outputs and slopes at `x` (eq. 14)."""
    fit_boxes(rules)
    strength, _ = fire(rules, x, work.firing)
    infer(rules, work.firing, strength, work.outputs)
    width = overlap * distance_to_centres(rules, x) if rules.size[0] else 1.0
    insert_rule(rules, x, min(max(width, _NARROWEST_NEW), _WIDEST_NEW), 0.0, work.outputs)
    inherit_slopes(rules, work.firing, 1 / strength)


@helper
def shed_rule(rules: RuleBase, rule: int, merges: bool) -> None:
    """Merge a rule with the one most like it (eqs. 15 and 16), or else just drop it."""
    fit_boxes(rules)
    twin = find_twin(rules, rule, _FARTHEST_TWIN, np.inf) if merges else -1
    if twin >= 0:
        merge_rules(rules, rule, twin, False)
    else:
        remove_rule(rules, rule)
