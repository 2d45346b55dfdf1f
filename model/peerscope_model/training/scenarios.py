"""Fits the scenario model: it adapts the connection weights to share prices, and calibrates the responses.

Each half of the dates is held out from a model of the other half. Those dates choose the order of adaptation,
and give the gain and the interval width.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from peerscope_model.catalog.history import History
from peerscope_model.progress import ProgressCallback, ignore_progress
from peerscope_model.retrieval.features import CompanyFeatures
from peerscope_model.scenarios.adaptation import (
    ADAPTATION_ORDERS,
    PLASTICITY,
    adapt_weights,
    standardize_returns,
)
from peerscope_model.scenarios.links import MAX_WEIGHT, SIMILARITY_WEIGHT, LinkPrior, weigh_relations
from peerscope_model.scenarios.model import MODEL_KEY, ShockModel, compute_response, scale_errors
from peerscope_model.scenarios.returns import ExcessReturns, estimate_volatility
from peerscope_model.snapshot import SnapshotWriter, load_dataclass, save_dataclass

CONNECTIONS_PER_COMPANY = 48
CHUNK_SIZE = 512
# A held-out shock is a move of this many standard deviations. One above the limit is often a data error.
MIN_SHOCK_SCORE = 4.0
MAX_SHOCK = 0.6
MIN_SHOCK_COUNT = 100
RESULTS_PER_SHOCK = 10
MAX_RESPONSE_SCORE = 6.0


class _Connections(NamedTuple):
    """The same number of connections from each company. Both arrays are [companies, connections]."""

    targets: np.ndarray  # columns of the returns
    initial_weights: np.ndarray

    def adapt_weights(self, scores: np.ndarray, order: int) -> np.ndarray:
        sources = np.repeat(np.arange(len(self.targets)), self.targets.shape[1])
        weights = adapt_weights(scores, sources, self.targets.ravel(), self.initial_weights.ravel(), order)
        return weights.reshape(self.targets.shape).clip(0, MAX_WEIGHT)


class _Outcomes(NamedTuple):
    """The companies predicted to move most after held-out shocks. Moves have the shock's sign."""

    responses: np.ndarray  # predicted with a gain of 1, in standard deviations
    returns: np.ndarray
    volatility: np.ndarray
    # Each period counts equally, or a few days on which a whole sector moved would decide the calibration.
    weights: np.ndarray


def fit_scenarios(writer: SnapshotWriter, progress: ProgressCallback = ignore_progress) -> dict[str, float]:
    """Store the scenario model, and return its validation metrics. `writer` must have the features."""
    prices = load_dataclass(writer, "catalog.history", History).prices
    model, metrics = fit_shock_model(
        CompanyFeatures.from_snapshot(writer), ExcessReturns.from_prices(prices), progress
    )
    save_dataclass(writer, MODEL_KEY, model)
    return metrics


def fit_shock_model(
    features: CompanyFeatures, returns: ExcessReturns | None, progress: ProgressCallback = ignore_progress
) -> tuple[ShockModel, dict[str, float]]:
    shape, volatility = (len(features), len(features)), np.full(len(features), np.nan, np.float32)
    model, metrics = ShockModel(sparse.csr_array(shape, dtype=np.float32), volatility), dict[str, float]()
    if returns is None:
        return model, metrics

    prior, rows, halves = LinkPrior(features), returns.rows, np.array_split(returns.values, 2)
    parts: dict[int, list[_Outcomes]] = {order: [] for order in ADAPTATION_ORDERS}
    for fold, (training, held_out) in enumerate([halves, halves[::-1]]):
        progress("Learning co-movement", fold, 3)
        scores, training_volatility = standardize_returns(training), estimate_volatility(training)
        connections = _select_connections(prior, rows, scores)
        for order in ADAPTATION_ORDERS:
            # With no adaptation, the prices must not choose the connections either.
            used = connections if order else _select_connections(prior, rows, scores[:0])
            weights = used.adapt_weights(scores, order)
            parts[order].append(_observe_outcomes(used.targets, weights, training_volatility, held_out))
    outcomes = {
        order: _Outcomes(*map(np.concatenate, zip(*part, strict=True))) for order, part in parts.items()
    }

    order = max(ADAPTATION_ORDERS)
    if all(
        np.count_nonzero(outcome.responses) >= MIN_SHOCK_COUNT * RESULTS_PER_SHOCK
        for outcome in outcomes.values()
    ):
        spillovers = {
            order: float(np.average(outcome.returns, weights=outcome.weights))
            for order, outcome in outcomes.items()
        }
        metrics = {f"spillover_percent_order_{order}": 100 * value for order, value in spillovers.items()}
        order = max(spillovers, key=spillovers.__getitem__)
        model = _calibrate_model(model, outcomes[order])

    progress("Learning co-movement", 2, 3)
    scores = standardize_returns(returns.values)
    connections = _select_connections(prior, rows, scores if order else scores[:0])
    coordinates = (np.repeat(rows, connections.targets.shape[1]), rows[connections.targets].ravel())
    weights, initial_weights = (
        connections.adapt_weights(scores, order).ravel(),
        connections.initial_weights.ravel(),
    )
    scale = float((weights @ initial_weights) / max(initial_weights @ initial_weights, 1e-9))
    volatility[rows] = estimate_volatility(returns.values) / np.sqrt(returns.period_days)
    progress("Learning co-movement", 3, 3)
    return replace(
        model,
        weights=sparse.csr_array((weights, coordinates), shape),
        default_volatility=float(np.median(volatility[rows])),
        initial_weight_scale=min(scale, 1.0),
        adaptation_order=order,
    ), metrics


