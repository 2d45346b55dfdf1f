"""`/batch`: many queries in one request, with the responses streamed in order."""

import asyncio
from codecs import BOM_UTF8
from collections.abc import AsyncIterator, Iterator
from functools import partial
from time import monotonic
from typing import override

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from pydantic_core import from_json, to_json
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from peerscope.api import parsing
from peerscope.api.auth import READ, get_caller, revalidate_caller
from peerscope.api.errors import ProblemError, build_problem, encode_problem
from peerscope.api.json_limits import MAX_JSON_CONTAINERS, check_json_limits
from peerscope.api.middleware import REQUEST_ID_KEY
from peerscope.api.routes.queries import QUERY_TAG
from peerscope.api.routing import create_router, get_context, load_embedded_state, load_state
from peerscope.services.query_types import QUERY_TYPES
from peerscope.services.results import encode_json
from peerscope.serving.queues import build_overload_error
from peerscope.serving.state import ServingState
from peerscope.worker.client import WouldBlockError
from peerscope_client.schemas.queries import BatchItem, BatchLine
from peerscope_model.errors import InvalidInputError, PeerscopeError

JSON_LINES_MEDIA_TYPE = "application/x-ndjson"
MAX_ACTIVE_BATCHES = 16
# A chunk of items is computed from one serving state, and sent when it reaches any of these limits.
MAX_CHUNK_SECONDS = 0.05
MAX_CHUNK_BYTES = 1 << 20
MAX_DEFERRED_ITEMS = 8
# How often a throttled batch checks that its key has not been revoked.
KEY_CHECK_SECONDS = 0.2

# An item's index in the batch, and its JSON.
type _IndexedItem = tuple[int, bytes]

router = create_router(QUERY_TAG)


class JsonLinesResponse(Response):
    """Declares the media type of `/batch` in the OpenAPI specification."""

    media_type = JSON_LINES_MEDIA_TYPE


class BatchResponse(StreamingResponse):
    """Runs items on one thread, a chunk at a time. Items that need the worker run concurrently."""

    def __init__(self, request: Request, items: Iterator[bytes]) -> None:
        super().__init__(self._stream_chunks(), media_type=JSON_LINES_MEDIA_TYPE)
        self._request = request
        self._context = get_context(request)
        self._charge_item = partial(self._context.authenticator.charge_request, get_caller(request))
        self._workspace = get_caller(request).workspace
        self._request_id: str = request.scope[REQUEST_ID_KEY]
        self._items = enumerate(items)
        self._next_item = next(self._items, None)

    @override
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._context.active_batch_count >= MAX_ACTIVE_BATCHES:
            raise build_overload_error()

        async def send_with_timeout(message: Message) -> None:
            try:
                await asyncio.wait_for(send(message), parsing.STALL_TIMEOUT_SECONDS)
            except TimeoutError:
                raise ClientDisconnect from None

        self._context.active_batch_count += 1
        try:
            await super().__call__(scope, receive, send_with_timeout)
        finally:
            self._context.active_batch_count -= 1

    async def _stream_chunks(self) -> AsyncIterator[bytes]:
        """Yield the lines. If the key or the state fails, end with that error in the next item's line."""
        while self._next_item:
            first_index = self._next_item[0]
            try:
                if first_index:  # The request itself was charged for the first item.
                    await self._wait_for_rate_limit()
                chunk = await self._compute_chunk(await load_state(self._request))
                await revalidate_caller(self._request.scope)
            except (ProblemError, PeerscopeError) as error:
                document = build_problem(error)
                yield _format_line(first_index, b"", document["status"], encode_problem(document))
                return
            yield chunk

    async def _wait_for_rate_limit(self) -> None:
        """Charge one item to the key. A batch over the key's rate limit is throttled, not rejected."""
        while wait_seconds := self._charge_item():
            await asyncio.sleep(min(wait_seconds, KEY_CHECK_SECONDS))
            await revalidate_caller(self._request.scope)

    async def _compute_chunk(self, state: ServingState) -> bytes:
        queues = self._context.queues
        lines, deferred_items = await queues.batch.run(partial(self._run_chunk, state), shed=False)
        tasks = [partial(self._run_item, state, *item) for item in deferred_items.values()]
        deferred_lines = await asyncio.gather(*(queues.inference.run(task, shed=False) for task in tasks))
        for line_index, line in zip(deferred_items, deferred_lines, strict=True):
            lines[line_index] = line
        return b"".join(lines)

    def _run_chunk(self, state: ServingState) -> tuple[list[bytes], dict[int, _IndexedItem]]:
        """Run the next item, which is already charged, and as many more as the limits allow.

        Return their lines, and by line index the items whose line is empty because they need the worker.
        """
        lines: list[bytes] = []
        deferred_items: dict[int, _IndexedItem] = {}
        byte_count, deadline = 0, monotonic() + MAX_CHUNK_SECONDS
        while item := self._next_item:
            self._next_item = next(self._items, None)
            try:
                line = self._run_item(state, *item)
            except WouldBlockError:
                line, deferred_items[len(lines)] = b"", item
            lines.append(line)
            byte_count += len(line)
            is_full = byte_count >= MAX_CHUNK_BYTES or len(deferred_items) >= MAX_DEFERRED_ITEMS
            if is_full or monotonic() > deadline or not self._next_item or self._charge_item():
                break
        return lines, deferred_items

    def _run_item(self, state: ServingState, index: int, raw_item: bytes) -> bytes:
        """Return the item's `BatchLine` as JSON, with a problem document as its body if it fails."""
        id_member = b""
        try:
            item = parsing.parse_json(BatchItem.model_validate_json, raw_item)
            if item.id is not None:
                id_member = b'"id":%b,' % encode_json(item.id)
            query_type = QUERY_TYPES[item.endpoint]
            query = parsing.validate_data(query_type.request_model, item.body)
            if vars(query).get("format", "json") != "json":
                remedy = f"Request the file from /{query_type.name}."
                raise InvalidInputError("A batch returns JSON only.", remedy=remedy, field="format")
            query = self._context.dispatcher.expand_request(query_type, query, self._workspace)
            status, body = 200, query_type.execute(state, query)
        except WouldBlockError:
            raise
        except Exception as error:
            document = build_problem(error, self._request_id)
            status, body = document["status"], encode_problem(document)
        return _format_line(index, id_member, status, body)


