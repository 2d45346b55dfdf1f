"""Builds one request's results: from a precomputed ranking if one applies, then from tiers of candidates."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from peerscope_model.catalog import Catalog
from peerscope_model.ranking.ranker import Ranker
from peerscope_model.ranking.scorer import HeadName
from peerscope_model.ranking.topk import FIRST_TIER_SIZE, NO_HITS, Hits, ScoredRows, extend_hits
from peerscope_model.retrieval.query import Query

# Recorded competitors score above this, in the model's order. All other companies score below it.
KNOWN_COMPETITOR_SCORE = 0.99
# Up to this many seeds, each seed scores every candidate. With more, each scores only its own candidates.
MAX_EXHAUSTIVE_SEEDS = 5
# A seed stops limiting the others once its next score is below this fraction of the best seed's.
MIN_INTERLEAVE_RATIO = 0.3


class TieredSearch:
    """One search over the companies in `allowed_mask`. `seed_rows` are never results."""

    def __init__(
        self, catalog: Catalog, ranker: Ranker, allowed_mask: np.ndarray, seed_rows: list[int]
    ) -> None:
        self._catalog, self._ranker, self._seed_rows = catalog, ranker, seed_rows
        self._scope = ranker.get_scope(allowed_mask)
        if allowed_mask.flags.writeable:  # A writable array would compile the kernels again.
            allowed_mask = allowed_mask.view()
            allowed_mask.flags.writeable = False
        self._allowed_mask = allowed_mask

    def find_similar(
        self, seeds: Sequence[Query], negative_seeds: Sequence[Query], limit: int, min_score: float | None
    ) -> Hits:
        is_single_seed = len(seeds) == 1 and not negative_seeds
        ranking = self._get_precomputed_ranking(seeds[0], "similarity") if is_single_seed else None
        hits = self._select_hits(ranking, self._seed_rows, limit)
        if len(hits.rows) < limit:
            # `min_score` asks for every seed's results in full, so there is no need to interleave them.
            score_tier = partial(self._score_against_seeds, seeds, negative_seeds, min_score is None)
            hits = self._add_tiers(hits, score_tier, self._seed_rows, limit, min_score or 0)
        return hits.take_indexes(hits.scores >= min_score) if min_score else hits

    def find_competitors(self, query: Query, known_rows: list[int], limit: int, include_known: bool) -> Hits:
        """Return the recorded competitors `known_rows` if `include_known`, then the predicted ones."""
        ranker, blocked_rows = self._ranker, self._seed_rows + known_rows

        def score_tier(depth: float) -> ScoredRows:
            rows = ranker.retrieve_candidates(query, depth, self._scope, blocked_rows, "competition")
            scores = ranker.score_rows(query, rows, "competition")
            return ScoredRows(rows, rescale_competitor_scores(scores, is_known=False))

        known_hits, ranking = NO_HITS, self._get_precomputed_ranking(query, "competition")
        if include_known and (allowed_rows := list(filter(self._allowed_mask.item, known_rows))):
            known_hits = self._rank_known_competitors(query, allowed_rows, ranking, limit)
        limit -= len(known_hits)
        if ranking:
            ranking = ScoredRows(ranking.rows, rescale_competitor_scores(ranking.scores, is_known=False))
        hits = self._select_hits(ranking, blocked_rows, limit)
        return known_hits.append_hits(self._add_tiers(hits, score_tier, blocked_rows, limit))

    def _get_precomputed_ranking(self, query: Query, head_name: HeadName) -> ScoredRows | None:
        ranker, scope = self._ranker, self._scope
        if query.features is ranker.search_index.features and ranker.has_precomputed_ranking(
            query.row, scope
        ):
            return ranker.get_precomputed_ranking(query, head_name, self._allowed_mask, scope)
        return None

    def _select_hits(self, candidates: ScoredRows | None, blocked_rows: list[int], limit: int) -> Hits:
        if candidates is None:
            return NO_HITS
        return extend_hits(self._catalog, self._allowed_mask, blocked_rows, NO_HITS, candidates, limit)

    def _add_tiers(
        self,
        hits: Hits,
        score_tier: Callable[[float], ScoredRows],
        blocked_rows: list[int],
        limit: int,
        min_score: float = 0,
    ) -> Hits:
        """Extend `hits` from `score_tier(depth)`, until there are `limit` or one is below `min_score`."""
        eligible_count = self._scope.row_count - sum(map(self._allowed_mask.item, set(blocked_rows)))
        depth, is_exhaustive = 1.0, False
        while len(hits) < limit and not is_exhaustive and not (hits and hits.scores[-1] < min_score):
            if len(hits) < FIRST_TIER_SIZE * depth:
                tier = score_tier(depth)
                is_exhaustive = len(tier.rows) >= eligible_count or depth > eligible_count
                tier_limit = limit if is_exhaustive else min(limit, int(FIRST_TIER_SIZE * depth))
                hits = extend_hits(self._catalog, self._allowed_mask, blocked_rows, hits, tier, tier_limit)
            depth *= 10
        return hits

    def _rank_known_competitors(
        self, query: Query, rows: list[int], ranking: ScoredRows | None, limit: int
    ) -> Hits:
        # Most recorded competitors are in the precomputed ranking, so they need no scoring.
        scores_by_row = (
            dict(zip(ranking.rows.tolist(), ranking.scores.tolist(), strict=True)) if ranking else {}
        )
        if unscored_rows := [row for row in rows if row not in scores_by_row]:
            new_scores = self._ranker.score_rows(query, np.array(unscored_rows), "competition")
            scores_by_row.update(zip(unscored_rows, new_scores.tolist(), strict=True))
        scores = rescale_competitor_scores(np.array([scores_by_row[row] for row in rows]), is_known=True)
        hits = self._select_hits(ScoredRows(np.array(rows), scores), self._seed_rows, limit)
        hits.known_count = len(hits)
        return hits

    def _score_against_seeds(
        self, seeds: Sequence[Query], negative_seeds: Sequence[Query], interleave: bool, depth: float
    ) -> ScoredRows:
        """Retrieve and score one tier, lowering the candidates that resemble `negative_seeds`."""
        ranker, seed_depth = self._ranker, depth
        if len(seeds) > MAX_EXHAUSTIVE_SEEDS:
            seed_depth = max(1.0, depth * MAX_EXHAUSTIVE_SEEDS // len(seeds))
        pools = [ranker.retrieve_candidates(seed, seed_depth, self._scope, self._seed_rows) for seed in seeds]
        if len(seeds) == 1:
            best_scores = ranker.score_rows(seeds[0], pools[0], "similarity")
            tier = ScoredRows(pools[0], best_scores)
        else:
            tier, best_scores = self._combine_seeds(seeds, pools, interleave)
        if not negative_seeds:
            return tier
        top_indexes = np.argsort(-tier.scores, kind="stable")[: int(5 * FIRST_TIER_SIZE * depth)]
        tier, positive_odds = tier.take_indexes(top_indexes), _compute_odds(best_scores[top_indexes])
        negative_scores = [ranker.score_rows(seed, tier.rows, "similarity") for seed in negative_seeds]
        total_odds = np.maximum(positive_odds + _compute_odds(np.max(negative_scores, axis=0)), 1e-300)
        return tier._replace(scores=tier.scores * positive_odds / total_odds)

    def _combine_seeds(
        self, seeds: Sequence[Query], pools: Sequence[np.ndarray], interleave: bool
    ) -> tuple[ScoredRows, np.ndarray]:
        """Score the union of the seeds' candidate `pools`. Also return each row's best single-seed score."""
        rows = np.unique(np.concatenate(pools))
        best_scores, odds = np.zeros(len(rows)), np.zeros(len(rows))
        seed_indexes, is_exhaustive = np.zeros(len(rows), dtype=np.int64), len(seeds) <= MAX_EXHAUSTIVE_SEEDS
        for seed_index, (seed, pool) in enumerate(zip(seeds, pools, strict=True)):
            indexes = np.arange(len(rows)) if is_exhaustive else np.searchsorted(rows, pool)
            scores = self._ranker.score_rows(seed, rows[indexes], "similarity")
            seed_indexes[indexes[scores > best_scores[indexes]]] = seed_index
            best_scores[indexes] = np.maximum(best_scores[indexes], scores)
            odds[indexes] += _compute_odds(scores)
        scores = odds / (1 + odds)  # Summing odds rewards similarity to several seeds.
        if interleave:
            scores = interleave_seeds(scores, seed_indexes)
        return ScoredRows(rows, scores, seed_indexes), best_scores


def rescale_competitor_scores(scores: np.ndarray, *, is_known: bool) -> np.ndarray:
    """Map `scores` to the range above `KNOWN_COMPETITOR_SCORE` if `is_known`, and otherwise below it."""
    scores = scores.astype(np.float64)
    if is_known:
        return KNOWN_COMPETITOR_SCORE + (1 - KNOWN_COMPETITOR_SCORE) * scores
    return KNOWN_COMPETITOR_SCORE * scores


def interleave_seeds(scores: np.ndarray, seed_indexes: np.ndarray) -> np.ndarray:
    """Cap each seed's nth score at the weakest seed's nth, so that no seed's results fill the list."""
    groups = [np.flatnonzero(seed_indexes == seed_index) for seed_index in np.unique(seed_indexes)]
    groups = [group[np.argsort(-scores[group], kind="stable")] for group in groups]
    sorted_scores = np.zeros((len(groups), max(map(len, groups), default=0)))
    for seed_scores, group in zip(sorted_scores, groups, strict=True):
        seed_scores[: len(group)] = scores[group]
    capped_scores = scores.copy()
    if groups:
        caps = np.maximum(sorted_scores.min(axis=0), MIN_INTERLEAVE_RATIO * sorted_scores.max(axis=0))
        for group in groups:
            capped_scores[group] = np.minimum(scores[group], caps[: len(group)])
    return capped_scores


def _compute_odds(scores: np.ndarray) -> np.ndarray:
    return scores / np.maximum(1 - scores.astype(np.float64), 1e-8)
