"""Engine results on the demo dataset, where a company's industry is its ground-truth niche."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from peerscope import demo
from peerscope_model.data.dataset import Company
from peerscope_model.engine import Engine
from peerscope_model.inference import Inference
from peerscope_model.numeric.vectors import normalize_vectors
from peerscope_model.retrieval.vector_index import MIN_GPU_BATCH

ALL_ROWS = range(300)


@pytest.fixture(scope="module")
def industries(market):
    return market.companies["industry"].to_numpy()


@pytest.fixture(scope="module")
def sample_rows(market):
    """Twenty companies with a long description."""
    lengths = market.companies["description"].str.len_chars().fill_null(0).to_numpy()
    return np.random.default_rng(0).choice(np.flatnonzero(lengths > 100), 20, replace=False).tolist()


def find_similar(engine, seeds, limit, **options):
    """`seeds` are rows or subjects."""
    subjects = [engine.get_stored_subject(seed) if isinstance(seed, int) else seed for seed in seeds]
    options.setdefault("allowed_mask", engine.catalog.live_mask)
    return list(engine.find_similar(subjects, limit=limit, **options))


def build_anonymous_company(engine, row):
    """Return a company that has only the description of `row`, without its name."""
    fields = engine.catalog.get_fields(row)
    return Company({"description": fields["description"].replace(fields["name"], "The firm")})


def test_top_results_share_industry_and_score_high(engine, industries, sample_rows):
    results = [(row, hit) for row in sample_rows for hit in find_similar(engine, [row], 2)]
    assert np.mean([industries[row] == industries[hit.row] for row, hit in results]) > 0.9
    assert np.median([hit.score for _, hit in results]) > 0.7
    assert np.median([find_similar(engine, [row], 150)[-1].score for row in sample_rows]) < 0.05


def test_description_only_query_finds_same_industry(engine, industries, sample_rows):
    subjects = engine.encode_subjects([build_anonymous_company(engine, row) for row in sample_rows])
    top_hits = [
        next(hit for hit in find_similar(engine, [subject], 2) if hit.row != row)
        for row, subject in zip(sample_rows, subjects, strict=True)
    ]
    assert np.mean(industries[[hit.row for hit in top_hits]] == industries[sample_rows]) > 0.85
    assert np.median([hit.score for hit in top_hits]) > 0.5


def test_reencoded_company_matches_stored_embedding(engine, sample_rows):
    stored_vectors = engine.ranker.search_index.features.graph_vectors
    for subject in engine.encode_subjects(
        [Company({"id": engine.catalog.get_id(row)}) for row in sample_rows]
    ):
        vector = normalize_vectors(subject.features.graph_vectors[subject.feature_index])
        assert vector @ normalize_vectors(stored_vectors[subject.row]) > 0.98


def test_new_company_scores_are_independent_of_batch(engine, sample_rows):
    companies = [build_anonymous_company(engine, row) for row in sample_rows[:MIN_GPU_BATCH]]
    batched, (single,) = engine.encode_subjects(companies)[3], engine.encode_subjects(companies[3:4])
    expected = engine.score_candidates(single, ALL_ROWS)
    assert engine.score_candidates(batched, ALL_ROWS) == pytest.approx(expected, abs=2e-3)


def test_supplied_relations_raise_scores_in_their_industry(engine, industries):
    rows = np.flatnonzero(industries == industries[engine.catalog.find_row(demo.LISTED)]).tolist()
    relations = [
        {"source": None, "target": engine.catalog.get_id(row), "type": "competitor"} for row in rows[:2]
    ]
    fields = {"description": "A company that serves its customers."}
    unlinked, linked = engine.encode_subjects([Company(fields), Company(fields, relations)])
    other_rows = rows[2:]
    unlinked_mean = engine.score_candidates(unlinked, other_rows).mean()
    assert engine.score_candidates(linked, other_rows).mean() > 2 * unlinked_mean


def test_order_is_independent_of_limit_and_scores_match_score_candidates(engine, sample_rows):
    for row in sample_rows[:5]:
        all_hits = find_similar(engine, [row], 10_000)
        assert row not in [hit.row for hit in all_hits]
        sort_keys = [(-hit.score, hit.row) for hit in all_hits]
        assert sort_keys == sorted(sort_keys)
        for limit in (1, 20, 121):
            assert find_similar(engine, [row], limit) == all_hits[:limit]
        scores = engine.score_candidates(engine.get_stored_subject(row), [hit.row for hit in all_hits[:7]])
        assert scores.tolist() == [hit.score for hit in all_hits[:7]]


def test_results_cover_every_seed(engine, industries):
    seed_industries = [industry for industry, _ in Counter(industries.tolist()).most_common(3)]
    seeds = [int(np.flatnonzero(industries == industry)[0]) for industry in seed_industries]
    hits = find_similar(engine, seeds, 9)
    hit_counts = Counter(hit.seed_index for hit in hits)
    assert min(hit_counts[seed_index] for seed_index in range(3)) >= 2
    assert np.mean([industries[hit.row] == seed_industries[hit.seed_index] for hit in hits]) > 0.85


def test_negative_seed_demotes_its_industry(engine, industries, sample_rows):
    seed_row = sample_rows[0]
    before = find_similar(engine, [seed_row], 40)
    counts = Counter(industries[hit.row] for hit in before if industries[hit.row] != industries[seed_row])
    negative_row = next(hit.row for hit in before if counts[industries[hit.row]] > 1)
    after = find_similar(engine, [seed_row], 40, negative_seeds=[engine.get_stored_subject(negative_row)])

    def count_negative_industry(hits):
        return sum(industries[hit.row] == industries[negative_row] for hit in hits if hit.row != negative_row)

    assert count_negative_industry(after) < count_negative_industry(before)
    assert industries[after[0].row] == industries[seed_row]


def test_min_score_returns_exactly_the_hits_at_or_above_it(engine, sample_rows):
    expected = [hit for hit in find_similar(engine, sample_rows[:1], 10_000) if hit.score >= 0.3]
    assert find_similar(engine, sample_rows[:1], 10_000, min_score=0.3) == expected != []


@pytest.mark.parametrize("allowed_count", [0, 3, 40])
def test_filtered_query_fills_limit_when_enough_rows_pass(engine, allowed_count):
    allowed_rows = np.random.default_rng(1).choice(np.arange(1, 300), allowed_count, replace=False)
    allowed_mask = np.isin(ALL_ROWS, allowed_rows)
    hits = find_similar(engine, [0], 10, allowed_mask=allowed_mask)
    assert len(hits) == min(allowed_count, 10) and all(allowed_mask[hit.row] for hit in hits)


def test_known_competitors_come_first_or_are_omitted(engine):
    subject, mask = engine.get_stored_subject(engine.catalog.find_row(demo.LISTED)), engine.catalog.live_mask
    hits = list(engine.find_competitors(subject, limit=30, allowed_mask=mask))
    known = [hit for hit in hits if hit.is_known]
    assert known and hits[: len(known)] == known
    predicted = engine.find_competitors(
        subject, limit=30 - len(known), allowed_mask=mask, include_known=False
    )
    assert list(predicted) == hits[len(known) :]


def test_insufficient_data_produces_warning(engine, sample_rows):
    fields = [{"name": "Qzx"}, {"description": "Apps."}, {"description": "zorp blat " * 9}]
    no_text, short_text, unknown_words = engine.encode_subjects(list(map(Company, fields)))
    assert "Too little data" in engine.build_warnings(no_text)[0]
    assert "few words" in engine.build_warnings(short_text)[0]
    assert "weak matches" in engine.build_warnings(unknown_words)[0]
    assert engine.build_warnings(engine.get_stored_subject(sample_rows[0])) == []


def test_every_reason_matches_the_data(engine, market, sample_rows):
    catalog, kind_counts = engine.catalog, Counter()
    linked_names = {
        frozenset(catalog.get_name(catalog.find_row(company_id)) for company_id in pair)
        for pair in market.relations.select("source", "target").rows()
    }
    pairs = [(row, hit.row) for row in sample_rows for hit in find_similar(engine, [row], 6)]
    for query_row, result_row in pairs:
        explain_result = engine.create_explainer(engine.get_stored_subject(query_row))
        for reason in explain_result(engine.get_stored_subject(result_row)):
            kind, items = reason["kind"], reason["items"]
            kind_counts[kind] += 1
            for company in map(catalog.get_company, (query_row, result_row)):
                fields = company.fields
                if kind in ("terms", "keywords"):
                    text = f"{fields.get('description')} {fields.get('keywords')}".lower()
                    assert all(item.lower() in text for item in items)
                elif kind in ("people", "investors"):
                    party_ids = (affiliation["party"] for affiliation in company.affiliations)
                    assert set(items) <= set(map(catalog.get_party_name, party_ids))
                elif reason["text"].startswith("Both compete"):
                    assert all(frozenset([item, fields["name"]]) in linked_names for item in items)
                elif kind in ("link", "path"):
                    assert all(frozenset(pair) in linked_names for pair in pairwise(items))
    assert all(kind_counts[kind] for kind in ("terms", "keywords", "investors", "link", "path"))


def test_rarest_shared_investor_is_listed_first(engine, market):
    counts = market.affiliations.filter(kind="investor").unique(["company", "party"])["party"].value_counts()
    counts = counts.filter(~counts["party"].is_in(list(engine.ranker.search_index.common_values.party_ids)))
    common, rare = counts.sort("count", "party")["party"].gather([-1, 0])
    affiliations = [{"party": party, "kind": "investor"} for party in (common, rare)]
    query, result = engine.encode_subjects([Company({"name": name}, [], affiliations) for name in "AB"])
    (reason,) = (reason for reason in engine.create_explainer(query)(result) if reason["kind"] == "investors")
    assert reason["items"] == [engine.catalog.get_party_name(party) for party in (rare, common)]


def test_bulk_write_searches_in_worker_with_same_neighbors(snapshot, sample_rows):
    def get_neighbor_rows(subject):
        return set(subject.features.neighbors[[subject.feature_index]].indices)

    tasks, run_task = [], Inference(snapshot, "cpu").run_task
    engine = Engine.from_snapshot(snapshot, lambda task, items: tasks.append(task) or run_task(task, items))
    companies = [
        Company(build_anonymous_company(engine, row).fields | {"id": f"new-{row}"})
        for row in sample_rows[:MIN_GPU_BATCH]
    ]
    subjects = engine.encode_subjects(companies)
    assert "nearest" not in tasks
    engine = engine.apply_changes(companies, [])
    assert "nearest" in tasks
    for company, subject in zip(companies, subjects, strict=True):
        written = engine.get_stored_subject(engine.catalog.find_row(company.id))
        assert get_neighbor_rows(subject) == get_neighbor_rows(written) != set()
