"""Combines the methods' estimates, and calibrates a conformal interval. All values are logarithms."""

import itertools
import math
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self, get_args

import numpy as np

from peerscope_model.valuation.chain import Chain
from peerscope_model.valuation.features import FeatureSet, compute_known_size, compute_ratio
from peerscope_model.valuation.financials import PROFILE_FIELDS
from peerscope_model.valuation.neighbors import LOSS_SHARE
from peerscope_model.valuation.types import MethodName

METHODS: tuple[MethodName, ...] = get_args(MethodName)
COMPARABLES, LEARNED, HM2 = range(len(METHODS))
COVERAGE = 0.8
RISK_FEATURE_COUNT = 6

# Every method has a minimum weight, so that all evidence in a result affects its estimate. HM²'s is the
# smallest: it reads no statements, and is far less accurate than the others for companies that have them.
MIN_WEIGHTS = np.array([0.1, 0.05, 0.01])
# With statements the comps table counts for more, so that the named adjustments explain most of an estimate.
MIN_STATEMENT_WEIGHTS = np.array([0.3, 0.05, 0.01])
WEIGHT_STEP_COUNT = 20
_SIMPLEX_POINTS = np.array(
    [
        steps
        for steps in itertools.product(range(WEIGHT_STEP_COUNT + 1), repeat=len(METHODS))
        if sum(steps) == WEIGHT_STEP_COUNT
    ]
)

SCALE_RIDGE_PENALTY = 40.0
MIN_CONFORMAL_SCORE = 0.01  # about one day's move in a share price
_SIZE_WEIGHTS = (0.2, 0.8, 0.0)  # of the methods, in the uncertainty feature for size
_FIRST_MISSING_FLAG = 7  # the uncertainty features from this index on indicate a missing input


def average_logs(log_values: Sequence[float], weights: Sequence[float]) -> float:
    """Return the weighted mean of the `log_values` that are not NaN, or NaN if all are."""
    weighted_sum = total_weight = 0.0
    for log_value, weight in zip(log_values, weights, strict=True):
        if not math.isnan(log_value):
            weighted_sum += log_value * weight
            total_weight += weight
    return weighted_sum / total_weight if total_weight else math.nan


def compute_additive_weights(log_values: Sequence[float], weights: Sequence[float]) -> list[float]:
    """Return weights under which the values' arithmetic mean equals their geometric mean under `weights`.

    Dividing each weight by the logarithmic mean of its value and the estimate achieves this exactly, so a
    reader can verify the ensemble by addition.
    """
    mean = average_logs(log_values, weights)
    adjusted = [
        weight * (offset / math.expm1(offset) if abs(offset := log_value - mean) > 1e-12 else 1)
        for log_value, weight in zip(log_values, weights, strict=True)
    ]
    total = sum(adjusted)
    return [weight / total for weight in adjusted]


def compute_risk_features(financials: np.ndarray, feature_set: FeatureSet, traits: np.ndarray) -> np.ndarray:
    """Return each company's neighbors' share of losses, two of its own ratios, and what it lacks."""
    masked = feature_set.mask_financials(financials)
    equity_ratios = compute_ratio(masked["book_value"], masked["total_assets"].clip(1)).clip(0, 1)
    # Revenue that is small beside the balance sheet indicates a company valued on its prospects.
    turnovers = np.log(
        compute_ratio(masked["revenue"].clip(0), compute_known_size(masked, feature_set).clip(1)) + 0.05
    )
    missing_masks = [np.isnan(masked[name]) & (not feature_set.has_statements) for name in PROFILE_FIELDS]
    return np.column_stack(
        [
            traits[:, LOSS_SHARE],
            equity_ratios,
            turnovers.clip(max=1),
            *missing_masks,
            masked["description"] == 0,
        ]
    )


def compute_uncertainty_features(
    log_values: Sequence[float], chain: Chain, risk_features: Sequence[float], median_log_value: float
) -> list[float]:
    """Return the predictors of error size: peer dispersion, method disagreement, size and `risk_features`.

    `log_values` has one entry per method, and `median_log_value` is the population's. No predictor depends
    on the company's profits, so the interval's bounds are as monotone as the estimate.
    """
    size = (
        chain.peer_value if chain.curve_scale else average_logs(log_values, _SIZE_WEIGHTS)
    ) - median_log_value
    disagreement = abs(log_values[COMPARABLES] - log_values[LEARNED])
    return [math.log(chain.dispersion + 0.1), math.log(disagreement + 0.3), size, size * size, *risk_features]


