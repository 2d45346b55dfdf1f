"""Candidate retrieval: selects the few hundred base companies that are worth scoring for a query."""

import numpy as np

from peerscope_model.numeric.jit import compile_kernel
from peerscope_model.numeric.sparse import (
    CsrMatrix,
    SparseVector,
    allocate_floats,
    clear_keys,
    collect_unique_keys,
    copy_row,
    drop_index,
    filter_entries,
    get_sparse_row,
    select_largest,
)
from peerscope_model.numeric.vectors import compute_cosines, get_unit_vector
from peerscope_model.retrieval.features import REVENUE_COLUMN
from peerscope_model.retrieval.query import Query, QueryArguments, expand_query
from peerscope_model.retrieval.text_search import search_postings
from peerscope_model.retrieval.vector_index import SEARCH_BREADTH, FilterMask

# Candidates from each source at depth 1, which serves about 100 results. They scale with the depth.
GRAPH_LIMIT = SEARCH_BREADTH
TERM_LIMIT = 100
PEER_LIMIT = 1000
WALK_LIMIT = 120
SHORT_WALK_LIMIT = 50
POPULAR_LIMIT = 100
LARGEST_LIMIT = 50
MIN_LARGE_REVENUE = 1.0  # in standard deviations of log revenue above the mean
# At this pass rate or above, an unfiltered search may return enough rows that pass.
MIN_POST_FILTER_RATE = 0.7


def retrieve_candidates(
    query: Query, depth: float, filter_mask: FilterMask, *, include_popular: bool = False
) -> np.ndarray:
    """Return the sorted base rows to score. All pass `filter_mask`, and none is the query's own row."""
    if filter_mask.row_count <= (GRAPH_LIMIT + TERM_LIMIT) * depth:
        return filter_mask.rows[filter_mask.rows != query.row]
    index = query.search_index
    graph_rows = _search_graph_index(query, depth, filter_mask, include_popular)
    if not len(query.neighbors_with_peers.indices):  # Its walks would find nothing.
        graph_rows = np.concatenate([graph_rows, _search_popular_companies(query, depth, filter_mask)])
    rows = _merge_sources(
        query.kernel_arguments,
        graph_rows,
        get_sparse_row(query.features.non_peer_edges, query.feature_index),
        index.arrays.peers,
        index.text_index.posting_arrays,
        filter_mask.mask,
        depth,
        index.scratch_table,
    )
    rows.sort()
    return rows


def _search_graph_index(
    query: Query, depth: float, filter_mask: FilterMask, include_popular: bool
) -> np.ndarray:
    if depth == 1 and filter_mask.pass_rate >= MIN_POST_FILTER_RATE:
        rows = query.graph_candidates[filter_mask.mask[query.graph_candidates]]
        if len(rows) >= MIN_POST_FILTER_RATE * GRAPH_LIMIT:
            return rows
    index = query.search_index
    rows = index.graph_index.find_candidates(query.graph_vector, int(GRAPH_LIMIT * depth), filter_mask)
    if not include_popular:
        return rows
    # When a filter leaves no similar company, an analyst names the most popular of those that pass.
    popular_rows = filter_mask.get_top_rows(index.graph_index.norms)[: int(POPULAR_LIMIT * depth)]
    return np.concatenate([rows, popular_rows])


def _search_popular_companies(query: Query, depth: float, filter_mask: FilterMask) -> np.ndarray:
    """Scan the most popular companies by business vector. Broad ones are far from every niche's cell."""
    index = query.search_index
    rows = filter_mask.get_top_rows(index.graph_index.norms)
    business_vector = get_unit_vector(query.arrays.business_vectors, query.feature_index)
    products = compute_cosines(index.arrays.business_vectors, rows, business_vector)
    products *= index.graph_index.norms.take(rows)
    rows = select_largest(SparseVector(rows, products), POPULAR_LIMIT * float(depth)).indices
    if query.arrays.static_features[query.feature_index, REVENUE_COLUMN] < MIN_LARGE_REVENUE:
        return rows
    # The largest companies compete with each other, however their descriptions differ.
    return np.concatenate([rows, filter_mask.get_top_rows(index.revenues)[: int(LARGEST_LIMIT * depth)]])


@compile_kernel
def _merge_sources(
    query: QueryArguments,
    graph_rows: np.ndarray,
    non_peer_edges: SparseVector,
    base_peers: CsrMatrix,
    postings: CsrMatrix,
    allowed_mask: np.ndarray,
    depth: float,
    scratch: np.ndarray,
) -> np.ndarray:
    """Return the union of `graph_rows` and the best allowed rows from each other source."""
    arrays, query_index, query_row, _ = query
    expansion = expand_query(query, base_peers, scratch)
    terms = copy_row(arrays.text_arrays.terms, query_index)
    sources = [
        (search_postings(postings, terms, TERM_LIMIT * depth, scratch), TERM_LIMIT),
        (expansion.peers, PEER_LIMIT),
        (expansion.peers_of_peers, WALK_LIMIT),
        (expansion.peers_of_neighbors_with_peers, WALK_LIMIT),
        (expansion.neighbors, SHORT_WALK_LIMIT),
        (expansion.peers_of_neighbors, SHORT_WALK_LIMIT),
        (non_peer_edges, SHORT_WALK_LIMIT),
    ]
    selections = [SparseVector(graph_rows, allocate_floats(len(graph_rows)))]
    for source, limit in sources:
        selections.append(select_largest(filter_entries(source, allowed_mask[source.indices]), limit * depth))
    rows = collect_unique_keys(selections, scratch)
    clear_keys(rows, scratch)
    return drop_index(SparseVector(rows, allocate_floats(len(rows))), query_row).indices
