"""The worker client and the protocol, against stub workers on loopback."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import numpy as np
import pytest
from hosting import host_app
from servers import wait_until
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from peerscope.settings import Settings
from peerscope.worker import client, server
from peerscope.worker.protocol import MEDIA_TYPE, LoadResponse, RunResponse, encode_message
from peerscope_model import errors
from peerscope_model.errors import InsufficientDataError, InvalidInputError, UnavailableError


@pytest.fixture
def settings(tmp_path):
    return Settings(home=tmp_path, worker_token="token", worker_timeout=600, worker_batch=2)


@contextmanager
def connect_to_worker(app, settings):
    with (
        host_app(app, settings) as url,
        closing(client.WorkerClient(settings.model_copy(update={"worker_url": url}))) as worker,
    ):
        worker.snapshot_id = "one"
        yield worker


def create_stub_worker(settings, monkeypatch, run_task):
    """Return the real worker application, with `run_task` in place of a snapshot's models."""
    monkeypatch.setattr(server.ModelCache, "_load_runner", lambda self, snapshot_id: run_task)
    return server.create_worker_app(settings, "token")


def test_items_round_trip_in_order_across_batches(settings, monkeypatch):
    items = [{"key": bytes([index]), "k": np.int64(index), "year": np.float64(0.5)} for index in range(5)]
    app = create_stub_worker(settings, monkeypatch, lambda task, items: list(items))
    with connect_to_worker(app, settings) as worker:
        assert worker.run_task("one", "nearest", items) == items


@pytest.mark.parametrize(
    ("raised_class", "expected_class"),
    [
        (InvalidInputError, InvalidInputError),
        (InsufficientDataError, InsufficientDataError),
        (UnavailableError, UnavailableError),
        (errors.BadSnapshotError, UnavailableError),
    ],
)
def test_client_errors_keep_their_class_across_the_connection(
    settings, monkeypatch, raised_class, expected_class
):
    """The class decides between status 422 and 503."""

    def raise_error(task, items):
        raise raised_class("It failed.", remedy="Correct it.")

    with connect_to_worker(create_stub_worker(settings, monkeypatch, raise_error), settings) as worker:
        with pytest.raises(expected_class, match=r"It failed\. Correct it\."):
            worker.run_task("one", "text", [{}])
        assert worker.failure_count == (expected_class is UnavailableError)


def test_worker_with_another_protocol_is_unavailable(settings):
    async def send_empty_map(request):
        return Response(b"\x80", media_type=MEDIA_TYPE)

    app = Starlette(routes=[Route("/load", send_empty_map, methods=["POST"])])
    with connect_to_worker(app, settings) as worker, pytest.raises(UnavailableError, match="same version"):
        worker.run_task("one", "text", [{}])


def test_call_waits_for_a_busy_worker_but_not_for_a_hung_one(settings, monkeypatch):
    monkeypatch.setattr(client, "PING_INTERVAL_SECONDS", 0.02)
    blocked_paths, requested_paths = set(), []
    responses = {"/load": LoadResponse(is_ready=True, queue_depth=0), "/run": RunResponse(["done"])}

    async def handle_request(request):
        requested_paths.append(request.url.path)
        while request.url.path in blocked_paths:
            await asyncio.sleep(0.01)
        return Response(encode_message(responses[request.url.path]), media_type=MEDIA_TYPE)

    app = Starlette(routes=[Route(path, handle_request, methods=["POST"]) for path in responses])
    with ThreadPoolExecutor(1) as executor, connect_to_worker(app, settings) as worker:
        try:
            blocked_paths.add("/run")
            call = executor.submit(worker.run_task, "one", "text", [{}])
            wait_until(lambda: "/run" in requested_paths[:-5], "five pings during the call")
            assert not call.done()

            with monkeypatch.context() as patch:
                patch.setattr(client, "PING_TIMEOUT_SECONDS", 0.1)
                blocked_paths.add("/load")
                with pytest.raises(UnavailableError, match="does not respond"):
                    call.result(60)
            blocked_paths.clear()
            wait_until(lambda: worker.state == "up", "the worker to recover")
            assert worker.run_task("one", "text", [{}]) == ["done"]
        finally:
            blocked_paths.clear()
