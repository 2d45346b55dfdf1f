"""Each base company's top results, computed during the build by the same steps as a request."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from peerscope_model.numeric.jit import map_in_threads
from peerscope_model.numeric.sparse import build_csr_from_padded
from peerscope_model.numeric.vectors import normalize_vectors
from peerscope_model.progress import ProgressCallback
from peerscope_model.ranking.scorer import HEAD_NAMES, HeadName, Scorer
from peerscope_model.ranking.signals import compute_signals
from peerscope_model.ranking.topk import FIRST_TIER_SIZE, argsort_by_score, round_scores
from peerscope_model.retrieval.candidates import retrieve_candidates
from peerscope_model.retrieval.index import SearchIndex
from peerscope_model.retrieval.query import MAX_NEIGHBORS_WITH_PEERS, Query
from peerscope_model.retrieval.text_search import BatchSearch
from peerscope_model.retrieval.vector_index import SEARCH_BREADTH
from peerscope_model.snapshot import Snapshot, SnapshotWriter, load_dataclass, save_dataclass

# A large dataset's rankings are shortened to this many entries per head, but still fill a first page.
MAX_TOTAL_ENTRIES = 36_000_000
MIN_RANKING_LENGTH = 32
JOB_SIZE = 128
SEARCH_BATCH_SIZE = 8192


@dataclass(frozen=True)
class PrecomputedRankings:
    """For each head, [base companies, length] arrays of results, best first."""

    rows: dict[HeadName, np.ndarray]
    scores: dict[HeadName, np.ndarray]

    @classmethod
    def compute_rankings(
        cls, search_index: SearchIndex, scorer: Scorer, search_batch: BatchSearch, progress: ProgressCallback
    ) -> tuple[Self, SearchIndex]:
        """Rank every base company's candidates. `search_batch` searches the graph index.

        Also returns `search_index` with `neighbors_with_peers` and `static_features`, which are by-products.
        """
        features = search_index.features
        row_count = len(features)
        length = min(max(MAX_TOTAL_ENTRIES // row_count, MIN_RANKING_LENGTH), FIRST_TIER_SIZE, row_count - 1)
        # A ranking with too few candidates is padded with the company's own row, which is never a result.
        own_rows = np.arange(row_count, dtype=np.int32)[:, None]
        rankings = cls(
            {head_name: own_rows.repeat(length, axis=1) for head_name in HEAD_NAMES},
            {head_name: np.zeros((row_count, length), np.float32) for head_name in HEAD_NAMES},
        )
        neighbor_rows = np.zeros((row_count, int(MAX_NEIGHBORS_WITH_PEERS)), np.int32)
        neighbor_similarities = np.zeros(neighbor_rows.shape, np.float32)

        def run_job(job: tuple[np.ndarray, np.ndarray]) -> None:
            rows, search_results = job
            for row, graph_rows in zip(rows.tolist(), search_results.astype(np.int32), strict=True):
                query = Query(search_index, features, row, row, graph_rows[graph_rows >= 0])
                indices, values = query.neighbors_with_peers
                neighbor_rows[row, : len(indices)], neighbor_similarities[row, : len(indices)] = (
                    indices,
                    values,
                )
                rankings._write_rankings(query, scorer)

        # Companies in one cell share candidates, which then stay in the CPU cache.
        order = np.argsort(search_index.graph_index.cell_ids, kind="stable")
        for start in range(0, row_count, SEARCH_BATCH_SIZE):
            batch = order[start : start + SEARCH_BATCH_SIZE]
            results = search_batch(normalize_vectors(features.graph_vectors[batch]), SEARCH_BREADTH)
            if not start:  # Fill the lazy caches on one thread, so that each is computed once.
                run_job((batch[:1], results[:1]))
            jobs = [
                (batch[offset : offset + JOB_SIZE], results[offset : offset + JOB_SIZE])
                for offset in range(0, len(batch), JOB_SIZE)
            ]
            list(map_in_threads(run_job, jobs))
            progress("Ranking each company's peers", start + len(batch), row_count)
        return rankings, replace(
            search_index,
            neighbors_with_peers=build_csr_from_padded(neighbor_rows, neighbor_similarities, row_count),
            static_features=search_index.arrays.static_features,
        )

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Self:
        return load_dataclass(snapshot, "rankings", cls)

    def save_to_snapshot(self, writer: SnapshotWriter) -> None:
        save_dataclass(writer, "rankings", self)

    @cached_property
    def length(self) -> int:
        return self.rows["similarity"].shape[1]

    def _write_rankings(self, query: Query, scorer: Scorer) -> None:
        index = query.search_index
        candidates = retrieve_candidates(query, 1.0, index.unfiltered_mask)
        signals = compute_signals(query, index.arrays, candidates)
        for head_name in HEAD_NAMES:
            scores = scorer.compute_scores(signals, head_name)
            best = argsort_by_score(round_scores(scores), candidates, len(index.features), str)[: self.length]
            self.rows[head_name][query.row, : len(best)] = candidates[best]
            self.scores[head_name][query.row, : len(best)] = scores[best]
