"""The link table and the HGT's graph, which are built in chunks from packed keys, against plain Python."""

from collections import Counter, defaultdict

import numpy as np
import polars as pl
import pytest
from scipy import sparse

from peerscope_model.data.dataset import Dataset
from peerscope_model.graph import vocabulary as vocabulary_module
from peerscope_model.graph.adjacency import HeteroGraph
from peerscope_model.graph.hetero import MAX_EDGES_PER_RELATION
from peerscope_model.graph.links import MAX_NON_PEER_LINKS_DENSE, PEER_TYPES
from peerscope_model.graph.relations import RelationGraph
from peerscope_model.graph.sampling import HGSampler
from peerscope_model.graph.vocabulary import GraphVocabulary
from peerscope_model.numeric import arrays

COMPANY_COUNT, RELATION_COUNT = 150, 6000
TYPE_PROBABILITIES = {"competitor": 0.1, "similar": 0.02, "keywords": 0.8, "merger": 0.07, "rare": 0.01}
UNKNOWN_YEAR = 9999


@pytest.fixture(params=[0, 1])
def dataset(request):
    """A dense graph with hubs and duplicate relations."""
    rng = np.random.default_rng(request.param)
    ids = pl.Series([f"{row:03}" for row in range(COMPANY_COUNT)])
    source, target = (ids[(COMPANY_COUNT * rng.random(RELATION_COUNT) ** 3).astype(int)] for _ in range(2))
    relations = {
        "source": source,
        "target": target,
        "type": rng.choice(list(TYPE_PROBABILITIES), RELATION_COUNT, p=list(TYPE_PROBABILITIES.values())),
        "weight": rng.integers(1, 9, RELATION_COUNT),
        "date": [str(year) if year > 2005 else None for year in rng.integers(2000, 2012, RELATION_COUNT)],
    }
    keywords = [[f"word {number}" for number in rng.integers(20, size=2)] for _ in ids]
    companies = pl.DataFrame({"id": ids, "name": ids, "keywords": keywords})
    return Dataset.from_tables(companies, pl.DataFrame(relations))


def project_links(dataset):
    graph = RelationGraph.from_dataset(dataset)
    vocabulary = GraphVocabulary.from_graph(graph, dataset.companies)
    return vocabulary, vocabulary.project_links(graph)


def build_hetero_graph(dataset, neighbor_density=0.0):
    vocabulary, links = project_links(dataset)
    count = dataset.companies.height
    memberships = vocabulary.encode_memberships(dataset.companies, dataset.affiliations)
    neighbors = sparse.random_array(
        (count, count), density=neighbor_density, format="csr", dtype=np.float32, rng=0
    )
    return HeteroGraph.from_links(vocabulary, np.full(count, np.nan), neighbors, memberships, links)


def is_peer_type(type_code):
    return type_code < len(PEER_TYPES)


def test_company_keeps_all_peers_and_the_strongest_links_of_other_types(dataset):
    vocabulary, link_table = project_links(dataset)
    duplicates = defaultdict(list)
    for source, target, type_name, weight, date in dataset.relations.iter_rows():
        code = vocabulary.relation_types.index(type_name)
        value = (weight / vocabulary.median_type_weights[type_name], int(date or UNKNOWN_YEAR))
        duplicates[int(source), int(target), code, not is_peer_type(code)].append(value)
        duplicates[int(target), int(source), code, False].append(value)
    unpruned = {
        key: (max(weight for weight, _ in values), min(year for _, year in values))
        for key, values in duplicates.items()
    }
    pruned = {link[:4]: link[4:] for link in link_table.fill_nan(UNKNOWN_YEAR).iter_rows()}
    assert np.allclose(list(pruned.values()), [unpruned[key] for key in pruned])

    unpruned_counts, pruned_counts = (
        Counter(row for row, _, code, _ in links if not is_peer_type(code)) for links in (unpruned, pruned)
    )
    assert pruned_counts == {
        row: min(count, MAX_NON_PEER_LINKS_DENSE) for row, count in unpruned_counts.items()
    }
    assert pruned_counts != unpruned_counts

    group_weights = defaultdict(list)
    for row, other, code, outgoing in pruned:
        group_weights[row, code, outgoing].append(unpruned[row, other, code, outgoing][0])
    for row, other, code, outgoing in unpruned.keys() - pruned.keys():
        weights = group_weights[row, code, outgoing]
        assert not is_peer_type(code)
        assert unpruned[row, other, code, outgoing][0] <= min(weights)
        # Round-robin selection: a group that lost a link is within one link of the row's largest group.
        sizes = [
            len(group) for key, group in group_weights.items() if key[0] == row and not is_peer_type(key[1])
        ]
        assert len(weights) >= max(sizes) - 1


def test_links_encoded_for_a_request_equal_the_projected_links(dataset):
    (vocabulary, links), ids = project_links(dataset), dataset.companies["id"]
    encoded = vocabulary.encode_links(dataset.relations, ids[1:2], ids)
    assert encoded.drop("row").equals(links.filter(row=1).drop("row"))


def test_graph_does_not_depend_on_the_chunk_size(dataset, monkeypatch):
    expected = build_hetero_graph(dataset, neighbor_density=0.1)
    expected_years = expected.impute_years()
    for module in (arrays, vocabulary_module):
        monkeypatch.setattr(module, "EDGE_CHUNK_SIZE", 300)
    chunked = build_hetero_graph(dataset, neighbor_density=0.1)
    np.testing.assert_equal(vars(chunked), vars(expected))
    np.testing.assert_equal(chunked.impute_years(), expected_years)


def test_sampler_keeps_no_state_between_samples(dataset):
    graph = build_hetero_graph(dataset, neighbor_density=0.1)
    used_sampler = HGSampler(graph)
    used_sampler.sample_subgraph(np.array([0, 5]), [4, 4], np.random.default_rng(1))
    actual, expected = (
        sampler.sample_subgraph(np.array([7]), [6, 6], np.random.default_rng(2))
        for sampler in (used_sampler, HGSampler(graph))
    )
    np.testing.assert_equal(vars(actual), vars(expected))


def test_group_of_50_000_companies_costs_one_low_weight_edge_per_member():
    ids = [f"{row:05}" for row in range(50_000)]
    keywords = [["software", *(["quantum"] if row < 2 else [])] for row in range(50_000)]
    companies = pl.DataFrame({"id": ids, "name": ids, "keywords": keywords})
    affiliations = pl.DataFrame({"company": ids, "party": "v", "kind": "investor"})
    graph = build_hetero_graph(Dataset.from_tables(companies, None, affiliations))
    assert len(graph.source) == 2 * 50_000 + 2 * MAX_EDGES_PER_RELATION + 2 * 2
    weights = np.sort(graph.weight[: graph.indptr[1]])
    assert len(weights) == 3 and weights[2] > 100 * weights[1]


def test_custom_link_type_has_a_relation_per_direction_and_peer_links_have_one():
    companies = pl.DataFrame({"id": list("abcd"), "name": list("abcd")})
    relations = pl.DataFrame({"source": ["a", "c"], "target": ["b", "d"], "type": ["supplies", "competitor"]})
    dataset = Dataset.from_tables(companies, relations)
    into_a, into_b, into_c, into_d = build_hetero_graph(dataset).relation.tolist()
    assert "supplies" in project_links(dataset)[0].relation_types
    assert into_c == into_d and len({into_a, into_b, into_c}) == 3
