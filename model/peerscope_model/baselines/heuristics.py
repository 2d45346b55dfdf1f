"""The paper's graph methods that need no training: direct neighbors, shortest paths and FastRP."""

import heapq

import numpy as np
from numba import njit

from peerscope_model.baselines.base import EmbeddingMethod, MethodInputs, ScoringMethod
from peerscope_model.baselines.company_graph import build_company_graph
from peerscope_model.numeric.vectors import normalize_vectors

FASTRP_DEGREE_POWER = -0.9


class NeighborMethod(ScoringMethod):
    """Scores a pair by its edge weight or, if not `weighted`, by whether it has an edge."""

    def __init__(self, inputs: MethodInputs, *, weighted: bool) -> None:
        super().__init__(inputs)
        adjacency = build_company_graph(inputs.graph, inputs.companies, seed=inputs.seed).adjacency
        self._adjacency = adjacency if weighted else adjacency.sign()

    def score_pairs(self, a_rows: np.ndarray, b_rows: np.ndarray) -> np.ndarray:
        return self._adjacency[a_rows, b_rows] if len(a_rows) else np.zeros(0)

    def score_companies(self, row: int, k: int) -> np.ndarray:
        return self._adjacency[[row]].toarray()[0]


@njit(cache=True)
def run_dijkstra(
    indptr: np.ndarray, indices: np.ndarray, lengths: np.ndarray, source: int, node_limit: int
) -> tuple[np.ndarray, float]:
    """Settle the `node_limit` nodes nearest to `source`. SciPy's version cannot stop after a node count.

    Return the shortest distance found to every node, and the radius within which distances are exact.
    """
    distances = np.full(len(indptr) - 1, np.inf)
    distances[source] = 0.0
    heap = [(0.0, source)]
    while heap:
        distance, node = heapq.heappop(heap)
        if distance > distances[node]:
            continue
        if node_limit == 0:
            return distances, distance
        node_limit -= 1
        for edge in range(indptr[node], indptr[node + 1]):
            neighbor, neighbor_distance = np.int64(indices[edge]), distance + lengths[edge]
            if neighbor_distance < distances[neighbor]:
                distances[neighbor] = neighbor_distance
                heapq.heappush(heap, (neighbor_distance, neighbor))  # type: ignore[misc]
    return distances, np.inf


class ShortestPathMethod(ScoringMethod):
    """Scores a pair as 1 / (1 + shortest path length), which is 0 where there is no path."""

    def __init__(self, inputs: MethodInputs, *, weighted: bool) -> None:
        super().__init__(inputs)
        self._adjacency = build_company_graph(inputs.graph, inputs.companies, seed=inputs.seed).adjacency
        weights = self._adjacency.data
        # The paper's formula, which keeps the weights from mattering more than the number of hops.
        self._lengths = 2 / (1 + weights) if weighted else np.ones_like(weights)

    def score_pairs(self, a_rows: np.ndarray, b_rows: np.ndarray) -> np.ndarray:
        return np.array([1 / (1 + self._find_distance(a, b)) for a, b in zip(a_rows, b_rows, strict=True)])

    def score_companies(self, row: int, k: int) -> np.ndarray:
        distances, _ = self._search_from(row, k + 1)
        return 1 / (1 + distances)

    def _search_from(self, row: int, node_limit: int) -> tuple[np.ndarray, float]:
        return run_dijkstra(
            self._adjacency.indptr, self._adjacency.indices, self._lengths, int(row), node_limit
        )

    def _find_distance(self, a_row: int, b_row: int) -> float:
        """Widen a search from each endpoint until no unexplored path can be shorter."""
        node_limit = 16
        while True:
            a_distances, a_radius = self._search_from(a_row, node_limit)
            b_distances, b_radius = self._search_from(b_row, node_limit)
            shortest = float((a_distances + b_distances).min())
            if shortest <= a_radius + b_radius:
                return shortest
            node_limit *= 4


def fit_fastrp(inputs: MethodInputs, *, include_groups: bool = True) -> EmbeddingMethod:
    """Compute FastRP (Chen et al., 2019) with text vectors in place of the random projection.

    With P the row-normalized unweighted adjacency and X the text vectors,
    N₁ = rownorm(P · degree^-0.9 · X), N₂ = rownorm(P · N₁), and the embedding is X + N₁ + N₂.
    """
    graph = build_company_graph(
        inputs.graph, inputs.companies, include_groups=include_groups, seed=inputs.seed
    )
    adjacency = graph.adjacency.sign()  # Not row-normalized, because rownorm cancels that scaling.
    text_vectors = inputs.text_features.vectors
    damping = np.diff(adjacency.indptr).clip(1).astype(np.float32) ** FASTRP_DEGREE_POWER
    first_hop = normalize_vectors(adjacency @ (damping[:, None] * text_vectors))
    return EmbeddingMethod(inputs, text_vectors + first_hop + normalize_vectors(adjacency @ first_hop))


def embed_new_with_fastrp(vector: np.ndarray, neighbor_vectors: np.ndarray) -> np.ndarray:
    """Embed a new company. Its second hop is unknown, so N₁ is used in place of N₂."""
    return normalize_vectors(vector + 2 * normalize_vectors(neighbor_vectors.sum(axis=0)))
