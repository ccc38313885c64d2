"""The ranges that a learner scaled its inputs and actions by, which travel with what it learned.

Its weights mean something only within those. So they hold, whatever a simulator declares later.
"""

from collections.abc import Mapping

import numpy as np

from fastcritic.kernels import Spaces
from fastcritic.kernels.compiler.jit import Array

RANGES = "declared_ranges"
"""Their name in a saved state."""


def ranges_of(spaces: Spaces) -> Array:
    """Return a row of low and high for each input, and then for each continuous action."""
    lows, highs = (*spaces.low, *spaces.action_low), (*spaces.high, *spaces.action_high)
    return np.array(list(zip(lows, highs, strict=True)), np.float64)


def learned_spaces(spaces: Spaces, saved: Mapping[str, Array] | None) -> Spaces:
    """Return the spaces with the ranges of a saved state, if it has any."""
    if not saved or RANGES not in saved or np.array_equal(saved[RANGES], ranges_of(spaces)):
        return spaces
    if len(saved[RANGES]) != spaces.inputs + len(spaces.action_low):
        raise ValueError("the saved state was learned with other observations or actions")
    (low, high), count = map(tuple, np.transpose(saved[RANGES]).tolist()), spaces.inputs
    return spaces._replace(
        low=low[:count], high=high[:count], action_low=low[count:], action_high=high[count:]
    )
