"""Reasons name only what is distinctive, in any script."""

import pytest

from peerscope_model.data.dataset import Company
from peerscope_model.ranking.paths import PathFinder, StoredLinkLookup
from peerscope_model.ranking.shared_terms import _extend_unspaced_term
from peerscope_model.retrieval import common_values
from peerscope_model.retrieval.common_values import compute_frequency_limit


def explain_pair(engine, fields, affiliations=()):
    companies = [Company(fields | {"name": name}, [], list(affiliations)) for name in "AB"]
    query, result = engine.encode_subjects(companies)
    return {reason["kind"]: reason["items"] for reason in engine.create_explainer(query)(result)}


@pytest.mark.parametrize(("company_count", "expected"), [(4, 3), (20, 5), (500, 25), (100_000, 2000)])
def test_frequency_limit_allows_a_niche_but_not_a_majority(company_count, expected):
    assert compute_frequency_limit(company_count, common_values.MAX_PARTY_RATIO) == expected


def test_common_party_is_not_a_reason(engine, market):
    counts = market.affiliations.filter(kind="investor").unique(["company", "party"])["party"].value_counts()
    common, rare = counts.sort("count", "party")["party"].gather([-1, 0])
    affiliations = [{"party": party, "kind": "investor"} for party in (common, rare)]
    assert counts["count"].max() > common_values.SMALL_DATASET_LIMIT
    assert explain_pair(engine, {}, affiliations)["investors"] == [engine.catalog.get_party_name(rare)]


def test_common_term_is_not_a_reason(engine):
    words = engine.ranker.search_index.encoder.tfidf.table.sort("companies", "term")
    words = words.filter(words["term"].str.contains("^[a-z]{6,}$"), words["companies"] > 2)
    rare, common = words["term"].gather([0, -1])
    assert "terms" not in explain_pair(engine, {"description": common})
    assert explain_pair(engine, {"description": f"{common}, {rare}"})["terms"] == [rare]


def test_majority_label_is_not_a_reason(engine, monkeypatch):
    assert explain_pair(engine, {"country": "GB"})["country"] == ["United Kingdom"]
    monkeypatch.setattr(common_values, "MAX_LABEL_RATIO", 0.001)
    assert "country" not in explain_pair(engine, {"country": "GB"})


def test_path_avoids_companies_with_many_links(engine):
    catalog, features = engine.catalog, engine.ranker.search_index.features
    lookups = [StoredLinkLookup(catalog, features, row) for row in range(len(features))]

    def find_max_degree(*max_degree):
        finders = (PathFinder(catalog, features, source, *max_degree) for source in lookups[:20])
        paths = [*finder.find_connection(target).paths for finder in finders for target in lookups]
        return max(catalog.get_degree(row) for rows, _ in paths for row in rows)

    assert find_max_degree(4) <= 4 < find_max_degree()


def test_unspaced_term_extends_to_the_shared_word():
    assert (
        _extend_unspaced_term("陽光", " 当社は太陽光発電所を運営 ", " 家の太陽光発電を支援 ") == "太陽光発電"
    )
