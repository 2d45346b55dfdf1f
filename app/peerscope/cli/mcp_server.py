"""A Model Context Protocol server that offers each query as a tool, through the Python client."""

import textwrap
from collections.abc import Mapping
from importlib.metadata import version

import msgspec
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from pydantic import BaseModel, Field, ValidationError

from peerscope.cli.context import open_client
from peerscope.services.query_types import QUERY_TYPES
from peerscope_client import ApiError, AsyncClient, ClientError, Valued
from peerscope_client.schemas.base import Identifier, RequestModel
from peerscope_client.schemas.companies import SearchQuery

INSTRUCTIONS = (
    "Peerscope answers questions about the companies in one investor's data. A company is a string (an id, "
    'domain, name or ticker), or an object such as {"description": "...", "revenue": 12000000} for one that '
    "is not stored. Money is in whole currency units. Call `facets` to learn the columns and values that "
    "`filter` accepts. Quote a value with its interval, and repeat any warnings."
)
DESCRIPTION_LENGTH = 160
SIGNIFICANT_DIGITS = 4
# Long enough for any list that the caller's `k` does not bound, such as a facet's values, to be useful.
MAX_NESTED_ITEMS = 25


class _CompanyArguments(RequestModel):
    id: Identifier = Field(description="The id that another tool returned.")


class _NoArguments(RequestModel): ...


_LOOKUP_TOOLS: Mapping[str, tuple[str, type[BaseModel]]] = {
    "search": ("The stored companies whose name, id or domain starts with `q`.", SearchQuery),
    "company": ("Every column of one stored company.", _CompanyArguments),
    "facets": ("The columns that `filter`, `sort` and `fields` accept, with their values.", _NoArguments),
}


def _describe_tool(name: str, description: str, model: type[BaseModel]) -> types.Tool:
    schema = model.model_json_schema()
    schema["properties"].pop("format", None)
    annotations = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
    return types.Tool(name=name, description=description, input_schema=schema, annotations=annotations)


def compact_value(value: object, name: str = "", depth: int = 0) -> object:
    """Shorten JSON for a language model: no nulls, rounded numbers, and only the text of each reason."""
    match value:
        case dict():
            members = ((key, compact_value(item, key, depth + 1)) for key, item in value.items())
            return {
                key: item for key, item in members if item not in (None, [], {}) or key in ("id", "results")
            }
        case list() if name == "reasons":
            return [reason["text"] for reason in value]
        case list():
            items = [compact_value(item, name, depth + 1) for item in value]
            if depth <= 1 or len(items) <= MAX_NESTED_ITEMS:
                return items
            return [*items[:MAX_NESTED_ITEMS], f"and {len(items) - MAX_NESTED_ITEMS} more"]
        case float():
            rounded = float(f"{value:.{SIGNIFICANT_DIGITS}g}")
            return int(rounded) if rounded.is_integer() and abs(rounded) < 2**53 else rounded
        case str() if name == "description" and depth > 1:
            return textwrap.shorten(value, DESCRIPTION_LENGTH) if " " in value else value[:DESCRIPTION_LENGTH]
    return value


async def _fetch_response(client: AsyncClient, name: str, arguments: dict[str, object]) -> object:
    if name in QUERY_TYPES:
        arguments.pop("format", None)
        response = await client.request("POST", f"/{name}", arguments)
        if name == "valuation":
            response["comparables"] = Valued.model_validate(response).rows()
        return response
    result: BaseModel
    match _LOOKUP_TOOLS[name][1].model_validate(arguments):
        case SearchQuery(q=text, k=limit):
            result = await client.search(text, limit)
        case _CompanyArguments(id=company_id):
            result = await client.company(company_id)
        case _:
            result = await client.facets()
    return result.model_dump()


def _format_error(error: ClientError | ValidationError) -> str:
    if isinstance(error, ValidationError):
        return " ".join(f"{'.'.join(map(str, entry['loc']))}: {entry['msg']}." for entry in error.errors())
    if isinstance(error, ApiError):
        problem = error.problem.model_dump(include={"field", "detail", "errors", "matches", "suggestions"})
        return msgspec.json.encode(compact_value(problem)).decode()
    return str(error)


def create_mcp_server(client: AsyncClient) -> Server[object]:
    tools = [
        _describe_tool(name, query.description, query.request_model) for name, query in QUERY_TYPES.items()
    ]
    tools += [_describe_tool(name, *entry) for name, entry in _LOOKUP_TOOLS.items()]
    tool_names = [tool.name for tool in tools]

    async def list_tools(
        context: ServerRequestContext[object], parameters: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    async def call_tool(
        context: ServerRequestContext[object], parameters: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            if parameters.name not in tool_names:
                raise ClientError(
                    f"There is no tool {parameters.name!r}. Use one of {', '.join(tool_names)}."
                )
            response = await _fetch_response(client, parameters.name, dict(parameters.arguments or {}))
        except (ClientError, ValidationError) as error:
            return types.CallToolResult(content=[types.TextContent(text=_format_error(error))], is_error=True)
        text = msgspec.json.encode(compact_value(response)).decode()
        return types.CallToolResult(content=[types.TextContent(text=text)])

    return Server(
        "peerscope",
        version=version("peerscope"),
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


async def serve_stdio(url: str | None, api_key: str | None) -> None:
    # The transport comes first, so that nothing that the service prints reaches the protocol's stream.
    async with stdio_server() as (read_stream, write_stream), open_client(url, api_key) as client:
        server = create_mcp_server(client)
        await server.run(read_stream, write_stream, server.create_initialization_options())
