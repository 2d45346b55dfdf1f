"""The library of combination functions. Bind a function's parameters with `functools.partial`.

With `starts`, the impacts are flat, and those of state `i` begin at `starts[i]`. No state may have none.
"""

from collections.abc import Sequence

import numpy as np

from peerscope_model.scenarios.network import CombinationFunction


def compute_scaled_sum(
    impacts: np.ndarray, starts: np.ndarray, scale: float | np.ndarray = 1.0
) -> np.ndarray:
    return np.add.reduceat(impacts, starts) / scale


def select_strongest(impacts: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return each state's impact of the largest magnitude, with its sign."""
    largest, smallest = np.maximum.reduceat(impacts, starts), np.minimum.reduceat(impacts, starts)
    return np.where(largest >= -smallest, largest, smallest)


def compute_weighted_average(
    impacts: np.ndarray, functions: Sequence[CombinationFunction], weights: Sequence[float]
) -> np.ndarray:
    """Combine basic `functions` by their `weights` γ: the paper's equation 4."""
    return np.average([function(impacts) for function in functions], axis=0, weights=weights)


def apply_hebbian_rule(impacts: np.ndarray, initial_weights: np.ndarray, plasticity: float) -> np.ndarray:
    """Return a connection's target weight, from the impacts (source, target, weight).

    States that move together strengthen it: for standardized states, the weight's mean tends to `plasticity`
    times their correlation, plus the remaining share of its initial weight. A NaN state leaves it unchanged.
    """
    source, target, weight = impacts
    target_weight = plasticity * source * target + (1 - plasticity) * initial_weights
    return np.where(np.isnan(target_weight), weight, target_weight)


def adapt_learning_rate(impacts: np.ndarray, drift: float) -> np.ndarray:
    """Return the next learning rate, from the impacts (source, rate).

    It is a Kalman gain: evidence lowers it, and a move of the source raises it by `drift` times its square.
    """
    source, rate = impacts
    uncertainty = rate + drift * source**2
    return np.where(np.isnan(source), rate, uncertainty / (1 + uncertainty))
