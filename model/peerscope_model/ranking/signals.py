"""The scorer's inputs: signals of a (query, candidate) pair.

Every signal depends only on the pair and the snapshot, never on the other candidates. A link between the
two companies is not a signal, because that is what training predicts.

The first word of a signal's name is its `SignalFamily`. A signal that depends only on the candidate belongs
in `retrieval.features.CANDIDATE_SIGNALS`. Any other is named in `SIGNAL_NAMES` and written by
`_compute_signals`, in the same order.
"""

from enum import StrEnum, auto
from typing import NamedTuple

import numpy as np
from numpy import float32

from peerscope_model.numeric.jit import compile_kernel, compile_subroutine
from peerscope_model.numeric.sparse import (
    SparseVector,
    VectorBatch,
    allocate_floats,
    allocate_integers,
    build_vector_batch,
    clear_keys,
    compute_dot_products,
    copy_row,
    mark_keys,
    raise_to_power,
    select_largest,
)
from peerscope_model.numeric.vectors import (
    compute_centroid,
    compute_cosines,
    compute_three_cosines,
    get_unit_vector,
    prefetch_rows,
)
from peerscope_model.retrieval.features import (
    BLANK_TEXT_COLUMN,
    CANDIDATE_SIGNALS,
    CATEGORY_NAMES,
    COMPARED_FEATURE_NAMES,
    FIRST_CATEGORY_COLUMN,
    FIRST_COMPARED_COLUMN,
    LANGUAGE_COLUMN,
    MAX_CATEGORIES,
    NAME_RARITY_COLUMN,
    OPTIONAL_FEATURE_NAMES,
    REVENUE_COLUMN,
    TWO_SIDED_SIGNALS,
    FeatureArrays,
)
from peerscope_model.retrieval.query import (
    Query,
    QueryArguments,
    QueryExpansion,
    expand_query,
    scale_by_degree,
)


class SignalFamily(StrEnum):
    """The source of a signal."""

    TEXT = auto()
    TOPICS = auto()
    GRAPH = auto()
    TERMS = auto()
    WALK = auto()
    EXPANSION = auto()
    GROUPS = auto()
    ATTRIBUTES = auto()
    POPULARITY = auto()  # how well known one company is; the similarity head never reads these


MAX_CENTROID_PEERS = 50.0
# A gap is in standard deviations. It is centered, so that an unknown value, at 0, is neutral.
MAX_GAP = 3.0
TYPICAL_GAP = 0.7
CATEGORY_TESTS = ("same", "different", "voted", "rare", "related")

# Sums over the candidate's peers, in the order of `QueryVectors.peer_walks`.
PEER_WALK_SIGNALS = (
    "walk common peers",
    "walk rare common peers",
    "walk three steps",
    "walk from neighbors",
    "walk from neighbors_with_peers",
    "walk from peers of neighbors",
    "walk from peers of neighbors_with_peers",
    "walk from similarity of neighbors_with_peers",
)
# Sums over the candidate's text neighbors, in the order of `QueryVectors.neighbor_walks`.
NEIGHBOR_WALK_SIGNALS = (
    "walk peers among neighbors",
    "walk two steps among neighbors",
    "walk peers of neighbors_with_peers among neighbors",
    "expansion common neighbors",
)
SIGNAL_NAMES = (
    "text cosine",
    "topics cosine",
    "text business cosine",
    "text cosine across languages",
    "graph cosine",
    "graph neighbor centroid cosine",
    "graph peer centroid cosine",
    "terms cosine",
    "terms candidate mentions query",
    "terms query mentions candidate",
    *PEER_WALK_SIGNALS,
    *NEIGHBOR_WALK_SIGNALS,
    "groups parties",
    *CANDIDATE_SIGNALS,
    *(f"attributes close {name}" for name in OPTIONAL_FEATURE_NAMES),
    *(f"attributes gap {name}" for name in COMPARED_FEATURE_NAMES),
    "attributes candidate older",
    "popularity shared revenue",
    *(f"attributes {test} {name}" for name in CATEGORY_NAMES for test in CATEGORY_TESTS),
    "terms either blank",
    *TWO_SIDED_SIGNALS.values(),
    "walk peers of query",
    "walk query has peers",
    "walk max similarity of neighbors_with_peers",
)
SIGNAL_COUNT = len(SIGNAL_NAMES)

