import re

import pytest
from hosting import assert_json
from prometheus_client.parser import text_string_to_metric_families
from servers import wait_until

from peerscope.demo import STARTUP


def read_samples(api, name):
    """Return the values of one metric, by the tuple of their label values."""
    families = text_string_to_metric_families(api.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    return {tuple(sample.labels.values()): sample.value for sample in samples}


def read_gauge(api, name):
    return read_samples(api, f"peerscope_{name}")[()]


def test_gauges_follow_the_serving_state(start_replica):
    api = start_replica()
    wait_until(lambda: api.context.worker.state == "up", "the worker")
    assert read_gauge(api, "overlay_companies") == 0
    result = assert_json(api.post("/companies", json={"companies": [{"id": "new", "name": "New"}]}))
    assert read_gauge(api, "overlay_companies") == 1
    assert read_gauge(api, "revision") == result["revision"] > 0
    assert read_gauge(api, "snapshot_age_seconds") > 0
    assert read_gauge(api, "worker_up") == read_gauge(api, "store_up") == 1


def test_queue_and_cache_label_values_are_stable(api):
    queue_names = {name for (name,) in read_samples(api, "peerscope_queue_depth")}
    assert queue_names == {
        "quick",
        "heavy",
        "batch",
        "inference",
        "writes",
        "reads",
        "keys",
        "worker",
        "workspaces",
        "encoding",
        "transfers",
    }
    cache_results = {result for (result,) in read_samples(api, "peerscope_cache_requests_total")}
    assert cache_results == {"memory", "redis", "joined", "miss", "skipped"}


def test_latency_is_labelled_with_the_route_pattern(start_replica):
    api = start_replica()
    for url in (f"/companies/{STARTUP}", "/similar", "/nowhere"):
        api.get(url)
    assert read_samples(api, "peerscope_request_duration_seconds_count") == {
        ("GET", "/companies/{id}", "200"): 1,
        ("GET", "/similar", "422"): 1,
        ("GET", "other", "404"): 1,
    }


@pytest.mark.parametrize("path", ["/similar", "/competitors"])
def test_precomputed_response_skips_the_cache_and_equals_the_cached_one(start_replica, path):
    api = start_replica()

    def read_cache_counts():
        matches = re.findall(r'cache_requests_total{result="(\w+)"} ([1-9])', api.get("/metrics").text)
        return {result: int(count) for result, count in matches}

    def query_twice(company):
        return [assert_json(api.get(path, params={"company": company}))["results"] for _ in range(2)]

    results_by_id = query_twice(STARTUP)
    assert read_cache_counts() == {"skipped": 2}
    assert query_twice(STARTUP.title()) == results_by_id
    assert read_cache_counts() == {"skipped": 2, "miss": 1, "memory": 1}
