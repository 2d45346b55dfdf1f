"""What a build learns for scenarios, and the response of one company to a shock to another."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from peerscope_model.snapshot import Snapshot, load_dataclass

MODEL_KEY = "scenarios"
# Without a calibration, these are used. They were measured on US-listed companies in 2021 and 2022.
DEFAULT_VOLATILITY = 0.02
DEFAULT_GAIN = 2.7
DEFAULT_INTERVAL_WIDTH = 1.25
# The factor by which an interval is wider if it is not calibrated.
UNCALIBRATED_WIDENING = 2.0
# A move of more standard deviations than this is mostly the company's own news, so its effect grows slowly.
SATURATION_SCORE = 2.0


@dataclass(frozen=True)
class ShockModel:
    weights: sparse.csr_array  # [base rows, base rows]: the adapted weights between companies with prices
    volatility: np.ndarray  # [base rows]: of the daily return against the market; NaN without prices
    # For companies without prices: the median volatility, and the ratio of adapted to initial weights.
    default_volatility: float = DEFAULT_VOLATILITY
    initial_weight_scale: float = 1.0
    adaptation_order: int = 0
    gain: float = DEFAULT_GAIN
    interval_width: float = DEFAULT_INTERVAL_WIDTH  # Half of an 80% interval, in units of `scale_errors`.
    is_calibrated: bool = False

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Self:
        return load_dataclass(snapshot, MODEL_KEY, cls)


def compute_response(weights: np.ndarray, shock_scores: np.ndarray, gain: float) -> np.ndarray:
    """Return a company's move after another one's alone. Both are in their own standard deviations."""
    return gain * weights**2 * np.arcsinh(shock_scores / SATURATION_SCORE)


def scale_errors(response_scores: np.ndarray) -> np.ndarray:
    """Return the error scale of each response, in standard deviations. A larger response is less certain."""
    return np.hypot(1, response_scores)
