"""The API's blocking client for the worker. Calls wait while it starts, and fail fast while it is down."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import batched
from typing import Literal

import httpx
import msgspec

from peerscope.settings import Settings
from peerscope.worker.process import WorkerProcess
from peerscope.worker.protocol import (
    MEDIA_TYPE,
    ErrorResponse,
    LoadRequest,
    LoadResponse,
    RunRequest,
    RunResponse,
    encode_message,
    load_shared_token,
)
from peerscope_model.errors import UnavailableError
from peerscope_model.messages import TaskItem, TaskName, TaskResult

log = logging.getLogger(__name__)

STARTUP_TIMEOUT_SECONDS = 120.0
STARTUP_PING_INTERVAL_SECONDS = 0.1
PING_INTERVAL_SECONDS = 0.5
PING_TIMEOUT_SECONDS = 5.0
MAX_IDLE_CONNECTIONS = 32
# More than the number of calling threads: an abandoned call occupies its thread until it times out.
CALL_THREAD_COUNT = 64
_RETRY_REMEDY = "Retry shortly; queries about stored companies still work."

# False on threads that must not block on the worker, such as the event loop.
blocking_allowed: ContextVar[bool] = ContextVar("blocking_allowed", default=True)
_deadline: ContextVar[float] = ContextVar("deadline", default=float("inf"))


class WouldBlockError(Exception):
    """The operation needs the worker, and must be retried on a thread where `blocking_allowed` is true."""


@contextmanager
def limit_worker_time(seconds: float) -> Iterator[None]:
    """Set one deadline for all worker calls in the block. After it, they raise `UnavailableError`."""
    with _deadline.set(time.monotonic() + seconds):
        yield


def _compute_timeout(max_seconds: float) -> float:
    """Return the seconds until the current deadline, at most `max_seconds`."""
    timeout_seconds = min(max_seconds, _deadline.get() - time.monotonic())
    if timeout_seconds <= 0:
        raise UnavailableError("The inference worker did not respond in time.", remedy=_RETRY_REMEDY)
    return timeout_seconds


class WorkerClient:
    """Calls the worker at PEERSCOPE_WORKER_URL, or else a child process that it starts.

    A monitor thread pings the worker to keep `state` current. Each ping also preloads `snapshot_id`.
    """

    def __init__(self, settings: Settings) -> None:
        self.state: Literal["starting", "up", "down"] = "starting"
        self.queue_depth = 0
        self.failure_count = 0
        self.snapshot_id: str | None = None
        self.child_process = None if settings.worker_url else WorkerProcess(settings)
        self._settings = settings
        token = self.child_process.token if self.child_process else load_shared_token(settings)
        self._http = httpx.Client(
            headers={"authorization": f"Bearer {token}"},
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=MAX_IDLE_CONNECTIONS),
            verify=(settings.worker_url or "").startswith("https"),  # CA certificates are slow to load.
            trust_env=False,  # Companies described in requests must not pass through a proxy.
        )
        self._last_error = UnavailableError("The inference worker is starting.", remedy=_RETRY_REMEDY)
        self._executor = ThreadPoolExecutor(CALL_THREAD_COUNT, "worker-call")
        self._next_outage: Future = Future()  # Completes when `state` next becomes "down".
        self._outage_lock = threading.Lock()
        self._startup_finished = threading.Event()
        self._closed = threading.Event()
        threading.Thread(target=self._monitor_worker, name="worker-monitor", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self._set_state("down", UnavailableError("The service is stopping.", remedy="Try another replica."))
        if self.child_process:
            self.child_process.stop()

    def run_task(
        self, snapshot_id: str, task: TaskName, items: Sequence[TaskItem], *, is_exclusive: bool = False
    ) -> list[TaskResult]:
        """Return one result per item. With `is_exclusive`, no other call's items share their micro-batch.

        `WouldBlockError` is raised even for empty `items`, so a caller can check before it starts any work.
        """
        if not blocking_allowed.get():
            raise WouldBlockError
        if not items:
            return []
        results: list[TaskResult] = []
        try:
            self._startup_finished.wait(_compute_timeout(STARTUP_TIMEOUT_SECONDS))
            # Splitting a large call lets small calls run between its batches.
            for batch in batched(items, self._settings.worker_batch, strict=False):
                timeout_seconds = _compute_timeout(self._settings.worker_timeout)
                results += self._run_batch(
                    RunRequest(snapshot_id, task, batch, timeout_seconds, is_exclusive)
                )
        except UnavailableError:
            self.failure_count += 1
            raise
        return results

    def _run_batch(self, request: RunRequest[TaskItem]) -> list[TaskResult]:
        # A busy worker still answers pings, so an outage reveals a hung one long before the call times out.
        outage = self._next_outage
        if self.state == "up":
            call = self._executor.submit(self._post, "/run", request, RunResponse, request.timeout_seconds)
            if call in wait([call, outage], return_when=FIRST_COMPLETED).done:
                return call.result().results
        raise UnavailableError(self._last_error.message, remedy=self._last_error.remedy)

    def _post[Message](
        self, path: str, request: msgspec.Struct, response_type: type[Message], timeout_seconds: float
    ) -> Message:
        base_url = self.child_process.url if self.child_process else self._settings.worker_url
        if not base_url:
            raise UnavailableError("The inference worker is restarting.", remedy=_RETRY_REMEDY)
        content = encode_message(request)
        try:
            response = self._http.post(base_url.rstrip("/") + path, content=content, timeout=timeout_seconds)
        except httpx.HTTPError as error:
            raise UnavailableError("The inference worker does not respond.", remedy=_RETRY_REMEDY) from error
        if response.headers.get("content-type") != MEDIA_TYPE:
            message = f"The worker's URL returned status {response.status_code} with no worker message."
            raise UnavailableError(message, remedy=_RETRY_REMEDY)
        try:
            if response.is_success:
                return msgspec.msgpack.decode(response.content, type=response_type)
            error_response = msgspec.msgpack.decode(response.content, type=ErrorResponse)
        except msgspec.DecodeError as error:
            remedy = "Run the same version of Peerscope for the API and the worker."
            raise UnavailableError(f"The worker's response is invalid: {error}.", remedy=remedy) from error
        raise error_response.build_error(_RETRY_REMEDY)

    def _set_state(self, state: Literal["up", "down"], error: UnavailableError | None = None) -> None:
        if state != self.state and not self._closed.is_set():
            level, fields = (logging.WARNING, {"reason": error.message}) if error else (logging.INFO, {})
            log.log(level, f"The worker is {state}", extra={"fields": fields})
        self.state, self._last_error = state, error or self._last_error
        self._startup_finished.set()
        if state == "down":
            with self._outage_lock:
                outage, self._next_outage = self._next_outage, Future()
            outage.set_result(None)

    def _monitor_worker(self) -> None:
        while not self._closed.wait(
            STARTUP_PING_INTERVAL_SECONDS if self.state == "starting" else PING_INTERVAL_SECONDS
        ):
            child = self.child_process
            is_first_start = child is not None and not child.url and not child.restart_count
            if self.snapshot_id and not is_first_start:
                self._ping_worker(self.snapshot_id)
            if self.snapshot_id and child:
                child.restart_if_hung()
        self._http.close()

    def _ping_worker(self, snapshot_id: str) -> None:
        try:
            response = self._post("/load", LoadRequest(snapshot_id), LoadResponse, PING_TIMEOUT_SECONDS)
        except UnavailableError as error:
            if self.child_process and self.child_process.url and not error.__cause__:  # It reported an error.
                self.child_process.record_response(is_ready=False)
            # A healthy worker may not respond while it imports torch.
            if not (self.state == "starting" and isinstance(error.__cause__, httpx.ReadTimeout)):
                self._set_state("down", error)
            return
        if self.child_process:
            self.child_process.record_response(is_ready=response.is_ready)
        self.queue_depth = response.queue_depth
        if response.is_ready:
            self._set_state("up")
        elif self.state == "down":  # It responds again, so calls can wait for its models instead of failing.
            self.state = "starting"
            self._startup_finished.clear()
