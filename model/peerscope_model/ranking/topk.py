"""Turns scored candidates into ordered results. The first results never depend on the requested limit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

import numpy as np

from peerscope_model.catalog import Catalog
from peerscope_model.numeric.jit import compile_kernel, compile_subroutine

# Results are produced in tiers. Each tier has ten times the results and candidates of the previous one.
FIRST_TIER_SIZE = 120


class ScoredRows(NamedTuple):
    """Candidates with their scores."""

    rows: np.ndarray
    scores: np.ndarray
    seed_indexes: np.ndarray | None = None  # with several seeds, the closest seed to each row
    is_sorted: bool = False  # True for a precomputed ranking

    def take_indexes(self, indexes: np.ndarray) -> ScoredRows:
        seed_indexes = None if self.seed_indexes is None else self.seed_indexes[indexes]
        return ScoredRows(self.rows[indexes], self.scores[indexes], seed_indexes)


class Hit(NamedTuple):
    """One result."""

    row: int
    score: float
    seed_index: int
    is_known: bool  # whether it is a recorded competitor


@dataclass(slots=True)
class Hits:
    """Results as columns, best first."""

    rows: np.ndarray
    scores: np.ndarray
    seed_indexes: np.ndarray | None = None
    known_count: int = 0  # the number of leading results that are recorded competitors

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Hit]:
        seed_indexes = repeat(0) if self.seed_indexes is None else self.seed_indexes.tolist()
        is_known = (index < self.known_count for index in range(len(self)))
        return map(Hit, self.rows.tolist(), self.scores.tolist(), seed_indexes, is_known, strict=False)

    def take_indexes(self, indexes: slice | np.ndarray) -> Hits:
        seed_indexes = None if self.seed_indexes is None else self.seed_indexes[indexes]
        return Hits(self.rows[indexes], self.scores[indexes], seed_indexes)

    def append_hits(self, other: Hits) -> Hits:
        """Return these results followed by `other`."""
        if not len(self.rows):
            return other
        rows, scores = np.concatenate((self.rows, other.rows)), np.concatenate((self.scores, other.scores))
        seed_indexes = None
        if self.seed_indexes is not None and other.seed_indexes is not None:
            seed_indexes = np.append(self.seed_indexes, other.seed_indexes)
        return Hits(rows, scores, seed_indexes, self.known_count)


NO_HITS = Hits(np.empty(0, np.int32), np.empty(0))


def extend_hits(
    catalog: Catalog,
    allowed_mask: np.ndarray,
    blocked_rows: list[int],
    hits: Hits,
    candidates: ScoredRows,
    limit: int,
) -> Hits:
    """Return `hits` followed by the best allowed `candidates`, up to `limit` results in total.

    No company appears twice under two ids, and none is a duplicate of one of `blocked_rows`.
    """
    rows, scores, seed_indexes, _ = (
        candidates if candidates.is_sorted else _sort_tier(catalog, candidates, hits)
    )
    excluded_rows, hit_count = np.array(blocked_rows, np.int32), len(hits.rows)
    if hit_count:
        excluded_rows = np.concatenate((excluded_rows, hits.rows))
    indexes, rows, scores = select_distinct_rows(
        rows, scores, allowed_mask, catalog.canonical_rows, excluded_rows, limit - hit_count
    )
    return hits.append_hits(Hits(rows, scores, None if seed_indexes is None else seed_indexes[indexes]))


def argsort_by_score(
    scores: np.ndarray, rows: np.ndarray, base_row_count: int, get_id: Callable[[int], str | None]
) -> np.ndarray:
    """Return the indexes that sort `scores`, which come from `round_scores`, in descending order.

    Ties break by id, and companies without an id come last. Rows below `base_row_count` are already in id
    order, so `get_id(index)` is called only when there are others.
    """
    # A non-negative float's bits sort like its value, and sorting one key is faster than sorting two.
    score_bits = scores.astype(np.float32).view(np.int32).astype(np.int64)
    order = (rows - (score_bits << 32)).argsort(kind="stable")
    if np.count_nonzero(rows >= base_row_count) and len(ties := np.flatnonzero(np.diff(scores[order]) == 0)):
        ties = np.union1d(ties, ties + 1)
        ids = {index: get_id(index) for index in order[ties].tolist()}
        order[ties] = sorted(ids, key=lambda i: (-scores[i], ids[i] is None, ids[i] or "", i))
    return order


def _sort_tier(catalog: Catalog, candidates: ScoredRows, previous_hits: Hits) -> ScoredRows:
    rows, scores = candidates.rows, round_scores(candidates.scores)
    if len(previous_hits):
        # A company that an earlier tier missed must sort after the results already returned.
        last_score = previous_hits.scores[-1]
        loses_tie = (rows > previous_hits.rows[-1]) & (rows < catalog.base_row_count)
        capped_score = round_scores(np.array([last_score * (1 - 1e-5)]))[0]
        scores[(scores > last_score) | ((scores == last_score) & ~loses_tie)] = capped_score
    order = argsort_by_score(scores, rows, catalog.base_row_count, lambda i: catalog.get_id(rows.item(i)))
    # Use the array types of a precomputed ranking. Six significant digits survive float32.
    tier = ScoredRows(rows.astype(np.int32, copy=False), scores.astype(np.float32), candidates.seed_indexes)
    tier = tier.take_indexes(order)
    tier.rows.flags.writeable = tier.scores.flags.writeable = False
    return tier


@compile_kernel
def round_scores(scores: np.ndarray) -> np.ndarray:
    """Round to six significant digits, because the tiny probabilities in a long list's tail still differ."""
    rounded = np.empty(len(scores), np.float64)
    for i in range(len(scores)):
        rounded[i] = _round_score(np.float64(scores[i]))
    return rounded


