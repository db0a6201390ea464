"""Estimates with 95% confidence intervals.

Every `data` array has a row for each training seed and a column for each scenario.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import stats

from ..common.arrays import FloatArray

CONFIDENCE_LEVEL = 0.95
TAIL_FRACTION = 0.05
_MIN_TAIL_EPISODES = 25  # with fewer, the interval of the tail mean has too low a coverage to report


class Estimate(NamedTuple):
    """A point estimate and the bounds of its confidence interval, which are NaN with too little data."""

    value: float
    low: float
    high: float


def estimate_mean(data: FloatArray) -> Estimate:
    """Return the mean, with a Student's t interval over the scenarios and the training seeds."""
    return _compute_t_interval(float(data.mean()), [data.mean(axis=0), *_list_seed_samples(data)])


def estimate_paired_difference(first: FloatArray, second: FloatArray) -> Estimate:
    """Return the mean of `first` − `second`, paired by scenario. Their training seeds are independent."""
    differences = first.mean(axis=0) - second.mean(axis=0)
    samples = [differences, *_list_seed_samples(first), *_list_seed_samples(second)]
    return _compute_t_interval(float(differences.mean()), samples)


def estimate_rate(flags: FloatArray) -> Estimate:
    """Return the mean of 0/1 `flags`, with a Wilson interval that is widened to cover the training seeds."""
    scenario_count, rate = flags.shape[1], float(flags.mean())
    event_count = round(rate * scenario_count, 9)  # not an integer if there are several training seeds
    low = _compute_wilson_interval(math.floor(event_count), scenario_count)[0]
    high = _compute_wilson_interval(math.ceil(event_count), scenario_count)[1]
    if len(flags) > 1:
        t_estimate = estimate_mean(flags)
        low, high = np.fmin(low, max(t_estimate.low, 0.0)), np.fmax(high, min(t_estimate.high, 1.0))
    return Estimate(rate, float(low), float(high))


def estimate_tail_mean(data: FloatArray) -> Estimate:
    """Return the mean of the lowest 5% (CVaR), as a mean over all episodes (Rockafellar and Uryasev 2000)."""
    quantile = np.quantile(data, TAIL_FRACTION, method="inverted_cdf")
    estimate = estimate_mean(quantile - np.maximum(quantile - data, 0.0) / TAIL_FRACTION)
    if TAIL_FRACTION * data.shape[1] < _MIN_TAIL_EPISODES:
        return Estimate(estimate.value, math.nan, math.nan)
    return estimate


def _list_seed_samples(data: FloatArray) -> list[FloatArray]:
    """Return the training seeds' means as one sample, or no sample if there is only one seed."""
    return [data.mean(axis=1)] if len(data) > 1 else []


def _compute_wilson_interval(event_count: int, trial_count: int) -> tuple[float, float]:
    return stats.binomtest(event_count, trial_count).proportion_ci(CONFIDENCE_LEVEL, "wilson")


def _compute_t_interval(value: float, samples: list[FloatArray]) -> Estimate:
    """Each sample is an independent source of error in `value`. The degrees of freedom are Welch's."""
    sample_sizes = np.array([len(sample) for sample in samples])
    if sample_sizes.min() < 2:
        return Estimate(value, math.nan, math.nan)
    variances = np.array([np.var(sample, ddof=1) for sample in samples]) / sample_sizes
    if variances.sum() < 1e-100:
        return Estimate(value, value, value)
    degrees_of_freedom = 1 / ((variances / variances.sum()) ** 2 / (sample_sizes - 1)).sum()
    critical_value = float(stats.t.ppf((1 + CONFIDENCE_LEVEL) / 2, degrees_of_freedom))
    half_width = critical_value * math.sqrt(variances.sum())
    return Estimate(value, value - half_width, value + half_width)
