import io
import zipfile
from unittest.mock import Mock

import pytest
from hosting import assert_json, assert_problem, get_result_ids

from peerscope.demo import COMPETITOR, DESCRIPTION, LISTED, PEER, STARTUP, UNRELATED
from peerscope_client.schemas.queries import CompetitorsAnswer, RankAnswer, SimilarAnswer
from peerscope_client.schemas.valuation import ValuationAnswer


def post_similar(api, *seeds, **body):
    return assert_json(api.post("/similar", json={"companies": seeds, **body}))


def post_rank(api, candidates, **body):
    return assert_json(api.post("/rank", json={"company": STARTUP, "candidates": candidates, **body}))


def post_valuation(api, company, **body):
    return assert_json(api.post("/valuation", json={"company": company, **body}))


@pytest.mark.parametrize("company", [STARTUP, {"description": DESCRIPTION}, {"id": STARTUP, "employees": 9}])
def test_every_query_accepts_stored_inline_and_overridden_companies(api, snapshot, company):
    for path, body, model in (
        ("/similar", {"companies": [company]}, SimilarAnswer),
        ("/competitors", {"company": company}, CompetitorsAnswer),
        ("/rank", {"company": company, "candidates": [UNRELATED, COMPETITOR]}, RankAnswer),
        ("/valuation", {"company": company}, ValuationAnswer),
    ):
        response = api.post(path, json=body | {"explain": True})
        parsed = model.model_validate(assert_json(response))
        results = parsed.comparables if path == "/valuation" else parsed.results
        assert parsed.snapshot == response.headers["peerscope-snapshot"] == snapshot.id
        assert results and all(result.reasons is not None for result in results)
        assert path == "/valuation" or results[0].industry == "EV charging"


def test_similar_matches_the_engine(api, engine):
    catalog = engine.catalog
    seed = engine.get_stored_subject(catalog.resolve_row(STARTUP))
    hits = engine.find_similar([seed], limit=20, allowed_mask=catalog.select_rows().allowed_mask)
    body = post_similar(api, STARTUP)
    assert get_result_ids(body) == [catalog.get_id(hit.row) for hit in hits]
    assert [result["score"] for result in body["results"]] == pytest.approx([hit.score for hit in hits])


def test_name_domain_and_id_object_resolve_to_the_stored_company(api):
    website = assert_json(api.get(f"/companies/{STARTUP}"))["website"]
    for reference in ("VOLTWREN Inc.", website, {"id": STARTUP}):
        assert post_similar(api, reference)["results"] == post_similar(api, STARTUP)["results"]


def test_override_applies_to_one_request(api):
    original_ids = get_result_ids(post_similar(api, STARTUP))
    unrelated = assert_json(api.get(f"/companies/{UNRELATED}"))
    body = post_similar(
        api, {"id": STARTUP} | {name: unrelated[name] for name in ("description", "keywords")}
    )
    assert get_result_ids(body) != original_ids and STARTUP not in get_result_ids(body)
    assert body["seeds"][0]["name"] == "Voltwren"
    assert get_result_ids(post_similar(api, STARTUP, k=19)) == original_ids[:19]


def test_results_name_their_matched_seed(api):
    results = post_similar(api, LISTED, {"description": DESCRIPTION})["results"]
    seeds_by_industry = {result["industry"]: result["matched_seed"] for result in results}
    assert seeds_by_industry["Payroll software"] == LISTED
    assert seeds_by_industry["EV charging"] == "companies[1]"


@pytest.mark.parametrize("seeds", [[STARTUP], [STARTUP, LISTED]])
def test_pages_concatenate_to_the_full_ranking(api, seeds):
    full_ranking = post_similar(api, *seeds, k=10_000)
    assert full_ranking["next_cursor"] is None
    results, cursor = [], None
    for k in (7, 1, 50, 10_000):
        page = post_similar(api, *seeds, k=k, cursor=cursor)
        results, cursor = results + page["results"], page["next_cursor"]
    assert (results, cursor) == (full_ranking["results"], None)


def test_cursor_is_rejected_if_truncated_or_from_another_request(api):
    cursor = post_similar(api, STARTUP)["next_cursor"]
    for body in ({"companies": [LISTED], "cursor": cursor}, {"companies": [STARTUP], "cursor": cursor[:-9]}):
        assert_problem(api.post("/similar", json=body), 422, "cursor")


