import math
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from peerscope_model.data import schema
from peerscope_model.data.dataset import Company, Dataset
from peerscope_model.graph.relations import RelationGraph
from peerscope_model.snapshot import SnapshotWriter

IDS = sorted(map(str, range(12)))


def generate_dataset(link_count, weight):
    rng = np.random.default_rng(link_count)

    def generate_table(table_schema, choices):
        rows = [[values[rng.integers(len(values))] for values in choices] for _ in range(link_count)]
        return pl.DataFrame(rows, table_schema, orient="row")

    weights, dates = [None, 2.0, weight], [None, *map(str, range(1000, 3000))]
    types = ["competitor", "acquisition", "other", None]
    kinds, roles = ["person", "investor"], [None, "CEO", "Founder"]
    return Dataset.from_tables(
        pl.DataFrame({"id": IDS}),
        generate_table(schema.RELATIONS, [IDS, IDS, types, weights, dates]),
        generate_table(schema.AFFILIATIONS, [IDS, list("pqrstu"), kinds, roles, [None, 0.5], dates]),
    )


@pytest.fixture(params=[(0, 1.0), (30, 0.5), (150, 0.1), (400, 1e300)])
def dataset(request):
    return generate_dataset(*request.param)


@pytest.fixture
def graph(dataset, tmp_path):
    writer = SnapshotWriter(tmp_path)
    RelationGraph.from_dataset(dataset).save(writer)
    return RelationGraph.open(writer.seal())


def assert_graph_matches_dataset(graph, dataset):
    table, link_counts = dataset.relations.to_dicts(), graph.count_links()
    latest_acquirers = dict(zip(*reversed(graph.find_latest_acquisitions()), strict=True))
    for row, company_id in enumerate(IDS):
        expected = [link for end in ("source", "target") for link in table if link[end] == company_id]
        neighbors = [
            IDS.index(link["target" if link["source"] == company_id else "source"]) for link in expected
        ]
        pairs = list(zip(neighbors, expected, strict=True))
        affiliations = dataset.affiliations.filter(company=company_id).to_dicts()

        assert graph.decode_relations(graph.find_relations(row), IDS) == expected
        assert graph.get_affiliations(row) == affiliations
        assert graph.get_degree(row) == link_counts[row] - len(affiliations) == len(expected)
        assert graph.get_neighbor_rows(row).tolist() == neighbors
        assert graph.filter_linked_rows(row, np.arange(len(IDS)), False).tolist() == sorted(set(neighbors))
        for relation_type in ("other", "unused type"):
            relations = graph.decode_relations(graph.find_relations(row, relation_type), IDS)
            assert relations == [link for link in expected if link["type"] == relation_type]
        competitors = {other for other, link in pairs if link["type"] == "competitor"}
        assert graph.get_competitor_rows(row).tolist() == sorted(competitors)
        acquirers = [
            (link["date"] or "", other)
            for other, link in pairs
            if (link["target"], link["type"]) == (company_id, "acquisition")
        ]
        assert latest_acquirers.get(row) == max(acquirers, default=("", None))[1]
        for other_row in range(len(IDS)):
            relations = graph.decode_relations(graph.find_relations_between(row, other_row), IDS)
            assert relations == [link for other, link in pairs if other == other_row]


def test_company_queries_match_tables(graph, dataset):
    assert_graph_matches_dataset(graph, dataset)


def test_graph_is_lossless(graph, dataset):
    text_columns = {"type": pl.String, "date": pl.String}
    expected = dataset.relations.select("type", "weight", "date").cast(text_columns)
    assert_frame_equal(graph.get_relation_table().cast(text_columns), expected, check_exact=True)
    assert_frame_equal(graph.get_relation_table(3, 9).cast(text_columns), expected[3:9], check_exact=True)
    np.testing.assert_array_equal(graph.get_endpoint_rows(), dataset.get_endpoint_rows())
    assert [IDS[row] for row in graph.get_affiliation_rows()] == dataset.affiliations["company"].to_list()


def test_filtered_graph_matches_filtered_table(graph, dataset):
    keep_mask = ~graph.match_types(["other"]) & (np.arange(graph.relation_count) % 3 > 0)
    relations = dataset.relations.filter(pl.Series(keep_mask))
    assert "other" not in relations["type"].to_list()
    assert_graph_matches_dataset(graph.filter_relations(keep_mask), replace(dataset, relations=relations))


@pytest.mark.parametrize("cutoff_day", [math.nan, schema.parse_day_range("2000")[0]])
def test_dated_edges_equal_edges_encoded_from_records(cutoff_day):
    dataset = generate_dataset(150, 0.5)
    graph = RelationGraph.from_dataset(dataset)
    dated_edges = graph.sort_by_date()
    for row, company_id in enumerate(IDS):
        relations = graph.decode_relations(graph.find_relations(row), IDS)
        company = Company({"id": company_id}, relations, graph.get_affiliations(row))
        expected, _ = dated_edges.encode_company_edges(company, IDS.index, cutoff_day)
        edges = dated_edges.get_edges(np.array([row]), np.array([cutoff_day]))
        assert len(edges) and not (edges["day"] >= cutoff_day).any()
        for field in ("node", "edge_type", "kind"):
            assert sorted(edges[field]) == sorted(expected[field])
        assert np.nansum(edges["stake"]) == np.nansum(expected["stake"])
        assert (np.diff(np.nan_to_num(edges["day"], nan=-1e6)) >= 0).all()
