"""`peerscope mcp`, driven by the SDK's client over standard input and output."""

import asyncio
import json
import os
import sys

import pytest
from mcp import Client, StdioServerParameters

from peerscope import demo
from peerscope.api.examples import REQUEST_BODIES
from peerscope.cli.mcp_server import compact_value
from peerscope.services.query_types import QUERY_TYPES


def test_every_query_is_a_tool_with_compact_answers_and_useful_errors(service):
    arguments = ["-m", "peerscope.cli", "mcp", "--url", str(service.base_url)]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))

    async def check_tools(client):
        async def call_tool(name, body, is_error=False):
            result = await client.call_tool(name, body)
            assert result.is_error == is_error, result
            return result.content[0].text

        tools = (await client.list_tools()).tools
        assert {tool.name for tool in tools} == {*QUERY_TYPES, "search", "company", "facets"}
        for name in QUERY_TYPES:
            body = next(iter(REQUEST_BODIES[name].values()))
            text, response = await call_tool(name, body), service.post(f"/{name}", json=body)
            assert json.loads(text)["snapshot"] == response.json()["snapshot"]
            assert len(text) <= len(response.text)

        body = {"company": demo.LISTED, "format": "xlsx"}
        expected = service.post("/valuation", json={"company": demo.LISTED}).json()["equity_value"]
        assert json.loads(await call_tool("valuation", body))["equity_value"] == pytest.approx(
            expected, rel=1e-3
        )
        assert json.loads(await call_tool("search", {"q": demo.LISTED}))["results"][0]["id"] == demo.LISTED
        assert json.loads(await call_tool("company", {"id": demo.LISTED}))["id"] == demo.LISTED
        assert "country" in await call_tool("facets", {})

        assert demo.STARTUP in await call_tool("competitors", {"company": demo.STARTUP + "x"}, is_error=True)
        assert "companies" in await call_tool("similar", {"company": demo.STARTUP}, is_error=True)
        assert "id: Field required" in await call_tool("company", {}, is_error=True)
        assert "similar" in await call_tool("peers", {}, is_error=True)

    async def run_session():
        async with Client(server) as client:
            await check_tools(client)

    asyncio.run(run_session())


def test_compacting_keeps_null_ids_zeros_and_all_results():
    result = {
        "id": None,
        "sector": None,
        "known": False,
        "debt": 0.0,
        "score": 0.123456,
        "tags": list(range(27)),
    }
    expected = {"id": None, "known": False, "debt": 0, "score": 0.1235, "tags": [*range(25), "and 2 more"]}
    assert compact_value({"results": [result] * 30, "warnings": []}) == {"results": [expected] * 30}
