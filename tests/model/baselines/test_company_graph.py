import numpy as np
import polars as pl
import pytest
from planted import generate_planted_dataset
from scipy.sparse.csgraph import connected_components, shortest_path

from peerscope_model.baselines import fit_method
from peerscope_model.baselines.company_graph import GROUP_WINDOW_SIZE, build_company_graph
from peerscope_model.baselines.gnn.sampling import NeighborSampler
from peerscope_model.data.dataset import Dataset
from peerscope_model.graph.relations import RelationGraph
from peerscope_model.numeric.vectors import normalize_vectors


def project_dataset(dataset, **options):
    return build_company_graph(RelationGraph.from_dataset(dataset), dataset.companies, **options)


def test_rare_keyword_has_a_higher_weight_than_a_common_one():
    keywords = [["saas", "Lidar"], ["saas", "lidar"], ["saas"], ["saas"], None]
    weights = project_dataset(
        Dataset.from_tables(pl.DataFrame({"id": list("abcde"), "keywords": keywords}))
    ).adjacency
    assert weights[0, 1] > weights[0, 2] == weights[2, 3] > 0
    assert weights[[4]].nnz == 0
    assert weights.data.mean() == pytest.approx(1)


def test_each_edge_has_one_weight_per_type():
    dataset = Dataset.from_tables(
        pl.DataFrame({"id": list("abc")}),
        pl.DataFrame({"source": ["a", "b"], "target": ["b", "c"], "type": "supplier", "weight": [2.0, 6.0]}),
        pl.DataFrame({"company": ["a", "b"], "party": "fund", "kind": "investor"}),
    )
    graph = project_dataset(dataset)
    assert graph.adjacency.toarray().tolist() == [[0, 1.5, 0], [1.5, 0, 1.5], [0, 1.5, 0]]
    assert graph.type_weights.toarray().tolist() == [[0.5, 1], [0.5, 1], [1.5, 0], [1.5, 0]]
    assert project_dataset(dataset, include_groups=False).adjacency[0, 1] == 0.5


def test_party_of_50_000_companies_connects_them_with_a_linear_edge_count():
    ids = [str(row) for row in range(50_000)]
    dataset = Dataset.from_tables(
        pl.DataFrame({"id": ids}), None, pl.DataFrame({"company": ids, "party": "fund"})
    )
    adjacency = project_dataset(dataset).adjacency
    assert adjacency.nnz <= 2 * GROUP_WINDOW_SIZE * len(ids)
    assert connected_components(adjacency)[0] == 1


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("weighted", [False, True])
def test_shortest_paths_match_an_exhaustive_search(seed, weighted):
    dataset, text_features, _ = generate_planted_dataset(
        group_count=4, group_size=60, links_per_company=2, seed=seed
    )
    rng = np.random.default_rng(seed)
    relations = dataset.relations.with_columns(weight=rng.random(dataset.relations.height))
    dataset = Dataset.from_tables(dataset.companies, relations)
    lengths = project_dataset(dataset).adjacency
    lengths.data = 2 / (1 + lengths.data)
    distances = shortest_path(lengths, unweighted=not weighted)
    method = fit_method("weighted-shortest-path" if weighted else "shortest-path", dataset, text_features)
    a_rows, b_rows = rng.integers(240, size=(2, 200))
    assert method.score_pairs(a_rows, b_rows) == pytest.approx(1 / (1 + distances[a_rows, b_rows]))
    assert distances[7, method.find_nearest(7, 30)] == pytest.approx(np.sort(distances[7])[1:31])


def test_fastrp_matches_its_formula():
    dataset, text_features, _ = generate_planted_dataset(group_count=2, group_size=10, links_per_company=2)
    adjacency = project_dataset(dataset).adjacency.toarray() > 0
    degrees = adjacency.sum(axis=1, keepdims=True)
    first_hop = normalize_vectors(adjacency / degrees @ (degrees**-0.9 * text_features.vectors))
    second_hop = normalize_vectors(adjacency / degrees @ first_hop)
    expected = normalize_vectors(text_features.vectors + first_hop + second_hop)
    assert fit_method("fastrp", dataset, text_features).embeddings == pytest.approx(expected, abs=1e-5)


def test_sampled_edges_exist_and_are_distinct_and_uniform():
    adjacency = project_dataset(generate_planted_dataset()[0]).adjacency
    sampler, rng = NeighborSampler(adjacency.indptr, adjacency.indices), np.random.default_rng(0)
    subgraph = sampler.sample_subgraph(np.array([9, 4]), (3, 2), rng)
    sources, targets = subgraph.nodes[subgraph.edge_index]
    is_loop = subgraph.edge_ids < 0
    edge_ids = subgraph.edge_ids[~is_loop]
    assert (sources[is_loop] == targets[is_loop]).all()
    assert (adjacency[targets[~is_loop], sources[~is_loop]] == adjacency.data[edge_ids]).all()
    assert len(set(edge_ids)) == len(edge_ids)
    assert subgraph.edge_counts[0] == 2 * (3 + 1)

    samples = [sampler.sample_subgraph(np.array([0]), (3,), rng).edge_ids[1:] for _ in range(2000)]
    degree = adjacency.indptr[1]
    assert np.bincount(np.concatenate(samples)) / 2000 == pytest.approx(np.full(degree, 3 / degree), abs=0.04)
