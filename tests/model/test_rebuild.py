"""After a small change, a build reuses the previous snapshot's models and nothing else from it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
from planted import generate_planted_dataset

from peerscope_model.build import BuildOptions, build_snapshot
from peerscope_model.data.dataset import Dataset
from peerscope_model.graph.relations import RelationGraph
from peerscope_model.ranking.scorer import Scorer
from peerscope_model.retrieval.encoder import FeatureEncoder
from peerscope_model.snapshot import Snapshot
from peerscope_model.training import drift
from peerscope_model.training.drift import DatasetFingerprint, describe_edge_types, plan_training
from peerscope_model.training.encoders import load_encoder_weights

COMPANY_COUNT = 300
DELETED_WORD = "zyzzogeton"


class Builds(NamedTuple):
    original: Snapshot
    reused: Snapshot  # of `dataset`, with the models of `original`
    retrained: Snapshot  # of `dataset`
    dataset: Dataset
    groups: np.ndarray


@pytest.fixture(scope="module", autouse=True)
def allow_reuse_on_small_datasets():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(drift, "MIN_REUSE_COMPANY_COUNT", 100)
        yield


def generate_dataset(rows, words_by_row):
    """Return `rows` of a planted dataset. `words_by_row` sets some descriptions, sectors and keywords."""
    dataset, text_features, groups = generate_planted_dataset(
        group_count=10, group_size=COMPANY_COUNT // 10, links_per_company=2, noise=1.8
    )
    word = pl.int_range(pl.len()).replace_strict(words_by_row, default=None, return_dtype=pl.String)
    companies = dataset.companies.with_columns(
        description=pl.coalesce(word, pl.lit("makes things")),
        keywords=pl.concat_list(word).list.drop_nulls(),
        sector=pl.coalesce(word, pl.Series([f"sector {group % 3}" for group in groups])),
    )
    vectors = text_features.vectors[rows]
    return Dataset.from_tables(companies[rows], dataset.relations, vectors=vectors), groups[rows]


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    """After the original build, two companies are deleted, two are added and two are changed."""

    def run_build(dataset, previous=None, **options):
        options = BuildOptions(device="cpu", **options)
        return build_snapshot(dataset, tmp_path_factory.mktemp("snapshots"), options, previous=previous)

    original_dataset, _ = generate_dataset(np.arange(COMPANY_COUNT - 2), {0: DELETED_WORD, 1: DELETED_WORD})
    original = run_build(original_dataset)
    dataset, groups = generate_dataset(np.arange(2, COMPANY_COUNT), {10: "aardvark", 20: "aardvark"})
    dataset = replace(dataset, erased_ids=frozenset(original_dataset.companies["id"][:2]))
    return Builds(
        original, run_build(dataset, original), run_build(dataset, original, retrain=True), dataset, groups
    )


def find_training_reason(dataset, previous, **recipe_changes):
    graph = RelationGraph.from_dataset(dataset)
    recipe = previous.manifest["training"]["recipe"] | describe_edge_types(graph) | recipe_changes
    return plan_training(DatasetFingerprint.from_dataset(dataset, graph), recipe, previous, "new", None)[
        "reason"
    ]


def add_relations(dataset, count, relation_type):
    ids = dataset.companies["id"]
    added = pl.DataFrame({"source": ids[:count], "target": ids[-count:], "type": relation_type})
    relations = pl.concat([dataset.relations, added], how="diagonal_relaxed")
    return Dataset.from_tables(dataset.companies, relations, vectors=dataset.vectors)


def test_manifest_records_what_was_reused(builds):
    record, metric = builds.reused.manifest["training"], "competitor_recall_at_50"
    assert (record["reused"], record["snapshot"], record["changed"]["companies"]) == (
        True,
        builds.original.id,
        6,
    )
    assert record["carried"] == [metric]
    assert builds.reused.manifest["validation"][metric] == builds.original.manifest["validation"][metric]
    record = builds.retrained.manifest["training"]
    assert (record["reused"], record["snapshot"], record["carried"]) == (False, builds.retrained.id, [])


def test_reused_models_are_as_accurate_as_retrained_ones_and_reflect_changes(builds, open_engine):
    groups = builds.groups

    def find_all_similar(snapshot):
        engine = open_engine(snapshot)
        subjects = map(engine.get_stored_subject, range(len(groups)))
        mask = engine.catalog.live_mask
        return np.array(
            [engine.find_similar([subject], limit=10, allowed_mask=mask).rows for subject in subjects]
        )

    results = find_all_similar(builds.reused)
    is_correct = groups[results] == groups[:, None]
    retrained_precision = (groups[find_all_similar(builds.retrained)] == groups[:, None]).mean()
    assert is_correct.mean() > max(0.8, retrained_precision - 0.03)
    assert is_correct[-2:].mean() > 0.7  # The added companies.
    assert groups[8] != groups[18] and 18 in results[8] and 8 in results[18]  # They share only the new word.


def test_learned_vectors_stay_with_their_terms_and_labels(builds):
    def load_learned_vectors(snapshot):
        encoder = FeatureEncoder.from_snapshot(snapshot)
        term_rows = zip(encoder.tfidf.table["term"], encoder.topic_model.term_rows, strict=True)
        vectors = {term: encoder.topic_model.term_vectors[row] for term, row in term_rows if row >= 0}
        assert len(vectors) == len(encoder.topic_model.term_vectors)
        label_vectors = load_encoder_weights(snapshot)["categories.weight"][1:]
        return vectors | dict(zip(encoder.attribute_encoder.labels, label_vectors, strict=True))

    before, after = load_learned_vectors(builds.original), load_learned_vectors(builds.reused)
    assert not after.pop("sector:aardvark").any()
    assert before.keys() - after.keys() >= {DELETED_WORD, f"sector:{DELETED_WORD}"}
    assert after["thing"].any() and after["sector:sector 1"].any()
    np.testing.assert_equal(after, {name: before[name] for name in after})


def test_snapshot_contains_no_trace_of_a_deleted_company(builds):
    fingerprint = DatasetFingerprint.from_snapshot(builds.original)
    traces = [
        DELETED_WORD.encode(),
        b"c00000",
        fingerprint.id_hashes[0].tobytes(),
        fingerprint.company_hashes[0].tobytes(),
    ]
    for snapshot, is_expected in ((builds.original, True), (builds.reused, False)):
        content = b"".join(path.read_bytes() for path in snapshot.directory.iterdir())
        assert [trace in content for trace in traces] == [is_expected] * len(traces)


def test_recipe_changes_and_drift_trigger_training(builds, monkeypatch):
    _, reused, retrained, dataset, _ = builds
    repriced = replace(dataset, companies=dataset.companies.with_columns(equity_value=1e9))
    assert find_training_reason(repriced, reused) is None
    assert "seed" in find_training_reason(dataset, reused, seed=1)
    assert "relation types" in find_training_reason(add_relations(dataset, 1, "supplies"), reused)
    assert "peer links" in find_training_reason(add_relations(dataset, 40, "competitor"), retrained)
    assert "298 companies" in find_training_reason(replace(dataset, vectors=-dataset.vectors), retrained)

    # Ten changes are below the threshold, but not together with the six that `reused` has accumulated.
    changed = replace(dataset, vectors=np.concatenate([-dataset.vectors[:10], dataset.vectors[10:]]))
    assert find_training_reason(changed, retrained) is None
    assert "16 companies" in find_training_reason(changed, reused)

    monkeypatch.setattr(drift, "MIN_REUSE_COMPANY_COUNT", COMPANY_COUNT)
    assert "train quickly" in find_training_reason(dataset, reused)


def test_enough_links_for_a_first_scorer_trigger_training(builds, monkeypatch):
    prior_scorer = replace(Scorer.from_snapshot(builds.retrained), is_learned=False)
    monkeypatch.setattr(Scorer, "from_snapshot", lambda snapshot: prior_scorer)
    assert "learn a scorer" in find_training_reason(builds.dataset, builds.retrained)
