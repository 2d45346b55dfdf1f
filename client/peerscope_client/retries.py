"""The sans-I/O protocol between operations and clients, and the retry policy that connects them.

An operation is a generator that yields requests and receives responses. `RetryPolicy` expands it into
actions, which `Client` executes by blocking and `AsyncClient` by awaiting.
"""

import random
import re
import time
import uuid
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz

import httpx

from peerscope_client.errors import ApiError, Unreachable

INITIAL_DELAY_SECONDS = 0.25
# The service did not execute the request, so a retry is safe even if it is not idempotent.
RATE_LIMIT_STATUS = 429
# The request may have been executed: even a 503 can follow a stored write.
TRANSIENT_ERROR_STATUSES = (502, 503, 504)
OVERLOAD_STATUSES = (429, 503)
# The writes that the service applies at most once for each `Idempotency-Key`.
_DEDUPLICATED_PATH = re.compile(r"/?(lists|(workspace/)?(companies|relations|affiliations))([/?]|$)")

type QueryParameters = Mapping[str, str | int | bool | Sequence[str]]


@dataclass(frozen=True)
class Request:
    """An HTTP request to send. The reply to an operation is the successful response."""

    method: str
    path: str
    body: object = None
    params: QueryParameters | None = None
    # Whether a repeat is harmless, even after another client's write. See `build_write_request`.
    is_idempotent: bool = True
    headers: Mapping[str, str] = frozendict()


def build_write_request(
    method: str,
    path: str,
    body: object = None,
    *,
    if_match: str | None = None,
    params: QueryParameters | None = None,
) -> Request:
    """Return a request that is retried after an unknown outcome only if the service deduplicates it."""
    headers = {} if if_match is None else {"If-Match": if_match}
    if is_deduplicated := bool(_DEDUPLICATED_PATH.match(path)):
        headers["Idempotency-Key"] = str(uuid.uuid4())
    return Request(method, path, body, params, is_idempotent=is_deduplicated, headers=headers)


@dataclass(frozen=True)
class Emit[T]:
    """An item to yield to the caller."""

    item: T


@dataclass(frozen=True)
class Backoff:
    """A delay before a retry. The reply is True, or False without a delay if retries are exhausted."""

    attempt: int


@dataclass(frozen=True)
class Sleep:
    seconds: float


type Operation[T] = Generator[Request, httpx.Response, T]
type StreamingOperation[T] = Generator[Request | Backoff | Emit[T], object]
type Action[T] = Request | Sleep | Emit[T]
# The outcome of sending a request once; None for the other actions.
type Outcome = httpx.Response | httpx.RequestError | None
type ActionPlan[T] = Generator[Action[T], Outcome]


def emit_result[T](operation: Operation[T]) -> StreamingOperation[T]:
    """Convert `operation` to a streaming operation that emits its one result."""
    yield Emit((yield from operation))


@dataclass(frozen=True)
class RetryPolicy:
    """Exponential backoff with jitter, which honors `Retry-After`."""

    max_retries: int
    max_delay_seconds: float

    def plan_actions[T](self, operation: StreamingOperation[T]) -> ActionPlan[T]:
        """Expand the steps of `operation` into single attempts and the delays between them."""
        reply: object = None
        with closing(operation):
            while True:
                try:
                    step = operation.send(reply)
                except StopIteration:
                    return
                if isinstance(step, Request):
                    reply = yield from self._send_with_retries(step)
                elif isinstance(step, Emit):
                    reply = yield step
                elif reply := step.attempt < self.max_retries:
                    yield Sleep(self._compute_delay(step.attempt))

    def _compute_delay(self, attempt: int) -> float:
        return min(INITIAL_DELAY_SECONDS * 2**attempt * random.uniform(1, 1.5), self.max_delay_seconds)

    def _send_with_retries(self, request: Request) -> Generator[Request | Sleep, Outcome, httpx.Response]:
        attempt = 0
        while True:
            outcome = yield request
            assert outcome is not None
            is_last_attempt = attempt == self.max_retries
            delay_seconds = self._compute_delay(attempt)
            if isinstance(outcome, httpx.RequestError):
                is_unsent = isinstance(outcome, httpx.ConnectError | httpx.ConnectTimeout)
                if is_last_attempt or not (is_unsent or request.is_idempotent):
                    raise _build_unreachable_error(outcome) from outcome
            elif outcome.is_success:
                return outcome
            else:
                is_retryable = outcome.status_code == RATE_LIMIT_STATUS or (
                    outcome.status_code in TRANSIENT_ERROR_STATUSES and request.is_idempotent
                )
                # A retry before `Retry-After` would be rejected again, so the delay is never capped.
                delay_seconds = max(delay_seconds, _parse_retry_after(outcome))
                if is_last_attempt or not is_retryable or delay_seconds > self.max_delay_seconds:
                    raise ApiError.from_response(outcome)
            yield Sleep(delay_seconds)
            attempt += 1


def _parse_retry_after(response: httpx.Response) -> float:
    """Return `Retry-After` in seconds, or 0. The header holds either seconds or an HTTP date."""
    header = response.headers.get("Retry-After", "")
    if header.isdecimal():
        return float(header)
    date = parsedate_tz(header)
    return mktime_tz(date) - time.time() if date else 0.0


def _build_unreachable_error(error: httpx.RequestError) -> Unreachable:
    return Unreachable(
        f"No response from {error.request.url.netloc.decode()} ({str(error) or type(error).__name__}). "
        "Check the service URL, and that `peerscope serve` or `peerscope demo` is running there."
    )