def test_filter_and_exclude_restrict_results(api, market):
    conditions = {"country": ["United States"], "employees": {"min": 50}}
    options = {"k": 10_000, "exclude": ["Paylark"]}
    body = post_similar(api, STARTUP, filter=conditions, **options)
    expected_ids = {
        row["id"]
        for row in market.companies.iter_rows(named=True)
        if row["country"] == "US" and row["status"] != "closed" and (row["employees"] or 0) >= 50
    }
    assert set(get_result_ids(body)) == expected_ids - {STARTUP, LISTED}
    with_unknown = post_similar(api, STARTUP, filter=conditions, include_unknown=True, **options)
    assert len(with_unknown["results"]) - len(body["results"]) == body["excluded_unknown"] > 0
    assert (
        post_similar(api, STARTUP, filter=conditions | {"include_unknown": True}, **options) == with_unknown
    )


def test_min_score_truncates_the_ranking(api):
    scores = [result["score"] for result in post_similar(api, STARTUP)["results"]]
    body = post_similar(api, STARTUP, min_score=(scores[4] + scores[5]) / 2)
    assert (len(body["results"]), body["next_cursor"]) == (5, None)


def test_get_forms_match_post_forms(api):
    query = "country=US&country=GB&employees_min=10&employees.max=5000&k=3&explain=true&sector="
    conditions = {"country": ["US", "GB"], "employees": {"min": 10, "max": 5000}}
    body = {"filter": conditions, "k": 3, "explain": True}
    expected = post_similar(api, STARTUP, LISTED, **body)
    assert assert_json(api.get(f"/similar?company={STARTUP}&company={LISTED}&{query}")) == expected
    expected = assert_json(api.post("/competitors", json={"company": STARTUP, **body}))
    assert assert_json(api.get(f"/competitors?company={STARTUP}&{query}")) == expected
    expected = post_valuation(api, LISTED, currency="EUR")
    assert assert_json(api.get(f"/valuation?company={LISTED}&currency=eur")) == expected


def test_known_competitors_are_marked_and_can_be_omitted(api):
    all_results = assert_json(api.get(f"/competitors?company={STARTUP}"))["results"]
    new_results = assert_json(api.get(f"/competitors?company={STARTUP}&include_known=false"))["results"]
    assert COMPETITOR in [result["id"] for result in all_results if result["known"]]
    assert len(new_results) == 20 and not any(result["known"] for result in new_results)


@pytest.mark.parametrize("by", ["similarity", "competition"])
def test_rank_result_is_independent_of_other_candidates(api, by):
    candidates = [
        UNRELATED,
        {"description": DESCRIPTION},
        "nobody",
        {"id": COMPETITOR, "name": "Renamed"},
        COMPETITOR.upper(),
        {"id": "new", "description": "A bank"},
        {"id": COMPETITOR},
    ]
    results = post_rank(api, candidates, by=by, explain=True)["results"]
    assert sorted(result["index"] for result in results) == [0, 1, 3, 4, 5, 6]
    assert results == sorted(results, key=lambda result: -result["score"])
    for result in results:
        (expected,) = post_rank(api, [candidates[result["index"]]], by=by, explain=True)["results"]
        score = pytest.approx(expected["score"], abs=2e-3)
        assert result == expected | {"index": result["index"], "score": score}


def test_rank_moves_to_a_thread_for_many_names_but_not_for_many_ids(api, market, monkeypatch):
    run_heavy = Mock(wraps=api.context.queues.heavy.run)
    monkeypatch.setattr(api.context.queues.heavy, "run", run_heavy)
    for candidates, expected_call_count in ((market.companies["id"].to_list()[:50], 0), (["nobody"] * 21, 1)):
        body = post_rank(api, candidates)
        assert len(body["results"] + body["unresolved"]) == len(candidates)
        assert run_heavy.call_count == expected_call_count


def test_rank_reports_unresolved_candidates(api):
    body = post_rank(
        api, [UNRELATED, "Voltwern", COMPETITOR, {}, {"name": "Depots", "description": DESCRIPTION}]
    )
    assert {result["index"] for result in body["results"]} == {0, 2, 4}
    assert get_result_ids(body)[-1] == UNRELATED
    assert [candidate["index"] for candidate in body["unresolved"]] == [1, 3]
    assert body["unresolved"][0]["suggestions"][0]["id"] == STARTUP
    (single_result,) = post_rank(api, [UNRELATED])["results"]
    assert single_result["score"] == pytest.approx(body["results"][-1]["score"], abs=1e-6)
    assert post_rank(api, ["Voltwern"])["results"] == []


def test_valuation_applies_exclude_and_peers(api):
    def get_comparable_ids(company, **body):
        return [comparable["id"] for comparable in post_valuation(api, company, **body)["comparables"]]

    first_id = get_comparable_ids(LISTED)[0]
    assert first_id not in get_comparable_ids(LISTED, exclude=[first_id])
    assert set(get_comparable_ids(PEER, peers=["Paylark", COMPETITOR])) == {LISTED, COMPETITOR}


