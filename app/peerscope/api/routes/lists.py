"""`/lists`. A private list needs the read scope. A shared list trains the next build, so it needs write."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import sqlalchemy as sa
from fastapi import Query, Request, Response
from pydantic import BaseModel

from peerscope.api.audit import build_audit_step
from peerscope.api.auth import READ, get_caller, require_scope
from peerscope.api.conditions import CONDITIONAL_WRITE, IDEMPOTENT_WRITE, build_guard, read_precondition
from peerscope.api.routing import build_json_response, create_router, get_context, load_state
from peerscope.services.etags import compute_list_etag
from peerscope.services.lists import ListResponse, WorkspaceLists
from peerscope.store.guards import WriteGuard
from peerscope.store.lists import generate_list_id, require_list
from peerscope_client.schemas.lists import ListIn, ListOut, ListsAnswer, ListsQuery, VerdictIn

router = create_router("Lists")


async def _open_lists(request: Request) -> WorkspaceLists:
    context = get_context(request)
    catalog = (await load_state(request)).engine.catalog
    shared_catalog = context.state_manager.require_state().engine.catalog
    return WorkspaceLists(context.store.lists, get_caller(request).workspace, catalog, shared_catalog)


async def _write_list[T](
    request: Request,
    list_id: str,
    body: BaseModel | None,
    write: Callable[[WorkspaceLists, WriteGuard], T],
) -> T:
    """Run `write` if the request's precondition holds. A list that is or will be shared needs write scope."""
    caller, precondition = get_caller(request), read_precondition(request)
    if isinstance(body, ListIn) and body.shared:
        require_scope(caller, "write")

    def check_stored_list(connection: sa.Connection) -> None:
        saved = require_list(connection, caller.workspace, list_id)
        if saved.shared:
            require_scope(caller, "write")
        precondition.check_etags([compute_list_etag(saved)])

    is_deletion = request.method == "DELETE" and "company" not in request.path_params
    audit_step = build_audit_step(request, "delete" if is_deletion else "write", "lists", [list_id])
    steps = [audit_step] if request.method == "POST" else [check_stored_list, audit_step]
    task = partial(write, await _open_lists(request), build_guard(request, body, *steps))
    return await get_context(request).queues.writes.run(task)


def _build_list_response(content: ListResponse, status: int = 200) -> Response:
    response = build_json_response(content, status)
    response.headers["etag"] = content["etag"]
    return response


@router.get("/lists", name="all_lists", response_model=ListsAnswer, openapi_extra=READ)
async def get_lists(request: Request, query: Annotated[ListsQuery, Query()]) -> Response:
    """A page of the lists of your key's workspace, most recently changed first."""
    task = partial((await _open_lists(request)).read_page, query.k, query.cursor)
    return build_json_response(await get_context(request).queues.reads.run(task))


@router.post("/lists", response_model=ListOut, status_code=201, openapi_extra=READ | IDEMPOTENT_WRITE)
async def create_list(request: Request, body: ListIn) -> Response:
    """Save a list. Only your key's workspace can access it."""
    id = generate_list_id()
    content = await _write_list(request, id, body, lambda lists, guard: lists.create_list(id, body, guard))
    return _build_list_response(content, 201)


@router.get("/lists/{id}", response_model=ListOut, openapi_extra=READ)
async def get_list(request: Request, id: str) -> Response:
    """One list, by the id that was returned when it was created."""
    task = partial((await _open_lists(request)).read_list, id)
    return _build_list_response(await get_context(request).queues.reads.run(task))


@router.put("/lists/{id}", response_model=ListOut, openapi_extra=READ | CONDITIONAL_WRITE)
async def replace_list(request: Request, id: str, body: ListIn) -> Response:
    """Replace a list's name, seeds, verdicts, filter and sharing."""
    content = await _write_list(request, id, body, lambda lists, guard: lists.replace_list(id, body, guard))
    return _build_list_response(content)


@router.delete("/lists/{id}", status_code=204, openapi_extra=READ | CONDITIONAL_WRITE)
async def delete_list(request: Request, id: str) -> Response:
    """Delete a list with its verdicts."""
    await _write_list(request, id, None, lambda lists, guard: lists.delete_list(id, guard))
    return Response(status_code=204)


@router.put(
    "/lists/{id}/verdicts/{company:path}", response_model=ListOut, openapi_extra=READ | CONDITIONAL_WRITE
)
async def put_verdict(request: Request, id: str, company: str, body: VerdictIn) -> Response:
    """Approve or reject one company."""
    content = await _write_list(
        request, id, body, lambda lists, guard: lists.set_verdict(id, company, body.verdict, guard)
    )
    return _build_list_response(content)


@router.delete(
    "/lists/{id}/verdicts/{company:path}", response_model=ListOut, openapi_extra=READ | CONDITIONAL_WRITE
)
async def delete_verdict(request: Request, id: str, company: str) -> Response:
    """Remove a verdict."""
    content = await _write_list(
        request, id, None, lambda lists, guard: lists.set_verdict(id, company, None, guard)
    )
    return _build_list_response(content)
