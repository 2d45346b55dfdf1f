"""A workspace as a whole: its usage, import, export, erasure and audit log. The key selects the workspace."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

from fastapi import Query, Request, Response

from peerscope.api.audit import get_actor
from peerscope.api.auth import READ, get_caller
from peerscope.api.routing import build_json_response, create_router, get_context
from peerscope.api.uploads import UPLOAD_OPENAPI, UploadOptions, open_upload, save_upload
from peerscope.jobs.uploads import MAX_EXPANSION_FACTOR, unpack_upload
from peerscope.pipeline import workspaces
from peerscope.store.audit import read_entries
from peerscope.store.workspace_rows import WorkspaceRows
from peerscope_client.schemas.workspaces import AuditAnswer, AuditQuery, ImportAnswer, WorkspaceAnswer
from peerscope_model.errors import PeerscopeError

WORKSPACE_TAG = "Workspace"

router = create_router(WORKSPACE_TAG)


class ZipResponse(Response):
    media_type = "application/zip"


async def read_workspace[T](request: Request, read: Callable[[WorkspaceRows], T]) -> T:
    """Return the result of `read` on the caller's private rows."""
    context, workspace = get_context(request), get_caller(request).workspace
    return await context.queues.reads.run(partial(context.workspaces.read_workspace, workspace, read))


@router.get("/workspace", response_model=WorkspaceAnswer, openapi_extra=READ)
async def get_workspace(request: Request) -> Response:
    """Your key's workspace, with the size of its private data and its quotas."""
    usage, quotas = (
        await read_workspace(request, WorkspaceRows.measure_usage),
        get_context(request).workspaces.quotas,
    )
    return build_json_response({"workspace": get_caller(request).workspace, "usage": usage, "quotas": quotas})


@router.delete("/workspace", status_code=204, openapi_extra=READ)
async def erase_workspace(request: Request) -> Response:
    """Erase your workspace's private data and its lists, except shared ones. This can't be undone."""
    context, actor = get_context(request), get_actor(request)
    await context.dispatcher.run_private_write(
        actor.workspace, partial(context.workspaces.erase_workspace, actor)
    )
    return Response(status_code=204)


@router.post("/workspace/import", openapi_extra=READ | UPLOAD_OPENAPI)
async def import_workspace(request: Request, options: Annotated[UploadOptions, Query()]) -> ImportAnswer:
    """Import the body, which is one table or a zip of a data directory, as private data."""
    context, actor = get_context(request), get_actor(request)
    upload_limit = min(
        context.settings.max_upload_bytes, context.workspaces.quotas.bytes // MAX_EXPANSION_FACTOR
    )

    def import_upload(path: Path) -> list[str]:
        try:
            import_path = unpack_upload(path, upload_limit)
            lines = workspaces.import_private_path(
                context.store,
                context.workspaces,
                actor,
                import_path,
                options.source or (options.filename if import_path.is_dir() else None),
                options.mapping,
                force=options.force,
                dry_run=options.dry_run,
            )
        except PeerscopeError as error:  # A message must not name the server's directory.
            error.message = error.message.replace(f"{path.parent}/", "")
            error.details.pop("file", None)
            raise
        return [line.replace(f"{path.parent}/", "") for line in lines]

    stream = open_upload(request, upload_limit)
    with tempfile.TemporaryDirectory() as directory:
        await save_upload(stream, path := Path(directory, "upload", options.filename))
        report = await context.transfer_queue.run(partial(import_upload, path))
    await context.dispatcher.wait_for_private_write(actor.workspace)
    return ImportAnswer(report=report)


@router.get("/workspace/export", response_class=ZipResponse, openapi_extra=READ)
async def export_workspace(request: Request) -> Response:
    """A zip of your private tables, which `/workspace/import` accepts, your lists and your audit log."""
    context = get_context(request)
    task = partial(workspaces.export_workspace, context.store, context.workspaces, get_actor(request))
    headers = {"content-disposition": 'attachment; filename="workspace.zip"'}
    return ZipResponse(await context.transfer_queue.run(task), headers=headers)


@router.get("/workspace/audit", response_model=AuditAnswer, openapi_extra=READ)
async def read_audit_log(request: Request, query: Annotated[AuditQuery, Query()]) -> Response:
    """What your workspace's keys wrote, deleted, imported or exported, in private or shared data."""
    context = get_context(request)
    task = partial(read_entries, context.store.database, get_caller(request).workspace, query.k, query.before)
    return build_json_response({"results": await context.queues.reads.run(task)})
