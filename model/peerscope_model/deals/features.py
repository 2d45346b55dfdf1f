"""The features of a buyer and a target, computed from the deals that are known at one time."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from peerscope_model.deals.companies import (
    PROFILE,
    SHARED_COMPETITORS,
    SHARED_PARTIES,
    SHARED_PEOPLE,
    TERMS,
    TEXT,
    TOPIC,
    CompanyIndex,
)
from peerscope_model.deals.history import Deals
from peerscope_model.deals.summaries import (
    CLOSEST_DEAL_INDEXES,
    DEAL_FEATURE_NAMES,
    MIN_DEAL_COSINE,
    match_groups,
    summarize_cosines,
    summarize_deals,
)
from peerscope_model.numeric.arrays import isin_sorted
from peerscope_model.retrieval.features import CATEGORY_NAMES

MAX_DEALS_PER_BUYER = 40  # Only a buyer's latest deals count.
# The part of the size strain that lies beyond the size of nearly all past deals. Too few deals show its
# effect to learn it, so its weight is fixed.
EXCESS_SIZE = "excess size"
# Founders join their acquirer, and roles are rarely dated, so training would overrate a shared person.
SHARED_PERSON = "shared person"
UNLEARNED_NAMES = frozenset({EXCESS_SIZE, SHARED_PERSON, *CLOSEST_DEAL_INDEXES})

_LOG_COMFORTABLE_RATIO = math.log(3)  # A buyer below 3 times the size of its target is strained.
_OPTIONAL_NAMES = ("employees", "funding", "revenue")
_COUNT_NAMES = ("words", "keywords", "people", "investors", "parties", "competitors")

# Arrays by name, each of which broadcasts to [buyers, targets].
type Features = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class DealMarket:
    """The companies, with the deals that are known in `year`."""

    companies: CompanyIndex
    acquisitions: Deals
    investments: Deals
    year: float
    typical_size: float  # The median of the `size` profile column, which stands in for an unknown one.
    large_deal_size: float  # Few acquired companies are larger.

    @cached_property
    def deal_ages(self) -> np.ndarray:
        return self.acquisitions.compute_ages(self.year)

    @cached_property
    def _deal_decays(self) -> np.ndarray:
        """Each deal's weight with half-lives of one, two and three years."""
        return np.exp2(-self.deal_ages[:, None] / np.arange(1, 4, dtype=np.float32))

    @cached_property
    def acquired_rows(self) -> np.ndarray:
        return np.unique(self.acquisitions.targets)

    def describe_companies(self, profiles: np.ndarray) -> Features:
        """Return the features that depend on one company alone, as vectors."""
        columns = dict(zip(PROFILE, profiles.T, strict=True))
        age = np.log1p((np.float32(self.year) - columns["founded"]).clip(0))
        features = {name: columns[name] for name in _COUNT_NAMES}
        for name, values in ("age", age), *((name, columns[name]) for name in _OPTIONAL_NAMES):
            features[f"has {name}"] = is_known = values == values
            features[name] = np.where(is_known, values, 0)
        features["size"] = np.where(columns["size"] > 0, columns["size"] - self.typical_size, 0)
        return features

    def compute_features(self, buyers: np.ndarray, targets: np.ndarray) -> Features:
        """Return the features of every pair of `buyers` and `targets`. One of the two should be short."""
        companies, buyers, targets = self.companies, buyers.astype(np.int32), targets.astype(np.int32)
        buyer_profiles, target_profiles = companies.take_profiles(buyers), companies.take_profiles(targets)
        features = {
            **{
                f"buyer {name}": values[:, None]
                for name, values in self.describe_companies(buyer_profiles).items()
            },
            **{
                f"target {name}": values[None]
                for name, values in self.describe_companies(target_profiles).items()
            },
            **self._compute_deal_features(buyers, targets),
            **self._compute_link_features(buyers, targets),
        }
        is_acquired = isin_sorted(self.acquired_rows, buyers) | (buyer_profiles[:, PROFILE["acquired"]] > 0)
        features["buyer acquired"] = is_acquired[:, None]

        similarities = companies.compare_companies(buyers, targets)
        features |= {
            "text": similarities[TEXT],
            "topic": similarities[TOPIC],
            "terms": np.sqrt(similarities[TERMS]),
            "shared competitors": np.log1p(similarities[SHARED_COMPETITORS]),
            "shared parties": np.log1p(3 * similarities[SHARED_PARTIES]),
            SHARED_PERSON: similarities[SHARED_PEOPLE] > 0,
        }
        for name in CATEGORY_NAMES:
            buyer_codes, target_codes = (
                buyer_profiles[:, PROFILE[name], None],
                target_profiles[:, PROFILE[name]],
            )
            is_known = (buyer_codes > 0) & (target_codes > 0)
            features[f"same {name}"] = is_known & (buyer_codes == target_codes)
            features[f"other {name}"] = is_known & (buyer_codes != target_codes)
        features |= self._compute_size_features(buyers, targets, buyer_profiles, target_profiles)
        return features

    def _compute_deal_features(self, buyers: np.ndarray, targets: np.ndarray) -> Features:
        """Compare each buyer's acquired companies with `targets`, except with themselves."""
        indexes, counts = self.acquisitions.find_indexes(buyers, MAX_DEALS_PER_BUYER)
        acquired_rows = self.acquisitions.targets[indexes]
        cosines = self.companies.compare_topics(acquired_rows, targets)
        cosines[acquired_rows[:, None] == targets] = 0
        # The full text similarity costs more, so only the deals with a related topic get one.
        related_indexes = np.flatnonzero(cosines.max(axis=1) >= MIN_DEAL_COSINE)
        parts = self.companies.compare_companies(acquired_rows[related_indexes], targets)
        similarities = np.zeros(cosines.shape, np.float32)
        similarities[related_indexes] = 0.25 * parts[TEXT] + 0.2 * parts[TOPIC] + 0.55 * parts[TERMS]
        summaries, closest_indexes = summarize_deals(
            np.ascontiguousarray(cosines), similarities, indexes, counts, self._deal_decays
        )
        names = (*DEAL_FEATURE_NAMES, *CLOSEST_DEAL_INDEXES)
        return dict(zip(names, (*summaries, *closest_indexes), strict=True))

    def _compute_link_features(self, buyers: np.ndarray, targets: np.ndarray) -> Features:
        companies = self.companies
        competitors, counts = companies.list_competitors(buyers)
        cosines = np.ascontiguousarray(companies.compare_topics(competitors, targets))
        mean_cosines, max_cosines = summarize_cosines(cosines, counts)
        # Either side's list may be truncated, and a new company is only in its own.
        is_competitor = match_groups(competitors, counts, targets)
        is_competitor |= match_groups(*companies.list_competitors(targets), buyers).T
        stake_indexes, stake_counts = self.investments.find_indexes(buyers)
        return {
            "competitor": is_competitor,
            "competitor mean similarity": mean_cosines,
            "closest competitor": max_cosines,
            "stake": match_groups(self.investments.targets[stake_indexes], stake_counts, targets),
            "investment count": np.log1p(stake_counts)[:, None],
        }

    def _compute_size_features(
        self, buyers: np.ndarray, targets: np.ndarray, buyer_profiles: np.ndarray, target_profiles: np.ndarray
    ) -> Features:
        """Return the features of ability to pay, from the log of the target's size over the buyer's."""
        buyer_sizes = self._estimate_sizes(buyers, buyer_profiles)
        target_sizes = self._estimate_sizes(targets, target_profiles)
        gaps = (
            _fill_unknown(target_sizes, self.typical_size)
            - _fill_unknown(buyer_sizes, self.typical_size)[:, None]
        )
        for name in ("revenue", "equity"):  # A figure that both sides have is the better comparison.
            buyer_values, target_values = (
                buyer_profiles[:, PROFILE[name], None],
                target_profiles[:, PROFILE[name]],
            )
            gaps = np.where((buyer_values > 0) & (target_values > 0), target_values - buyer_values, gaps)
        strain = gaps + _LOG_COMFORTABLE_RATIO
        return {
            "size strain": strain.clip(0, _LOG_COMFORTABLE_RATIO),
            "size shortfall": gaps.clip(0),
            EXCESS_SIZE: np.minimum(strain, _fill_unknown(target_sizes - self.large_deal_size, 0)).clip(0),
        }

    def _estimate_sizes(self, rows: np.ndarray, profiles: np.ndarray) -> np.ndarray:
        """Return the log sizes. Without an equity value, many acquisitions set a lower bound."""
        counts = self.acquisitions.count_deals(rows)
        has_bound = (counts > 0) & ~(profiles[:, PROFILE["equity"]] > 0)
        bounds = np.where(has_bound, math.log(1e7) + 1.5 * np.log1p(counts), np.nan)
        return np.fmax(profiles[:, PROFILE["size"]], bounds)


def _fill_unknown(values: np.ndarray, default: float) -> np.ndarray:
    return np.where(values == values, values, default)


def stack_features(features: Features, names: list[str]) -> np.ndarray:
    """Return the float32 [names, pairs] matrix of `features`."""
    shape = np.broadcast_shapes(*{values.shape for values in features.values()})
    matrix = np.empty((len(names), *shape), np.float32)
    for index, name in enumerate(names):
        matrix[index] = features[name]
    return matrix.reshape(len(names), -1)
