"""Snapshot swaps, and serving while the snapshot, the worker or a queue is unavailable."""

import json
import secrets
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import polars as pl
import pytest
from hosting import assert_json, assert_problem, copy_snapshot, get_result_ids, host_app, open_api_client
from servers import find_free_port, wait_until

from peerscope.demo import COMPETITOR, DESCRIPTION, LISTED, STARTUP
from peerscope.store import Store
from peerscope.worker.server import create_worker_app
from peerscope_model.data.dataset import Dataset
from peerscope_model.errors import UnavailableError

SIMILAR_URL = f"/similar?company={STARTUP}"
INLINE_REQUEST = {"companies": [{"description": DESCRIPTION}]}


@pytest.fixture
def next_snapshot_directory(settings, snapshot):
    """A second, unpublished snapshot of the same data."""
    with Store.open(settings) as store:
        revision = store.read_state().revision
    directory = copy_snapshot(snapshot.directory, settings, secrets.token_hex(4), revision)
    yield directory
    shutil.rmtree(directory)


def read_status(api):
    return assert_json(api.get("/readyz"))["status"]


def test_swap_fails_no_request_and_replays_later_writes(start_replica, snapshot, next_snapshot_directory):
    api = start_replica()
    snapshot_ids, stop_event = set(), threading.Event()
    cursor = assert_json(api.get(SIMILAR_URL))["next_cursor"]
    assert_json(api.delete(f"/companies/{COMPETITOR}"))

    def query_until_stopped():
        while not stop_event.is_set():
            body = assert_json(api.get(SIMILAR_URL))
            assert COMPETITOR not in get_result_ids(body)
            snapshot_ids.add(body["snapshot"])

    with ThreadPoolExecutor(2) as pool:
        futures = [pool.submit(query_until_stopped) for _ in range(2)]
        try:
            wait_until(lambda: snapshot_ids or any(future.done() for future in futures), "a response")
            api.context.store.publish_snapshot(next_snapshot_directory.name)
            wait_until(lambda: len(snapshot_ids) == 2 or any(future.done() for future in futures), "the swap")
        finally:
            stop_event.set()
    for future in futures:
        future.result()
    assert snapshot_ids == {snapshot.id, next_snapshot_directory.name}
    assert_problem(api.get("/similar", params={"company": STARTUP, "cursor": cursor}), 410, "cursor")


def test_running_and_new_replicas_skip_a_damaged_snapshot(start_replica, snapshot, next_snapshot_directory):
    running_api = start_replica()
    max(next_snapshot_directory.glob("*.npy")).write_bytes(b"damaged")
    running_api.context.store.publish_snapshot(next_snapshot_directory.name)
    wait_until(lambda: read_status(running_api) == "degraded", "the fault")
    for api in (running_api, start_replica()):
        assert "damaged" in assert_json(api.get("/readyz"))["warnings"][0]
        assert assert_json(api.get(SIMILAR_URL))["snapshot"] == snapshot.id
    running_api.context.store.publish_snapshot(snapshot.id)
    wait_until(lambda: read_status(running_api) == "ready", "the rollback")


def test_outdated_snapshot_is_not_ready_until_it_is_replaced(base_settings, market, snapshot, tmp_path):
    settings = base_settings.model_copy(update={"home": tmp_path})
    with Store.open(settings) as store:
        revision = store.import_source(market, "demo").revision
        manifest_path = copy_snapshot(snapshot.directory, settings, "outdated", revision) / "manifest.json"
        manifest_path.write_text(json.dumps(json.loads(manifest_path.read_text()) | {"format": 1}))
        store.publish_snapshot("outdated")
    with open_api_client(settings) as api:
        assert_json(api.get("/healthz"))
        for url in ("/readyz", SIMILAR_URL):
            problem = assert_problem(api.get(url), 503)
            assert "format 1" in problem["detail"] and "peerscope serve" in problem["remedy"]
        copy_snapshot(snapshot.directory, settings, snapshot.id, revision)
        api.context.store.publish_snapshot(snapshot.id)
        wait_until(lambda: api.get(SIMILAR_URL).status_code == 200, "the new snapshot")


def test_before_first_build_writes_succeed_and_queries_report_the_remedy(base_settings, tmp_path):
    with open_api_client(base_settings.model_copy(update={"home": tmp_path})) as api:
        assert_json(api.get("/healthz"))
        assert assert_json(api.put("/companies/a", json={"name": "A"}), 201)["snapshot"] is None
        for url in ("/readyz", "/similar?company=a"):
            assert "peerscope build" in assert_problem(api.get(url), 503)["remedy"]


