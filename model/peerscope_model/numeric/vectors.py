"""Dense vectors: normalization, int8 quantization, cosine kernels over selected rows, and a 2D layout."""

import numpy as np
from numpy import float32

from peerscope_model.numeric.jit import (
    allow_reassociation,
    compile_inline,
    compile_kernel,
    compile_subroutine,
    prefetch_bytes,
)

VECTOR_CHUNK_SIZE = 4096
PREFETCH_DISTANCE = 12  # in loop iterations
LAYOUT_ITERATIONS = 60


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    """Scale each vector along the last axis to unit length, as float32. A zero vector stays zero."""
    vectors = np.asarray(vectors, dtype=np.float64 if vectors.dtype == np.float64 else np.float32)
    norms = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    return (vectors / np.maximum(norms, 1e-9)).astype(np.float32, copy=False)


def quantize_vectors(vectors: np.ndarray) -> np.ndarray:
    """Quantize each row's direction to int8, which changes a cosine by about 0.001.

    `normalize_vectors` converts the result back to unit vectors.
    """
    if vectors.dtype == np.int8:
        return vectors
    quantized = np.empty(vectors.shape, dtype=np.int8)
    for start in range(0, len(vectors), VECTOR_CHUNK_SIZE):
        chunk = vectors[start : start + VECTOR_CHUNK_SIZE].astype(np.float32)
        chunk *= 127 / np.maximum(np.abs(chunk).max(axis=1, keepdims=True, initial=0), 1e-30)
        quantized[start : start + VECTOR_CHUNK_SIZE] = np.rint(chunk, out=chunk)
    return quantized


def compute_mean_vector(vectors: np.ndarray) -> np.ndarray:
    """Return the mean of the normalized rows, shrunk toward zero."""
    # Without shrinkage, the mean of a few text vectors would hold their subject as well as the boilerplate.
    return (normalize_vectors(vectors).sum(axis=0) / (len(vectors) + 20)).astype(np.float32)


def center_vectors(vectors: np.ndarray, mean_vector: np.ndarray) -> np.ndarray:
    """Subtract `mean_vector` from each normalized non-zero row, and normalize again.

    Unrelated texts then have a cosine near zero.
    """
    is_nonzero = vectors.any(axis=1, keepdims=True)
    return normalize_vectors(np.where(is_nonzero, normalize_vectors(vectors) - mean_vector, 0))


def compute_2d_layout(vectors: np.ndarray) -> np.ndarray:
    """Return [n, 2] coordinates in [-1, 1] that put similar vectors close together.

    Starts from the principal components, then runs stress majorization weighted toward close pairs.
    """
    vectors = normalize_vectors(vectors).astype(np.float64)
    left_vectors, singular_values, _ = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
    missing_axis_count = max(0, 2 - len(singular_values))
    points = np.pad((left_vectors * singular_values)[:, :2], ((0, 0), (0, missing_axis_count)))
    target_distances = (1 - vectors @ vectors.T).clip(0.02)
    weights = target_distances**-2.0 * (1 - np.eye(len(vectors)))
    inverse_laplacian = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights, hermitian=True)
    for _ in range(LAYOUT_ITERATIONS):
        distances = np.hypot(*(axis[:, None] - axis for axis in points.T)).clip(1e-6)
        ratios = weights * target_distances / distances
        points = inverse_laplacian @ (ratios.sum(axis=1)[:, None] * points - ratios @ points)
    return np.round(points / max(np.abs(points).max(), 1e-9), 4)


@compile_inline
def get_prefetch_range(iteration: int, iteration_count: int) -> tuple[int, int]:
    """Return the (start, stop) of the iterations whose data to prefetch during `iteration`."""
    start = iteration + PREFETCH_DISTANCE if iteration else 0
    return start, min(iteration + PREFETCH_DISTANCE + 1, iteration_count)


@compile_inline
def prefetch_rows(matrix: np.ndarray, rows: np.ndarray, iteration: int) -> None:
    """Prefetch the upcoming rows of `matrix` in a loop over `rows`."""
    start, stop = get_prefetch_range(iteration, len(rows))
    for i in range(start, stop):
        offset = rows[i] * matrix.strides[0]
        prefetch_bytes(matrix.ctypes.data, offset, offset + matrix.strides[0])


@compile_kernel
@allow_reassociation
def compute_cosines(matrix: np.ndarray, rows: np.ndarray, unit_vector: np.ndarray) -> np.ndarray:
    """Return the cosine of `unit_vector` with each of `rows` in the quantized `matrix`."""
    cosines = np.empty(len(rows), float32)
    for i in range(len(rows)):
        prefetch_rows(matrix, rows, i)
        row, dot_product, squared_norm = rows[i], float32(0), float32(0)
        for k in range(len(unit_vector)):
            value = float32(matrix[row, k])
            dot_product += value * unit_vector[k]
            squared_norm += value * value
        cosines[i] = dot_product / np.sqrt(max(squared_norm, float32(1)))
    return cosines


@compile_subroutine
@allow_reassociation
def compute_three_cosines(
    matrix: np.ndarray, rows: np.ndarray, unit_vectors: np.ndarray, out: np.ndarray
) -> None:
    """Write `compute_cosines` for three `unit_vectors` to `out`, reading each row only once."""
    for i in range(len(rows)):
        prefetch_rows(matrix, rows, i)
        row = rows[i]
        dot_0 = dot_1 = dot_2 = squared_norm = float32(0)
        for k in range(matrix.shape[1]):
            value = float32(matrix[row, k])
            dot_0 += value * unit_vectors[0, k]
            dot_1 += value * unit_vectors[1, k]
            dot_2 += value * unit_vectors[2, k]
            squared_norm += value * value
        scale = float32(1) / np.sqrt(max(squared_norm, float32(1)))
        out[0, i], out[1, i], out[2, i] = dot_0 * scale, dot_1 * scale, dot_2 * scale


@compile_subroutine
@allow_reassociation
def compute_norm(vector: np.ndarray) -> float32:
    """Return the Euclidean norm. It is never zero, so it is safe as a divisor."""
    squared_norm = float32(1e-18)
    for k in range(len(vector)):
        squared_norm += float32(vector[k]) * float32(vector[k])
    return np.sqrt(squared_norm)


@compile_kernel
def get_unit_vector(matrix: np.ndarray, row: int) -> np.ndarray:
    """Return one row of the quantized `matrix` as a float32 unit vector."""
    vector, scale = np.empty(matrix.shape[1], float32), float32(1) / compute_norm(matrix[row])
    for k in range(len(vector)):
        vector[k] = matrix[row, k] * scale
    return vector


@compile_subroutine
def compute_centroid(matrix: np.ndarray, rows: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Write the normalized weighted mean of `rows` to `out`, which must be zero on entry."""
    for i in range(len(rows)):
        prefetch_rows(matrix, rows, i)
        vector = matrix[rows[i]]
        weight = weights[i] / compute_norm(vector)
        for k in range(len(out)):
            out[k] += weight * vector[k]
    scale = float32(1) / compute_norm(out)
    for k in range(len(out)):
        out[k] *= scale
