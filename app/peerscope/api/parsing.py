"""Read and validate request bodies and query strings.

Each body is limited after decompression, and all large bodies in memory share one budget.
"""

import asyncio
import re
import zlib
from codecs import BOM_UTF8
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from urllib.parse import parse_qsl

from pydantic import BaseModel, ValidationError
from starlette.requests import Request
from starlette.types import Scope

from peerscope.api.auth import revalidate_caller
from peerscope.api.errors import InvalidRequestError, ProblemError
from peerscope.api.json_limits import check_json_limits
from peerscope.serving.queues import build_overload_error
from peerscope_model.errors import InvalidInputError

# A body up to this size is exempt from the memory budget and the stall timeout.
SMALL_BODY_BYTES = 1 << 16
INFLATE_CHUNK_BYTES = 1 << 16
SPOOL_BLOCK_BYTES = 1 << 18
# A client that has disappeared must not hold its share of the budget, or a batch slot, indefinitely.
STALL_TIMEOUT_SECONDS = 300.0
MAX_QUERY_PARAMETERS = 2_000

_RESERVED_BYTES_KEY = "peerscope.reserved_bytes"  # A request's share of the budget, in the ASGI scope.
_ESCAPED_NUL = re.compile(rb"(?<!\\)(?:\\\\)*+\\u0000")


class MemoryBudget:
    """Limits the total size of large request bodies in memory."""

    def __init__(self, capacity_bytes: int) -> None:
        self.capacity_bytes = capacity_bytes
        self.used_bytes = 0

    def reserve_bytes(self, scope: Scope, byte_count: int) -> None:
        """Add to a request's share, or raise `UnavailableError`. A negative `byte_count` reduces it."""
        if self.used_bytes + byte_count > self.capacity_bytes:
            raise build_overload_error()
        self.used_bytes += byte_count
        scope[_RESERVED_BYTES_KEY] = scope.get(_RESERVED_BYTES_KEY, 0) + byte_count

    def release_bytes(self, scope: Scope) -> None:
        """Release a request's whole share. The middleware calls this when the request ends."""
        self.used_bytes -= scope.pop(_RESERVED_BYTES_KEY, 0)


class BodyStream:
    """A request's decompressed body. A `Content-Length` over `max_bytes` is rejected before any read."""

    def __init__(self, request: Request, max_bytes: int) -> None:
        self._scope = request.scope
        self._max_bytes = max_bytes
        self._received_bytes = 0
        is_gzip = False
        for name, value in request.scope["headers"]:
            if name == b"content-length" and int(value) > max_bytes:
                raise self._build_size_error()
            if name == b"content-encoding" and value.lower() == b"gzip":
                is_gzip = True
            elif name == b"content-encoding" and value.lower() != b"identity":
                message = "The content encoding is not supported."
                raise ProblemError(415, message, "Use gzip or none.", field="Content-Encoding")
        self._chunks = _decompress_gzip(request.stream()) if is_gzip else request.stream()

    async def read_chunk(self) -> bytes | None:
        """Return the next chunk, which may be empty, or None at the end of the body."""
        if self._received_bytes <= SMALL_BODY_BYTES:
            chunk = await anext(self._chunks, None)
        else:
            try:
                async with asyncio.timeout(STALL_TIMEOUT_SECONDS):
                    chunk = await anext(self._chunks, None)
            except TimeoutError:
                message = f"No body data arrived for {STALL_TIMEOUT_SECONDS:g} seconds."
                raise ProblemError(408, message, "Send the request again.", field="body") from None
        self._received_bytes += len(chunk or b"")
        if self._received_bytes > self._max_bytes:
            raise self._build_size_error()
        if chunk is None:  # The key may have been revoked while the body arrived.
            await revalidate_caller(self._scope)
        return chunk

    def _build_size_error(self) -> ProblemError:
        message = f"The body is over the limit of {self._max_bytes:,} bytes."
        return ProblemError(413, message, "Split it; /batch accepts much more as JSON Lines.", field="body")


