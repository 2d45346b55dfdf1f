"""Training examples for the scorer: held-out peer links, with every signal computed without those links."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import batched
from typing import Self

import numpy as np
from scipy import sparse

from peerscope_model.numeric.sparse import get_sparse_row
from peerscope_model.ranking.signals import SIGNAL_NAMES, compute_signals
from peerscope_model.retrieval.candidates import retrieve_candidates
from peerscope_model.retrieval.features import BLANK_TEXT_COLUMN
from peerscope_model.retrieval.index import SearchIndex
from peerscope_model.retrieval.query import Query

FOLD_COUNT = 6
MAX_QUERIES_PER_FOLD = 800
# The share of linked companies that one fold queries. More would leave a sparser graph than in production.
FOLD_QUERY_RATIO = 0.045
MIN_QUERY_COUNT = 60
MAX_QUERY_DEGREE = 30
TEXT_ONLY_INTERVAL = 5

# An example's columns: held-out peers, a sample of the retrieved candidates, and random companies.
POSITIVE_COUNT, HARD_NEGATIVE_COUNT, RANDOM_NEGATIVE_COUNT = 8, 256, 40
COLUMN_COUNT = POSITIVE_COUNT + HARD_NEGATIVE_COUNT + RANDOM_NEGATIVE_COUNT
POSITIVES = slice(0, POSITIVE_COUNT)
HARD_NEGATIVES = slice(POSITIVES.stop, POSITIVES.stop + HARD_NEGATIVE_COUNT)
RANDOM_NEGATIVES = slice(HARD_NEGATIVES.stop, COLUMN_COUNT)
# The first half of the random negatives is not restricted to a sector.
ANY_SECTOR_NEGATIVES = slice(RANDOM_NEGATIVES.start, RANDOM_NEGATIVES.start + RANDOM_NEGATIVE_COUNT // 2)

type HoldoutFold = dict[int, np.ndarray]  # query row → the rows of its held-out peers


def _get_peer_rows(peers: sparse.csr_array, row: int) -> np.ndarray:
    return get_sparse_row(peers, row).indices


def _find_eligible_rows(peers: sparse.csr_array) -> np.ndarray:
    """Return the companies that can be queries: those with peer links, except hubs."""
    degrees = np.diff(peers.indptr)
    return np.flatnonzero((degrees > 0) & (degrees <= MAX_QUERY_DEGREE))


def compute_fold_size(peers: sparse.csr_array) -> int:
    """Return the queries per fold, or 0 if there are too few peer links to train a scorer."""
    fold_size = min(MAX_QUERIES_PER_FOLD, int(len(_find_eligible_rows(peers)) * FOLD_QUERY_RATIO))
    return fold_size if fold_size * FOLD_COUNT >= MIN_QUERY_COUNT else 0


def plan_holdout_folds(peers: sparse.csr_array, rng: np.random.Generator) -> list[HoldoutFold]:
    """Choose the peer links to hold out. Return no folds if there are too few links to train a scorer.

    Half of the queries lose all their peer links, like a new company, and the others lose half of them.
    """
    eligible_rows = _find_eligible_rows(peers)
    if not (fold_size := compute_fold_size(peers)):
        return []
    weights = np.diff(peers.indptr)[eligible_rows].clip(max=3)
    folds = []
    for rows in rng.choice(eligible_rows, (FOLD_COUNT, fold_size), replace=False, p=weights / weights.sum()):
        fold = {row: rng.permutation(_get_peer_rows(peers, row)) for row in rows.tolist()}
        for row, peer_rows in fold.items():
            if rng.random() >= 0.5:
                fold[row] = peer_rows[: (len(peer_rows) + 1) // 2]
        folds.append(fold)
    return folds


def group_folds(folds: list[HoldoutFold], peers: sparse.csr_array) -> list[tuple[HoldoutFold, ...]]:
    """Group the folds that can be held out at the same time without exceeding FOLD_QUERY_RATIO."""
    max_query_count = len(_find_eligible_rows(peers)) * FOLD_QUERY_RATIO
    return list(batched(folds, max(1, int(max_query_count // len(folds[0]))), strict=False))


def select_text_only_rows(fold: HoldoutFold, peers: sparse.csr_array) -> np.ndarray:
    """Select some of the queries that lose all their peers, to simulate companies given as a description."""
    cold_rows = [row for row, held_out in fold.items() if len(held_out) == len(_get_peer_rows(peers, row))]
    return np.array(cold_rows[::TEXT_ONLY_INTERVAL], dtype=np.int64)


def list_holdout_pairs(folds: Iterable[HoldoutFold]) -> np.ndarray:
    """Return the held-out links of `folds` as [pairs, 2]."""
    pairs = [(row, peer) for fold in folds for row, held_out in fold.items() for peer in held_out]
    return np.array(pairs, dtype=np.int64).reshape(-1, 2)


@dataclass(frozen=True)
class TrainingExamples:
    """One example per query."""

    signal_names: list[str]
    signals: np.ndarray  # [examples, COLUMN_COUNT, signals]
    valid_mask: np.ndarray  # [examples, COLUMN_COUNT]: False for padding
    retrieved_mask: np.ndarray  # [examples, POSITIVE_COUNT]: whether retrieval returned that peer
    sampling_rates: np.ndarray  # [examples]: the share of the candidates that was kept as hard negatives

    def __len__(self) -> int:
        return len(self.signals)

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        return cls(
            parts[0].signal_names,
            np.concatenate([part.signals for part in parts]),
            np.concatenate([part.valid_mask for part in parts]),
            np.concatenate([part.retrieved_mask for part in parts]),
            np.concatenate([part.sampling_rates for part in parts]),
        )


class NegativeSampler:
    """Samples companies in proportion to their degree, so popularity cannot separate them from true peers."""

    def __init__(self, index: SearchIndex, degrees: np.ndarray, fold: HoldoutFold) -> None:
        sectors, positives = index.features.categories[:, 0], np.concatenate(list(fold.values()))
        # A company without text often exists only because it was named as a peer. With that link held out,
        # being empty would identify it as a positive, so such negatives must have a held-out link too.
        holdout_weights = np.bincount(positives, minlength=len(degrees)) * (degrees.sum() // len(positives))
        has_no_text = index.arrays.static_features[:, BLANK_TEXT_COLUMN] > 0
        weights = np.where(has_no_text, holdout_weights, degrees)
        order = np.argsort(sectors, kind="stable")
        self._rows = order.repeat(weights[order])  # Sorted by sector, each row repeated by its weight.
        self._sectors = sectors[self._rows]

    def sample_rows(self, sector: int, rng: np.random.Generator) -> np.ndarray:
        """Return RANDOM_NEGATIVE_COUNT rows: the first half from any sector, and the rest from `sector`."""
        start, stop = self._sectors.searchsorted(np.array([sector, sector + 1], self._sectors.dtype))
        draws = rng.integers([0, start], [len(self._rows), stop], (RANDOM_NEGATIVE_COUNT // 2, 2))
        return self._rows[draws.T.ravel()]


def build_examples(
    index: SearchIndex, fold: HoldoutFold, all_peers: sparse.csr_array, rng: np.random.Generator
) -> TrainingExamples:
    """Build the examples of `fold`. Its links must be absent from `index` and present in `all_peers`."""
    negative_sampler = NegativeSampler(index, np.diff(all_peers.indptr), fold)
    signals = []
    valid_mask = np.zeros((len(fold), COLUMN_COUNT), dtype=bool)
    retrieved_mask = np.zeros((len(fold), POSITIVE_COUNT), dtype=bool)
    sampling_rates = np.ones(len(fold), dtype=np.float32)
    for example, (query_row, held_out) in enumerate(fold.items()):
        query, positives = Query(index, index.features, query_row, query_row), held_out[:POSITIVE_COUNT]
        candidates = retrieve_candidates(query, 1.0, index.unfiltered_mask)
        retrieved_mask[example, : len(positives)] = np.isin(positives, candidates)

        blocked_rows = np.append(_get_peer_rows(all_peers, query_row), query_row)
        hard_negatives = rng.permutation(np.setdiff1d(candidates, blocked_rows))
        sampling_rates[example] = min(1, HARD_NEGATIVE_COUNT / max(1, len(hard_negatives)))
        random_negatives = negative_sampler.sample_rows(index.features.categories[positives[0], 0], rng)

        rows = np.full(COLUMN_COUNT, -1)
        rows[POSITIVES][: len(positives)] = positives
        rows[HARD_NEGATIVES][: len(hard_negatives)] = hard_negatives[:HARD_NEGATIVE_COUNT]
        rows[RANDOM_NEGATIVES] = np.where(np.isin(random_negatives, blocked_rows), -1, random_negatives)
        valid_mask[example] = rows >= 0
        signals.append(compute_signals(query, index.arrays, rows.clip(0)).T.astype(np.float16))
    return TrainingExamples(list(SIGNAL_NAMES), np.stack(signals), valid_mask, retrieved_mask, sampling_rates)