@dataclass(frozen=True)
class Calibration:
    """Normalized conformal prediction: each held-out error is divided by its predicted scale."""

    center: np.ndarray  # the means of the uncertainty features
    coefficients: np.ndarray  # of the log scale
    scores: np.ndarray  # sorted absolute errors over their scales

    @classmethod
    def fit(cls, errors: np.ndarray, features: np.ndarray) -> Self:
        """Fit on held-out `errors` and their uncertainty `features`. Either may contain NaN."""
        features, absolute_errors = features[np.isfinite(errors)], np.abs(errors[np.isfinite(errors)])
        known_mask = np.isfinite(features)
        center = np.where(known_mask, features, 0).sum(axis=0) / np.maximum(known_mask.sum(axis=0), 1)
        centered = np.where(known_mask, features - center, 0)
        gram = centered.T @ centered
        penalty = np.diag(SCALE_RIDGE_PENALTY * gram.diagonal() / len(absolute_errors) + 1e-6)

        # Gamma regression by Fisher scoring. Clipping keeps a unit error from dominating the coefficients.
        clipped_errors = absolute_errors.clip(1e-3, np.quantile(absolute_errors, 0.95) + 1e-3)
        coefficients = np.zeros(len(center))
        for _ in range(8):
            ratios = clipped_errors * np.exp(-centered @ coefficients)
            gradient = centered.T @ (ratios / ratios.mean()) - penalty @ coefficients
            coefficients += np.linalg.solve(gram + penalty, gradient)
        # A missing input must never narrow the interval.
        coefficients[_FIRST_MISSING_FLAG:] = coefficients[_FIRST_MISSING_FLAG:].clip(0)

        scales = list(map(cls(center, coefficients, absolute_errors).predict_scale, features.tolist()))
        return cls(center, coefficients, np.sort(absolute_errors / scales).clip(MIN_CONFORMAL_SCORE))

    def predict_scale(self, features: Sequence[float]) -> float:
        """Return the relative size of error. Features beyond the fitted ones are ignored."""
        log_scale = 0.0
        for feature, (center, coefficient) in zip(features, self._linear_terms, strict=False):
            if math.isfinite(feature):
                log_scale += (feature - center) * coefficient
        return math.exp(min(max(log_scale, -0.6), 0.9))

    @cached_property
    def _linear_terms(self) -> list[tuple[float, float]]:
        return list(zip(self.center.tolist(), self.coefficients.tolist(), strict=True))

    @cached_property
    def quantile(self) -> float:
        return self.compute_quantile(COVERAGE)

    def compute_quantile(self, coverage: float) -> float:
        """Return the score that a new company's does not exceed with probability `coverage`."""
        return self.scores.item(min(math.ceil(coverage * (len(self.scores) + 1)), len(self.scores)) - 1)

    def compute_band_probabilities(self, boundaries: Sequence[float]) -> list[float]:
        """Return the probability of each band. `boundaries` are offsets from the estimate in half-widths."""
        cumulative = [
            0.5 + math.copysign(self._interpolate_cdf(abs(boundary) * self.quantile), boundary) / 2
            for boundary in boundaries
        ]
        return [high - low for low, high in itertools.pairwise([0, *cumulative, 1])]

    def _interpolate_cdf(self, score: float) -> float:
        """Return the probability of a smaller score, interpolated linearly between the held-out scores."""
        scores = self.scores.data  # a memoryview yields Python floats, which bisect compares faster
        index = bisect(scores, score)
        rank: float = index
        if index < len(scores):
            previous = scores[index - 1] if index else 0.0
            rank += (score - previous) / (scores[index] - previous)
        return rank / (len(scores) + 1)


@dataclass(frozen=True)
class Ensemble:
    """The method weights and interval calibrations of one feature set and fold."""

    weights: np.ndarray
    median_errors: list[float | None]  # each method's median relative error
    calibration: Calibration
    comps_calibration: Calibration  # for an estimate from comparables alone

    @classmethod
    def fit(
        cls,
        log_values: np.ndarray,
        targets: np.ndarray,
        uncertainty_features: np.ndarray,
        min_weights: np.ndarray = MIN_WEIGHTS,
    ) -> Self:
        """Fit by grid search. `log_values` is [examples, methods]: held-out estimates, or NaN."""
        keep_mask = np.isfinite(log_values).any(axis=1)
        errors = log_values[keep_mask] - targets[keep_mask, None]
        # The process's hyperparameters were tuned on these examples, so inflate the errors to match.
        errors *= 1 + 1 / math.sqrt(len(errors))
        uncertainty_features = uncertainty_features[keep_mask]

        grid = min_weights + (1 - min_weights.sum()) * _SIMPLEX_POINTS / WEIGHT_STEP_COUNT
        # [examples, grid points]: the error of `average_logs` under each candidate's weights.
        grid_errors = np.nan_to_num(errors) @ grid.T / (np.isfinite(errors) @ grid.T)
        losses = np.sqrt(grid_errors**2 + 0.25).sum(axis=0)
        # The penalty keeps the weights near equal when there are few examples.
        best = np.argmin(losses + 0.5 * losses.min() / len(errors) * (grid**2).sum(axis=1))

        method_errors = [column[np.isfinite(column)] for column in errors.T]
        ensemble_errors = grid_errors[:, best]
        comps_errors = np.where(np.isnan(errors[:, COMPARABLES]), ensemble_errors, errors[:, COMPARABLES])
        return cls(
            grid[best],
            [float(np.median(np.abs(np.expm1(column)))) if len(column) else None for column in method_errors],
            Calibration.fit(ensemble_errors, uncertainty_features),
            Calibration.fit(comps_errors, uncertainty_features[:, :1]),
        )
