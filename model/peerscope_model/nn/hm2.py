"""The HM² network, which values a company from its attributes and its neighboring companies and members.

Yang et al., "Corporate Relative Valuation using Heterogeneous Multi-Modal Graph Neural Network".
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from peerscope_model.graph.dated_edges import NODE_KINDS
from peerscope_model.valuation.hm2_neighbors import (
    COMPANY_SLOTS,
    EMPTY_SLOT,
    LINK_CODE_COUNT,
    MEMBER_SLOTS,
    SLOT_COUNT,
    Neighborhoods,
)
from peerscope_model.valuation.market import BlockedRows, MarketFeatures

HIDDEN_SIZE = 32
LINK_EMBEDDING_SIZE = 8
HEAD_COUNT = 2
LAYER_COUNT = 2
LEVEL_COUNT = 4  # the auxiliary classes: quartiles of value
DROPOUT = 0.2
_NODE_COUNT = SLOT_COUNT + 1  # the subject is node 0
# The nodes of the company modality and of the member modality. Each includes the subject.
_MODALITY_NODES = ([0, *range(1, COMPANY_SLOTS + 1)], [0, *range(COMPANY_SLOTS + 1, _NODE_COUNT)])
_RUNNING_MEAN_MOMENTUM = 0.2


class HM2Batch(NamedTuple):
    """The network's input: each subject with its sampled neighbors and the links among them."""

    subjects: Tensor  # [batch, attributes]
    companies: Tensor  # [batch, COMPANY_SLOTS, attributes]
    members: Tensor  # [batch, MEMBER_SLOTS, attributes]: kind, degree, mean traits of their other companies
    node_mask: Tensor  # [batch, SLOT_COUNT + 1]: false for padding
    links: Tensor  # [batch, SLOT_COUNT + 1, SLOT_COUNT + 1]
    stakes: Tensor  # the same shape as `links`

    @classmethod
    def from_neighborhoods(
        cls,
        subject_attributes: np.ndarray,
        neighborhoods: Neighborhoods,
        cutoff_days: np.ndarray,
        blocked: BlockedRows,
        market: MarketFeatures,
        neighbor_attributes: np.ndarray,
    ) -> Self:
        """Gather the neighbors' attributes. `neighbor_attributes` has a row for every stored company."""
        batch_size, nodes = len(subject_attributes), neighborhoods.nodes
        degrees = market.graph.count_edges(nodes, cutoff_days[:, None])
        log_degrees = np.log(np.maximum(degrees, 1))[..., None] / 2

        rows = nodes[:, :COMPANY_SLOTS]
        companies = [
            neighbor_attributes[rows.clip(0)] * (rows >= 0)[..., None],
            log_degrees[:, :COMPANY_SLOTS],
        ]
        subject_indexes = np.arange(batch_size).repeat(MEMBER_SLOTS)
        traits, _ = market.aggregate_traits(
            nodes[:, COMPANY_SLOTS:].ravel(), subject_indexes, cutoff_days, blocked
        )
        kinds = np.eye(len(NODE_KINDS))[neighborhoods.kinds[:, COMPANY_SLOTS:]]
        members = [kinds, log_degrees[:, COMPANY_SLOTS:], traits.reshape(batch_size, MEMBER_SLOTS, -1)]

        arrays = (
            subject_attributes.astype(np.float32),
            np.concatenate(companies, axis=2).astype(np.float32),
            np.concatenate(members, axis=2).astype(np.float32),
            np.c_[np.ones(batch_size, bool), nodes != EMPTY_SLOT],
            neighborhoods.links,
            neighborhoods.stakes,
        )
        return cls(*map(torch.from_numpy, arrays))

    @property
    def input_sizes(self) -> list[int]:
        """The number of attributes of a subject, a company and a member."""
        return [tensor.shape[-1] for tensor in (self.subjects, self.companies, self.members)]

    def take_rows(self, rows: Tensor | np.ndarray | slice) -> HM2Batch:
        return HM2Batch(*(tensor[rows] for tensor in self))

    def move_to(self, device: str | torch.device) -> HM2Batch:
        return HM2Batch(*(tensor.to(device) for tensor in self))


