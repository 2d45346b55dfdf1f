"""HGSampling with inherited timestamps: Algorithms 1 and 2 of the HGT paper, on CSR arrays."""

from dataclasses import dataclass

import numpy as np

from peerscope_model.graph.adjacency import HeteroGraph
from peerscope_model.graph.hetero import TEXT_NEIGHBOR_RELATION
from peerscope_model.numeric.arrays import compute_edge_groups, find_run_starts

_PREFILTER_SIZE = 1 << 18


def compute_pair_keys(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return one int64 key per unordered pair."""
    return np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second)


def match_pairs(pairs: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return a mask of the (first[i], second[i]) that occur in `pairs`, in either order."""
    # Few edges have both endpoints in `pairs`, so a small table of their low bits rejects most edges quickly.
    low_bits = _PREFILTER_SIZE - 1
    prefilter = np.zeros(_PREFILTER_SIZE, dtype=bool)
    prefilter[pairs & low_bits] = True
    mask = prefilter[first & low_bits] & prefilter[second & low_bits]
    mask[mask] = np.isin(compute_pair_keys(first[mask], second[mask]), compute_pair_keys(*pairs.T))
    return mask


@dataclass(frozen=True)
class EdgeMask:
    """The edges that are hidden from one training step."""

    link_pairs: np.ndarray  # [pairs, 2]: hide every relation between these companies
    text_pairs: np.ndarray  # [pairs, 2]: hide the text-neighbor edges between these companies
    drop_levels: np.ndarray  # [nodes]: KEEP_ALL, DROP_PEERS or TEXT_ONLY

    def compute_keep_mask(self, graph: HeteroGraph, edges: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Return which of `edges` stay visible. `target` has each edge's target node."""
        source = graph.source[edges]
        is_retained = np.maximum(self.drop_levels[source], self.drop_levels[target]) < graph.drop_level[edges]
        is_held_out = np.where(
            graph.relation[edges] == TEXT_NEIGHBOR_RELATION,
            match_pairs(self.text_pairs, source, target),
            match_pairs(self.link_pairs, source, target),
        )
        return is_retained & ~is_held_out


@dataclass(frozen=True)
class SampledSubgraph:
    """Sampled nodes in order of depth, and the edges among them."""

    nodes: np.ndarray
    depth_ends: list[int]  # nodes[:depth_ends[d]] are within d hops of the seeds
    year: np.ndarray  # [nodes], including inherited years
    edges: np.ndarray  # indexes into the graph's edge arrays
    source: np.ndarray  # indexes into `nodes`
    target: np.ndarray  # indexes into `nodes`


def sample_by_budget(budget: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Sample up to `count` indexes without replacement, with probability proportional to `budget` squared."""
    if len(budget) <= count:
        return np.arange(len(budget))
    # The smallest exponential keys are distributed like successive weighted draws (Efraimidis and Spirakis).
    keys = rng.exponential(size=len(budget)) / budget**2
    return np.sort(np.argpartition(keys, count)[:count])


class HGSampler:
    """Reuses its per-node arrays between samples, so that a sample's cost does not grow with the graph."""

    def __init__(self, graph: HeteroGraph) -> None:
        self.graph = graph
        self._local_indexes = np.full(len(graph.year), -1, dtype=np.int32)  # -1: not in the sample
        self._budget, self._year = np.zeros(len(graph.year)), graph.year.copy()
        self._type_starts = find_run_starts(graph.node_type)[1:]

    def sample_subgraph(
        self,
        seeds: np.ndarray,
        nodes_per_type: list[int],
        rng: np.random.Generator,
        edge_mask: EdgeMask | None = None,
    ) -> SampledSubgraph:
        """Expand the distinct `seeds` by up to `nodes_per_type[d]` nodes of each type at each depth d."""
        graph, local_indexes, budget, year = self.graph, self._local_indexes, self._budget, self._year
        local_indexes[seeds] = np.arange(len(seeds))
        node_layers, depth_ends, edge_layers, target_layers = [seeds], [len(seeds)], [], []
        candidates = graph.source[:0]
        for node_count in nodes_per_type:
            frontier = node_layers[-1]
            edges, frontier_indexes = graph.get_incoming_edges(frontier)
            if edge_mask is not None:
                keep_mask = edge_mask.compute_keep_mask(graph, edges, frontier[frontier_indexes])
                edges, frontier_indexes = edges[keep_mask], frontier_indexes[keep_mask]
            source, target = graph.source[edges], frontier[frontier_indexes]
            edge_layers.append(edges)
            target_layers.append(target)

            # Edges are sorted by target and relation, so a run's length is the degree in that relation.
            group_starts = find_run_starts(compute_edge_groups(frontier_indexes, graph.relation[edges]))
            degrees = np.diff(group_starts, append=len(edges))
            is_unsampled = local_indexes[source] < 0
            np.add.at(budget, source[is_unsampled], np.repeat(1 / degrees, degrees)[is_unsampled])
            inherits_year = is_unsampled & np.isnan(year[source])
            edge_year = graph.edge_year[edges[inherits_year]]
            year[source[inherits_year]] = np.where(
                np.isnan(edge_year), year[target[inherits_year]], edge_year
            )

            candidates = np.sort(
                np.concatenate([candidates[local_indexes[candidates] < 0], source[is_unsampled]])
            )
            candidates = candidates[find_run_starts(candidates)]
            by_type = np.split(candidates, np.searchsorted(candidates, self._type_starts))
            sampled = np.concatenate(
                [nodes[sample_by_budget(budget[nodes], node_count, rng)] for nodes in by_type]
            )
            local_indexes[sampled] = depth_ends[-1] + np.arange(len(sampled))
            node_layers.append(sampled)
            depth_ends.append(depth_ends[-1] + len(sampled))

        nodes, edges, target = map(np.concatenate, (node_layers, edge_layers, target_layers))
        source = local_indexes[graph.source[edges]]
        keep_mask = source >= 0
        subgraph = SampledSubgraph(
            nodes,
            depth_ends,
            year[nodes],
            edges[keep_mask],
            source[keep_mask],
            local_indexes[target[keep_mask]],
        )
        for modified in (nodes, candidates):
            local_indexes[modified], budget[modified], year[modified] = -1, 0, graph.year[modified]
        return subgraph
