"""A query company, and its expansion through text neighbors and peer links."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from peerscope_model.numeric.jit import compile_kernel, compile_subroutine
from peerscope_model.numeric.sparse import (
    CsrMatrix,
    SparseVector,
    allocate_floats,
    allocate_integers,
    copy_row,
    drop_index,
    filter_entries,
    get_sparse_row,
    normalize_sum,
    raise_to_power,
    select_largest,
    sum_weighted_rows,
)
from peerscope_model.numeric.vectors import get_unit_vector
from peerscope_model.retrieval.features import CompanyFeatures, FeatureArrays
from peerscope_model.retrieval.index import SearchIndex
from peerscope_model.retrieval.vector_index import SEARCH_BREADTH
from peerscope_model.text.similarity import compute_neighbor_similarities

# Counts that kernels pass to each other are floats, because Numba specializes on each integer constant.
MAX_NEIGHBORS_WITH_PEERS = 40.0
MAX_WALK_SOURCES = 100.0
MAX_WALK_TARGETS = 400.0
MAX_ROW_ENTRIES = 500.0

# A query's `arrays`, `feature_index`, `row` and `neighbors_with_peers`.
type QueryArguments = tuple[FeatureArrays, int, int, SparseVector]


class Query:
    """One company to search with. Derived values are computed on first use and shared by all candidates."""

    def __init__(
        self,
        search_index: SearchIndex,
        features: CompanyFeatures,
        feature_index: int,
        row: int,
        graph_candidates: np.ndarray | None = None,
    ) -> None:
        """`row` is the company's base row, or -1. A batch search can supply `graph_candidates`."""
        self.search_index = search_index
        self.features = features
        self.feature_index = feature_index
        self.row = row
        self.arrays = search_index.get_arrays(features)
        if graph_candidates is not None:
            self.graph_candidates = graph_candidates

    @property
    def graph_vector(self) -> np.ndarray:
        return get_unit_vector(self.arrays.graph_vectors, self.feature_index)

    @cached_property
    def graph_candidates(self) -> np.ndarray:
        """The base rows with the nearest graph embeddings."""
        return self.search_index.graph_index.find_candidates(self.graph_vector, SEARCH_BREADTH)

    @cached_property
    def neighbors_with_peers(self) -> SparseVector:
        """The text similarities of the most similar `graph_candidates` that have a peer link.

        A snapshot stores them for its base companies.
        """
        index = self.search_index
        if index.neighbors_with_peers is not None and self.features is index.features:
            return get_sparse_row(index.neighbors_with_peers, self.feature_index)
        return _find_neighbors_with_peers(
            self.arrays,
            self.feature_index,
            self.row,
            self.graph_candidates,
            index.arrays,
            index.scratch_table,
        )

    @property
    def kernel_arguments(self) -> QueryArguments:
        return self.arrays, self.feature_index, self.row, self.neighbors_with_peers


class QueryExpansion(NamedTuple):
    """Weights over the base companies around a query. None includes the query's own row."""

    peers: SparseVector  # its recorded peers
    neighbors: SparseVector  # its nearest by text
    neighbors_with_peers: SparseVector  # needed because most of `neighbors` may have no peers
    peers_of_peers: SparseVector
    peers_of_neighbors: SparseVector
    peers_of_neighbors_with_peers: SparseVector


@compile_subroutine
def expand_query(query: QueryArguments, base_peers: CsrMatrix, scratch: np.ndarray) -> QueryExpansion:
    arrays, index, row, similarities = query
    peers = drop_index(copy_row(arrays.peers, index), row)
    neighbors = normalize_sum(raise_to_power(copy_row(arrays.neighbors, index), 3.0, 1.0))
    neighbors_with_peers = normalize_sum(raise_to_power(similarities, 4.0, 1.0))
    return QueryExpansion(
        peers,
        neighbors,
        neighbors_with_peers,
        _walk_peer_edges(select_largest(peers, MAX_WALK_SOURCES), base_peers, row, scratch),
        _walk_peer_edges(neighbors, base_peers, row, scratch),
        _walk_peer_edges(neighbors_with_peers, base_peers, row, scratch),
    )


@compile_subroutine
def scale_by_degree(vector: SparseVector, peers: CsrMatrix, power: float) -> SparseVector:
    """Multiply each company's weight by `(peer count + 1) ** power`."""
    values = allocate_floats(len(vector.indices))
    for i, row in enumerate(vector.indices):
        degree = peers.indptr[row + 1] - peers.indptr[row]
        values[i] = vector.values[i] * np.float32(degree + 1) ** np.float32(power)
    return SparseVector(vector.indices, values)


@compile_subroutine
def _walk_peer_edges(
    sources: SparseVector, peers: CsrMatrix, excluded_row: int, scratch: np.ndarray
) -> SparseVector:
    # With power -1 a hub's contribution would vanish, and with power 0 it would dominate.
    targets = sum_weighted_rows(peers, scale_by_degree(sources, peers, -0.6), MAX_ROW_ENTRIES, scratch)
    return select_largest(drop_index(targets, excluded_row), MAX_WALK_TARGETS)


@compile_kernel
def _find_neighbors_with_peers(
    arrays: FeatureArrays,
    query_index: int,
    query_row: int,
    candidates: np.ndarray,
    base: FeatureArrays,
    scratch: np.ndarray,
) -> SparseVector:
    rows, count = allocate_integers(len(candidates)), 0
    for row in candidates:
        rows[count] = row
        count += (base.peers.indptr[row + 1] > base.peers.indptr[row]) & (row != query_row)
    rows = rows[:count]
    similarities = compute_neighbor_similarities(
        arrays.text_arrays, query_index, base.text_arrays, rows, scratch
    )
    nearest = select_largest(SparseVector(rows, similarities), MAX_NEIGHBORS_WITH_PEERS)
    return filter_entries(nearest, nearest.values > 0)
