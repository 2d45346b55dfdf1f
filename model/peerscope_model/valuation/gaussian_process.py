"""The learned model: Gaussian-process regression with coefficients that vary by company.

    k(a, b) = r(a, b) · (c + Σ pᵢ kᵢ(a, b)) + Σ qᵢ kᵢ(a, b) + l · a·b + 1
              + Σ hⱼ(a) hⱼ(b) · (sⱼ · [both or neither are lenders] + tⱼ · r(a, b))

r is a rational-quadratic kernel on the features, with a learned relevance per feature, the kᵢ are the base
kernels of `kernels`, and the hⱼ are the terms of `curve`. The prediction is therefore linear in those
terms: an intercept and slopes that depend on the features and base kernels alone. A Gaussian process gives
leave-one-out predictions in closed form; the ensemble and the interval are fitted on those.

The hyperparameter vector holds the logs of c, l, the noise variance, p, q, s, t and the relevances.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular

from peerscope_model.valuation.kernels import LENDER_KERNEL, PARTY_KERNEL

TUNING_STEP_COUNT = 16
LEARNING_RATE = 0.28
MAX_TUNING_EXAMPLES = 1_200
RELEVANCE_PRIOR_WEIGHT = 2.0
NOISE_DEGREES_OF_FREEDOM = 6.0  # of the Student-t likelihood


@dataclass(frozen=True)
class Examples:
    features: np.ndarray  # [examples, features]: standardized
    terms: np.ndarray  # [examples, terms]: centered

    def take_rows(self, indexes: np.ndarray | slice) -> Self:
        return type(self)(self.features[indexes], self.terms[indexes])


class Coefficients(NamedTuple):
    """The prediction for each company is `intercepts + slopes · terms`."""

    intercepts: np.ndarray
    slopes: np.ndarray  # [companies, terms]
    gradients: np.ndarray  # [companies, features]: of the intercept
    party_effects: np.ndarray  # the part of the intercept that is due to shared parties


class _Scales(NamedTuple):
    constant: np.ndarray  # c
    linear: np.ndarray  # l
    noise: np.ndarray
    kernel_weights: np.ndarray  # p and q
    shared_slopes: np.ndarray  # s
    local_slopes: np.ndarray  # t
    relevances: np.ndarray

    @classmethod
    def from_hyperparameters(cls, hyperparameters: np.ndarray, kernel_count: int, term_count: int) -> Self:
        scales, first_slope = np.exp(hyperparameters), 3 + 2 * kernel_count
        shared_slopes, local_slopes = scales[first_slope:][: 2 * term_count].reshape(2, term_count)
        kernel_weights, relevances = scales[3:first_slope], scales[first_slope + 2 * term_count :]
        # The floor keeps the covariance invertible in float32 when two examples are identical.
        noise = scales[2] + 0.01
        constant, linear = scales[:2]
        return cls(
            constant, linear, noise, kernel_weights.reshape(2, -1), shared_slopes, local_slopes, relevances
        )


@dataclass(frozen=True)
class GaussianProcess:
    hyperparameters: np.ndarray
    mean: float
    # One entry per example of the pool; 0 for the examples that were not fitted.
    weights: np.ndarray
    targets: np.ndarray  # minus `mean`
    noise: np.ndarray

    @classmethod
    def fit(
        cls,
        examples: Examples,
        kernels: np.ndarray,
        targets: np.ndarray,
        noise_scales: np.ndarray,
        indexes: np.ndarray,
        hyperparameters: np.ndarray | None = None,
    ) -> tuple[Self, Coefficients]:
        """Fit on the examples at `indexes`, and return the model and their leave-one-out coefficients.

        `noise_scales` multiplies each example's noise. If `hyperparameters` is None, they are tuned first.
        """
        # Standardize by quantiles, so that one value with a unit error cannot set the scale.
        low, median, high = np.quantile(targets[indexes], [0.1, 0.5, 0.9]).tolist()
        scale = max((high - low) / 2.56, 0.05)
        z_scores = ((targets[indexes] - median) / scale).clip(-6, 6).astype(np.float32)
        examples, kernels = examples.take_rows(indexes), kernels.take(indexes, axis=1).take(indexes, axis=2)
        noise_scales = noise_scales[indexes].astype(np.float32)
        if hyperparameters is None:
            subset = slice(MAX_TUNING_EXAMPLES)
            subset_kernels = np.ascontiguousarray(kernels[:, subset, subset])
            hyperparameters = tune_hyperparameters(
                examples.take_rows(subset), subset_kernels, z_scores[subset], noise_scales[subset]
            )

        scales = _Scales.from_hyperparameters(hyperparameters, len(kernels), examples.terms.shape[1])
        covariance = _compute_full_covariance(scales, examples, kernels).matrix
        noise = base_noise = scales.noise * noise_scales
        precision = _invert_covariance(covariance.copy(), noise)
        for _ in range(2):
            noise = base_noise * _compute_noise_factors(noise, base_noise, precision, precision @ z_scores)
            precision = _invert_covariance(covariance.copy(), noise)
        weights = precision @ z_scores * scale
        padded = np.zeros((3, len(targets)), np.float32)
        padded[:, indexes] = weights, z_scores * scale, noise
        process = cls(hyperparameters, median, *padded)
        # Row i holds the weights of the model without example i.
        precision *= -(weights / precision.diagonal())[:, None]
        precision += weights
        return process, process.predict_coefficients(examples.features, examples, kernels, precision)

    def predict_coefficients(
        self, features: np.ndarray, examples: Examples, kernels: np.ndarray, weights: np.ndarray | None = None
    ) -> Coefficients:
        """Predict for `features`. `weights` replaces the fitted ones, for all companies or for each."""
        scales = _Scales.from_hyperparameters(self.hyperparameters, len(kernels), examples.terms.shape[1])
        weights = self.weights if weights is None else weights
        matrix, closeness, amplitude = _compute_covariance(scales, features, examples.features, kernels)
        intercepts = self.mean + np.vecdot(matrix, weights)
        local_weights = closeness * weights
        slopes = (kernels[LENDER_KERNEL] * weights) @ examples.terms * scales.shared_slopes
        slopes += local_weights @ examples.terms * scales.local_slopes

        party_effects = np.zeros(len(features))
        if len(kernels) > PARTY_KERNEL:
            local_scale, global_scale = scales.kernel_weights[:, PARTY_KERNEL]
            party_effects += local_scale * np.vecdot(kernels[PARTY_KERNEL], local_weights)
            party_effects += global_scale * np.vecdot(kernels[PARTY_KERNEL], weights)

        local_weights *= closeness
        local_weights *= amplitude
        differences = local_weights @ examples.features - local_weights.sum(axis=1, keepdims=True) * features
        gradients = differences * scales.relevances**2 + scales.linear * (weights @ examples.features)
        return Coefficients(intercepts, slopes, gradients, party_effects)

    def compute_training_covariance(self, examples: Examples, kernels: np.ndarray) -> np.ndarray:
        scales = _Scales.from_hyperparameters(self.hyperparameters, len(kernels), examples.terms.shape[1])
        return _compute_full_covariance(scales, examples, kernels).matrix + np.diag(self.noise)

    def solve_without_examples(
        self,
        excluded_mask: np.ndarray,
        features: np.ndarray,
        examples: Examples,
        kernels: np.ndarray,
        training_covariance: np.ndarray,
    ) -> tuple[np.ndarray, float]:
        """Return the weights without the excluded examples, and the factor on one company's error.

        With the excluded examples ordered last, one Cholesky factorization gives both results.
        """
        included = np.flatnonzero((self.noise > 0) & ~excluded_mask)
        order, count = np.r_[included, np.flatnonzero(excluded_mask)], len(included)
        factor = cholesky(
            training_covariance[order][:, order].T, lower=True, overwrite_a=True, check_finite=False
        )
        weights = np.zeros_like(self.weights)
        weights[included] = cho_solve((factor[:count, :count], True), self.targets[included])

        scales = _Scales.from_hyperparameters(self.hyperparameters, len(kernels), examples.terms.shape[1])
        covariance = _compute_covariance(scales, features, examples.features, kernels).matrix
        whitened = solve_triangular(factor, covariance[0, order], lower=True, check_finite=False)
        self_kernels = np.ones((len(kernels), 1, 1))
        prior_variance = _compute_covariance(scales, features, features, self_kernels).matrix.item()
        variance = max(prior_variance - whitened @ whitened, 0) + scales.noise
        return weights, float(np.sqrt(1 + whitened[count:] @ whitened[count:] / variance))


class _Covariance(NamedTuple):
    matrix: np.ndarray  # k
    closeness: np.ndarray  # r
    amplitude: np.ndarray  # the factor of r in k


def _compute_covariance(
    scales: _Scales, left: np.ndarray, right: np.ndarray, kernels: np.ndarray
) -> _Covariance:
    """Return the covariance of the intercepts."""
    scaled_left, scaled_right = left * scales.relevances, right * scales.relevances
    # 1 / (1 + squared distance / 2), computed in place.
    closeness = -scaled_left @ scaled_right.T
    closeness += 1 + np.vecdot(scaled_left, scaled_left)[:, None] / 2
    closeness += np.vecdot(scaled_right, scaled_right) / 2
    np.reciprocal(closeness, out=closeness)

    weighted_sums = scales.kernel_weights @ kernels.reshape(len(kernels), -1)
    amplitude, matrix = weighted_sums.reshape(2, *closeness.shape)
    amplitude += scales.constant
    matrix += (scales.linear * left) @ right.T
    matrix += 1
    matrix += closeness * amplitude
    return _Covariance(matrix, closeness, amplitude)


def _compute_full_covariance(scales: _Scales, examples: Examples, kernels: np.ndarray) -> _Covariance:
    """Return the covariance among `examples`, including that of their terms."""
    covariance = _compute_covariance(scales, examples.features, examples.features, kernels)
    if (terms := examples.terms).size:
        matrix, closeness, amplitude = covariance
        local_amplitude = (terms * scales.local_slopes) @ terms.T
        amplitude += local_amplitude
        matrix += closeness * local_amplitude
        matrix += kernels[LENDER_KERNEL] * ((terms * scales.shared_slopes) @ terms.T)
    return covariance


def _invert_covariance(covariance: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Return the inverse of `covariance + diag(noise)`. Overwrites `covariance`."""
    diagonal = slice(None, None, len(noise) + 1)
    covariance.flat[diagonal] += noise
    potrf, potri = lapack.get_lapack_funcs(("potrf", "potri"), (covariance,))
    factor, error_code = potrf(covariance.T, lower=True, overwrite_a=True)
    if error_code:
        raise np.linalg.LinAlgError(f"covariance is not positive definite (potrf returned {error_code})")
    lower_triangle = potri(factor, lower=True, overwrite_c=True)[0]
    precision = lower_triangle + lower_triangle.T
    precision.flat[diagonal] /= 2
    return precision


