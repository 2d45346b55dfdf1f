from contextlib import contextmanager
from dataclasses import replace

import pytest
import torch
from torch.overrides import TorchFunctionMode

from peerscope_model.nn.geometric import HGTConv
from peerscope_model.nn.hgt_layer import EdgeBlock, HGTLayer

WIDTH, HEAD_COUNT = 16, 4
NODE_COUNTS = {"a": 7, "b": 5}
FIRST_NODES = {"a": 0, "b": 7}
EDGE_TYPES = [("a", "x", "a"), ("b", "y", "a"), ("a", "z", "b"), ("a", "w", "a")]
EDGES_PER_TYPE = 14
EDGE_COUNT = EDGES_PER_TYPE * len(EDGE_TYPES)


@pytest.fixture
def graph():
    """The node states, the edges as PyTorch Geometric takes them, and the same edges as a block."""
    torch.manual_seed(0)
    edges = {
        edge_type: torch.stack(
            [torch.randint(NODE_COUNTS[name], (EDGES_PER_TYPE,)) for name in edge_type[::2]]
        )
        for edge_type in EDGE_TYPES
    }
    block = EdgeBlock(
        node_type=torch.tensor([0] * 7 + [1] * 5),
        target_count=12,
        source=torch.cat([index[0] + FIRST_NODES[edge_type[0]] for edge_type, index in edges.items()]),
        target=torch.cat([index[1] + FIRST_NODES[edge_type[2]] for edge_type, index in edges.items()]),
        relation=torch.arange(len(EDGE_TYPES)).repeat_interleave(EDGES_PER_TYPE),
        weight=torch.ones(EDGE_COUNT),
        year_gap=torch.zeros(EDGE_COUNT, dtype=torch.int64),
    )
    return torch.randn(12, WIDTH), edges, block


@pytest.fixture
def layer(graph):
    layer = HGTLayer(WIDTH, len(NODE_COUNTS), len(EDGE_TYPES), HEAD_COUNT, WIDTH // HEAD_COUNT)
    for parameter in layer.requires_grad_(False).parameters():
        parameter.normal_(std=0.4)
    return layer


def select_edges(block, indexes):
    columns = ("source", "target", "relation", "weight", "year_gap")
    return replace(block, **{name: getattr(block, name)[indexes] for name in columns})


def test_layer_matches_hgtconv_without_the_added_terms(graph, layer):
    x, edges, block = graph
    for parameter in (layer.relation_bias, layer.degree_penalty, layer.time_map):
        parameter.zero_()
    reference = HGTConv(WIDTH, WIDTH, (list(NODE_COUNTS), EDGE_TYPES), heads=HEAD_COUNT).requires_grad_(False)
    for index, name in enumerate(NODE_COUNTS):
        linears = (layer.key, layer.query, layer.value)
        reference.kqv_lin.lins[name].weight.copy_(torch.cat([linear.weight[index].T for linear in linears]))
        reference.kqv_lin.lins[name].bias.copy_(torch.cat([linear.bias[index] for linear in linears]))
        reference.out_lin.lins[name].weight.copy_(layer.out.weight[index].T)
        reference.out_lin.lins[name].bias.copy_(layer.out.bias[index])
        reference.skip[name].copy_(layer.skip[index])
    reference.k_rel.weight.copy_(layer.attention_map.transpose(0, 1).flatten(0, 1))
    reference.v_rel.weight.copy_(layer.message_map.transpose(0, 1).flatten(0, 1))
    for index, edge_type in enumerate(EDGE_TYPES):
        reference.p_rel["__".join(edge_type)].copy_(layer.prior[index])

    expected = reference({"a": x[:7], "b": x[7:]}, edges)
    torch.testing.assert_close(
        layer(x, block), torch.cat([expected["a"], expected["b"]]), atol=1e-5, rtol=1e-4
    )


def test_output_does_not_depend_on_edge_order(graph, layer):
    x, _, block = graph
    block = replace(
        block, weight=torch.rand(EDGE_COUNT) + 0.1, year_gap=torch.randint(-30, 30, (EDGE_COUNT,))
    )
    torch.testing.assert_close(layer(x, select_edges(block, torch.randperm(EDGE_COUNT))), layer(x, block))


def test_edge_with_weight_two_equals_a_duplicated_edge(graph, layer):
    x, _, block = graph
    layer.weight_gain.fill_(1)
    layer.degree_penalty.zero_()
    duplicated = select_edges(block, [*range(EDGE_COUNT), 0])
    weighted = replace(block, weight=torch.tensor([2.0] + [1.0] * (EDGE_COUNT - 1)))
    torch.testing.assert_close(layer(x, weighted), layer(x, duplicated))
    assert not torch.allclose(layer(x, weighted), layer(x, block))


def test_time_encoding_is_added_to_the_source_state(graph, layer):
    x, _, block = graph
    b_to_a = select_edges(block, slice(EDGES_PER_TYPE, 2 * EDGES_PER_TYPE))
    with_gap = layer(x, replace(b_to_a, year_gap=torch.full((EDGES_PER_TYPE,), 3)))

    shifted = x.clone()
    shifted[7:] += (layer.sinusoids @ layer.time_map)[len(layer.sinusoids) // 2 + 3]
    layer.time_map.zero_()
    torch.testing.assert_close(with_gap[:7], layer(shifted, b_to_a)[:7], atol=1e-5, rtol=1e-4)


class SimulatedCuda(TorchFunctionMode):
    """Makes CPU tensors report the device "cuda", and applies CUDA's autocast setting to their operations."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function == torch.Tensor.device.__get__:
            return torch.device("cuda")
        if kwargs and "device" in kwargs:
            kwargs = kwargs | {"device": "cpu"}
        with torch.autocast("cpu", torch.bfloat16, enabled=torch.is_autocast_enabled("cuda")):
            return function(*args, **kwargs or {})


@contextmanager
def simulate_cuda_autocast():
    torch.set_autocast_enabled("cuda", True)  # `torch.autocast("cuda")` disables itself without a GPU.
    try:
        with SimulatedCuda():
            yield
    finally:
        torch.set_autocast_enabled("cuda", False)


@pytest.mark.parametrize("training", [True, False])
def test_layer_runs_under_cuda_autocast_as_under_cpu_autocast(graph, layer, training):
    x, _, block = graph
    layer.requires_grad_(training)

    def run_layer(context):
        with torch.set_grad_enabled(training), context:
            output = layer(x, block)
        return output, torch.autograd.grad(output.sum(), [*layer.parameters()]) if training else ()

    expected = run_layer(torch.autocast("cpu", torch.bfloat16, cache_enabled=False))
    torch.testing.assert_close(run_layer(simulate_cuda_autocast()), expected)
    assert not torch.equal(expected[0], layer(x, block))  # bfloat16 was in effect.
