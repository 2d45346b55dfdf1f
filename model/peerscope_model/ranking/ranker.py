"""Retrieves and scores candidates among the live companies: the snapshot's, with the overlay applied."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import finalize

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from peerscope_model.catalog.overlay import Overlay
from peerscope_model.numeric.vectors import compute_cosines
from peerscope_model.ranking.overlay import OverlayFeatures
from peerscope_model.ranking.precomputed import PrecomputedRankings
from peerscope_model.ranking.scorer import HeadName, Scorer
from peerscope_model.ranking.signals import compute_signals
from peerscope_model.ranking.topk import ScoredRows
from peerscope_model.retrieval.candidates import retrieve_candidates
from peerscope_model.retrieval.features import CompanyFeatures
from peerscope_model.retrieval.index import SearchIndex
from peerscope_model.retrieval.query import Query
from peerscope_model.retrieval.vector_index import FilterMask
from peerscope_model.text.similarity import TextFeatures, compute_neighbor_similarities

SCORING_BATCH_SIZE = 2048
# At depth 1, the changed companies that are compared by text, and those of them that are scored.
OVERLAY_SHORTLIST_SIZE = 1000
OVERLAY_CANDIDATE_COUNT = 200
# A precomputed ranking is used if at least this fraction of the base companies passes the filter.
MIN_PRECOMPUTED_PASS_RATE = 0.5


@dataclass(frozen=True)
class SearchScope:
    """The companies that pass a filter."""

    base_filter: FilterMask  # the base companies that have not changed
    overlay_indexes: np.ndarray  # the changed companies, as indexes in `Overlay.changed_rows`
    row_count: int


class _RowGroup(NamedTuple):
    """Some of a list of rows, whose features are stored together."""

    positions: np.ndarray  # in the list
    features: CompanyFeatures
    feature_indexes: np.ndarray


@dataclass(frozen=True)
class Ranker:
    """Routes each row to the base features or the overlay's, and scores it."""

    search_index: SearchIndex
    scorer: Scorer
    precomputed: PrecomputedRankings
    overlay: Overlay
    overlay_features: OverlayFeatures
    _scope_cache: dict[int, SearchScope] = field(default_factory=dict, init=False)

    def locate_features(self, row: int) -> tuple[CompanyFeatures, int]:
        """Return the features that hold `row`, and its index in them."""
        index = self.overlay.get_index(row)
        return (self.search_index.features, row) if index < 0 else (self.overlay_features.features, index)

    def get_text_features(self, rows: ArrayLike) -> TextFeatures:
        groups = self._group_rows(np.asarray(rows, dtype=np.int64))
        parts = [group.features.text_features.take_rows(group.feature_indexes) for group in groups]
        if len(parts) == 1:
            return parts[0]
        vectors = np.vstack([part.vectors for part in parts])
        terms = sparse.vstack([part.terms for part in parts], "csr")
        order = np.argsort(np.concatenate([group.positions for group in groups]))
        return TextFeatures(vectors, terms).take_rows(order)

    def get_scope(self, allowed_mask: np.ndarray) -> SearchScope:
        """Return the scope of `allowed_mask`.

        It costs a pass over all rows, so it is cached for the lifetime of a read-only mask.
        """
        if scope := self._scope_cache.get(id(allowed_mask)):
            return scope
        base_row_count, changed_rows = len(self.search_index.features), self.overlay.changed_rows
        unchanged_mask = allowed_mask[:base_row_count].copy()
        unchanged_mask[changed_rows[changed_rows < base_row_count]] = False
        base_filter = FilterMask(unchanged_mask)
        overlay_indexes = np.flatnonzero(allowed_mask[changed_rows]).astype(np.int32)
        scope = SearchScope(base_filter, overlay_indexes, base_filter.row_count + len(overlay_indexes))
        if not allowed_mask.flags.writeable:
            self._scope_cache[id(allowed_mask)] = scope
            finalize(allowed_mask, self._scope_cache.pop, id(allowed_mask))
        return scope

    def has_precomputed_ranking(self, row: int, scope: SearchScope) -> bool:
        return scope.base_filter.pass_rate >= MIN_PRECOMPUTED_PASS_RATE and self.overlay.get_index(row) < 0

    def get_precomputed_ranking(
        self, query: Query, head_name: HeadName, allowed_mask: np.ndarray, scope: SearchScope
    ) -> ScoredRows:
        """Return a base company's ranking, with the changed companies that belong in it rescored."""
        rows = self.precomputed.rows[head_name][query.row]
        scores = self.precomputed.scores[head_name][query.row]
        if not len(scope.overlay_indexes):
            return ScoredRows(rows, scores, is_sorted=True)
        keep_mask = scope.base_filter.mask.take(rows)
        reverse_candidates = self.overlay_features.find_reverse_candidates(query.row)
        changed_rows = np.concatenate((rows[~keep_mask], reverse_candidates))
        if not len(changed_rows := changed_rows[allowed_mask[changed_rows]]):
            return ScoredRows(rows, scores, is_sorted=True)
        changed_rows = np.unique(changed_rows)
        indexes = self.overlay.row_indexes[changed_rows]
        changed_scores = self.score_features(query, self.overlay_features.features, indexes, head_name)
        insert_mask = changed_scores >= scores[-1]
        return ScoredRows(
            np.concatenate((rows[keep_mask], changed_rows[insert_mask])),
            np.concatenate((scores[keep_mask], changed_scores[insert_mask])),
        )

    def retrieve_candidates(
        self,
        query: Query,
        depth: float,
        scope: SearchScope,
        blocked_rows: Sequence[int],
        head_name: HeadName = "similarity",
    ) -> np.ndarray:
        """Return the sorted candidate rows in `scope`, base and changed, without `blocked_rows`."""
        rows = retrieve_candidates(
            query, depth, scope.base_filter, include_popular=head_name == "competition"
        )
        if len(scope.overlay_indexes):
            rows = np.sort(np.append(rows, self._retrieve_changed_rows(query, depth, scope.overlay_indexes)))
        return rows[rows != blocked_rows[0] if len(blocked_rows) == 1 else ~np.isin(rows, blocked_rows)]

    def score_rows(self, query: Query, rows: np.ndarray, head_name: HeadName) -> np.ndarray:
        scores = np.empty(len(rows), np.float32)
        for positions, features, indexes in self._group_rows(rows):
            if len(indexes):
                scores[positions] = self.score_features(query, features, indexes, head_name)
        return scores

    def score_features(
        self, query: Query, features: CompanyFeatures, indexes: np.ndarray, head_name: HeadName
    ) -> np.ndarray:
        """Score the companies at `indexes` of `features`, which need not be in the catalog."""
        if len(indexes) > SCORING_BATCH_SIZE:
            batches = np.split(indexes, range(SCORING_BATCH_SIZE, len(indexes), SCORING_BATCH_SIZE))
            return np.concatenate(
                [self.score_features(query, features, batch, head_name) for batch in batches]
            )
        signals = compute_signals(query, self.search_index.get_arrays(features), indexes)
        return self.scorer.compute_scores(signals, head_name)

    def _group_rows(self, rows: np.ndarray) -> list[_RowGroup]:
        base_features = self.search_index.features
        if len(self.overlay.changed_rows):
            indexes = self.overlay.row_indexes.take(rows)
            if np.count_nonzero(is_changed := indexes >= 0):
                return [
                    _RowGroup(np.flatnonzero(~is_changed), base_features, rows[~is_changed]),
                    _RowGroup(
                        np.flatnonzero(is_changed), self.overlay_features.features, indexes[is_changed]
                    ),
                ]
        return [_RowGroup(np.arange(len(rows)), base_features, rows)]

    def _retrieve_changed_rows(self, query: Query, depth: float, indexes: np.ndarray) -> np.ndarray:
        """Search the changed companies at `indexes` exactly: first by graph embedding, then adding text."""
        if len(indexes) > (candidate_count := int(OVERLAY_CANDIDATE_COUNT * depth)):
            arrays = self.search_index.get_arrays(self.overlay_features.features)
            similarities = compute_cosines(arrays.graph_vectors, indexes, query.graph_vector) / 2
            if len(indexes) > (shortlist_size := int(OVERLAY_SHORTLIST_SIZE * depth)):
                shortlist = np.argpartition(-similarities, shortlist_size)[:shortlist_size]
                indexes, similarities = indexes[shortlist], similarities[shortlist]
            scratch = self.search_index.scratch_table
            similarities += compute_neighbor_similarities(
                query.arrays.text_arrays, query.feature_index, arrays.text_arrays, indexes, scratch
            )
            indexes = indexes[np.argpartition(-similarities, candidate_count)[:candidate_count]]
        return self.overlay.changed_rows[indexes]
