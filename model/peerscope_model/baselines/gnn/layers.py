"""Message-passing layers. Each maps (node states, edge features) to the same for its first nodes."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from peerscope_model.baselines.gnn.sampling import Subgraph
from peerscope_model.nn.geometric import GATConv, SAGEConv, scatter, softmax

HEAD_COUNT = 4
EDGE_WIDTH = 32


class MeanLayer(nn.Module):
    """A graph convolution: W · the mean of a node and its neighbors."""

    def __init__(self, input_width: int, output_width: int) -> None:
        super().__init__()
        self.conv = SAGEConv(input_width, output_width, root_weight=False)

    def forward(
        self, x: Tensor, edge_index: Tensor, edge_features: Tensor, target_count: int
    ) -> tuple[Tensor, Tensor]:
        return self.conv((x, x[:target_count]), edge_index), edge_features


class AttentionLayer(nn.Module):
    """GAT with GraphMAE's residual: α = softmax(LeakyReLU(aᵀ[W hᵢ ‖ W hⱼ]))."""

    def __init__(self, input_width: int, output_width: int, head_count: int = HEAD_COUNT) -> None:
        super().__init__()
        self.conv = GATConv(
            input_width, output_width // head_count, head_count, add_self_loops=False, residual=True
        )

    def forward(
        self, x: Tensor, edge_index: Tensor, edge_features: Tensor, target_count: int
    ) -> tuple[Tensor, Tensor]:
        return self.conv((x, x[:target_count]), edge_index), edge_features


class EdgeAttentionLayer(nn.Module):
    """EGAT, equation 2 of the CompanyKG paper: ε' = LeakyReLU(A[W hᵢ ‖ ε ‖ W hⱼ]), α = softmax(vᵀε').

    ε' [edges, EDGE_WIDTH] is the next layer's edge input.
    """

    def __init__(self, input_width: int, output_width: int, edge_input_width: int) -> None:
        super().__init__()
        self.projection = nn.Linear(input_width, output_width, bias=False)
        self.residual = nn.Linear(input_width, output_width)
        # A is split into three blocks, so that two of them are applied per node and not per edge.
        self.target_block = nn.Linear(output_width, EDGE_WIDTH)
        self.source_block = nn.Linear(output_width, EDGE_WIDTH, bias=False)
        self.edge_block = nn.Linear(edge_input_width, EDGE_WIDTH, bias=False)
        self.attention = nn.Linear(EDGE_WIDTH, HEAD_COUNT, bias=False)

    def forward(
        self, x: Tensor, edge_index: Tensor, edge_features: Tensor, target_count: int
    ) -> tuple[Tensor, Tensor]:
        source, target = edge_index
        projected = self.projection(x)
        endpoint_terms = self.target_block(projected[:target_count]).index_select(0, target)
        endpoint_terms = endpoint_terms + self.source_block(projected).index_select(0, source)
        edge_features = functional.leaky_relu(endpoint_terms + self.edge_block(edge_features), 0.2)
        attention = softmax(self.attention(edge_features), target, num_nodes=target_count)
        messages = projected.index_select(0, source).unflatten(1, (HEAD_COUNT, -1)) * attention.unsqueeze(2)
        aggregated = scatter(messages.flatten(1), target, dim_size=target_count)
        return aggregated + self.residual(x[:target_count]), edge_features


class Encoder(nn.Module):
    """A stack of layers with LayerNorm and PReLU between them."""

    def __init__(self, layers: Sequence[nn.Module], width: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)
        hidden_activations = [nn.Sequential(nn.LayerNorm(width), nn.PReLU()) for _ in layers[1:]]
        self.activations = nn.ModuleList([*hidden_activations, nn.Identity()])

    def apply_layer(
        self, depth: int, x: Tensor, edge_features: Tensor, subgraph: Subgraph, hop: int
    ) -> tuple[Tensor, Tensor]:
        """Apply layer `depth` to the nodes within `hop` hops of the seeds."""
        edge_count, target_count = subgraph.edge_counts[hop], subgraph.node_counts[hop]
        edge_index = torch.as_tensor(subgraph.edge_index[:, :edge_count], device=x.device)
        x, edge_features = self.layers[depth](x, edge_index, edge_features[:edge_count], target_count)
        return self.activations[depth](x), edge_features

    def forward(self, x: Tensor, edge_features: Tensor, subgraph: Subgraph) -> Tensor:
        """Apply all layers. Each drops the outermost hop, so with one hop per layer only the seeds remain."""
        for depth in range(len(self.layers)):
            x, edge_features = self.apply_layer(depth, x, edge_features, subgraph, -1 - depth)
        return x