# The row at which each block of signals starts.
_GRAPH_START = SIGNAL_NAMES.index("graph cosine")
_TERMS_START = SIGNAL_NAMES.index("terms cosine")
_PEER_WALK_START = SIGNAL_NAMES.index(PEER_WALK_SIGNALS[0])
_NEIGHBOR_WALK_START = SIGNAL_NAMES.index(NEIGHBOR_WALK_SIGNALS[0])
_PARTIES_START = SIGNAL_NAMES.index("groups parties")
_CANDIDATE_START = SIGNAL_NAMES.index(CANDIDATE_SIGNALS[0])
_CLOSENESS_START = SIGNAL_NAMES.index(f"attributes close {OPTIONAL_FEATURE_NAMES[0]}")
_GAP_START = SIGNAL_NAMES.index(f"attributes gap {COMPARED_FEATURE_NAMES[0]}")
_OLDER_START = SIGNAL_NAMES.index("attributes candidate older")
_CATEGORY_START = SIGNAL_NAMES.index(f"attributes same {CATEGORY_NAMES[0]}")
_BLANK_START = SIGNAL_NAMES.index("terms either blank")
_QUERY_START = _BLANK_START + 1
_CATEGORY_COUNT = len(CATEGORY_NAMES)
_CATEGORY_TEST_COUNT = len(CATEGORY_TESTS)
_TWO_SIDED_COUNT = len(TWO_SIDED_SIGNALS)


class QueryVectors(NamedTuple):
    """The dense and sparse vectors that a query's candidates are compared with."""

    graph: np.ndarray  # unit vectors: the query, its neighbors' centroid, its peers' centroid
    terms: VectorBatch  # its TF-IDF row, and its name's term
    # Summed over a candidate's peers, neighbors and groups. Each is scaled so that a sum of 1 is significant.
    peer_walks: VectorBatch
    neighbor_walks: VectorBatch
    parties: VectorBatch
    category_votes: np.ndarray  # for each category code, its total weight among the query's neighbors


def get_signal_family(signal_name: str) -> SignalFamily:
    return SignalFamily(signal_name.split()[0])


def compute_signals(query: Query, candidates: FeatureArrays, indexes: np.ndarray) -> np.ndarray:
    """Return the [SIGNAL_NAMES, indexes] signals of `query` with the given rows of `candidates`."""
    index, indexes = query.search_index, indexes.astype(np.int32, copy=False)
    return _compute_signals(
        query.kernel_arguments,
        index.arrays,
        index.party_weights,
        index.label_tables,
        candidates,
        indexes,
        index.scratch_table,
    )


