"""The `batch` operation: chunking, resending after overload, and progress."""

import itertools
import re
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from importlib.util import find_spec

import httpx
from pydantic_core import from_json
lazy from rich.console import Console
lazy from rich.progress import MofNCompleteColumn, Progress

from peerscope_client.errors import ApiError, ClientError
from peerscope_client.results import (
    RESPONSE_MODELS,
    BatchResult,
)
from peerscope_client.retries import OVERLOAD_STATUSES, Backoff, Emit, Request, StreamingOperation
from peerscope_client.schemas.base import Problem

# `{"endpoint": ..., "body": ..., "id": ...}`
type BatchEntry = Mapping[str, object]

# Reads the status of a batch line without parsing it. A JSON string cannot contain this text unescaped.
_STATUS_PATTERN = re.compile(rb'"status": ?(\d+)')


def batch(
    requests: Iterable[BatchEntry], *, progress: bool = True, chunk_size: int = 200
) -> StreamingOperation[BatchResult]:
    """Yield a result for each `{"endpoint": ..., "body": ..., "id": ...}`, in order. Each fails separately.

    Sending `chunk_size` requests at a time bounds both memory use and the work that a retry repeats.
    The progress bar needs Rich, and appears only in a terminal or a notebook.
    """
    if chunk_size < 1:
        raise ValueError(f"chunk_size must be at least 1, not {chunk_size}.")
    total = len(requests) if isinstance(requests, Sized) else None
    indexes = itertools.count()
    with _show_progress_bar(total, enabled=progress) as advance:
        for chunk in itertools.batched(requests, chunk_size, strict=False):
            lines = yield from _send_chunk(chunk)
            advance(len(chunk))
            # Lines are parsed one at a time: holding a whole chunk's objects doubles the GC cost.
            for batch_request, line in zip(chunk, lines, strict=True):
                yield Emit(_parse_batch_line(next(indexes), batch_request, line))


def _send_chunk(chunk: Sequence[BatchEntry]) -> Generator[Request | Backoff, object, list[bytes]]:
    """Return a response line for each request, resending only those rejected for overload."""
    lines_by_index: dict[int, bytes] = {}
    pending_indexes = list(range(len(chunk)))
    for attempt in itertools.count():
        response = yield Request("POST", "/batch", {"requests": [chunk[index] for index in pending_indexes]})
        assert isinstance(response, httpx.Response)
        lines = response.content.splitlines()
        # The service ends a batch early if its key is revoked (401) or cannot be checked (503).
        last_status = _read_status(lines[-1]) if lines else None
        if last_status == 401:
            raise ApiError(Problem.model_validate(from_json(lines[-1])["body"]))
        if last_status == 503:
            lines += lines[-1:] * (len(pending_indexes) - len(lines))
        if len(lines) != len(pending_indexes):
            raise ClientError(
                f"{len(pending_indexes)} requests got {len(lines)} responses. Run the batch again."
            )
        lines_by_index.update(zip(pending_indexes, lines, strict=True))
        pending_indexes = [
            index for index in pending_indexes if _read_status(lines_by_index[index]) in OVERLOAD_STATUSES
        ]
        if not pending_indexes or not (yield Backoff(attempt)):
            break
    return list(lines_by_index.values())


def _read_status(line: bytes) -> int:
    if match := _STATUS_PATTERN.search(line):
        return int(match[1])
    raise ClientError("A line of the /batch response has no status. Check the service URL.")


def _parse_batch_line(index: int, batch_request: BatchEntry, line: bytes) -> BatchResult:
    record = from_json(line)
    request_id, body = record.get("id"), record["body"]
    if record["status"] >= 400:
        return BatchResult(index, request_id, None, ApiError(Problem.model_validate(body)))
    model = RESPONSE_MODELS[str(batch_request["endpoint"])]
    return BatchResult(index, request_id, model.model_validate(body), None)


@contextmanager
def _show_progress_bar(total: int | None, *, enabled: bool) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances the bar by a number of requests."""
    if not enabled or find_spec("rich") is None:
        yield lambda count: None
        return
    console = Console(stderr=True)
    is_interactive = console.is_terminal or console.is_jupyter
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    # By default Rich captures stdout, to which the caller may be writing results.
    with Progress(*columns, console=console, disable=not is_interactive, redirect_stdout=False) as bar:
        task_id = bar.add_task("Requests", total=total)
        yield lambda count: bar.advance(task_id, count)
