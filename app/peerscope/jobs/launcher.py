"""Start a job runner from the API process when jobs are queued. It exits when idle, freeing its memory."""

import logging
import subprocess
import sys
import threading

from peerscope.jobs.queue import RUNNER_LOCK_NAME, JobQueue, is_lock_held
from peerscope.settings import Settings
from peerscope.worker.process import build_child_environment

log = logging.getLogger(__name__)

POLL_SECONDS = 5.0
RUNNER_COMMAND = (sys.executable, "-P", "-m", "peerscope.cli", "jobs", "--until-idle")


class JobLauncher:
    """Polls the queue on a thread, and keeps at most one runner process alive."""

    def __init__(self, settings: Settings, job_queue: JobQueue) -> None:
        self._settings, self._job_queue = settings, job_queue
        self._process: subprocess.Popen[bytes] | None = None
        self._is_stopped = False
        self._poll_requested = threading.Event()
        self._thread = threading.Thread(target=self._poll_queue, name="job-launcher", daemon=True)
        self._thread.start()

    def request_poll(self) -> None:
        self._poll_requested.set()

    def stop(self) -> None:
        """Kill the runner. A running job fails with no partial write; queued jobs run after a restart."""
        self._is_stopped = True
        self.request_poll()
        self._thread.join()
        if self._process:
            self._process.kill()
            self._process.wait()

    def _poll_queue(self) -> None:
        # The periodic poll finds the jobs left by another replica, or by a runner that died.
        while not self._is_stopped:
            try:
                self._launch_runner()
            except Exception:
                log.exception("Can't start the job runner")
            self._poll_requested.wait(POLL_SECONDS)
            self._poll_requested.clear()

    def _launch_runner(self) -> None:
        if not self._settings.run_jobs or (self._process and self._process.poll() is None):
            return
        job_queue = self._job_queue
        if job_queue.huey.pending_count() and not is_lock_held(job_queue.create_lock(RUNNER_LOCK_NAME)):
            environment = build_child_environment(self._settings)
            self._process = subprocess.Popen(RUNNER_COMMAND, stdin=subprocess.DEVNULL, env=environment)
