"""The sync and async clients. They add I/O to the generators in `operations`, `queries` and `batching`."""

import asyncio
import inspect
import os
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Mapping
from contextlib import closing
from functools import wraps
from typing import Any, Concatenate, Self

import httpx
from pydantic_core import to_json

from peerscope_client import batching, operations, queries, workspace_operations
from peerscope_client.errors import ClientError
from peerscope_client.proxies import build_proxy_options
from peerscope_client.retries import (
    Action,
    ActionPlan,
    Emit,
    Operation,
    Outcome,
    Request,
    RetryPolicy,
    Sleep,
    StreamingOperation,
    emit_result,
)

DEFAULT_URL = "http://127.0.0.1:8000"


class _BaseClient[HttpClient: (httpx.Client, httpx.AsyncClient)]:
    _http_class: type[HttpClient]

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float = 120,
        retries: int = 4,
        max_wait: float = 60,
        **httpx_options: Any,
    ) -> None:
        """Create a client. `url` and `key` default to PEERSCOPE_URL and PEERSCOPE_API_KEY.

        A request is retried up to `retries` times, unless its `Retry-After` exceeds `max_wait` seconds.
        """
        url = url or os.environ.get("PEERSCOPE_URL") or DEFAULT_URL
        key = (key or os.environ.get("PEERSCOPE_API_KEY", "")).strip()
        if not (key.isascii() and key.isprintable()):
            raise ClientError("The API key contains non-ASCII or control characters. Copy it again.")
        try:
            base_url = httpx.URL(url)
        except httpx.InvalidURL:
            base_url = httpx.URL()
        if base_url.scheme not in ("http", "https") or not base_url.host:
            raise ClientError(f"{url!r} is not an http or https URL. Use the form {DEFAULT_URL}.")
        httpx_options = build_proxy_options(base_url, httpx_options)
        self._http: HttpClient = self._http_class(base_url=base_url, timeout=timeout, **httpx_options)
        if key:
            self._http.headers["Authorization"] = f"Bearer {key}"
        self._retry_policy = RetryPolicy(max(retries, 0), max_wait)

    def _build_request(self, request: Request) -> httpx.Request:
        content, headers = None, {}
        if isinstance(request.body, bytes):
            content, headers = request.body, {"Content-Type": "application/octet-stream"}
        elif request.body is not None:
            # Data frame rows hold dates, NumPy values, and NaN for missing values.
            content = to_json(request.body, inf_nan_mode="null", fallback=_convert_to_builtin)
            headers = {"Content-Type": "application/json"}
        return self._http.build_request(
            request.method,
            request.path,
            params=request.params,
            content=content,
            headers={**headers, **request.headers},
        )


def _convert_to_builtin(value: Mapping[str, object]) -> object:
    """Convert a NumPy value, or a mapping other than a dict, to a type that JSON can encode."""
    return value.tolist() if hasattr(value, "tolist") else dict(value)


def _get_next_action[T](plan: ActionPlan[T], outcome: Outcome) -> Action[T] | None:
    try:
        return plan.send(outcome)
    except StopIteration:
        return None


def _make_sync_method[**P, T](operation: Callable[P, Operation[T]]) -> Callable[Concatenate[Client, P], T]:
    @wraps(operation)
    def call_operation(self: Client, /, *args: P.args, **kwargs: P.kwargs) -> T:
        (result,) = self._run_operation(emit_result(operation(*args, **kwargs)))
        return result

    _add_self_parameter(call_operation)
    return call_operation


def _make_sync_iterator[**P, T](
    operation: Callable[P, StreamingOperation[T]],
) -> Callable[Concatenate[Client, P], Iterator[T]]:
    @wraps(operation)
    def call_operation(self: Client, /, *args: P.args, **kwargs: P.kwargs) -> Iterator[T]:
        return self._run_operation(operation(*args, **kwargs))

    _add_self_parameter(call_operation)
    return call_operation


def _make_async_method[**P, T](
    operation: Callable[P, Operation[T]],
) -> Callable[Concatenate[AsyncClient, P], Coroutine[object, object, T]]:
    @wraps(operation)
    async def call_operation(self: AsyncClient, /, *args: P.args, **kwargs: P.kwargs) -> T:
        (result,) = [item async for item in self._run_operation(emit_result(operation(*args, **kwargs)))]
        return result

    _add_self_parameter(call_operation)
    return call_operation


def _make_async_iterator[**P, T](
    operation: Callable[P, StreamingOperation[T]],
) -> Callable[Concatenate[AsyncClient, P], AsyncIterator[T]]:
    @wraps(operation)
    def call_operation(self: AsyncClient, /, *args: P.args, **kwargs: P.kwargs) -> AsyncIterator[T]:
        return self._run_operation(operation(*args, **kwargs))

    _add_self_parameter(call_operation)
    return call_operation


def _add_self_parameter(method: Callable[..., object]) -> None:
    """Prepend `self` to the wrapped signature, or help() would drop the operation's first parameter."""
    self_parameter = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    parameters = inspect.signature(method).parameters.values()
    method.__signature__ = inspect.Signature([self_parameter, *parameters])  # type: ignore[attr-defined]


