"""Summarizes the valued companies whose text is most like a company's. It reads no value, and none of the
company's own figures, so the summary is the same for any amounts in a request.
"""

from typing import NamedTuple

import numpy as np

from peerscope_model.valuation.curve import EARNINGS, FIGURE_COUNT, REVENUE, extract_figures
from peerscope_model.valuation.financials import CATEGORY_FIELDS, SIZE_MULTIPLES

# Softmax temperatures, in units of text similarity.
TRAIT_TEMPERATURE = 0.07
VOTE_TEMPERATURE = 0.025
LABEL_BONUSES = frozendict(industry=0.1, sector=0.03, lender=0.3)
VOTED_INDUSTRY_COUNT = 2
# The traits start with each figure as a fraction of size.
GROWTH, LOSS_SHARE, LOG_SIZE, PRE_REVENUE_SHARE = range(FIGURE_COUNT, FIGURE_COUNT + 4)

VOTES_DTYPE = np.dtype([("industries", "u4", VOTED_INDUSTRY_COUNT), ("shares", "f4", VOTED_INDUSTRY_COUNT)])


class NeighborSummary(NamedTuple):
    traits: np.ndarray  # [companies, traits]: similarity-weighted means; NaN if no example has the trait
    votes: np.ndarray  # `VOTES_DTYPE`: the most frequent industries
    # By label: the companies whose label no example has, and their chance of sharing each example's.
    likely_matches: dict[str, tuple[np.ndarray, np.ndarray]]


class NeighborIndex:
    """The traits and labels of a pool's training examples."""

    def __init__(self, financials: np.ndarray) -> None:
        self._financials, figures = financials, extract_figures(financials)
        sizes = np.fmax(figures, 0) @ SIZE_MULTIPLES
        sizes[sizes <= 0] = np.nan
        revenue, earnings = figures[:, REVENUE], figures[:, EARNINGS]
        traits = np.column_stack(
            [
                figures.clip(0) / sizes[:, None],
                financials["revenue_growth"].clip(-0.3, 0.3),
                np.where(np.isnan(earnings), np.nan, earnings <= 0),
                np.log(sizes),
                np.where(np.isnan(revenue), np.nan, (revenue <= 0) | (revenue < -earnings)),
            ]
        )
        self._sums_and_counts = np.hstack([np.nan_to_num(traits), np.isfinite(traits)], dtype=np.float32)
        self._labels: dict[str, tuple[np.ndarray, np.ndarray]] = {
            name: np.unique(financials[name], return_inverse=True) for name in CATEGORY_FIELDS
        }

    def summarize_neighbors(self, financials: np.ndarray, similarities: np.ndarray) -> NeighborSummary:
        """`similarities` is [companies, examples], with -inf for each example that must not be used."""
        weights = _compute_softmax(similarities, VOTE_TEMPERATURE)
        votes, codes = np.zeros(len(financials), VOTES_DTYPE), self._labels["industry"][0]
        shares = self._count_votes("industry", weights) * (codes > 0)
        top = np.argsort(-shares, axis=1, kind="stable").take(
            range(VOTED_INDUSTRY_COUNT), axis=1, mode="clip"
        )
        votes["industries"], votes["shares"] = codes[top], np.take_along_axis(shares, top, axis=1)

        likely_matches = {}
        for name, (codes, label_indexes) in self._labels.items():
            # If some examples have no label, a missing one is informative and counts as known.
            unknown_mask = codes.take(codes.searchsorted(financials[name]), mode="clip") != financials[name]
            if unknown_mask.any():
                shares = self._count_votes(name, weights[unknown_mask]) * (codes > 0)
                likely_matches[name] = unknown_mask, shares[:, label_indexes]

        if not self._sums_and_counts.any():
            return NeighborSummary(
                np.full((len(financials), PRE_REVENUE_SHARE + 1), np.nan), votes, likely_matches
            )
        scores = similarities.copy()
        for name, bonus in LABEL_BONUSES.items():
            scores += np.float32(bonus) * (financials[name][:, None] == self._financials[name])
            if name in likely_matches:
                scores[likely_matches[name][0]] += bonus * likely_matches[name][1]
        sums, counts = np.hsplit(_compute_softmax(scores, TRAIT_TEMPERATURE) @ self._sums_and_counts, 2)
        return NeighborSummary(
            sums / np.where(counts > 0, counts, np.nan).astype(float), votes, likely_matches
        )

    def _count_votes(self, name: str, weights: np.ndarray) -> np.ndarray:
        """Return the [companies, labels] sums of `weights`."""
        codes, label_indexes = self._labels[name]
        bins = np.arange(len(weights))[:, None] * len(codes) + label_indexes
        return np.bincount(bins.ravel(), weights.ravel()).reshape(len(weights), len(codes))


def _compute_softmax(scores: np.ndarray, temperature: float) -> np.ndarray:
    """Return row-wise weights. They are all 0 in a row whose scores are all -inf."""
    weights = np.exp((scores - scores.max(axis=1, keepdims=True, initial=-1)) / np.float32(temperature))
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-30)
