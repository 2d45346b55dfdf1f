"""Per-request bookkeeping: the request id, the origin check, error handling, the log line and the latency."""

import re
from binascii import hexlify
from collections.abc import Awaitable, Sequence
from itertools import chain
from random import getrandbits
from time import perf_counter

from starlette.requests import ClientDisconnect
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from peerscope.api.auth import CALLER_KEY, FORWARDED_KEY, is_forwarded
from peerscope.api.context import AppContext
from peerscope.api.errors import ProblemError, build_problem, build_problem_response
from peerscope.api.routing import CONTEXT_KEY, ROUTE_LABEL_KEY, Route
from peerscope.store.keys import ApiKey

REQUEST_ID_KEY = "peerscope.request_id"  # In the ASGI scope.
CLIENT_CLOSED_STATUS = 499  # The conventional log status for a client that disconnected before the response.
MAX_HEADER_BYTES = 1 << 16  # Of all names and values.

_REQUEST_ID_PATTERN = re.compile(rb"[A-Za-z0-9-]{1,64}")
_KNOWN_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})
# An orchestrator probes by IP address, which the list of allowed hosts does not contain.
_PROBE_PATHS = frozenset({"/healthz", "/readyz", "/metrics"})
_SECURITY_HEADERS = ((b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store"))


class RequestMiddleware:
    """Pure ASGI middleware, since `BaseHTTPMiddleware` would cost more than a precomputed query does."""

    def __init__(self, app: ASGIApp, routes: Sequence[BaseRoute]) -> None:
        self._app = app
        # These skip FastAPI's inner middleware and router, whose cost shows in a precomputed query.
        self._direct_handlers: dict[tuple[str, str], ASGIApp] = {
            (method, route.path): route.handle
            for route in routes
            if isinstance(route, Route) and route.is_direct
            for method in route.methods or ()
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start_time = perf_counter()
        status = 0  # Until the response starts.
        context: AppContext = scope["app"].state["context"]
        scope[CONTEXT_KEY] = context
        context.queues.quick.arrival_count += 1
        headers = dict(scope["headers"])
        request_id = headers.get(b"x-request-id")
        if not (request_id and _REQUEST_ID_PATTERN.fullmatch(request_id)):
            request_id = hexlify(getrandbits(64).to_bytes(8))
        scope[REQUEST_ID_KEY] = request_id.decode()

        def send_with_headers(message: Message) -> Awaitable[None]:
            nonlocal status
            if not status:
                status = message["status"]
                message["headers"] = [*message["headers"], *_SECURITY_HEADERS, (b"x-request-id", request_id)]
            return send(message)

        try:
            if sum(map(len, chain.from_iterable(scope["headers"]))) > MAX_HEADER_BYTES:
                raise build_header_size_error()
            keys_required = context.authenticator.keys_required
            if forwarded := not keys_required and is_forwarded(headers, scope["http_version"]):
                scope[FORWARDED_KEY] = True
            if not (keys_required and scope["path"] in _PROBE_PATHS):
                context.origin_policy.check_headers(headers, forwarded=forwarded)
            handler = self._direct_handlers.get((scope["method"], scope["path"]), self._app)
            await handler(scope, receive, send_with_headers)
        except ClientDisconnect:
            status = CLIENT_CLOSED_STATUS
        except Exception as error:
            if status:  # The response has started, so the server closes the connection instead.
                status = build_problem(error, scope[REQUEST_ID_KEY])["status"]
            else:
                await build_problem_response(error, scope[REQUEST_ID_KEY])(scope, receive, send_with_headers)
        finally:
            context.memory_budget.release_bytes(scope)
            _record_request(context, scope, status or CLIENT_CLOSED_STATUS, perf_counter() - start_time)


def build_header_size_error() -> ProblemError:
    message = f"The headers are over the limit of {MAX_HEADER_BYTES:,} bytes."
    return ProblemError(431, message, "Shorten them, or clear this site's cookies.", field="headers")


def _record_request(context: AppContext, scope: Scope, status: int, seconds: float) -> None:
    """Record the route's pattern rather than the path, which may name a company."""
    method = scope["method"] if scope["method"] in _KNOWN_METHODS else "other"
    route = scope.get(ROUTE_LABEL_KEY, "other")
    context.metrics.observe_request(method, route, status, seconds)
    if route not in _PROBE_PATHS or status >= 400:
        caller: ApiKey | None = scope.get(CALLER_KEY)
        key_id = caller.id if caller else None
        context.request_log.log_request(scope[REQUEST_ID_KEY], method, route, status, seconds, key_id)