@compile_kernel
def select_distinct_rows(
    rows: np.ndarray,
    scores: np.ndarray,
    allowed_mask: np.ndarray,
    canonical_rows: np.ndarray,
    excluded_rows: np.ndarray,
    limit: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Select the first `limit` allowed rows that are distinct companies, other than `excluded_rows`.

    Returns their indexes in `rows`, the rows, and their rounded scores.
    """
    limit, table_size, count = max(min(limit, len(rows)), 0), 8, 0
    while table_size < 4 * (limit + len(excluded_rows)):
        table_size *= 2
    seen = np.empty(table_size, np.int32)
    for i in range(table_size):
        seen[i] = -1
    for row in excluded_rows:
        _add_if_absent(seen, canonical_rows[row])
    indexes, selected_rows = np.empty(limit, np.int32), np.empty(limit, np.int32)
    selected_scores = np.empty(limit, np.float64)
    for i in range(len(rows)):
        if count == limit:
            break
        if allowed_mask[rows[i]] and _add_if_absent(seen, canonical_rows[rows[i]]):
            indexes[count], selected_rows[count] = i, rows[i]
            selected_scores[count] = _round_score(np.float64(scores[i]))
            count += 1
    return indexes[:count], selected_rows[:count], selected_scores[:count]


@compile_subroutine
def _round_score(score: float) -> float:
    scale = 1e6
    while score * scale < 1e5 and scale < 1e20:
        scale *= 10
    return np.rint(score * scale) / scale


@compile_subroutine
def _add_if_absent(table: np.ndarray, value: int) -> bool:
    """Add `value` to a hash set, and return whether it was absent.

    `table` uses linear probing. Its length is a power of two, and -1 marks an empty slot.
    """
    slot = (value * 0x9E3779B1 >> 16) & (len(table) - 1)
    while table[slot] >= 0:
        if table[slot] == value:
            return False
        slot = (slot + 1) & (len(table) - 1)
    table[slot] = value
    return True
