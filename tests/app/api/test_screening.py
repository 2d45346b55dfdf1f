"""`/screen`, `/match` and `/segments`, and `terms` and `fields` in the ranking endpoints."""

import json
import re
from statistics import median

import pytest

from peerscope import demo
from peerscope_client.schemas.matching import MatchAnswer
from peerscope_client.schemas.screening import ScreenAnswer
from peerscope_client.schemas.segments import SegmentsAnswer
from peerscope_model.catalog import is_closed
from peerscope_model.data.records import iter_company_fields


@pytest.fixture(scope="module")
def companies(market):
    return {fields["id"]: fields for fields in iter_company_fields(market.companies)}


def post_query(client, endpoint, **body):
    response = client.post(f"/{endpoint}", json=body)
    assert response.status_code == 200, response.text
    return json.loads(response.content, object_pairs_hook=reject_duplicate_keys)


def reject_duplicate_keys(pairs):
    assert len(dict(pairs)) == len(pairs), pairs
    return dict(pairs)


def has_word(fields, word):
    text = " ".join([fields["name"], fields.get("description", ""), *fields.get("keywords", ())])
    return re.search(rf"\b{word}\b", text, re.IGNORECASE) is not None


def list_ids(answer):
    return [result["id"] for result in answer["results"]]


def test_screen_counts_filters_and_sorts_like_a_scan(api, companies):
    matching = [
        fields
        for fields in companies.values()
        if has_word(fields, "for") and not has_word(fields, "payroll") and not is_closed(fields.get("status"))
    ]
    expected = [fields for fields in matching if fields.get("employees", 0) >= 20]
    expected.sort(key=lambda fields: (-fields["employees"], fields["id"]))
    body = {"terms": {"all": ["for"], "none": ["payroll"]}, "filter": {"employees": {"min": 20}}}
    ids, cursor = [], None
    while cursor or not ids:
        answer = post_query(api, "screen", **body, sort="-employees", k=40, cursor=cursor)
        ScreenAnswer.model_validate(answer)
        assert answer["total"] == len(expected) > 40
        assert answer["excluded_unknown"] == sum("employees" not in fields for fields in matching)
        ids, cursor = ids + list_ids(answer), answer["next_cursor"]
    assert ids == [fields["id"] for fields in expected]


def test_screen_sorts_amounts_in_one_currency_with_unknown_values_last(api):
    for sort in ("revenue", "-revenue"):
        results = post_query(api, "screen", sort=sort, currency="eur", k=1_000)["results"]
        revenues = [result["revenue"] for result in results]
        known = sorted((revenue for revenue in revenues if revenue is not None), reverse=sort[0] == "-")
        assert revenues == known + [None] * (len(revenues) - len(known))
        assert 0 < len(known) < len(revenues)
        assert {result["currency"] for result in results} == {"EUR"}


def test_screen_explains_terms_and_filters(api):
    body = {"terms": {"any": ["payroll"]}, "filter": {"id": [demo.LISTED], "revenue": {"min": 1}}}
    (result,) = post_query(api, "screen", **body, explain=True)["results"]
    assert [reason["items"] for reason in result["reasons"]] == [["payroll"], ["id"], ["revenue"]]


@pytest.mark.parametrize(
    ("body", "expected_field"),
    [
        ({"sort": "-revenu"}, "sort"),
        ({"fields": ["name", "margin"]}, "fields[1]"),
        ({"terms": {"any": ["?"]}}, "terms.any[0]"),
        ({"terms": {"all": ["word"] * 101}}, "terms.all"),
        ({"cursor": "abc"}, "cursor"),
        ({"currency": "ZZZ"}, "currency"),
    ],
)
def test_invalid_screen_names_the_field(api, body, expected_field):
    response = api.post("/screen", json=body)
    assert (response.status_code, response.json()["field"]) == (422, expected_field)


def test_writes_appear_at_once_and_do_not_shift_pages(start_replica):
    api = start_replica()
    first_ids = list_ids(post_query(api, "screen", sort="name", k=10))
    cursor = post_query(api, "screen", sort="name", k=5)["next_cursor"]
    assert api.post("/screen", json={"sort": "-name", "cursor": cursor}).status_code == 422
    fields = {"name": "0 Quillhaven", "description": "冷链物流", "score": 7, 'a"b': "quoted"}
    api.put("/companies/written", json=fields).raise_for_status()
    api.delete(f"/companies/{first_ids[4]}").raise_for_status()
    assert list_ids(post_query(api, "screen", sort="name", k=5, cursor=cursor)) == first_ids[5:]

    (result,) = post_query(api, "screen", terms={"all": ["物流"]}, fields=['a"b'], sort="score")["results"]
    assert (result["id"], result["attributes.score"], result['a"b']) == ("written", 7, "quoted")
    matches = post_query(api, "match", rows=["0 Quillhaven Ltd", first_ids[4]])
    assert list_ids(matches) == ["written", None]


