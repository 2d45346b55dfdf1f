"""The company encoder: a projection of the text features, then two HGT layers.

No node has parameters of its own, so a company that training never saw is embedded like any other. An
embedding's direction describes the business, and its norm how often such a company is named as a peer.
The inner product therefore finds competitors, and the cosine finds similar companies.

Training runs `HGT.forward` on sampled subgraphs. `embed_graph` and `embed_new_companies` do not sample.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Protocol, Self, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from peerscope_model.graph.adjacency import HeteroGraph
from peerscope_model.graph.hetero import COMPANY_NODE_TYPE, SELF_RELATION, TEXT_NEIGHBOR_RELATION
from peerscope_model.graph.sampling import SampledSubgraph
from peerscope_model.nn.device import enable_mixed_precision, to_tensor
from peerscope_model.nn.hgt_layer import EdgeBlock, HGTLayer

LAYER_COUNT = 2
HEAD_COUNT = 4
KEY_WIDTH = 16
LOG_NORM_SCALE = 0.1
# Nodes per inference chunk: few enough to stay in a CPU's cache, or enough to saturate a GPU.
CPU_CHUNK_SIZE, GPU_CHUNK_SIZE = 1024, 65_536


@dataclass(frozen=True)
class HGTConfig:
    input_width: int
    width: int
    category_count: int
    node_type_count: int
    relation_count: int


class FeatureRows(Protocol):
    """A [companies, input_width] matrix: an array, or an object that computes the requested rows."""

    def __getitem__(self, rows: np.ndarray, /) -> np.ndarray: ...


@dataclass(frozen=True)
class NodeStates:
    """The input of one layer, one row per node."""

    state: np.ndarray  # [nodes, width]
    node_type: np.ndarray
    year: np.ndarray

    def append_rows(self, other: NodeStates, rows: np.ndarray) -> NodeStates:
        """Return a copy of these nodes, followed by `rows` of `other`."""
        return NodeStates(
            np.concatenate([self.state, other.state[rows]]),
            np.concatenate([self.node_type, other.node_type[rows]]),
            np.concatenate([self.year, other.year[rows]]),
        )


class HGT(nn.Module):
    def __init__(self, config: HGTConfig) -> None:
        super().__init__()
        self.config = config
        self.projection = nn.Parameter(torch.zeros(config.input_width, config.width))
        # Sector, industry and country. Row 0 means unknown.
        self.categories = nn.EmbeddingBag(config.category_count + 1, config.width, mode="sum", padding_idx=0)
        nn.init.zeros_(self.categories.weight)
        self.layers = nn.ModuleList(
            HGTLayer(config.width, config.node_type_count, config.relation_count, HEAD_COUNT, KEY_WIDTH)
            for _ in range(LAYER_COUNT)
        )
        self.depth_gains = nn.Parameter(torch.tensor([0.3, 0.5, 1.0]))  # of the input and each layer's output
        self.norm_gains = nn.Parameter(torch.zeros(config.relation_count))

    @property
    def device(self) -> torch.device:
        return self.projection.device

    def get_layer(self, depth: int) -> HGTLayer:
        return cast(HGTLayer, self.layers[depth])

    @torch.no_grad()
    def initialize_weights(self, projection: np.ndarray, peer_relations: list[int]) -> None:
        """Initialize the model to smooth the text features, most strongly along `peer_relations`.

        A GNN trained from random weights often ends up less accurate than its text input.
        """
        self.projection.copy_(to_tensor(projection, self.device))
        for layer in map(self.get_layer, range(LAYER_COUNT)):
            layer.relation_bias.fill_(-1.0)
            layer.relation_bias[[SELF_RELATION, TEXT_NEIGHBOR_RELATION]] = 0.0
            layer.relation_bias[peer_relations] = 0.7
        self.norm_gains[peer_relations] = 1.0

    def export_weights(self) -> dict[str, np.ndarray]:
        return {name: value.cpu().contiguous().numpy() for name, value in self.state_dict().items()}

    def load_weights(self, weights: Mapping[str, np.ndarray]) -> Self:
        self.load_state_dict({name: to_tensor(value, "cpu") for name, value in weights.items()})
        return self

    def encode_inputs(self, features: np.ndarray, categories: np.ndarray) -> Tensor:
        """Return the companies' states before the first layer."""
        projected = (to_tensor(features, self.device) @ self.projection).float()
        return projected + self.categories(to_tensor(categories, self.device))

    def combine_states(self, states: list[Tensor]) -> Tensor:
        """Return unit embeddings from the input states and each layer's output."""
        first, *rest = (gain * state for gain, state in zip(self.depth_gains, states, strict=True))
        return functional.normalize(sum(rest, first))

    def compute_norms(self, degrees: np.ndarray) -> Tensor:
        """Return the embedding norms for `degrees` [companies, relations]."""
        log_degrees = to_tensor(degrees, self.device).log1p()
        # Not a matrix product, which autocast would round to bfloat16.
        return (LOG_NORM_SCALE * (log_degrees * self.norm_gains).sum(1)).exp()

    def forward(
        self, graph: HeteroGraph, subgraph: SampledSubgraph, features: np.ndarray, categories: np.ndarray
    ) -> Tensor:
        """Return unit embeddings of the seeds. `features` and `categories` cover the subgraph's companies."""
        node_type = graph.node_type[subgraph.nodes]
        inputs = self.encode_inputs(features, categories)
        company_indexes = to_tensor(np.flatnonzero(node_type == COMPANY_NODE_TYPE), self.device)
        states = [inputs.new_zeros(len(node_type), self.config.width).index_copy(0, company_indexes, inputs)]
        # Each layer computes only the nodes that the next layer reads.
        for layer, target_count in zip(self.layers, reversed(subgraph.depth_ends[:-1]), strict=True):
            source_count = len(states[-1])
            keep_mask = (subgraph.target < target_count) & (subgraph.source < source_count)
            block = _build_block(
                to_tensor(node_type[:source_count], self.device),
                subgraph.year,
                range(target_count),
                graph,
                subgraph.edges[keep_mask],
                subgraph.source[keep_mask],
                subgraph.target[keep_mask],
            )
            states.append(layer(states[-1], block))
        return self.combine_states([state[: subgraph.depth_ends[0]] for state in states])


