"""Differentiable per-head products over edges, which never materialize one vector per edge in training.

An edge group is a run of consecutive edges, and each edge reads one row of a table. Three products are
each other's gradients:

    sum      [heads, groups, d] = Σ over a group's edges of weight · table[row]
    scatter  [rows, heads, d]   = Σ over a row's edges of weight · group_vectors[group]
    dot      [heads, edges]     = group_vectors[group] · table[row]
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional


def _sum_bags(table: Tensor, indexes: Tensor, offsets: Tensor, weights: Tensor) -> Tensor:
    """Sum weighted rows of `table`. `indexes` and `weights` are [heads, edges]; `offsets` delimit bags."""
    head_count, edge_count = indexes.shape
    offsets = offsets + edge_count * torch.arange(head_count, device=offsets.device)[:, None]
    sums = functional.embedding_bag(
        indexes.flatten(),
        table.flatten(0, 1),
        offsets.flatten(),
        mode="sum",
        per_sample_weights=weights.flatten(),
    )
    return sums.unflatten(0, offsets.shape)


@dataclass(frozen=True)
class EdgeGroups:
    rows: Tensor  # [edges]: the table row that each edge reads
    group_indexes: Tensor  # [edges], sorted
    group_sizes: Tensor  # [groups]
    head_indexes: Tensor  # [heads, 1]

    def sum_rows(self, table: Tensor, weights: Tensor) -> Tensor:
        """Return the weighted sum of each group's rows of `table`, as [heads, groups, d]."""
        return _SumRows.apply(self, table, weights)

    def dot_rows(self, table: Tensor, group_vectors: Tensor) -> Tensor:
        """Return the dot product of each edge's row of `table` and its group's vector, as [heads, edges]."""
        if torch.is_grad_enabled():
            return _DotRows.apply(self, table, group_vectors)
        # Inference reads few edges at a time from a table larger than the cache, so whole rows are faster.
        edge_vectors = group_vectors.transpose(0, 1).index_select(0, self.group_indexes)
        return table.index_select(0, self.rows).mul_(edge_vectors).sum(2).T

    @cached_property
    def _group_bags(self) -> tuple[Tensor, Tensor]:
        """The indexes and offsets that make one bag per head and group."""
        indexes = self.rows * len(self.head_indexes) + self.head_indexes
        return indexes, self.group_sizes.cumsum(0) - self.group_sizes

    @cached_property
    def _edges_by_row(self) -> tuple[Tensor, Tensor, Tensor]:
        """The sorted rows, the edge order that sorts them, and each edge's index in the group vectors."""
        rows, order = self.rows.sort(stable=True)
        return rows, order, self.group_indexes[order] + self.head_indexes * len(self.group_sizes)

    def _compute_sums(self, table: Tensor, weights: Tensor) -> Tensor:
        return _sum_bags(table, *self._group_bags, weights)

    def _scatter_to_rows(self, group_vectors: Tensor, weights: Tensor, row_count: int) -> Tensor:
        rows, order, indexes = self._edges_by_row
        offsets = torch.searchsorted(rows, torch.arange(row_count, device=rows.device))
        return _sum_bags(group_vectors, indexes, offsets, weights[:, order]).transpose(0, 1)

    @torch.enable_grad()
    def _compute_dots(self, table: Tensor, group_vectors: Tensor) -> Tensor:
        # torch exposes this product only as the gradient of `embedding_bag`.
        weights = group_vectors.new_zeros(len(self.head_indexes), len(self.rows), requires_grad=True)
        return torch.autograd.grad(self._compute_sums(table.detach(), weights), weights, group_vectors)[0]


class _AutogradContext(Protocol):
    """The attributes of torch's context object that the two functions below use."""

    groups: EdgeGroups
    saved_tensors: tuple[Tensor, Tensor]

    def save_for_backward(self, *tensors: Tensor) -> None: ...


class _SumRows(torch.autograd.Function):
    @staticmethod
    def forward(context: _AutogradContext, groups: EdgeGroups, table: Tensor, weights: Tensor) -> Tensor:
        context.groups = groups
        context.save_for_backward(table, weights)
        return groups._compute_sums(table.detach(), weights.detach())

    @staticmethod
    def backward(context: _AutogradContext, gradient: Tensor) -> tuple[None, Tensor, Tensor]:
        groups, (table, weights) = context.groups, context.saved_tensors
        table_gradient = groups._scatter_to_rows(gradient, weights.detach(), len(table))
        return None, table_gradient, groups._compute_dots(table, gradient)


class _DotRows(torch.autograd.Function):
    @staticmethod
    def forward(
        context: _AutogradContext, groups: EdgeGroups, table: Tensor, group_vectors: Tensor
    ) -> Tensor:
        context.groups = groups
        context.save_for_backward(table, group_vectors)
        return groups._compute_dots(table, group_vectors.detach())

    @staticmethod
    def backward(context: _AutogradContext, gradient: Tensor) -> tuple[None, Tensor, Tensor]:
        groups, (table, group_vectors) = context.groups, context.saved_tensors
        table_gradient = groups._scatter_to_rows(group_vectors.detach(), gradient, len(table))
        return None, table_gradient, groups._compute_sums(table.detach(), gradient)
