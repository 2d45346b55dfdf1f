"""The route class that every endpoint uses, and the helpers that endpoints share."""

import inspect
from collections.abc import Awaitable, Callable, Coroutine
from typing import get_args, override

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, TypeAdapter
from starlette.datastructures import MutableHeaders
from starlette.routing import Match
from starlette.types import Receive, Scope, Send

from peerscope.api.auth import ADMIN, PUBLIC, SCOPE_EXTENSION, get_caller
from peerscope.api.context import AppContext
from peerscope.api.parsing import parse_json, parse_query_string, read_body, validate_data
from peerscope.services.query_types import QueryType
from peerscope.services.results import encode_json
from peerscope.serving.state import ServingState

# Keys in the ASGI scope.
CONTEXT_KEY = "peerscope.context"
ROUTE_LABEL_KEY = "peerscope.route"

type Handler = Callable[[Request], Coroutine[object, object, Response]]

_direct_endpoints: set[object] = set()


def create_router(tag: str) -> APIRouter:
    return APIRouter(tags=[tag], route_class=Route, generate_unique_id_function=lambda route: route.name)


def call_directly[Endpoint: Callable[..., Awaitable[Response]]](endpoint: Endpoint) -> Endpoint:
    """Mark a hot endpoint to bypass FastAPI's dependency injection, which costs as much as a quick query.

    It takes `request`, and optionally a `body` model or an `Annotated[Model, Query()]` named `query`.
    """
    _direct_endpoints.add(endpoint)
    return endpoint


def get_context(request: Request) -> AppContext:
    context: AppContext = request.scope[CONTEXT_KEY]
    return context


async def load_state(request: Request) -> ServingState:
    """Return the state that the caller may see: the shared data, with its workspace's private data."""
    return await get_context(request).workspace_states.load_state(get_caller(request).workspace)


async def load_embedded_state(request: Request) -> ServingState:
    """Like `load_state`, after waiting for the worker to embed the written companies."""
    return await get_context(request).workspace_states.wait_for_embeddings(get_caller(request).workspace)


async def dispatch_query[Query: BaseModel](
    request: Request, query_type: QueryType[Query], query: Query
) -> tuple[bytes, ServingState]:
    """Run `query` on the caller's state. Return the response body, and that state."""
    return await get_context(request).dispatcher.run_query(query_type, query, get_caller(request).workspace)


def build_json_response(content: object, status: int = 200) -> Response:
    """Encode `content` without validation. Tests check responses against their schemas instead."""
    return Response(encode_json(content), status, media_type="application/json")


class _ParsedRequest(Request):
    """Gives FastAPI a body that has already been read and validated."""

    def __init__(self, request: Request, raw_body: bytes, parsed_body: object) -> None:
        MutableHeaders(scope=request.scope)["content-type"] = "application/json"
        super().__init__(request.scope, request.receive)
        self._raw_body = raw_body
        self._parsed_body = parsed_body

    @override
    async def body(self) -> bytes:
        return self._raw_body

    @override
    async def json(self) -> object:
        return self._parsed_body


class Route(APIRoute):
    """Authenticates the caller before the body is read. A route that declares no scope requires admin.

    It also parses the endpoint's `body` parameter, so that every endpoint applies the same size limits,
    accepts gzip and any `Content-Type`, and reports the same errors.
    """

    _handler: Handler
    is_direct: bool

    @override
    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        # `/companies/a%2Fgraph` is the company `a/graph`, but the router matches the decoded path.
        if self.param_convertors:
            suffix = self.path.partition(":path}")[2]
            if not scope["raw_path"].endswith(suffix.encode()):
                return Match.NONE, {}
        return super().matches(scope)

    @override
    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self.is_direct and scope["method"] in (self.methods or ()):
            response = await self._handler(Request(scope, receive))
            await response(scope, receive, send)
        else:
            await super().handle(scope, receive, send)

    @override
    def get_route_handler(self) -> Handler:
        endpoint, route_label = self.endpoint, self.path_format
        required_scope = (self.openapi_extra or {}).get(SCOPE_EXTENSION, ADMIN[SCOPE_EXTENSION])
        is_public = required_scope == PUBLIC[SCOPE_EXTENSION]
        is_direct = self.is_direct = endpoint in _direct_endpoints
        parameters = inspect.signature(endpoint).parameters
        body_parameter = parameters.get("body")
        validate_body = body_parameter and TypeAdapter(body_parameter.annotation).validator.validate_json
        is_body_required = body_parameter is not None and body_parameter.default is body_parameter.empty
        query_model = get_args(parameters["query"].annotation)[0] if "query" in parameters else None
        fastapi_handler = super().get_route_handler()

        async def handle_request(request: Request) -> Response:
            context = get_context(request)
            request.scope[ROUTE_LABEL_KEY] = route_label
            if not is_public:
                await context.authenticator.authenticate_request(request.scope, required_scope)
            arguments: dict[str, object] = {}
            if validate_body:
                raw_body = await read_body(request, context.settings.max_body_bytes, context.memory_budget)
                if raw_body or is_body_required:
                    arguments["body"] = parse_json(validate_body, raw_body)
                if not is_direct:
                    request = _ParsedRequest(request, raw_body, arguments.get("body"))
            if not is_direct:
                return await fastapi_handler(request)
            if query_model:
                query_parameters = dict(parse_query_string(request, keep_blank_values=True))
                arguments["query"] = validate_data(query_model, query_parameters)
            response: Response = await endpoint(request, **arguments)
            return response

        self._handler = handle_request
        return handle_request
