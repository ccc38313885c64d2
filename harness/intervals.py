"""Statistics over seeds, as text with a 95% interval."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats


def estimate(values: ArrayLike, statistic: Callable[..., Any] = np.median, digits: int = 1) -> str:
    """Return a statistic and its bootstrap interval. Values that are NaN are left out."""
    sample = np.asarray(values, np.float64)
    sample = sample[~np.isnan(sample)]
    if len(sample) < 2:
        return f"{sample[0]:.{digits}f}" if len(sample) else "-"
    resampled = stats.bootstrap((sample,), statistic, method="percentile", n_resamples=2000, rng=0)
    low, high = resampled.confidence_interval
    return f"{statistic(sample):.{digits}f} [{low:.{digits}f}, {high:.{digits}f}]"


def successes(outcomes: ArrayLike) -> str:
    """Return how many outcomes are true, and the Clopper-Pearson interval of their rate."""
    count, trials = int(np.count_nonzero(outcomes)), np.size(outcomes)
    low, high = stats.binomtest(count, trials).proportion_ci()
    return f"{count} of {trials} [{low:.0%}, {high:.0%}]"
