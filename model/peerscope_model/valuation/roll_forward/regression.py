"""Robust estimates from the companies whose change in value over the period is known."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import lsq_linear

from peerscope_model.valuation.roll_forward.features import PRIORS, SIGNS, SIZE

ITERATION_COUNT = 4
RIDGE = 100.0  # the weight of the priors, in companies
MIN_PRIOR_SHARE = 0.5  # so that a change in the statements always moves the estimate
# A residual counts linearly instead of quadratically above this size, in log value per root year.
ROBUST_SCALE, PEER_ROBUST_SCALE = 0.1, 0.3
# The distances to the 10% and 90% quantiles of a year's residual, and their weight in companies.
DEFAULT_WIDTHS, DEFAULT_WIDTH_WEIGHT = np.array([0.5, 0.45]), 20
INDUSTRY_SHRINKAGE, DISPERSION_SHRINKAGE = 10, 3  # in companies
# Interpolation between recorded values hides the variation within a shorter period.
MIN_WIDTH_SHARE = 0.4
# The slopes of the log interval width, by quantile regression on listed US companies' yearly errors.
SIZE_SLOPE, NOISE_SLOPE, DISPERSION_SLOPE, MARKET_SHARE_SLOPE = -0.15, 0.69, 0.4, 0.17
# The market's weight is low if the peers are close. It is clipped to the range that the slope was fitted on.
TYPICAL_MARKET_SHARE, MARKET_SHARE_RANGE = 0.053, (0.005, 0.15)


@dataclass(frozen=True)
class MarketFit:
    """A regression of the log change in value on the features that the subject has."""

    coefficients: np.ndarray  # 0 for the other features
    scores: np.ndarray  # [companies, features], with the mean where unknown
    residuals: np.ndarray
    noise_levels: np.ndarray  # each company's volatility over the default
    years: float

    @classmethod
    def from_changes(
        cls,
        changes: np.ndarray,
        scores: np.ndarray,
        noise_levels: np.ndarray,
        feature_mask: np.ndarray,
        years: float,
    ) -> Self:
        known_mask = ~np.isnan(scores)
        means = np.where(known_mask, scores, 0).sum(axis=0) / np.maximum(known_mask.sum(axis=0), 1)
        scores = np.where(known_mask, scores, means)
        design = np.column_stack([np.ones(len(scores)), (scores - means)[:, feature_mask]])
        signs = np.append(0, SIGNS[feature_mask])
        priors = np.append(0, compute_priors(feature_mask, years)[feature_mask])
        bounds = (
            np.where(signs > 0, MIN_PRIOR_SHARE * priors, -np.inf),
            np.where(signs < 0, MIN_PRIOR_SHARE * priors, np.inf),
        )
        penalties = np.append(0, np.full(feature_mask.sum(), RIDGE))
        residuals = changes - np.median(changes)
        for _ in range(ITERATION_COUNT):
            weighted = design.T * _compute_weights(residuals, noise_levels, ROBUST_SCALE * math.sqrt(years))
            root = np.linalg.cholesky(weighted @ design + np.diag(penalties))
            target = np.linalg.solve(root, weighted @ changes + penalties * priors)
            solution = lsq_linear(root.T, target, bounds, "bvls").x.clip(*bounds)
            residuals = changes - design @ solution
        coefficients = np.zeros(len(feature_mask))
        coefficients[feature_mask] = solution[1:]
        return cls(coefficients, scores, residuals, noise_levels, years)

    def reweight_peers(self, indexes: np.ndarray, weights: np.ndarray, market_weight: float) -> np.ndarray:
        """Return `weights`, lowered for volatile peers and for those whose residual is far from the rest."""
        residuals, noise_levels = self.residuals[indexes], self.noise_levels[indexes]
        center, scale = 0.0, PEER_ROBUST_SCALE * math.sqrt(self.years)
        for _ in range(ITERATION_COUNT):
            robust_weights = weights * _compute_weights(residuals - center, noise_levels, scale)
            center = robust_weights @ residuals / (robust_weights.sum() + market_weight)
        return robust_weights

    def compute_widths(self, industries: np.ndarray) -> np.ndarray:
        """Return the distances to the 10% and 90% quantiles of an average company's error."""
        # The industry's mean residual stands in for the peers' of each company.
        means = np.bincount(industries, self.residuals) / (np.bincount(industries) + INDUSTRY_SHRINKAGE)
        widths = np.abs(np.quantile((self.residuals - means[industries]) / self.noise_levels, [0.1, 0.9]))
        share = len(industries) / (len(industries) + DEFAULT_WIDTH_WEIGHT)
        defaults = DEFAULT_WIDTHS * math.sqrt(self.years)
        widths = np.maximum(share * widths + (1 - share) * defaults, MIN_WIDTH_SHARE * defaults)
        return widths * self.noise_levels.mean()

    def compute_width_ratio(
        self,
        peers: np.ndarray,
        weights: np.ndarray,
        noise_level: float,
        size_score: float,
        market_share: float,
    ) -> float:
        """Return the subject's interval width over an average company's. Each float is NaN if unknown."""
        noise_levels = self.noise_levels
        noise_level = noise_levels[peers].mean() if math.isnan(noise_level) else noise_level
        deviations = np.abs(self.residuals[peers] - weights @ self.residuals[peers]) / noise_levels[peers]
        deviations /= max(np.mean(np.abs(self.residuals) / noise_levels), 1e-6)
        dispersion = (deviations.sum() + DISPERSION_SHRINKAGE) / (len(peers) + DISPERSION_SHRINKAGE)
        return float(
            (noise_level / noise_levels.mean()) ** NOISE_SLOPE
            * dispersion**DISPERSION_SLOPE
            * np.nan_to_num(np.clip(market_share, *MARKET_SHARE_RANGE) / TYPICAL_MARKET_SHARE, nan=1)
            ** MARKET_SHARE_SLOPE
            * math.exp(SIZE_SLOPE * np.nan_to_num(size_score - self.scores[:, SIZE].mean()))
        )


def compute_priors(feature_mask: np.ndarray, years: float) -> np.ndarray:
    """Return the signed priors. The known changes share those of the unknown ones, which they predict."""
    priors = SIGNS * PRIORS * feature_mask
    if known_total := priors.clip(0).sum():
        priors[priors > 0] *= PRIORS[SIGNS > 0].sum() / known_total
    return priors * math.sqrt(min(years, 1))


def _compute_weights(residuals: np.ndarray, noise_levels: np.ndarray, scale: float) -> np.ndarray:
    """Return the pseudo-Huber weights."""
    return noise_levels**-2 / np.sqrt(1 + (residuals / (scale * noise_levels)) ** 2)
