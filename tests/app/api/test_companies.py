import json

import pytest
from hosting import assert_json, assert_problem, get_result_ids
from servers import wait_until

from peerscope.demo import COMPETITOR, DESCRIPTION, LISTED, STARTUP, UNRELATED

NEW_COMPANY = {
    "name": "Depotspark",
    "description": DESCRIPTION,
    "industry": "EV charging",
    "country": "Germany",
}


def get_similar(api, company=STARTUP, **parameters):
    return assert_json(api.get("/similar", params={"company": company, **parameters}))


def get_similar_ids(api, company=STARTUP, **parameters):
    return get_result_ids(get_similar(api, company, **parameters))


def get_known_competitor_ids(api, company):
    results = assert_json(api.get("/competitors", params={"company": company, "k": 10_000}))["results"]
    return {result["id"] for result in results if result["known"]}


def test_write_is_visible_immediately_on_other_replicas_and_after_restart(start_replica):
    api, other_api = start_replica(), start_replica()
    assert "eu/7" not in get_similar_ids(api) + get_similar_ids(other_api)
    startup = assert_json(api.get(f"/companies/{STARTUP}"))
    body = NEW_COMPANY | {name: startup[name] for name in ("description", "keywords")} | {"crm stage": "met"}
    stored = assert_json(api.put("/companies/eu%2F7", json=body), 201)
    assert (stored["id"], stored["country"], stored["crm stage"]) == ("eu/7", "DE", "met")
    assert assert_json(api.get("/companies/eu/7")) == stored
    similar = get_similar(api)
    assert "eu/7" in get_result_ids(similar) and not similar["warnings"]
    assert get_result_ids(assert_json(api.get("/companies?q=depotsp"))) == ["eu/7"]
    wait_until(lambda: get_similar_ids(other_api) == get_result_ids(similar), "the other replica")
    assert get_similar_ids(start_replica(), "Depotspark") == get_similar_ids(api, "eu/7")


def test_put_round_trips_a_get_response_and_replaces_all_columns(start_replica):
    api, url = start_replica(), f"/companies/{LISTED}"
    before = assert_json(api.get(f"{url}?links=true"))
    assert_json(api.put(url, json=before))
    after = assert_json(api.get(f"{url}?links=true"))
    for table in ("relations", "affiliations"):
        links_before, links_after = (
            {json.dumps(link, sort_keys=True) for link in company.pop(table)} for company in (before, after)
        )
        assert links_before and links_after == links_before
    assert after == before

    assert_json(api.put(url, json={"name": "Paylark", "equity_value": 5, "as_of": "2026"}))
    replaced = assert_json(api.get(f"{url}?links=true"))
    assert replaced["description"] is None and replaced["relations"]
    assert assert_json(api.get(f"{url}/history"))["results"][0]["equity_value"] == before["equity_value"]


def test_deleted_company_appears_in_no_response_even_if_cached(start_replica, redis_url):
    api, other_api = start_replica(redis_url=redis_url), start_replica(redis_url=redis_url)
    list_body = {"name": "a", "seeds": [STARTUP], "verdicts": {COMPETITOR: "approved"}}
    list_id = assert_json(api.post("/lists", json=list_body), 201)["id"]
    urls = [
        f"/similar?company={STARTUP}&explain=true",
        f"/competitors?company={STARTUP}&explain=true",
        f"/valuation?company={LISTED}&peers={UNRELATED}&peers=Ampervale",
        f"/companies/{STARTUP}?links=true",
        f"/companies/{STARTUP}/graph?depth=2",
        "/companies?q=amperv",
        f"/lists/{list_id}",
    ]

    def find_mentions(client):
        responses = map(client.get, urls)
        return [COMPETITOR in response.text.lower() for response in responses if response.status_code != 404]

    assert find_mentions(api) == find_mentions(other_api) == [True] * len(urls)
    assert_json(api.delete(f"/companies/{COMPETITOR}"))
    assert find_mentions(api) == [False] * (len(urls) - 1)
    wait_until(lambda: not any(find_mentions(other_api)), "the other replica")
    assert_problem(api.get(f"/companies/{COMPETITOR}"), 404, "id")
    assert_problem(api.delete(f"/companies/{COMPETITOR}"), 404, "id")


def test_relations_and_affiliations_are_written_and_deleted(start_replica):
    api = start_replica()
    endpoints = {"source": UNRELATED, "target": STARTUP}
    assert_json(api.post("/relations", json={"relations": [endpoints | {"type": "competitor"}]}))
    assert UNRELATED in get_known_competitor_ids(api, STARTUP)
    assert_json(api.post("/relations/delete", json={"relations": [endpoints]}))
    assert UNRELATED not in get_known_competitor_ids(api, STARTUP)

    body = {"affiliations": [{"company": UNRELATED, "party": "Ada Quill", "kind": "person"}]}
    assert_json(api.post("/affiliations", json=body))
    assert "Ada Quill" in api.get(f"/companies/{UNRELATED}/graph").text
    assert_json(api.post("/affiliations/delete", json=body))
    assert "Ada Quill" not in api.get(f"/companies/{UNRELATED}/graph").text


@pytest.mark.parametrize(
    ("invalid_company", "status", "field"),
    [
        ({"id": "b"}, 422, "companies[1].name"),
        ({"name": "B"}, 422, "companies[1].id"),
        ({"id": "a", "name": "B"}, 422, "companies[1].id"),
        ({"id": "b", "name": "B", "currency": "ZZZ"}, 422, "companies[1].currency"),
        ({"id": "b", "name": "B", "relations": [{"target": "nobody", "type": "x"}]}, 404, "relations"),
    ],
)
def test_bulk_write_is_atomic(api, invalid_company, status, field):
    body = {"companies": [{"id": "a", **NEW_COMPANY}, invalid_company]}
    assert_problem(api.post("/companies", json=body), status, field)
    assert not api.context.store.read_company_ids(["a", "b"])


def test_name_shared_by_two_companies_is_ambiguous(start_replica):
    api = start_replica()
    companies = [{"id": name, "name": "Bolt", "website": f"{name}.example"} for name in ("taxis", "checkout")]
    assert assert_json(api.post("/companies", json={"companies": companies}))["count"] == 2
    problem = assert_problem(api.get("/competitors?company=Bolt"), 409, "company")
    assert {match["id"] for match in problem["matches"]} == {"taxis", "checkout"}
    assert_json(api.post("/companies/delete", json={"ids": ["taxis"]}))
    assert assert_json(api.get("/competitors?company=Bolt"))["company"]["id"] == "checkout"


def test_cursor_keeps_its_position_across_writes(start_replica):
    api = start_replica()
    first_page, second_page_ids = get_similar(api, k=5), get_similar_ids(api, k=10)[5:]
    cursor, first_page_ids = first_page["next_cursor"], get_result_ids(first_page)
    assert_json(api.delete(f"/companies/{first_page_ids[0]}"))
    assert get_similar_ids(api, k=5, cursor=cursor) == second_page_ids
    assert_json(api.delete(f"/companies/{first_page_ids[-1]}"))
    assert_problem(api.get("/similar", params={"company": STARTUP, "cursor": cursor}), 410, "cursor")


def test_id_may_end_with_a_route_suffix(start_replica):
    api = start_replica()
    stored = assert_json(api.put("/companies/org%2Fgraph", json=NEW_COMPANY), 201)
    assert assert_json(api.get("/companies/org%2Fgraph")) == stored
    assert assert_json(api.get("/companies/org%2Fgraph/graph"))["nodes"][0]["id"] == "org/graph"