async def _decompress_gzip(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    decompressor = zlib.decompressobj(wbits=31)
    error = ProblemError(400, "The body is not one complete gzip stream.", "Compress it again.", field="body")
    async for chunk in chunks:
        while chunk:
            try:
                yield decompressor.decompress(chunk, INFLATE_CHUNK_BYTES)
            except zlib.error:
                raise error from None
            if decompressor.unused_data:
                raise error
            chunk = decompressor.unconsumed_tail
    yield decompressor.flush()
    if not decompressor.eof:
        raise error


async def read_body(request: Request, max_bytes: int, budget: MemoryBudget) -> bytes:
    body, stream = bytearray(), BodyStream(request, max_bytes)
    while (chunk := await stream.read_chunk()) is not None:
        body += chunk
        if len(body) > SMALL_BODY_BYTES:  # Small requests still succeed while large ones fill the budget.
            budget.reserve_bytes(request.scope, len(chunk))
    return body.take_bytes()


async def spool_json_lines(
    request: Request, max_bytes: int, max_line_bytes: int, budget: MemoryBudget
) -> Iterator[bytes]:
    """Buffer a whole JSON Lines body, and return an iterator over its non-blank lines.

    Most clients send the whole body before they read the response, so responding while it arrives would
    deadlock. The body may describe companies that must not reach a disk, so it is compressed in memory.
    """
    blocks: deque[bytes] = deque()
    pending = bytearray()
    complete_length = 0  # The prefix of `pending` that consists of complete lines.
    compressed_bytes = 0
    stream = BodyStream(request, max_bytes)
    while (chunk := await stream.read_chunk()) is not None:
        if (newline_index := chunk.rfind(b"\n")) >= 0:
            complete_length = len(pending) + newline_index + 1
        pending += chunk
        budget.reserve_bytes(request.scope, len(chunk))
        if len(pending) - complete_length > max_line_bytes:
            message = f"A line is over the limit of {max_line_bytes:,} bytes."
            raise ProblemError(413, message, "Put each request on a separate line.", field="body")
        if complete_length >= SPOOL_BLOCK_BYTES:
            block = zlib.compress(pending.take_bytes(complete_length).strip(), 1)
            blocks.append(block)
            await asyncio.sleep(0)  # One read of gzip data may inflate to a thousand blocks.
            budget.reserve_bytes(request.scope, len(block) - complete_length)
            complete_length = 0
            compressed_bytes += len(block)
            if compressed_bytes > budget.capacity_bytes // 2:
                raise ProblemError(413, "The batch is too large to buffer.", "Split it.", field="body")
    blocks.append(zlib.compress(pending, 1))
    return _iter_lines(blocks)


def _iter_lines(blocks: deque[bytes]) -> Iterator[bytes]:
    while blocks:
        yield from filter(bytes.strip, zlib.decompress(blocks.popleft()).split(b"\n"))


def reject_nul(body: bytes) -> None:
    """Reject JSON that contains a NUL character, which Postgres cannot store and no company's text needs."""
    if b"\\u0000" in body and _ESCAPED_NUL.search(body):
        message = "The body contains a NUL character."
        raise InvalidInputError(message, remedy="Remove each \\u0000.", field="body")


def parse_json[T](validate_json: Callable[[bytes], T], body: bytes) -> T:
    """Parse `body` with a pydantic validator, reporting a failure as the request's error."""
    check_json_limits(body)
    reject_nul(body)
    try:
        return validate_json(body.removeprefix(BOM_UTF8))
    except ValidationError as error:
        raise InvalidRequestError(error) from None


def validate_data[Model: BaseModel](model: type[Model], data: object) -> Model:
    """Validate `data` as `model`, reporting a failure as the request's error."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise InvalidRequestError(error) from None


def parse_query_string(request: Request, *, keep_blank_values: bool = False) -> list[tuple[str, str]]:
    """Return the names and values of the query parameters. Unlike Starlette, reject invalid UTF-8."""
    try:
        query_string: str = request.scope["query_string"].decode()
        return parse_qsl(
            query_string, keep_blank_values, errors="strict", max_num_fields=MAX_QUERY_PARAMETERS
        )
    except ValueError:
        message = f"The query string must be UTF-8, with at most {MAX_QUERY_PARAMETERS:,} parameters."
        raise InvalidInputError(message, remedy="Use the POST form.", field="query") from None
