"""The five networks. Each has one or two encoders and a self-supervised loss."""

from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from peerscope_model.baselines.gnn.layers import (
    EDGE_WIDTH,
    AttentionLayer,
    EdgeAttentionLayer,
    Encoder,
    MeanLayer,
)
from peerscope_model.baselines.gnn.sampling import NeighborSampler, Subgraph

FANOUTS = (10, 5)


@dataclass(frozen=True)
class GraphFeatures:
    """Node and edge features in main memory. Only a batch is copied to the device."""

    text_vectors: np.ndarray
    type_weights: sparse.csr_array | None  # None for a network that ignores edge weights
    device: str

    def load_node_features(self, rows: np.ndarray) -> Tensor:
        # Scale the unit vectors, because the default initialization assumes entries of about 1.
        return (
            torch.as_tensor(self.text_vectors[rows], device=self.device) * self.text_vectors.shape[1] ** 0.5
        )

    def load_edge_features(self, subgraph: Subgraph) -> Tensor:
        edge_ids = subgraph.edge_ids
        type_count = 0 if self.type_weights is None else self.type_weights.shape[1]
        weights = np.zeros((len(edge_ids), type_count), np.float32)
        if self.type_weights is not None:
            weights[edge_ids >= 0] = self.type_weights[edge_ids[edge_ids >= 0]].toarray()
        return torch.as_tensor(weights, device=self.device)


@dataclass(frozen=True)
class Batch:
    seeds: np.ndarray
    views: list[NeighborSampler]
    features: GraphFeatures
    rng: np.random.Generator

    def encode_seeds(self, encoder: nn.Module, seeds: np.ndarray, dropout: float = 0.0) -> Tensor:
        """Embed `seeds`, dropping each edge and each text dimension with probability `dropout`."""
        distinct_seeds, inverse = np.unique(seeds, return_inverse=True)
        subgraph = self.views[0].sample_subgraph(distinct_seeds, FANOUTS, self.rng, dropout)
        x = self.features.load_node_features(subgraph.nodes)
        x *= functional.dropout(x.new_ones(x.shape[1]), dropout)
        return encoder(x, self.features.load_edge_features(subgraph), subgraph)[inverse]


class Network(nn.Module):
    """One encoder per view of the graph. A company's embedding is the sum of the encoders' outputs."""

    batch_size = 256
    max_steps = 1000
    learning_rate = 2e-3
    uses_edge_weights = False
    encoders: nn.ModuleList

    def get_encoder(self, view_index: int) -> Encoder:
        return cast(Encoder, self.encoders[view_index])

    def build_views(self, graph: NeighborSampler, rng: np.random.Generator) -> list[NeighborSampler]:
        return [graph]

    def compute_loss(self, batch: Batch) -> Tensor:
        raise NotImplementedError


def _build_convolution_encoder(input_width: int, width: int) -> Encoder:
    return Encoder([MeanLayer(input_width, width), MeanLayer(width, width)], width)


def _compute_contrastive_loss(positive_logits: Tensor, negative_logits: Tensor) -> Tensor:
    return -functional.logsigmoid(positive_logits).mean() - functional.logsigmoid(-negative_logits).mean()


class GraphSage(Network):
    """Hamilton et al., 2017, with the GCN aggregator: neighbors are positives and random pairs negatives."""

    def __init__(self, input_width: int, width: int, edge_type_count: int) -> None:
        super().__init__()
        self.encoders = nn.ModuleList([_build_convolution_encoder(input_width, width)])

    def compute_loss(self, batch: Batch) -> Tensor:
        endpoints = np.concatenate([batch.seeds, batch.views[0].sample_neighbors(batch.seeds, batch.rng)])
        anchors, positives = batch.encode_seeds(self.encoders[0], endpoints, dropout=0.1).chunk(2)
        logits = anchors @ positives.T / anchors.shape[1] ** 0.5
        return _compute_contrastive_loss(logits.diagonal(), logits)  # Nearly every pair in a batch is random.


