"""The schema and edge tables of the HGT's heterogeneous graph.

The nodes are the companies, followed by the groups that at least two companies share. The edges come from
text neighbors, group memberships and links.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy import sparse

from peerscope_model.graph.links import IS_PEER, PEER_TYPES, split_sorted_table
from peerscope_model.graph.vocabulary import GraphVocabulary
from peerscope_model.numeric.arrays import (
    argsort_by_group_and_weight,
    compute_edge_groups,
    compute_shuffle_keys,
    rank_within_runs,
    split_row_ranges,
)

COMPANY_NODE_TYPE = 0
# Relation codes. Two per group kind follow, one for each direction, and then two per link type.
SELF_RELATION, TEXT_NEIGHBOR_RELATION = 0, 1
FIRST_GROUP_RELATION = 2
# A node keeps only its strongest incoming edges of each relation, which bounds the cost of hubs.
MAX_EDGES_PER_RELATION = 48
MAX_TEXT_NEIGHBOR_EDGES = 10

# Drop levels simulate new companies in training. An edge is hidden when either endpoint's level is at least
# the edge's `drop_level`.
KEEP_ALL, DROP_PEERS, TEXT_ONLY, NEVER_DROPPED = range(4)

EDGE_SCHEMA = pl.Schema(
    {
        "target": pl.Int32(),
        "source": pl.Int32(),
        "relation": pl.Int8(),
        "weight": pl.Float32(),
        "year": pl.Float32(),
        "drop_level": pl.Int8(),
    }
)

_GROUP_RELATION = FIRST_GROUP_RELATION + 2 * pl.col("kind")  # from the group to the company
# Kind 0 is keywords, which are part of a company's text.
_GROUP_DROP_LEVEL = pl.when(pl.col("kind") == 0).then(NEVER_DROPPED).otherwise(TEXT_ONLY)


def count_node_types(vocabulary: GraphVocabulary) -> int:
    """Count one type for companies, one per named group kind, and one for all other groups."""
    return len(vocabulary.group_kinds) + 2


def get_first_link_relation(vocabulary: GraphVocabulary) -> int:
    return FIRST_GROUP_RELATION + 2 * (len(vocabulary.group_kinds) + 1)


def count_relations(vocabulary: GraphVocabulary) -> int:
    return get_first_link_relation(vocabulary) + 2 * (len(vocabulary.relation_types) + 1)


def get_peer_relations(vocabulary: GraphVocabulary) -> list[int]:
    return [get_first_link_relation(vocabulary) + 2 * code for code in range(len(PEER_TYPES))]


def assign_group_nodes(vocabulary: GraphVocabulary, company_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each group's node (-1 for a group with one member) and each node's type."""
    kind = vocabulary.groups["kind"].to_numpy()
    shared_groups = np.flatnonzero(vocabulary.groups["members"].to_numpy() > 1)
    shared_groups = shared_groups[np.argsort(kind[shared_groups], kind="stable")]
    group_nodes = np.full(len(kind) + 1, -1, dtype=np.int32)  # The extra entry maps the unknown group, -1.
    group_nodes[shared_groups] = company_count + np.arange(len(shared_groups))
    node_type = np.concatenate([np.full(company_count, COMPANY_NODE_TYPE), kind[shared_groups] + 1])
    return group_nodes, node_type.astype(np.int64)


def _select_edges(table: pl.DataFrame, **columns: pl.Expr | str | int | None) -> pl.DataFrame:
    return table.select(**columns).select(pl.col(name).cast(dtype) for name, dtype in EDGE_SCHEMA.items())


def _join_group_nodes(
    vocabulary: GraphVocabulary, group_nodes: np.ndarray, memberships: pl.DataFrame
) -> pl.DataFrame:
    """Add each group's `node`, `kind` and `rarity` to `memberships`, and drop the groups without a node."""
    nodes = group_nodes[memberships["group"].to_numpy()]
    memberships = memberships.with_columns(node=nodes).filter(pl.col("node") >= 0)
    return memberships.with_columns(vocabulary.groups.select("kind", "rarity")[memberships["group"]])


def build_company_edges(
    vocabulary: GraphVocabulary,
    group_nodes: np.ndarray,
    text_neighbors: sparse.csr_array,
    memberships: pl.DataFrame,
    links: pl.DataFrame,
) -> pl.DataFrame:
    """Return the edges from the stored graph's nodes into some companies, which `target` indexes."""
    neighbors = text_neighbors.tocoo()
    weight = pl.col("weight")
    text_edges = _select_edges(
        pl.DataFrame({"row": neighbors.row, "other": neighbors.col, "weight": neighbors.data}),
        target="row",
        source="other",
        relation=TEXT_NEIGHBOR_RELATION,
        weight=(weight.clip(0.03) / 0.3) ** 2,
        year=None,
        drop_level=NEVER_DROPPED,
    )
    group_edges = _select_edges(
        _join_group_nodes(vocabulary, group_nodes, memberships),
        target="row",
        source="node",
        relation=_GROUP_RELATION,
        weight=weight * pl.col("rarity").clip(0.02) ** 2,
        year="year",
        drop_level=_GROUP_DROP_LEVEL,
    )
    link_edges = _select_edges(
        links,
        target="row",
        source="other",
        relation=get_first_link_relation(vocabulary) + 2 * pl.col("type") + pl.col("outgoing"),
        weight=weight,
        year="year",
        drop_level=pl.when(IS_PEER).then(DROP_PEERS).otherwise(TEXT_ONLY),
    )
    return pl.concat([text_edges, group_edges, link_edges])


def select_strongest_edges(edges: pl.DataFrame) -> pl.DataFrame:
    """Return each target's strongest edges of each relation, sorted by target and relation."""
    target, source, relation, weight = (column.to_numpy() for column in edges[:, :4])
    group = compute_edge_groups(target, relation)
    order = np.argsort(compute_shuffle_keys(group, source))
    order = order[argsort_by_group_and_weight(group[order], weight[order])]
    limit = np.where(
        relation[order] == TEXT_NEIGHBOR_RELATION, MAX_TEXT_NEIGHBOR_EDGES, MAX_EDGES_PER_RELATION
    )
    return edges[order[rank_within_runs(group[order]) < limit]]


def iter_edge_chunks(
    vocabulary: GraphVocabulary,
    group_nodes: np.ndarray,
    text_neighbors: sparse.csr_array,
    memberships: pl.DataFrame,
    links: pl.DataFrame,
) -> Iterator[pl.DataFrame]:
    """Yield all edges of the graph, one ascending range of targets at a time."""
    edge_count = text_neighbors.nnz + memberships.height + links.height
    row_ranges = list(split_row_ranges(text_neighbors.shape[0], edge_count))
    chunked_tables = (split_sorted_table(table, "row", row_ranges) for table in (memberships, links))
    for (start, stop), *tables in zip(row_ranges, *chunked_tables, strict=True):
        local_tables = (table.with_columns(pl.col("row") - start) for table in tables)
        edges = build_company_edges(vocabulary, group_nodes, text_neighbors[start:stop], *local_tables)
        yield edges.with_columns(pl.col("target") + start)
    edges_into_groups = _select_edges(
        _join_group_nodes(vocabulary, group_nodes, memberships),
        target="node",
        source="row",
        relation=_GROUP_RELATION + 1,
        weight="weight",
        year="year",
        drop_level=_GROUP_DROP_LEVEL,
    ).sort("target")
    node_ranges = list(split_row_ranges(int(group_nodes.max()) + 1, edges_into_groups.height))
    yield from split_sorted_table(edges_into_groups, "target", node_ranges)
