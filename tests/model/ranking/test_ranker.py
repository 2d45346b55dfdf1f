"""Precomputed rankings and the overlay, on a dataset with more companies than a ranking holds."""

from dataclasses import replace

import numpy as np
import pytest
from planted import generate_planted_dataset

from peerscope_model.data.dataset import Company
from peerscope_model.ranking import precomputed, ranker
from peerscope_model.ranking.scorer import HEAD_NAMES
from peerscope_model.retrieval import candidates
from peerscope_model.retrieval.features import NUMERIC_FEATURE_COLUMNS
from peerscope_model.retrieval.query import Query
from peerscope_model.retrieval.vector_index import VectorIndex

ROW_COUNT = 700
RANKING_LENGTH = 32
SAMPLE_ROWS = range(0, ROW_COUNT, 70)


@pytest.fixture(scope="module")
def engine(build, open_engine):
    dataset, text_features, _ = generate_planted_dataset(10, ROW_COUNT // 10, links_per_company=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(precomputed, "MAX_TOTAL_ENTRIES", 0)
        return open_engine(build(replace(dataset, vectors=text_features.vectors)))


def find_similar(engine, row, limit, allowed_mask=None):
    allowed_mask = engine.catalog.live_mask if allowed_mask is None else allowed_mask
    return list(engine.find_similar([engine.get_stored_subject(row)], limit=limit, allowed_mask=allowed_mask))


def run_queries(engine, rows, limit, allowed_mask):
    """Return every row's similar companies, then its competitors with and without the recorded ones."""
    results = [find_similar(engine, row, limit, allowed_mask) for row in rows]
    for include_known in (True, False):
        options = {"limit": limit, "allowed_mask": allowed_mask, "include_known": include_known}
        results += [list(engine.find_competitors(engine.get_stored_subject(row), **options)) for row in rows]
    return results


def replace_ranker(engine, **changes):
    return replace(engine, ranker=replace(engine.ranker, **changes))


def test_first_page_needs_no_scoring(engine, monkeypatch):
    monkeypatch.setattr(ranker, "compute_signals", None)
    assert engine.ranker.precomputed.length == RANKING_LENGTH
    assert engine.has_precomputed_ranking(5, 21, engine.catalog.live_mask)
    assert not engine.has_precomputed_ranking(5, 50, engine.catalog.live_mask)
    assert len(find_similar(engine, 5, 21)) == 21


@pytest.mark.parametrize("limit", [1, RANKING_LENGTH, RANKING_LENGTH + 1, 130, ROW_COUNT])
def test_precomputed_results_equal_scored_results(engine, monkeypatch, limit):
    precomputed_results = run_queries(engine, SAMPLE_ROWS, limit, engine.catalog.live_mask)
    monkeypatch.setattr(ranker, "MIN_PRECOMPUTED_PASS_RATE", 2)
    assert precomputed_results == run_queries(engine, SAMPLE_ROWS, limit, engine.catalog.live_mask)


@pytest.mark.parametrize("pass_rate", [0.9, 0.6, 0.3, 0.02])
def test_filtered_pages_are_full_and_independent_of_limit(engine, pass_rate):
    allowed_mask = np.random.default_rng(0).random(ROW_COUNT) < pass_rate
    allowed_mask[:3] = False
    complete = run_queries(engine, range(3), ROW_COUNT, allowed_mask)
    assert all(
        sorted(hit.row for hit in hits) == np.flatnonzero(allowed_mask).tolist() for hits in complete[:6]
    )
    assert all(hits == sorted(hits, key=lambda hit: (-hit.score, hit.row)) for hits in complete)
    for limit in (5, 31, 125):
        assert run_queries(engine, range(3), limit, allowed_mask) == [hits[:limit] for hits in complete]


def test_writes_enter_and_leave_rankings_with_current_scores(engine):
    seed_row = 3
    top_rows = [hit.row for hit in find_similar(engine, seed_row, 3)]
    deleted, *updated = map(engine.catalog.get_company, top_rows)
    # Remove the third result from every ranking, as if it had been added after the build.
    rankings = engine.ranker.precomputed
    rows = {name: np.where(rows == top_rows[2], top_rows[0], rows) for name, rows in rankings.rows.items()}
    engine = replace_ranker(engine, precomputed=replace(rankings, rows=rows))
    changed = [Company(company.fields | {"employees": 5}, company.relations) for company in updated]
    engine = engine.apply_changes(changed, [deleted.id])

    live_rows = np.flatnonzero(engine.catalog.live_mask)
    other_rows = live_rows[live_rows != seed_row]
    scores = engine.score_candidates(engine.get_stored_subject(seed_row), other_rows)
    best = np.lexsort((other_rows, -scores))[:25]
    hits = find_similar(engine, seed_row, 25)
    assert [(hit.row, hit.score) for hit in hits] == list(zip(other_rows[best], scores[best], strict=True))
    assert set(top_rows[1:]) < {hit.row for hit in hits}


def test_writable_mask_is_not_cached(engine):
    allowed_mask = np.ones(ROW_COUNT, bool)
    (first,) = find_similar(engine, 0, 1, allowed_mask)
    allowed_mask[first.row] = False
    assert find_similar(engine, 0, 1, allowed_mask)[0].row != first.row


def test_stored_neighbors_with_peers_replace_index_search(engine, monkeypatch):
    def score_all_rows(engine):
        rows = np.arange(ROW_COUNT)
        return np.array(
            [engine.score_candidates(engine.get_stored_subject(row), rows) for row in SAMPLE_ROWS]
        )

    index = engine.ranker.search_index
    expected = score_all_rows(replace_ranker(engine, search_index=replace(index, neighbors_with_peers=None)))
    monkeypatch.setattr(VectorIndex, "find_candidates", None)
    assert index.neighbors_with_peers.nnz > ROW_COUNT
    assert score_all_rows(engine) == pytest.approx(expected, rel=1e-4)


def test_filtered_competitor_candidates_include_most_popular(engine, monkeypatch):
    monkeypatch.setattr(candidates, "GRAPH_LIMIT", 20)
    monkeypatch.setattr(candidates, "POPULAR_LIMIT", 10)
    index, allowed_mask = engine.ranker.search_index, np.arange(ROW_COUNT) % 3 == 1
    query, scope = Query(index, index.features, 0, 0), engine.ranker.get_scope(allowed_mask)
    popular_rows = set(np.argsort(-index.features.embedding_norms * allowed_mask, kind="stable")[:10])
    similar_rows, competitor_rows = (
        set(engine.ranker.retrieve_candidates(query, 1.0, scope, [0], head_name)) for head_name in HEAD_NAMES
    )
    assert competitor_rows == similar_rows | popular_rows != similar_rows
    assert allowed_mask[list(competitor_rows)].all()


def test_overlay_features_and_reverse_index_track_any_sequence_of_writes(engine):
    rng, catalog, index, changed = np.random.default_rng(0), engine.catalog, engine.ranker.search_index, {}
    for step in range(25):
        for row in rng.integers(40, size=rng.choice([1, 1, 2, 15])).tolist():
            company = catalog.get_company(row)
            changed[company.id] = Company(
                company.fields | {"employees": step + 1}, company.relations[step % 2 :]
            )
        deleted_ids = [catalog.get_id(row) for row in rng.integers(40, size=3).tolist()]
        changed = {key: company for key, company in changed.items() if key not in deleted_ids}
        live_ranker = engine.apply_changes(list(changed.values()), deleted_ids).ranker
        changed_rows = live_ranker.overlay.changed_rows.tolist()
        assert sorted(map(catalog.get_id, changed_rows)) == sorted(changed)
        assert len(live_ranker.overlay_features.features) == len(changed)

        candidates_by_row = {}
        for row in changed_rows:
            features, feature_index = live_ranker.locate_features(row)
            expected = np.float32(np.log1p(changed[catalog.get_id(row)].fields["employees"]))
            assert features.numeric_features[feature_index, NUMERIC_FEATURE_COLUMNS["employees"]] == expected
            query = Query(index, features, feature_index, row)
            candidates_by_row[row] = set(candidates.retrieve_candidates(query, 1.0, index.unfiltered_mask))
        for base_row in rng.integers(ROW_COUNT, size=20).tolist():
            expected = sorted(row for row in changed_rows if base_row in candidates_by_row[row])
            assert sorted(live_ranker.overlay_features.find_reverse_candidates(base_row)) == expected
