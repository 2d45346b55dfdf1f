"""The search index of a snapshot: its companies' features, two FAISS indexes and the posting lists."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from peerscope_model.numeric.jit import freeze_array
from peerscope_model.numeric.sparse import get_scratch_table
from peerscope_model.retrieval.attributes import compute_label_rarities, compute_label_similarities
from peerscope_model.retrieval.common_values import CommonValues
from peerscope_model.retrieval.encoder import FeatureEncoder
from peerscope_model.retrieval.features import REVENUE_COLUMN, CompanyFeatures, FeatureArrays
from peerscope_model.retrieval.text_search import TextSearchIndex
from peerscope_model.retrieval.vector_index import FilterMask, VectorIndex
from peerscope_model.snapshot import Snapshot, SnapshotWriter

TEXT_INDEX_NAME = "text-index"
GRAPH_INDEX_NAME = "graph-index"


@dataclass(frozen=True)
class SearchIndex:
    """Everything that retrieval and scoring read about the base companies."""

    encoder: FeatureEncoder
    features: CompanyFeatures
    text_index: TextSearchIndex
    graph_index: VectorIndex
    # A snapshot stores these two. During a build they are None, and computed on demand.
    static_features: np.ndarray | None = None
    neighbors_with_peers: sparse.csr_array | None = None  # see `Query.neighbors_with_peers`

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Self:
        encoder, features = FeatureEncoder.from_snapshot(snapshot), CompanyFeatures.from_snapshot(snapshot)
        text_vector_index = VectorIndex.from_snapshot(snapshot, TEXT_INDEX_NAME)
        return cls(
            encoder,
            features,
            TextSearchIndex(
                features, encoder.projection, text_vector_index, snapshot.read_matrix("postings")
            ),
            VectorIndex.from_snapshot(snapshot, GRAPH_INDEX_NAME, features.graph_vectors),
            snapshot.read_array("static-features"),
            snapshot.read_matrix("neighbors-with-peers"),
        )

    def save_to_snapshot(self, writer: SnapshotWriter) -> None:
        self.encoder.save_to_snapshot(writer)
        self.features.save_to_snapshot(writer)
        self.text_index.vector_index.save_to_snapshot(writer, TEXT_INDEX_NAME)
        writer.write_matrix("postings", self.text_index.postings)
        self.graph_index.save_to_snapshot(writer, GRAPH_INDEX_NAME, include_vectors=False)
        writer.write_array("static-features", self.arrays.static_features)
        writer.write_matrix("neighbors-with-peers", self.neighbors_with_peers)

    @cached_property
    def arrays(self) -> FeatureArrays:
        """The base companies' features, for kernels."""
        static_features = self.static_features
        if static_features is None:
            static_features = self.encoder.compute_static_features(self.features)
        return FeatureArrays.from_features(self.features, static_features)

    def get_arrays(self, features: CompanyFeatures) -> FeatureArrays:
        """Return any companies' `features` for kernels. The result is cached while `features` is alive."""
        if features is self.features:
            return self.arrays
        if features not in self._array_cache:
            static_features = self.encoder.compute_static_features(features)
            self._array_cache[features] = FeatureArrays.from_features(features, static_features)
        return self._array_cache[features]

    @cached_property
    def unfiltered_mask(self) -> FilterMask:
        return FilterMask(np.ones(len(self.features), bool))

    @property
    def scratch_table(self) -> np.ndarray:
        """The calling thread's scratch table, with room for every company, term and group."""
        return get_scratch_table(self._max_key_count)

    @cached_property
    def party_weights(self) -> np.ndarray:
        """The weight of sharing each group. It is 0 for keywords, which TF-IDF already covers."""
        groups = self.encoder.graph_vocabulary.groups
        return freeze_array(groups["rarity"].to_numpy() ** 2 * (groups["kind"].to_numpy() > 0), np.float32)

    @cached_property
    def revenues(self) -> np.ndarray:
        """Each base company's standardized log revenue, or 0 if it is unknown."""
        return self.arrays.static_features[:, REVENUE_COLUMN]

    @cached_property
    def label_tables(self) -> tuple[np.ndarray, np.ndarray]:
        """Each label code's rarity, and the similarity of each two codes."""
        tables = compute_label_rarities(self.features), compute_label_similarities(self.features)
        # A label can have no company here while a training fold hides its attributes.
        padding = len(self.encoder.attribute_encoder.labels) + 1 - len(tables[0])
        rarities, similarities = (freeze_array(np.pad(table, (0, padding)), np.float32) for table in tables)
        return rarities, similarities

    @cached_property
    def common_values(self) -> CommonValues:
        return CommonValues(self.encoder, len(self.features), self.label_tables[0])

    @cached_property
    def _array_cache(self) -> WeakKeyDictionary[CompanyFeatures, FeatureArrays]:
        return WeakKeyDictionary()

    @cached_property
    def _max_key_count(self) -> int:
        return max(*self.features.terms.shape, *self.features.groups.shape)
