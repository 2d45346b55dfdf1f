"""Neighbor sampling for HM², by random walks with restart (section 3.1 of the paper)."""

from typing import NamedTuple

import numpy as np

from peerscope_model.graph.dated_edges import DAY_BITS, EDGE_TYPES, encode_cutoffs
from peerscope_model.numeric.jit import compile_kernel, compile_subroutine, freeze_array
from peerscope_model.valuation.market import BlockedRows, MarketFeatures

# A member is any party: a person, an investor or an adviser.
COMPANY_SLOTS, MEMBER_SLOTS = 8, 4
SLOT_COUNT = COMPANY_SLOTS + MEMBER_SLOTS
EMPTY_SLOT = -1
WALK_LENGTH = 300
# The paper's 0.05 suits its small graph. Here, investors in thousands of companies would lead such a walk
# to unrelated ones.
RESTART_PROBABILITY = 0.5
# Link codes between two slots: three special codes, then EDGE_TYPES forward, then EDGE_TYPES in reverse.
NO_LINK, SELF_LINK, COLLEAGUE_LINK, FORWARD_OFFSET = range(4)
REVERSE_OFFSET = FORWARD_OFFSET + len(EDGE_TYPES)
LINK_CODE_COUNT = REVERSE_OFFSET + len(EDGE_TYPES)
NO_STAKE = 1e-3  # ξ in the paper
_MAX_SCANNED_EDGES = 256
# Rows of the table of visited nodes.
_NODE, _KIND, _VISITS = range(3)


class Neighborhoods(NamedTuple):
    """The sampled neighbors of a batch of subjects: companies in the first slots, members in the rest.

    In `links` and `stakes`, index 0 is the subject and index `slot + 1` is a neighbor.
    """

    nodes: np.ndarray  # [subjects, SLOT_COUNT]
    kinds: np.ndarray
    links: np.ndarray  # [subjects, SLOT_COUNT + 1, SLOT_COUNT + 1]
    stakes: np.ndarray

    @property
    def edge_types(self) -> np.ndarray:
        """Each neighbor's index in EDGE_TYPES, which is negative if it has no direct edge to the subject."""
        return self.links[:, 0, 1:] - np.int8(FORWARD_OFFSET)


class _GraphArrays(NamedTuple):
    """The arrays of `DatedEdges`, in a form that Numba accepts."""

    keys: np.ndarray
    offsets: np.ndarray
    neighbors: np.ndarray
    edge_types: np.ndarray
    weights: np.ndarray
    node_kinds: np.ndarray


class _SubjectEdges(NamedTuple):
    """The fields of EDGE_DTYPE records, as contiguous arrays."""

    node: np.ndarray
    edge_type: np.ndarray
    kind: np.ndarray
    stake: np.ndarray


def sample_neighbors(
    market: MarketFeatures,
    edges: np.ndarray,
    cutoff_days: np.ndarray,
    blocked: BlockedRows,
    restart_probability: float = RESTART_PROBABILITY,
) -> Neighborhoods:
    """Select each subject's most visited nodes, walking only edges dated before its cutoff day.

    `edges` holds the subjects' EDGE_DTYPE records, sorted by company. A walk never enters a `blocked` row.
    All subjects use the same random numbers, so a subject's neighbors do not depend on its batch.
    """
    subject_count, size = len(cutoff_days), SLOT_COUNT + 1
    shape = (subject_count, size, size)
    neighborhoods = Neighborhoods(
        np.full((subject_count, SLOT_COUNT), EMPTY_SLOT, np.int32),
        np.zeros((subject_count, SLOT_COUNT), np.int8),
        np.zeros(shape, np.int8) + np.eye(size, dtype=np.int8) * SELF_LINK,
        np.maximum(np.full(shape, NO_STAKE, np.float32), np.eye(size, dtype=np.float32)),
    )
    graph = market.graph
    arrays = (graph.keys, graph.offsets, graph.neighbors, graph.edge_types, graph.weights, graph.node_kinds)
    columns = (edges[name].copy() for name in _SubjectEdges._fields)
    _run_walks(
        neighborhoods,
        _GraphArrays(*(freeze_array(array, array.dtype.type) for array in arrays)),
        _SubjectEdges(*(freeze_array(column, column.dtype.type) for column in columns)),
        np.searchsorted(edges["company_index"], np.arange(subject_count + 1)),
        encode_cutoffs(cutoff_days),
        freeze_array(market.canonical_rows, np.int32),
        blocked.query_canonical_rows.astype(np.int64),
        # The sentinel keeps the result of a binary search in bounds.
        np.sort(np.r_[np.iinfo(np.int32).max, blocked.rows]).astype(np.int32),
        np.random.default_rng(0).random((WALK_LENGTH, 2)),
        restart_probability,
    )
    return neighborhoods


