"""PPO's random policies, and its losses (Schulman et al., 2017, eqs. 7 and 9).

A loss takes a vector of samples at a time, and replaces `outputs` (outputs, samples) with the
gradient of its mean. `facts` has a column for each sample: the rows named below, and from TAKEN on
a row for each output.
"""

import math

from ..compiler.jit import Array, f32, helper, kernel
from ..compiler.vectors import (
    LANES,
    Vector,
    broadcast,
    exp2,
    greater,
    if_less,
    lesser,
    load,
    store,
    total,
)

LOG_CHANCE, ADVANTAGE, TARGET, TAKEN = range(4)
"""Of the action when it was taken, and for the critic. A continuous action is TAKEN unclipped."""

CLOSED, OPEN, CHOSEN = -1, 0, 1
"""What TAKEN says of each choice."""

_FARTHEST = 25.0


@helper
def sample_choice(logits: Array, allowed: Array, draw: float, facts: Array) -> int:
    """Return the choice at which the chances add up to `draw`. This overwrites the logits."""
    highest, mass = f32(-math.inf), f32(0)
    for k in range(len(allowed)):
        highest = max(highest, logits[k] if allowed[k] else f32(-math.inf))
    for k in range(len(allowed)):
        logits[k] = math.exp(logits[k] - highest) if allowed[k] else f32(0)
        mass += logits[k]
        facts[TAKEN + k] = OPEN if allowed[k] else CLOSED
    # As the draw is below 1, and the sums repeat those above, no closed choice can come up.
    choice, below, point = 0, f32(0), draw * mass
    for k in range(len(allowed) - 1):
        below += logits[k]
        choice += below <= point < mass
    facts[TAKEN + choice] = CHOSEN
    facts[LOG_CHANCE] = math.log(logits[choice] / mass) if mass > 0 else f32(0)
    return choice


@helper
def sample_gaussian(means: Array, log_noise: Array, draws: Array, facts: Array) -> None:
    """Add noise to the means, and note the result in one sample's `facts`."""
    log_chance = f32(0)
    for k in range(len(draws)):
        means[k] += math.exp(log_noise.flat[k]) * draws[k]
        facts[TAKEN + k] = means[k]
        log_chance -= f32(0.5) * draws[k] * draws[k] + log_noise.flat[k]
    facts[LOG_CHANCE] = log_chance


@helper
def _exp(power: Vector) -> Vector:
    return exp2(greater(-_FARTHEST, lesser(_FARTHEST, power)) * (1 / math.log(2)))


@helper
def _pull(ratio: Vector, advantage: Vector, clip: float) -> Vector:
    """Return the slope of the clipped objective against the log of the action's chance."""
    gain = (ratio - 1) * if_less(advantage, 0, -1, 1)
    # A bad action that has become far likelier would otherwise outweigh its whole minibatch.
    return if_less(clip, gain, 0, lesser(3, ratio) * advantage)


@kernel
def choice_gradient(outputs: Array, facts: Array, clip: float, entropy: float) -> None:
    """The outputs are logits, and `entropy` weighs a bonus for that of the open choices."""
    blocks, share = outputs.shape[1] // LANES, f32(1 / outputs.shape[1])
    for block in range(blocks):
        highest = broadcast(-math.inf)
        for k in range(len(outputs)):
            logit, taken = load(outputs[k], block), load(facts[TAKEN + k], block)
            highest = if_less(taken, OPEN, highest, greater(highest, logit))
        mass, mean, chosen = broadcast(0), broadcast(0), broadcast(0)
        for k in range(len(outputs)):
            logit, taken = load(outputs[k], block) - highest, load(facts[TAKEN + k], block)
            weight = if_less(taken, OPEN, 0, _exp(logit))
            mass, mean = mass + weight, mean + weight * logit
            chosen = if_less(OPEN, taken, logit, chosen)
        inverse = 1 / mass
        ratio = _exp(chosen - load(facts[LOG_CHANCE], block)) * inverse
        pull = _pull(ratio, load(facts[ADVANTAGE], block), clip)
        for k in range(len(outputs)):
            logit, taken = load(outputs[k], block) - highest, load(facts[TAKEN + k], block)
            chance = _exp(logit) * inverse
            slope = pull * (chance - taken) + entropy * chance * (logit - mean * inverse)
            store(outputs[k], block, if_less(taken, OPEN, 0, share * slope))


@kernel
def gaussian_gradient(
    outputs: Array, facts: Array, clip: float, penalty: float, log_noise: Array, slopes: Array
) -> None:
    """The outputs are means, and `slopes` receives the gradient of each one's log deviation.

    Noise around a mean beyond ±1 would teach nothing, so that costs `penalty` · excess² / 2.
    """
    blocks, share = outputs.shape[1] // LANES, f32(1 / outputs.shape[1])
    for k in range(len(outputs)):
        slopes.flat[k] = 0
    for block in range(blocks):
        log_chance = broadcast(0)
        for k in range(len(outputs)):
            miss = load(facts[TAKEN + k], block) - load(outputs[k], block)
            draw = miss * _exp(broadcast(-log_noise.flat[k]))
            log_chance -= 0.5 * draw * draw + log_noise.flat[k]
        ratio = _exp(log_chance - load(facts[LOG_CHANCE], block))
        pull = _pull(ratio, load(facts[ADVANTAGE], block), clip)
        for k in range(len(outputs)):
            mean, precision = load(outputs[k], block), _exp(broadcast(-log_noise.flat[k]))
            draw = (load(facts[TAKEN + k], block) - mean) * precision
            excess = mean - greater(-1, lesser(1, mean))
            store(outputs[k], block, share * (penalty * excess - pull * draw * precision))
            slopes.flat[k] += share * total(pull * (1 - draw * draw))


@kernel
def value_gradient(outputs: Array, facts: Array) -> float:
    """The first output is the value. Return its loss, half the mean square error."""
    squares, share = broadcast(0), f32(1 / outputs.shape[1])
    for block in range(outputs.shape[1] // LANES):
        error = load(outputs, block) - load(facts[TARGET], block)
        squares += error * error
        store(outputs, block, share * error)
    return f32(0.5) * share * total(squares)