class HM2Output(NamedTuple):
    value: Tensor  # [batch]: the standardized log value
    level_logits: Tensor  # [batch, LEVEL_COUNT]
    embedding: Tensor  # [batch, 2 * HIDDEN_SIZE]
    effects: Tensor  # [batch, SLOT_COUNT]: each neighbor's effect on `value`; zero in training mode


def compute_mean_weights(node_mask: Tensor) -> Tensor:
    """Return [batch, 1, nodes] weights that average the neighbors, excluding padding and the subject."""
    weights = functional.pad(node_mask[:, 1:].float(), (1, 0))
    return (weights / weights.sum(dim=1, keepdim=True).clamp(min=1))[:, None]


class LinkageAttention(nn.Module):
    """Equations 3 to 5: the nodes of one modality attend to each other through the links between them.

        score(k, j) = ωᵀ (Ψ(link) ‖ stake) [q_k ⊙ q_j]
        q_k ← mean over heads of Σ_j softmax_j(score) q_j

    `states` is [batch, nodes, HIDDEN_SIZE], with the subject first. The result is the mean of the neighbors'
    final states, and the weight of each input state in that mean.
    """

    def __init__(self) -> None:
        super().__init__()
        self.link_embedding = nn.Embedding(LINK_CODE_COUNT, LINK_EMBEDDING_SIZE)
        shape = (LAYER_COUNT, HEAD_COUNT, LINK_EMBEDDING_SIZE + 1, HIDDEN_SIZE)
        self.omega = nn.Parameter(torch.randn(shape) / HIDDEN_SIZE)

    def forward(
        self, states: Tensor, node_mask: Tensor, links: Tensor, stakes: Tensor
    ) -> tuple[Tensor, Tensor]:
        # Axis j comes first, because a softmax along a short last axis is several times slower.
        codes, stakes = links.permute(2, 0, 1).long(), stakes.permute(2, 0, 1)
        link_features = self.link_embedding.weight.T.index_select(1, codes.flatten())
        edge_features = torch.cat([link_features, stakes.reshape(1, -1)])
        padding_bias, attentions = ~node_mask.T[:, :, None] * -1e9, []
        for omega in self.omega:
            products = (states.transpose(0, 1).contiguous()[:, :, None] * states).flatten(0, 2)
            projections = (omega.flatten(0, 1) @ products.T).view(HEAD_COUNT, *edge_features.shape)
            scores = (projections * edge_features).sum(dim=1).view(HEAD_COUNT, *codes.shape) + padding_bias
            attention = scores.softmax(dim=1).mean(dim=0).permute(1, 2, 0).contiguous()
            states = attention @ states
            attentions.append(attention)
        weights = compute_mean_weights(node_mask)
        pooled = (weights @ states)[:, 0]
        for attention in reversed(attentions):
            weights = weights @ attention
        return pooled, weights[:, 0]


class ModalityAttention(nn.Module):
    """Equation 6: attention over the subject's own state and the modalities in which it has neighbors."""

    def __init__(self) -> None:
        super().__init__()
        self.scorer = nn.Linear(2 * HIDDEN_SIZE, 1, bias=False)

    def forward(self, modalities: Tensor, modality_mask: Tensor) -> Tensor:
        pairs = torch.cat([modalities, modalities[:, :1].expand_as(modalities)], dim=-1)
        scores = functional.leaky_relu(self.scorer(pairs)[..., 0]).masked_fill(~modality_mask, -1e9)
        return (scores.softmax(dim=1)[..., None] * pairs).sum(dim=1)


class ValuationNetwork(nn.Module):
    """The layers that HM² shares with its baselines: the input projections Φ and the output heads."""

    target_scaling: Tensor  # the center and scale of the log values

    def __init__(self, subject_size: int, company_size: int, member_size: int) -> None:
        super().__init__()
        sizes = (subject_size, company_size, member_size)
        self.projections = nn.ModuleList(nn.Linear(size, HIDDEN_SIZE) for size in sizes)
        self.dropout = nn.Dropout(DROPOUT)
        self.hidden_layer = nn.Linear(2 * HIDDEN_SIZE, 2 * HIDDEN_SIZE)
        self.output_layer = nn.Linear(2 * HIDDEN_SIZE, 1 + LEVEL_COUNT)
        self.register_buffer("target_scaling", torch.tensor([0.0, 1.0]))

    def project_inputs(self, batch: HM2Batch) -> Tensor:
        """Return the initial node states, [batch, SLOT_COUNT + 1, HIDDEN_SIZE]."""
        inputs = (self.dropout(batch.subjects)[:, None], self.dropout(batch.companies), batch.members)
        states = [projection(tensor) for projection, tensor in zip(self.projections, inputs, strict=True)]
        return torch.cat(states, dim=1).tanh()

    def compute_output(self, embedding: Tensor) -> HM2Output:
        outputs = self.output_layer(embedding + functional.gelu(self.hidden_layer(self.dropout(embedding))))
        effects = embedding.new_zeros(len(embedding), SLOT_COUNT)
        return HM2Output(outputs[:, 0], outputs[:, 1:], embedding, effects)


