"""Sparse vectors and CSR matrices: SciPy helpers, and kernels whose cost depends only on the entries read.

Several kernels take a `scratch` table, which replaces a hash table. It is thread-local, has one element
for every possible key (company, term or group), and is all zeros between calls.
"""

import threading
from typing import NamedTuple, Self

import numpy as np
from numpy import float32, int32
from scipy import sparse

from peerscope_model.errors import InvalidInputError
from peerscope_model.numeric.jit import (
    compile_inline,
    compile_kernel,
    compile_subroutine,
    freeze_array,
    prefetch_bytes,
)
from peerscope_model.numeric.vectors import get_prefetch_range

KEY_FILTER_SIZE = 8192  # a power of two that fits in the L1 cache
MAX_PREFETCH_BYTES = 512  # per row

_thread_state = threading.local()


class SparseVector(NamedTuple):
    """Weights of some keys, which are companies, terms or groups."""

    indices: np.ndarray
    values: np.ndarray


class CsrMatrix(NamedTuple):
    """A CSR matrix in the form that kernels accept."""

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray

    @classmethod
    def from_scipy(cls, matrix: sparse.csr_array) -> Self:
        if matrix.nnz >= 2**31:
            message = (
                f"The data has {matrix.nnz:,} terms, neighbors or links of one kind, over the limit of 2³¹."
            )
            remedy = "Split it into several home directories, by region or sector."
            raise InvalidInputError(message, remedy=remedy)
        indptr, indices = freeze_array(matrix.indptr, int32), freeze_array(matrix.indices, int32)
        return cls(indptr, indices, freeze_array(matrix.data, float32))


class VectorBatch(NamedTuple):
    """Several sparse vectors over the union of their keys."""

    keys: np.ndarray
    values: np.ndarray  # [1 + keys, vectors padded to a multiple of 4]; row 0 is for any absent key


def get_scratch_table(key_count: int) -> np.ndarray:
    """Return the calling thread's scratch table, with room for at least `key_count` keys."""
    if len(getattr(_thread_state, "scratch", ())) <= key_count:
        _thread_state.scratch = np.zeros(key_count + 1, int32)
    return _thread_state.scratch


def get_sparse_row(matrix: sparse.csr_array, row: int) -> SparseVector:
    """Return a copy of one row of a SciPy matrix."""
    entries = slice(matrix.indptr[row], matrix.indptr[row + 1])
    return SparseVector(matrix.indices[entries].astype(int32), matrix.data[entries].copy())


def build_csr_from_padded(indices: np.ndarray, values: np.ndarray, column_count: int) -> sparse.csr_array:
    """Build a matrix from [rows, width] arrays of column `indices` and `values`, where 0 is padding."""
    keep_mask = values > 0
    indptr = np.append(0, keep_mask.sum(axis=1).cumsum()).astype(int32)
    shape = (len(indices), column_count)
    return sparse.csr_array((values[keep_mask], indices[keep_mask], indptr), shape=shape)


def stack_matrices(matrices: list[sparse.csr_array]) -> sparse.csr_array:
    """Stack vertically. A single matrix is returned without a copy."""
    return matrices[0] if len(matrices) == 1 else sparse.vstack(matrices, format="csr")


def remap_columns(matrix: sparse.csr_array, new_columns: np.ndarray, column_count: int) -> sparse.csr_array:
    """Move each column `c` to `new_columns[c]`, or drop it where that is -1."""
    columns = new_columns[matrix.indices]
    keep_mask = columns >= 0
    indptr = np.concatenate([[0], keep_mask.cumsum()])[matrix.indptr].astype(np.int32)
    shape = (matrix.shape[0], column_count)
    return sparse.csr_array((matrix.data[keep_mask], columns[keep_mask], indptr), shape=shape)


def normalize_sparse_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    """Scale each row to unit length in place, and return `matrix`."""
    matrix.sum_duplicates()
    norms = np.sqrt(matrix.power(2).sum(axis=1)).clip(1e-9)
    matrix.data /= np.repeat(norms, np.diff(matrix.indptr))
    return matrix


def multiply_to_dense(
    left: sparse.csr_array, right: sparse.csr_array, rows: range | None = None
) -> np.ndarray:
    """Return `left[rows] @ right` as a dense array, for all rows by default.

    SciPy's product is far slower, for one row or for many.
    """
    if left.shape[1] != right.shape[0]:
        raise ValueError(f"Can't multiply matrices of shapes {left.shape} and {right.shape}.")
    left_matrix = CsrMatrix.from_scipy(left)
    if rows:
        left_matrix = left_matrix._replace(indptr=left_matrix.indptr[rows.start : rows.stop + 1])
    product = np.zeros((len(left_matrix.indptr) - 1, right.shape[1]), np.float32)
    # Numba dispatches on plain tuples faster than on named ones.
    _accumulate_product(tuple(left_matrix), tuple(CsrMatrix.from_scipy(right)), product)
    return product