@compile_kernel
def _compute_signals(
    query: QueryArguments,
    base: FeatureArrays,
    party_weights: np.ndarray,
    label_tables: tuple[np.ndarray, np.ndarray],
    candidates: FeatureArrays,
    rows: np.ndarray,
    scratch: np.ndarray,
) -> np.ndarray:
    arrays, query_index, _, neighbors_with_peers = query
    expansion = expand_query(query, base.peers, scratch)
    vectors = _build_query_vectors(query, base, expansion, party_weights, scratch)
    query_static = arrays.static_features[query_index]
    out = np.zeros((SIGNAL_COUNT, len(rows)), float32)

    query_text, candidate_text = arrays.text_arrays, candidates.text_arrays
    text_vector = get_unit_vector(query_text.text_vectors, query_index)
    topic_vector = get_unit_vector(query_text.topic_vectors, query_index)
    text_cosines = compute_cosines(candidate_text.text_vectors, rows, text_vector)
    topic_cosines = compute_cosines(candidate_text.topic_vectors, rows, topic_vector)
    business_vector = get_unit_vector(arrays.business_vectors, query_index)
    business_cosines = compute_cosines(candidates.business_vectors, rows, business_vector)
    compute_three_cosines(candidates.graph_vectors, rows, vectors.graph, out[_GRAPH_START:_TERMS_START])

    peer_sums = compute_dot_products(candidates.peers, rows, vectors.peer_walks, scratch)
    _write_log1p(peer_sums, out[_PEER_WALK_START:_NEIGHBOR_WALK_START])
    neighbor_sums = compute_dot_products(candidates.neighbors, rows, vectors.neighbor_walks, scratch)
    _write_log1p(neighbor_sums, out[_NEIGHBOR_WALK_START:_PARTIES_START])
    party_sums = compute_dot_products(candidates.groups, rows, vectors.parties, scratch)
    _write_log1p(party_sums, out[_PARTIES_START:_CANDIDATE_START])
    _write_attribute_signals(
        query_static, vectors.category_votes, label_tables, candidates.static_features, rows, out
    )

    term_products = compute_dot_products(candidate_text.terms, rows, vectors.terms, scratch)
    mark_keys(vectors.terms.keys, scratch)
    for i, row in enumerate(rows):
        out[0, i], out[1, i], out[2, i] = text_cosines[i], topic_cosines[i], business_cosines[i]
        # Terms and topics can't match across languages, so the text model must count for more.
        if candidates.static_features[row, LANGUAGE_COLUMN] != query_static[LANGUAGE_COLUMN]:
            out[3, i] = text_cosines[i]
        out[_TERMS_START, i] = np.sqrt(term_products[0, i])
        out[_TERMS_START + 1, i] = (term_products[1, i] > 0) * query_static[NAME_RARITY_COLUMN]
        name_term = candidates.name_terms[row]
        if name_term >= 0 and vectors.terms.values[scratch[name_term], 0] > 0:
            out[_TERMS_START + 2, i] = candidates.static_features[row, NAME_RARITY_COLUMN]
    clear_keys(vectors.terms.keys, scratch)

    for column in range(_TWO_SIDED_COUNT):
        _fill_row(out[_QUERY_START + column], np.float64(query_static[column]))
    peer_count, max_similarity = len(expansion.peers.indices), 0.0
    for similarity in neighbors_with_peers.values:
        max_similarity = max(max_similarity, similarity)
    _fill_row(out[SIGNAL_COUNT - 3], np.log(1.0 + peer_count))
    _fill_row(out[SIGNAL_COUNT - 2], 1.0 * (peer_count > 0))
    _fill_row(out[SIGNAL_COUNT - 1], max_similarity)
    return out


@compile_subroutine
def _build_query_vectors(
    query: QueryArguments,
    base: FeatureArrays,
    expansion: QueryExpansion,
    party_weights: np.ndarray,
    scratch: np.ndarray,
) -> QueryVectors:
    arrays, query_index, _, similarities = query
    neighbors, top_peers = expansion.neighbors, select_largest(expansion.peers, MAX_CENTROID_PEERS)
    graph = np.zeros((3, arrays.graph_vectors.shape[1]), float32)
    for k, value in enumerate(get_unit_vector(arrays.graph_vectors, query_index)):
        graph[0, k] = value
    compute_centroid(base.graph_vectors, neighbors.indices, neighbors.values, graph[1])
    compute_centroid(base.graph_vectors, top_peers.indices, top_peers.values, graph[2])
    peer_walks = [
        expansion.peers,
        _divide_values(scale_by_degree(expansion.peers, base.peers, -1.0), 0.05),
        _divide_values(expansion.peers_of_peers, 0.1),
        _divide_values(neighbors, 0.01),
        _divide_values(scale_by_degree(expansion.neighbors_with_peers, base.peers, -0.5), 0.005),
        _divide_values(expansion.peers_of_neighbors, 0.003),
        _divide_values(expansion.peers_of_neighbors_with_peers, 0.003),
        raise_to_power(similarities, 2.0, 1 / 0.02),
    ]
    neighbor_walks = [
        _divide_values(expansion.peers, 0.2),
        _divide_values(expansion.peers_of_peers, 0.03),
        _divide_values(expansion.peers_of_neighbors_with_peers, 0.003),
        _divide_values(neighbors, 0.01),
    ]
    parties = copy_row(arrays.groups, query_index)
    for i in range(len(parties.indices)):
        parties.values[i] *= party_weights[parties.indices[i]] / 0.3
    # The neighbors' votes stand in for a sector, industry or country that the query lacks.
    category_votes = np.zeros(MAX_CATEGORIES + 1, float32)
    for i in range(len(neighbors.indices)):
        for column in range(FIRST_CATEGORY_COLUMN, FIRST_CATEGORY_COLUMN + _CATEGORY_COUNT):
            category_votes[int(base.static_features[neighbors.indices[i], column])] += neighbors.values[i]
    category_votes[0] = 0
    terms = copy_row(arrays.text_arrays.terms, query_index)
    return QueryVectors(
        graph,
        build_vector_batch([terms, _build_one_hot(np.int64(arrays.name_terms[query_index]))], scratch),
        build_vector_batch(peer_walks, scratch),
        build_vector_batch(neighbor_walks, scratch),
        build_vector_batch([parties], scratch),
        category_votes,
    )


