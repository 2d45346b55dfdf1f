"""The interface of every benchmark method, and the two methods that use only text."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import polars as pl

from peerscope_model.graph.relations import RelationGraph
from peerscope_model.numeric.vectors import normalize_vectors
from peerscope_model.progress import ProgressCallback
from peerscope_model.text.similarity import TextFeatures


@dataclass(frozen=True)
class MethodInputs:
    companies: pl.DataFrame
    graph: RelationGraph
    text_features: TextFeatures
    device: str
    seed: int
    progress: ProgressCallback


class Method(ABC):
    """Solves the three CompanyKG tasks. Companies are rows of the dataset that the method was fitted on."""

    @abstractmethod
    def score_pairs(self, a_rows: np.ndarray, b_rows: np.ndarray) -> np.ndarray:
        """Return a score per pair, higher for more similar companies (similarity prediction)."""

    @abstractmethod
    def find_nearest(self, row: int, k: int) -> np.ndarray:
        """Return up to `k` other companies, best first (competitor retrieval)."""

    def choose_candidates(
        self, target_rows: np.ndarray, first_rows: np.ndarray, second_rows: np.ndarray
    ) -> np.ndarray:
        """Return 1 where the second candidate is closer to the target, else 0 (similarity ranking)."""
        is_second = self.score_pairs(target_rows, second_rows) > self.score_pairs(target_rows, first_rows)
        return is_second.astype(np.int64)


class ScoringMethod(Method):
    """A method that scores every company against a target. As in the paper, ties are broken randomly."""

    def __init__(self, inputs: MethodInputs) -> None:
        self._shuffled_rows = np.random.default_rng(inputs.seed).permutation(inputs.companies.height)

    @abstractmethod
    def score_companies(self, row: int, k: int) -> np.ndarray:
        """Return a score for every company. It must be exact at least for the best `k` other companies."""

    def find_nearest(self, row: int, k: int) -> np.ndarray:
        other_rows = self._shuffled_rows[self._shuffled_rows != row]
        k = min(k, len(other_rows))
        if k < 1:
            return other_rows[:0]
        scores = self.score_companies(row, k)[other_rows]
        threshold = np.partition(scores, -k)[-k]
        top = np.concatenate([np.flatnonzero(scores > threshold), np.flatnonzero(scores == threshold)])[:k]
        return other_rows[top[np.argsort(-scores[top], kind="stable")]]


class EmbeddingMethod(ScoringMethod):
    """Scores by the cosine between embeddings."""

    def __init__(
        self, inputs: MethodInputs, embeddings: np.ndarray, state: dict[str, np.ndarray] | None = None
    ) -> None:
        super().__init__(inputs)
        self.embeddings = normalize_vectors(embeddings)
        self._state = state or {}

    def get_state(self) -> dict[str, np.ndarray]:
        """Return the arrays that `embed_new_company` needs. A method without parameters has none."""
        return self._state

    def score_pairs(self, a_rows: np.ndarray, b_rows: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->i", self.embeddings[a_rows], self.embeddings[b_rows])

    def score_companies(self, row: int, k: int) -> np.ndarray:
        return self.embeddings @ self.embeddings[row]


class TfIdfMethod(ScoringMethod):
    """Scores by the cosine between TF-IDF vectors."""

    def __init__(self, inputs: MethodInputs) -> None:
        super().__init__(inputs)
        self._terms = inputs.text_features.terms
        self._postings = self._terms.T.tocsr()

    def score_pairs(self, a_rows: np.ndarray, b_rows: np.ndarray) -> np.ndarray:
        return self._terms[a_rows].multiply(self._terms[b_rows]).sum(axis=1)

    def score_companies(self, row: int, k: int) -> np.ndarray:
        return (self._terms[[row]] @ self._postings).toarray()[0]
