"""Scores valued companies as peers: by what they do, then by size, business model and date.

No profit, growth, debt or cash figure is read, and the score is continuous in the other figures.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from peerscope_model.graph.dated_edges import COMPETITOR_EDGE_TYPES
from peerscope_model.numeric.jit import compile_kernel, freeze_array
from peerscope_model.numeric.sparse import multiply_to_dense
from peerscope_model.numeric.vectors import normalize_vectors
from peerscope_model.text.similarity import TextFeatures
from peerscope_model.valuation.features import DAYS_PER_YEAR, FeatureSet
from peerscope_model.valuation.financials import estimate_size

DEFAULT_PEER_COUNT = 12
SOFTMAX_TEMPERATURE = 0.25
# A peer's weight falls to 0 as its score approaches that of the best company left out, from this distance.
# The estimate therefore does not jump when one peer replaces another.
TAPER_WIDTH = 0.02

# These weights were fitted to the co-movement of listed companies' daily returns.
VECTOR_WEIGHT, ROOT_TFIDF_WEIGHT = 0.3, 0.55
LABEL_BONUSES = frozendict(industry=0.06, sector=0.1, country=0.02)
VOTE_BONUS = 0.18  # times the share of the company's text neighbors that are in the peer's industry
PARTY_BONUS = 0.45  # times the cosine of the two companies' parties
SIZE_PENALTY = 0.016  # times the squared difference in log size
SIZE_PREFERENCE = 1.0  # the best peer is this much larger, in log size: prices of small companies are noisy
# For each trait from `FIRST_RATIO` on: the penalty per unit of difference, the largest difference, and the
# difference that is assumed if the peer's trait is unknown.
TRAIT_PENALTIES = np.array([0.03, 0.035, 0.006, 0.08, 0.06, 0.04], np.float32)
MAX_DIFFERENCES = np.array([2.0, 2.0, np.inf, np.inf, np.inf, np.inf], np.float32)
DEFAULT_DIFFERENCES = np.array([0.6, 0.6, 3.0, 0.75, 0.75, 0.5], np.float32)
SIZE, REVENUE_SIZE, FIRST_RATIO = range(3)  # rows of `_compute_matching_traits`
FIRST_SIZE_PROXY = 5  # the traits from this index on replace size for a company with no statements

COMPETITOR_BONUS = 0.1
LENDER_MISMATCH_PENALTY = np.float32(0.4)
_MAX_SIZE_DIFFERENCE, _DEFAULT_SIZE_DIFFERENCE = 3.5, 2.0
# A smaller company is matched as if it had this size. Otherwise the smallest companies would be its peers.
_MIN_SIZE_QUANTILE = 0.1


@dataclass(frozen=True, eq=False)
class CompsIndex:
    """Valued companies, in the layout that scoring needs."""

    rows: np.ndarray
    financials: np.ndarray
    traits: np.ndarray  # [traits, companies]
    vectors: np.ndarray  # [companies, dimensions]
    terms: sparse.csr_array  # [vocabulary, companies]

    @classmethod
    def from_financials(
        cls,
        rows: np.ndarray,
        financials: np.ndarray,
        text_features: TextFeatures,
        edge_counts: np.ndarray | float = math.nan,
    ) -> Self:
        """Build an index. `edge_counts` is NaN if unknown."""
        traits = _compute_matching_traits(financials, edge_counts)
        return cls(rows, financials, traits, np.asarray(text_features.vectors), text_features.terms.T.tocsr())

    @cached_property
    def labels(self) -> np.ndarray:
        """[labels, companies]: `LABEL_BONUSES`, whether it is a lender, and whether it has figures."""
        columns = [self.financials[name] for name in (*LABEL_BONUSES, "lender")]
        return np.array([*columns, estimate_size(self.financials) > 0], np.uint32)

    @cached_property
    def trait_references(self) -> np.ndarray:
        """A low quantile of each size, the median of each size proxy, and NaN for the other traits."""
        references = np.full(len(self.traits), np.nan, np.float32)
        for index in (SIZE, REVENUE_SIZE, *range(FIRST_SIZE_PROXY, len(self.traits))):
            if len(known := self.traits[index][~np.isnan(self.traits[index])]):
                references[index] = np.quantile(known, _MIN_SIZE_QUANTILE if index < FIRST_RATIO else 0.5)
        return references

    @cached_property
    def _row_order(self) -> np.ndarray:
        return np.argsort(self.rows)

    def find_indexes(self, rows: np.ndarray) -> np.ndarray:
        """Return each catalog row's index in `self.rows`, or -1."""
        indexes = self._row_order.take(self.rows.searchsorted(rows, sorter=self._row_order), mode="clip")
        return np.where(self.rows[indexes] == rows, indexes, -1)

    def compute_cosines(self, queries: TextFeatures, query_range: range | None = None) -> np.ndarray:
        """Return [2, queries, companies] cosines: of the dense vectors, then of the TF-IDF terms.

        `query_range` selects rows of `queries`; the default is all.
        """
        vectors = queries.vectors
        if query_range:
            vectors = normalize_vectors(vectors[query_range.start : query_range.stop])
        cosines = np.empty((2, len(vectors), len(self.rows)), np.float32)
        np.matmul(vectors, self.vectors.T, out=cosines[0])
        cosines[1] = multiply_to_dense(queries.terms, self.terms, query_range)
        return cosines