@compile_subroutine
def _write_attribute_signals(
    query_static: np.ndarray,
    category_votes: np.ndarray,
    label_tables: tuple[np.ndarray, np.ndarray],
    static_features: np.ndarray,
    rows: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the signals from `_CANDIDATE_START` to `_BLANK_START` inclusive."""
    label_rarities, label_similarities = label_tables
    for i, row in enumerate(rows):
        prefetch_rows(static_features, rows, i)
        for column in range(_CLOSENESS_START - _CANDIDATE_START):
            out[_CANDIDATE_START + column, i] = static_features[row, column]
        for offset in range(_OLDER_START - _GAP_START):
            column = FIRST_COMPARED_COLUMN + offset
            difference = query_static[column] - static_features[row, column]
            gap = abs(difference)
            if gap >= 0:  # False for NaN, when either value is unknown.
                out[_GAP_START + offset, i] = min(gap, MAX_GAP) - TYPICAL_GAP
                if offset < _GAP_START - _CLOSENESS_START:
                    out[_CLOSENESS_START + offset, i] = np.exp(float32(-2) * gap) - 0.3
                if offset == 0:  # the founding year
                    out[_OLDER_START, i] = np.sign(difference)
        # The largest companies compete with each other across industries.
        shared_revenue = min(query_static[REVENUE_COLUMN], static_features[row, REVENUE_COLUMN])
        out[_OLDER_START + 1, i] = max(shared_revenue, float32(0)) ** 2
        for offset in range(_CATEGORY_COUNT):
            column, start = FIRST_CATEGORY_COLUMN + offset, _CATEGORY_START + _CATEGORY_TEST_COUNT * offset
            query_code, candidate_code = query_static[column], static_features[row, column]
            both_known = (query_code > 0) & (candidate_code > 0)
            out[start, i] = both_known & (query_code == candidate_code)
            out[start + 1, i] = both_known & (query_code != candidate_code)
            out[start + 2, i] = np.sqrt(category_votes[int(candidate_code)])
            out[start + 3, i] = out[start, i] * label_rarities[int(candidate_code)]
            out[start + 4, i] = label_similarities[int(query_code), int(candidate_code)]
        out[_BLANK_START, i] = max(query_static[BLANK_TEXT_COLUMN], static_features[row, BLANK_TEXT_COLUMN])


@compile_subroutine
def _build_one_hot(key: int) -> SparseVector:
    """Return a vector with a 1 at `key`, or an empty one if `key` is negative."""
    indices, values = allocate_integers(np.int64(key >= 0)), allocate_floats(np.int64(key >= 0))
    if key >= 0:
        indices[0], values[0] = key, 1
    return SparseVector(indices, values)


@compile_subroutine
def _divide_values(vector: SparseVector, divisor: float) -> SparseVector:
    return raise_to_power(vector, 1.0, 1 / divisor)


@compile_subroutine
def _write_log1p(sums: np.ndarray, out: np.ndarray) -> None:
    """Write `log(1 + sums)` to `out`, which must be zero on entry. Extra rows of `sums` are ignored."""
    for signal in range(len(out)):
        for i in range(out.shape[1]):
            if sums[signal, i] > 0:
                out[signal, i] = np.log(float32(1) + sums[signal, i])


@compile_subroutine
def _fill_row(row: np.ndarray, value: float) -> None:
    for i in range(len(row)):
        row[i] = value
