"""Trains a baseline network, and embeds stored and new companies with it."""

from collections.abc import Mapping

import numpy as np
import torch
from scipy import sparse

from peerscope_model.baselines.base import EmbeddingMethod, MethodInputs
from peerscope_model.baselines.company_graph import build_company_graph
from peerscope_model.baselines.gnn.layers import Encoder
from peerscope_model.baselines.gnn.networks import NETWORKS, Batch, GraphFeatures, Network
from peerscope_model.baselines.gnn.sampling import NeighborSampler
from peerscope_model.nn.device import seed_temporarily
from peerscope_model.numeric.vectors import normalize_vectors

EPOCHS = 20  # On a large graph, training stops earlier, at the network's `max_steps`.
EMBEDDING_FANOUT = 20
CHUNK_SIZE = 2048
WEIGHTS_PREFIX = "weights."


def fit_network(
    name: str, inputs: MethodInputs, *, steps: int | None = None, width: int = 256
) -> EmbeddingMethod:
    """Train the network `name`, and return its embeddings with the state that `embed_star_graph` needs."""
    graph = build_company_graph(inputs.graph, inputs.companies, seed=inputs.seed)
    text_vectors, rng = inputs.text_features.vectors, np.random.default_rng(inputs.seed)
    dimensions = (text_vectors.shape[1], width, graph.type_weights.shape[1])
    with seed_temporarily(inputs.seed, inputs.device):
        network = NETWORKS[name](*dimensions).to(inputs.device)
        views = network.build_views(NeighborSampler(graph.adjacency.indptr, graph.adjacency.indices), rng)
        type_weights = graph.type_weights if network.uses_edge_weights else None
        features = GraphFeatures(text_vectors, type_weights, inputs.device)
        linked_rows = np.flatnonzero(np.diff(graph.adjacency.indptr))
        training_rows = linked_rows if len(linked_rows) else np.arange(len(text_vectors))
        steps = steps or min(network.max_steps, EPOCHS * -(-len(training_rows) // network.batch_size))
        optimizer = torch.optim.Adam(network.parameters(), network.learning_rate)
        scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
        for step in range(steps):
            seeds = rng.choice(training_rows, min(network.batch_size, len(training_rows)), replace=False)
            optimizer.zero_grad()
            network.compute_loss(Batch(seeds, views, features, rng)).backward()
            optimizer.step()
            scheduler.step()
            inputs.progress(f"Training {name}", step + 1, steps)

    embeddings = _embed_companies(network, views, features, rng)
    state = {WEIGHTS_PREFIX + key: value.cpu().numpy() for key, value in network.state_dict().items()}
    # The losses leave the embeddings' mean arbitrary, but cosines depend on it.
    state["mean"] = embeddings.mean(axis=0)
    state["dimensions"] = np.array(dimensions)
    type_totals = graph.type_weights.sum(axis=0)
    state["type_shares"] = type_totals / (type_totals.sum() or 1)
    return EmbeddingMethod(inputs, embeddings - state["mean"], state)


def embed_star_graph(
    name: str, state: Mapping[str, np.ndarray], text_vectors: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Embed row 0 of `text_vectors`, linked to every other row by an edge with the average mix of types."""
    network = NETWORKS[name](*state["dimensions"].tolist())
    network.load_state_dict({key: torch.tensor(state[WEIGHTS_PREFIX + key]) for key in network.state_dict()})
    leaf_count = len(weights)
    star = NeighborSampler(
        indptr=np.r_[0, leaf_count : 2 * leaf_count + 1],
        indices=np.r_[1 : leaf_count + 1, np.zeros(leaf_count, dtype=int)],
    )
    type_weights = sparse.csr_array(np.outer(np.tile(weights, 2), state["type_shares"]))
    features = GraphFeatures(
        text_vectors.astype(np.float32), type_weights if network.uses_edge_weights else None, "cpu"
    )
    rng = np.random.default_rng(0)
    embeddings = _embed_companies(network, network.build_views(star, rng), features, rng)
    return normalize_vectors(embeddings[0] - state["mean"])


@torch.no_grad()
def _embed_companies(
    network: Network, views: list[NeighborSampler], features: GraphFeatures, rng: np.random.Generator
) -> np.ndarray:
    network.eval()
    outputs = [
        _encode_view(network.get_encoder(index), view, features, rng) for index, view in enumerate(views)
    ]
    return np.sum(outputs, axis=0)


def _encode_view(
    encoder: Encoder, view: NeighborSampler, features: GraphFeatures, rng: np.random.Generator
) -> np.ndarray:
    """Apply one layer at a time to all companies, so that the cost is linear in the depth."""
    company_count, device = len(features.text_vectors), features.device
    chunks = [
        view.sample_subgraph(
            np.arange(start, min(start + CHUNK_SIZE, company_count)), [EMBEDDING_FANOUT], rng
        )
        for start in range(0, company_count, CHUNK_SIZE)
    ]
    chunk_edge_features = [features.load_edge_features(chunk).cpu() for chunk in chunks]
    states = None
    for depth in range(len(encoder.layers)):
        outputs = []
        for index, chunk in enumerate(chunks):
            x = features.load_node_features(chunk.nodes) if states is None else states[chunk.nodes].to(device)
            output, edge_features = encoder.apply_layer(
                depth, x, chunk_edge_features[index].to(device), chunk, 0
            )
            outputs.append(output.cpu())
            chunk_edge_features[index] = edge_features.cpu()
        states = torch.cat(outputs)
    assert states is not None
    return states.numpy()