class Client(_BaseClient[httpx.Client]):
    """A blocking client for the Peerscope API."""

    _http_class = httpx.Client

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def _run_operation[T](self, operation: StreamingOperation[T]) -> Iterator[T]:
        outcome: Outcome = None
        with closing(self._retry_policy.plan_actions(operation)) as plan:
            while (action := _get_next_action(plan, outcome)) is not None:
                outcome = None
                match action:
                    case Emit(item):
                        yield item
                    case Sleep(seconds):
                        time.sleep(seconds)
                    case Request():
                        try:
                            outcome = self._http.send(self._build_request(action))
                        except httpx.RequestError as error:
                            outcome = error

    iter_similar = _make_sync_iterator(queries.iter_similar)
    iter_screen = _make_sync_iterator(queries.iter_screen)
    batch = _make_sync_iterator(batching.batch)
    similar = _make_sync_method(queries.similar)
    competitors = _make_sync_method(queries.competitors)
    rank = _make_sync_method(queries.rank)
    valuation = _make_sync_method(queries.valuation)
    comps_file = _make_sync_method(queries.comps_file)
    screen = _make_sync_method(queries.screen)
    match = _make_sync_method(queries.match)
    segments = _make_sync_method(queries.segments)
    buyers = _make_sync_method(queries.buyers)
    targets = _make_sync_method(queries.targets)
    gaps = _make_sync_method(queries.gaps)
    changes = _make_sync_method(queries.changes)
    plan = _make_sync_method(queries.plan)
    scenario = _make_sync_method(queries.scenario)
    search = _make_sync_method(operations.search)
    company = _make_sync_method(operations.company)
    put_company = _make_sync_method(operations.put_company)
    put_companies = _make_sync_method(operations.put_companies)
    delete_company = _make_sync_method(operations.delete_company)
    put_relations = _make_sync_method(operations.put_relations)
    put_affiliations = _make_sync_method(operations.put_affiliations)
    market_map = _make_sync_method(operations.market_map)
    graph = _make_sync_method(operations.graph)
    facets = _make_sync_method(operations.facets)
    ready = _make_sync_method(operations.ready)
    lists = _make_sync_method(operations.lists)
    create_list = _make_sync_method(operations.create_list)
    get_workspace = _make_sync_method(workspace_operations.get_workspace)
    iter_private_companies = _make_sync_iterator(workspace_operations.iter_private_companies)
    put_private_companies = _make_sync_method(workspace_operations.put_private_companies)
    delete_private_company = _make_sync_method(workspace_operations.delete_private_company)
    put_private_relations = _make_sync_method(workspace_operations.put_private_relations)
    put_private_affiliations = _make_sync_method(workspace_operations.put_private_affiliations)
    import_private_data = _make_sync_method(workspace_operations.import_private_data)
    export_workspace = _make_sync_method(workspace_operations.export_workspace)
    erase_workspace = _make_sync_method(workspace_operations.erase_workspace)
    iter_audit_log = _make_sync_iterator(workspace_operations.iter_audit_log)
    request = _make_sync_method(operations.request)


class AsyncClient(_BaseClient[httpx.AsyncClient]):
    """An asyncio client with the same methods as `Client`."""

    _http_class = httpx.AsyncClient

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._http.aclose()

    async def _run_operation[T](self, operation: StreamingOperation[T]) -> AsyncIterator[T]:
        outcome: Outcome = None
        with closing(self._retry_policy.plan_actions(operation)) as plan:
            while (action := _get_next_action(plan, outcome)) is not None:
                outcome = None
                match action:
                    case Emit(item):
                        yield item
                    case Sleep(seconds):
                        await asyncio.sleep(seconds)
                    case Request():
                        try:
                            outcome = await self._http.send(self._build_request(action))
                        except httpx.RequestError as error:
                            outcome = error

    iter_similar = _make_async_iterator(queries.iter_similar)
    iter_screen = _make_async_iterator(queries.iter_screen)
    batch = _make_async_iterator(batching.batch)
    similar = _make_async_method(queries.similar)
    competitors = _make_async_method(queries.competitors)
    rank = _make_async_method(queries.rank)
    valuation = _make_async_method(queries.valuation)
    comps_file = _make_async_method(queries.comps_file)
    screen = _make_async_method(queries.screen)
    match = _make_async_method(queries.match)
    segments = _make_async_method(queries.segments)
    buyers = _make_async_method(queries.buyers)
    targets = _make_async_method(queries.targets)
    gaps = _make_async_method(queries.gaps)
    changes = _make_async_method(queries.changes)
    plan = _make_async_method(queries.plan)
    scenario = _make_async_method(queries.scenario)
    search = _make_async_method(operations.search)
    company = _make_async_method(operations.company)
    put_company = _make_async_method(operations.put_company)
    put_companies = _make_async_method(operations.put_companies)
    delete_company = _make_async_method(operations.delete_company)
    put_relations = _make_async_method(operations.put_relations)
    put_affiliations = _make_async_method(operations.put_affiliations)
    market_map = _make_async_method(operations.market_map)
    graph = _make_async_method(operations.graph)
    facets = _make_async_method(operations.facets)
    ready = _make_async_method(operations.ready)
    lists = _make_async_method(operations.lists)
    create_list = _make_async_method(operations.create_list)
    get_workspace = _make_async_method(workspace_operations.get_workspace)
    iter_private_companies = _make_async_iterator(workspace_operations.iter_private_companies)
    put_private_companies = _make_async_method(workspace_operations.put_private_companies)
    delete_private_company = _make_async_method(workspace_operations.delete_private_company)
    put_private_relations = _make_async_method(workspace_operations.put_private_relations)
    put_private_affiliations = _make_async_method(workspace_operations.put_private_affiliations)
    import_private_data = _make_async_method(workspace_operations.import_private_data)
    export_workspace = _make_async_method(workspace_operations.export_workspace)
    erase_workspace = _make_async_method(workspace_operations.erase_workspace)
    iter_audit_log = _make_async_iterator(workspace_operations.iter_audit_log)
    request = _make_async_method(operations.request)
