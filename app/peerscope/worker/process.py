"""Embedded mode: run the worker as a child of the API process, and restart it when it exits or hangs."""

import logging
import math
import os
import secrets
import subprocess
import sys
import threading
import time
from urllib.parse import urlsplit

from peerscope.settings import Settings

log = logging.getLogger(__name__)

MIN_BACKOFF_SECONDS = 0.1
MAX_BACKOFF_SECONDS = 30.0
# How long a worker may leave pings unanswered: once its models are loaded, and while it imports torch.
HANG_TIMEOUT_SECONDS = 10.0
STARTUP_HANG_TIMEOUT_SECONDS = 60.0
WORKER_COMMAND = (sys.executable, "-P", "-m", "peerscope.worker")


def build_child_environment(settings: Settings) -> dict[str, str]:
    """Return the environment of a server's subprocess. Progress bars would corrupt the JSON log on stderr."""
    return (
        os.environ
        | settings.export_environment()
        | {"HF_HUB_DISABLE_PROGRESS_BARS": "1", "TQDM_DISABLE": "1"}
    )


class WorkerProcess:
    """Supervises the child process. `url` is None while no worker is listening."""

    def __init__(self, settings: Settings) -> None:
        self.token = secrets.token_urlsafe(32)
        self.url: str | None = None
        self.restart_count = 0
        self.process: subprocess.Popen[str] | None = None
        self._environment = build_child_environment(settings)
        self._response_deadline = math.inf
        self._stopped = threading.Event()
        self._process_lock = threading.Lock()
        self._thread = threading.Thread(target=self._supervise_process, name="worker-supervisor", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        with self._process_lock:
            self._stopped.set()
            if self.process:
                self.process.kill()
        self._thread.join()

    def record_response(self, *, is_ready: bool) -> None:
        timeout_seconds = HANG_TIMEOUT_SECONDS if is_ready else STARTUP_HANG_TIMEOUT_SECONDS
        self._response_deadline = time.monotonic() + timeout_seconds

    def restart_if_hung(self) -> None:
        """Kill the worker if its next response is overdue. Call this after a ping."""
        with self._process_lock:
            if (
                self.process
                and self.process.returncode is None
                and time.monotonic() > self._response_deadline
            ):
                log.warning("The worker is hung", extra={"fields": {"pid": self.process.pid}})
                self.process.kill()

    def _supervise_process(self) -> None:
        backoff_seconds = 0.0
        while not self._stopped.wait(backoff_seconds):
            start_time = time.monotonic()
            try:
                self._run_process()
            except OSError:
                log.exception("Can't start the worker")
            self.restart_count += 1
            self.url = None
            if time.monotonic() - start_time < MAX_BACKOFF_SECONDS:  # A crash loop backs off exponentially.
                backoff_seconds = min(MAX_BACKOFF_SECONDS, max(MIN_BACKOFF_SECONDS, 2 * backoff_seconds))
            else:
                backoff_seconds = MIN_BACKOFF_SECONDS

    def _run_process(self) -> None:
        """Start a worker and block until it exits."""
        with self._process_lock:
            if self._stopped.is_set():
                return
            self.record_response(is_ready=False)
            # In a new session it doesn't receive Ctrl-C, so it outlives the API's last requests.
            process = self.process = subprocess.Popen(
                WORKER_COMMAND,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=self._environment,
                text=True,
                start_new_session=True,
            )
        with process:
            assert process.stdin and process.stdout
            print(self.token, file=process.stdin, flush=True)
            self.url = process.stdout.readline().strip() or None
            # Only the port is logged, so that the first URL in the output of `serve` is the API's.
            fields = {"pid": process.pid, "port": urlsplit(self.url or "").port}
            log.info("The worker has started", extra={"fields": fields})
            exit_code = process.wait()
        if not self._stopped.is_set():
            log.warning("The worker exited, and will be restarted", extra={"fields": {"status": exit_code}})
