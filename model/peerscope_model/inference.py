"""Runs the worker's tasks on the torch models of one snapshot. `messages` defines the items and results."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl

from peerscope_model import baselines
from peerscope_model.errors import InvalidInputError
from peerscope_model.graph.adjacency import HeteroGraph
from peerscope_model.graph.hetero import COMPANY_NODE_TYPE, EDGE_SCHEMA, get_first_link_relation
from peerscope_model.graph.vocabulary import GraphVocabulary
from peerscope_model.messages import (
    GraphItem,
    HM2Item,
    NearestItem,
    NearestResult,
    TaskItem,
    TaskName,
    TaskResult,
    VectorResult,
)
from peerscope_model.nn.device import get_core_pool, resolve_device
from peerscope_model.nn.hgt import HGT, embed_new_companies
from peerscope_model.nn.hm2_inference import HM2Inference
from peerscope_model.nn.text_encoder import TextEncoder
from peerscope_model.numeric.vectors import normalize_vectors
from peerscope_model.retrieval.features import CompanyFeatures
from peerscope_model.retrieval.index import TEXT_INDEX_NAME
from peerscope_model.retrieval.vector_index import VectorIndex
from peerscope_model.snapshot import Manifest, Snapshot
from peerscope_model.text.model_spec import TextModelSpec
from peerscope_model.training.encoders import HGT_ENCODER, StoredHGTState, load_encoder_weights


def _serialize_vectors(vectors: np.ndarray) -> list[VectorResult]:
    return [{"vector": vector.astype(np.float32).tobytes()} for vector in vectors]


def _read_text_model_spec(manifest: Manifest, configured_model: str | None) -> TextModelSpec:
    """Return the model that the build used, at `configured_model` if that model's directory has moved."""
    spec = TextModelSpec(**manifest.get("text_encoder", {"name": manifest["text_model"]}))
    has_moved = Path(spec.name).is_absolute() and not Path(spec.name).exists()
    return replace(spec, name=configured_model) if configured_model and has_moved else spec


def _build_item_graph(items: Sequence[GraphItem]) -> HeteroGraph:
    """Return a graph with one node per item. Its edges' sources are nodes of the snapshot's graph."""
    columns = {name: [*item["edges"][name] for item in items] for name in EDGE_SCHEMA if name != "target"}
    target = np.repeat(np.arange(len(items)), [len(item["edges"]["source"]) for item in items])
    edges = pl.DataFrame({"target": target, **columns}, schema=EDGE_SCHEMA)
    years = np.array([item["year"] for item in items], dtype=np.float32)
    return HeteroGraph.from_edges(len(items), np.full(len(items), COMPANY_NODE_TYPE), years, edges)


class Inference:
    """The models of one snapshot, loaded on `device`."""

    def __init__(self, snapshot: Snapshot, device: str = "auto", text_model: str | None = None) -> None:
        """Load the models. `text_model` is used only if the directory of the build's text model has moved."""
        self._snapshot, self._device = snapshot, resolve_device(device)
        spec = _read_text_model_spec(snapshot.manifest, text_model)
        self._text_encoder = TextEncoder(spec, self._device, repeatable=True)
        if not snapshot.manifest["own_vectors"]:
            self._text_encoder.encode_companies([{"name": "Warming up"}])
        self._hm2 = HM2Inference(snapshot, self._device)
        self._encoder_name, self._weights = snapshot.manifest["encoder"], load_encoder_weights(snapshot)
        if self._encoder_name == HGT_ENCODER:
            state = StoredHGTState.from_snapshot(snapshot)
            self._hgt = HGT(state.config).load_weights(self._weights).to(self._device)
            self._layer_inputs = state.layer_inputs
        else:
            self._text_vectors = CompanyFeatures.from_snapshot(snapshot).text_vectors
            self._first_link_relation = get_first_link_relation(GraphVocabulary.from_snapshot(snapshot))

    def run_task(self, task: TaskName, items: Sequence[TaskItem]) -> list[TaskResult]:
        """Return one result per item. `task` determines the type of `items`, as in `messages.Worker`."""
        match task:
            case "text" | "graph" | "nearest" | "hm2" if not items:
                return []
            case "text":
                return [*_serialize_vectors(self._text_encoder.encode_companies(items))]
            case "graph":
                embeddings = get_core_pool().submit(self._embed_companies, cast(list[GraphItem], items))
                return [*_serialize_vectors(embeddings.result())]
            case "nearest":
                return [*self._find_nearest(cast(list[NearestItem], items))]
            case "hm2":
                return [
                    *get_core_pool().submit(self._hm2.estimate_values, cast(list[HM2Item], items)).result()
                ]
        raise InvalidInputError(f"There is no task called {task!r}.")

    @cached_property
    def _text_index(self) -> VectorIndex:
        return VectorIndex.from_snapshot(self._snapshot, TEXT_INDEX_NAME).to_device(self._device)

    def _find_nearest(self, items: Sequence[NearestItem]) -> list[NearestResult]:
        queries = np.stack([np.frombuffer(item["key"], dtype=np.float32) for item in items])
        results = self._text_index.search_batch(queries, max(item["k"] for item in items))
        return [{"rows": rows[: item["k"]].tolist()} for rows, item in zip(results, items, strict=True)]

    def _embed_companies(self, items: Sequence[GraphItem]) -> np.ndarray:
        features = np.stack([np.frombuffer(item["features"], dtype=np.float32) for item in items])
        graph = _build_item_graph(items)
        if self._encoder_name == HGT_ENCODER:
            categories = np.array([item["categories"] for item in items])
            return embed_new_companies(self._hgt, graph, features, categories, self._layer_inputs)
        return np.stack(
            [self._embed_with_baseline(graph, node, vector) for node, vector in enumerate(features)]
        )

    def _embed_with_baseline(self, graph: HeteroGraph, node: int, features: np.ndarray) -> np.ndarray:
        """Embed `node` from the text part of its `features` and from the companies that it links to."""
        edges, _ = graph.get_incoming_edges(np.array([node]))
        edges = edges[graph.relation[edges] >= self._first_link_relation]
        return baselines.embed_new_company(
            self._encoder_name,
            self._weights,
            features[: self._text_vectors.shape[1]],
            normalize_vectors(self._text_vectors[graph.source[edges]]),
            graph.weight[edges],
        )
