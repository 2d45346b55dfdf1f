"""Dequeue and run jobs. A file lock allows one runner at a time across all replicas."""

import logging
import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import TypedDict

import msgspec

from peerscope.jobs.queue import RUNNER_LOCK_NAME, Job, JobQueue
from peerscope.jobs.uploads import unpack_upload
from peerscope.logs import configure_logging
from peerscope.pipeline.building import build_and_publish
from peerscope.pipeline.importing import import_paths
from peerscope.settings import Settings
from peerscope.store import Store
from peerscope_model.errors import NotFoundError, PeerscopeError

log = logging.getLogger(__name__)

PROGRESS_INTERVAL_SECONDS = 0.5
IDLE_POLL_SECONDS = 0.5


class ImportJobOptions(TypedDict):
    """The `Job.options` of an import. The keys are part of the stored format."""

    filename: str
    source: str | None
    mapping: list[str]
    force: bool
    dry_run: bool
    build: bool


class BuildJobOptions(TypedDict, total=False):
    """The `Job.options` of a build. The keys are part of the stored format."""

    encoder: str
    force: bool
    seed: int
    retrain: bool


class JobCancelled(BaseException):
    """Raised by the progress callback. Like `KeyboardInterrupt`, it passes through `except Exception`."""


class JobRunner:
    """Runs queued jobs in this process, and saves their progress and results."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.job_queue = JobQueue(settings, self._run_if_queued)
        self._last_save_time = 0.0

    def drain_queue(self) -> None:
        """Wait for the runner lock, then run jobs until the queue is empty."""
        with self.job_queue.create_lock(RUNNER_LOCK_NAME):
            self.job_queue.requeue_lost_jobs()
            while task := self.job_queue.huey.dequeue():
                self.job_queue.huey.execute(task)

    def _run_if_queued(self, job_id: str) -> None:
        lock = self.job_queue.create_lock(job_id)
        with suppress(NotFoundError), lock:
            if (job := self.job_queue.read_job(job_id)).state == "queued":
                self._run_job(job)
                log.info("A job ended", extra={"fields": {"job": job.id, "state": job.state}})
        Path(lock.lock_file).unlink(missing_ok=True)

    def _run_job(self, job: Job) -> None:
        job.state = "running"
        try:
            self._report_progress(job, "Starting", 0, 1)
            with Store.open(self.settings) as store:
                if job.kind == "import":
                    self._run_import(job, store, msgspec.convert(job.options, ImportJobOptions))
                else:
                    self._run_build(job, store, msgspec.convert(job.options, BuildJobOptions))
        except JobCancelled:
            self.job_queue.finish_job(job, "cancelled")
            return
        except PeerscopeError as error:
            job.error = self._strip_upload_path(job, str(error))
        except Exception as error:
            log.exception("A job failed")
            reason = error.strerror if isinstance(error, OSError) else None
            job.error = f"{type(error).__name__}: {reason or 'see the log'}."
        self.job_queue.finish_job(job, "failed" if job.error else "done")

    def _run_import(self, job: Job, store: Store, options: ImportJobOptions) -> None:
        upload_path = self.job_queue.get_upload_directory(job) / options["filename"]
        report_lines = import_paths(
            self.settings,
            store,
            [unpack_upload(upload_path, self.settings.max_upload_bytes)],
            source=options["source"] or options["filename"],
            mapping=options["mapping"],
            force=options["force"],
            dry_run=options["dry_run"],
            actor=None,  # The route has recorded the caller.
            progress=partial(self._report_progress, job),
        )
        job.report = [self._strip_upload_path(job, line) for line in report_lines]
        if options["build"] and not options["dry_run"]:
            self._run_build(job, store, {})

    def _run_build(self, job: Job, store: Store, options: BuildJobOptions) -> None:
        progress = partial(self._report_progress, job)
        job.snapshot = build_and_publish(self.settings, store, progress=progress, **options).id

    def _report_progress(self, job: Job, stage: str, done: int, total: int) -> None:
        """Save the job's progress at intervals, and raise `JobCancelled` if it has been cancelled."""
        should_save = (
            stage != job.stage or time.monotonic() - self._last_save_time > PROGRESS_INTERVAL_SECONDS
        )
        job.stage, job.done, job.total = stage, int(done), int(total)
        if should_save:
            self.job_queue.save_job(job)
            self._last_save_time = time.monotonic()
            if self.job_queue.is_cancelled(job):
                raise JobCancelled

    def _strip_upload_path(self, job: Job, text: str) -> str:
        """Remove the server's directory from the file names in a message for the client."""
        return text.replace(f"{self.job_queue.get_upload_directory(job)}/", "")


def run_jobs(settings: Settings, *, until_idle: bool) -> None:
    """Run queued jobs until the process is stopped or, with `until_idle`, until the queue is empty."""
    configure_logging(settings.log_level)
    runner = JobRunner(settings)
    with closing(runner.job_queue):
        runner.drain_queue()
        while not until_idle:
            time.sleep(IDLE_POLL_SECONDS)
            if runner.job_queue.huey.pending_count():
                runner.drain_queue()