def test_import_over_the_overlay_limit_adds_a_warning(start_replica):
    api = start_replica(overlay_limit=2)
    dataset = Dataset.from_tables(pl.DataFrame({"id": list("abc"), "name": list("ABC")}))
    api.context.store.import_source(dataset, "more")
    warnings = wait_until(lambda: assert_json(api.get(SIMILAR_URL))["warnings"], "the import")
    assert "peerscope build" in warnings[0]


def test_stored_companies_and_writes_are_served_while_the_worker_is_down(start_replica, base_settings):
    port = find_free_port()
    api = start_replica(worker_url=f"http://127.0.0.1:{port}")
    for path in ("similar", "competitors", "valuation"):
        assert_json(api.get(f"/{path}?company={LISTED}"))
    response = api.post("/similar", json=INLINE_REQUEST)
    assert_problem(response, 503)
    assert int(response.headers["retry-after"]) > 0
    assert_json(api.put("/companies/new", json={"name": "New", "description": DESCRIPTION}), 201)
    assert_json(api.delete(f"/companies/{COMPETITOR}"))
    degraded_body = assert_json(api.get("/similar?company=new"))
    assert COMPETITOR not in get_result_ids(degraded_body) and "roughly" in degraded_body["warnings"][-1]

    with host_app(create_worker_app(base_settings, base_settings.worker_token), base_settings, port):
        wait_until(lambda: api.post("/similar", json=INLINE_REQUEST).status_code == 200, "the worker")
        warnings = assert_json(api.get("/similar?company=new"))["warnings"]
        assert not any("roughly" in warning for warning in warnings)


def test_valuation_computed_during_a_worker_failure_is_not_cached(start_replica, monkeypatch):
    api = start_replica()
    wait_until(lambda: api.context.worker.state == "up", "the worker")

    def get_valuation(**parameters):
        return assert_json(api.get("/valuation", params={"company": LISTED, **parameters}))

    def list_method_names(excluded_id):
        return [method["name"] for method in get_valuation(exclude=excluded_id)["methods"]]

    # Excluding a company that HM² used makes the worker run the model again.
    excluded_id = next(entry["id"] for entry in get_valuation()["influences"] if entry["kind"] == "company")
    with monkeypatch.context() as patch:
        patch.setattr(api.context.worker, "_run_batch", Mock(side_effect=UnavailableError("Down.")))
        assert "hm2" not in list_method_names(excluded_id)
    assert "hm2" in list_method_names(excluded_id)


def test_worker_requires_its_token(start_replica, base_settings, api):
    problem = assert_problem(start_replica(worker_token="other").post("/similar", json=INLINE_REQUEST), 503)
    assert "PEERSCOPE_WORKER_TOKEN" in problem["remedy"]
    for path in ("run", "load"):
        assert api.post(f"{base_settings.worker_url}/{path}").status_code == 401
    assert_json(api.get(f"{base_settings.worker_url}/healthz"))


def test_redis_shares_responses_but_never_receives_inline_companies(start_replica, redis_server):
    first_api, second_api = (start_replica(redis_url=redis_server.url, redis_timeout=60) for _ in range(2))
    assert_json(first_api.post("/similar", json=INLINE_REQUEST))
    assert_json(first_api.post("/rank", json={"company": STARTUP, "candidates": ["Project Falcon"]}))
    url = f"{SIMILAR_URL}&explain=true"
    content = first_api.get(url).content
    redis = redis_server.create_client()
    (key,) = wait_until(redis.keys, "the cache entry")
    assert redis.get(key) == content == second_api.get(url).content
    assert 'peerscope_cache_requests_total{result="redis"} 1.0' in second_api.get("/metrics").text


def test_full_queue_rejects_requests_without_blocking_other_queues(start_replica, monkeypatch):
    api, release_event = start_replica(max_in_flight=3), threading.Event()
    wait_until(lambda: api.context.worker.state == "up", "the worker")
    post_message = api.context.worker._post
    monkeypatch.setattr(
        api.context.worker, "_post", lambda *args: release_event.wait() and post_message(*args)
    )
    with ThreadPoolExecutor(30) as pool:
        futures = [pool.submit(api.post, "/similar", json=INLINE_REQUEST | {"k": k}) for k in range(1, 31)]
        try:
            wait_until(lambda: sum(future.done() for future in futures) == 27, "the rejections")
            assert_json(api.get(f"{SIMILAR_URL}&explain=true"))
        finally:
            release_event.set()
    assert sorted(future.result().status_code for future in futures) == [200] * 3 + [503] * 27
