"""Fits a pool's models without torch, so that a request can fit them for an earlier date."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, get_args

import numpy as np
import polars as pl

from peerscope_model.data.records import iter_company_fields
from peerscope_model.graph.dated_edges import DatedEdges
from peerscope_model.text.similarity import compute_text_similarity
from peerscope_model.valuation import chain, curve
from peerscope_model.valuation.bridge import invert_bridge
from peerscope_model.valuation.comparables import (
    DEFAULT_PEER_COUNT,
    CompsIndex,
    compute_peer_weights,
    select_top_indexes,
)
from peerscope_model.valuation.ensemble import (
    COMPARABLES,
    LEARNED,
    METHODS,
    MIN_STATEMENT_WEIGHTS,
    MIN_WEIGHTS,
    Ensemble,
    compute_risk_features,
    compute_uncertainty_features,
)
from peerscope_model.valuation.features import (
    FEATURE_SETS,
    TEASER,
    FeatureScaler,
    FeatureSet,
    ModelInputs,
    build_group_matrix,
    compute_known_size,
    find_major_parties,
    stack_blocks,
)
from peerscope_model.valuation.financials import (
    BALANCE_FIELDS,
    FLOW_FIELDS,
    HAS_VALUE,
    VALUES_DTYPE,
    Converter,
    compute_checksum,
    estimate_size,
    extract_values,
    has_any_field,
)
from peerscope_model.valuation.gaussian_process import Coefficients, Examples, GaussianProcess
from peerscope_model.valuation.kernels import KernelInputs
from peerscope_model.valuation.leakage import MIN_SHARED_FIGURES, extract_exact_figures
from peerscope_model.valuation.learned import (
    apply_coefficients,
    build_curves,
    compute_peer_effects,
    prepare_inputs,
    score_peers,
)
from peerscope_model.valuation.multiples import build_comps_inputs
from peerscope_model.valuation.pool import (
    MEDIAN,
    MIN_CALIBRATION_EXAMPLES,
    MIN_PROCESS_EXAMPLES,
    UNSEEN_FOLD,
    CurveShape,
    Design,
    FoldModel,
    Pool,
    estimate_truncation,
)
from peerscope_model.valuation.types import PoolBasis

MAX_EXAMPLES = 3_000  # a Gaussian process costs the cube of this; comparables use all valued companies
MIN_LINKED_EXAMPLES = 30
SCALE_RANGE_QUANTILES = (0.02, 0.995)
SMALL_SIZE_QUANTILE = 0.1
# Net cash can exceed the market cap, so a target is at least this fraction of the equity value.
MIN_TARGET_FRACTION = 0.22
# Most of the noise in a price is proportional to the equity value. This share is to enterprise value.
ENTERPRISE_NOISE_SHARE = 0.15
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing


def select_valued_rows(
    companies: pl.DataFrame, canonical_rows: np.ndarray, converter: Converter, seed: int
) -> dict[PoolBasis, tuple[np.ndarray, np.ndarray]]:
    """Return each basis's rows and `VALUES_DTYPE` values, shuffled, with one row per duplicate group."""
    valued = companies.with_row_index().filter(HAS_VALUE)
    rows_by_basis = {}
    for basis in get_args(PoolBasis):
        table = valued.filter(pl.col("value_basis").fill_null("unstated") == basis)
        rows = table["index"].to_numpy().astype(np.int64)
        values = np.array(
            [extract_values(fields, converter) for fields in iter_company_fields(table)], VALUES_DTYPE
        )
        indexes = np.flatnonzero(values["equity"] > 0)
        indexes = indexes[np.unique(canonical_rows[rows[indexes]], return_index=True)[1]]
        indexes = _deduplicate_statements(indexes, table)
        indexes = indexes[_argsort_by_id_hash(table["id"].gather(indexes), seed)]
        if len(indexes):
            rows_by_basis[basis] = rows[indexes], values[indexes]
    return rows_by_basis


def _deduplicate_statements(indexes: np.ndarray, companies: pl.DataFrame) -> np.ndarray:
    """Keep the first company with each set of statements. The others are share classes or second listings."""
    first_indexes: dict[object, int] = {}
    for index, fields in zip(indexes.tolist(), iter_company_fields(companies[indexes]), strict=True):
        figures = extract_exact_figures(fields)
        first_indexes.setdefault(frozenset(figures) if len(figures) >= MIN_SHARED_FIGURES else index, index)
    return np.array(list(first_indexes.values()), np.int64)


