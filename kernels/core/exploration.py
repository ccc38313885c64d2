"""Between a learner and its task: scaled inputs and rewards, and actions that explore."""

import math
from typing import Annotated

import numpy as np

from ..compiler.arguments import buffer, numbers
from ..compiler.jit import Array, Record, either, f32, helper, kernel, rarely
from .rng import Rng, normal, random_bits

# Scaled inputs stop here, so that squares stay finite and unused fuzzy rules stay farthest.
INPUT_LIMIT = 1e3

# Noise on choices is one of these equally likely values. One random word then serves six choices.
_NOISE_BITS, _DRAWS_PER_WORD = 10, 6
_DEVIATIONS = np.linspace(-4, 4, 2001)
_NOISE_LEVELS = np.interp(
    (np.arange(2**_NOISE_BITS) + 0.5) / 2**_NOISE_BITS,
    [math.erfc(-deviation / math.sqrt(2)) / 2 for deviation in _DEVIATIONS.tolist()],
    _DEVIATIONS,
).astype(np.float32)


_PerOutput = Annotated[Array, buffer(lambda outputs: len(outputs))]


@kernel
def scale_inputs(
    observation: Annotated[Array, numbers(lambda x: len(x))],
    scaling: Annotated[Array, numbers(lambda x: (2, len(x)), ndim=2)],
    x: Annotated[Array, buffer()],
) -> None:
    """Set x_i = (observation_i - scaling[0, i]) · scaling[1, i], within ±1000. NaN stays NaN.

    `scaling` is (2, inputs), from `fastcritic.learners.input_scaling`.
    """
    limit = f32(INPUT_LIMIT)
    for i in range(len(x)):
        scaled = (observation[i] - scaling[0, i]) * scaling[1, i]
        x[i] = math.copysign(limit, scaled) if rarely(abs(scaled) > limit) else scaled


@helper
def shaped_reward(reward: float, terminated: bool, settings: Record) -> float:
    """Return a reward whose values are the true ones, shifted and scaled. Policies rank the same.

    The shift is the value of `usual_reward` for ever, so an untrained critic expects just that.
    """
    usual = settings.usual_reward
    if terminated and usual != 0:
        usual /= f32(1) - settings.gamma
    return (f32(reward) - usual) * settings.reward_scale


@kernel
def noise_from_value(value: float) -> float:
    """Return σ = 1 / (1 + exp(2V)), eq. 6 of Wang, Cheng and Yi: more noise where V is low."""
    return f32(1 / (1 + math.exp(2 * value)))


@kernel
def choose_discrete(
    outputs: Annotated[Array, numbers()],
    allowed: Annotated[Array, numbers(lambda outputs: len(outputs))],
    noise: float,
    rng: Rng,
) -> int:
    """Return the allowed choice whose output, plus noise of this deviation, is largest.

    The noise is Gaussian, in 1,024 levels out to 3.3 deviations. Without noise, `rng` is left alone
    and ties go to the first.
    """
    best, highest, bits = 0, f32(-np.inf), np.int64(0)
    for k in range(len(outputs)):
        if k % _DRAWS_PER_WORD == 0 and noise > 0:
            bits = np.int64(random_bits(rng))
        score = outputs[k] + f32(noise) * _NOISE_LEVELS[bits & (len(_NOISE_LEVELS) - 1)]
        bits >>= _NOISE_BITS
        score = score if allowed[k] else f32(-np.inf)
        best = either(score > highest, k, best)
        highest = score if score > highest else highest
    return best


@kernel
def next_draw(last: float, memory: float, rng: Rng) -> float:
    """Return a standard normal draw whose correlation with the `last` is `memory`."""
    return f32(memory) * last + math.sqrt(f32(1) - f32(memory) * f32(memory)) * normal(rng)


@kernel
def choose_continuous(
    outputs: Annotated[Array, numbers()],
    bounds: Annotated[Array, numbers(lambda outputs: (2, len(outputs)), ndim=2)],
    noise: float,
    rng: Rng,
    draws: _PerOutput,
    action: _PerOutput,
    memory: float = 0.0,
) -> None:
    """Fill `action` with the noisy outputs, clipped to [-1, 1] and mapped onto `bounds`.

    `bounds` is (2, outputs): lows, then highs. `draws` holds each output's noise, in deviations,
    and moves on by `next_draw`. It is the direction that a positive TD error should reinforce.
    """
    for k in range(len(outputs)):
        draws[k] = next_draw(draws[k], memory, rng) if noise > 0 else f32(0)
        clipped = min(max(outputs[k] + f32(noise) * draws[k], f32(-1)), f32(1))
        mapped = bounds[0, k] + (clipped + 1) / 2 * (bounds[1, k] - bounds[0, k])
        action[k] = min(mapped, bounds[1, k])  # Rounding can pass the high bound.
