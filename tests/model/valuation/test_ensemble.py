"""Ensemble weights and conformal calibration, on synthetic errors."""

import numpy as np
import pytest

from peerscope_model.valuation.ensemble import Calibration, Ensemble, compute_additive_weights


@pytest.mark.parametrize("seed", range(3))
def test_coverage_is_equal_for_low_and_high_uncertainty(seed):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(12_000, 1))
    errors = rng.standard_t(4, 12_000) * np.exp(0.3 * features[:, 0])
    calibration = Calibration.fit(errors[:2000], features[:2000])
    scales = np.array([calibration.predict_scale(row) for row in features[2000:]])
    covered_mask, uncertain_mask = (
        np.abs(errors[2000:]) <= calibration.quantile * scales,
        features[2000:, 0] > 0,
    )
    assert covered_mask.mean() == pytest.approx(0.8, abs=0.025)
    assert covered_mask[uncertain_mask].mean() == pytest.approx(
        covered_mask[~uncertain_mask].mean(), abs=0.06
    )
    assert calibration.compute_band_probabilities([-1, 1]) == pytest.approx([0.1, 0.8, 0.1], abs=0.01)


def test_weights_are_inverse_to_held_out_error_variance():
    log_values = np.random.default_rng(0).normal(size=(2000, 3)) * [0.6, 0.3, 1.5]
    ensemble = Ensemble.fit(log_values, np.zeros(2000), np.zeros((2000, 3)))
    assert ensemble.weights == pytest.approx([0.2, 0.75, 0.05], abs=0.06)


def test_additive_weights_reproduce_geometric_mean():
    rng = np.random.default_rng(0)
    for log_values, weights in zip(rng.normal(18, 2, (50, 3)), rng.dirichlet([1, 1, 1], 50), strict=True):
        arithmetic_mean = compute_additive_weights(log_values, weights) @ np.exp(log_values)
        assert arithmetic_mean == pytest.approx(np.exp(weights @ log_values))
