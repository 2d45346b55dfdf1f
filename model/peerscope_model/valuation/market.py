"""Features learned from all companies, valued or not. None of them depends on a recorded value.

`TextRegressor` predicts size, age and margins from text. Few companies have a value but many have a
headcount or funding, so it has far more training data than the valuation models. `MarketFeatures`
averages those traits over a company's graph neighbors: its related companies, and the other companies of
its people and investors.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from peerscope_model.graph.dated_edges import NODE_KINDS, DatedEdges
from peerscope_model.text.similarity import TextFeatures
from peerscope_model.valuation.features import UNDATED_TEXT_TARGETS, ModelInputs

# The built-in `map`, or `Executor.map`.
type MapFunction = Callable[[Callable[[np.ndarray], np.ndarray], Iterable[np.ndarray]], Iterator[np.ndarray]]

TEXT_FOLD_COUNT = 4
MAX_TEXT_EXAMPLES = 100_000
MAX_TERM_COUNT = 30_000
MIN_TARGET_EXAMPLES = 60
RIDGE_PENALTY = 3.0
CONJUGATE_GRADIENT_STEPS = 12
PRINCIPAL_AXIS_COUNT = 12
# Single terms ("founded", "subsidiary", "NASDAQ") predict size better than the dense vector does.
VECTOR_WEIGHT = 0.25
MAX_PORTFOLIO_SIZE = 64  # a party with more companies is represented by an evenly spaced sample


@dataclass(frozen=True)
class TextRegressor:
    """Cross-fitted ridge regressions from text features to standardized targets."""

    term_columns: np.ndarray  # vocabulary term -> index into `term_weights`; 0 for an unused term
    target_columns: np.ndarray  # the targets that had enough examples
    vector_weights: np.ndarray  # [folds, dimensions, targets]
    term_weights: np.ndarray  # [folds, terms, targets]
    principal_axes: np.ndarray  # of the text vectors

    @classmethod
    def fit(
        cls,
        text_features: TextFeatures,
        targets: np.ndarray,
        checksums: np.ndarray,
        map_function: MapFunction,
    ) -> Self:
        """Fit one model per fold, without that fold. `checksums` assigns companies to folds.

        Predictions for training companies are therefore no more accurate than those for new companies.
        """
        vectors = np.asarray(text_features.vectors, np.float32)
        term_columns = _rank_frequent_terms(text_features.terms)
        terms = _remap_terms(text_features.terms, term_columns, term_columns.max(initial=0) + 1).copy()
        terms.eliminate_zeros()

        target_columns = np.flatnonzero(np.isfinite(targets).sum(axis=0) >= MIN_TARGET_EXAMPLES)
        target_columns = target_columns[np.nanstd(targets[:, target_columns], axis=0) > 1e-6]
        targets = targets[:, target_columns]
        known_mask = np.isfinite(targets)
        z_scores = np.where(known_mask, _standardize_columns(targets), 0).astype(np.float32)
        training_mask = np.hstack(
            [known_mask & (checksums % TEXT_FOLD_COUNT != fold)[:, None] for fold in range(TEXT_FOLD_COUNT)]
        )

        # Two tasks, each of which solves half of the folds.
        scaled_vectors, task_targets = VECTOR_WEIGHT * vectors, np.tile(z_scores, TEXT_FOLD_COUNT // 2)
        solutions = map_function(
            lambda task_mask: _solve_ridge(scaled_vectors, terms, task_targets, task_mask),
            np.hsplit(training_mask, 2),
        )
        weights = np.hstack(list(solutions))
        weights = weights.reshape(len(weights), TEXT_FOLD_COUNT, len(target_columns)).transpose(1, 0, 2)
        vector_weights, term_weights = np.split(weights, [vectors.shape[1]], axis=1)
        axes = np.linalg.eigh(vectors.T @ vectors)[1][:, ::-1][:, :PRINCIPAL_AXIS_COUNT]
        return cls(term_columns, target_columns, VECTOR_WEIGHT * vector_weights, term_weights.copy(), axes)

    def predict_targets(self, text_features: TextFeatures, checksums: np.ndarray) -> np.ndarray:
        """Return [companies, targets] z-scores, each company's from the model of its own fold."""
        folds = (checksums % TEXT_FOLD_COUNT).astype(np.int32)
        _, term_count, target_count = self.term_weights.shape
        column_count = TEXT_FOLD_COUNT * term_count
        fold_offsets = (folds * term_count).repeat(np.diff(text_features.terms.indptr))
        terms = _remap_terms(text_features.terms, self.term_columns, column_count, fold_offsets)
        vector_part = (text_features.vectors @ self.vector_weights)[folds, np.arange(len(folds))]
        term_part = terms @ self.term_weights.reshape(column_count, target_count)
        return (vector_part + term_part).astype(np.float32)

    def impute_traits(self, traits: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """Return z-scores of the fitted `traits` (the first targets), with `predictions` where unknown."""
        z_scores = _standardize_columns(traits[:, self.target_columns[self.target_columns < traits.shape[1]]])
        return np.where(np.isfinite(z_scores), z_scores, predictions[:, : z_scores.shape[1]])

    def project_vectors(self, text_features: TextFeatures) -> np.ndarray:
        return text_features.vectors @ self.principal_axes


def _standardize_columns(values: np.ndarray) -> np.ndarray:
    return ((values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0)).clip(-4, 4)


def _rank_frequent_terms(terms: sparse.csr_array) -> np.ndarray:
    """Return each term's frequency rank, starting at 1, or 0 if the term is too rare to use."""
    counts = np.bincount(terms.indices, minlength=terms.shape[1])
    frequent_terms = np.argsort(-counts, kind="stable")[: min(MAX_TERM_COUNT, np.count_nonzero(counts > 2))]
    ranks = np.zeros(terms.shape[1], np.int32)
    ranks[frequent_terms] = np.arange(1, len(frequent_terms) + 1)
    return ranks


def _remap_terms(
    terms: sparse.csr_array, term_columns: np.ndarray, column_count: int, offsets: np.ndarray | int = 0
) -> sparse.csr_array:
    columns = term_columns[terms.indices]
    return sparse.csr_array(
        (terms.data * (columns > 0), columns + offsets, terms.indptr), (terms.shape[0], column_count)
    )


def _solve_ridge(
    vectors: np.ndarray, terms: sparse.csr_array, targets: np.ndarray, training_mask: np.ndarray
) -> np.ndarray:
    """Solve one ridge regression per target column, on its masked rows, by batched conjugate gradients."""
    dimension_count = vectors.shape[1]

    def multiply_transposed(values: np.ndarray) -> np.ndarray:
        return np.vstack([vectors.T @ values, terms.T @ values])

    residual = multiply_transposed(targets * training_mask)
    weights, direction, squared_norm = np.zeros_like(residual), residual.copy(), (residual**2).sum(axis=0)
    for _ in range(CONJUGATE_GRADIENT_STEPS):
        predictions = vectors @ direction[:dimension_count] + terms @ direction[dimension_count:]
        product = multiply_transposed(predictions * training_mask) + RIDGE_PENALTY * direction
        step_size = squared_norm / ((direction * product).sum(axis=0) + 1e-20)
        weights += step_size * direction
        residual -= step_size * product
        squared_norm, previous_squared_norm = (residual**2).sum(axis=0), squared_norm
        direction = residual + squared_norm / (previous_squared_norm + 1e-20) * direction
    return weights


class BlockedRows(NamedTuple):
    """The companies that must not be used as graph neighbors."""

    query_canonical_rows: np.ndarray  # each query company's own canonical row, or -1
    rows: np.ndarray = np.zeros(0, np.int32)  # blocked for every query company


@dataclass(frozen=True)
class MarketFeatures:
    """The dated graph, and the traits of every company in the snapshot."""

    graph: DatedEdges
    text_regressor: TextRegressor
    canonical_rows: np.ndarray  # each company's canonical row
    traits: np.ndarray  # [companies, traits]: z-scores, predicted from text where unknown

    def build_inputs(
        self,
        financials: np.ndarray,
        text_features: TextFeatures,
        text_predictions: np.ndarray,
        edges: np.ndarray,
        blocked: BlockedRows,
    ) -> ModelInputs:
        """Add neighbor traits to a batch. `edges` must precede each company's `day`."""
        company_count, company_indexes, cutoff_days = (
            len(financials),
            edges["company_index"],
            financials["day"].copy(),
        )
        traits, has_traits = self.aggregate_traits(edges["node"], company_indexes, cutoff_days, blocked)
        # Investors select companies differently from people and competitors, so they are averaged apart.
        groups = 2 * company_indexes + (edges["kind"] == NODE_KINDS.index("investor"))
        means, _ = _compute_shrunk_means(traits, groups, has_traits, 2 * company_count)
        neighbor_traits = means.reshape(company_count, -1)
        return ModelInputs(financials, text_features, text_predictions, edges, cutoff_days, neighbor_traits)

    def mask_dated_inputs(self, inputs: ModelInputs) -> ModelInputs:
        """Return `inputs` with NaN for whatever was learned from the latest statements and links."""
        factors = np.where(np.isin(self.text_regressor.target_columns, UNDATED_TEXT_TARGETS), 1, np.nan)
        return replace(
            inputs,
            text_predictions=inputs.text_predictions * factors,
            neighbor_traits=inputs.neighbor_traits * np.tile(factors[: self.traits.shape[1]], 2),
        )

    def aggregate_traits(
        self, nodes: np.ndarray, company_indexes: np.ndarray, cutoff_days: np.ndarray, blocked: BlockedRows
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each node's traits, and a mask of the nodes that have any.

        A party's traits are the mean over its companies, before the cutoff of its query company.
        """
        graph = self.graph
        is_company = (nodes >= 0) & (nodes < graph.company_count)
        degrees = graph.count_edges(np.where(is_company, -1, nodes), cutoff_days[company_indexes])
        sample_sizes = np.minimum(degrees, MAX_PORTFOLIO_SIZE)
        # One entry per sampled company: its party's index in `nodes`, and its rank in that party's sample.
        parties = np.repeat(np.arange(len(nodes)), sample_sizes)
        ranks = np.arange(len(parties)) - (np.cumsum(sample_sizes) - sample_sizes)[parties]
        edge_indexes = graph.offsets[nodes[parties]] + ranks * degrees[parties] // sample_sizes[parties]
        rows = graph.neighbors[edge_indexes]
        allowed_mask = self.canonical_rows[rows] != blocked.query_canonical_rows[company_indexes[parties]]
        if len(blocked.rows):
            allowed_mask &= ~np.isin(rows, blocked.rows)
        traits, has_traits = _compute_shrunk_means(self.traits[rows], parties, allowed_mask, len(nodes))
        traits[is_company] = self.traits[nodes[is_company]]
        return traits, has_traits | is_company


def _compute_shrunk_means(
    values: np.ndarray, groups: np.ndarray, keep_mask: np.ndarray, group_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return group means shrunk toward 0 by one pseudo-observation, and a mask of the non-empty groups."""
    counts = np.bincount(groups, keep_mask, group_count)
    weights = (keep_mask / (counts[groups] + 1)).astype(np.float32)
    pooling = sparse.csc_array((weights, groups, np.arange(len(groups) + 1)), (group_count, len(groups)))
    return pooling @ values.astype(np.float32), counts > 0
