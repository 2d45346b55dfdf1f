"""Links: the relations between companies, listed once per endpoint, deduplicated and pruned.

A link table has the columns (row, other, type, outgoing, weight, year) and is sorted by `row`. It is the
input of both the HGT's graph and the ranker's link matrices.
"""

import numpy as np
import polars as pl

from peerscope_model.data import schema
from peerscope_model.numeric.arrays import (
    argsort_by_group_and_weight,
    compute_edge_groups,
    compute_shuffle_keys,
    find_run_starts,
    rank_within_runs,
    split_row_ranges,
)

# The relation types that mark two companies as peers. They are undirected, and training predicts them.
PEER_TYPES = (schema.COMPETITOR, schema.SIMILAR)
IS_PEER = pl.col("type") < len(PEER_TYPES)
# A company keeps all its peer links and this many other links. The lower limit bounds the cost of a graph
# with more than DENSE_RELATIONS_PER_COMPANY relations per company.
MAX_NON_PEER_LINKS_DENSE, MAX_NON_PEER_LINKS_SPARSE = 64, 1024
DENSE_RELATIONS_PER_COMPANY = 8


def _compute_keep_mask(row: np.ndarray, group: np.ndarray, is_peer: np.ndarray, limit: int) -> np.ndarray:
    """Keep every peer link and `limit` other links per row. Each `group` is sorted by descending weight.

    Links are taken round-robin from the groups, so that a common relation type cannot displace rare ones.
    """
    non_peer_indexes = np.flatnonzero(~is_peer)
    round_keys = row[non_peer_indexes].astype(np.int64) << 32 | rank_within_runs(group[non_peer_indexes])
    round_robin_order = non_peer_indexes[np.argsort(round_keys, kind="stable")]
    keep_mask = is_peer.copy()
    keep_mask[round_robin_order] = rank_within_runs(row[non_peer_indexes]) < limit
    return keep_mask


def _merge_links(links: pl.DataFrame, max_non_peer_links: int) -> pl.DataFrame:
    """Merge duplicate links, keeping the largest weight and the earliest year, and prune each row."""
    row, other, relation_type, outgoing, weight, year = (column.to_numpy() for column in links)
    group = compute_edge_groups(row, 2 * relation_type + outgoing)
    keys = compute_shuffle_keys(group, other)
    order = np.argsort(keys)
    starts = find_run_starts(keys[order])
    weight, year = np.maximum.reduceat(weight[order], starts), np.fmin.reduceat(year[order], starts)
    distinct_indexes = order[starts]
    weight_order = argsort_by_group_and_weight(group[distinct_indexes], weight)
    indexes = distinct_indexes[weight_order]
    is_peer = relation_type[indexes] < len(PEER_TYPES)
    keep_mask = _compute_keep_mask(row[indexes], group[indexes], is_peer, max_non_peer_links)
    weight_order = weight_order[keep_mask]
    pruned = links.drop("weight", "year")[indexes[keep_mask]]
    return pruned.with_columns(weight=weight[weight_order], year=year[weight_order])


def build_links(
    relations: pl.DataFrame,
    endpoints: list[tuple[np.ndarray, np.ndarray]],
    row_count: int,
    max_non_peer_links: int,
) -> pl.DataFrame:
    """Return the link table of `row_count` companies.

    `relations` has each relation's encoded type, weight and year. `endpoints` has the arrays (row, other)
    for the relations' sources and then for their targets. An endpoint of -1 omits that link.
    """
    row_ranges = list(split_row_ranges(row_count, 2 * relations.height))
    chunks_by_side = []
    for row, other in endpoints:
        valid_indexes = np.flatnonzero((row >= 0) & (other >= 0)).astype(np.uint32)
        # NumPy uses radix sort for 16-bit keys.
        chunk_indexes = (row[valid_indexes] // max(1, row_ranges[0][1])).astype(np.uint16)
        bounds = np.bincount(chunk_indexes, minlength=len(row_ranges)).cumsum()[:-1]
        chunks_by_side.append(np.split(valid_indexes[np.argsort(chunk_indexes, kind="stable")], bounds))

    def select_links(side: int, indexes: np.ndarray) -> pl.DataFrame:
        row, other = (pl.Series(rows[indexes], dtype=pl.Int32) for rows in endpoints[side])
        outgoing = ~IS_PEER & (side == 0)
        return relations[indexes].select(
            row=row, other=other, type="type", outgoing=outgoing, weight="weight", year="year"
        )

    chunks = (
        pl.concat([select_links(0, by_source), select_links(1, by_target)])
        for by_source, by_target in zip(*chunks_by_side, strict=True)
    )
    return pl.concat((_merge_links(chunk, max_non_peer_links) for chunk in chunks), rechunk=False)


def split_sorted_table(table: pl.DataFrame, column: str, ranges: list[tuple[int, int]]) -> list[pl.DataFrame]:
    """Return one slice of `table` per half-open range of values. `table` must be sorted by `column`."""
    bounds = table[column].search_sorted(pl.Series(np.ravel(ranges), dtype=table[column].dtype), side="left")
    return [table[start:stop] for start, stop in bounds.to_numpy().reshape(-1, 2).tolist()]
