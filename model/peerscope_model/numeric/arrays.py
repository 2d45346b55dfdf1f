"""Sorting, grouping and range operations on integer arrays with up to 100 million elements."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
lazy from scipy import sparse  # Slow to import, and most commands sort nothing.

# Edge tables are processed in chunks of about this many rows, to bound temporary memory.
EDGE_CHUNK_SIZE = 1 << 20
# A count table with 2**22 entries is quick to clear, and sorts the rows of most datasets in one pass.
_RADIX_BITS = 22


def argsort_columns(*columns: np.ndarray) -> np.ndarray:
    """Return the stable lexicographic order of rows. `columns` hold non-negative integers, major key first.

    This is a radix sort. Each pass transposes a sparse matrix, which is a counting sort and several times
    faster than `np.argsort`.
    """
    order = np.arange(len(columns[0]), dtype=np.uint32)
    indptr = np.array([0, len(order)], np.int32)
    for column in reversed(columns):
        for shift in range(0, int(column.max(initial=0)).bit_length(), _RADIX_BITS):
            digits = (column[order] >> shift).astype(np.int32, copy=False)
            digits &= (1 << _RADIX_BITS) - 1
            order = sparse.csr_array((order, digits, indptr), shape=(1, digits.max() + 1)).tocsc().data
    return order


def compute_offsets(rows: np.ndarray, row_count: int) -> np.ndarray:
    """Return the `row_count + 1` CSR offsets of entries that belong to `rows`, given in any order."""
    return np.concatenate([[0], np.cumsum(np.bincount(rows, minlength=row_count))])


def expand_ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Concatenate `arange(start, start + count)` for each start and count."""
    return np.arange(counts.sum()) + (starts - counts.cumsum() + counts).repeat(counts)


def mark_repeats(*columns: np.ndarray) -> np.ndarray:
    """Return a mask of the rows that equal the preceding row in every column."""
    repeat_mask = np.zeros(len(columns[0]), bool)
    repeat_mask[1:] = np.logical_and.reduce([column[1:] == column[:-1] for column in columns])
    return repeat_mask


def isin_sorted(sorted_values: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Return a mask of the `queries` that occur in `sorted_values`, by binary search."""
    if not len(sorted_values):
        return np.zeros(len(queries), bool)
    # With different dtypes, NumPy would convert all of `sorted_values`.
    indexes = sorted_values.searchsorted(queries.astype(sorted_values.dtype, copy=False))
    return sorted_values.take(indexes, mode="clip") == queries


def find_run_starts(keys: np.ndarray) -> np.ndarray:
    """Return the index at which each run of equal keys starts."""
    return np.flatnonzero(np.concatenate([np.ones(min(1, len(keys)), bool), keys[1:] != keys[:-1]]))


def rank_within_runs(keys: np.ndarray) -> np.ndarray:
    """Return each element's zero-based index within its run of equal keys."""
    starts = find_run_starts(keys)
    return np.arange(len(keys)) - np.repeat(starts, np.diff(starts, append=len(keys)))


def compute_edge_groups(targets: np.ndarray, relations: np.ndarray) -> np.ndarray:
    """Number the edge groups, ordered by target and then relation. The numbers must fit in 31 bits.

    An edge group is one node's incoming edges of one relation.
    """
    return (targets.astype(np.int64) - (targets.min() if len(targets) else 0)) << 6 | relations


def compute_shuffle_keys(edge_groups: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Return sort keys that order edges by group and then by a hash of the source.

    The hash prevents ties from favoring low ids.
    """
    return edge_groups << 32 | (sources.astype(np.int64) * 2654435761 & 0xFFFFFFFF)


def argsort_by_group_and_weight(edge_groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the stable order by ascending group and then descending weight. `weights` are positive."""
    # Positive floats have the same order as their bit patterns.
    keys = edge_groups << 32 | (0x7FFFFFFF - weights.astype(np.float32).view(np.int32))
    return np.argsort(keys, kind="stable")


def split_row_ranges(row_count: int, edge_count: int) -> Iterator[tuple[int, int]]:
    """Yield (start, stop) row ranges of about EDGE_CHUNK_SIZE edges. All but the last have equal length."""
    rows_per_chunk = EDGE_CHUNK_SIZE * row_count // max(1, edge_count)
    length = min(EDGE_CHUNK_SIZE, max(1, rows_per_chunk, -(-row_count // 2**16)))
    return pairwise([*range(0, max(1, row_count), length), row_count])