def _format_line(index: int, id_member: bytes, status: int, body: bytes) -> bytes:
    return b'{"index":%d,%b"status":%d,"body":%b}\n' % (index, id_member, status, body)


def _split_item_list(body: bytes) -> Iterator[bytes]:
    """Return each item as JSON, which takes a fraction of its parsed size while it waits."""
    check_json_limits(body, 2 * MAX_JSON_CONTAINERS)  # A dict is under half the size of a request model.
    parsing.reject_nul(body)
    remedy = f'Send {{"requests": [...]}}, or one request per line with Content-Type {JSON_LINES_MEDIA_TYPE}.'
    try:
        items = from_json(body.removeprefix(BOM_UTF8))
    except ValueError as error:
        raise InvalidInputError(f"The body is not JSON: {error}.", remedy=remedy, field="body") from None
    if isinstance(items, dict) and items.keys() == {"requests"}:
        items = items["requests"]
    if not isinstance(items, list):
        raise InvalidInputError("The body contains no list of requests.", remedy=remedy, field="requests")
    return iter([to_json(item) for item in items])


@router.post(
    "/batch",
    name="batch",
    response_class=JsonLinesResponse,
    responses={200: {"model": BatchLine, "description": "One JSON object per line, in request order."}},
    openapi_extra=READ,
)
async def post_batch(request: Request) -> Response:
    """Many queries at once. An invalid item fails alone, with its problem document as its `body`.

    For a long batch send JSON Lines, one item per line. If the key is revoked or cannot be checked, the
    response ends early, with a line of status 401 or 503.
    """
    context = get_context(request)
    settings, budget = context.settings, context.memory_budget
    content_type = request.headers.get("content-type", "").lower()
    if any(name in content_type for name in ("ndjson", "jsonl", "json-lines")):
        items = await parsing.spool_json_lines(
            request, settings.max_batch_bytes, settings.max_body_bytes, budget
        )
    else:
        items = _split_item_list(await parsing.read_body(request, settings.max_body_bytes, budget))
    await load_embedded_state(request)  # Without a state, fail with a 503 before the response starts.
    return BatchResponse(request, items)