def _compute_matching_traits(financials: np.ndarray, edge_counts: np.ndarray | float) -> np.ndarray:
    """Return [traits, companies]: two sizes, two ratios to revenue, the date, and three size proxies."""
    names = ("revenue", "book_value", "total_assets", "funding_total", "employees")
    amounts = np.maximum([financials[name] for name in names], 0)
    log_revenue, _, log_assets, log_funding, log_employees = np.log1p(amounts)
    traits = np.empty((FIRST_RATIO + len(TRAIT_PENALTIES), len(financials)), np.float32)
    traits[SIZE] = np.log1p(np.fmax(amounts[:3].T, 0) @ (1, 0.3, 0.05))
    traits[SIZE, np.isnan(amounts[1:3]).all(axis=0)] = np.nan
    traits[1:4] = log_revenue, log_assets - log_revenue, log_employees - log_revenue
    traits[4:7] = financials["day"] / DAYS_PER_YEAR, log_funding, log_employees
    traits[7] = np.log1p(edge_counts)
    return traits


def score_businesses(
    financials: np.ndarray, votes: np.ndarray, index: CompsIndex, cosines: np.ndarray
) -> np.ndarray:
    """Return [queries, companies of `index`] scores of how alike the businesses are."""
    labels = [financials["industry"], financials["sector"], financials["country"], *votes["industries"].T]
    bonuses = np.empty((len(labels), len(financials)), np.float32)
    bonuses[:3], bonuses[3:] = np.array([*LABEL_BONUSES.values()])[:, None], VOTE_BONUS * votes["shares"].T
    # The vote replaces a missing industry and sector.
    bonuses[3:] *= 1 + (labels[0] == 0)
    scores = np.empty(cosines.shape[1:], np.float32)
    _score_text_and_labels(scores, cosines, np.array(labels, np.uint32), bonuses, index.labels)
    return scores


@compile_kernel
def _score_text_and_labels(
    scores: np.ndarray, cosines: np.ndarray, labels: np.ndarray, bonuses: np.ndarray, peer_labels: np.ndarray
) -> None:
    for query in range(len(scores)):
        for peer in range(scores.shape[1]):
            root_cosine = np.sqrt(max(cosines[1, query, peer], np.float32(0)))
            scores[query, peer] = VECTOR_WEIGHT * cosines[0, query, peer] + ROOT_TFIDF_WEIGHT * root_cosine
        for field in range(len(labels)):
            label, bonus = labels[field, query], bonuses[field, query]
            field_labels = peer_labels[field if field < 3 else 0]
            for peer in range(scores.shape[1] if label else 0):
                scores[query, peer] += bonus * np.float32(field_labels[peer] == label)