def _build_block(
    node_type: Tensor,
    year: np.ndarray,
    targets: range,
    graph: HeteroGraph,
    edges: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
) -> EdgeBlock:
    """Return `edges` of `graph` and one self-loop per target. `target` indexes into `targets`."""
    edge_year = graph.edge_year[edges]
    source_year = np.where(np.isnan(edge_year), year[source], edge_year)
    year_gap = np.nan_to_num(year[targets.start :][target] - source_year)
    loops = np.arange(len(targets))

    def join_column(loop_values: np.ndarray, edge_values: np.ndarray) -> Tensor:
        return to_tensor(np.concatenate([loop_values, edge_values]), node_type.device)

    return EdgeBlock(
        node_type=node_type,
        target_count=len(targets),
        source=join_column(loops + targets.start, source),
        target=join_column(loops, target),
        relation=join_column(np.full(len(loops), SELF_RELATION), graph.relation[edges]),
        weight=join_column(np.ones(len(loops), dtype=np.float32), graph.weight[edges]),
        year_gap=join_column(np.zeros(len(loops), dtype=int), year_gap.round().astype(int)),
        first_target=targets.start,
    )


def _iter_chunks(model: HGT, row_count: int) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield consecutive ranges of rows, each as a slice and as an array."""
    chunk_size = GPU_CHUNK_SIZE if model.device.type == "cuda" else CPU_CHUNK_SIZE
    for start, stop in pairwise([*range(0, row_count, chunk_size), row_count]):
        yield slice(start, stop), np.arange(start, stop)


def _write_input_states(model: HGT, features: FeatureRows, categories: np.ndarray, out: np.ndarray) -> None:
    for chunk, rows in _iter_chunks(model, len(categories)):
        torch.from_numpy(out[chunk]).copy_(model.encode_inputs(features[rows], categories[rows]))


def _apply_layer(
    model: HGT, depth: int, graph: HeteroGraph, nodes: NodeStates, target_count: int
) -> Iterator[tuple[slice, np.ndarray, Tensor]]:
    """Yield each chunk of the first `target_count` nodes with its output of layer `depth`, over all edges."""
    layer, device = model.get_layer(depth), model.device
    node_type = to_tensor(nodes.node_type, device)
    key, value = (
        torch.empty(len(node_type), linear.bias.shape[1], device=device)
        for linear in (layer.key, layer.value)
    )
    for chunk, _ in _iter_chunks(model, len(node_type)):
        state = to_tensor(nodes.state[chunk], device)
        key[chunk], value[chunk] = layer.key(state, node_type[chunk]), layer.value(state, node_type[chunk])
    for chunk, rows in _iter_chunks(model, target_count):
        edges, target = graph.get_incoming_edges(rows)
        targets = range(chunk.start, chunk.stop)
        block = _build_block(node_type, nodes.year, targets, graph, edges, graph.source[edges], target)
        yield chunk, rows, layer.apply_attention(to_tensor(nodes.state[rows], device), key, value, block)


def _compute_embeddings(
    model: HGT, graph: HeteroGraph, layer_inputs: list[NodeStates], updated_node_count: int
) -> np.ndarray:
    """Return the company embeddings. Fill the first `updated_node_count` states of `layer_inputs[1:]`."""
    for depth, (inputs, outputs) in enumerate(pairwise(layer_inputs)):
        for chunk, _, state in _apply_layer(model, depth, graph, inputs, updated_node_count):
            torch.from_numpy(outputs.state[chunk]).copy_(state)
    embeddings = np.empty((graph.company_count, model.config.width), dtype=np.float32)
    final_chunks = _apply_layer(model, LAYER_COUNT - 1, graph, layer_inputs[-1], graph.company_count)
    for chunk, rows, final_state in final_chunks:
        earlier_states = (to_tensor(inputs.state[rows], model.device) for inputs in layer_inputs)
        directions = model.combine_states([*earlier_states, final_state])
        edges, target = graph.get_incoming_edges(rows)
        norms = model.compute_norms(
            graph.count_degrees(edges, target, (len(rows), model.config.relation_count))
        )
        embeddings[chunk] = (directions * norms[:, None]).cpu().numpy()
    return embeddings


@torch.no_grad()
def embed_graph(
    model: HGT, graph: HeteroGraph, features: FeatureRows, categories: np.ndarray
) -> tuple[np.ndarray, list[NodeStates]]:
    """Return every company's embedding, and each layer's input for use by `embed_new_companies`."""
    year = graph.impute_years()
    layer_inputs = [
        NodeStates(np.zeros((len(year), model.config.width), dtype=np.float16), graph.node_type, year)
        for _ in range(LAYER_COUNT)
    ]
    with enable_mixed_precision(model.device.type):
        _write_input_states(model, features, categories, layer_inputs[0].state)
        return _compute_embeddings(model, graph, layer_inputs, len(year)), layer_inputs


@torch.no_grad()
def embed_new_companies(
    model: HGT,
    graph: HeteroGraph,
    features: FeatureRows,
    categories: np.ndarray,
    stored_inputs: list[NodeStates],
) -> np.ndarray:
    """Embed companies that are not in the stored graph. `graph` holds only their edges from stored nodes.

    It runs in float32, because in bfloat16 an embedding would depend on the rest of its batch.
    """
    zero_states = np.zeros((graph.company_count, model.config.width), dtype=np.float32)
    new_nodes = NodeStates(zero_states, graph.node_type, graph.impute_years(stored_inputs[0].year))
    stored_nodes, source = np.unique(graph.source, return_inverse=True)
    layer_inputs = [new_nodes.append_rows(inputs, stored_nodes) for inputs in stored_inputs]
    _write_input_states(model, features, categories, layer_inputs[0].state)
    local_graph = replace(graph, source=source + graph.company_count)
    return _compute_embeddings(model, local_graph, layer_inputs, graph.company_count)
