"""Calibrates each head's logits to a probability with a defined meaning.

Similarity: the share of true peers among pairs with this score, in a population of one true peer per
`compute_negative_ratio` random companies. Competition: the probability that a retrieved candidate is a
competitor that the data does not record.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from peerscope_model.ranking.scorer import (
    PRIOR_COMPETITION_CALIBRATION,
    PRIOR_POPULARITY_WEIGHTS,
    PRIOR_SIMILARITY_CALIBRATION,
    PRIOR_SIMILARITY_WEIGHTS,
    Scorer,
    ScorerHead,
)
from peerscope_model.ranking.signals import SIGNAL_NAMES, compute_signals
from peerscope_model.retrieval.candidates import retrieve_candidates
from peerscope_model.retrieval.index import SearchIndex
from peerscope_model.retrieval.query import Query
from peerscope_model.training.examples import (
    ANY_SECTOR_NEGATIVES,
    HARD_NEGATIVES,
    POSITIVE_COUNT,
    POSITIVES,
    TrainingExamples,
)
from peerscope_model.training.scorer import build_prior_weights

# On links that are pure noise the fitted slope can be negative, which would reverse the ranking.
MIN_SLOPE = 0.05
SAMPLE_QUERY_COUNT = 100
RANDOM_PAIRS_PER_QUERY = 200
EXPECTED_COMPETITOR_COUNT = 3
# The mean of 1 − score for a true peer. Under calibration, the scores of its random pairs have the same sum.
EXPECTED_PEER_SCORE_GAP = 0.5
# These signals are noise below the first number of companies, and have their full weight from the second.
CORPUS_SIGNALS = (
    "topics cosine",
    "graph cosine",
    "expansion common neighbors",
    "expansion density of candidate",
)
RELIABLE_CORPUS_SIZES = (50, 500)


def compute_negative_ratio(company_count: int) -> float:
    """Return the random companies per true peer: 100, or fewer in a small dataset, where many are peers."""
    return float(np.clip(company_count / 100, 10, 100))


@dataclass(frozen=True)
class CalibrationSet:
    """Labeled pairs, weighted to represent the population that a score refers to."""

    signals: np.ndarray
    is_peer: np.ndarray
    weights: np.ndarray

    @classmethod
    def for_similarity(cls, examples: TrainingExamples, company_count: int) -> Self:
        positive_count = examples.valid_mask[:, POSITIVES].sum()
        negative_count = examples.valid_mask[:, ANY_SECTOR_NEGATIVES].sum()
        weights = np.zeros(examples.valid_mask.shape)
        weights[:, POSITIVES] = 1
        weights[:, ANY_SECTOR_NEGATIVES] = (
            compute_negative_ratio(company_count) * positive_count / negative_count
        )
        return cls._from_weights(examples, weights)

    @classmethod
    def for_competition(cls, examples: TrainingExamples) -> Self:
        weights = np.zeros(examples.valid_mask.shape)
        weights[:, POSITIVES] = examples.retrieved_mask
        weights[:, HARD_NEGATIVES] = 1 / examples.sampling_rates[:, None]
        return cls._from_weights(examples, weights)

    @classmethod
    def _from_weights(cls, examples: TrainingExamples, weights: np.ndarray) -> Self:
        keep_mask = (weights * examples.valid_mask) > 0
        return cls(examples.signals[keep_mask], np.nonzero(keep_mask)[1] < POSITIVE_COUNT, weights[keep_mask])

    def calibrate_head(self, head: ScorerHead) -> ScorerHead:
        """Return `head` with Platt scaling, or unchanged if this set has only one class."""
        if len(np.unique(self.is_peer)) < 2:
            return head
        logits = head.compute_logits(self.signals.T)
        regression = LogisticRegression().fit(logits[:, None], self.is_peer, self.weights)
        slope, intercept = max(regression.coef_[0, 0], MIN_SLOPE), regression.intercept_[0]
        return replace(head, calibration=np.array([slope, intercept]))


def _fit_intercept(
    head: ScorerHead,
    signals: np.ndarray,
    expected_peer_count: float,
    default_calibration: tuple[float, float],
) -> ScorerHead:
    """Set the intercept so that the scores of `signals` sum to `expected_peer_count`, within fixed bounds."""
    slope, default_intercept = default_calibration
    logits, low, high = slope * head.compute_logits(signals.T), default_intercept - 6, default_intercept + 2

    def compute_excess(intercept: float) -> float:
        return float(expit(logits + intercept).sum() - expected_peer_count)

    if compute_excess(low) >= 0:
        intercept = low
    elif compute_excess(high) <= 0:
        intercept = high
    else:
        intercept = brentq(compute_excess, low, high)
    return replace(head, calibration=np.array([slope, intercept]))


def compute_corpus_reliability(company_count: int) -> float:
    """Return 0 if there are too few companies to learn topics and neighbors from, rising to 1."""
    return float(np.interp(np.log(company_count), np.log(RELIABLE_CORPUS_SIZES), [0, 1]))


def _shrink_corpus_weights(weights: np.ndarray, reliability: float) -> np.ndarray:
    """Scale the weights of signals learned from the dataset's text, and move the rest to the text model."""
    weights = weights.copy()
    for name in CORPUS_SIGNALS:
        index = SIGNAL_NAMES.index(name)
        if name.endswith("cosine"):
            weights[SIGNAL_NAMES.index("text business cosine")] += (1 - reliability) * weights[index]
        weights[index] *= reliability
    return weights


def build_prior_scorer(index: SearchIndex, rng: np.random.Generator) -> Scorer:
    """Return the scorer for data with too few links. Its intercepts are fitted to assumed peer rates."""
    company_count = len(index.features)
    candidate_signals, random_signals = [], []
    for row in rng.permutation(company_count)[:SAMPLE_QUERY_COUNT].tolist():
        query = Query(index, index.features, row, row)
        random_rows = rng.integers(company_count, size=RANDOM_PAIRS_PER_QUERY)
        candidates = retrieve_candidates(query, 1.0, index.unfiltered_mask)
        rows = np.concatenate([candidates, random_rows[random_rows != row]])
        signals = compute_signals(query, index.arrays, rows).T
        candidate_signals.append(signals[: len(candidates)])
        random_signals.append(signals[len(candidates) :])

    random_pairs = np.concatenate(random_signals)
    reliability = compute_corpus_reliability(company_count)
    weights = _shrink_corpus_weights(build_prior_weights(SIGNAL_NAMES, PRIOR_SIMILARITY_WEIGHTS), reliability)
    similarity = _fit_intercept(
        ScorerHead.from_linear_weights(weights),
        random_pairs,
        EXPECTED_PEER_SCORE_GAP * len(random_pairs) / compute_negative_ratio(company_count),
        PRIOR_SIMILARITY_CALIBRATION,
    )
    competition_weights = weights + build_prior_weights(SIGNAL_NAMES, PRIOR_POPULARITY_WEIGHTS)
    competition = _fit_intercept(
        ScorerHead.from_linear_weights(competition_weights).with_prior_network(reliability),
        np.concatenate(candidate_signals),
        EXPECTED_COMPETITOR_COUNT * len(candidate_signals),
        PRIOR_COMPETITION_CALIBRATION,
    )
    return Scorer(similarity, competition, is_learned=False)
