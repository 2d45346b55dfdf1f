"""Text similarity between companies: a weighted sum of dense and TF-IDF cosines, independent of links.

`compute_text_similarity` is the similarity that valuation and the baselines use.
`compute_neighbor_similarities` is the retrieval kernel, which adds topic vectors and has its own weights.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from peerscope_model.numeric.jit import compile_kernel
from peerscope_model.numeric.sparse import CsrMatrix, build_vector_batch, compute_dot_products, copy_row
from peerscope_model.numeric.vectors import compute_cosines, get_unit_vector, normalize_vectors

TFIDF_WEIGHT = 0.6
NEIGHBOR_TEXT_WEIGHT = 0.25
NEIGHBOR_TOPIC_WEIGHT = 0.2
NEIGHBOR_TFIDF_WEIGHT = 0.55


@dataclass(frozen=True)
class TextFeatures:
    """The text embeddings and TF-IDF rows of some companies."""

    vectors: np.ndarray  # [companies, width]: from the text model, or supplied by the user
    terms: sparse.csr_array  # [companies, vocabulary]: unit TF-IDF rows

    def take_rows(self, rows: ArrayLike) -> Self:
        """Return the features of `rows`, with the vectors normalized."""
        rows = np.asarray(rows, dtype=np.int64)
        return type(self)(normalize_vectors(self.vectors[rows]), self.terms[rows])

    def compute_similarities(self, other: Self) -> np.ndarray:
        """Return `compute_text_similarity` for every pair, as [self rows, other rows]."""
        vector_cosines = normalize_vectors(self.vectors) @ normalize_vectors(other.vectors).T
        return compute_text_similarity((vector_cosines, (self.terms @ other.terms.T).toarray()))


class TextArrays(NamedTuple):
    """Text features in the form that kernels accept."""

    text_vectors: np.ndarray  # quantized
    topic_vectors: np.ndarray  # quantized
    terms: CsrMatrix


def compute_text_similarity(cosines: np.ndarray | tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """Combine embedding cosines (`cosines[0]`) and TF-IDF cosines (`cosines[1]`).

    The result is near 0 for unrelated companies and 1 for identical text.
    """
    return np.minimum(np.maximum((1 - TFIDF_WEIGHT) * cosines[0] + TFIDF_WEIGHT * cosines[1], 0), 1)


def build_dense_text_vectors(text_vectors: np.ndarray, topic_vectors: np.ndarray) -> np.ndarray:
    """Concatenate the normalized text and topic vectors along the last axis."""
    return np.concatenate([normalize_vectors(text_vectors), normalize_vectors(topic_vectors)], axis=-1)


@compile_kernel
def compute_neighbor_similarities(
    query: TextArrays, query_index: int, candidates: TextArrays, rows: np.ndarray, scratch: np.ndarray
) -> np.ndarray:
    """Return the non-negative similarity of row `query_index` of `query` to `rows` of `candidates`."""
    text_vector = get_unit_vector(query.text_vectors, query_index)
    topic_vector = get_unit_vector(query.topic_vectors, query_index)
    term_vector = build_vector_batch([copy_row(query.terms, query_index)], scratch)
    similarities = compute_cosines(candidates.text_vectors, rows, text_vector)
    topic_cosines = compute_cosines(candidates.topic_vectors, rows, topic_vector)
    term_cosines = compute_dot_products(candidates.terms, rows, term_vector, scratch)
    for i in range(len(rows)):
        similarities[i] = max(
            0.0,
            NEIGHBOR_TEXT_WEIGHT * similarities[i]
            + NEIGHBOR_TOPIC_WEIGHT * topic_cosines[i]
            + NEIGHBOR_TFIDF_WEIGHT * term_cosines[0, i],
        )
    return similarities
