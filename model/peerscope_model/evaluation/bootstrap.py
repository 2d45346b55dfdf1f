"""Bootstrap confidence intervals for evaluation metrics."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

RESAMPLE_COUNT = 1000


class MetricEstimate(NamedTuple):
    """A metric with its 95% bootstrap interval. The field names are keys of `peerscope evaluate --json`."""

    value: float
    low: float
    high: float
    labels: int  # the sample size: labels or targets


def bootstrap_metric(statistic: Callable[[np.ndarray], float], sample_size: int) -> MetricEstimate:
    """Estimate `statistic`, a function of sample indexes. Every method gets the same resamples."""
    rng = np.random.default_rng(0)
    resampled = [statistic(rng.integers(sample_size, size=sample_size)) for _ in range(RESAMPLE_COUNT)]
    low, high = np.nanquantile(resampled, [0.025, 0.975])
    return MetricEstimate(float(statistic(np.arange(sample_size))), float(low), float(high), sample_size)


def bootstrap_mean(values: Sequence[float] | np.ndarray) -> MetricEstimate:
    array = np.asarray(values, dtype=float)
    return bootstrap_metric(lambda indexes: array[indexes].mean(), len(array))
