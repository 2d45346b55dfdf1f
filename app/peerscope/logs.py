"""Logs as JSON lines on stderr. A search can reveal a deal, so request data is never logged."""

import asyncio
import logging
import sys
import time
import traceback
from contextlib import suppress
from typing import override

import msgspec

FLUSH_INTERVAL_SECONDS = 0.1

_ENCODER = msgspec.json.Encoder(enc_hook=str)


def _get_timestamp() -> float:
    return round(time.time() * 1000) / 1000  # `round(x, 3)` is slower: it converts through a string.


class JsonFormatter(logging.Formatter):
    """Includes `extra={"fields": {...}}`. Omits an exception's message, which may quote request data."""

    @override
    def format(self, record: logging.LogRecord) -> str:
        fields = {"logger": record.name, **getattr(record, "fields", {})}
        if record.exc_info and (error := record.exc_info[1]):
            frames = traceback.extract_tb(error.__traceback__)
            fields["error"] = type(error).__name__
            fields["frames"] = [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames]
        event = record.getMessage()
        if record.name == "asyncio":  # Its later lines contain object reprs, which may quote request data.
            event = event.partition("\n")[0]
        entry = {"time": _get_timestamp(), "level": record.levelname.lower(), "event": event, **fields}
        return _ENCODER.encode(entry).decode()


def configure_logging(level: str) -> None:
    """Log Peerscope at `level`, and libraries, whose verbose output may contain queries, at warning."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("peerscope").setLevel(level.upper())


class RequestLog:
    """A buffered log with one line per request. `logging` would cost a third of a cached response's time."""

    def __init__(self, level: str) -> None:
        self._is_enabled = level in ("debug", "info")
        self._entries: list[dict[str, object]] = []

    def log_request(
        self, request_id: str, method: str, route: str, status: int, seconds: float, key_id: str | None
    ) -> None:
        if not self._is_enabled:
            return
        if not self._entries:
            asyncio.get_running_loop().call_later(FLUSH_INTERVAL_SECONDS, self.flush)
        self._entries.append(
            {
                "time": _get_timestamp(),
                "level": "info",
                "event": "request",
                "request_id": request_id,
                "method": method,
                "route": route,
                "status": status,
                "ms": round(seconds * 100_000) / 100,
                "key_id": key_id or None,
            }
        )

    def flush(self) -> None:
        entries, self._entries = self._entries, []
        with suppress(OSError, ValueError):  # A full disk or a closed pipe must not fail requests.
            sys.stderr.write(_ENCODER.encode_lines(entries).decode())
            sys.stderr.flush()
