"""One layer of the Heterogeneous Graph Transformer (Hu, Dong, Wang and Sun, 2020), with edge weights.

For an edge s → t of relation φ, in each head:

    H(s)      = x(s) + RTE(T(t) − T(s))
    attention = softmax over t's edges of K(H(s)) W_att[φ] Q(x(t)) · μ[φ] / √d + b[φ] + γ[φ] ln w − δ[φ] ln n
    message   = V(H(s)) W_msg[φ]
    x'(t)     = α A(gelu(Σ attention · message)) + (1 − α) x(t)

K, Q, V, A and α depend on the node type. The terms added to the paper's use the edge weight w and the
number n of t's edges of that relation, so that many weak edges cannot outweigh a few strong ones.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from peerscope_model.nn.edge_groups import EdgeGroups
from peerscope_model.nn.geometric import MessagePassing, softmax

MAX_YEAR_GAP = 20
TIME_FREQUENCY_COUNT = 8


@dataclass(frozen=True)
class EdgeBlock:
    """The edges from any node into `target_count` consecutive nodes that start at `first_target`."""

    node_type: Tensor  # [nodes]
    target_count: int
    source: Tensor  # [edges]: index among all nodes
    target: Tensor  # [edges]: index among the targets
    relation: Tensor
    weight: Tensor
    year_gap: Tensor  # T(target) − T(source); zero where either is unknown
    first_target: int = 0

    @property
    def target_slice(self) -> slice:
        return slice(self.first_target, self.first_target + self.target_count)


class TypedLinear(nn.Module):
    """One linear map per node type. It is fast when nodes of the same type are contiguous."""

    def __init__(self, type_count: int, initial_weight: Tensor) -> None:
        super().__init__()
        self.weight = nn.Parameter(initial_weight.repeat(type_count, 1, 1))
        self.bias = nn.Parameter(torch.zeros(type_count, initial_weight.shape[1]))

    def forward(self, x: Tensor, node_type: Tensor) -> Tensor:
        run_types, run_lengths = torch.unique_consecutive(node_type, return_counts=True)
        weights, biases = self.weight.unbind(), self.bias.unbind()
        runs = zip(run_types.tolist(), x.split(run_lengths.tolist()), strict=True)
        return torch.cat([torch.addmm(biases[index], run, weights[index]) for index, run in runs]).float()


def apply_relation_matrices(x: Tensor, matrices: Tensor, run_lengths: list[int]) -> list[Tensor]:
    """Multiply each relation's run of `x` [heads, rows, d] by that relation's matrices [heads, d, d]."""
    runs = zip(x.split(run_lengths, dim=1), matrices.unbind(), strict=True)
    # The results are combined with float32 tensors by operations that autocast does not convert. A CPU would
    # also compile a bfloat16 kernel for each new run length, which costs more than it saves.
    with torch.autocast(x.device.type, enabled=False):
        return [run @ matrix for run, matrix in runs]


class HGTLayer(MessagePassing):
    """Initialized as a weighted mean of each node's neighbors, which is already a strong encoder."""

    def __init__(
        self, width: int, node_type_count: int, relation_count: int, head_count: int, key_width: int
    ) -> None:
        super().__init__(node_dim=0)
        self.head_count = head_count
        random_projection = torch.randn(width, head_count * key_width) * 0.4
        self.key = TypedLinear(node_type_count, random_projection)
        self.query = TypedLinear(node_type_count, random_projection)
        self.value = TypedLinear(node_type_count, torch.eye(width))
        self.out = TypedLinear(node_type_count, 2 * torch.eye(width))  # GELU halves small values.
        self.skip = nn.Parameter(torch.full((node_type_count,), 1.5))  # α, before the sigmoid
        per_head = (relation_count, head_count)
        self.attention_map = nn.Parameter(torch.eye(key_width).repeat(*per_head, 1, 1))  # W_att
        self.message_map = nn.Parameter(torch.eye(width // head_count).repeat(*per_head, 1, 1))  # W_msg
        self.prior = nn.Parameter(torch.ones(per_head))  # μ
        self.relation_bias = nn.Parameter(torch.zeros(per_head))  # b
        self.weight_gain = nn.Parameter(torch.ones(per_head))  # γ
        self.degree_penalty = nn.Parameter(torch.full(per_head, 0.7))  # δ
        year_gaps = torch.arange(-MAX_YEAR_GAP, MAX_YEAR_GAP + 1)[:, None]
        angles = year_gaps / 30 ** torch.linspace(0, 1, TIME_FREQUENCY_COUNT)
        self.sinusoids = nn.Buffer(torch.cat([angles.sin(), angles.cos()], dim=1), persistent=False)
        self.time_map = nn.Parameter(torch.zeros(2 * TIME_FREQUENCY_COUNT, width))

    def forward(self, x: Tensor, block: EdgeBlock) -> Tensor:
        """Map the states `x` [nodes, width] to the targets' new states [targets, width]."""
        target_states = x[block.target_slice]
        key, value = self.key(x, block.node_type), self.value(x, block.node_type)
        return self.apply_attention(target_states, key, value, block)

    def apply_attention(self, target_states: Tensor, key: Tensor, value: Tensor, block: EdgeBlock) -> Tensor:
        """Return the targets' new states. `key` and `value` cover all nodes, so blocks can share them."""
        head_count, target_count = self.head_count, block.target_count
        target_type = block.node_type[block.target_slice]
        # A group is one target's edges of one relation. The relation matrices are applied per group and not
        # per edge, which saves most of the work.
        edge_keys, order = (block.relation * target_count + block.target).sort()
        group_keys, group_indexes, group_sizes = torch.unique_consecutive(
            edge_keys, return_inverse=True, return_counts=True
        )
        group_targets, source = group_keys % target_count, block.source[order]
        groups_per_relation = torch.bincount(group_keys // target_count, minlength=len(self.prior)).tolist()

        # K and V are linear, so the time encoding is mapped once per node type and gap, and added per edge.
        time_encodings = self.sinusoids @ self.time_map
        gap_indexes = block.year_gap[order].clamp(-MAX_YEAR_GAP, MAX_YEAR_GAP) + MAX_YEAR_GAP
        time_rows = block.node_type[source] * len(time_encodings) + gap_indexes
        time_keys, time_values = (
            (time_encodings @ linear.weight).flatten(0, 1).float() for linear in (self.key, self.value)
        )

        head_indexes = torch.arange(head_count, device=target_states.device)[:, None]
        by_source, by_time = (
            EdgeGroups(rows, group_indexes, group_sizes, head_indexes) for rows in (source, time_rows)
        )
        key, value, time_keys, time_values, query = (
            table.unflatten(1, (head_count, -1))
            for table in (key, value, time_keys, time_values, self.query(target_states, target_type))
        )
        query = query.index_select(0, group_targets).transpose(0, 1)
        query = torch.cat(apply_relation_matrices(query, self.attention_map.mT, groups_per_relation), dim=1)
        attention = self.edge_updater(
            torch.stack([source, block.target[order]]),
            size=(len(value), target_count),
            affinity=(by_source.dot_rows(key, query) + by_time.dot_rows(time_keys, query)).T,
            relation=block.relation[order],
            weight=block.weight[order],
            group_size=group_sizes[group_indexes],
        ).T.contiguous()

        group_sums = by_source.sum_rows(value, attention) + by_time.sum_rows(time_values, attention)
        aggregated = group_sums.new_zeros(target_count * head_count, group_sums.shape[2])
        relation_messages = apply_relation_matrices(group_sums, self.message_map, groups_per_relation)
        for messages, targets in zip(
            relation_messages, group_targets.split(groups_per_relation), strict=True
        ):
            aggregated.index_add_(0, (targets * head_count + head_indexes).flatten(), messages.flatten(0, 1))
        gate = self.skip.sigmoid().index_select(0, target_type)[:, None]
        update = self.out(functional.gelu(aggregated.view(target_count, -1)), target_type)
        return torch.lerp(target_states, update, gate)

    def edge_update(
        self,
        affinity: Tensor,
        relation: Tensor,
        weight: Tensor,
        group_size: Tensor,
        index: Tensor,
        size_i: int,
    ) -> Tensor:
        """Return the attention of each edge, as [edges, heads]. `MessagePassing.edge_updater` calls it."""
        parameters = torch.stack(
            [self.prior, self.relation_bias, self.weight_gain, self.degree_penalty], dim=1
        )
        prior, bias, gain, penalty = parameters.index_select(0, relation).unbind(1)
        logits = affinity * prior / math.sqrt(self.attention_map.shape[-1])
        logits = logits + bias + gain * weight.log()[:, None] - penalty * group_size.log()[:, None]
        return softmax(logits, index, num_nodes=size_i)