class Grace(Network):
    """Zhu et al., 2020: InfoNCE between two corruptions of the graph, with negatives from both."""

    temperature = 0.4

    def __init__(self, input_width: int, width: int, edge_type_count: int) -> None:
        super().__init__()
        self.encoders = nn.ModuleList([_build_convolution_encoder(input_width, width)])
        self.head = nn.Sequential(nn.Linear(width, width), nn.ELU(), nn.Linear(width, width))

    def compute_loss(self, batch: Batch) -> Tensor:
        corruptions = [batch.encode_seeds(self.encoders[0], batch.seeds, dropout) for dropout in (0.2, 0.4)]
        projected = functional.normalize(self.head(torch.cat(corruptions)))
        logits = (projected @ projected.T / self.temperature).fill_diagonal_(-torch.inf)
        positives = torch.arange(len(logits), device=logits.device).roll(len(logits) // 2)
        return functional.cross_entropy(logits, positives)


class Mvgrl(Network):
    """Hassani and Khasahmadi, 2020: each view's summary discriminates the other's real and shuffled nodes.

    The views are the graph and its personalized PageRank, which is sampled because the exact one is dense.
    """

    max_steps = 500
    learning_rate = 1e-3

    def __init__(self, input_width: int, width: int, edge_type_count: int) -> None:
        super().__init__()
        self.encoders = nn.ModuleList([_build_convolution_encoder(input_width, width) for _ in range(2)])
        self.discriminator = nn.Linear(width, width, bias=False)

    def build_views(self, graph: NeighborSampler, rng: np.random.Generator) -> list[NeighborSampler]:
        return [graph, graph.sample_diffusion(walk_count=16, restart_probability=0.2, rng=rng)]

    def compute_loss(self, batch: Batch) -> Tensor:
        features, real, shuffled = batch.features, [], []
        for encoder, view in zip(self.encoders, batch.views, strict=True):
            subgraph = view.sample_subgraph(batch.seeds, FANOUTS, batch.rng)
            edge_features = features.load_edge_features(subgraph)
            real.append(encoder(features.load_node_features(subgraph.nodes), edge_features, subgraph))
            shuffled_rows = batch.rng.permutation(subgraph.nodes)
            shuffled.append(encoder(features.load_node_features(shuffled_rows), edge_features, subgraph))
        summaries = [self.discriminator(states.mean(0).sigmoid()) for states in reversed(real)]
        graph_loss, diffusion_loss = (
            _compute_contrastive_loss(positives @ summary, negatives @ summary)
            for positives, negatives, summary in zip(real, shuffled, summaries, strict=True)
        )
        return graph_loss + diffusion_loss


class GraphMae(Network):
    """Hou et al., 2022: reconstructs masked companies' text vectors, under the scaled cosine error."""

    batch_size = 128
    max_steps = 350
    fanouts = (8, 4, 2)  # The third hop is for the decoder.
    mask_rate = 0.3
    replace_rate = 0.15
    error_power = 3

    def __init__(self, input_width: int, width: int, edge_type_count: int) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(
            [Encoder(self.build_layers(input_width, width, edge_type_count), width)]
        )
        self.mask_token = nn.Parameter(torch.zeros(input_width))
        self.encoder_to_decoder = nn.Linear(width, width, bias=False)
        self.decoder = Encoder([AttentionLayer(width, input_width, head_count=1)], input_width)

    def build_layers(self, input_width: int, width: int, edge_type_count: int) -> list[nn.Module]:
        return [AttentionLayer(input_width, width), AttentionLayer(width, width)]

    def compute_loss(self, batch: Batch) -> Tensor:
        features, rng, seed_count = batch.features, batch.rng, len(batch.seeds)
        subgraph = batch.views[0].sample_subgraph(batch.seeds, self.fanouts, rng)
        is_masked = rng.random(len(subgraph.nodes)) < self.mask_rate
        # The loss is computed on the seeds, so all are masked, unless they are most of a small graph.
        is_masked[: max(1, min(seed_count, int(len(is_masked) * self.mask_rate)))] = True
        is_replaced = is_masked & (rng.random(len(is_masked)) < self.replace_rate)
        x = features.load_node_features(
            np.where(is_replaced, rng.permutation(subgraph.nodes), subgraph.nodes)
        )
        node_mask, token_mask = (
            torch.as_tensor(mask, device=x.device)[:, None] for mask in (is_masked, is_masked & ~is_replaced)
        )
        edge_features = features.load_edge_features(subgraph)
        encoded = self.encoders[0](torch.where(token_mask, self.mask_token, x), edge_features, subgraph)
        remasked = self.encoder_to_decoder(encoded) * ~node_mask[: len(encoded)]
        reconstructed, _ = self.decoder.apply_layer(0, remasked, edge_features, subgraph, 0)
        error = 1 - functional.cosine_similarity(reconstructed, features.load_node_features(batch.seeds))
        return error[node_mask[:seed_count, 0]].pow(self.error_power).mean()


class EdgeGraphMae(GraphMae):
    """Cao et al., 2023: GraphMAE whose attention also reads each edge's weight per edge type."""

    uses_edge_weights = True

    def build_layers(self, input_width: int, width: int, edge_type_count: int) -> list[nn.Module]:
        return [
            EdgeAttentionLayer(input_width, width, edge_type_count),
            EdgeAttentionLayer(width, width, EDGE_WIDTH),
        ]


NETWORKS: dict[str, type[Network]] = {
    "graphsage": GraphSage,
    "grace": Grace,
    "mvgrl": Mvgrl,
    "graphmae": GraphMae,
    "egraphmae": EdgeGraphMae,
}
