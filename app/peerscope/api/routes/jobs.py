"""Import and build jobs, and snapshot management. Every endpoint needs the admin scope."""

import asyncio
from functools import partial
from typing import Annotated

import fastapi
from fastapi import Query, Request
from pydantic import BaseModel, Field

from peerscope.api.audit import get_actor
from peerscope.api.auth import ADMIN
from peerscope.api.context import AppContext
from peerscope.api.routing import create_router, get_context
from peerscope.api.uploads import UPLOAD_OPENAPI, UploadOptions, open_upload, save_upload
from peerscope.jobs.queue import Job
from peerscope.pipeline import publishing
from peerscope.store.audit import AuditEvent, record_event
from peerscope_client.schemas.base import Identifier, RequestModel

JobId = Annotated[str, fastapi.Path(pattern=r"^[0-9a-f]{16}$")]

router = create_router("Operations")


# The field names of `ImportOptions` and `BuildOptions` are persisted as the keys of `Job.options`.
class ImportOptions(UploadOptions):
    build: bool = Field(False, description="Build and publish afterwards.")


class BuildOptions(RequestModel):
    encoder: Identifier = "hgt"
    force: bool = Field(False, description="Publish even if it validates much worse than the live snapshot.")
    seed: int = Field(0, ge=0, lt=2**31)
    retrain: bool = Field(False, description="Train even if little has changed since the live snapshot.")


class Rollback(RequestModel):
    id: Identifier | None = Field(None, description="Any snapshot. By default, the one before the live one.")


class Prune(RequestModel):
    keep: int = Field(2, ge=1, description="How many snapshots to keep, including the live one.")


class JobsAnswer(BaseModel):
    results: list[Job]


class SnapshotsAnswer(BaseModel):
    results: list[publishing.Listed]


def _submit_job(context: AppContext, job: Job) -> Job:
    context.job_queue.submit_job(job)
    context.job_launcher.request_poll()
    return job


@router.post("/jobs/import", status_code=202, openapi_extra=ADMIN | UPLOAD_OPENAPI)
async def start_import(request: Request, options: Annotated[ImportOptions, Query()]) -> Job:
    """Import the body, which is one table or a zip of a data directory. No path on the server is read."""
    context = get_context(request)
    stream = open_upload(request, context.settings.max_upload_bytes)
    job = Job(kind="import", options=options.model_dump())
    await asyncio.to_thread(context.job_queue.ensure_capacity)
    await save_upload(stream, context.job_queue.get_upload_directory(job) / options.filename)
    if not options.dry_run:
        event = AuditEvent(get_actor(request), "import", source=options.source or options.filename)
        await context.queues.writes.run(partial(record_event, context.store.database, event))
    return await asyncio.to_thread(_submit_job, context, job)


@router.post("/jobs/build", status_code=202, openapi_extra=ADMIN)
def start_build(request: Request, body: BuildOptions | None = None) -> Job:
    """Train, index and publish a snapshot."""
    context = get_context(request)
    context.job_queue.ensure_capacity()
    return _submit_job(context, Job(kind="build", options=(body or BuildOptions()).model_dump()))


@router.get("/jobs", openapi_extra=ADMIN)
def list_jobs(request: Request) -> JobsAnswer:
    """Recent jobs, newest first."""
    return JobsAnswer(results=get_context(request).job_queue.list_jobs())


@router.get("/jobs/{id}", openapi_extra=ADMIN)
def get_job(request: Request, id: JobId) -> Job:
    """A job's progress, and its report or error once it has finished."""
    return get_context(request).job_queue.read_job(id)


@router.delete("/jobs/{id}", openapi_extra=ADMIN)
def cancel_job(request: Request, id: JobId) -> Job:
    """Cancel a job. A cancelled import or build changes nothing; a finished one is not undone."""
    return get_context(request).job_queue.cancel_job(id)


@router.get("/snapshots", openapi_extra=ADMIN)
def list_snapshots(request: Request) -> SnapshotsAnswer:
    """All snapshots, newest first."""
    context = get_context(request)
    return SnapshotsAnswer(results=publishing.list_snapshots(context.settings, context.store))


@router.post("/snapshots/rollback", name="roll_back", openapi_extra=ADMIN)
async def roll_back_snapshot(request: Request, body: Rollback | None = None) -> SnapshotsAnswer:
    """Make another snapshot live. Writes and deletions made since it was built still apply."""
    context = get_context(request)
    snapshot_id = body.id if body else None
    await asyncio.to_thread(publishing.roll_back_snapshot, context.settings, context.store, snapshot_id)
    await context.state_manager.sync_with_store()
    return await asyncio.to_thread(list_snapshots, request)


@router.post("/snapshots/prune", openapi_extra=ADMIN)
def prune_snapshots(request: Request, body: Prune | None = None) -> SnapshotsAnswer:
    """Delete old snapshots, never the live one, and list those that remain."""
    context = get_context(request)
    publishing.prune_snapshots(context.settings, context.store, (body or Prune()).keep)
    return list_snapshots(request)
