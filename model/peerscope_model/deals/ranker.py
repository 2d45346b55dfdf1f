"""The entry point of deal ranking, over the snapshot's companies and the writes since."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Protocol

import numpy as np
from scipy.special import expit, log_expit

from peerscope_model.catalog import Catalog
from peerscope_model.data import schema
from peerscope_model.data.dataset import Company
from peerscope_model.data.records import build_company_table
from peerscope_model.deals.candidates import (
    SHORTLIST_SIZE,
    TARGET_POOL_SIZE,
    BuyerPool,
    compute_buyer_priors,
    compute_target_scores,
    select_largest_indexes,
)
from peerscope_model.deals.companies import PROFILE, CompanyBlock, CompanyIndex, build_profiles
from peerscope_model.deals.features import DealMarket, Features
from peerscope_model.deals.model import DealEntries
from peerscope_model.deals.reasons import REASON_FEATURE_NAMES
from peerscope_model.numeric.jit import freeze_array
from peerscope_model.ranking.topk import NO_HITS, Hits, ScoredRows, extend_hits
from peerscope_model.retrieval.features import CompanyFeatures
from peerscope_model.retrieval.index import SearchIndex

type DealMethod = Literal["learned", "deal_history", "fit"]

# The first results come from the shortlist, and the others from a tier of the second size.
_FIRST_TIER_RESULT_COUNT = 100
_SECOND_TIER_SIZE = 12_000


class DealSubject(Protocol):
    """The fields of `engine.Subject`."""

    row: int | None
    company: Company | None
    features: CompanyFeatures
    feature_index: int


@dataclass(frozen=True)
class DealRanking:
    """Results, with what their reasons are computed from."""

    hits: Hits
    market: DealMarket
    subject_row: int  # in `market`
    features: Features  # The vector of each of REASON_FEATURE_NAMES, parallel to `hits`.


@dataclass(frozen=True, eq=False)
class DealRanker:
    """Ranks buyers and targets for one catalog. It is thread-safe, and derives its arrays on first use."""

    entries: DealEntries
    catalog: Catalog
    search_index: SearchIndex
    changed_features: CompanyFeatures  # parallel to `Overlay.changed_rows`

    @cached_property
    def market(self) -> DealMarket:
        catalog, entries, overlay = self.catalog, self.entries, self.catalog.overlay
        base = CompanyBlock.from_features(self.search_index.features, entries.profiles)
        companies = CompanyIndex(self.search_index, freeze_array(entries.party_weights, np.float32), base)
        if overlay.changes:
            profiles = build_profiles(catalog, catalog.get_table(overlay.changed_rows), self.changed_features)
            changed = CompanyBlock.from_features(self.changed_features, profiles)
            companies = replace(companies, changed=changed, changed_indexes=overlay.row_indexes)
        acquisitions = entries.acquisitions.apply_overlay(catalog, schema.ACQUISITION)
        investments = entries.investments.apply_overlay(catalog, schema.INVESTMENT)
        return DealMarket(
            companies,
            acquisitions,
            investments,
            acquisitions.present_year,
            entries.typical_size,
            entries.large_deal_size,
        )

    @property
    def method(self) -> DealMethod:
        if self.entries.model.pair_network:
            return "learned"
        return "deal_history" if len(self.market.acquisitions) else "fit"

    @cached_property
    def acquired_mask(self) -> np.ndarray:
        """Whether each row has an acquirer, by a relation, its `status` or its `acquirer` attribute."""
        column = PROFILE["acquired"]
        acquired_mask = (
            self._merge_values(self.entries.profiles[:, column], lambda profiles: profiles[:, column]) > 0
        )
        acquired_mask[self.market.acquired_rows] = True
        return acquired_mask

    def find_buyers(
        self, subject: DealSubject, limit: int, allowed_mask: np.ndarray, own_rows: Sequence[int]
    ) -> DealRanking:
        """Rank the companies in `allowed_mask` as buyers of `subject`, whose duplicates are `own_rows`."""
        market, row = self._add_subject(subject)
        is_default = allowed_mask is self.catalog.select_rows().allowed_mask
        pool = self._default_pool if is_default else self._build_pool(allowed_mask)
        blocked_rows = _list_blocked_rows(market, [row, *own_rows])

        def score_buyers(rows: np.ndarray) -> tuple[np.ndarray, Features]:
            features = market.compute_features(rows, np.array([row]))
            scores = expit(self.entries.model.compute_pair_logits(features))
            if self.method == "learned":  # A company has one buyer, but a prominent one suits many.
                scores /= max(1, scores[~np.isin(rows, blocked_rows)].sum())
            return scores, features

        candidates = ScoredRows(pool.rows, pool.compute_scores(market, row))
        hits, features = self._select_hits(candidates, score_buyers, limit, allowed_mask, blocked_rows)
        return DealRanking(hits, market, row, features)

    def find_targets(
        self, subject: DealSubject, limit: int, allowed_mask: np.ndarray, own_rows: Sequence[int]
    ) -> DealRanking:
        """Rank the companies in `allowed_mask` as targets of `subject`, whose duplicates are `own_rows`."""
        market, row = self._add_subject(subject)
        sale_scores = self._sale_log_probabilities

        def score_targets(rows: np.ndarray) -> tuple[np.ndarray, Features]:
            features = market.compute_features(np.array([row]), rows)
            return expit(self.entries.model.compute_pair_logits(features)) * np.exp(
                sale_scores[rows]
            ), features

        rows = np.flatnonzero(allowed_mask)
        priors = sale_scores[rows] + 1000 * self.catalog.overlay.stale_mask[rows]
        rows = rows[select_largest_indexes(priors, TARGET_POOL_SIZE)].astype(np.int32)
        # Without this term, a small buyer's shortlist could hold only companies that it cannot pay for.
        own_size = market.describe_companies(market.companies.take_profiles(np.array([row])))["size"]
        shortfalls = (self._sizes[rows] - own_size).clip(0)
        candidates = ScoredRows(
            rows, compute_target_scores(market, row, rows) + sale_scores[rows] - shortfalls
        )
        blocked_rows = _list_blocked_rows(market, [row, *own_rows])
        hits, features = self._select_hits(candidates, score_targets, limit, allowed_mask, blocked_rows)
        return DealRanking(hits, market, row, features)

    @cached_property
    def _buyer_priors(self) -> np.ndarray:
        return self._merge_values(self.entries.buyer_priors, compute_buyer_priors)

    @cached_property
    def _sizes(self) -> np.ndarray:
        return self._map_profiles(lambda profiles: self.market.describe_companies(profiles)["size"])

    @cached_property
    def _sale_log_probabilities(self) -> np.ndarray:
        market, model = self.market, self.entries.model
        return log_expit(
            self._map_profiles(
                lambda profiles: model.compute_sale_logits(market.describe_companies(profiles))
            )
        )

    @cached_property
    def _default_pool(self) -> BuyerPool:
        return self._build_pool(self.catalog.select_rows().allowed_mask)

    def _build_pool(self, allowed_mask: np.ndarray) -> BuyerPool:
        return BuyerPool.from_priors(
            self.market, self._buyer_priors, allowed_mask, self.catalog.overlay.changed_rows
        )

    def _map_profiles(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return self._merge_values(function(self.entries.profiles), function)

    def _merge_values(
        self, base_values: np.ndarray, function: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """Return a value for each row: `base_values`, or `function` of the profiles of the changed rows."""
        values = np.zeros(self.catalog.row_count, np.float32)
        values[: len(base_values)] = base_values
        if changed := self.market.companies.changed:
            values[self.catalog.overlay.changed_rows] = function(changed.profiles)
        return values

    def _add_subject(self, subject: DealSubject) -> tuple[DealMarket, int]:
        """Return a market that has `subject`, and its row there."""
        market, company = self.market, subject.company
        if company is None:
            assert subject.row is not None
            return market, subject.row
        features, row = subject.features.take_rows([subject.feature_index]), market.companies.supplied_row
        block = CompanyBlock.from_features(
            features, build_profiles(self.catalog, build_company_table([company.fields]), features)
        )
        acquisitions, investments = (
            deals.add_relations(
                self.catalog,
                (link for link in company.relations if link.get("type") == kind),
                company.id,
                row,
            )
            for deals, kind in (
                (market.acquisitions, schema.ACQUISITION),
                (market.investments, schema.INVESTMENT),
            )
        )
        companies = replace(market.companies, supplied=block)
        return replace(market, companies=companies, acquisitions=acquisitions, investments=investments), row

    def _select_hits(
        self,
        candidates: ScoredRows,
        score_rows: Callable[[np.ndarray], tuple[np.ndarray, Features]],
        limit: int,
        allowed_mask: np.ndarray,
        blocked_rows: list[int],
    ) -> tuple[Hits, Features]:
        """Rescore the best `candidates` in tiers, so that the first results do not depend on `limit`."""
        blocked_rows = [row for row in blocked_rows if row < self.catalog.row_count]
        tiers = (SHORTLIST_SIZE, min(limit, _FIRST_TIER_RESULT_COUNT)), (_SECOND_TIER_SIZE, limit)
        hits, parts = NO_HITS, [np.empty((len(REASON_FEATURE_NAMES), 0))]
        for tier_size, result_count in tiers:
            if len(hits) < result_count and len(candidates.rows):
                rows = candidates.rows[select_largest_indexes(candidates.scores, tier_size)]
                scores, features = score_rows(rows)
                start = len(hits)
                hits = extend_hits(
                    self.catalog, allowed_mask, blocked_rows, hits, ScoredRows(rows, scores), result_count
                )
                positions = rows.searchsorted(hits.rows[start:])
                parts.append(np.array([features[name].take(positions) for name in REASON_FEATURE_NAMES]))
        return hits, dict(zip(REASON_FEATURE_NAMES, np.hstack(parts), strict=True))


def _list_blocked_rows(market: DealMarket, own_rows: list[int]) -> list[int]:
    """Return `own_rows`, with the companies that acquired them and those that they acquired."""
    deals = market.acquisitions
    linked_rows = [
        *np.append(deals.buyers[deals.targets == row], deals.targets[deals.buyers == row]).tolist()
        for row in set(own_rows)
    ]
    return own_rows + linked_rows
