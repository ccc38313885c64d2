"""Running scales, which let one set of settings suit inputs and rewards of any size.

`scales` is float64 (inputs + 2, 7): a row for each input, then the rows REWARDS and TARGETS.
Tracking changes no action. A learner calls `fit_scaling` when it suits it to move its inputs.
"""

import math

import numpy as np

from ..compiler.jit import Array, Record, f32, helper, rarely
from .exploration import shaped_reward
from .protocol import Spaces

MEAN, VARIANCE, FOURTH_MOMENT, COUNT, IS_GRADED, LOW, HIGH = range(7)
REWARDS, TARGETS = -2, -1
"""The rewards as they come, and whatever the learner makes of them for its critic."""

KNEE = 2.0
"""`soften` is linear up to here."""

# The weight of step n grows as n³: wild early episodes are forgotten, and yet the scales settle.
_RECENCY = 4.0
_REWARD_MEMORY = 50_000
# An input's window reaches so many swings each way, and spans at least this share of its range.
_SWINGS, _NARROWEST = 1.3, 1e-5


def new_scales(spaces: Spaces) -> Array:
    """Allocate scales that have seen nothing, and so stand for the declared ranges."""
    scales = np.zeros((spaces.inputs + 2, 7))
    scales[:REWARDS, LOW:] = np.array([spaces.low, spaces.high], np.float32).T
    scales[:REWARDS, MEAN] = scales[:REWARDS, LOW:].mean(axis=1)
    return scales


def measure_inputs(scales: Array, observations: Array) -> None:
    """Set the inputs' scales to those of a sample (observations, inputs)."""
    inputs, misses = scales[:REWARDS], observations - observations.mean(axis=0)
    inputs[:, MEAN], scales[0, COUNT] = observations.mean(axis=0), len(observations)
    inputs[:, VARIANCE], inputs[:, FOURTH_MOMENT] = (np.mean(misses**n, axis=0) for n in (2, 4))
    inputs[:, IS_GRADED] = (observations[..., None] != inputs[:, LOW:]).all(axis=2).any(axis=0)


@helper
def _follow(scale: Array, miss: float, rate: float) -> None:
    scale[MEAN] += rate * miss
    scale[VARIANCE] = (1 - rate) * (scale[VARIANCE] + rate * miss * miss)


@helper
def track_inputs(scales: Array, observation: Array) -> None:
    """Count one agent's observation. An outlier counts as if it were only one range away."""
    scales[0, COUNT] += 1
    rate = _RECENCY / (scales[0, COUNT] + _RECENCY - 1)
    for i in range(len(observation)):
        scale, value = scales[i], observation[i]
        reach = scale[HIGH] - scale[LOW]
        if value != scale[LOW] and value != scale[HIGH]:
            scale[IS_GRADED] = 1
        miss = min(max(value - scale[MEAN], -reach), reach)
        _follow(scale, miss, rate)
        scale[FOURTH_MOMENT] = (1 - rate) * (scale[FOURTH_MOMENT] + rate * (miss * miss) ** 2)


@helper
def fit_scaling(scales: Array, gain: float, scaling: Array) -> None:
    """Fill `scaling` so that `scale_inputs` maps the window in which each input moves onto ±gain.

    The window never leaves the declared range, or a plant that runs away would drag it off the
    states that matter. A constant, or a flag that is only ever at an end, is just centred.
    """
    for i in range(scaling.shape[1]):
        scale = scales[i]
        centre, reach = scale[MEAN], (scale[HIGH] - scale[LOW]) / 2
        if scale[IS_GRADED] and scale[VARIANCE] > 0:
            # 1.7 deviations of a Gaussian, but time spent at a set point does not shrink it.
            swing = math.sqrt(scale[FOURTH_MOMENT] / scale[VARIANCE])
            reach = min(max(_SWINGS * swing, _NARROWEST * reach), reach)
            centre = min(max(centre, scale[LOW] + reach), scale[HIGH] - reach)
        scaling[0, i], scaling[1, i] = centre, gain / reach


@helper
def soften(x: float) -> float:
    """Return x within ±KNEE, and grow only as a logarithm beyond, so that outliers still differ."""
    if rarely(abs(x) > KNEE):
        return math.copysign(f32(KNEE) + math.log(abs(x) - f32(KNEE - 1)), x)
    return x


@helper
def track(scale: Array, value: float, memory: float) -> None:
    """Count a value in one row, which remembers about the last `memory` of them."""
    scale[COUNT] += 1
    _follow(scale, value - scale[MEAN], 1 / min(scale[COUNT], memory))


@helper
def deviation(scale: Array) -> float:
    """Return the deviation of one row, or 1 if its values have all been the same."""
    return math.sqrt(scale[VARIANCE]) if scale[VARIANCE] > 1e-60 else 1.0


@helper
def scaled_reward(scales: Array, reward: float, terminated: bool, settings: Record) -> float:
    """Return `shaped_reward` or, with `running_scales`, count it and give it a size of that scale.

    The usual reward is then the mean, if that is positive, which keeps an untrained critic hopeful.
    """
    if not settings.running_scales:
        return shaped_reward(reward, terminated, settings)
    rewards, targets = scales[REWARDS], scales[TARGETS]
    track(rewards, reward, _REWARD_MEMORY)
    usual = max(rewards[MEAN], 0.0) if settings.gamma < 1 else 0.0
    beyond = reward - (usual / (1 - settings.gamma) if terminated and usual > 0 else usual)
    track(targets, beyond, _REWARD_MEMORY)
    size = math.sqrt(targets[VARIANCE] + targets[MEAN] * targets[MEAN])
    return f32(settings.reward_scale * beyond / size if size > 0 else 0.0)
