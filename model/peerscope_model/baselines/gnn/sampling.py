"""Samples mini-batches of neighborhoods from a CSR adjacency."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Subgraph:
    """Nodes are ordered by hop, seeds first, and edges by target.

    The first `node_counts[i]` nodes are therefore the targets of exactly the first `edge_counts[i]` edges.
    """

    nodes: np.ndarray
    edge_index: np.ndarray  # [2, edges]: source and target, as indexes into `nodes`
    edge_ids: np.ndarray  # indexes into the CSR arrays; -1 for a self-loop
    node_counts: list[int]
    edge_counts: list[int]


@dataclass(frozen=True)
class NeighborSampler:
    indptr: np.ndarray
    indices: np.ndarray

    def sample_neighbors(self, nodes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return a random neighbor of each of `nodes`, or the node itself if it is isolated."""
        degrees = self.indptr[nodes + 1] - self.indptr[nodes]
        is_linked, neighbors = degrees > 0, nodes.copy()
        neighbors[is_linked] = self.indices[self.indptr[nodes[is_linked]] + rng.integers(degrees[is_linked])]
        return neighbors

    def sample_diffusion(self, walk_count: int, restart_probability: float, rng: np.random.Generator) -> Self:
        """Return a graph that links each node to `walk_count` samples of its personalized PageRank."""
        walk_ends = np.repeat(np.arange(len(self.indptr) - 1), walk_count)
        active_walks = np.arange(len(walk_ends))
        while len(active_walks := active_walks[rng.random(len(active_walks)) > restart_probability]):
            walk_ends[active_walks] = self.sample_neighbors(walk_ends[active_walks], rng)
        return type(self)(np.arange(len(self.indptr)) * walk_count, walk_ends)

    def sample_subgraph(
        self, seeds: np.ndarray, fanouts: Sequence[int], rng: np.random.Generator, dropout: float = 0.0
    ) -> Subgraph:
        """Expand the distinct `seeds` by up to `fanouts[i]` neighbors per node at hop i.

        Each sampled edge is then dropped with probability `dropout`.
        """
        nodes, expanded_count = seeds, 0
        hop_edges: list[np.ndarray] = []
        node_counts, edge_counts = [], []
        for fanout in fanouts:
            frontier = nodes[expanded_count:]
            edge_ids, keep_mask = self._sample_edges(frontier, fanout, rng)
            keep_mask &= rng.random(keep_mask.shape) >= dropout
            edge_ids[:, 0], keep_mask[:, 0] = -1, True
            targets, edge_ids = np.nonzero(keep_mask)[0], edge_ids[keep_mask]
            sources = frontier[targets]
            sources[edge_ids >= 0] = self.indices[edge_ids[edge_ids >= 0]]
            hop_edges.append(np.stack([sources, targets + expanded_count, edge_ids]))
            expanded_count = len(nodes)
            node_counts.append(expanded_count)
            edge_counts.append(sum(edges.shape[1] for edges in hop_edges))
            nodes = np.concatenate([nodes, np.setdiff1d(sources, nodes)])
        edges = np.concatenate(hop_edges, axis=1)
        order = np.argsort(nodes)
        edges[0] = order[np.searchsorted(nodes, edges[0], sorter=order)]
        return Subgraph(nodes, edges[:2], edges[2], node_counts, edge_counts)

    def _sample_edges(
        self, nodes: np.ndarray, fanout: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return [nodes, 1 + fanout] edge ids and their validity mask. Column 0 is for the self-loop.

        Systematic sampling is uniform and without replacement, and its cost does not depend on the degree.
        """
        starts = self.indptr[nodes, None].astype(np.int64)
        degrees = self.indptr[nodes + 1, None] - starts
        slots = np.arange(-1, fanout)
        spaced_offsets = (slots * degrees + rng.integers(degrees.clip(1))) // fanout
        return starts + np.where(degrees > fanout, spaced_offsets, slots), slots < degrees