def add_trait_scores(
    scores: np.ndarray,
    financials: np.ndarray,
    edge_counts: np.ndarray | float,
    feature_set: FeatureSet,
    index: CompsIndex,
    references: np.ndarray,
) -> None:
    """Subtract the penalties for unlike figures from `scores`. `references` are the pool's."""
    traits = _compute_matching_traits(feature_set.mask_financials(financials), edge_counts)
    peer_traits, lender_mask = freeze_array(index.traits, np.float32), financials["lender"].copy()
    _subtract_penalties(
        scores, traits, lender_mask, feature_set.has_statements, peer_traits, index.labels, references
    )


def add_competitor_scores(scores: np.ndarray, edges: np.ndarray, index: CompsIndex) -> None:
    competitor_mask = edges["edge_type"] < len(COMPETITOR_EDGE_TYPES)
    if np.count_nonzero(competitor_mask):
        columns = index.find_indexes(edges["node"][competitor_mask])
        queries = edges["company_index"][competitor_mask]
        scores[queries[columns >= 0], columns[columns >= 0]] += COMPETITOR_BONUS


@compile_kernel
def _subtract_penalties(
    scores: np.ndarray,
    query_traits: np.ndarray,
    lender_mask: np.ndarray,
    has_statements: bool,
    peer_traits: np.ndarray,
    peer_labels: np.ndarray,
    references: np.ndarray,
) -> None:
    for query in range(len(scores)):
        query_scores = scores[query]
        for peer in range(len(query_scores) if has_statements else 0):
            query_scores[peer] -= LENDER_MISMATCH_PENALTY * (peer_labels[-2, peer] != lender_mask[query])
            query_scores[peer] -= np.float32(peer_labels[-1, peer] == 0)  # it has no multiples
            has_sizes = not math.isnan(query_traits[SIZE, query] + peer_traits[SIZE, peer])
            trait = SIZE if has_sizes else REVENUE_SIZE
            size = query_traits[trait, query]
            if not math.isnan(size):
                size = references[trait] if size < references[trait] else size
                gap = abs(peer_traits[trait, peer] - size - SIZE_PREFERENCE)
                gap = _DEFAULT_SIZE_DIFFERENCE if math.isnan(gap) else min(gap, _MAX_SIZE_DIFFERENCE)
                query_scores[peer] -= SIZE_PENALTY * gap * gap
        for trait in range(FIRST_RATIO, FIRST_SIZE_PROXY if has_statements else len(peer_traits)):
            value, penalty = query_traits[trait, query], TRAIT_PENALTIES[trait - FIRST_RATIO]
            limit, default = MAX_DIFFERENCES[trait - FIRST_RATIO], DEFAULT_DIFFERENCES[trait - FIRST_RATIO]
            if not math.isnan(references[trait]):
                # A peer of unknown size is probably near the median, so it matches an extreme query poorly.
                default += abs(value - references[trait])
            for peer in range(0 if math.isnan(value) else len(query_scores)):
                difference = abs(value - peer_traits[trait, peer])
                query_scores[peer] -= penalty * (
                    default if math.isnan(difference) else min(difference, limit)
                )


def select_top_indexes(scores: np.ndarray, limit: int) -> np.ndarray:
    """Return the columns of each row's `limit` highest scores, highest first."""
    if scores.shape[1] <= 4 * limit or scores.size <= 256:
        return (-scores).argsort(axis=1, kind="stable")[:, :limit]
    columns = np.sort(np.argpartition(-scores, limit - 1, axis=1)[:, :limit], axis=1)
    rows = np.arange(len(scores))[:, None]
    return columns[rows, select_top_indexes(scores[rows, columns], limit)]


def compute_peer_weights(scores: list[float], peer_count: int) -> list[float]:
    """Return unnormalized weights for the first `peer_count` of the descending, finite `scores`."""
    cutoff = scores[peer_count] if len(scores) > peer_count else -math.inf
    # The constant keeps the weights equal if all scores are.
    return [
        math.exp(score / SOFTMAX_TEMPERATURE) * min((score - cutoff) / TAPER_WIDTH + 1e-4, 1)
        for score in scores[:peer_count]
    ]