class HM2(ValuationNetwork):
    """Encodes the company and member modalities separately, and fuses them with the subject's state."""

    running_means: Tensor  # [modalities, HIDDEN_SIZE]: the mean pooled state during training

    def __init__(
        self,
        subject_size: int,
        company_size: int,
        member_size: int,
        encoder_factory: Callable[[], nn.Module] = LinkageAttention,
        fusion_factory: Callable[[], nn.Module] = ModalityAttention,
    ) -> None:
        super().__init__(subject_size, company_size, member_size)
        self.encoders = nn.ModuleList(encoder_factory() for _ in _MODALITY_NODES)
        self.fusion = fusion_factory()
        self.register_buffer("running_means", torch.zeros(len(_MODALITY_NODES), HIDDEN_SIZE))

    def forward(self, batch: HM2Batch) -> HM2Output:
        states = self.project_inputs(batch)
        pooled_states, neighbor_weights, masks = [states[:, 0]], [], [batch.node_mask[:, 0]]
        for modality, nodes in enumerate(_MODALITY_NODES):
            masks.append(batch.node_mask[:, nodes[1:]].any(dim=1))
            pooled, weights = self._encode_modality(modality, batch, states, masks[-1].nonzero()[:, 0])
            pooled_states.append(pooled)
            neighbor_weights.append(weights[:, 1:])
        modalities, modality_mask = torch.stack(pooled_states, dim=1), torch.stack(masks, dim=1)
        output = self.compute_output(self.fusion(modalities, modality_mask))
        if not self.training:
            # Attention weights are nearly uniform on small datasets, so they explain little. A neighbor's
            # effect is instead the change in value when its state is replaced by the modality's mean.
            rows, slots = batch.node_mask[:, 1:].nonzero().T
            slot_modalities, ablated = (slots >= COMPANY_SLOTS).long(), modalities[rows]
            slot_weights = torch.cat(neighbor_weights, dim=1)[rows, slots, None]
            change = slot_weights * (self.running_means[slot_modalities] - states[rows, slots + 1])
            ablated[torch.arange(len(rows), device=rows.device), slot_modalities + 1] += change
            ablated_values = self.compute_output(self.fusion(ablated, modality_mask[rows])).value
            output.effects[rows, slots] = output.value[rows] - ablated_values
        return output

    def _encode_modality(
        self, modality: int, batch: HM2Batch, states: Tensor, rows: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return pooled states and node weights. Only `rows` have neighbors, and the rest get zeros."""
        nodes = _MODALITY_NODES[modality]
        pooled, weights = (
            states.new_zeros(len(states), HIDDEN_SIZE),
            states.new_zeros(len(states), len(nodes)),
        )
        if not len(rows):
            return pooled, weights
        columns = torch.tensor(nodes, device=rows.device)
        node_indexes = rows[:, None] * _NODE_COUNT + columns
        link_indexes = node_indexes[:, :, None] * _NODE_COUNT + columns
        node_inputs = (
            tensor.flatten(0, 1).index_select(0, node_indexes.flatten()).unflatten(0, node_indexes.shape)
            for tensor in (states, batch.node_mask)
        )
        link_inputs = (tensor.take(link_indexes) for tensor in (batch.links, batch.stakes))
        pooled[rows], weights[rows] = self.encoders[modality](*node_inputs, *link_inputs)
        if self.training:
            self.running_means[modality].lerp_(pooled[rows].detach().mean(dim=0), _RUNNING_MEAN_MOMENTUM)
        return pooled, weights