def test_valuation_applies_k_and_filters(api, market):
    def get_comparable_countries(query):
        comparables = assert_json(api.get(f"/valuation?company={LISTED}&{query}"))["comparables"]
        return [market.companies.filter(id=comparable["id"])["country"].item() for comparable in comparables]

    assert set(get_comparable_countries("")) > {"US"}
    assert get_comparable_countries("k=5&country=US") == ["US"] * 5
    assert_problem(api.get(f"/valuation?company={LISTED}&country=NZ"), 422, "filter")


@pytest.mark.parametrize(("currency", "expects_warning"), [("EUR", True), ("usd", False)])
def test_partial_override_in_another_currency_adds_a_warning(api, currency, expects_warning):
    warnings = post_valuation(api, {"id": LISTED, "revenue": 5e8, "currency": currency})["warnings"]
    assert ("unconverted" in str(warnings)) == expects_warning


def test_comps_table_downloads_as_xlsx_and_csv(api):
    url = f"/valuation?company={LISTED}"
    first_name = assert_json(api.get(url))["comparables"][0]["name"]
    workbook, table = api.get(f"{url}&format=xlsx"), api.get(f"{url}&format=csv")
    assert workbook.headers["content-disposition"] == 'attachment; filename="paylark-valuation.xlsx"'
    assert "xl/workbook.xml" in zipfile.ZipFile(io.BytesIO(workbook.content)).namelist()
    assert table.headers["content-type"].startswith("text/csv") and first_name in table.text


def test_misspelled_column_adds_a_warning(api):
    warnings = post_valuation(api, {"description": DESCRIPTION, "revenu": 5e6})["warnings"]
    assert any("revenu." in warning for warning in warnings)


@pytest.mark.parametrize(
    ("path", "body", "status", "field"),
    [
        ("/similar", {"company": STARTUP}, 422, "company"),
        ("/similar", {"companies": []}, 422, "companies"),
        ("/similar", {"companies": [STARTUP] * 51}, 422, "companies"),
        ("/similar", {"companies": [STARTUP], "k": 10_001}, 422, "k"),
        ("/similar", {"companies": [STARTUP, {"descripton": "Chargers"}]}, 422, "companies[1]"),
        ("/similar", {"companies": [{"name": ["x"]}]}, 422, "companies[0].name"),
        ("/similar", {"companies": [{"name": "x", "revenue": "lots"}]}, 422, "companies[0].revenue"),
        ("/similar", {"companies": [STARTUP], "filter": {"contry": ["US"]}}, 422, "filter.contry"),
        (
            "/similar",
            {"companies": [STARTUP], "filter": {"employees": {"low": 1}}},
            422,
            "filter.employees.low",
        ),
        ("/similar", {"companies": [STARTUP], "exclude": [COMPETITOR, "Voltwern"]}, 404, "exclude[1]"),
        ("/similar", {"companies": [STARTUP], "unlike": ["Voltwern"]}, 404, "unlike[0]"),
        ("/competitors", {"company": {"id": "nobody"}}, 404, "company.id"),
        ("/competitors", {"company": "a\0b"}, 422, "body"),
        (
            "/competitors",
            {"company": {"name": "x", "relations": [{"target": "nobody", "type": "competitor"}]}},
            404,
            "company.relations[0].target",
        ),
        ("/rank", {"company": STARTUP, "candidates": [COMPETITOR], "by": "size"}, 422, "by"),
        ("/valuation", {"company": LISTED, "currency": "ZZZ"}, 422, "currency"),
        ("/valuation", {"company": LISTED, "as_of": "soon"}, 422, "as_of"),
        ("/valuation", {"company": LISTED, "peers": ["nobody"]}, 404, "peers[0]"),
    ],
)
def test_body_error_names_its_field(api, path, body, status, field):
    assert_problem(api.post(path, json=body), status, field)


@pytest.mark.parametrize(
    ("url", "status", "field"),
    [
        ("/similar", 422, "company"),
        (f"/similar?company={STARTUP}&k=1&k=2", 422, "k"),
        (f"/similar?company={STARTUP}&employees=3&employees_min=1", 422, "employees"),
        (f"/similar?company={STARTUP}&filter=US", 422, "filter"),
        ("/similar?company=%ff", 422, "query"),
        (f"/competitors?company={STARTUP}&company={COMPETITOR}", 422, "company"),
        (f"/valuation?company={LISTED}&contry=US", 422, "filter.contry"),
        ("/companies?q=a&k=0", 422, "k"),
        ("/companies/Voltwren", 404, "id"),
        ("/nowhere", 404, None),
        ("/rank", 405, None),
    ],
)
def test_url_error_names_its_field(api, url, status, field):
    assert_problem(api.get(url), status, field)
