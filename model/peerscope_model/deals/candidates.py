"""Retrieves the candidates that the deal model scores: a pool by prior, then a shortlist by topic."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from peerscope_model.deals.companies import PROFILE
from peerscope_model.deals.features import DealMarket
from peerscope_model.numeric.vectors import normalize_vectors

POOL_SIZE = 11_000  # Above the largest `k`, because some are duplicates or the target itself.
TARGET_POOL_SIZE = 100_000
SHORTLIST_SIZE = 300


def compute_buyer_priors(profiles: np.ndarray) -> np.ndarray:
    """Return a rough log likelihood that each company acquires any other, from its size and prominence."""
    weights = {"employees": 0.1, "size": 0.1, "people": 0.45, "competitors": 0.25, "acquired": -2.0}
    values = profiles[:, [PROFILE[name] for name in weights]]
    # `fmax` also replaces an unknown value. A company's size is at least a million dollars.
    lower_bounds = np.array([0, np.log(1e6), 0, 0, 0], np.float32)
    return np.fmax(values, lower_bounds) @ np.fromiter(weights.values(), np.float32)


def select_largest_indexes(values: np.ndarray, limit: int) -> np.ndarray:
    """Return the sorted indexes of the `limit` largest `values`."""
    if len(values) <= limit:
        return np.arange(len(values))
    return np.sort(np.argpartition(values, -limit)[-limit:])


@dataclass(frozen=True, eq=False)
class BuyerPool:
    """The companies that are compared with every target."""

    rows: np.ndarray  # sorted
    priors: np.ndarray
    deal_targets: np.ndarray  # the companies that the pool's members acquired
    deal_positions: np.ndarray  # the index of each one's buyer in `rows`

    @classmethod
    def from_priors(
        cls, market: DealMarket, priors: np.ndarray, allowed_mask: np.ndarray, changed_rows: np.ndarray
    ) -> Self:
        """Select every earlier buyer and changed company in `allowed_mask`, and the highest `priors`."""
        deals = market.acquisitions
        priors = priors + np.log1p(2 * np.bincount(deals.buyers, np.exp2(-market.deal_ages / 3), len(priors)))
        priors[market.acquired_rows] -= 2
        required_mask = np.zeros(len(priors), bool)
        required_mask[deals.buyers] = required_mask[changed_rows] = True
        rows = np.flatnonzero(allowed_mask)
        size = max(POOL_SIZE, int(required_mask[rows].sum()))
        rows = rows[select_largest_indexes(priors[rows] + 1000 * required_mask[rows], size)]
        deals = deals.select_deals(allowed_mask[deals.buyers])
        return cls(
            rows.astype(np.int32),
            priors[rows].astype(np.float32),
            deals.targets,
            rows.searchsorted(deals.buyers),
        )

    def compute_scores(self, market: DealMarket, target: int) -> np.ndarray:
        """Return a cheap score of each of `rows` as the buyer of `target`."""
        companies, targets = market.companies, np.array([target])
        vector = companies.take_topic_vectors(targets)
        cosines = companies.compute_topic_cosines(self.deal_targets, vector)[:, 0].clip(0) * (
            self.deal_targets != target
        )
        deal_similarity = np.bincount(self.deal_positions, cosines * cosines, len(self.rows)).astype(
            np.float32
        )
        scores = self.priors + 8 * companies.compute_topic_cosines(self.rows, vector)[:, 0]
        scores += 0.5 * np.log1p(10 * deal_similarity)
        investors = market.investments.buyers[market.investments.targets == target]
        _raise_scores(scores, self.rows, np.append(companies.list_competitors(targets)[0], investors))
        return scores


def compute_target_scores(market: DealMarket, buyer: int, rows: np.ndarray) -> np.ndarray:
    """Return a cheap score of each of the sorted `rows` as a target of `buyer`."""
    companies, buyers = market.companies, np.array([buyer])
    indexes, _ = market.acquisitions.find_indexes(buyers)
    deal_vectors = companies.take_topic_vectors(market.acquisitions.targets[indexes])
    deal_mean = np.exp2(-market.deal_ages[indexes] / 3) @ deal_vectors
    vectors = np.stack([companies.take_topic_vectors(buyers)[0], normalize_vectors(deal_mean)])
    scores = 8 * companies.compute_topic_cosines(rows, vectors).max(axis=1)
    stakes = market.investments.targets[market.investments.find_indexes(buyers)[0]]
    _raise_scores(scores, rows, np.append(companies.list_competitors(buyers)[0], stakes))
    return scores


def _raise_scores(scores: np.ndarray, sorted_rows: np.ndarray, linked_rows: np.ndarray) -> None:
    if len(sorted_rows):
        positions = sorted_rows.searchsorted(linked_rows).clip(max=len(sorted_rows) - 1)
        scores[positions[sorted_rows[positions] == linked_rows]] += 3
