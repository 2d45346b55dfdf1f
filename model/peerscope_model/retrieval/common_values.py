"""Finds the parties, keywords and terms that so many companies share that they explain nothing."""

from functools import cached_property

import numpy as np
import polars as pl

from peerscope_model.graph.vocabulary import KEYWORD_PREFIX, PARTY_PREFIX, normalize_keyword
from peerscope_model.retrieval.encoder import FeatureEncoder

# A value is common above this ratio of all companies. An index fund holds more, and a venture fund fewer.
MAX_PARTY_RATIO = 0.02
MAX_TERM_RATIO = 0.1
MAX_LABEL_RATIO = 0.5
# In a small dataset, one niche can exceed those ratios. Its limit is the lower of these two.
SMALL_DATASET_LIMIT = 25
SMALL_DATASET_RATIO = 0.25
MIN_LIMIT = 3


def compute_frequency_limit(company_count: np.ndarray | int, max_ratio: float) -> np.ndarray:
    """Return how many of `company_count` companies may share a value that is still distinctive."""
    small_dataset_limit = np.clip(SMALL_DATASET_RATIO * company_count, MIN_LIMIT, SMALL_DATASET_LIMIT)
    return np.maximum(max_ratio * company_count, small_dataset_limit)


class CommonValues:
    """The common values among a snapshot's companies."""

    def __init__(self, encoder: FeatureEncoder, company_count: int, label_rarities: np.ndarray) -> None:
        self._encoder, self._company_count, self._label_rarities = encoder, company_count, label_rarities
        # A company with more links than this is common too.
        self.max_link_count = float(compute_frequency_limit(self._company_count, MAX_PARTY_RATIO))

    @cached_property
    def party_ids(self) -> frozenset[str]:
        return frozenset(self._find_common_groups(PARTY_PREFIX, MAX_PARTY_RATIO))

    def drop_common_keywords(self, keywords: list[str]) -> list[str]:
        if not (keywords and self._keywords):
            return keywords
        is_common = normalize_keyword(pl.first()).is_in(self._keywords)
        return pl.Series(keywords).to_frame().filter(~is_common).to_series().to_list()

    def is_common_label(self, code: int) -> bool:
        return code > 0 and self._label_rarities[code] < -np.log(MAX_LABEL_RATIO)

    def find_common_terms(self, columns: np.ndarray) -> np.ndarray:
        """Return the mask of the vocabulary's `columns` that are common in their own language."""
        frequencies, populations = self._encoder.tfidf.get_frequencies(columns)
        return frequencies > compute_frequency_limit(populations, MAX_TERM_RATIO)

    @cached_property
    def _keywords(self) -> list[str]:
        return self._find_common_groups(KEYWORD_PREFIX, MAX_TERM_RATIO)

    def _find_common_groups(self, prefix: str, max_ratio: float) -> list[str]:
        groups = self._encoder.graph_vocabulary.groups
        keys = groups["key"].filter(
            groups["members"] > compute_frequency_limit(self._company_count, max_ratio)
        )
        return keys.filter(keys.str.starts_with(prefix)).str.strip_prefix(prefix).to_list()
