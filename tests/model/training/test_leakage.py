"""A held-out link must be absent from the graph and from every signal that predicts it."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from planted import generate_planted_dataset

from peerscope_model.data.dataset import Dataset
from peerscope_model.graph.hetero import TEXT_NEIGHBOR_RELATION
from peerscope_model.graph.relations import RelationGraph
from peerscope_model.progress import ignore_progress
from peerscope_model.ranking.signals import compute_signals
from peerscope_model.retrieval.query import Query
from peerscope_model.training.encoders import HGTEncoder
from peerscope_model.training.examples import list_holdout_pairs, plan_holdout_folds
from peerscope_model.training.preprocessing import preprocess_companies


def preprocess_dataset(dataset, vectors):
    graph, rng = RelationGraph.from_dataset(dataset), np.random.default_rng(0)
    return preprocess_companies(dataset.companies, graph, vectors, "cpu", rng, ignore_progress)


@pytest.fixture(scope="module")
def holdout_case():
    """A dataset, its text vectors and the pairs of one holdout fold."""
    dataset, text_features, _ = generate_planted_dataset(group_count=10, group_size=30, links_per_company=2)
    peers = preprocess_dataset(dataset, text_features.vectors).features.peers
    pairs = list_holdout_pairs(plan_holdout_folds(peers, np.random.default_rng(0))[:1])
    # Competitors often acquire each other, so an acquisition between a held-out pair would leak the link.
    ids = dataset.companies["id"]
    acquisitions = pl.DataFrame(
        {"source": ids[pairs[:, 1]], "target": ids[pairs[:, 0]], "type": "acquisition"}
    )
    relations = pl.concat([dataset.relations, acquisitions], how="diagonal_relaxed")
    return Dataset.from_tables(dataset.companies, relations), text_features.vectors, pairs


def test_hiding_links_gives_the_same_signals_as_deleting_them(holdout_case):
    dataset, vectors, pairs = holdout_case
    held_out = {frozenset(pair) for pair in pairs.tolist()}
    endpoints = zip(*(rows.tolist() for rows in dataset.get_endpoint_rows()), strict=True)
    keep_mask = pl.Series([frozenset(pair) not in held_out for pair in endpoints])
    dataset_without_links = replace(dataset, relations=dataset.relations.filter(keep_mask))
    full_data = preprocess_dataset(dataset, vectors)
    encoder = HGTEncoder(full_data, "cpu", np.random.default_rng(0), ignore_progress)

    def compute_query_signals(data):
        index = data.build_search_index(encoder.embed_companies(data))
        queries = [Query(index, index.features, row, row) for row in pairs[:, 0].tolist()]
        return np.stack([compute_signals(query, index.arrays, np.arange(300)) for query in queries])

    expected = compute_query_signals(preprocess_dataset(dataset_without_links, vectors))
    assert len(pairs) > 10
    assert compute_query_signals(full_data.hide_links(pairs)) == pytest.approx(expected, abs=1e-4)
    assert compute_query_signals(full_data) != pytest.approx(expected, abs=1e-2)


def test_random_links_validate_at_chance_level(build):
    dataset, text_features, _ = generate_planted_dataset(group_count=1, group_size=1000, links_per_company=1)
    validation = build(replace(dataset, vectors=text_features.vectors)).manifest["validation"]
    assert validation["competitor_recall_at_50"] < 0.2  # Chance is 0.05, and a leak gives nearly 1.


def test_text_only_company_keeps_only_text_neighbor_edges(holdout_case):
    dataset, vectors, pairs = holdout_case
    companies = dataset.companies.with_columns(keywords=["tag"], founded_year=2001)
    full_data, row = preprocess_dataset(replace(dataset, companies=companies), vectors), pairs[0, 0]
    for data, is_text_only in ((full_data, False), (full_data.hide_links(pairs[:0], np.array([row])), True)):
        graph, features = data.graph, data.features
        edges = np.r_[graph.get_incoming_edges(np.array([row]))[0], np.flatnonzero(graph.source == row)]
        assert (set(graph.relation[edges]) == {TEXT_NEIGHBOR_RELATION}) == is_text_only
        assert np.isnan(graph.year[row]) == is_text_only
        peers, non_peers = features.peers, features.non_peer_edges
        matrices = (features.groups, peers, peers.T, non_peers, non_peers.T)
        assert [matrix.toarray()[row].any() for matrix in matrices] == [not is_text_only] * 5


def test_scorer_does_not_learn_that_empty_companies_are_similar(build, open_engine):
    """Vendors add a name-only record for a competitor they do not cover. Without its link it is empty."""
    dataset, text_features, _ = generate_planted_dataset(group_count=10, group_size=60, links_per_company=2)
    linked_stubs, unlinked_stubs = (
        [f"s{index:03}" for index in range(600)],
        [f"t{index}" for index in range(5)],
    )
    stub_links = pl.DataFrame(
        {"source": dataset.companies["id"], "target": linked_stubs, "type": "competitor"}
    )
    stubs = pl.DataFrame({"id": linked_stubs + unlinked_stubs, "name": linked_stubs + unlinked_stubs})
    dataset = Dataset.from_tables(
        pl.concat([dataset.companies, stubs], how="diagonal_relaxed"),
        pl.concat([dataset.relations, stub_links], how="diagonal_relaxed"),
    )
    stub_vectors = np.random.default_rng(0).normal(size=(len(stubs), 32))
    vectors = np.vstack([text_features.vectors, stub_vectors]).astype(np.float32)
    engine = open_engine(build(replace(dataset, vectors=vectors)))
    stub_rows = list(map(engine.catalog.find_row, unlinked_stubs))
    scores = [engine.score_candidates(engine.get_stored_subject(row), stub_rows) for row in range(0, 600, 6)]
    assert engine.ranker.scorer.is_learned
    assert np.mean(scores) < 0.15  # If every random negative keeps its links, the mean is 0.5.
