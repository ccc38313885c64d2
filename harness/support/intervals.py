"""Statistics over seeds, each with a 95% interval."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

_RESAMPLES = 2000
_VALUES_AT_ONCE = 2**22


class Estimate(NamedTuple):
    """A single seed gives no interval, so its ends are NaN."""

    value: float
    low: float = math.nan
    high: float = math.nan

    def text(self, write: Callable[[float], str]) -> str:
        interval = "" if math.isnan(self.low) else f" [{write(self.low)}, {write(self.high)}]"
        return write(self.value) + interval


def interquartile_mean(values: ArrayLike, axis: int = -1) -> Any:
    """Return the mean of the middle half."""
    return stats.trim_mean(values, 0.25, axis=axis)


def bootstrapped(values: ArrayLike, statistic: Callable[..., Any]) -> Estimate:
    """Return a statistic and its percentile bootstrap interval, the same one every time."""
    sample = np.asarray(values, np.float64)
    if len(sample) < 2:
        return Estimate(float(sample[0]))
    batch = max(_VALUES_AT_ONCE // len(sample), 1)
    options = {"method": "percentile", "n_resamples": _RESAMPLES, "batch": batch, "rng": 0}
    interval = stats.bootstrap((sample,), statistic, **options).confidence_interval
    return Estimate(float(statistic(sample)), *map(float, interval))


def proportion(outcomes: ArrayLike) -> Estimate:
    """Return the share of outcomes that are true, and its Clopper-Pearson interval."""
    test = stats.binomtest(int(np.count_nonzero(outcomes)), np.size(outcomes))
    return Estimate(test.statistic, *map(float, test.proportion_ci()))


def paired_mean(differences: ArrayLike) -> tuple[Estimate, float]:
    """Return the mean, Student's interval, and the p-value for a true mean of 0.

    With few seeds, a bootstrap would find far too many differences.
    """
    sample = np.asarray(differences, np.float64)
    mean = float(sample.mean())
    if len(sample) < 2:
        return Estimate(mean), 1.0
    if np.allclose(sample, mean, rtol=1e-12, atol=0):  # SciPy would divide by zero.
        return Estimate(mean, mean, mean), 0.5 ** (len(sample) - 1) if mean else 1.0
    test = stats.ttest_1samp(sample, 0)
    return Estimate(mean, *map(float, test.confidence_interval())), float(test.pvalue)


def estimate(values: ArrayLike, statistic: Callable[..., Any] = np.median, digits: int = 1) -> str:
    """Return a statistic and its bootstrap interval as text. Values that are NaN are left out."""
    sample = np.asarray(values, np.float64)
    sample = sample[~np.isnan(sample)]
    return bootstrapped(sample, statistic).text(f"{{:.{digits}f}}".format) if len(sample) else "-"


def successes(outcomes: ArrayLike) -> str:
    """Return how many outcomes are true, and the interval of their rate, as text."""
    _, low, high = proportion(outcomes)
    return f"{np.count_nonzero(outcomes)} of {np.size(outcomes)} [{low:.0%}, {high:.0%}]"
