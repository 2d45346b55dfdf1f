"""The CompanyKG projection of the relation graph: undirected company edges with one weight per edge type."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from peerscope_model.graph.relations import RelationGraph

# Each member of a group is linked to this many following members, in random order. A small group is thus a
# clique, and a large one costs linear and not quadratic time and memory.
GROUP_WINDOW_SIZE = 12
# Rarer edge types share the last column of `type_weights`.
MAX_EDGE_TYPES = 32

type WeightedEdges = tuple[np.ndarray, np.ndarray, np.ndarray]  # first rows, second rows, weights


@dataclass(frozen=True)
class CompanyGraph:
    adjacency: sparse.csr_array  # [companies, companies], symmetric: weights summed over the edge types
    type_weights: sparse.csr_array  # [edges, types]: one row per entry of `adjacency`


def build_company_graph(
    graph: RelationGraph, companies: pl.DataFrame, *, include_groups: bool = True, seed: int = 0
) -> CompanyGraph:
    """Project the relations of `graph` and, with `include_groups`, shared keywords and parties."""
    company_count = graph.company_count
    edges_by_type = list(_iter_relation_edges(graph))
    if include_groups:
        edges_by_type += _iter_group_edges(graph, companies, np.random.default_rng(seed))
    normalized = [_normalize_edges(edges, company_count) for edges in edges_by_type if len(edges[0])]
    shape = (company_count, company_count)
    if not normalized:
        return CompanyGraph(
            sparse.csr_array(shape, dtype=np.float32), sparse.csr_array((0, 1), dtype=np.float32)
        )
    normalized.sort(key=lambda edges: -len(edges[0]))
    keys, weights = (np.concatenate(column) for column in zip(*normalized, strict=True))
    type_columns = np.arange(len(normalized)).clip(max=MAX_EDGE_TYPES - 1)
    edge_types = np.repeat(type_columns, [len(type_keys) for type_keys, _ in normalized])
    keys, edge_indexes = np.unique(keys, return_inverse=True)
    type_weights = sparse.csr_array((weights, (edge_indexes, edge_types)))
    indptr = np.searchsorted(keys, np.arange(company_count + 1) * company_count)
    adjacency = sparse.csr_array((type_weights.sum(axis=1), keys % company_count, indptr), shape)
    return CompanyGraph(adjacency, type_weights)


def _normalize_edges(edges: WeightedEdges, company_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return one type's edges in both directions, as keys `row * company_count + column`, and weights.

    As in the paper, weights are scaled to [0, 1] and shifted to a mean of 1, so that types are comparable.
    """
    first, second, weights = edges
    upper_coordinates = (np.minimum(first, second), np.maximum(first, second))
    upper = sparse.csr_array((weights, upper_coordinates), (company_count, company_count)).tocoo()
    weights = (upper.data - upper.data.min()) / (np.ptp(upper.data) or 1)
    weights = (weights + 1 - weights.mean()).astype(np.float32)
    low, high = upper.row.astype(np.int64), upper.col.astype(np.int64)
    return np.concatenate([low * company_count + high, high * company_count + low]), np.tile(weights, 2)


def _iter_relation_edges(graph: RelationGraph) -> Iterator[WeightedEdges]:
    """Yield the relations with a positive weight, one type at a time. A missing weight is 1."""
    source, target = graph.get_endpoint_rows()
    relations = graph.get_relation_table().select(
        "type", pl.col("weight").fill_null(1.0), source=pl.Series(source), target=pl.Series(target)
    )
    for table in relations.filter(pl.col("weight") > 0).partition_by("type"):
        yield table["source"].to_numpy(), table["target"].to_numpy(), table["weight"].to_numpy()


def _iter_group_edges(
    graph: RelationGraph, companies: pl.DataFrame, rng: np.random.Generator
) -> Iterator[WeightedEdges]:
    """Yield the edges for shared keywords, and then those for each kind of shared party."""
    keywords = companies.select("keywords").with_row_index("row").explode("keywords").drop_nulls()
    keyword_rows = keywords["row"].to_numpy()
    yield _link_group_members(keyword_rows, keywords["keywords"].str.to_lowercase(), graph.company_count, rng)
    affiliations = graph.affiliations.with_columns(row=graph.get_affiliation_rows())
    for table in affiliations.partition_by("kind"):
        yield _link_group_members(table["row"].to_numpy(), table["party"], graph.company_count, rng)


def _link_group_members(
    rows: np.ndarray, group_names: pl.Series, company_count: int, rng: np.random.Generator
) -> WeightedEdges:
    """Link companies that share a group, weighted by the group's inverse document frequency."""
    keys = group_names.rank("dense").to_numpy().astype(np.int64) * company_count + rows
    group, rows = np.divmod(np.unique(keys), company_count)
    rows = rows[np.lexsort((rng.random(len(rows)), group))]
    idf = np.log((company_count + 1) / np.bincount(group)[group])
    offsets = range(1, GROUP_WINDOW_SIZE + 1)
    starts_by_offset = {offset: np.flatnonzero(group[:-offset] == group[offset:]) for offset in offsets}
    first = np.concatenate(list(starts_by_offset.values()))
    second = np.concatenate([starts + offset for offset, starts in starts_by_offset.items()])
    return rows[first], rows[second], idf[first]
