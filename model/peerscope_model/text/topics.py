"""Topic vectors, learned from term usage in the dataset. They capture jargon that a general model misses."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from peerscope_model.numeric.sparse import remap_columns
from peerscope_model.numeric.vectors import normalize_vectors


@dataclass(frozen=True)
class TopicModel:
    """Projects TF-IDF rows to dense topic vectors."""

    term_rows: np.ndarray  # [vocabulary]: each term's row in `term_vectors`, or -1 if it is too rare
    term_vectors: np.ndarray  # [terms, width]

    def transform_terms(self, terms: sparse.csr_array) -> np.ndarray:
        """Return a unit topic vector for each TF-IDF row of `terms`."""
        frequent_terms = remap_columns(terms, self.term_rows, len(self.term_vectors))
        return normalize_vectors(frequent_terms @ self.term_vectors)
