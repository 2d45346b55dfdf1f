"""The features that retrieval and ranking use, and the layout of their columns.

Snapshot companies, later writes and companies supplied in a request all have the same features.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Final, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from peerscope_model.numeric.jit import freeze_array
from peerscope_model.numeric.sparse import CsrMatrix
from peerscope_model.numeric.vectors import quantize_vectors
from peerscope_model.snapshot import Snapshot, SnapshotWriter, load_dataclass, save_dataclass
from peerscope_model.text.similarity import TextArrays, TextFeatures

CATEGORY_NAMES: Final = ("sector", "industry", "country")
MAX_CATEGORIES = 2000

# The columns of `numeric_features`. All amounts but the year are log1p values, and money is in US dollars.
OPTIONAL_FEATURE_NAMES = ("founded", "employees", "funding", "revenue")  # NaN where unknown
AMOUNT_FEATURE_NAMES = (*OPTIONAL_FEATURE_NAMES, "words", "keywords", "people", "investors", "parties")
# Gross margin, log revenue per employee and log revenue over assets, which describe a business model.
RATIO_FEATURE_NAMES = ("margin", "productivity", "turnover")  # NaN where unknown
NUMERIC_FEATURE_NAMES = (*AMOUNT_FEATURE_NAMES, *RATIO_FEATURE_NAMES, "language")
COMPARED_FEATURE_NAMES = (*OPTIONAL_FEATURE_NAMES, *RATIO_FEATURE_NAMES)
NUMERIC_FEATURE_COLUMNS = {name: column for column, name in enumerate(NUMERIC_FEATURE_NAMES)}

# Candidate signals that the scorer also reads for the query company, mapped to their query-side names.
TWO_SIDED_SIGNALS = {f"popularity {name}": f"popularity query {name}" for name in AMOUNT_FEATURE_NAMES} | {
    "terms length of candidate": "terms length of query",
    "expansion density of candidate": "expansion density of query",
}
# Signals that depend only on the candidate.
CANDIDATE_SIGNALS = (
    *TWO_SIDED_SIGNALS,
    *(f"popularity has {name}" for name in OPTIONAL_FEATURE_NAMES),
    "popularity embedding norm",
    "popularity non-peer edges",
    "popularity mentions",
    "popularity peers",
    "popularity has peers",
    "walk peers of candidate",
    "walk candidate has peers",
)
# The columns of `static_features`: the candidate signals, then the values that pair signals compare.
STATIC_FEATURE_NAMES = (
    *CANDIDATE_SIGNALS,
    *COMPARED_FEATURE_NAMES,
    *CATEGORY_NAMES,
    "blank",
    "name rarity",
    "language",
)
FIRST_COMPARED_COLUMN = STATIC_FEATURE_NAMES.index(COMPARED_FEATURE_NAMES[0])
FIRST_CATEGORY_COLUMN = STATIC_FEATURE_NAMES.index(CATEGORY_NAMES[0])
REVENUE_COLUMN = STATIC_FEATURE_NAMES.index("popularity revenue")
BLANK_TEXT_COLUMN = STATIC_FEATURE_NAMES.index("blank")
NAME_RARITY_COLUMN = STATIC_FEATURE_NAMES.index("name rarity")
LANGUAGE_COLUMN = STATIC_FEATURE_NAMES.index("language")


@dataclass(frozen=True, eq=False)
class CompanyFeatures:
    """The features of some companies, one row each. "Base" companies are those in the snapshot."""

    text_vectors: np.ndarray  # quantized text model embeddings
    business_vectors: np.ndarray  # their quantized projection, see `text.business`
    topic_vectors: np.ndarray  # quantized topic vectors
    graph_vectors: np.ndarray  # quantized graph model embeddings
    embedding_norms: np.ndarray  # the norms of the graph embeddings before quantization
    numeric_features: np.ndarray  # [companies, NUMERIC_FEATURE_NAMES]
    categories: np.ndarray  # [companies, CATEGORY_NAMES] codes; 0 is unknown
    name_terms: np.ndarray  # the vocabulary column of the company's name, or -1
    terms: sparse.csr_array  # [companies, vocabulary]: TF-IDF
    groups: sparse.csr_array  # [companies, groups]: 1 for a member
    neighbors: sparse.csr_array  # [companies, base companies]: similarity of the nearest by text, best first
    peers: sparse.csr_array  # [companies, base companies]: competitor and similar relations
    non_peer_edges: sparse.csr_array  # [companies, base companies]: all other relations

    def __len__(self) -> int:
        return len(self.text_vectors)

    @classmethod
    def from_parts(cls, parts: Sequence[Self]) -> Self:
        """Concatenate the rows of `parts`."""
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(_concatenate_rows, fields))

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Self:
        return load_dataclass(snapshot, "features", cls)

    def save_to_snapshot(self, writer: SnapshotWriter) -> None:
        save_dataclass(writer, "features", self)

    @property
    def text_features(self) -> TextFeatures:
        return TextFeatures(self.text_vectors, self.terms)

    def build_text_arrays(self) -> TextArrays:
        return TextArrays(
            freeze_array(quantize_vectors(self.text_vectors), np.int8),
            freeze_array(quantize_vectors(self.topic_vectors), np.int8),
            CsrMatrix.from_scipy(self.terms),
        )

    def with_embeddings(self, embeddings: np.ndarray) -> Self:
        """Return a copy with `graph_vectors` and `embedding_norms` taken from `embeddings`."""
        norms = np.sqrt(np.einsum("ij,ij->i", embeddings, embeddings, dtype=np.float32))
        return replace(self, graph_vectors=quantize_vectors(embeddings), embedding_norms=norms.clip(1e-3))

    def take_rows(self, rows: ArrayLike) -> Self:
        rows = np.asarray(rows, dtype=np.int64)
        return type(self)(**{name: values[rows] for name, values in vars(self).items()})


class FeatureArrays(NamedTuple):
    """`CompanyFeatures` and their static features, in the form that kernels accept."""

    text_arrays: TextArrays
    business_vectors: np.ndarray
    graph_vectors: np.ndarray
    static_features: np.ndarray  # [companies, STATIC_FEATURE_NAMES]
    name_terms: np.ndarray
    groups: CsrMatrix
    neighbors: CsrMatrix
    peers: CsrMatrix

    @classmethod
    def from_features(cls, features: CompanyFeatures, static_features: np.ndarray) -> Self:
        return cls(
            features.build_text_arrays(),
            freeze_array(features.business_vectors, np.int8),
            freeze_array(features.graph_vectors, np.int8),
            freeze_array(static_features, np.float32),
            freeze_array(features.name_terms, np.int32),
            CsrMatrix.from_scipy(features.groups),
            CsrMatrix.from_scipy(features.neighbors),
            CsrMatrix.from_scipy(features.peers),
        )


def mask_non_text_features(numeric_features: np.ndarray) -> np.ndarray:
    """Return the `numeric_features` that these companies would have with only a description."""
    masked = np.zeros_like(numeric_features)
    masked[:, [NUMERIC_FEATURE_COLUMNS[name] for name in COMPARED_FEATURE_NAMES]] = np.nan
    text_columns = [NUMERIC_FEATURE_COLUMNS["words"], NUMERIC_FEATURE_COLUMNS["language"]]
    masked[:, text_columns] = numeric_features[:, text_columns]
    return masked


def _concatenate_rows[Matrix: (np.ndarray, sparse.csr_array)](matrices: Sequence[Matrix]) -> Matrix:
    return sparse.vstack(matrices, format="csr") if sparse.issparse(matrices[0]) else np.concatenate(matrices)
