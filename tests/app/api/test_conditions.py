"""`ETag`, `If-Match`, `If-None-Match` and `Idempotency-Key`."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from hosting import assert_json, assert_problem

from peerscope.demo import COMPETITOR, LISTED, STARTUP
from peerscope_model.data.dataset import Company

RESOURCE_KINDS = ["company", "list"]


def create_resource(api, kind):
    """Return the URL of a company of the snapshot, or of a new list."""
    if kind == "company":
        return f"/companies/{LISTED}"
    return "/lists/" + assert_json(api.post("/lists", json={"name": "First"}), 201)["id"]


@pytest.mark.parametrize("kind", RESOURCE_KINDS)
def test_write_with_a_stale_etag_is_rejected(start_replica, kind):
    api = start_replica()
    url = create_resource(api, kind)
    stale = {"if-match": api.get(url).headers["etag"]}
    assert_json(api.put("/companies/unrelated", json={"name": "Unrelated"}), 201)
    etag = api.put(url, json={"name": "Second"}, headers=stale).raise_for_status().headers["etag"]
    assert api.get(url).headers["etag"] == etag != stale["if-match"]
    assert_problem(api.put(url, json={"name": "Third"}, headers=stale), 412, "If-Match")
    assert_problem(api.delete(url, headers=stale), 412, "If-Match")
    assert_problem(api.put(url, json={"name": "Third"}, headers={"if-none-match": "*"}), 412, "If-None-Match")
    assert assert_json(api.get(url))["name"] == "Second"
    for value in ("*", f"W/{etag}", f'"other", {etag}'):
        assert_json(api.put(url, json={"name": "Second"}, headers={"if-match": value}))
    assert api.delete(url, headers={"if-match": etag}).is_success
    assert_problem(api.delete(url, headers={"if-match": etag}), 404, "id")
    assert not api.put(url, json={"name": "Fourth"}, headers={"if-match": "*"}).is_success


@pytest.mark.parametrize("kind", RESOURCE_KINDS)
def test_one_of_several_concurrent_writers_succeeds(start_replica, kind):
    api = start_replica()
    url = create_resource(api, kind)
    headers = {"if-match": api.get(url).headers["etag"]}
    with ThreadPoolExecutor(6) as executor:
        statuses = list(
            executor.map(
                lambda name: api.put(url, json={"name": name}, headers=headers).status_code, "ABCDEF"
            )
        )
    assert sorted(statuses) == [200] + [412] * 5
    assert assert_json(api.get(url))["name"] == "ABCDEF"[statuses.index(200)]


def test_company_etag_is_the_same_from_put_and_get(start_replica):
    api = start_replica()
    body = {
        "name": "Depot",
        "revenue": "$1.2B",
        "debt": 5,
        "employees": 4.0,
        "keywords": "b|a",
        "tags": [1, {"x": 2.0}],
    }
    response = api.put("/companies/depot", json=body, headers={"if-none-match": "*"})
    assert response.status_code == 201
    assert response.headers["etag"] == api.get("/companies/depot?links=true").headers["etag"]


def test_replica_that_is_behind_the_store_rejects_the_etag_that_it_serves(start_replica):
    api = start_replica(poll_seconds=3600)
    url = f"/companies/{LISTED}"
    api.context.store.put_companies([Company({"id": LISTED, "name": "Written elsewhere"})])
    headers = {"if-match": api.get(url).headers["etag"]}
    assert_problem(api.put(url, json={"name": "Stale"}, headers=headers), 412, "If-Match")
    assert_problem(api.post("/companies/delete", json={"ids": [LISTED]}, headers=headers), 412, "If-Match")


def test_verdict_changes_the_etag_of_its_list(start_replica):
    api = start_replica()
    url = create_resource(api, "list")
    headers = {"if-match": assert_json(api.get(url))["etag"]}
    assert_json(api.put(f"{url}/verdicts/{STARTUP}", json={"verdict": "approved"}, headers=headers))
    assert_problem(api.delete(f"{url}/verdicts/{STARTUP}", headers=headers), 412, "If-Match")


def test_repeated_write_does_not_undo_a_later_one(start_replica):
    api = start_replica()
    list_url = create_resource(api, "list")
    relations = {"relations": [{"source": STARTUP, "target": COMPETITOR, "type": "supplier"}]}
    affiliations = {"affiliations": [{"company": STARTUP, "party": "new-fund"}]}
    writes = [
        ("PUT", "/companies/a", {"name": "A"}),
        ("DELETE", "/companies/a", None),
        ("POST", "/companies", {"companies": [{"id": "a", "name": "B"}]}),
        ("POST", "/companies/delete", {"ids": ["a"]}),
        ("POST", "/relations", relations),
        ("POST", "/relations/delete", relations),
        ("POST", "/affiliations", affiliations),
        ("POST", "/affiliations/delete", affiliations),
        ("POST", "/lists", {"name": "Another"}),
        ("PUT", list_url, {"name": "Second"}),
        ("PUT", f"{list_url}/verdicts/{STARTUP}", {"verdict": "approved"}),
        ("PUT", list_url, {"name": "Third"}),
    ]

    def send_write(index):
        method, url, body = writes[index]
        response = api.request(method, url, json=body, headers={"idempotency-key": f"key-{index}"})
        return response.raise_for_status().json().get("revision")

    def read_stored_state():
        return api.context.store.read_state().revision, api.get("/lists").json()

    revisions = [send_write(index) for index in range(len(writes))]
    expected_state = read_stored_state()
    for index in reversed(range(len(writes))):
        assert send_write(index) == revisions[index]
        assert read_stored_state() == expected_state


def test_idempotency_key_belongs_to_one_successful_request_of_one_workspace(start_replica):
    api = start_replica()
    headers = {"idempotency-key": "key"}
    assert_problem(
        api.post("/lists", json={"name": "A", "seeds": ["nobody"]}, headers=headers), 404, "seeds[0]"
    )
    assert_json(api.post("/lists", json={"name": "A"}, headers=headers), 201)
    assert_problem(api.post("/lists", json={"name": "B"}, headers=headers), 422, "Idempotency-Key")
    _, secret = api.context.store.keys.create_key("other")
    assert_json(
        api.post("/lists", json={"name": "B"}, headers=headers | {"authorization": f"Bearer {secret}"}), 201
    )
    assert_problem(
        api.post("/lists", json={"name": "C"}, headers={"idempotency-key": "k" * 256}), 422, "Idempotency-Key"
    )
