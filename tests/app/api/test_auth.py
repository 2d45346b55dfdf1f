import json
import socket

import pytest
from hosting import assert_json, assert_problem
from servers import wait_until

from peerscope.api import auth
from peerscope.api.app import create_app
from peerscope.demo import COMPETITOR, STARTUP, UNRELATED
from peerscope.store import Store
from peerscope_model.errors import InvalidInputError

SIMILAR_URL = f"/similar?company={STARTUP}"


@pytest.fixture
def create_key(settings):
    """A function that creates an API key and returns the headers that use it."""

    def create_key(scope="read", name="test", **options):
        with Store.open(settings) as store:
            _, secret = store.keys.create_key(name, [scope], **options)
        return {"authorization": f"Bearer {secret}"}

    return create_key


def test_non_loopback_host_requires_a_key_to_start(settings, create_key):
    with pytest.raises(InvalidInputError, match="peerscope keys create"):
        create_app(settings, host="0.0.0.0")
    create_key()
    assert create_app(settings, host="0.0.0.0")


def test_every_operation_enforces_its_declared_scope(start_replica, create_key):
    keys = {scope: create_key(scope) for scope in ("read", "write", "admin")}
    lower_scopes = {"write": "read", "admin": "write"}
    api = start_replica(require_keys=True)
    public_paths = set()
    for path, operations in assert_json(api.get("/openapi.json"))["paths"].items():
        for method, operation in operations.items():
            scope = operation.get("x-scope", "admin")
            if scope == "public":
                public_paths.add(path)
                continue
            for headers in ({}, {"authorization": "Bearer wrong"}):
                response = api.request(method, path, headers=headers)
                assert_problem(response, 401, "Authorization")
                assert response.headers["www-authenticate"] == "Bearer"
            if scope in lower_scopes:
                response = api.request(method, path, headers=keys[lower_scopes[scope]])
                assert_problem(response, 403, "Authorization")
    assert public_paths == {"/healthz", "/readyz", "/metrics"}
    assert all(api.get(path).status_code == 200 for path in (*public_paths, "/", "/docs"))
    assert_json(api.get(SIMILAR_URL, headers=keys["read"]))
    assert_json(api.delete(f"/companies/{UNRELATED}", headers=keys["write"]))


def test_revoked_key_is_rejected_even_for_a_cached_response(start_replica, create_key):
    headers = create_key(name="revoked")
    api = start_replica(require_keys=True)
    assert_json(api.get(SIMILAR_URL, headers=headers))
    api.context.store.keys.revoke_key("revoked")
    wait_until(lambda: api.get(SIMILAR_URL, headers=headers).status_code == 401, "the revocation")


@pytest.mark.parametrize("rate", [20, 10**9], ids=["throttled", "unthrottled"])
def test_running_batch_ends_with_a_401_line_once_its_key_is_revoked(start_replica, create_key, rate):
    headers = create_key(name="revoked", rate=rate)
    api = start_replica()
    items = [{"endpoint": "similar", "body": {"companies": [STARTUP], "k": 30, "explain": True}}] * 50_000
    with api.stream("POST", "/batch", json=items, headers=headers) as response:
        lines = response.iter_lines()
        assert json.loads(next(lines))["status"] == 200
        api.context.store.keys.revoke_key("revoked")
        *answered, last = map(json.loads, lines)
    assert {line["status"] for line in answered} <= {200}
    assert (last["index"], last["status"]) == (len(answered) + 1, 401)


def test_write_is_rejected_if_its_key_is_revoked_while_the_body_arrives(start_replica, create_key):
    headers = create_key("write", name="revoked")
    api = start_replica()

    def send_body():
        yield b'{"name": '
        wait_until(lambda: api.context.queues.quick.arrival_count, "the request's head")
        assert_json(api.get(SIMILAR_URL, headers=headers))
        api.context.store.keys.revoke_key("revoked")
        wait_until(lambda: api.get(SIMILAR_URL, headers=headers).status_code == 401, "the revocation")
        yield b'"Late"}'

    assert_problem(api.put("/companies/late", content=send_body(), headers=headers), 401, "Authorization")
    assert api.context.store.read_company("late") is None


def test_forwarded_request_needs_a_key_on_loopback(start_replica, create_key):
    key_headers = create_key("admin")
    api = start_replica()
    for headers in (
        {"forwarded": "for=192.0.2.1"},
        {"x-forwarded-for": "127.0.0.1"},
        {"x-forwarded-proto": "https"},
        {"x-real-ip": "192.0.2.1"},
        {"via": "1.1 caddy"},
        {"x-forwarded-for": "192.0.2.1", "host": "peers.example", "origin": "https://peers.example"},
    ):
        assert_problem(api.get("/snapshots", headers=headers), 401, "Authorization")
        assert_json(api.get("/snapshots", headers=headers | key_headers))
        assert_json(api.get("/readyz", headers=headers))
    assert_json(api.get("/snapshots"))


