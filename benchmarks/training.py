"""A training step of two HGT layers, compared with PyG's `HGTConv` on the same subgraph and width.

It also measures the share of a build's training step that sampling takes, on a snapshot's graph.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from unittest import mock

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.load import Row
from peerscope_model.data.dataset import Dataset
from peerscope_model.graph.adjacency import HeteroGraph
from peerscope_model.graph.relations import RelationGraph
from peerscope_model.nn.device import retain_freed_memory, supports_bfloat16
from peerscope_model.nn.geometric import HGTConv
from peerscope_model.nn.hgt import HEAD_COUNT, KEY_WIDTH, LAYER_COUNT
from peerscope_model.nn.hgt_layer import EdgeBlock, HGTLayer
from peerscope_model.progress import ignore_progress
from peerscope_model.retrieval.features import NUMERIC_FEATURE_COLUMNS
from peerscope_model.retrieval.index import SearchIndex
from peerscope_model.snapshot import Snapshot
from peerscope_model.training.contrastive import ContrastiveData, ContrastiveTrainer
from peerscope_model.training.encoders import HGTEncoder
from peerscope_model.training.preprocessing import EMBEDDING_WIDTH, PreprocessedData

NODE_COUNTS = {"company": 8000, "keyword": 2000, "person": 2000}
EDGE_TYPES = [
    *(("company", name, "company") for name in ("text_neighbor", "competitor", "acquired", "acquired_by")),
    *(*[(group, "of", "company"), ("company", "has", group)] for group in ("keyword", "person")),
]
EDGES_PER_TYPE = 12_000
STEP_COUNT = 5


def _record_duration[T](durations: list[float], function: Callable[..., T], *arguments: object) -> T:
    start_time = time.perf_counter()
    result = function(*arguments)
    durations.append(time.perf_counter() - start_time)
    return result


@retain_freed_memory()
def _time_fastest_step(model: nn.Module, forward: Callable[[], Tensor]) -> float:
    optimizer, durations = torch.optim.Adam(model.parameters(), fused=True), list[float]()

    def run_step() -> None:
        optimizer.zero_grad()
        forward().float().square().mean().backward()
        optimizer.step()

    for _ in range(STEP_COUNT):
        _record_duration(durations, run_step)
    return min(durations)


def measure_training_step() -> Iterator[Row]:
    torch.manual_seed(0)
    edges = {
        edge_type: torch.stack(
            [torch.randint(NODE_COUNTS[name], (EDGES_PER_TYPE,)) for name in edge_type[::2]]
        )
        for edge_type in EDGE_TYPES
    }
    counts = torch.tensor(list(NODE_COUNTS.values()))
    inputs = torch.randn(int(counts.sum()), EMBEDDING_WIDTH)
    offsets = dict(zip(NODE_COUNTS, counts.cumsum(0) - counts, strict=True))
    source, target = (
        torch.cat([index[side] + offsets[edge_type[2 * side]] for edge_type, index in edges.items()])
        for side in (0, 1)
    )
    relation = torch.arange(len(edges)).repeat_interleave(EDGES_PER_TYPE)
    node_type, weight = torch.repeat_interleave(counts), torch.ones(len(source))
    block = EdgeBlock(node_type, len(inputs), source, target, relation, weight, torch.zeros_like(source))

    def run_layers(layers: nn.ModuleList, use_bfloat16: bool) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16, enabled=use_bfloat16):
            if isinstance(layers[0], HGTLayer):
                state = inputs
                for layer in layers:
                    state = layer(state, block)
                return state
            states = dict(zip(NODE_COUNTS, inputs.split(counts.tolist()), strict=True))
            for layer in layers:
                states = layer(states, edges)
            return torch.cat(list(states.values()))

    metadata = (list(NODE_COUNTS), list(edges))
    create_reference = partial(HGTConv, EMBEDDING_WIDTH, EMBEDDING_WIDTH, metadata, heads=HEAD_COUNT)
    create_layer = partial(HGTLayer, EMBEDDING_WIDTH, len(NODE_COUNTS), len(edges), HEAD_COUNT)
    variants = {
        "`HGTConv`": (create_reference, False),
        "Peerscope, with equal key width and in float32": (
            partial(create_layer, EMBEDDING_WIDTH // HEAD_COUNT),
            False,
        ),
        "Peerscope, as a build runs it": (partial(create_layer, KEY_WIDTH), supports_bfloat16("cpu")),
    }
    for name, (factory, use_bfloat16) in variants.items():
        layers = nn.ModuleList(factory() for _ in range(LAYER_COUNT))
        seconds = _time_fastest_step(layers, partial(run_layers, layers, use_bfloat16))
        yield {"Training step": name, "Seconds": f"{seconds:.2f}"}


@retain_freed_memory()
def measure_sampling(snapshot: Snapshot, dataset: Dataset) -> list[Row]:
    """`snapshot` must have been built from `dataset`."""
    index = SearchIndex.from_snapshot(snapshot)
    features, vocabulary = index.features, index.encoder.graph_vocabulary
    graph = HeteroGraph.from_links(
        vocabulary,
        features.numeric_features[:, NUMERIC_FEATURE_COLUMNS["founded"]],
        features.neighbors,
        vocabulary.encode_memberships(dataset.companies, dataset.affiliations),
        vocabulary.project_links(RelationGraph.open(snapshot)),
    )
    data = PreprocessedData(index.encoder, features, index.text_index, graph)
    encoder = HGTEncoder(data, "cpu", np.random.default_rng(0), ignore_progress)
    training_data = ContrastiveData.from_features(graph, encoder.features, features)
    trainer = ContrastiveTrainer(encoder.model, training_data, encoder.config, 0)
    trainer.run_step()
    step_durations, sampling_durations = list[float](), list[float]()
    timed_sampler = partial(_record_duration, sampling_durations, trainer.sampler.sample_subgraph)
    with mock.patch.object(trainer.sampler, "sample_subgraph", timed_sampler):
        for _ in range(STEP_COUNT):
            _record_duration(step_durations, trainer.run_step)
    return [
        {
            "Edges": f"{len(graph.source):,}",
            "Seconds a step": f"{np.mean(step_durations):.2f}",
            "Sampling's share": f"{sum(sampling_durations) / sum(step_durations):.0%}",
        }
    ]
