import gzip
import json
import socket

from hosting import assert_json, assert_problem
from servers import wait_until

from peerscope.api import parsing
from peerscope.demo import COMPETITOR, DESCRIPTION, LISTED, STARTUP

JSON_LINES_HEADERS = {"content-type": "application/x-ndjson"}
WORKER_ITEM = {"endpoint": "similar", "body": {"companies": [{"description": DESCRIPTION}], "k": 3}}
RANK_ITEM = {"endpoint": "rank", "body": {"company": STARTUP, "candidates": [COMPETITOR, LISTED]}}
ITEMS = [
    WORKER_ITEM,
    {"endpoint": "competitors", "body": {"company": "nobody"}, "id": 'a "label"'},
    RANK_ITEM,
    {"endpoint": "similar", "body": {"companies": [STARTUP], "k": 0}},
    {"endpoint": "valuation", "body": {"company": LISTED}},
    {"endpoint": "competitors", "body": {"company": STARTUP, "explain": True}},
]


def parse_lines(response):
    assert (response.status_code, response.headers["content-type"]) == (200, "application/x-ndjson")
    return [json.loads(line) for line in response.content.splitlines()]


def post_json_lines(api, content):
    return api.post("/batch", content=content, headers=JSON_LINES_HEADERS)


def assert_resources_released(api):
    assert (api.context.memory_budget.used_bytes, api.context.active_batch_count) == (0, 0)


def test_items_match_single_requests_in_every_body_format(api):
    expected = []
    for index, item in enumerate(ITEMS):
        response = api.post(f"/{item['endpoint']}", json=item["body"])
        label = {"id": item["id"]} if "id" in item else {}
        expected.append({"index": index, **label, "status": response.status_code, "body": response.json()})
    assert [line["status"] for line in expected] == [200, 404, 200, 422, 200, 200]
    content = "\r\n\n".join(map(json.dumps, ITEMS)).encode("utf-8-sig")
    assert parse_lines(api.post("/batch", json={"requests": ITEMS})) == expected
    assert parse_lines(api.post("/batch", json=ITEMS)) == expected
    assert parse_lines(post_json_lines(api, content)) == expected
    gzip_headers = JSON_LINES_HEADERS | {"content-encoding": "gzip"}
    assert parse_lines(api.post("/batch", content=gzip.compress(content), headers=gzip_headers)) == expected


def test_invalid_item_does_not_fail_the_batch(api):
    download_item = {"endpoint": "valuation", "body": {"company": LISTED, "format": "xlsx"}}
    items = [None, {"endpoint": "keys", "body": {}}, download_item, RANK_ITEM]
    lines = parse_lines(post_json_lines(api, "\n".join(["{broken", *map(json.dumps, items)])))
    assert [line["body"].get("field") for line in lines] == ["body", "body", "endpoint", "format", None]
    lines = parse_lines(api.post("/batch", json=[None, 3, RANK_ITEM]))
    assert [line["status"] for line in lines] == [422, 422, 200]
    assert parse_lines(api.post("/batch", json={"requests": []})) == []
    assert_problem(api.post("/batch", json={"items": ITEMS}), 422, "requests")


def test_long_batch_preserves_order_and_releases_memory(api, monkeypatch):
    monkeypatch.setattr(parsing, "SPOOL_BLOCK_BYTES", 1_000)
    items = [(RANK_ITEM if index % 25 else WORKER_ITEM) | {"id": str(index)} for index in range(300)]
    content = "\n".join(map(json.dumps, items)).encode()
    chunks = (content[start : start + 777] for start in range(0, len(content), 777))
    lines = parse_lines(post_json_lines(api, chunks))
    assert [(line["id"], line["status"]) for line in lines] == [(item["id"], 200) for item in items]
    assert_json(api.get("/healthz"))
    assert_resources_released(api)


def test_batch_may_exceed_the_body_limit_but_a_line_may_not(start_replica):
    api = start_replica(max_body_bytes=2_000, max_batch_bytes=10_000)
    line = json.dumps(RANK_ITEM) + "\n"
    assert len(parse_lines(post_json_lines(api, line * 50))) == 50
    assert_problem(post_json_lines(api, line * 200), 413, "body")
    assert_problem(post_json_lines(api, line + "x" * 3_000), 413, "body")


def test_stalled_client_times_out_and_releases_resources(start_replica, monkeypatch):
    api = start_replica()
    monkeypatch.setattr(parsing, "STALL_TIMEOUT_SECONDS", 0.2)
    address = api.base_url.host, api.base_url.port
    head = b"POST /batch HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
    with socket.create_connection(address) as stalled_sender:
        stalled_sender.sendall(head % 200_000 + b" " * 100_000)
        assert stalled_sender.recv(100).startswith(b"HTTP/1.1 408")
    body = json.dumps([{"endpoint": "similar", "body": {"companies": [STARTUP], "k": 300}}] * 5_000).encode()
    with socket.create_connection(address) as stalled_reader:
        stalled_reader.sendall(head % len(body) + body)
        wait_until(lambda: 'route="/batch",status="499"' in api.get("/metrics").text, "the disconnection")
    assert_resources_released(api)
