"""A workspace's private companies, relations and affiliations. The writes mirror the shared ones."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import sqlalchemy as sa
from fastapi import Query, Request, Response
from pydantic import BaseModel

from peerscope.api.audit import build_audit_step, build_bulk_audit_step
from peerscope.api.auth import READ, get_caller
from peerscope.api.conditions import CONDITIONAL_WRITE, IDEMPOTENT_WRITE, build_guard, read_precondition
from peerscope.api.errors import ProblemError
from peerscope.api.routes.workspace import WORKSPACE_TAG, read_workspace
from peerscope.api.routing import build_json_response, create_router, get_context
from peerscope.services import companies, workspaces
from peerscope.services.etags import compute_company_etag
from peerscope.store.guards import TransactionStep
from peerscope.store.workspace_edits import WorkspaceEditor
from peerscope.store.workspaces import read_private_fields
from peerscope_client.schemas.companies import (
    AffiliationsWrite,
    CompaniesDelete,
    CompaniesWrite,
    CompanyIn,
    CompanyOut,
    RelationsDelete,
    RelationsWrite,
    Written,
)
from peerscope_client.schemas.workspaces import PrivateCompaniesAnswer, PrivateCompaniesQuery
from peerscope_model.data.dataset import Company

_BULK_WRITE = READ | IDEMPOTENT_WRITE

router = create_router(WORKSPACE_TAG)


async def _apply_edit(
    request: Request, body: BaseModel | None, edit: Callable[[WorkspaceEditor], None], *steps: TransactionStep
) -> int:
    """Apply `edit` after `steps`, and return the workspace's revision once this replica serves it."""
    context, workspace = get_context(request), get_caller(request).workspace

    def edit_rows(editor: WorkspaceEditor) -> int:
        edit(editor)
        return editor.revision

    def write_rows() -> int:
        return context.workspaces.edit_workspace(workspace, edit_rows, build_guard(request, body, *steps))

    return await context.dispatcher.run_private_write(workspace, write_rows)


async def _apply_bulk_edit[Row](
    request: Request,
    body: BaseModel,
    edit: Callable[[WorkspaceEditor, list[Row]], None],
    validate_rows: Callable[[], list[Row]],
) -> Written:
    context = get_context(request)
    if "if-match" in request.headers:
        remedy = "Write one company with PUT /workspace/companies/{id}."
        raise ProblemError(412, "A bulk write has no ETag.", remedy, field="If-Match")
    rows = await context.queues.heavy.run(validate_rows)
    audit_step = build_bulk_audit_step(request, body, private=True)
    revision = await _apply_edit(request, body, lambda editor: edit(editor, rows), audit_step)
    return Written(snapshot=context.state_manager.snapshot_id, revision=revision, count=len(rows))


def _read_etags(connection: sa.Connection, request: Request, company_id: str) -> list[str]:
    fields = read_private_fields(connection, get_caller(request).workspace, company_id)
    return [compute_company_etag(fields)] if fields else []


def _build_company_response(
    request: Request, company: Company, status: int, *, links: bool = False
) -> Response:
    snapshot_id = get_context(request).state_manager.snapshot_id
    content = companies.flatten_company(
        company, snapshot_id, include_links=links, private_fields=company.fields
    )
    response = build_json_response(content, status)
    response.headers["etag"] = compute_company_etag(company.fields)
    return response


@router.get("/workspace/companies", response_model=PrivateCompaniesAnswer, openapi_extra=READ)
async def list_private_companies(
    request: Request, query: Annotated[PrivateCompaniesQuery, Query()]
) -> Response:
    """Your workspace's private rows, as it wrote them."""
    task = partial(workspaces.list_private_companies, query=query)
    return build_json_response(await read_workspace(request, task))


