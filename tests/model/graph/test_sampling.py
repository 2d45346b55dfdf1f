import numpy as np
import polars as pl
import pytest

from peerscope_model.graph.adjacency import HeteroGraph
from peerscope_model.graph.hetero import DROP_PEERS, EDGE_SCHEMA, KEEP_ALL, NEVER_DROPPED
from peerscope_model.graph.sampling import EdgeMask, HGSampler, match_pairs

NAN = float("nan")


def create_edge(target, source, relation, year=None, drop_level=NEVER_DROPPED):
    return target, source, relation, 1.0, year, drop_level


def create_sampler(node_types, years, edges):
    """Return a sampler for a graph whose `edges` are tuples of arguments to `create_edge`."""
    table = pl.DataFrame([create_edge(*edge) for edge in edges], schema=EDGE_SCHEMA, orient="row")
    years = np.array(years, dtype=np.float32)
    return HGSampler(HeteroGraph.from_edges(node_types.count(0), np.array(node_types), years, table))


def test_nodes_are_sampled_in_proportion_to_their_budget_squared():
    # Algorithm 2: each seed adds 1 / (its degree in that relation) to each source's budget.
    edges = [(0, 2, 2), (0, 3, 2), (0, 4, 3), (1, 2, 2), (1, 3, 2), (1, 5, 2), (1, 4, 2), (1, 0, 3)]
    budget = np.array([1 / 2 + 1 / 4, 1 / 2 + 1 / 4, 1 + 1 / 4, 1 / 4])
    sampler, rng = create_sampler([0] * 6, [NAN] * 6, edges), np.random.default_rng(0)
    sampled = [sampler.sample_subgraph(np.array([0, 1]), [1], rng).nodes[2] for _ in range(3000)]
    assert np.bincount(sampled)[2:] / 3000 == pytest.approx(budget**2 / (budget**2).sum(), abs=0.02)


def test_each_node_type_has_a_separate_quota():
    node_types = [0] * 50 + [1] * 4
    edges = [(0, source, 2 + node_types[source]) for source in range(1, 54)]
    sampler = create_sampler(node_types, [NAN] * 54, edges)
    subgraph = sampler.sample_subgraph(np.array([0]), [3], np.random.default_rng(0))
    assert sampler.graph.node_type[subgraph.nodes[1:]].tolist() == [0, 0, 0, 1, 1, 1]
    assert (subgraph.nodes[subgraph.source] == sampler.graph.source[subgraph.edges]).all()


def test_undated_node_inherits_the_year_of_its_edge_or_target():
    sampler = create_sampler([0, 0, 1, 1], [2001, 1990, NAN, NAN], [(0, 1, 2), (0, 2, 3), (0, 3, 3, 2007.0)])
    subgraph = sampler.sample_subgraph(np.array([0]), [5], np.random.default_rng(0))
    years = dict(zip(subgraph.nodes.tolist(), subgraph.year.tolist(), strict=True))
    assert years == {0: 2001, 1: 1990, 2: 2001, 3: 2007}


def test_masked_link_is_hidden_in_both_directions_and_all_relations():
    edges = [(0, 1, 4), (1, 0, 4), (0, 1, 6), (1, 0, 7), (0, 2, 4)]
    edges += [(3, 2, 4, None, DROP_PEERS), (2, 3, 4, None, DROP_PEERS)]
    edge_mask = EdgeMask(
        link_pairs=np.array([[1, 0]]),
        text_pairs=np.zeros((0, 2), dtype=np.int64),
        drop_levels=np.array([KEEP_ALL, KEEP_ALL, KEEP_ALL, DROP_PEERS]),
    )
    sampler = create_sampler([0] * 4, [NAN] * 4, edges)
    subgraph = sampler.sample_subgraph(np.array([0, 1, 3]), [9, 9], np.random.default_rng(0), edge_mask)
    assert list(zip(subgraph.nodes[subgraph.target], subgraph.nodes[subgraph.source], strict=True)) == [
        (0, 2)
    ]


def test_pairs_match_in_either_order_and_not_by_prefilter_collision():
    first, second = np.array([[1, 2, 1, 1 + 2**18, 3], [2, 1, 3, 2, 4]])
    assert match_pairs(np.array([[1, 2], [4, 3]]), first, second).tolist() == [True, True, False, False, True]