def _select_connections(prior: LinkPrior, rows: np.ndarray, scores: np.ndarray) -> _Connections:
    """Connect each company to those whose weight is likely to end highest, by similarity and correlation."""
    features, scores = prior.base, np.nan_to_num(scores)
    text_features, count = features.text_features.take_rows(rows), min(CONNECTIONS_PER_COMPANY, len(rows) - 1)
    targets, evidence = np.empty((len(rows), count), np.int64), np.empty((len(rows), count))
    for start in range(0, len(rows), CHUNK_SIZE):
        chunk = np.arange(start, min(start + CHUNK_SIZE, len(rows)))
        chunk_evidence = SIMILARITY_WEIGHT * text_features.take_rows(chunk).compute_similarities(
            text_features
        )
        chunk_evidence += weigh_relations(features, rows[chunk])[:, rows].toarray()
        correlations = scores[:, chunk].T @ scores / max(len(scores), 1)
        priorities = (1 - PLASTICITY) * chunk_evidence + PLASTICITY * correlations
        priorities[chunk - start, chunk] = -np.inf
        targets[chunk] = np.argpartition(-priorities, count - 1, axis=1)[:, :count]
        evidence[chunk] = np.take_along_axis(chunk_evidence, targets[chunk], axis=1)
    weights = prior.compute_weights(
        features, np.repeat(rows, count), features, rows[targets].ravel(), evidence.ravel()
    )
    return _Connections(targets, weights.reshape(targets.shape))


def _observe_outcomes(
    targets: np.ndarray, weights: np.ndarray, volatility: np.ndarray, returns: np.ndarray
) -> _Outcomes:
    sizes = np.abs(returns)
    periods, sources = np.nonzero((sizes >= MIN_SHOCK_SCORE * volatility) & (sizes <= MAX_SHOCK))
    shock_scores = sizes[periods, sources] / volatility[sources]
    responses, targets = compute_response(weights[sources], shock_scores[:, None], 1.0), targets[sources]
    best = np.argsort(-responses * volatility[targets], axis=1)[:, :RESULTS_PER_SHOCK]
    responses, targets = (np.take_along_axis(array, best, axis=1) for array in (responses, targets))
    moves = returns[periods[:, None], targets] * np.sign(returns[periods, sources])[:, None]
    period_weights = np.broadcast_to(1 / np.bincount(periods)[periods, None], moves.shape)
    known_mask = np.abs(moves) <= MAX_SHOCK
    return _Outcomes(
        *(array[known_mask] for array in (responses, moves, volatility[targets], period_weights))
    )


def _calibrate_model(model: ShockModel, outcomes: _Outcomes) -> ShockModel:
    responses, returns, volatility, weights = outcomes
    scores = returns / volatility
    clipped_returns = scores.clip(-MAX_RESPONSE_SCORE, MAX_RESPONSE_SCORE) * volatility
    gain = max(float((weights @ clipped_returns) / (weights @ (responses * volatility))), 0.0)
    errors = np.abs(scores - gain * responses) / scale_errors(gain * responses)
    width = float(np.quantile(errors, 0.8, weights=weights, method="inverted_cdf"))
    return replace(model, gain=gain, interval_width=width, is_calibrated=True)
