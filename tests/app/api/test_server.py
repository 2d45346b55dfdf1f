"""The HTTP protocol, and the service as a separate process with the worker as its child."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from http.client import HTTPResponse

import httpx
import pytest
from hosting import assert_json, get_result_ids
from servers import wait_until

from peerscope import server
from peerscope.demo import STARTUP
from peerscope.store import Store

SERVE_SCRIPT = """
import sys
from peerscope.api.server import serve_api
from peerscope.settings import Settings
serve_api(Settings(), port=0, on_ready=lambda url: print(url, flush=True))
assert "torch" not in sys.modules
"""


@contextmanager
def spawn_server(settings, log_path):
    settings = settings.model_copy(update={"worker_url": None, "log_level": "debug"})
    with log_path.open("w") as stderr:
        process = subprocess.Popen(
            [sys.executable, "-c", SERVE_SCRIPT],
            env=os.environ | settings.export_environment(),
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
        )
    try:
        url = process.stdout.readline().strip()
        assert url, log_path.read_text()
        with httpx.Client(base_url=url, timeout=300, trust_env=False) as client:
            yield process, client
    finally:
        process.kill()
        process.communicate()


def read_log_entries(log_path, event):
    complete_lines = [line for line in log_path.read_text().splitlines(keepends=True) if line.endswith("}\n")]
    return [entry for entry in map(json.loads, complete_lines) if entry["event"] == event]


def is_listening(url):
    try:
        return httpx.get(f"{url}/healthz", trust_env=False, timeout=60).is_success
    except httpx.TransportError:
        return False


def open_connection(api):
    return socket.create_connection((api.base_url.host, api.base_url.port), timeout=30)


def read_response(connection):
    response = HTTPResponse(connection)
    response.begin()
    return response, response.read()


@pytest.mark.parametrize("query", [b"a b", b"a" * 70_000], ids=["unescaped", "long"])
def test_unparsable_url_returns_a_problem_document(api, query):
    with open_connection(api) as connection:
        connection.sendall(b"GET /similar?company=%b HTTP/1.1\r\nHost: localhost\r\n\r\n" % query)
        response, body = read_response(connection)
    assert (response.status, response.headers["content-type"]) == (400, "application/problem+json")
    assert "POST" in json.loads(body)["remedy"]


@pytest.mark.parametrize("connection_header", [b"keep-alive", b"close"])
def test_head_request_returns_headers_only(api, connection_header):
    with open_connection(api) as connection:
        request = b"HEAD /docs HTTP/1.1\r\nHost: localhost\r\nConnection: %b\r\n\r\n" % connection_header
        connection.sendall(request)
        head = connection.recv(10_000)
    assert head.startswith(b"HTTP/1.1 200") and head.endswith(b"\r\n\r\n")


def test_pipelined_responses_are_complete_and_ordered(api):
    template = b"GET /similar?company=%b&k=%d HTTP/1.1\r\nHost: localhost\r\nConnection: %b\r\n\r\n"
    requests = [template % (STARTUP.encode(), k, b"close" if k == 5 else b"keep-alive") for k in range(1, 6)]
    with open_connection(api) as connection:
        connection.sendall(b"".join(requests))
        responses = connection.makefile("rb").read().split(b"HTTP/1.1 200 OK")[1:]
    bodies = [json.loads(response.partition(b"\r\n\r\n")[2]) for response in responses]
    assert [len(get_result_ids(body)) for body in bodies] == [1, 2, 3, 4, 5]


SIMILAR_BODY = json.dumps({"companies": [STARTUP], "k": 3}).encode()
SIMILAR_HEAD = b"POST /similar HTTP/1.1\r\nHost: localhost\r\n"
FRAMED_BODY = b"Content-Length: %d\r\n\r\n%b" % (len(SIMILAR_BODY), SIMILAR_BODY)
CHUNKED_BODY = b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n" % (len(SIMILAR_BODY), SIMILAR_BODY)


@pytest.mark.parametrize("body", [FRAMED_BODY, CHUNKED_BODY + b"\r\n"], ids=["length", "chunked"])
@pytest.mark.parametrize("protocol", [b"h2c", b"websocket"])
def test_upgrade_header_is_ignored_and_the_body_is_read(api, protocol, body):
    request = SIMILAR_HEAD + b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: %b\r\n%b" % (protocol, body)
    head_length = request.index(b"\r\n\r\n") + 4
    with open_connection(api) as connection:
        for split_index in (0, 50, head_length, head_length + 5):
            connection.sendall(request[:split_index])
            assert_json(api.get("/healthz"))  # The server has now read the first part.
            connection.sendall(request[split_index:])
            assert len(get_result_ids(json.loads(read_response(connection)[1]))) == 3
        connection.sendall(request * 3)
        connection.shutdown(socket.SHUT_WR)
        assert connection.makefile("rb").read().count(b"HTTP/1.1 200 OK") == 3


@pytest.mark.parametrize(
    ("request_end", "status"),
    [
        (b"Cookie: %b\r\n%b" % (b"a" * 65_000, FRAMED_BODY), 200),
        (b"Cookie: %b\r\n%b" % (b"a" * 65_536, FRAMED_BODY), 431),
        (b"Cookie: a\r\n" * 10_000 + FRAMED_BODY, 431),
        (b"Cookie: " + b"a" * 2_000_000, 431),
        (CHUNKED_BODY + b"Trailer: " + b"a" * 2_000_000, 431),
    ],
    ids=["under the limit", "one header", "many headers", "unterminated header", "unterminated trailer"],
)
def test_headers_are_limited(api, request_end, status):
    with open_connection(api) as connection:
        connection.sendall(SIMILAR_HEAD + request_end)
        response, body = read_response(connection)
    assert response.status == json.loads(body).get("status", 200) == status


@pytest.mark.parametrize(("missing_bytes", "expected_count"), [(0, 1), (1, 0)])
def test_half_closed_connection_gets_a_response_if_the_request_is_complete(
    api, missing_bytes, expected_count
):
    body = b'[{"endpoint": "similar", "body": %b}]' % SIMILAR_BODY
    head = b"POST /batch HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % (
        len(body) + missing_bytes
    )
    with open_connection(api) as connection:
        connection.sendall(head + body)
        connection.shutdown(socket.SHUT_WR)
        assert connection.makefile("rb").read().count(b'"status":200') == expected_count


def test_connection_closes_only_after_the_keep_alive_timeout(start_replica, monkeypatch):
    monkeypatch.setattr(server, "KEEP_ALIVE_SECONDS", 1)
    head = b"POST /similar HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n"
    with open_connection(start_replica()) as connection:
        # Neither a long pause inside a request nor several short pauses between requests is a timeout.
        for body_delay, idle_seconds in ((0, 0), (1.2, 0.4), (0, 0.4), (0, 0.4), (0, 0)):
            connection.sendall(head)
            time.sleep(body_delay)
            connection.sendall(b"{}")
            assert read_response(connection)[0].status == 422
            time.sleep(idle_seconds)
        assert connection.recv(10_000) == b""


def test_process_logs_no_request_data_and_stops_gracefully(settings, tmp_path):
    with Store.open(settings) as store:
        key, secret = store.keys.create_key("test", ["write"])
    log_path = tmp_path / "log"
    with spawn_server(settings, log_path) as (process, api):
        api.headers["authorization"] = f"Bearer {secret}"
        response = api.get(f"/similar?company={STARTUP}", headers={"x-request-id": "trace-1"})
        assert response.headers["x-request-id"] == "trace-1"
        inline_company = {"name": "Falcon", "description": "Falcon chargers"}
        assert_json(api.post("/competitors", json={"company": inline_company}))
        urls = ("/companies/Falcon", "/Falcon", "/similar?k=Falcon")
        assert [api.get(url).status_code for url in urls] == [404, 404, 422]
        metrics = api.get("/metrics").text
        labels = '{method="GET",route="/similar",status="200"}'
        assert f"peerscope_request_duration_seconds_count{labels} 1.0" in metrics
        assert all(name in metrics for name in ("peerscope_queue_depth", "peerscope_snapshot_age_seconds"))

        body = json.dumps({"companies": [STARTUP]}).encode()
        with open_connection(api) as connection:
            head = b"POST /similar HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
            connection.sendall(head + b"Content-Length: %d\r\n\r\n" % len(body))
            assert connection.recv(100).startswith(b"HTTP/1.1 100")
            process.terminate()
            wait_until(lambda: not is_listening(api.base_url), "the listener to close")
            connection.sendall(body)
            assert connection.recv(100).startswith(b"HTTP/1.1 200")
        assert process.wait() == 0

    entry = read_log_entries(log_path, "request")[0]
    assert (entry["request_id"], entry["route"], entry["status"]) == ("trace-1", "/similar", 200)
    assert entry["key_id"] == key.id
    log_text = log_path.read_text()
    assert all(json.loads(line) for line in log_text.splitlines())
    assert not [text for text in ("Falcon", STARTUP, secret) if text in log_text + metrics]
    assert not [
        path for path in settings.home.rglob("*") if path.is_file() and b"Falcon" in path.read_bytes()
    ]


def test_worker_restarts_when_killed_and_exits_with_its_parent(settings, tmp_path):
    log_path = tmp_path / "log"

    def read_worker_starts():
        return read_log_entries(log_path, "The worker has started")

    with spawn_server(settings, log_path) as (process, api):
        (first_start,) = wait_until(read_worker_starts, "the worker")
        os.kill(first_start["pid"], signal.SIGKILL)
        assert_json(api.get(f"/similar?company={STARTUP}"))
        (second_start,) = wait_until(lambda: read_worker_starts()[1:], "another worker")
        worker_url = f"http://127.0.0.1:{second_start['port']}"
        assert is_listening(worker_url)
        process.kill()
        wait_until(lambda: not is_listening(worker_url), "the worker to exit")
