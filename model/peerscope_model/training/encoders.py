"""The graph encoders that a build can use, and their snapshot format: the HGT or an embedding baseline."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from safetensors import numpy as safetensors

from peerscope_model import baselines
from peerscope_model.data.dataset import Dataset
from peerscope_model.graph import hetero
from peerscope_model.graph.relations import RelationGraph
from peerscope_model.graph.sampling import match_pairs
from peerscope_model.nn.device import retain_freed_memory
from peerscope_model.nn.hgt import HGT, HGTConfig, NodeStates, embed_graph
from peerscope_model.progress import ProgressCallback
from peerscope_model.retrieval.encoder import FeatureEncoder
from peerscope_model.snapshot import Snapshot, SnapshotWriter, load_dataclass, save_dataclass
from peerscope_model.text.similarity import build_dense_text_vectors
from peerscope_model.training.contrastive import ContrastiveConfig, ContrastiveData, train_hgt
from peerscope_model.training.preprocessing import PreprocessedData

HGT_ENCODER = "hgt"
WEIGHTS_FILE = "encoder.safetensors"
_HGT_STATE_KEY = "hgt"


class GraphEncoder(Protocol):
    def fit(self, holdout_pairs: np.ndarray) -> None:
        """Train without any relation between `holdout_pairs`. A second call may continue from the first."""

    def embed_companies(self, data: PreprocessedData, writer: SnapshotWriter | None = None) -> np.ndarray:
        """Return every company's embedding. With `writer`, save what the worker needs to embed new ones."""


@dataclass(frozen=True)
class StoredHGTState:
    """What the worker needs, besides the weights, to embed new companies with the HGT."""

    config: HGTConfig
    layer_inputs: list[NodeStates]

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> StoredHGTState:
        return load_dataclass(snapshot, _HGT_STATE_KEY, cls)


def load_encoder_weights(snapshot: Snapshot) -> dict[str, np.ndarray]:
    return safetensors.load_file(snapshot.get_path(WEIGHTS_FILE))


def _save_encoder_weights(writer: SnapshotWriter, weights: Mapping[str, np.ndarray]) -> None:
    contiguous = {name: np.ascontiguousarray(array) for name, array in weights.items()}
    writer.get_path(WEIGHTS_FILE).write_bytes(safetensors.save(contiguous))


@dataclass(frozen=True)
class DenseTextRows:
    """The HGT's input features, dequantized only for the requested rows."""

    text_vectors: np.ndarray
    topic_vectors: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return build_dense_text_vectors(self.text_vectors[rows], self.topic_vectors[rows])


class HGTEncoder:
    def __init__(
        self, data: PreprocessedData, device: str, rng: np.random.Generator, progress: ProgressCallback
    ) -> None:
        self.data, self._rng, self._progress = data, rng, progress
        projection, vocabulary = data.feature_encoder.projection, data.feature_encoder.graph_vocabulary
        model_config = HGTConfig(
            input_width=projection.shape[0],
            width=projection.shape[1],
            category_count=len(data.feature_encoder.attribute_encoder.labels),
            node_type_count=hetero.count_node_types(vocabulary),
            relation_count=hetero.count_relations(vocabulary),
        )
        self.model = HGT(model_config).to(device)
        self.model.initialize_weights(projection / np.sqrt(2), hetero.get_peer_relations(vocabulary))
        self.features = DenseTextRows(data.features.text_vectors, data.features.topic_vectors)
        self.config = ContrastiveConfig()

    def load_weights(self, previous: Snapshot) -> None:
        """Load the weights of `previous` instead of training. A new category label gets a zero embedding."""
        weights = load_encoder_weights(previous)
        previous_labels = FeatureEncoder.from_snapshot(previous).attribute_encoder.labels
        previous_rows = {label: row for row, label in enumerate(previous_labels, 1)}
        labels = self.data.feature_encoder.attribute_encoder.labels
        rows = [0, *(previous_rows.get(label, 0) for label in labels)]
        self.model.load_weights(weights | {"categories.weight": weights["categories.weight"][rows]})

    def fit(self, holdout_pairs: np.ndarray) -> None:
        visible_data = self.data.hide_links(holdout_pairs)
        training_data = ContrastiveData.from_features(
            visible_data.graph, self.features, visible_data.features
        )
        train_hgt(self.model, training_data, self.config, self._rng, self._progress)
        self.config = self.config.for_fine_tuning()

    def embed_companies(self, data: PreprocessedData, writer: SnapshotWriter | None = None) -> np.ndarray:
        with retain_freed_memory():
            embeddings, layer_inputs = embed_graph(
                self.model, data.graph, self.features, data.features.categories
            )
        if writer:
            _save_encoder_weights(writer, self.model.export_weights())
            save_dataclass(writer, _HGT_STATE_KEY, StoredHGTState(self.model.config, layer_inputs))
        return embeddings


class BaselineEncoder:
    """A baseline cannot embed a different graph, so `embed_companies` returns the last `fit` result."""

    def __init__(
        self,
        name: str,
        dataset: Dataset,
        graph: RelationGraph,
        data: PreprocessedData,
        device: str,
        seed: int,
        progress: ProgressCallback,
    ) -> None:
        self._name, self._dataset, self._graph = name, dataset, graph
        self._text_features = data.features.text_features.take_rows(np.arange(len(data.features)))
        self._device, self._seed, self._progress = device, seed, progress

    def fit(self, holdout_pairs: np.ndarray) -> None:
        is_held_out = match_pairs(holdout_pairs, *self._graph.get_endpoint_rows())
        method = baselines.fit_method(
            self._name,
            self._dataset,
            self._text_features,
            graph=self._graph.filter_relations(~is_held_out) if is_held_out.any() else self._graph,
            device=self._device,
            seed=self._seed,
            progress=self._progress,
        )
        assert isinstance(method, baselines.EmbeddingMethod)
        self._method = method

    def embed_companies(self, data: PreprocessedData, writer: SnapshotWriter | None = None) -> np.ndarray:
        if writer:
            _save_encoder_weights(writer, self._method.get_state())
        return self._method.embeddings
