"""The Gaussian process, on a synthetic regression problem."""

import numpy as np
import pytest
from scipy import sparse

from peerscope_model.numeric.sparse import multiply_to_dense
from peerscope_model.valuation.gaussian_process import Examples, GaussianProcess


def fit_process(examples, kernels, targets):
    return GaussianProcess.fit(examples, kernels, targets, np.ones(200), np.arange(150))


def predict_held_out(process, examples, kernels, weights=None):
    coefficients = process.predict_coefficients(examples.features[150:], examples, kernels[:, 150:], weights)
    return coefficients.intercepts + np.vecdot(coefficients.slopes, examples.terms[150:])


@pytest.fixture(scope="module")
def regression():
    """200 examples with a nonlinear feature, a group effect and a varying slope, and a fit on 150."""
    rng = np.random.default_rng(0)
    features, groups = rng.normal(size=(200, 4)).astype(np.float32), rng.integers(5, size=200)
    examples = Examples(features, rng.normal(0, 0.5, (200, 1)).astype(np.float32))
    slopes = 0.5 + 0.4 * np.tanh(features[:, 1])
    targets = (
        np.sin(features[:, 0] * 1.5) + groups / 2 + slopes * examples.terms[:, 0] + rng.normal(0, 0.2, 200)
    )
    kernels = np.zeros((6, 200, 200), np.float32)
    kernels[0], kernels[-1] = groups[:, None] == groups, 1
    return examples, kernels, targets, fit_process(examples, kernels, targets)


def test_held_out_error_is_low_and_matches_leave_one_out_error(regression):
    examples, kernels, targets, (process, leave_one_out) = regression
    error = np.std(predict_held_out(process, examples, kernels) - targets[150:])
    predictions = leave_one_out.intercepts + np.vecdot(leave_one_out.slopes, examples.terms[:150])
    assert error < 0.3
    assert np.std(predictions - targets[:150]) == pytest.approx(error, rel=0.25)
    assert np.corrcoef(leave_one_out.slopes[:, 0], examples.features[:150, 1])[0, 1] > 0.3


def test_gradients_match_finite_differences(regression):
    examples, kernels, _, (process, _) = regression
    features = examples.features[160] + np.r_[np.zeros((1, 4)), 0.02 * np.eye(4), -0.02 * np.eye(4)]
    intercepts, _, gradients, _ = process.predict_coefficients(features, examples, kernels[:, [160] * 9])
    assert gradients[0] == pytest.approx((intercepts[1:5] - intercepts[5:]) / 0.04, abs=5e-3)


def test_excluding_examples_equals_solving_without_them(regression):
    examples, kernels, targets, (process, _) = regression
    excluded_mask, included = np.arange(200) < 40, slice(40, 150)
    covariance = process.compute_training_covariance(examples, kernels)
    expected_weights = np.linalg.solve(covariance[included, included], targets[included] - process.mean)
    weights, error_factor = process.solve_without_examples(
        excluded_mask, examples.features[160:161], examples, kernels[:, 160:161], covariance
    )
    expected = process.mean + covariance[150:, included] @ expected_weights
    assert predict_held_out(process, examples, kernels, weights) == pytest.approx(expected, abs=1e-3)
    assert error_factor > 1


def test_predictions_are_robust_to_one_extreme_target(regression):
    examples, kernels, targets, (process, _) = regression
    corrupted_process, _ = fit_process(examples, kernels, targets + np.log(1e6) * (np.arange(200) == 3))
    expected = predict_held_out(process, examples, kernels)
    assert np.abs(predict_held_out(corrupted_process, examples, kernels) - expected).mean() < 0.08


@pytest.mark.parametrize("shape", [(1, 40, 7), (9, 40, 30), (3, 0, 5)])
def test_sparse_kernel_product_equals_dense_product(shape):
    left = sparse.random_array(shape[:2], density=0.2, format="csr", rng=0)
    right = sparse.random_array(shape[1:], density=0.2, format="csr", rng=0)
    product = multiply_to_dense(left, right)
    assert product == pytest.approx(left.toarray() @ right.toarray(), abs=1e-5)
    assert np.array_equal(multiply_to_dense(left, right, range(shape[0] - 1, shape[0])), product[-1:])
