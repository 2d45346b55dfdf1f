"""The query endpoints: a POST route for each query type, and a GET route for those that fit in a URL."""

import re

from fastapi import Request, Response
from pydantic import BaseModel

from peerscope.api.auth import READ
from peerscope.api.forms import QueryForm
from peerscope.api.routing import call_directly, create_router, dispatch_query
from peerscope.services.query_types import QUERY_TYPES, QueryType, get_response_format

QUERY_TAG = "Questions"
DOWNLOAD_MEDIA_TYPES = {
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "csv": "text/csv",
}
_DOWNLOAD_RESPONSES: dict[int | str, dict[str, object]] = {
    200: {"content": {media_type: {} for media_type in DOWNLOAD_MEDIA_TYPES.values()}}
}
_GET_QUERY_NAMES = ("similar", "competitors", "valuation", "screen", "buyers", "targets", "changes")

router = create_router(QUERY_TAG)


async def _run_query[Query: BaseModel](
    request: Request, query_type: QueryType[Query], query: Query
) -> Response:
    content, state = await dispatch_query(request, query_type, query)
    file_format = get_response_format(query)
    response = Response(content, media_type=DOWNLOAD_MEDIA_TYPES.get(file_format, "application/json"))
    response.raw_headers.append((b"peerscope-snapshot", state.snapshot_id.encode()))
    if file_format != "json":
        company = getattr(query, "company", "")
        company_name = company if isinstance(company, str) else company.name or ""
        stem = "-".join([*re.findall("[a-z0-9]+", company_name[:60].lower()), query_type.name])
        response.headers["content-disposition"] = f'attachment; filename="{stem}.{file_format}"'
    return response


def _add_routes[Query: BaseModel](query_type: QueryType[Query]) -> None:
    name, request_model = query_type.name, query_type.request_model
    responses = _DOWNLOAD_RESPONSES if "format" in request_model.model_fields else None

    @router.post(
        f"/{name}",
        name=name,
        description=query_type.description,
        response_model=query_type.response_model,
        responses=responses,
        openapi_extra=READ,
    )
    @call_directly
    async def post_query(request: Request, body: request_model) -> Response:  # type: ignore[valid-type]
        return await _run_query(request, query_type, body)

    if name not in _GET_QUERY_NAMES:
        return
    form = QueryForm(request_model)

    @router.get(
        f"/{name}",
        name=f"{name}_by_query",
        description=f"The GET form of `/{name}`, for stored companies. Repeat a parameter to give a list.",
        response_model=query_type.response_model,
        responses=responses,
        openapi_extra={**READ, "parameters": form.describe_parameters()},
    )
    @call_directly
    async def get_query(request: Request) -> Response:
        return await _run_query(request, query_type, form.parse_request(request))


for _query_type in QUERY_TYPES.values():
    _add_routes(_query_type)