@compile_kernel
def _run_walks(
    output: Neighborhoods,
    graph: _GraphArrays,
    edges: _SubjectEdges,
    edge_offsets: np.ndarray,
    cutoffs: np.ndarray,
    canonical_rows: np.ndarray,
    query_canonical_rows: np.ndarray,
    blocked_rows: np.ndarray,
    random_values: np.ndarray,
    restart_probability: float,
) -> None:
    visited = np.empty((3, WALK_LENGTH), np.int64)
    for subject in range(len(cutoffs)):
        start, stop = edge_offsets[subject], edge_offsets[subject + 1]
        if start == stop:
            continue
        node, visited_count = EMPTY_SLOT, 0
        for step in range(WALK_LENGTH):
            degree = _count_edges(graph, node, cutoffs[subject])
            if degree == 0 or random_values[step, 0] < restart_probability:
                edge = start + int(random_values[step, 1] * (stop - start))
                node, kind = edges.node[edge], edges.kind[edge]
            else:
                node = graph.neighbors[graph.offsets[node] + int(random_values[step, 1] * degree)]
                kind = graph.node_kinds[node]
            is_stored_company = kind == 0 and node >= 0
            if is_stored_company and (
                canonical_rows[node] == query_canonical_rows[subject]
                or blocked_rows[_bisect_left(blocked_rows, node)] == node
            ):
                node = EMPTY_SLOT
            else:
                visited_count = _record_visit(visited, visited_count, node, kind)
        nodes, links, stakes = output.nodes[subject], output.links[subject], output.stakes[subject]
        _select_most_visited(visited, visited_count, nodes, output.kinds[subject])
        _fill_subject_links(edges, start, stop, nodes, links, stakes)
        _fill_neighbor_links(graph, cutoffs[subject], nodes, links, stakes)


@compile_subroutine
def _bisect_left(sorted_values: np.ndarray, value: int) -> int:
    """Count the values below `value`. This compiles in a fraction of the time of `np.searchsorted`."""
    low, high = 0, len(sorted_values)
    while low < high:
        middle = (low + high) // 2
        if sorted_values[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


@compile_subroutine
def _count_edges(graph: _GraphArrays, node: int, cutoff: int) -> int:
    if node < 0:
        return 0
    keys = graph.keys[graph.offsets[node] : graph.offsets[node + 1]]
    return _bisect_left(keys, node * (1 << DAY_BITS) + cutoff)


@compile_subroutine
def _record_visit(visited: np.ndarray, visited_count: int, node: int, kind: int) -> int:
    """Count a visit to `node`, and return the new number of distinct visited nodes."""
    for index in range(visited_count):
        if visited[_NODE, index] == node:
            visited[_VISITS, index] += 1
            return visited_count
    index = visited_count
    visited[_NODE, index], visited[_KIND, index], visited[_VISITS, index] = node, kind, 1
    return visited_count + 1


@compile_subroutine
def _select_most_visited(
    visited: np.ndarray, visited_count: int, nodes: np.ndarray, kinds: np.ndarray
) -> None:
    for slot in range(SLOT_COUNT):
        best_index, max_visits = 0, 0
        for index in range(visited_count):
            fits_slot = (visited[_KIND, index] == 0) == (slot < COMPANY_SLOTS)
            if visited[_VISITS, index] > max_visits and fits_slot:
                best_index, max_visits = index, visited[_VISITS, index]
        if max_visits:
            nodes[slot], kinds[slot] = visited[_NODE, best_index], visited[_KIND, best_index]
            visited[_VISITS, best_index] = 0


@compile_subroutine
def _normalize_stake(weight: float) -> float:
    return weight if 0 < weight <= 1 else 1.0


@compile_subroutine
def _fill_subject_links(
    edges: _SubjectEdges, start: int, stop: int, nodes: np.ndarray, links: np.ndarray, stakes: np.ndarray
) -> None:
    for index in range(1, SLOT_COUNT + 1):
        for edge in range(start, stop):
            if edges.node[edge] == nodes[index - 1]:
                links[0, index] = FORWARD_OFFSET + edges.edge_type[edge]
                links[index, 0] = REVERSE_OFFSET + edges.edge_type[edge]
                stakes[0, index] = stakes[index, 0] = _normalize_stake(edges.stake[edge])


@compile_subroutine
def _fill_neighbor_links(
    graph: _GraphArrays, cutoff: int, nodes: np.ndarray, links: np.ndarray, stakes: np.ndarray
) -> None:
    """Link companies by their own edges, and link members that both have an edge to the subject."""
    for slot in range(COMPANY_SLOTS):
        for offset in range(min(_count_edges(graph, nodes[slot], cutoff), _MAX_SCANNED_EDGES)):
            edge = graph.offsets[nodes[slot]] + offset
            for other_slot in range(COMPANY_SLOTS):
                if graph.neighbors[edge] == nodes[other_slot]:
                    links[slot + 1, other_slot + 1] = FORWARD_OFFSET + graph.edge_types[edge]
                    stakes[slot + 1, other_slot + 1] = _normalize_stake(graph.weights[edge])
    for first in range(COMPANY_SLOTS + 1, SLOT_COUNT + 1):
        for second in range(COMPANY_SLOTS + 1, SLOT_COUNT + 1):
            if first != second and links[0, first] != NO_LINK and links[0, second] != NO_LINK:
                links[first, second], stakes[first, second] = COLLEAGUE_LINK, 1.0
