"""A hung worker is replaced. The worker is a real process, with a stub in place of the models."""

import signal
import sys
from contextlib import closing

import pytest
from servers import wait_until

from peerscope.settings import Settings
from peerscope.worker import client, process
from peerscope_model.errors import UnavailableError

STUB_WORKER_SCRIPT = """
import threading
from peerscope.worker import __main__, server, watchdog

def run_task(task, items):
    if items == [{"name": "hang"}]:
        threading.Event().wait()
    return items

server.ModelCache._load_runner = lambda self, snapshot_id: run_task
watchdog.HANG_TIMEOUT_FACTOR, watchdog.MIN_HANG_TIMEOUT_SECONDS = 0, 3
__main__.run_embedded_worker()
"""


@pytest.fixture
def worker(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "WORKER_COMMAND", (sys.executable, "-c", STUB_WORKER_SCRIPT))
    with closing(client.WorkerClient(Settings(home=tmp_path, worker_timeout=600))) as worker:
        worker.snapshot_id = "one"
        assert worker.run_task("one", "text", [{}]) == [{}]
        yield worker


def assert_worker_is_replaced(worker):
    child = worker.child_process
    wait_until(lambda: child.restart_count and child.url and worker.state == "up", "another worker")
    assert worker.run_task("one", "text", [{}]) == [{}]


def test_worker_that_answers_no_ping_is_killed(worker, monkeypatch):
    hung_process = worker.child_process.process
    with monkeypatch.context() as patch:
        patch.setattr(client, "PING_TIMEOUT_SECONDS", 0.2)
        patch.setattr(process, "HANG_TIMEOUT_SECONDS", 0.2)
        hung_process.send_signal(signal.SIGSTOP)
        worker.child_process.record_response(is_ready=True)
        assert hung_process.wait(60) == -signal.SIGKILL
    assert_worker_is_replaced(worker)


def test_worker_exits_when_a_batch_never_finishes(worker):
    hung_process = worker.child_process.process
    with pytest.raises(UnavailableError):
        worker.run_task("one", "text", [{"name": "hang"}])
    assert hung_process.wait(60) == 1
    assert_worker_is_replaced(worker)
