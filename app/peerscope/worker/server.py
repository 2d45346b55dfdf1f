"""The worker's HTTP server. It loads the models of snapshots and runs tasks on them in micro-batches."""

import asyncio
import hmac
import logging
import re
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

import msgspec
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from peerscope.logs import configure_logging
from peerscope.server import Server, format_listener_url, open_listener
from peerscope.settings import Settings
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
from peerscope.worker.watchdog import Watchdog
from peerscope_model.batching import MicroBatcher
from peerscope_model.errors import BadSnapshotError, PeerscopeError, UnavailableError
from peerscope_model.messages import TaskItem, TaskName, TaskResult, TaskRunner
from peerscope_model.snapshot import Snapshot

# Imports torch, on the loader thread and with the port already open.
lazy from peerscope_model.inference import Inference

log = logging.getLogger(__name__)

MAX_LOADED_SNAPSHOTS = 2  # Replicas switch snapshots at slightly different times.
LOAD_RETRY_SECONDS = 5.0


class ModelCache:
    """An LRU cache of models by snapshot id. It loads on a thread, so the old snapshot serves meanwhile."""

    def __init__(self, settings: Settings, watchdog: Watchdog) -> None:
        self._settings = settings
        self._watchdog = watchdog
        self._executor = ThreadPoolExecutor(1, "loader")
        self._runners: OrderedDict[str, Future[TaskRunner]] = OrderedDict()
        self._retry_times: dict[str, float] = {}

    def request_runner(self, snapshot_id: str) -> Future[TaskRunner]:
        """Return the future task runner of a snapshot, and start loading it if necessary."""
        if not re.fullmatch(r"\w[\w-]*", snapshot_id):
            raise BadSnapshotError("`snapshot_id` is not a valid snapshot id.")
        if time.monotonic() > self._retry_times.get(snapshot_id, float("inf")):
            del self._retry_times[snapshot_id]
            self._runners.pop(snapshot_id, None)
        if snapshot_id not in self._runners:
            self._runners[snapshot_id] = self._executor.submit(
                lambda: self._watchdog.watch_runner(self._load_runner(snapshot_id))
            )
        self._runners.move_to_end(snapshot_id)
        while len(self._runners) > MAX_LOADED_SNAPSHOTS:
            self._runners.popitem(last=False)
        return self._runners[snapshot_id]

    def _load_runner(self, snapshot_id: str) -> TaskRunner:
        try:
            snapshot = Snapshot.open(self._settings.snapshots_directory / snapshot_id)
            inference = Inference(snapshot, self._settings.device, self._settings.text_model)
        except Exception as error:
            self._retry_times[snapshot_id] = time.monotonic() + LOAD_RETRY_SECONDS
            reason = str(error) if isinstance(error, PeerscopeError) else f"{type(error).__name__}: {error}"
            log.exception("The models can't be loaded", extra={"fields": {"reason": reason}})
            raise UnavailableError(f"The worker can't load its models. {reason}") from error
        log.info("The models are loaded", extra={"fields": {"snapshot": snapshot_id}})
        return inference.run_task


def _build_error_response(error: PeerscopeError, status_code: int) -> Response:
    return Response(encode_message(ErrorResponse.from_error(error)), status_code, media_type=MEDIA_TYPE)


def _create_route[Message](
    path: str,
    token: str,
    message_type: type[Message],
    handler: Callable[[Message], Awaitable[msgspec.Struct]],
) -> Route:
    """Create a POST route that checks `token`, decodes the body and encodes the result or the error."""
    expected_header = f"Bearer {token}".encode()
    decoder = msgspec.msgpack.Decoder(message_type)

    async def handle_request(request: Request) -> Response:
        if not hmac.compare_digest(request.headers.get("authorization", "").encode(), expected_header):
            remedy = "Give the API and the worker the same PEERSCOPE_WORKER_TOKEN."
            return _build_error_response(
                UnavailableError("The worker rejected the token.", remedy=remedy), 401
            )
        try:
            result = await handler(decoder.decode(await request.body()))
            return Response(encode_message(result), media_type=MEDIA_TYPE)
        except ClientDisconnect:
            return Response(status_code=400)
        except PeerscopeError as error:
            return _build_error_response(error, 503 if isinstance(error, UnavailableError) else 422)
        except Exception:
            log.exception("A call failed")
            failure = UnavailableError("The worker failed on this call.", remedy="See the worker's log.")
            return _build_error_response(failure, 500)

    return Route(path, handle_request, methods=["POST"])


def create_worker_app(settings: Settings, token: str, *, exit_on_hang: bool = False) -> Starlette:
    """Create the ASGI application. Every route except `/healthz` requires `token`."""
    watchdog = Watchdog(settings.worker_timeout)
    model_cache = ModelCache(settings, watchdog)
    batcher = MicroBatcher[TaskName, TaskItem, TaskResult](settings.worker_queue, settings.worker_batch)

    async def load_models(request: LoadRequest) -> LoadResponse:
        future = model_cache.request_runner(request.snapshot_id)
        if is_ready := future.done():
            future.result()  # Raises the error of a failed load.
        return LoadResponse(is_ready, batcher.queue_depth)

    async def run_task(request: RunRequest[TaskItem]) -> RunResponse[TaskResult]:
        # Shielded because other requests wait for the same load.
        runner = await asyncio.shield(asyncio.wrap_future(model_cache.request_runner(request.snapshot_id)))
        if request.is_exclusive:  # Only calls of the same function object are batched together.
            runner = partial(runner)
        future = batcher.submit(runner, request.task, list(request.items), request.timeout_seconds)
        return RunResponse(await asyncio.wrap_future(future))

    async def check_health(request: Request) -> Response:
        return JSONResponse({"status": "ok"})

    return Starlette(
        routes=[
            _create_route("/load", token, LoadRequest, load_models),
            _create_route("/run", token, RunRequest, run_task),
            Route("/healthz", check_health),
        ],
        lifespan=watchdog.run_timer if exit_on_hang else None,
    )


def run_worker(settings: Settings, host: str = "127.0.0.1", port: int = 8001) -> None:
    """Serve as a standalone worker until SIGTERM or Ctrl-C."""
    app = create_worker_app(settings, load_shared_token(settings), exit_on_hang=True)
    configure_logging(settings.log_level)
    with open_listener(host, port) as listener:
        log.info("The worker is listening", extra={"fields": {"address": format_listener_url(listener)}})
        Server(app, settings).run([listener])
