"""The job queue and the record of each job, stored in the home directory so that replicas share them."""

import secrets
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from filelock import BaseFileLock, FileLock, Timeout
from huey import SqliteHuey
from pydantic import BaseModel, Field

from peerscope.settings import Settings
from peerscope.store.tables import format_current_time
from peerscope_model.errors import NotFoundError, PeerscopeError, UnavailableError

MAX_QUEUED_JOBS = 16
MAX_RETAINED_JOBS = 100
RECORD_KEY_PREFIX = "job:"
RUNNER_LOCK_NAME = "runner"
# Huey stores "<module>.<name>" in every queued message. These values are therefore part of the stored
# format, and must not follow this module's path: jobs queued before an upgrade would no longer run.
_TASK_MODULE = "peerscope.jobs.board"
_TASK_NAME = "job"


class QueueFullError(PeerscopeError):
    """`MAX_QUEUED_JOBS` jobs are already queued."""


# Both the stored record and the HTTP schema of a job, so its field names are public.
class Job(BaseModel):
    id: str = Field(default_factory=lambda: secrets.token_hex(8))
    kind: Literal["import", "build"]
    options: dict[str, object]
    state: Literal["queued", "running", "done", "failed", "cancelled"] = "queued"
    created: str = Field(default_factory=format_current_time)
    ended: str | None = None
    stage: str | None = Field(None, description="The current stage. `done` and `total` give its progress.")
    done: int = 0
    total: int = 0
    cancelling: bool = Field(False, description="Cancellation was requested; the job stops at its next step.")
    report: list[str] = Field([], description="The import report: the column mapping and the changed rows.")
    snapshot: str | None = Field(None, description="The id of the snapshot that the job published.")
    error: str | None = Field(None, description="The cause of a failure, and its remedy.")

    @property
    def is_finished(self) -> bool:
        return self.state not in ("queued", "running")


def is_lock_held(lock: BaseFileLock) -> bool:
    try:
        with lock.acquire(blocking=False):
            return False
    except Timeout:
        return True


@contextmanager
def _translate_write_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        remedy = "Check that the home directory is writable and has free disk space."
        raise UnavailableError(f"Can't write to the job queue: {error}.", remedy=remedy) from error


class JobQueue:
    """Submits, lists and cancels jobs. Only a runner, which executes the queued tasks, passes `run_job`."""

    def __init__(self, settings: Settings, run_job: Callable[[str], None] = lambda job_id: None) -> None:
        self.directory = settings.jobs_directory
        self.directory.mkdir(parents=True, exist_ok=True)
        # WAL mode fails on the network file systems that replicas may share.
        self.huey = SqliteHuey(
            filename=str(self.directory / "queue.db"),
            results=False,
            fsync=True,
            journal_mode="delete",
            timeout=30,
        )

        def run_task(job_id: str) -> None:
            run_job(job_id)

        run_task.__module__ = _TASK_MODULE
        self._task = self.huey.task(name=_TASK_NAME)(run_task)

    def close(self) -> None:
        self.huey.storage.close()

    def create_lock(self, name: str) -> BaseFileLock:
        """Create a file lock. The OS releases the locks of a dead process, so a held one proves liveness."""
        return FileLock(self.directory / f"{name}.lock")

    def get_upload_directory(self, job: Job) -> Path:
        return self.directory / job.id

    def save_job(self, job: Job) -> None:
        self.huey.put(RECORD_KEY_PREFIX + job.id, job.model_dump_json())

    def _load_record(self, job_id: str) -> Job:
        if (record := self.huey.get(RECORD_KEY_PREFIX + job_id, peek=True)) is None:
            raise NotFoundError(
                f"There is no job {job_id!r}.", remedy="GET /jobs lists recent jobs.", field="id"
            )
        return Job.model_validate_json(record)

    def read_job(self, job_id: str) -> Job:
        """Return a job's record, after marking it as failed if its process has died."""
        job = self._load_record(job_id)
        if job.state == "running" and not is_lock_held(self.create_lock(job.id)):
            job = self._load_record(job_id)  # It may have finished between the read and the lock check.
            if job.state == "running":
                job.error = "The job's process ended unexpectedly. No partial write remains; submit it again."
                self.finish_job(job, "failed")
        job.cancelling = not job.is_finished and self.is_cancelled(job)
        return job

    def list_jobs(self) -> list[Job]:
        """Return the retained jobs, newest first."""
        keys = self.huey.all_results()
        job_ids = [key.removeprefix(RECORD_KEY_PREFIX) for key in keys if key.startswith(RECORD_KEY_PREFIX)]
        return sorted(map(self.read_job, job_ids), key=lambda job: job.created, reverse=True)

    @_translate_write_errors()
    def ensure_capacity(self) -> None:
        """Raise `QueueFullError` if the queue is full; otherwise delete the oldest finished records."""
        jobs = self.list_jobs()
        if sum(job.state == "queued" for job in jobs) >= MAX_QUEUED_JOBS:
            remedy = "Retry when some have run, or cancel some."
            raise QueueFullError(f"{MAX_QUEUED_JOBS} jobs are already queued.", remedy=remedy)
        for job in jobs[MAX_RETAINED_JOBS:]:
            if job.is_finished:
                self.huey.delete(RECORD_KEY_PREFIX + job.id)
                self.huey.restore_by_id(job.id)  # Deletes the cancellation flag.

    @_translate_write_errors()
    def submit_job(self, job: Job) -> Job:
        self.save_job(job)
        self.huey.enqueue(self._task.s(job.id))
        return job

    def requeue_lost_jobs(self) -> None:
        """Requeue the jobs that a runner dequeued before it died. A duplicate task is a no-op."""
        pending_ids = {task.args[0] for task in self.huey.pending()}
        for job in reversed(self.list_jobs()):
            if job.state == "queued" and job.id not in pending_ids:
                self.huey.enqueue(self._task.s(job.id))

    def is_cancelled(self, job: Job) -> bool:
        return self.huey.is_revoked(job.id)

    @_translate_write_errors()
    def cancel_job(self, job_id: str) -> Job:
        """Cancel a queued job at once, or a running job at its next step. A finished job is unchanged."""
        job = self.read_job(job_id)
        if not job.is_finished:
            # The flag is set first, so that a runner that starts the job now sees it before its first step.
            self.huey.revoke_by_id(job.id)
            if (job := self._load_record(job_id)).state == "queued":
                self.finish_job(job, "cancelled")
        return self.read_job(job_id)

    @_translate_write_errors()
    def finish_job(self, job: Job, state: Literal["done", "failed", "cancelled"]) -> None:
        """Record the final `state`, and delete the job's upload."""
        job.state, job.ended = state, format_current_time()
        self.save_job(job)
        shutil.rmtree(self.get_upload_directory(job), ignore_errors=True)