def _compute_noise_factors(
    noise: np.ndarray, base_noise: np.ndarray, precision: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Run one reweighting step for Student-t noise: an example with a large residual gets more noise."""
    squared_residuals = (weights * noise) ** 2 + noise - noise**2 * precision.diagonal()
    return (NOISE_DEGREES_OF_FREEDOM + squared_residuals.clip(0) / base_noise) / (
        NOISE_DEGREES_OF_FREEDOM + 1
    )


def tune_hyperparameters(
    examples: Examples, kernels: np.ndarray, targets: np.ndarray, noise_scales: np.ndarray
) -> np.ndarray:
    """Maximize the marginal likelihood with Adam. A Gaussian prior keeps small samples near the start."""
    counts = [1, 1, 1, 2 * len(kernels), 2 * examples.terms.shape[1], examples.features.shape[1]]
    initial_relevance = -0.5 * np.log(counts[-1] + 1) - 0.5
    initial = np.repeat(np.array([-0.5, -6.0, -1.3, -3.5, -2.0, initial_relevance], np.float32), counts)
    prior = np.repeat([0.3, 0.1, 0.3, 0.1, 0.3, RELEVANCE_PRIOR_WEIGHT], counts)

    hyperparameters, noise_factors = initial.copy(), np.ones(len(targets), np.float32)
    first_moment = second_moment = 0.0
    for step in range(1, TUNING_STEP_COUNT + 1):
        scales = _Scales.from_hyperparameters(hyperparameters, len(kernels), examples.terms.shape[1])
        base_noise = scales.noise * noise_scales
        noise = base_noise * noise_factors
        covariance = _compute_full_covariance(scales, examples, kernels)
        precision = _invert_covariance(covariance.matrix, noise)
        weights = precision @ targets
        if step > 3:
            noise_factors = _compute_noise_factors(noise, base_noise, precision, weights)
        precision -= np.outer(weights, weights)
        gradient = _compute_gradient(precision, scales, covariance, examples, kernels, noise / scales.noise)
        gradient = gradient * np.exp(hyperparameters) / 2 + 2 * prior * (hyperparameters - initial)
        first_moment = 0.7 * first_moment + 0.3 * gradient
        second_moment = 0.9 * second_moment + 0.1 * gradient**2
        update = first_moment / (1 - 0.7**step) / np.sqrt(second_moment / (1 - 0.9**step) + 1e-8)
        learning_rate = LEARNING_RATE * min(1, 1.4 - step / TUNING_STEP_COUNT)
        hyperparameters = (hyperparameters - learning_rate * update).astype(np.float32)
    return hyperparameters


def _compute_gradient(
    adjoint: np.ndarray,
    scales: _Scales,
    covariance: _Covariance,
    examples: Examples,
    kernels: np.ndarray,
    noise_factors: np.ndarray,
) -> np.ndarray:
    """Backpropagate `adjoint`, the loss's derivative by each covariance, to each scale. Overwrites it."""
    features, terms, flat_kernels = examples.features, examples.terms, kernels.reshape(len(kernels), -1)
    d_linear, d_noise = ((adjoint @ features) * features).sum(), adjoint.diagonal() @ noise_factors
    d_q = flat_kernels @ adjoint.ravel()
    d_s = (((adjoint * kernels[LENDER_KERNEL]) @ terms) * terms).sum(axis=0) if terms.size else ()
    adjoint *= covariance.closeness
    d_constant, d_p, d_t = adjoint.sum(), flat_kernels @ adjoint.ravel(), ((adjoint @ terms) * terms).sum(0)
    adjoint *= covariance.closeness
    adjoint *= covariance.amplitude
    d_relevances = 2 * (((adjoint @ features) * features).sum(axis=0) - adjoint.sum(axis=1) @ features**2)
    return np.r_[d_constant, d_linear, d_noise, d_p, d_q, d_s, d_t, d_relevances * scales.relevances]