def _argsort_by_id_hash(ids: pl.Series, seed: int) -> np.ndarray:
    """Return a permutation that depends only on `ids` and `seed`, so that no value affects the folds."""
    checksums = np.array([compute_checksum(f"{seed} {company_id}") for company_id in ids], np.uint64)
    return np.argsort(checksums * _HASH_MULTIPLIER, kind="stable")


def compute_log_targets(values: np.ndarray, lender_mask: np.ndarray) -> np.ndarray:
    """Return the log of the value that the bridge turns into each equity value."""
    equity = values["equity"]
    enterprise = invert_bridge(equity, np.where(lender_mask, 0, values["enterprise"] - equity))
    return np.log(np.maximum(enterprise, MIN_TARGET_FRACTION * equity))


class FoldEstimates(NamedTuple):
    """One fold's process, and each example's estimates from models that were fitted without it."""

    process: GaussianProcess | None
    residuals: np.ndarray
    log_values: np.ndarray  # [examples, methods]; NaN for HM², and outside the feature set
    chains: np.ndarray  # [examples, fields of `Chain`]


class PoolFitter:
    """Holds one basis's training examples, which are the first companies of `comps_index`."""

    def __init__(
        self,
        basis: PoolBasis,
        comps_index: CompsIndex,
        examples: ModelInputs,
        values: np.ndarray,
        folds: np.ndarray,
        former_examples: np.ndarray,
        graph: DatedEdges,
    ) -> None:
        self.examples, self._values, self._graph = examples, values, graph
        self.log_targets = compute_log_targets(values, examples.financials["lender"])
        equity_ratios = np.minimum(values["equity"] / np.exp(self.log_targets), 2)
        self._noise_scales = ENTERPRISE_NOISE_SHARE + (1 - ENTERPRISE_NOISE_SHARE) * equity_ratios**2

        training_values = [np.log(values["equity"][folds != fold]) for fold in range(UNSEEN_FOLD + 1)]
        days = comps_index.financials["day"]
        self.pool = pool = Pool(
            basis=basis,
            comps_index=comps_index,
            folds=folds,
            former_examples=former_examples,
            kernel_inputs=KernelInputs.from_inputs(examples, len(graph.node_kinds)),
            major_parties=find_major_parties(examples),
            quantiles=np.array([np.quantile(values, np.linspace(0, 1, 5)) for values in training_values]),
            truncations=np.array([estimate_truncation(values) for values in training_values]),
            first_day=float(np.fmin.reduce(days)),
            last_day=float(np.fmax.reduce(days)),
            low_edge_count=float(np.quantile(examples.edge_counts, 0.05)),
            designs={},
            models={},
            hm2=None,
        )
        similarities = compute_text_similarity(pool.compute_example_cosines())
        np.fill_diagonal(similarities, -np.inf)
        self._summary = pool.neighbor_index.summarize_neighbors(examples.financials, similarities)
        self.example_masks = dict(self._select_feature_sets())
        pool.designs.update({key.name: self._build_design(key) for key in self.example_masks})

    def _select_feature_sets(self) -> Iterator[tuple[FeatureSet, np.ndarray]]:
        """Yield each feature set that has enough examples, with a mask of those examples."""
        financials, linked_mask = self.examples.financials, self.examples.edge_counts > 0
        for feature_set in FEATURE_SETS:
            mask = np.ones(len(financials), bool)
            if feature_set.has_statements:
                mask = has_any_field(financials, *(FLOW_FIELDS if feature_set is TEASER else BALANCE_FIELDS))
                mask &= estimate_size(feature_set.mask_financials(financials)) > 0
            min_training_count = mask.sum() - np.bincount(self.pool.folds[mask], minlength=1).max()
            has_enough_edges = not feature_set.has_edges or (mask & linked_mask).sum() >= MIN_LINKED_EXAMPLES
            if min_training_count >= MIN_CALIBRATION_EXAMPLES - 1 and has_enough_edges:
                yield feature_set, mask

    def _compute_terms(self, feature_set: FeatureSet, curves: np.ndarray) -> tuple[np.ndarray, ...]:
        financials = feature_set.mask_financials(self.examples.financials)
        figures, growth = curve.extract_figures(financials), financials["revenue_growth"]
        return curve.compute_terms(figures, growth, financials["lender"], curves)

    def _fit_shape(self, feature_set: FeatureSet) -> CurveShape:
        financials, multipliers = self.examples.financials, np.zeros(curve.PROFIT_TERM_COUNT)
        if not feature_set.has_statements:
            applies = feature_set.has_profile and self.pool.is_established
            headcounts = financials["employees"] * applies
            return CurveShape(multipliers, _compute_positive_quantile(headcounts, SMALL_SIZE_QUANTILE, 0.0))
        sizes, form = compute_known_size(financials, feature_set), int(feature_set is TEASER)
        sizes = sizes if (sizes > 0).any() else estimate_size(financials)
        shape = CurveShape(multipliers, _compute_positive_quantile(sizes, SMALL_SIZE_QUANTILE, 1.0))
        scales = self._compute_terms(feature_set, build_curves(shape, feature_set, self._summary.traits))[0]
        ratios = curve.extract_figures(financials)[:, curve.TERM_FIGURES[form]] / scales[:, None]
        medians = [_compute_positive_quantile(column, 0.5, math.inf) for column in ratios.T]
        return replace(shape, multipliers=curve.MEDIAN_TERM_ARGUMENTS[form] / medians)

    def _build_design(self, feature_set: FeatureSet) -> Design:
        shape, mask, traits = (
            self._fit_shape(feature_set),
            self.example_masks[feature_set],
            self._summary.traits,
        )
        prepared = prepare_inputs(self.pool, self._graph, self.examples, feature_set, shape, traits)
        features, terms = stack_blocks(prepared.blocks), np.zeros((len(mask), 0))
        if feature_set.has_statements:
            terms = self._compute_terms(feature_set, prepared.curves)[2]
        scaler, term_means = FeatureScaler.fit(features[mask]), terms[mask].mean(axis=0)
        ranges = [
            np.quantile(known, SCALE_RANGE_QUANTILES) if len(known) > 3 else (np.nan, np.nan)
            for known in (column[np.isfinite(column)] for column in prepared.scales[mask].T)
        ]
        examples = Examples(scaler(features), (terms - term_means).astype(np.float32))
        group_matrix = build_group_matrix(prepared.blocks)[scaler.columns]
        return Design(shape, scaler, examples, term_means, group_matrix, np.array(ranges).T)

    def estimate_folds(
        self, feature_set: FeatureSet, hyperparameters_by_fold: dict[int, np.ndarray | None]
    ) -> Iterator[FoldEstimates]:
        """Fit each fold's process, tuning it if it has no hyperparameters, and estimate every example."""
        pool, examples, mask = self.pool, self.examples, self.example_masks[feature_set]
        design, cosines = pool.designs[feature_set.name], pool.compute_example_cosines()
        kernels = pool.kernel_inputs.compute_training_kernels(cosines, has_edges=feature_set.has_edges)
        rows = pool.comps_index.rows[: len(examples)]
        index = CompsIndex.from_financials(
            rows, examples.financials, examples.text_features, examples.edge_counts
        )
        scores = score_peers(pool, index, examples, feature_set, self._summary.votes, cosines, kernels)
        np.fill_diagonal(scores, -np.inf)
        del cosines

        prepared = prepare_inputs(
            pool, self._graph, examples, feature_set, design.shape, self._summary.traits
        )
        targets = self.log_targets - prepared.size_offsets
        if feature_set.has_statements:
            _, offsets, terms = self._compute_terms(feature_set, prepared.curves)
            targets = targets - offsets - np.vecdot(terms, prepared.curves[:, curve.SLOPES :])

        for fold, hyperparameters in hyperparameters_by_fold.items():
            curves, residuals, process = prepared.curves.copy(), np.zeros(len(mask), np.float32), None
            log_values = np.full((len(mask), len(METHODS)), np.nan)
            peer_indexes, weights = _select_training_peers(np.where(pool.folds == fold, -np.inf, scores))
            effects = prepared.size_offsets.copy()
            if mask.sum() >= MIN_PROCESS_EXAMPLES:
                process, coefficients = self._fit_process(
                    feature_set, kernels, targets, fold, hyperparameters
                )
                intercepts = apply_coefficients(coefficients, curves, examples.financials["lender"], design)
                log_values[:, LEARNED] = intercepts + prepared.size_offsets
                peer_effects = compute_peer_effects(
                    design, design.examples.features, coefficients.gradients, peer_indexes
                )
                effects += np.vecdot(peer_effects.sum(axis=2), weights) + coefficients.party_effects
                errors = (
                    targets - coefficients.intercepts - np.vecdot(coefficients.slopes, design.examples.terms)
                )
                residuals[:] = np.where(process.noise > 0, process.weights * process.noise, errors * mask)
            chains = self._compute_chains(feature_set, curves, peer_indexes, weights)
            log_values[:, COMPARABLES] = chains[:, chain.LOG_VALUE] + effects
            log_values[:, LEARNED] += chains[:, chain.CURVE_VALUE]
            log_values[~mask] = np.nan
            yield FoldEstimates(process, residuals, log_values, chains)

    def _fit_process(
        self,
        feature_set: FeatureSet,
        kernels: np.ndarray,
        targets: np.ndarray,
        fold: int,
        hyperparameters: np.ndarray | None,
    ) -> tuple[GaussianProcess, Coefficients]:
        """Return the process, and each example's leave-one-out or held-out coefficients."""
        examples = self.pool.designs[feature_set.name].examples
        training_mask = self.example_masks[feature_set] & (self.pool.folds != fold)
        training, others = np.flatnonzero(training_mask), np.flatnonzero(~training_mask)
        process, leave_one_out = GaussianProcess.fit(
            examples, kernels, targets, self._noise_scales, training, hyperparameters
        )
        held_out = process.predict_coefficients(examples.features[others], examples, kernels[:, others])
        order = np.argsort(np.r_[training, others])
        return process, Coefficients(
            *(np.concatenate(pair)[order] for pair in zip(leave_one_out, held_out, strict=True))
        )

    def _compute_chains(
        self, feature_set: FeatureSet, curves: np.ndarray, peer_indexes: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        financials, columns = self.examples.financials, (self._values["equity"], self._values["enterprise"])
        edge_counts = self.examples.edge_counts
        subjects = build_comps_inputs(feature_set.mask_financials(financials), *columns, edge_counts)
        peers = build_comps_inputs(financials, *columns, edge_counts)[peer_indexes]
        return chain.compute_comps(subjects, curves, peers, weights).chains

    def fit_ensemble(self, feature_set: FeatureSet, fold: int, estimates: FoldEstimates) -> FoldModel:
        """Fit the weights and the interval on the estimates of the examples outside `fold`."""
        mask = self.example_masks[feature_set] & (self.pool.folds != fold)
        risks = compute_risk_features(self.examples.financials, feature_set, self._summary.traits)
        median_log_value = self.pool.quantiles.item(fold, MEDIAN)
        columns = (column[mask].tolist() for column in (estimates.log_values, estimates.chains, risks))
        features = [
            compute_uncertainty_features(values, chain.Chain(*fields), risk_features, median_log_value)
            for values, fields, risk_features in zip(*columns, strict=True)
        ]
        min_weights = MIN_STATEMENT_WEIGHTS if feature_set.has_statements else MIN_WEIGHTS
        ensemble = Ensemble.fit(
            estimates.log_values[mask], self.log_targets[mask], np.array(features), min_weights
        )
        return FoldModel(estimates.process, ensemble, estimates.residuals)


def _compute_positive_quantile(values: np.ndarray, quantile: float, default: float) -> float:
    return float(np.quantile(values[values > 0], quantile)) if (values > 0).any() else default


def _select_training_peers(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each example's [examples, peers] indexes and normalized weights."""
    indexes = select_top_indexes(scores, DEFAULT_PEER_COUNT + 1)
    weights = np.zeros((len(scores), min(indexes.shape[1], DEFAULT_PEER_COUNT)))
    for row, top_scores in zip(weights, np.take_along_axis(scores, indexes, 1), strict=True):
        row_weights = compute_peer_weights(top_scores[np.isfinite(top_scores)].tolist(), DEFAULT_PEER_COUNT)
        row[: len(row_weights)] = np.divide(row_weights, sum(row_weights))
    return indexes[:, : weights.shape[1]], weights
