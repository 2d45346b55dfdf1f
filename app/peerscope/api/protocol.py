"""Uvicorn's HTTP/1.1 protocol, with the limits and the corrections that the API needs."""

import asyncio
from http import HTTPStatus
from typing import cast, override

from httptools import HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from peerscope.api.errors import ProblemError, build_problem_response
from peerscope.api.middleware import MAX_HEADER_BYTES, build_header_size_error

MAX_URL_BYTES = 65_535  # The limit of httptools.
# The parser buffers a request's head or trailer. The middleware applies the exact limit to a complete head.
MAX_BUFFERED_BYTES = MAX_URL_BYTES + 2 * MAX_HEADER_BYTES
# Closing a socket that has unread input resets it, so a rejected client has this long to finish sending.
LINGER_SECONDS = 1.0


class CoalescingTransport:
    """Buffers writes until the next event loop iteration.

    Uvicorn writes a response's head and body separately, which costs two system calls and two TCP segments.
    """

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport = transport
        self._loop = loop
        self._buffer: list[bytes] = []
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> object:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._buffer:
            self._loop.call_soon(self._flush_buffer)
        self._buffer.append(data)

    def close(self) -> None:
        self._flush_buffer()
        self._transport.close()

    def _flush_buffer(self) -> None:
        chunks, self._buffer = self._buffer, []
        if chunks and not self.is_closing():
            self._transport.writelines(chunks)


class RequestParser(HttpRequestParser):
    """httptools stops after the head of a request with `Upgrade`. This keeps the rest of the input."""

    unparsed_data: bytes | None = None

    @override
    def feed_data(self, data: bytes) -> None:  # type: ignore[override]
        try:
            super().feed_data(data)
        except HttpParserUpgrade as upgrade:
            self.unparsed_data = data[upgrade.args[0] :]


class ApiHttpProtocol(HttpToolsProtocol):
    """Coalesces writes, limits a request's head, ignores `Upgrade`, and answers a half-closed connection."""

    parser: RequestParser
    _buffered_bytes = 0  # Received since the parser last completed a head or emitted body data.

    @override
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport = cast(asyncio.Transport, CoalescingTransport(transport, self.loop))
        self._reset_parser()

    @override
    def data_received(self, data: bytes | memoryview) -> None:
        self._buffered_bytes += len(data)
        super().data_received(data)
        while self.parser and self.parser.unparsed_data is not None:
            self._reparse_without_upgrade(self.parser.unparsed_data)
        if self._buffered_bytes > MAX_BUFFERED_BYTES and self.parser:
            is_url_too_long = len(getattr(self, "url", b"")) > MAX_URL_BYTES
            self._reject_request(_build_syntax_error() if is_url_too_long else build_header_size_error())

    @override
    def on_headers_complete(self) -> None:
        self._buffered_bytes = 0
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    @override
    def on_body(self, body: bytes) -> None:
        self._buffered_bytes = 0
        super().on_body(body)

    @override
    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()

    @override
    def eof_received(self) -> bool:  # type: ignore[override]
        """Keep the connection open until a request that has arrived whole is answered."""
        if self.cycle and not (self.cycle.more_body or self.cycle.response_complete):
            self.cycle.keep_alive = False
        else:
            self.transport.close()
        return True

    @override
    def send_400_response(self, msg: str) -> None:
        self._reject_request(_build_syntax_error())

    def _reset_parser(self) -> None:
        self.parser = RequestParser(self)
        # As in Uvicorn: a request with `Connection: close` is answered even if more input follows it.
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)

    def _reparse_without_upgrade(self, remaining_data: bytes) -> None:
        """Parse the request again without its `Upgrade` header, which makes httptools skip the body."""
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        if method == b"CONNECT":  # httptools treats it as an upgrade whatever its headers.
            return self._reject_request(_build_syntax_error())
        lines = [b"%b %b HTTP/%b" % (method, self.url, version)]
        lines += [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
        self._reset_parser()
        super().data_received(b"\r\n".join([*lines, b"", remaining_data]))

    def _reject_request(self, error: ProblemError) -> None:
        """Send the problem document, discard further input, and close the connection."""
        response, status = build_problem_response(error), HTTPStatus(error.status_code)
        status_line = f"HTTP/1.1 {status.value} {status.phrase}".encode()
        head = [status_line, *map(b": ".join, response.raw_headers), b"connection: close"]
        self.transport.write(b"\r\n".join([*head, b"", response.body]))
        self.parser = None  # type: ignore[assignment]
        if self.cycle:  # The handler of a request with a malformed body must not send a second response.
            self.cycle.disconnected = True
            self.cycle.message_event.set()
        self.flow.resume_reading()
        self.loop.call_later(LINGER_SECONDS, self.transport.close)


def _build_syntax_error() -> ProblemError:
    message = f"The request is not valid HTTP, or its URL is over {MAX_URL_BYTES:,} bytes."
    return ProblemError(400, message, "Percent-encode the URL, or use a POST form.")
