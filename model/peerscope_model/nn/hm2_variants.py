"""The ablations and graph baselines of HM². As in the paper, all see the same attributes and neighbors."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from peerscope_model.nn.geometric import GATConv, HGTConv, SAGEConv
from peerscope_model.nn.hm2 import (
    HEAD_COUNT,
    HIDDEN_SIZE,
    HM2Batch,
    HM2Output,
    ValuationNetwork,
    compute_mean_weights,
)
from peerscope_model.valuation.hm2_neighbors import COMPANY_SLOTS, SLOT_COUNT

_NODES_BY_TYPE = {"company": slice(1, COMPANY_SLOTS + 1), "member": slice(COMPANY_SLOTS + 1, SLOT_COUNT + 1)}


class LSTMEncoder(nn.Module):
    """HM²-L: replaces linkage attention with a bidirectional LSTM over the neighbors."""

    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(HIDDEN_SIZE, HIDDEN_SIZE // 2, batch_first=True, bidirectional=True)

    def forward(self, states: Tensor, node_mask: Tensor, *link_inputs: Tensor) -> tuple[Tensor, Tensor]:
        lengths = node_mask.sum(dim=1).cpu()  # Packing needs the lengths on the CPU.
        packed = pack_padded_sequence(states, lengths, batch_first=True, enforce_sorted=False)
        outputs, _ = pad_packed_sequence(self.lstm(packed)[0], batch_first=True, total_length=states.shape[1])
        weights = compute_mean_weights(node_mask)
        return (weights @ outputs)[:, 0], weights[:, 0]


class LinearEncoder(nn.Module):
    """HM²-FC: replaces linkage attention with one fully connected layer on each neighbor."""

    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE)

    def forward(self, states: Tensor, node_mask: Tensor, *link_inputs: Tensor) -> tuple[Tensor, Tensor]:
        weights = compute_mean_weights(node_mask)
        return (weights @ self.layer(states).tanh())[:, 0], weights[:, 0]


class ConcatFusion(nn.Module):
    """HM²-A: replaces attention over the modalities with their concatenation."""

    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Linear(3 * HIDDEN_SIZE, 2 * HIDDEN_SIZE)

    def forward(self, modalities: Tensor, modality_mask: Tensor) -> Tensor:
        return self.layer(modalities.flatten(1))


class HomogeneousNetwork(ValuationNetwork):
    """GAT if `attention` is set, or else GraphSAGE. Neither distinguishes companies from members."""

    def __init__(self, *input_sizes: int, attention: bool) -> None:
        super().__init__(*input_sizes)
        if attention:
            self.layer = GATConv(
                HIDDEN_SIZE, HIDDEN_SIZE, heads=HEAD_COUNT, concat=False, add_self_loops=False
            )
        else:
            self.layer = SAGEConv(HIDDEN_SIZE, HIDDEN_SIZE)

    def forward(self, batch: HM2Batch) -> HM2Output:
        states = self.project_inputs(batch)
        aggregated = self.layer((states.flatten(0, 1), states[:, 0]), _build_edge_index(batch.node_mask))
        return self.compute_output(torch.cat([aggregated, states[:, 0]], dim=1))


class HGTNetwork(ValuationNetwork):
    """The Heterogeneous Graph Transformer, with one meta-relation for companies and one for members."""

    def __init__(self, *input_sizes: int) -> None:
        super().__init__(*input_sizes)
        edge_types = [(node_type, "neighbor_of", "subject") for node_type in _NODES_BY_TYPE]
        metadata = (["subject", *_NODES_BY_TYPE], edge_types)
        self.layer = HGTConv(HIDDEN_SIZE, HIDDEN_SIZE, metadata, heads=HEAD_COUNT)

    def forward(self, batch: HM2Batch) -> HM2Output:
        states = self.project_inputs(batch)
        features, edge_indexes = {"subject": states[:, 0]}, {}
        for node_type, nodes in _NODES_BY_TYPE.items():
            features[node_type] = states[:, nodes].flatten(0, 1)
            edge_indexes[node_type, "neighbor_of", "subject"] = _build_edge_index(batch.node_mask[:, nodes])
        aggregated = self.layer(features, edge_indexes)["subject"]
        return self.compute_output(torch.cat([aggregated, states[:, 0]], dim=1))


def _build_edge_index(node_mask: Tensor) -> Tensor:
    """Return an edge from each node in `node_mask`, numbered across the batch, to its subject."""
    subjects, nodes = node_mask.nonzero().T
    return torch.stack([subjects * node_mask.shape[1] + nodes, subjects])