@pytest.mark.parametrize(("connection_header", "status"), [(b"close", b"401"), (b"keep-alive", b"200")])
def test_request_in_the_default_form_of_nginx_needs_a_key(api, connection_header, status):
    with socket.create_connection((api.base_url.host, api.base_url.port), timeout=30) as connection:
        connection.sendall(
            b"GET /lists HTTP/1.0\r\nHost: 127.0.0.1\r\nConnection: %b\r\n\r\n" % connection_header
        )
        assert connection.recv(12) == b"HTTP/1.1 " + status


def test_allowed_host_name_needs_a_key_and_other_names_are_rejected(start_replica, create_key):
    key_headers = create_key()
    api = start_replica(allowed_hosts=["peers.example"])
    assert_problem(api.get(SIMILAR_URL, headers={"host": "Peers.example:8000"}), 401, "Authorization")
    assert_json(api.get(SIMILAR_URL, headers={"host": "Peers.example:8000"} | key_headers))
    other_host = {"host": "other.example", "x-forwarded-for": "192.0.2.1"}
    assert_problem(api.get(SIMILAR_URL, headers=other_host | key_headers), 403, "Host")


def test_rate_limit_is_per_key_and_counts_batch_items(start_replica, create_key):
    exhausted_key, other_key = create_key(rate=3), create_key(rate=3)
    api = start_replica()
    item = {"endpoint": "similar", "body": {"companies": [STARTUP]}}
    assert len(api.post("/batch", json=[item] * 3, headers=exhausted_key).content.splitlines()) == 3
    response = api.get(SIMILAR_URL, headers=exhausted_key)
    assert_problem(response, 429)
    assert 0 < int(response.headers["retry-after"]) <= 20
    assert_json(api.get(SIMILAR_URL, headers=other_key))


def test_token_bucket_refills_at_a_constant_rate_up_to_capacity(monkeypatch):
    now = 0.0
    monkeypatch.setattr(auth, "monotonic", lambda: now)
    bucket = auth.TokenBucket(2)
    now = 600.0
    assert [bucket.acquire_token() for _ in range(3)] == [0, 0, 30]
    now += 30
    assert [bucket.acquire_token() for _ in range(2)] == [0, 30]


def test_lists_are_isolated_by_workspace_and_sharing_needs_write_scope(start_replica, create_key):
    reader, writer = create_key(workspace="a"), create_key("write", workspace="a")
    outsider = create_key("admin", workspace="b")
    api = start_replica(require_keys=True)
    body = {"name": "Fleets", "seeds": ["Voltwren"], "filter": {"employees": {"min": 5}}}
    url = "/lists/" + assert_json(api.post("/lists", json=body, headers=reader), 201)["id"]
    verdict_url = f"{url}/verdicts/{COMPETITOR}"
    saved = assert_json(api.put(verdict_url, json={"verdict": "approved"}, headers=reader))
    assert saved["seeds"] == [STARTUP]
    assert saved["verdicts"] == {COMPETITOR: "approved"}
    assert saved["filter"] == body["filter"]
    assert assert_json(api.get("/lists", headers=writer))["results"] == [saved]
    assert assert_json(api.get("/lists", headers=outsider))["results"] == []
    for method in ("GET", "PUT", "DELETE"):
        assert_problem(api.request(method, url, json=body, headers=outsider), 404, "id")

    shared_body = body | {"shared": True, "verdicts": saved["verdicts"]}
    assert_problem(api.put(url, json=shared_body, headers=reader), 403, "Authorization")
    assert_json(api.put(url, json=shared_body, headers=writer))
    assert_problem(api.delete(verdict_url, headers=reader), 403, "Authorization")
    dataset, _ = api.context.store.read_dataset()
    assert dataset.relations.filter(type="similar")["target"].to_list() == [COMPETITOR]
    assert assert_json(api.delete(verdict_url, headers=writer))["verdicts"] == {}
    assert api.delete(url, headers=writer).status_code == 204


@pytest.mark.parametrize(
    ("headers", "field"),
    [
        ({"host": "other.example"}, "Host"),
        ({"host": "localhost.other.example:80"}, "Host"),
        ({"origin": "https://other.example"}, "Origin"),
        ({"origin": "http://127.0.0.1:1"}, "Origin"),
        ({"origin": "null"}, "Origin"),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "script"}, "Origin"),
    ],
)
def test_cross_site_reads_and_writes_are_rejected(api, headers, field):
    for response in (
        api.get(SIMILAR_URL, headers=headers),
        api.post("/companies/delete", content="{}", headers=headers),
    ):
        assert_problem(response, 403, field)
        assert "access-control-allow-origin" not in response.headers


def test_same_origin_navigation_and_configured_origins_are_allowed(start_replica):
    origin = "https://app.example"
    api = start_replica(cors_origins=[origin])
    for headers in (
        {"host": "[::1]:8000"},
        {"origin": str(api.base_url)},
        {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"},
    ):
        assert_json(api.get(SIMILAR_URL, headers=headers))
    for response in (
        api.options("/similar", headers={"origin": origin, "access-control-request-method": "POST"}),
        api.get(SIMILAR_URL, headers={"origin": origin}),
        api.get("/similar", headers={"origin": origin}),
    ):
        assert response.headers["access-control-allow-origin"] == origin
