import numpy as np
import pytest
from numba import njit
from scipy import sparse

from peerscope_model.numeric.jit import freeze_array
from peerscope_model.numeric.sparse import (
    CsrMatrix,
    SparseVector,
    build_vector_batch,
    compute_dot_products,
    get_scratch_table,
    multiply_to_dense,
    select_largest,
    sum_weighted_rows,
)
from peerscope_model.numeric.vectors import compute_cosines, normalize_vectors, quantize_vectors


def to_dense(vector, size):
    return np.bincount(vector.indices, vector.values, size)


def build_vector(indices, values):
    return SparseVector(np.array(indices, np.int32), np.array(values, np.float32))


@njit
def run_dot_products(matrix, rows, vectors, scratch):
    return compute_dot_products(matrix, rows, build_vector_batch(list(vectors), scratch), scratch)


@pytest.mark.parametrize("seed", range(20))
def test_kernels_match_matrix_products_and_clear_scratch_table(seed):
    rng, scratch = np.random.default_rng(seed), get_scratch_table(200)
    height, width = rng.integers(1, 200, size=2)
    matrix = sparse.random_array(
        (height, width), density=rng.random() / 2, format="csr", dtype=np.float32, rng=rng
    )

    def generate_vector(size):
        count = rng.integers(0, 30)
        return build_vector(rng.integers(size, size=count), rng.random(count))

    row_weights, vectors = generate_vector(height), tuple(generate_vector(width) for _ in range(5))
    rows, dense = rng.integers(height, size=15, dtype=np.int32), matrix.toarray()

    row_sum = sum_weighted_rows(CsrMatrix.from_scipy(matrix), row_weights, 500.0, scratch)
    assert to_dense(row_sum, width) == pytest.approx(to_dense(row_weights, height) @ matrix, abs=1e-4)
    products = run_dot_products(CsrMatrix.from_scipy(matrix), rows, vectors, scratch)
    expected = np.stack([to_dense(vector, width) for vector in vectors]) @ matrix[rows].T
    assert products[:5] == pytest.approx(expected, abs=1e-4)
    unit_vector = normalize_vectors(dense[0])
    cosines = compute_cosines(freeze_array(quantize_vectors(dense), np.int8), rows, unit_vector)
    assert cosines == pytest.approx(normalize_vectors(dense[rows]) @ unit_vector, abs=5e-3)
    assert not scratch.any()


@pytest.mark.parametrize("seed", range(30))
def test_select_largest_matches_prefix_of_stable_sort(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=rng.integers(300)).round(seed % 4) * 10.0 ** rng.integers(-12, 12)
    vector, limit = build_vector(np.arange(len(values)), values), int(rng.integers(100))
    expected = sorted(np.argsort(-vector.values, kind="stable")[:limit])
    assert select_largest(vector, float(limit)).indices.tolist() == expected


def test_sum_weighted_rows_subsamples_long_row_evenly():
    matrix = CsrMatrix.from_scipy(sparse.csr_array(np.ones((1, 50_000), dtype=np.float32)))
    row_sum = sum_weighted_rows(matrix, build_vector([0], [1]), 100.0, get_scratch_table(50_000))
    assert len(row_sum.indices) == 100 and row_sum.indices.max() > 49_000


def test_multiply_to_dense_matches_scipy_and_checks_shapes():
    left = sparse.random_array((9, 30), density=0.3, format="csr", dtype=np.float32, rng=0)
    right = sparse.random_array((30, 7), density=0.3, format="csr", dtype=np.float32, rng=1)
    expected = (left @ right).toarray()
    assert multiply_to_dense(left, right) == pytest.approx(expected, abs=1e-5)
    assert multiply_to_dense(left, right, range(2, 5)) == pytest.approx(expected[2:5], abs=1e-5)
    with pytest.raises(ValueError, match="shapes"):
        multiply_to_dense(right, left)
