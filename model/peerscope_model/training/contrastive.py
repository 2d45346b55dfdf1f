"""Self-supervised HGT training: the model must match pairs whose edge was removed from its input.

Positive pairs are peer links and mutual nearest neighbors by text. The negatives are the rest of the batch.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from peerscope_model.graph.adjacency import HeteroGraph
from peerscope_model.graph.hetero import DROP_PEERS, KEEP_ALL, TEXT_ONLY
from peerscope_model.graph.sampling import EdgeMask, HGSampler
from peerscope_model.nn import distributed
from peerscope_model.nn.device import enable_mixed_precision, retain_freed_memory, to_tensor
from peerscope_model.nn.hgt import HGT, FeatureRows, HGTConfig
from peerscope_model.progress import ProgressCallback, ignore_progress
from peerscope_model.retrieval.features import CompanyFeatures

MIN_PAIR_COUNT = 8
# Parameters that are not matrices get a higher learning rate, and the attention matrices a third of that.
GAIN_PARAMETERS = frozenset(
    {"depth_gains", "norm_gains", "skip", "prior", "relation_bias", "weight_gain", "degree_penalty"}
)
ATTENTION_PARAMETERS = frozenset({"key", "query", "attention_map"})


@dataclass(frozen=True)
class ContrastiveConfig:
    epochs: float = 8
    max_steps: int = 160
    link_pair_count: int = 512
    text_pair_count: int = 128
    nodes_per_type: tuple[int, int] = (8000, 8000)
    temperature: float = 0.07
    matrix_learning_rate: float = 8e-4
    gain_learning_rate: float = 3e-2
    # To simulate new companies, anchors lose their peer links, or everything except their text.
    drop_peers_probability: float = 0.3
    text_only_probability: float = 0.1

    def for_fine_tuning(self) -> Self:
        """Return fewer steps and lower learning rates, for a model already trained on most links."""
        return replace(
            self,
            epochs=self.epochs / 2.5,
            max_steps=self.max_steps * 2 // 5,
            matrix_learning_rate=self.matrix_learning_rate / 2,
            gain_learning_rate=self.gain_learning_rate / 4,
        )


def find_mutual_pairs(matrix: sparse.csr_array) -> np.ndarray:
    """Return each (i, j) with i < j where both matrix[i, j] and matrix[j, i] are positive."""
    upper, lower = sparse.triu(matrix, k=1, format="csr"), sparse.tril(matrix, k=-1, format="csr")
    mutual = upper.minimum(lower.T).tocoo()
    return np.stack([mutual.row, mutual.col], axis=1)


def build_peer_mask(peers: sparse.csr_array, seeds: np.ndarray) -> np.ndarray:
    """Return a [seeds, seeds] mask of the diagonal and the peer links among the sorted `seeds`."""
    links = peers[seeds].tocoo()
    columns = np.searchsorted(seeds, links.col).clip(max=len(seeds) - 1)
    is_seed = seeds[columns] == links.col
    mask = np.eye(len(seeds), dtype=bool)
    mask[links.row[is_seed], columns[is_seed]] = True
    return mask


@dataclass(frozen=True)
class PairSampler:
    """Samples positive pairs. A pair's weight is the sum of its two companies' anchor weights."""

    pairs: np.ndarray  # [pairs, 2]
    anchor_weights: np.ndarray  # [companies]
    cumulative_weights: np.ndarray  # [pairs]
    company_weights: np.ndarray  # [companies]: the total weight of each company's pairs

    @classmethod
    def from_matrix(cls, matrix: sparse.csr_array, anchor_weights: np.ndarray) -> Self:
        pairs = find_mutual_pairs(matrix)
        pair_weights = anchor_weights[pairs].sum(axis=1)
        company_weights = np.bincount(pairs.ravel(), pair_weights.repeat(2), len(anchor_weights))
        return cls(pairs, anchor_weights, pair_weights.cumsum(), company_weights)

    def __len__(self) -> int:
        return len(self.pairs)

    def sample_pairs(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return up to `count` distinct pairs, as (anchor, positive)."""
        # At most a quarter: sampled links are hidden, and the model must still learn to use visible ones.
        count = min(count, (len(self) + 3) // 4)
        indexes = np.zeros(0, dtype=np.int64)
        while len(indexes) < count:
            draws = rng.random(count - len(indexes)) * self.cumulative_weights[-1]
            indexes = np.union1d(indexes, np.searchsorted(self.cumulative_weights, draws))
        pairs = self.pairs[rng.permutation(indexes)]
        weights = self.anchor_weights[pairs]
        is_swapped = rng.random(count) * weights.sum(axis=1) > weights[:, 0]
        return np.where(is_swapped[:, None], pairs[:, ::-1], pairs)


@dataclass(frozen=True)
class ContrastiveData:
    graph: HeteroGraph
    features: FeatureRows
    categories: np.ndarray
    peers: sparse.csr_array
    link_sampler: PairSampler
    text_sampler: PairSampler

    @classmethod
    def from_features(cls, graph: HeteroGraph, inputs: FeatureRows, features: CompanyFeatures) -> Self:
        # Users query small companies as often as hubs, so each of a hub's links has a lower weight.
        anchor_weights = np.diff(features.peers.indptr).clip(1) ** -0.7
        link_sampler = PairSampler.from_matrix(features.peers, anchor_weights)
        text_sampler = PairSampler.from_matrix(features.neighbors, np.ones_like(anchor_weights))
        return cls(graph, inputs, features.categories, features.peers, link_sampler, text_sampler)


def _compute_contrastive_loss(logits: Tensor, pairs: np.ndarray, peer_mask: np.ndarray) -> Tensor:
    """Return the cross entropy of each anchor's positive among all seeds except the anchor's other peers."""
    anchors, positives = pairs.T
    excluded_mask = peer_mask[anchors]
    excluded_mask[np.arange(len(anchors)), positives] = False
    anchor_logits = logits[to_tensor(anchors, logits.device)]
    anchor_logits = anchor_logits.masked_fill(torch.from_numpy(excluded_mask).to(logits.device), -1e4)
    return functional.cross_entropy(anchor_logits, to_tensor(positives, logits.device))


def _build_optimizer(model: HGT, config: ContrastiveConfig) -> torch.optim.Optimizer:
    name_parts = {name: set(name.split(".")) for name, _ in model.named_parameters()}
    if unknown := (GAIN_PARAMETERS | ATTENTION_PARAMETERS).difference(*name_parts.values()):
        raise ValueError(f"Learning rates are set for unknown HGT parameters: {sorted(unknown)}.")

    def get_learning_rate(name: str) -> float:
        if name_parts[name] & GAIN_PARAMETERS:
            return config.gain_learning_rate
        if name_parts[name] & ATTENTION_PARAMETERS:
            return config.gain_learning_rate / 3
        return config.matrix_learning_rate

    groups = [{"params": [value], "lr": get_learning_rate(name)} for name, value in model.named_parameters()]
    return torch.optim.Adam(groups, fused=True)


class ContrastiveTrainer:
    """Runs optimizer steps on one rank."""

    def __init__(self, model: HGT, data: ContrastiveData, config: ContrastiveConfig, seed: int) -> None:
        self.model, self.data, self.config = model, data, config
        self.sampler, self.optimizer = HGSampler(data.graph), _build_optimizer(model, config)
        # All ranks sample the same pairs, and each rank samples its own subgraph.
        self._pair_rng = np.random.default_rng(seed)
        self._subgraph_rng = np.random.default_rng([seed, 1 + distributed.get_rank()])
        self._drop_levels = np.full(len(data.graph.year), KEEP_ALL, dtype=np.int8)
        company_weights = (data.link_sampler.company_weights, data.text_sampler.company_weights / 2 + 1)
        self._seed_probabilities = [weights / max(weights.sum(), 1e-9) for weights in company_weights]

    def run_step(self) -> None:
        data, config, rng = self.data, self.config, self._pair_rng
        link_pairs = data.link_sampler.sample_pairs(config.link_pair_count, rng)
        text_pair_count = config.text_pair_count + (config.link_pair_count - len(link_pairs)) // 2
        text_pairs = data.text_sampler.sample_pairs(text_pair_count, rng)
        pairs = np.concatenate([link_pairs, text_pairs])
        drop_peers, text_only = config.drop_peers_probability, config.text_only_probability
        self._drop_levels[pairs[:, 0]] = rng.choice(
            [KEEP_ALL, DROP_PEERS, TEXT_ONLY],
            len(pairs),
            p=[1 - drop_peers - text_only, drop_peers, text_only],
        )
        edge_mask = EdgeMask(pairs, text_pairs, self._drop_levels)

        seeds, local_pairs = np.unique(pairs, return_inverse=True)
        embeddings = self._embed_seeds(seeds, edge_mask)
        peer_mask = build_peer_mask(data.peers, seeds)
        logits = embeddings @ embeddings.T / config.temperature
        loss = _compute_contrastive_loss(
            logits, np.concatenate([local_pairs, local_pairs[:, ::-1]]), peer_mask
        )
        if len(link_pairs):
            norm_logits = self._compute_norm_logits(
                logits, seeds, edge_mask, [len(link_pairs), len(text_pairs)]
            )
            loss = loss + _compute_contrastive_loss(norm_logits, local_pairs[: len(link_pairs)], peer_mask)
        self.optimizer.zero_grad()
        loss.backward()
        distributed.average_gradients(self.model)
        self.optimizer.step()
        self._drop_levels[seeds] = KEEP_ALL

    def _embed_seeds(self, seeds: np.ndarray, edge_mask: EdgeMask) -> Tensor:
        data = self.data
        nodes_per_type = [-(-count // distributed.get_world_size()) for count in self.config.nodes_per_type]
        local_seeds = distributed.select_local_shard(seeds)
        subgraph = self.sampler.sample_subgraph(local_seeds, nodes_per_type, self._subgraph_rng, edge_mask)
        rows = subgraph.nodes[subgraph.nodes < data.graph.company_count]
        categories = data.categories[rows] * (edge_mask.drop_levels[rows] != TEXT_ONLY)[:, None]
        with enable_mixed_precision(self.model.device.type):
            local_embeddings = self.model(data.graph, subgraph, data.features[rows], categories)
        return distributed.gather_embeddings(local_embeddings, len(seeds))

    def _compute_norm_logits(
        self, logits: Tensor, seeds: np.ndarray, edge_mask: EdgeMask, pair_counts: list[int]
    ) -> Tensor:
        """Return logits that train only the embedding norms, with a log-Q sampling correction.

        Popular companies are overrepresented among in-batch negatives, which keeps popularity out of the
        directions. The norms must capture it, so each seed's probability of being in the batch is removed.
        """
        graph = self.data.graph
        expected_draws = sum(
            2 * pair_count * probabilities[seeds]
            for pair_count, probabilities in zip(pair_counts, self._seed_probabilities, strict=True)
        )
        log_inclusion = to_tensor(np.log(-np.expm1(-expected_draws) + 1e-9), logits.device)
        edges, seed_indexes = graph.get_incoming_edges(seeds)
        keep_mask = edge_mask.compute_keep_mask(graph, edges, seeds[seed_indexes])
        shape = (len(seeds), self.model.config.relation_count)
        degrees = graph.count_degrees(edges[keep_mask], seed_indexes[keep_mask], shape)
        return logits.detach() * self.model.compute_norms(degrees) - log_inclusion


@retain_freed_memory()
def _train_on_rank(
    model_config: HGTConfig,
    weights: dict[str, np.ndarray],
    device: str,
    data: ContrastiveData,
    config: ContrastiveConfig,
    seed: int,
    progress: ProgressCallback = ignore_progress,
) -> dict[str, np.ndarray]:
    """Train from the initial `weights`, and return the final weights."""
    trainer = ContrastiveTrainer(HGT(model_config).load_weights(weights).to(device), data, config, seed)
    steps_per_epoch = max(len(data.link_sampler) / config.link_pair_count, data.graph.company_count / 2048, 2)
    step_count = min(config.max_steps, int(config.epochs * steps_per_epoch))
    scheduler = torch.optim.lr_scheduler.LambdaLR(  # Five warm-up steps, and linear decay.
        trainer.optimizer, lambda step: min((step + 1) / 5, 1) * (1 - step / step_count)
    )
    for step in range(step_count):
        trainer.run_step()
        scheduler.step()
        progress("Training the graph model", step + 1, step_count)
    return trainer.model.export_weights()


def train_hgt(
    model: HGT,
    data: ContrastiveData,
    config: ContrastiveConfig,
    rng: np.random.Generator,
    progress: ProgressCallback,
) -> None:
    """Train `model` in place, on all ranks. With fewer than MIN_PAIR_COUNT pairs, leave it unchanged."""
    if len(data.link_sampler) + len(data.text_sampler) < MIN_PAIR_COUNT:
        return
    seed = int(rng.integers(2**63))
    arguments = (model.config, model.export_weights(), model.device.type, data, config, seed)
    model.load_weights(distributed.run_on_all_ranks(_train_on_rank, *arguments, progress=progress)[0])