@compile_kernel
def _accumulate_product(left: tuple[np.ndarray, ...], right: tuple[np.ndarray, ...], out: np.ndarray) -> None:
    (left_indptr, left_indices, left_data), (right_indptr, right_indices, right_data) = left, right
    for row in range(len(out)):
        for i in range(left_indptr[row], left_indptr[row + 1]):
            for j in range(right_indptr[left_indices[i]], right_indptr[left_indices[i] + 1]):
                out[row, right_indices[j]] += left_data[i] * right_data[j]


@compile_subroutine
def allocate_floats(count: int) -> np.ndarray:
    return np.empty(count, float32)


@compile_subroutine
def allocate_integers(count: int) -> np.ndarray:
    return np.empty(count, int32)


@compile_subroutine
def copy_row(matrix: CsrMatrix, row: int) -> SparseVector:
    start, count = matrix.indptr[row], np.int64(matrix.indptr[row + 1] - matrix.indptr[row])
    indices, values = allocate_integers(count), allocate_floats(count)
    for i in range(count):
        indices[i], values[i] = matrix.indices[start + i], matrix.data[start + i]
    return SparseVector(indices, values)


@compile_subroutine
def filter_entries(vector: SparseVector, keep_mask: np.ndarray) -> SparseVector:
    """Return the entries where `keep_mask`, which has one element per entry, is true."""
    indices, values, count = allocate_integers(len(keep_mask)), allocate_floats(len(keep_mask)), 0
    for i in range(len(keep_mask)):
        indices[count], values[count] = vector.indices[i], vector.values[i]
        count += keep_mask[i]
    return SparseVector(indices[:count], values[:count])


@compile_subroutine
def drop_index(vector: SparseVector, index: int) -> SparseVector:
    return filter_entries(vector, vector.indices != index)


@compile_subroutine
def raise_to_power(vector: SparseVector, power: float, factor: float) -> SparseVector:
    """Return `factor * max(value, 0) ** power` for each value. `power` must be a small whole number."""
    values = allocate_floats(len(vector.indices))
    for i in range(len(values)):
        values[i] = factor
    for _ in range(np.int64(power)):
        for i in range(len(values)):
            values[i] *= max(vector.values[i], float32(0))
    return SparseVector(vector.indices, values)


@compile_subroutine
def normalize_sum(vector: SparseVector) -> SparseVector:
    """Scale the values to sum to 1."""
    total = 1e-9
    for value in vector.values:
        total += value
    return raise_to_power(vector, 1.0, 1 / total)


@compile_subroutine
def _count_at_least(values: np.ndarray, threshold: float32) -> int:
    count = 0
    for i in range(len(values)):
        count += values[i] >= threshold
    return count


@compile_kernel
def select_largest(vector: SparseVector, limit: float) -> SparseVector:
    """Return the `limit` largest entries in their original order. Ties keep the earlier entry.

    Bisecting on the threshold is ten times faster than sorting.
    """
    count, values = int(limit), vector.values
    if len(values) <= count:
        return vector
    low = high = values[0]
    for i in range(len(values)):
        low, high = min(low, values[i]), max(high, values[i])
    # Invariant: every selected value is at least `low`, and `above_count` of them are at least `high`.
    high, above_count = high + abs(high) + float32(1), 0
    while above_count < count:
        middle = float32(0.5) * (low + high)
        if not (middle > low and middle < high):
            break
        middle_count = _count_at_least(values, middle)
        if middle_count > count:
            low = middle
        else:
            high, above_count = middle, middle_count
    top_indices, top_values = allocate_integers(count + 1), allocate_floats(count + 1)
    top_count, remaining_ties = 0, count - above_count
    for i in range(len(values)):
        top_indices[top_count], top_values[top_count] = vector.indices[i], values[i]
        is_tie = (remaining_ties > 0) & (values[i] >= low) & (values[i] < high)
        top_count += is_tie | (values[i] >= high)
        remaining_ties -= is_tie
    return SparseVector(top_indices[:top_count], top_values[:top_count])


@compile_subroutine
def mark_keys(keys: np.ndarray, scratch: np.ndarray) -> None:
    """Store each key's 1-based position in `scratch`. The caller must call `clear_keys` afterwards."""
    for i in range(len(keys)):
        scratch[keys[i]] = i + 1


@compile_subroutine
def clear_keys(keys: np.ndarray, scratch: np.ndarray) -> None:
    for key in keys:
        scratch[key] = 0


@compile_subroutine
def collect_unique_keys(vectors: list[SparseVector], scratch: np.ndarray) -> np.ndarray:
    """Return the distinct keys of `vectors`, and leave them marked in `scratch` as `mark_keys` does."""
    capacity, count = np.int64(1), 0
    for vector in vectors:
        capacity += len(vector.indices)
    keys = allocate_integers(capacity)
    for vector in vectors:
        for key in vector.indices:
            is_new = scratch[key] == 0
            keys[count] = key
            count += is_new
            scratch[key] += is_new * count
    return keys[:count]


