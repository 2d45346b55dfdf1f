"""Retries and error translation, with a mock transport and a fake `sleep`."""

import asyncio
import json
import time
from email.utils import formatdate
from types import SimpleNamespace

import httpx
import pytest

from peerscope_client import ApiError, AsyncClient, Client, ClientError, Unreachable

SEARCH_RESPONSE = httpx.Response(200, json={"snapshot": "s", "results": []})


def make_problem(status):
    return {"type": "about:blank", "title": "Error", "status": status, "detail": "Mock error."}


def make_error_response(status, retry_after=None):
    headers = {"Retry-After": retry_after} if retry_after else {}
    return httpx.Response(status, json=make_problem(status), headers=headers)


def make_batch_response(*statuses):
    lines = (
        {"index": index, "status": status, "body": make_problem(status)}
        for index, status in enumerate(statuses)
    )
    return httpx.Response(200, text="\n".join(map(json.dumps, lines)))


class MockService:
    """Calls a client method against scripted outcomes, and records the requests and the delays."""

    def __init__(self, is_async):
        self.is_async = is_async
        self.delays = []
        self.requests = []

    def call_client(self, outcomes, method="search", arguments=("volt",), **client_options):
        def handle_request(request):
            self.requests.append(request)
            if isinstance(outcome := outcomes.pop(0), Exception):
                raise outcome
            return httpx.Response(outcome.status_code, headers=outcome.headers, content=outcome.content)

        client_class = AsyncClient if self.is_async else Client
        transport = httpx.MockTransport(handle_request)
        client = client_class("http://service.example", transport=transport, **client_options)
        result = getattr(client, method)(*arguments)
        if not self.is_async:
            return list(result) if method == "batch" else result

        async def await_result():
            return [item async for item in result] if method == "batch" else await result

        return asyncio.run(await_result())


@pytest.fixture(params=[False, True], ids=["sync", "async"])
def mock_service(request, monkeypatch):
    service = MockService(is_async=request.param)

    async def record_delay(seconds):
        service.delays.append(seconds)

    monkeypatch.setattr("peerscope_client.client.time", SimpleNamespace(sleep=service.delays.append))
    monkeypatch.setattr("peerscope_client.client.asyncio", SimpleNamespace(sleep=record_delay))
    return service


def test_delay_follows_retry_after_in_seconds_or_as_a_date(mock_service):
    retry_date = formatdate(time.time() + 50, usegmt=True)
    outcomes = [make_error_response(429, "7"), make_error_response(503, retry_date), SEARCH_RESPONSE]
    assert mock_service.call_client(outcomes).results == []
    assert mock_service.delays[0] == 7
    assert 20 < mock_service.delays[1] <= 50


def test_delays_increase_until_retries_are_exhausted(mock_service):
    with pytest.raises(ApiError, match="Mock error") as error_info:
        mock_service.call_client([make_error_response(503, "soon")] * 4, retries=3)
    assert error_info.value.status == 503
    assert len(mock_service.requests) == 4
    assert mock_service.delays[0] < mock_service.delays[1] < mock_service.delays[2]


@pytest.mark.parametrize(("status", "retry_after"), [(404, None), (500, None), (429, "3600")])
def test_non_transient_error_is_not_retried(mock_service, status, retry_after):
    with pytest.raises(ApiError):
        mock_service.call_client([make_error_response(status, retry_after)])
    assert mock_service.delays == []


def test_connection_error_is_retried_and_then_translated(mock_service):
    assert mock_service.call_client([httpx.ReadError("reset"), SEARCH_RESPONSE]).snapshot == "s"
    with pytest.raises(Unreachable, match=r"service\.example"):
        mock_service.call_client([httpx.ConnectError("refused")] * 2, retries=1)


@pytest.mark.parametrize(
    "last_outcome", [httpx.ReadTimeout("timed out"), *map(make_error_response, (502, 503))]
)
def test_write_without_deduplication_is_retried_only_if_it_was_not_executed(mock_service, last_outcome):
    outcomes = [httpx.ConnectError("refused"), make_error_response(429), last_outcome]
    with pytest.raises((Unreachable, ApiError)):
        mock_service.call_client(outcomes, "request", ("POST", "/snapshots/rollback"))
    assert len(mock_service.requests) == 3


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("put_companies", ([{"id": "a"}],)),
        ("put_company", ({"id": "a"},)),
        ("delete_company", ("a",)),
        ("put_relations", ([],)),
        ("put_affiliations", ([],)),
        ("create_list", ("Mine", ["a"])),
        ("request", ("PUT", "/lists/a/verdicts/b")),
    ],
)
def test_each_write_has_one_idempotency_key_for_all_its_attempts(mock_service, method, arguments):
    for _ in range(2):
        outcomes = [httpx.ReadTimeout("timed out"), *map(make_error_response, (503, 422))]
        with pytest.raises(ApiError):
            mock_service.call_client(outcomes, method, arguments)
    keys = [request.headers["Idempotency-Key"] for request in mock_service.requests]
    assert keys == [keys[0]] * 3 + [keys[3]] * 3
    assert keys[0] != keys[3]


def test_batch_that_ends_early_is_resumed_after_a_503_and_fails_after_a_401(mock_service):
    requests = [{"endpoint": "valuation", "body": {"company": name}} for name in "abc"]
    outcomes = [make_batch_response(404, 503), make_batch_response(409, 422)]
    results = mock_service.call_client(outcomes, "batch", (requests,))
    assert [result.error.status for result in results] == [404, 409, 422]
    with pytest.raises(ApiError) as error_info:
        mock_service.call_client([make_batch_response(404, 401)], "batch", (requests,))
    assert error_info.value.status == 401


def test_batch_resends_only_requests_rejected_for_overload(mock_service):
    requests = [{"endpoint": "valuation", "body": {"company": name}} for name in "abc"]
    outcomes = [make_batch_response(404, 503, 409), make_batch_response(422)]
    results = mock_service.call_client(outcomes, "batch", (requests,))
    assert [(result.index, result.error.status) for result in results] == [(0, 404), (1, 422), (2, 409)]
    assert json.loads(mock_service.requests[1].content) == {"requests": [requests[1]]}
    with pytest.raises(ClientError, match="3 requests got 1 responses"):
        mock_service.call_client([make_batch_response(404)], "batch", (requests,))


@pytest.mark.parametrize("status", [200, 404])
def test_html_response_raises_an_error_about_the_url(mock_service, status):
    with pytest.raises(ClientError, match="Check the service URL"):
        mock_service.call_client([httpx.Response(status, html="<h1>Welcome</h1>")])


def test_api_key_defaults_to_the_environment(mock_service, monkeypatch):
    monkeypatch.setenv("PEERSCOPE_API_KEY", "secret\n")
    mock_service.call_client([SEARCH_RESPONSE])
    assert mock_service.requests[0].headers["Authorization"] == "Bearer secret"


@pytest.mark.parametrize("url", ["service.example:8000", "ftp://service.example", "http://"])
def test_constructor_rejects_malformed_url(url):
    with pytest.raises(ClientError, match="not an http or https URL"):
        Client(url)