@pytest.mark.parametrize("endpoint", ["similar", "competitors"])
def test_terms_restrict_a_ranking_and_fields_extend_it(api, companies, endpoint):
    subject = {"companies": [demo.STARTUP]} if endpoint == "similar" else {"company": demo.STARTUP}
    options = {"terms": {"all": ["payroll"]}, "fields": ["Revenue", "description", "name"], "explain": True}
    results = post_query(api, endpoint, **subject, **options, k=3)["results"]
    assert len(results) == 3
    for result in results:
        fields = companies[result["id"]]
        assert has_word(fields, "payroll")
        assert (result["revenue"], result["description"]) == (
            fields.get("revenue"),
            fields.get("description"),
        )
        assert result["currency"] == fields.get("currency", "USD")
        assert result["reasons"][-1]["items"] == ["payroll"]


def test_rank_returns_fields_of_stored_and_inline_candidates(api, companies):
    inline = {"description": demo.DESCRIPTION * 3, "revenue": 3.6725e6, "currency": "AED", "owner": "Ann"}
    options = {"fields": ["revenue", "owner", "description"], "currency": "USD"}
    answer = post_query(api, "rank", company=demo.STARTUP, candidates=[demo.LISTED, inline], **options)
    stored_result, inline_result = sorted(answer["results"], key=lambda result: result["index"])
    assert (stored_result["revenue"], stored_result["owner"]) == (companies[demo.LISTED]["revenue"], None)
    assert (inline_result["revenue"], inline_result["owner"]) == (1e6, "Ann")
    assert inline_result["description"] == inline["description"]


def test_match_answers_each_row_in_order_with_reasons(api):
    rows = [
        {"name": "PAYLARK INC. Common Stock"},
        {"name": "No Such Firm"},
        {},
        {"website": "paylark.example"},
    ]
    answer = post_query(api, "match", rows=rows, explain=True, fields=["revenue"])
    MatchAnswer.model_validate(answer)
    assert (list_ids(answer), answer["matched"]) == ([demo.LISTED, None, None, demo.LISTED], 2)
    first, second, *_ = answer["results"]
    assert first["confidence"] == first["candidates"][0]["confidence"] > 0.95
    assert first["candidates"][0]["revenue"] > 0
    assert first["reasons"][0]["items"] == ["same_name"]
    assert (second["confidence"], second["reasons"][0]["kind"]) == (0, "unmatched")
    for options in ({"min_confidence": 1}, {"exclude": [demo.LISTED]}, {"filter": {"id": [demo.PEER]}}):
        assert list_ids(post_query(api, "match", rows=rows[:1], **options)) == [None]


def test_match_finds_closed_companies_and_limits_rows(api, companies):
    closed = next(fields for fields in companies.values() if is_closed(fields.get("status")))
    assert list_ids(post_query(api, "match", rows=[closed["name"]])) == [closed["id"]]
    response = api.post("/match", json={"rows": ["a"] * 10_001})
    assert (response.status_code, response.json()["field"]) == (422, "rows")


def test_segments_partition_the_similar_companies_with_their_figures(api, companies):
    body = {"companies": [demo.LISTED, demo.BANK], "k": 60}
    answer = post_query(api, "segments", **body, segment_count=4, explain=True)
    SegmentsAnswer.model_validate(answer)
    segments = answer["segments"]
    assert len({segment["label"] for segment in segments}) == 4
    assert sorted([*segment["companies"] for segment in segments]) == sorted(
        list_ids(post_query(api, "similar", **body))
    )
    assert sorted([*segment["seeds"] for segment in segments]) == [0, 1]
    for segment in segments:
        members = [companies[company_id] for company_id in segment["companies"]]
        assert segment["size"] == len(members)
        assert segment["terms"]
        assert segment["reasons"]
        assert {leader["id"] for leader in segment["leaders"]} <= set(segment["companies"])
        assert segment["totals"]["employees"]["total"] == sum(
            fields.get("employees", 0) for fields in members
        )
        if growths := [fields["revenue_growth"] for fields in members if "revenue_growth" in fields]:
            assert segment["growth"]["median"] == pytest.approx(median(growths), abs=1e-4)


def test_segment_of_banks_has_equity_multiples_only(api, companies):
    body = {"filter": {"industry": [companies[demo.BANK]["industry"]]}, "segment_count": 1}
    (segment,) = post_query(api, "segments", companies=[demo.BANK], **body)["segments"]
    members = [companies[company_id] for company_id in segment["companies"]]
    ratios = [
        fields["equity_value"] / fields["book_value"]
        for fields in members
        if "equity_value" in fields and fields.get("book_value", 0) > 0
    ]
    assert segment["multiples"].keys() <= {"pe", "pb"}
    assert segment["multiples"]["pb"]["median"] == pytest.approx(median(ratios), abs=1e-4)


def test_segments_of_an_empty_market(api):
    assert post_query(api, "segments", companies=[demo.BANK], terms={"all": ["xyzzy"]})["segments"] == []
