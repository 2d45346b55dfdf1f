"""Deterministic clustering of companies: kernel PCA, Ward linkage, then spherical k-means."""

import math

import numpy as np
lazy from scipy.cluster import hierarchy
lazy from scipy.linalg import eigh

from peerscope_model.numeric.sparse import normalize_sparse_rows
from peerscope_model.numeric.vectors import normalize_vectors
from peerscope_model.text.similarity import TextFeatures

# The steps that take quadratic time or more use at most this many companies, evenly spaced.
MAX_SAMPLE_SIZE = 1_000
MAX_AUTOMATIC_COUNT = 12
COMPONENT_COUNT = 24
TERM_WEIGHT = 1.5  # relative to the text embedding
INDUSTRY_WEIGHT = 0.15
# A segment with less than this fraction of the companies is merged, unless the caller sets the count.
MIN_SEGMENT_SHARE = 0.025
MAX_ITERATIONS = 30


def embed_market(features: TextFeatures, industry_codes: np.ndarray) -> np.ndarray:
    """Return unit vectors of what differs among these companies. An industry code of -1 is unknown."""
    sample = _select_sample(len(industry_codes))
    # A term of one company relates it to no other, and would only shrink its shared terms.
    columns, company_counts = np.unique(features.terms.indices, return_counts=True)
    terms = normalize_sparse_rows(features.terms[:, columns[company_counts > 1]])
    vectors = normalize_vectors(features.vectors)
    kernel = vectors @ vectors[sample].T + TERM_WEIGHT * (terms @ terms[sample].T).toarray()
    kernel += INDUSTRY_WEIGHT * (
        (industry_codes[:, None] == industry_codes[sample]) & (industry_codes[sample] >= 0)
    )
    kernel -= kernel[sample].mean(axis=0)
    kernel -= kernel.mean(axis=1, keepdims=True)
    first_component = max(0, len(sample) - COMPONENT_COUNT)
    eigenvalues, eigenvectors = eigh(kernel[sample], subset_by_index=(first_component, len(sample) - 1))
    keep_mask = eigenvalues > 1e-4
    return normalize_vectors(kernel @ (eigenvectors[:, keep_mask] / np.sqrt(eigenvalues[keep_mask])))


def cluster_vectors(vectors: np.ndarray, cluster_count: int | None) -> np.ndarray:
    """Return each vector's cluster, numbered from 0.

    Without `cluster_count`, the count with the best silhouette is used. There are fewer clusters than
    `cluster_count` only if there are fewer distinct vectors.
    """
    if len(vectors) < 2 or not vectors.shape[1]:
        return np.zeros(len(vectors), np.int64)
    sample = vectors[_select_sample(len(vectors))]
    linkage = hierarchy.linkage(sample, "ward")

    def refine_cut(count: int, min_size: float) -> np.ndarray:
        clusters = hierarchy.fcluster(linkage, count, "maxclust") - 1
        return _run_kmeans(vectors, _compute_centroids(sample, clusters), min_size)

    if cluster_count:
        return refine_cut(cluster_count, 0)
    max_count = min(
        MAX_AUTOMATIC_COUNT, max(round(math.sqrt(len(vectors) / 3)), min(len(vectors) // 2, 6), 2)
    )
    min_count = min(max(2, round(len(vectors) ** (1 / 3))), max_count)
    options = [
        refine_cut(count, MIN_SEGMENT_SHARE * len(vectors)) for count in range(min_count, max_count + 1)
    ]
    return max(options, key=lambda clusters: _compute_silhouette(vectors, clusters))


def compute_typicality(vectors: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Return each vector's cosine with its cluster's centroid."""
    return np.einsum("ij,ij->i", vectors, _compute_centroids(vectors, clusters)[clusters])


def _select_sample(count: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, MAX_SAMPLE_SIZE)).round().astype(np.int64)


def _sum_by_cluster(vectors: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    return np.eye(clusters.max() + 1, dtype=np.float32)[clusters].T @ vectors


def _compute_centroids(vectors: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    return normalize_vectors(_sum_by_cluster(vectors, clusters))


def _run_kmeans(vectors: np.ndarray, centroids: np.ndarray, min_size: float) -> np.ndarray:
    """Refine `centroids`, dropping the smallest cluster while it has fewer than `min_size` vectors."""
    clusters = np.empty(0, np.int64)
    for _ in range(MAX_ITERATIONS):
        previous = clusters
        _, clusters, sizes = np.unique(
            (vectors @ centroids.T).argmax(axis=1), return_inverse=True, return_counts=True
        )
        centroids = _compute_centroids(vectors, clusters)
        if sizes.min() < min_size:
            centroids = np.delete(centroids, sizes.argmin(), axis=0)
        elif np.array_equal(clusters, previous):
            break
    return clusters


def _compute_silhouette(vectors: np.ndarray, clusters: np.ndarray) -> float:
    """Return the mean silhouette under cosine distance, which cluster sums give in linear time."""
    sizes, own = np.bincount(clusters), (np.arange(len(vectors)), clusters)
    if len(sizes) < 2:
        return 0.0
    distance_sums = sizes - vectors @ _sum_by_cluster(vectors, clusters).T
    inner = distance_sums[own] / np.maximum(sizes[clusters] - 1, 1)
    distance_sums[own] = np.inf
    outer = (distance_sums / sizes).min(axis=1)
    silhouettes = (outer - inner) / np.maximum(np.maximum(outer, inner), 1e-9)
    return float(np.where(sizes[clusters] > 1, silhouettes, 0).mean())
