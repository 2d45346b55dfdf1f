"""The Python client, against a running service."""

import asyncio
import datetime
import inspect

import numpy as np
import polars as pl
import pytest

from peerscope import demo
from peerscope_client import ApiError, AsyncClient, Client, batching, to_frame

SIMILAR_REQUESTS = [{"endpoint": "similar", "body": {"companies": [demo.BANK]}}] * 3


@pytest.fixture
def client(service):
    with Client(service.url) as client:
        yield client


def get_ids(results):
    return [result.id for result in results]


def test_query_methods_return_the_http_responses(client, service):
    cases = {
        "similar": (client.similar(demo.STARTUP, k=5), {"companies": [demo.STARTUP], "k": 5}),
        "competitors": (client.competitors(demo.LISTED), {"company": demo.LISTED}),
        "rank": (
            client.rank(demo.STARTUP, [demo.BANK]),
            {"company": demo.STARTUP, "candidates": [demo.BANK]},
        ),
        "valuation": (
            client.valuation(demo.LISTED, currency="EUR"),
            {"company": demo.LISTED, "currency": "EUR"},
        ),
    }
    for endpoint, (response, body) in cases.items():
        assert response.model_dump(exclude_unset=True) == service.post(endpoint, json=body).json()


def test_iter_similar_concatenates_all_pages(client):
    expected = client.similar(demo.STARTUP, k=1000, filter={"country": ["US"]}).results
    assert len(expected) > 80
    assert get_ids(client.iter_similar(demo.STARTUP, k=40, filter={"country": ["US"]})) == get_ids(expected)


def test_async_client_matches_sync_client(client, service):
    async def run_queries():
        async with AsyncClient(service.url) as async_client:
            results = [result async for result in async_client.iter_similar(demo.BANK, k=100)]
            return results, await async_client.valuation(demo.BANK)

    assert asyncio.run(run_queries()) == (list(client.iter_similar(demo.BANK)), client.valuation(demo.BANK))


def test_both_clients_have_the_same_methods_and_signatures():
    def get_signatures(client_class):
        return {
            name: inspect.signature(method)
            for name, method in vars(client_class).items()
            if not name.startswith("_") and "close" not in name
        }

    assert get_signatures(Client) == get_signatures(AsyncClient)
    assert list(get_signatures(Client)["rank"].parameters)[:3] == ["self", "company", "candidates"]


def test_batch_preserves_order_across_chunks_and_isolates_failures(client):
    names = [demo.STARTUP, "no such firm", demo.LISTED, demo.BANK, demo.UNRELATED]
    requests = ({"endpoint": "competitors", "id": name, "body": {"company": name, "k": 2}} for name in names)
    results = list(client.batch(requests, chunk_size=2))
    assert [(result.index, result.id) for result in results] == list(enumerate(names))
    assert results[1].error.status == 404
    assert results[4].answer == client.competitors(demo.UNRELATED, k=2)
    frame = to_frame(results)
    assert frame.height == 4 * 2 + 1
    assert frame.drop_nulls("error")["request"].to_list() == ["no such firm"]


def test_client_retries_after_rate_limit(service):
    _, secret = service.store.keys.create_key("rate-limited", rate=60)
    with Client(service.url, secret, retries=0) as client, pytest.raises(ApiError) as error_info:
        for _ in range(1000):
            client.search("volt")
    assert error_info.value.status == 429
    with Client(service.url, secret) as retrying_client:
        assert all(retrying_client.search("voltwr").results for _ in range(2))


def test_batch_shows_progress_only_in_a_terminal(client, capsys, monkeypatch):
    list(client.batch(SIMILAR_REQUESTS))
    assert capsys.readouterr().err.strip() == ""
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    list(client.batch(SIMILAR_REQUESTS))
    assert "3/3" in capsys.readouterr().err


def test_batch_works_without_rich(client, capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setattr(batching, "find_spec", lambda name: None)
    assert len(list(client.batch(SIMILAR_REQUESTS))) == 3
    assert capsys.readouterr().err == ""


def test_responses_convert_to_data_frames(client):
    response = client.similar(demo.STARTUP, k=5, explain=True)
    frame = response.to_frame()
    assert frame.columns[:3] == ["id", "name", "score"]
    assert frame["score"].to_list() == [result.score for result in response.results]
    assert frame["reasons"].dtype == pl.String
    valuation = client.valuation(demo.LISTED)
    assert valuation.to_frame()["id"].to_list() == get_ids(valuation.comparables)
    assert valuation.to_frame()["ev_revenue"].median() > 0


def test_rank_accepts_a_data_frame_or_a_series(client):
    frame = pl.DataFrame({"id": [demo.BANK, demo.COMPETITOR]})
    for candidates in (frame, frame["id"]):
        assert get_ids(client.rank(demo.STARTUP, candidates).results) == [demo.COMPETITOR, demo.BANK]


def test_unknown_name_raises_with_suggestions(client):
    with pytest.raises(ApiError) as error_info:
        client.competitors("Voltwern")
    assert (error_info.value.status, error_info.value.problem.field) == (404, "company")
    assert error_info.value.problem.suggestions[0]["id"] == demo.STARTUP


@pytest.mark.parametrize("company_id", ["a/b?c#d %2F", "..", "Ünï"])
def test_data_frame_row_round_trips_under_any_id(client, company_id):
    row = {
        "id": company_id,
        "name": "Row",
        "employees": np.int64(12),
        "revenue": np.nan,
        "as_of": datetime.date(2024, 1, 2),
    }
    client.put_companies([row])
    stored = client.company(company_id)
    assert (stored.id, stored.employees, stored.revenue, stored.as_of) == (company_id, 12, None, "2024-01-02")
    client.delete_company(company_id)
    with pytest.raises(ApiError):
        client.company(company_id)


def test_link_view_and_list_methods(client, unsafe_company):
    company_id = unsafe_company["id"]
    client.put_relations([{"source": company_id, "target": demo.UNRELATED, "type": "supplier"}])
    client.put_affiliations([{"company": company_id, "party": "Ada", "kind": "person"}])
    assert {node.id for node in client.graph(company_id).nodes} == {company_id, demo.UNRELATED, "Ada"}
    assert get_ids(client.market_map([company_id, demo.BANK]).points) == [company_id, demo.BANK]
    assert get_ids(client.search("Voltwr").results)[0] == demo.STARTUP
    assert client.facets().companies == client.ready().companies
    saved_list = client.create_list("Mine", [demo.BANK], verdicts={company_id: "approved"})
    assert saved_list in client.lists()
    assert client.request("DELETE", f"/lists/{saved_list.id}") is None
    assert saved_list not in client.lists()
