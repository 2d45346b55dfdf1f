"""Tunes the alternatives' HNSW indexes on Peerscope's embeddings, for the most speed at a recall of 0.97."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import faiss
import msgspec
import numpy as np

from benchmarks.alternatives import K
from benchmarks.workloads import Workloads
from peerscope_model.numeric.vectors import normalize_vectors
from peerscope_model.retrieval.index import SearchIndex
from peerscope_model.snapshot import Snapshot

TARGET_RECALL = 0.97
QUERY_COUNT, CHUNK_SIZE = 200, 20_000


class HnswParameters(NamedTuple):
    m: int
    ef_construction: int


DEFAULT_PARAMETERS, LARGE_PARAMETERS = HnswParameters(16, 64), HnswParameters(32, 160)


def choose_parameters(vector_count: int) -> HnswParameters:
    # With a million vectors, the default parameters never reach TARGET_RECALL.
    return DEFAULT_PARAMETERS if vector_count < 500_000 else LARGE_PARAMETERS


class Embeddings:
    def __init__(self, snapshot: Snapshot, workloads: Workloads) -> None:
        self.vectors = SearchIndex.from_snapshot(snapshot).features.graph_vectors
        self.catalog, self.query_rows = workloads.catalog, workloads.rows[:QUERY_COUNT]
        self.queries = normalize_vectors(self.vectors[self.query_rows])

    def iter_chunks(self) -> Iterator[tuple[range, np.ndarray]]:
        for start in range(0, len(self.vectors), CHUNK_SIZE):
            vectors = normalize_vectors(self.vectors[start : start + CHUNK_SIZE])
            yield range(start, start + len(vectors)), vectors

    def create_recall_function(
        self, allowed_mask: np.ndarray | None = None
    ) -> Callable[[Iterable[Sequence[int]]], float]:
        """Compare with exact search. Vectors tie, so a result as close as the last exact one counts."""
        top_scores = np.full((len(self.query_rows), K), -np.inf, np.float32)
        for rows, vectors in self.iter_chunks():
            indexes = np.arange(len(rows))
            if allowed_mask is not None:
                indexes = indexes[allowed_mask[rows.start : rows.stop]]
            scores = self.queries @ vectors[indexes].T
            scores[self.query_rows[:, None] == indexes + rows.start] = -np.inf
            top_scores = np.partition(np.hstack([top_scores, scores]), -K)[:, -K:]

        def compute_recall(results: Iterable[Sequence[int]]) -> float:
            hit_count = 0
            for query_row, query, exact_scores, rows in zip(
                self.query_rows, self.queries, top_scores, results, strict=True
            ):
                vectors = normalize_vectors(self.vectors[[row for row in rows if row not in (query_row, -1)]])
                hit_count += min(K, np.count_nonzero(vectors @ query >= exact_scores.min() - 1e-5))
            return hit_count / max(np.isfinite(top_scores).sum(), 1)

        return compute_recall


def find_minimum_ef_search(low: int, high: int, compute_recall: Callable[[int], float]) -> int:
    """Return the least value that reaches TARGET_RECALL, to within 5%, or `high` if none does."""
    failing, passing = low - 1, low
    while passing < high and compute_recall(passing) < TARGET_RECALL:
        failing, passing = passing, min(2 * passing, high)
    while passing - failing > max(1, passing // 20) and compute_recall(passing) >= TARGET_RECALL:
        middle = (failing + passing) // 2
        failing, passing = (failing, middle) if compute_recall(middle) >= TARGET_RECALL else (middle, passing)
    return passing


def _build_index(embeddings: Embeddings, parameters: HnswParameters) -> tuple[faiss.Index, float]:
    """Return an index with the least sufficient `efSearch`, and its recall."""
    index = faiss.IndexHNSWFlat(embeddings.vectors.shape[1], parameters.m, faiss.METRIC_INNER_PRODUCT)
    index.hnsw.efConstruction = parameters.ef_construction
    compute_recall = embeddings.create_recall_function()
    for _, vectors in embeddings.iter_chunks():
        index.add(vectors)

    @cache
    def measure_recall(ef_search: int) -> float:
        options = faiss.SearchParametersHNSW(efSearch=ef_search)
        return compute_recall(index.search(embeddings.queries, K + 1, params=options)[1].tolist())

    index.hnsw.efSearch = find_minimum_ef_search(4, 4096, measure_recall)
    return index, measure_recall(index.hnsw.efSearch)


def prepare_faiss(embeddings: Embeddings, directory: Path) -> str:
    """Write the index and the company rows to `directory`, and return a summary of the tuning."""
    parameters = choose_parameters(len(embeddings.vectors))
    index, recall = _build_index(embeddings, parameters)
    if parameters == DEFAULT_PARAMETERS and index.hnsw.efSearch > 2 * K:
        parameters = LARGE_PARAMETERS  # A denser graph needs a smaller efSearch.
        index, recall = _build_index(embeddings, parameters)
    faiss.write_index(index, str(directory / "index"))
    (directory / "rows").write_bytes(
        msgspec.json.encode(embeddings.catalog.get_summaries(range(index.ntotal)))
    )
    return f"M {parameters.m}, efSearch {index.hnsw.efSearch}, recall {recall:.3f}"