@compile_inline
def _prefetch_sparse_rows(matrix: CsrMatrix, rows: np.ndarray, iteration: int) -> None:
    start, stop = get_prefetch_range(iteration, len(rows))
    for i in range(start, stop):
        start_byte = 4 * np.int64(matrix.indptr[rows[i]])
        end_byte = min(4 * matrix.indptr[rows[i] + 1], start_byte + MAX_PREFETCH_BYTES)
        if end_byte > start_byte:
            prefetch_bytes(matrix.indices.ctypes.data, start_byte, end_byte)
            prefetch_bytes(matrix.data.ctypes.data, start_byte, end_byte)


@compile_kernel
def sum_weighted_rows(
    matrix: CsrMatrix, row_weights: SparseVector, max_row_entries: float, scratch: np.ndarray
) -> SparseVector:
    """Return `row_weights @ matrix`, which is one step of a graph walk.

    A row with more than `max_row_entries` entries is subsampled with a constant stride.
    """
    (indptr, indices, data), (rows, weights) = matrix, row_weights
    limit, capacity = int(max_row_entries), np.int64(1)
    for row in rows:
        capacity += min(indptr[row + 1] - indptr[row], limit)
    keys, sums, count = allocate_integers(capacity), np.zeros(capacity, float32), 0
    for i in range(len(rows)):
        _prefetch_sparse_rows(matrix, rows, i)
        entry, end, weight = indptr[rows[i]], indptr[rows[i] + 1], weights[i]
        stride = 1 if end - entry <= limit else (end - entry + limit - 1) // limit
        while entry < end:
            key = np.uint32(indices[entry])
            is_new = scratch[key] == 0
            count += is_new
            slot = np.uint32(scratch[key] + is_new * count)  # Branchless, to avoid mispredictions.
            scratch[key], keys[slot] = slot, key
            sums[slot] += weight * data[np.uint32(entry)]
            entry += stride
    clear_keys(keys[1 : count + 1], scratch)
    return SparseVector(keys[1 : count + 1], sums[1 : count + 1])


@compile_subroutine
def build_vector_batch(vectors: list[SparseVector], scratch: np.ndarray) -> VectorBatch:
    keys = collect_unique_keys(vectors, scratch)
    batch_values = np.zeros((len(keys) + 1, (len(vectors) + 3) // 4 * 4), float32)
    for column in range(len(vectors)):
        indices, values = vectors[column]
        for i in range(len(indices)):
            batch_values[scratch[indices[i]], column] += values[i]
    clear_keys(keys, scratch)
    return VectorBatch(keys, batch_values)


@compile_subroutine
def compute_dot_products(
    matrix: CsrMatrix, rows: np.ndarray, batch: VectorBatch, scratch: np.ndarray
) -> np.ndarray:
    """Return the [vectors, rows] dot products of each vector in `batch` with each of `rows`."""
    (indptr, indices, data), (keys, batch_values) = matrix, batch
    products = np.zeros((batch_values.shape[1], len(rows)), float32)
    if not len(keys):
        return products
    max_row_length = 0
    for row in rows:
        max_row_length = max(max_row_length, indptr[row + 1] - indptr[row])
    # Most entries match no key. The filter rejects them from the L1 cache, which `scratch` doesn't fit in.
    matches, key_filter = allocate_integers(max_row_length), np.zeros(KEY_FILTER_SIZE, np.uint8)
    for key in keys:
        key_filter[key & KEY_FILTER_SIZE - 1] = 1
    mark_keys(keys, scratch)
    for i in range(len(rows)):
        _prefetch_sparse_rows(matrix, rows, i)
        match_count = np.uint64(0)
        for entry in range(np.uint32(indptr[rows[i]]), np.uint32(indptr[rows[i] + 1])):
            matches[match_count] = entry
            match_count += key_filter[np.uint32(indices[entry] & KEY_FILTER_SIZE - 1)]
        for column in range(0, batch_values.shape[1] if match_count else 0, 4):
            sum_0 = sum_1 = sum_2 = sum_3 = float32(0)
            for j in range(match_count):
                match = np.uint32(matches[j])
                slot, value = np.uint32(scratch[np.uint32(indices[match])]), data[match]
                sum_0 += value * batch_values[slot, column]
                sum_1 += value * batch_values[slot, column + 1]
                sum_2 += value * batch_values[slot, column + 2]
                sum_3 += value * batch_values[slot, column + 3]
            products[column, i], products[column + 1, i] = sum_0, sum_1
            products[column + 2, i], products[column + 3, i] = sum_2, sum_3
    clear_keys(keys, scratch)
    return products
