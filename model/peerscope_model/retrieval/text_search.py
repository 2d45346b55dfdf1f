"""Finds the base companies with the most similar text, through a vector index and TF-IDF posting lists."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from peerscope_model.numeric.jit import compile_kernel, compile_subroutine, map_in_threads
from peerscope_model.numeric.sparse import (
    CsrMatrix,
    SparseVector,
    allocate_floats,
    allocate_integers,
    build_csr_from_padded,
    clear_keys,
    collect_unique_keys,
    copy_row,
    drop_index,
    get_scratch_table,
    select_largest,
    sum_weighted_rows,
)
from peerscope_model.numeric.vectors import normalize_vectors, quantize_vectors
from peerscope_model.progress import ProgressCallback, ignore_progress
from peerscope_model.retrieval.features import CompanyFeatures
from peerscope_model.retrieval.vector_index import VectorIndex
from peerscope_model.text.similarity import (
    TextArrays,
    build_dense_text_vectors,
    compute_neighbor_similarities,
)

MAX_NEIGHBORS = 30
DENSE_CANDIDATE_COUNT = 96
TERM_CANDIDATE_COUNT = 64.0
POSTINGS_BUDGET = 4000  # posting entries read for every TERM_CANDIDATE_COUNT candidates
CHUNK_SIZE = 1024
SEARCH_BATCH_SIZE = 8 * CHUNK_SIZE

# `VectorIndex.search_batch`, in this process or in the worker.
type BatchSearch = Callable[[np.ndarray, int], np.ndarray]


@dataclass(frozen=True)
class TextSearchIndex:
    """The indexes over the base companies' text."""

    base_features: CompanyFeatures
    projection: np.ndarray  # from dense text vectors to the space of `vector_index`
    vector_index: VectorIndex
    postings: sparse.csr_array  # [vocabulary, base companies]

    @classmethod
    def from_features(cls, features: CompanyFeatures, projection: np.ndarray) -> Self:
        vectors = np.empty((len(features), projection.shape[1]), np.int8)
        for start in range(0, len(features), CHUNK_SIZE):
            rows = slice(start, start + CHUNK_SIZE)
            dense = build_dense_text_vectors(features.text_vectors[rows], features.topic_vectors[rows])
            vectors[rows] = quantize_vectors(dense @ projection)
        return cls(features, projection, VectorIndex.from_vectors(vectors), features.terms.T.tocsr())

    @cached_property
    def text_arrays(self) -> TextArrays:
        return self.base_features.build_text_arrays()

    @cached_property
    def posting_arrays(self) -> CsrMatrix:
        return CsrMatrix.from_scipy(self.postings)

    def find_neighbors(
        self,
        features: CompanyFeatures,
        base_rows: np.ndarray,
        search_batch: BatchSearch,
        progress: ProgressCallback = ignore_progress,
    ) -> sparse.csr_array:
        """Return the [features, base companies] similarities of each company's neighbors, best first.

        `base_rows` holds each company's own base row, which is excluded, or -1 if it has none.
        """
        queries, base_row_count = features.build_text_arrays(), len(self.base_features)
        limit = min(MAX_NEIGHBORS, base_row_count // 8 + 1)
        neighbor_rows = np.zeros((len(features), limit), np.int32)
        neighbor_similarities = np.zeros((len(features), limit), np.float32)

        def run_job(job: tuple[np.ndarray, np.ndarray]) -> None:
            indexes, dense_results = job
            base, postings = self.text_arrays, self.posting_arrays
            scratch = get_scratch_table(max(self.postings.shape))
            for index, dense_rows in zip(indexes.tolist(), dense_results.astype(np.int32), strict=True):
                rows, similarities = _score_neighbor_candidates(
                    queries, index, int(base_rows[index]), dense_rows, base, postings, scratch
                )
                best = np.lexsort((rows, -similarities))[:limit]
                neighbor_rows[index, : len(best)] = rows[best]
                neighbor_similarities[index, : len(best)] = similarities[best]

        # Companies in one cell read the same rows, which then stay in the CPU cache.
        order = np.argsort(self.vector_index.cell_ids[base_rows], kind="stable")
        for start in range(0, len(order), SEARCH_BATCH_SIZE):
            batch = order[start : start + SEARCH_BATCH_SIZE]
            dense = build_dense_text_vectors(queries.text_vectors[batch], queries.topic_vectors[batch])
            results = search_batch(normalize_vectors(dense @ self.projection), DENSE_CANDIDATE_COUNT)
            jobs = [
                (batch[offset : offset + CHUNK_SIZE], results[offset : offset + CHUNK_SIZE])
                for offset in range(0, len(batch), CHUNK_SIZE)
            ]
            list(map_in_threads(run_job, jobs) if len(jobs) > 1 else map(run_job, jobs))
            progress("Finding neighbors", start + len(batch), len(features))
        return build_csr_from_padded(neighbor_rows, neighbor_similarities, base_row_count)


@compile_subroutine
def search_postings(
    postings: CsrMatrix, terms: SparseVector, candidate_count: float, scratch: np.ndarray
) -> SparseVector:
    """Return partial TF-IDF cosines with the companies that share `terms`.

    Reads the most informative terms first, until it exhausts a budget proportional to `candidate_count`.
    """
    term_count = len(terms.indices)
    list_sizes, priorities = allocate_integers(term_count), allocate_floats(term_count)
    for i in range(term_count):
        list_sizes[i] = postings.indptr[terms.indices[i] + 1] - postings.indptr[terms.indices[i]]
        priorities[i] = terms.values[i] / np.sqrt(list_sizes[i] + 10)
    budget, entry_count = POSTINGS_BUDGET * max(1.0, candidate_count // TERM_CANDIDATE_COUNT), 0
    indices, values, selected_count = allocate_integers(term_count), allocate_floats(term_count), 0
    while selected_count < term_count:
        best = 0
        for i in range(term_count):
            best = i if priorities[i] > priorities[best] else best
        entry_count += list_sizes[best]
        if entry_count > budget:
            break
        indices[selected_count], values[selected_count] = terms.indices[best], terms.values[best]
        priorities[best] = -1
        selected_count += 1
    selected_terms = SparseVector(indices[:selected_count], values[:selected_count])
    return sum_weighted_rows(postings, selected_terms, budget, scratch)


@compile_kernel
def _score_neighbor_candidates(
    queries: TextArrays,
    query_index: int,
    query_row: int,
    dense_rows: np.ndarray,
    base: TextArrays,
    postings: CsrMatrix,
    scratch: np.ndarray,
) -> SparseVector:
    """Return the similarities of `dense_rows` and of the best TF-IDF matches, without `query_row`."""
    term_scores = search_postings(
        postings, copy_row(queries.terms, query_index), TERM_CANDIDATE_COUNT, scratch
    )
    term_matches = select_largest(term_scores, TERM_CANDIDATE_COUNT)
    # FAISS pads its results with -1.
    dense_matches = drop_index(SparseVector(dense_rows, allocate_floats(len(dense_rows))), np.int64(-1))
    matches = [drop_index(dense_matches, query_row), drop_index(term_matches, query_row)]
    rows = collect_unique_keys(matches, scratch)
    clear_keys(rows, scratch)
    return SparseVector(rows, compute_neighbor_similarities(queries, query_index, base, rows, scratch))
