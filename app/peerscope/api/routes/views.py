"""The data behind the page's views: `/map`, `/facets` and a company's graph."""

from functools import partial
from typing import Annotated

from fastapi import Query, Request, Response

from peerscope.api.auth import READ
from peerscope.api.routing import build_json_response, create_router, get_context, load_state
from peerscope.services import views
from peerscope_client.schemas.views import FacetsAnswer, GraphAnswer, MapAnswer, MapRequest

router = create_router("Views")


@router.post("/map", name="market_map", response_model=MapAnswer, openapi_extra=READ)
async def post_market_map(request: Request, body: MapRequest) -> Response:
    """Two-dimensional positions in which similar companies are close together."""
    context = get_context(request)
    task = partial(views.build_market_map, await load_state(request), body)
    return build_json_response(await context.queues.run_with_fallback(task))


@router.get(
    "/companies/{id:path}/graph", name="company_graph", response_model=GraphAnswer, openapi_extra=READ
)
async def get_company_graph(
    request: Request,
    id: str,
    limit: Annotated[int, Query(ge=1, le=1_000, description="The maximum number of links.")] = 60,
    depth: Annotated[int, Query(ge=1, le=2, description="2 adds the links of the neighbors.")] = 1,
) -> Response:
    """The companies, people and investors linked to a company.

    Each hop reads up to 10,000 relations; for a hub, the strongest of each type. `omitted` also counts the
    links that were not read, and at a `depth` of 2 it may count such a link at both endpoints.
    """
    context = get_context(request)
    task = partial(views.build_company_graph, await load_state(request), id, limit, depth)
    return build_json_response(await context.queues.heavy.run(task))


@router.get("/facets", name="facets", response_model=FacetsAnswer, openapi_extra=READ)
async def list_facets(request: Request) -> Response:
    """The columns that a filter can use, with their most frequent values or their range."""
    context = get_context(request)
    task = partial(views.list_facets, await load_state(request))
    return build_json_response(await context.queues.heavy.run(task))
