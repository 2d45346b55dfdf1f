"""Company lookups, and writes of companies, relations and affiliations. Each write is one transaction."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import sqlalchemy as sa
from fastapi import Query, Request, Response
from pydantic import BaseModel

from peerscope.api.audit import build_audit_step, build_bulk_audit_step
from peerscope.api.auth import READ, WRITE
from peerscope.api.conditions import CONDITIONAL_WRITE, IDEMPOTENT_WRITE, build_guard, read_precondition
from peerscope.api.errors import ProblemError
from peerscope.api.routing import build_json_response, call_directly, create_router, get_context, load_state
from peerscope.services import companies
from peerscope.services.etags import find_served_etag, find_written_etag, read_company_etags
from peerscope.store import Store
from peerscope_client.schemas.companies import (
    AffiliationsWrite,
    CompaniesDelete,
    CompaniesWrite,
    CompanyIn,
    CompanyOut,
    HistoryAnswer,
    RelationsDelete,
    RelationsWrite,
    SearchAnswer,
    SearchQuery,
    Written,
)
from peerscope_model.data.dataset import Company

_BULK_WRITE = WRITE | IDEMPOTENT_WRITE

router = create_router("Companies")
bulk_router = create_router("Bulk writes")


async def _apply_bulk_write[Row](
    request: Request, body: BaseModel, write: Callable[..., int], validate_rows: Callable[[], list[Row]]
) -> Written:
    """Call the `Store` method `write` with the validated rows, and wait until this replica serves them."""
    context, rows = get_context(request), list[Row]()
    if "if-match" in request.headers:
        remedy = "Write one company with PUT /companies/{id}."
        raise ProblemError(412, "A bulk write has no ETag.", remedy, field="If-Match")

    def write_rows() -> int:
        guard = build_guard(request, body, build_bulk_audit_step(request, body))
        rows.extend(validate_rows())
        return write(context.store, rows, guard=guard)

    revision = await context.dispatcher.run_write(write_rows)
    return Written(snapshot=context.state_manager.snapshot_id, revision=revision, count=len(rows))


@router.get("/companies", response_model=SearchAnswer, openapi_extra=READ)
@call_directly
async def search_companies(request: Request, query: Annotated[SearchQuery, Query()]) -> Response:
    """Search by prefix, as you type. If nothing starts with `q`, the results are fuzzy matches."""
    context = get_context(request)
    task = partial(companies.search_companies, await load_state(request), query.q, query.k)
    return build_json_response(await context.queues.quick.run(task))


@router.get(
    "/companies/{id:path}/history", name="company_history", response_model=HistoryAnswer, openapi_extra=READ
)
async def get_company_history(request: Request, id: str) -> Response:
    """Earlier figures: those that imports and writes replaced, then the imported history."""
    context = get_context(request)
    state = await load_state(request)
    companies.require_row(state.engine.catalog, id)
    history = await context.queues.reads.run(partial(context.store.read_history, id))
    return build_json_response({"snapshot": state.snapshot_id, "results": history})


@router.get("/companies/{id:path}", response_model=CompanyOut, openapi_extra=READ)
async def get_company(request: Request, id: str, links: bool = False) -> Response:
    """One company, as a flat object that `PUT` accepts unchanged.

    `links` adds up to 10,000 relations and as many affiliations. Beyond that limit they are the strongest of
    each type, and `omitted_links` counts the rest. The `ETag` header identifies the shared row.
    """
    context = get_context(request)
    # Read first: a tag that is older than the body fails a later write, where a newer one would pass it.
    etag = find_served_etag(context.state_manager.require_state(), id)
    task = partial(companies.get_company, await load_state(request), id, include_links=links)
    response = build_json_response(await context.queues.heavy.run(task) if links else task())
    if etag:
        response.headers["etag"] = etag
    return response


@router.put(
    "/companies/{id:path}",
    response_model=CompanyOut,
    responses={201: {"model": CompanyOut, "description": "Created."}},
    openapi_extra=WRITE | CONDITIONAL_WRITE,
)
async def put_company(request: Request, id: str, body: CompanyIn) -> Response:
    """Create a company, or replace all its columns. Existing links are kept, and supplied links are added."""
    context, precondition = get_context(request), read_precondition(request)
    company, is_created = Company({}), False

    def check_stored_company(connection: sa.Connection) -> None:
        nonlocal is_created
        etags = read_company_etags(connection, context.state_manager.state, id)
        precondition.check_etags(etags)
        is_created = not etags

    def write_company() -> int:
        nonlocal company
        guard = build_guard(
            request, body, check_stored_company, build_audit_step(request, "write", "companies", [id])
        )
        company = companies.validate_company_write(body, id)
        return context.store.put_companies([company], guard=guard)

    await context.dispatcher.run_write(write_company)
    await context.state_manager.wait_for_embeddings()
    content = companies.flatten_company(company, context.state_manager.snapshot_id)
    response = build_json_response(content, 201 if is_created else 200)
    task = partial(find_written_etag, context.store, context.state_manager.state, id, company.fields)
    response.headers["etag"] = await context.queues.reads.run(task, shed=False)
    return response


@router.delete("/companies/{id:path}", openapi_extra=WRITE | CONDITIONAL_WRITE)
async def delete_company(request: Request, id: str) -> Written:
    """Delete a company with its links. Later imports do not restore it."""
    context, precondition = get_context(request), read_precondition(request)

    def check_stored_company(connection: sa.Connection) -> None:
        if etags := read_company_etags(connection, context.state_manager.state, id):  # Otherwise it is a 404.
            precondition.check_etags(etags)

    guard = build_guard(
        request, None, check_stored_company, build_audit_step(request, "delete", "companies", [id])
    )
    revision = await context.dispatcher.run_write(partial(context.store.delete_companies, [id], guard=guard))
    return Written(snapshot=context.state_manager.snapshot_id, revision=revision, count=1)


@bulk_router.post("/companies", openapi_extra=_BULK_WRITE)
async def put_companies(request: Request, body: CompaniesWrite) -> Written:
    """Create or replace companies."""
    validate = partial(companies.validate_company_writes, body.companies)
    result = await _apply_bulk_write(request, body, Store.put_companies, validate)
    await get_context(request).state_manager.wait_for_embeddings()
    return result


@bulk_router.post("/companies/delete", openapi_extra=_BULK_WRITE)
async def delete_companies(request: Request, body: CompaniesDelete) -> Written:
    """Delete companies with their links."""
    return await _apply_bulk_write(request, body, Store.delete_companies, lambda: sorted(set(body.ids)))


@bulk_router.post("/relations", openapi_extra=_BULK_WRITE)
async def put_relations(request: Request, body: RelationsWrite) -> Written:
    """Add links between companies."""
    validate = partial(companies.validate_relations, body.relations)
    return await _apply_bulk_write(request, body, Store.put_relations, validate)


@bulk_router.post("/relations/delete", openapi_extra=_BULK_WRITE)
async def delete_relations(request: Request, body: RelationsDelete) -> Written:
    """Delete the relations that match every supplied field of one of these patterns."""
    validate = partial(companies.validate_relations, body.relations)
    return await _apply_bulk_write(request, body, Store.delete_relations, validate)


@bulk_router.post("/affiliations", openapi_extra=_BULK_WRITE)
async def put_affiliations(request: Request, body: AffiliationsWrite) -> Written:
    """Add links from companies to people, investors and other parties."""
    validate = partial(companies.validate_affiliations, body.affiliations)
    return await _apply_bulk_write(request, body, Store.put_affiliations, validate)


@bulk_router.post("/affiliations/delete", openapi_extra=_BULK_WRITE)
async def delete_affiliations(request: Request, body: AffiliationsWrite) -> Written:
    """Delete the affiliations that match every supplied field of one of these patterns."""
    validate = partial(companies.validate_affiliations, body.affiliations)
    return await _apply_bulk_write(request, body, Store.delete_affiliations, validate)
