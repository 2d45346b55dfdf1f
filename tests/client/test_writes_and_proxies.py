"""Conditional and retried writes, list paging, and proxies, against a running service."""

from contextlib import contextmanager

import httpx
import pytest
from hosting import host_app
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from peerscope.store import lists
from peerscope_client import ApiError, Client
from peerscope_client.proxies import is_local_host


def test_retry_after_a_lost_response_does_not_undo_a_deletion(service):
    lost_responses = []

    def lose_first_response(response):
        if not lost_responses:
            lost_responses.append(response)
            service.delete("/companies/retried").raise_for_status()
            raise httpx.ReadTimeout("timed out", request=response.request)

    with Client(service.url, event_hooks={"response": [lose_first_response]}) as client:
        assert client.put_companies([{"id": "retried", "name": "Retried"}]).count == 1
    assert service.get("/companies/retried").status_code == 404


def test_stale_etag_raises_an_error(service):
    with Client(service.url) as client:
        created = client.put_company({"id": "edited", "name": "First"})
        assert client.company("edited").etag == created.etag
        edited = client.put_company({"id": "edited", "name": "Second"}, if_match=created.etag)
        with pytest.raises(ApiError) as error_info:
            client.delete_company("edited", if_match=created.etag)
        assert error_info.value.status == 412
        client.delete_company("edited", if_match=edited.etag)


def test_lists_returns_every_page(service, monkeypatch):
    monkeypatch.setattr(lists, "MAX_PAGE_BYTES", 1)
    with Client(service.url, service.store.keys.create_key("paging")[1]) as client:
        for name in "ABC":
            client.create_list(name, [])
        assert sorted(saved.name for saved in client.lists()) == ["A", "B", "C"]


@contextmanager
def host_proxy(settings):
    """Yield the URL of a stub proxy, which answers every search with the snapshot id `proxy`."""
    response = JSONResponse({"snapshot": "proxy", "results": []})
    with host_app(Starlette(routes=[Route("/companies", response)]), settings) as url:
        yield url


def test_loopback_uses_only_a_proxy_that_the_caller_passes(service, monkeypatch):
    with host_proxy(service.settings) as proxy_url:
        for name in ("http_proxy", "all_proxy", "no_proxy"):
            monkeypatch.delenv(name.upper(), raising=False)
            monkeypatch.setenv(name, "" if name == "no_proxy" else proxy_url)
        for url, options, is_proxied in (
            (service.url, {}, False),
            (service.url.replace("127.0.0.1", "localhost"), {"trust_env": True}, False),
            (service.url, {"proxy": proxy_url}, True),
            ("http://service.example", {}, True),
        ):
            with Client(url, **options) as client:
                assert (client.search("volt").snapshot == "proxy") == is_proxied


def test_local_hosts_are_recognized_in_every_spelling():
    assert all(
        map(
            is_local_host,
            ("LOCALHOST.", "api.localhost", "127.1", "127.8.0.1", "0.0.0.0", "::1", "::ffff:7f00:1"),
        )
    )
    assert not any(
        map(is_local_host, ("localhost.example", "notlocalhost", "127.example", "192.0.2.1", "2001:db8::1"))
    )