@router.put(
    "/workspace/companies/{id:path}",
    response_model=CompanyOut,
    responses={201: {"model": CompanyOut, "description": "Created."}},
    openapi_extra=READ | CONDITIONAL_WRITE,
)
async def put_private_company(request: Request, id: str, body: CompanyIn) -> Response:
    """Create or replace a private row. With a shared company's id, its values override that company's."""
    validate = partial(companies.validate_company_write, body, id, private=True)
    company, is_created = await get_context(request).queues.heavy.run(validate), False

    def check_precondition(connection: sa.Connection) -> None:
        nonlocal is_created
        etags = _read_etags(connection, request, id)
        read_precondition(request).check_etags(etags)
        is_created = not etags

    audit_step = build_audit_step(request, "write", "companies", [id], private=True)
    await _apply_edit(
        request, body, lambda editor: editor.put_companies([company]), check_precondition, audit_step
    )
    return _build_company_response(request, company, 201 if is_created else 200)


@router.get("/workspace/companies/{id:path}", response_model=CompanyOut, openapi_extra=READ)
async def get_private_company(request: Request, id: str, links: bool = False) -> Response:
    """One private row, and with `links` its private links. `GET /companies/{id}` adds the shared values."""
    company = await read_workspace(request, partial(workspaces.read_private_company, company_id=id))
    return _build_company_response(request, company, 200, links=links)


@router.delete("/workspace/companies/{id:path}", openapi_extra=READ | CONDITIONAL_WRITE)
async def delete_private_company(request: Request, id: str) -> Written:
    """Delete a private row with its links. A shared company with this id shows again."""

    def check_precondition(connection: sa.Connection) -> None:
        if etags := _read_etags(connection, request, id):  # Otherwise it is a 404.
            read_precondition(request).check_etags(etags)

    steps = check_precondition, build_audit_step(request, "delete", "companies", [id], private=True)
    revision = await _apply_edit(request, None, lambda editor: editor.delete_companies([id]), *steps)
    return Written(snapshot=get_context(request).state_manager.snapshot_id, revision=revision, count=1)


@router.post("/workspace/companies", openapi_extra=_BULK_WRITE)
async def put_private_companies(request: Request, body: CompaniesWrite) -> Written:
    """Create or replace private rows."""
    validate = partial(companies.validate_company_writes, body.companies, private=True)
    return await _apply_bulk_edit(request, body, WorkspaceEditor.put_companies, validate)


@router.post("/workspace/companies/delete", openapi_extra=_BULK_WRITE)
async def delete_private_companies(request: Request, body: CompaniesDelete) -> Written:
    """Delete private rows with their links."""
    return await _apply_bulk_edit(
        request, body, WorkspaceEditor.delete_companies, lambda: sorted(set(body.ids))
    )


@router.post("/workspace/relations", openapi_extra=_BULK_WRITE)
async def put_private_relations(request: Request, body: RelationsWrite) -> Written:
    """Add private links between companies, private or shared."""
    validate = partial(companies.validate_relations, body.relations)
    return await _apply_bulk_edit(
        request, body, partial(WorkspaceEditor.put_links, kind="relations"), validate
    )


@router.post("/workspace/relations/delete", openapi_extra=_BULK_WRITE)
async def delete_private_relations(request: Request, body: RelationsDelete) -> Written:
    """Delete the private relations that match every supplied field of one of these patterns."""
    validate = partial(companies.validate_relations, body.relations)
    return await _apply_bulk_edit(
        request, body, partial(WorkspaceEditor.delete_links, kind="relations"), validate
    )


@router.post("/workspace/affiliations", openapi_extra=_BULK_WRITE)
async def put_private_affiliations(request: Request, body: AffiliationsWrite) -> Written:
    """Add private links from companies to people, investors and other parties."""
    validate = partial(companies.validate_affiliations, body.affiliations)
    return await _apply_bulk_edit(
        request, body, partial(WorkspaceEditor.put_links, kind="affiliations"), validate
    )


@router.post("/workspace/affiliations/delete", openapi_extra=_BULK_WRITE)
async def delete_private_affiliations(request: Request, body: AffiliationsWrite) -> Written:
    """Delete the private affiliations that match every supplied field of one of these patterns."""
    validate = partial(companies.validate_affiliations, body.affiliations)
    return await _apply_bulk_edit(
        request, body, partial(WorkspaceEditor.delete_links, kind="affiliations"), validate
    )
