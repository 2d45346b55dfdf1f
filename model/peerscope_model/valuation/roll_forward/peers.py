"""Selects the peers whose change in value is applied, by business and by past co-movement."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from peerscope_model.data.records import CompanyFields
from peerscope_model.text.similarity import TextFeatures
from peerscope_model.valuation.roll_forward.features import SIZE
from peerscope_model.valuation.roll_forward.period import Period

PEER_COUNT = 30
# Fitted to listed US companies' yearly changes. The root of the TF-IDF cosine has weight 1.
VECTOR_WEIGHT, CORRELATION_WEIGHT, SQUARED_CORRELATION_WEIGHT = 0.15, 0.1, 0.5
LABEL_BONUSES = frozendict(industry=0.1, sector=0.05)
SIZE_PENALTY = 0.015  # per unit of log value
SOFTMAX_TEMPERATURE = 0.14
MARKET_SCORE = 0.54  # a peer with this score weighs as much as the whole market
MAX_SCORE = 1.1


@dataclass(frozen=True)
class PeerScorer:
    """Its arrays are aligned with `MarketSeries.rows`."""

    text_features: TextFeatures
    labels: pl.DataFrame

    def compute_weights(
        self, period: Period, text_features: TextFeatures, fields: CompanyFields, own_index: int | None
    ) -> np.ndarray:
        """Return each company's weight as a peer, relative to that of the market."""
        term_cosines = self.text_features.terms @ text_features.terms.toarray()[0]
        scores = np.sqrt(term_cosines.clip(0), dtype=float)
        scores += VECTOR_WEIGHT * (self.text_features.vectors @ text_features.vectors[0])
        for name, bonus in LABEL_BONUSES.items():
            if label := fields.get(name):
                scores += bonus * self.labels[name].eq_missing(label).to_numpy()
        if own_index is not None:
            correlations = period.return_vectors @ period.return_vectors[own_index]
            scores += correlations * (CORRELATION_WEIGHT + SQUARED_CORRELATION_WEIGHT * correlations.clip(0))
            sizes = period.measures[:, SIZE]
            scores -= SIZE_PENALTY * np.nan_to_num(np.abs(sizes - sizes[own_index]), nan=1)
        return np.exp((scores.clip(max=MAX_SCORE) - MARKET_SCORE) / SOFTMAX_TEMPERATURE)


def select_peers(
    weights: np.ndarray, companies: np.ndarray, named_indexes: np.ndarray, *, finds_peers: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the peers' indexes and weights. Of the entries with one value in `companies`, one is kept."""
    found = np.argsort(-weights, kind="stable")[: PEER_COUNT if finds_peers else 0]
    # As in the comps table, an added peer has the weight of the best one found.
    weights = np.append(np.full(len(named_indexes), weights.max()), weights[found])
    indexes = np.append(named_indexes, found)
    _, kept = np.unique(companies[indexes], return_index=True)
    return indexes[kept], weights[kept]
