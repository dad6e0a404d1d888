"""Calling tools with the official MCP client."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import TextContent

from benchmarks.bench import Bench
from benchmarks.results import WrongAnswer
from nessie.testing import Stack


@asynccontextmanager
async def our_client(bench: Bench, stack: Stack, run_id: str) -> AsyncIterator[Client]:
    bench.versions.add(f"mcp {version('mcp')}")
    headers = {"authorization": f"Bearer {stack.agent_token}"}
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http,
        Client(streamable_http_client(f"{stack.mcp_url}/runs/{run_id}", http_client=http)) as client,
    ):
        yield client


async def tool_text(client: Client, tool: str, **arguments: object) -> str:
    result = await client.call_tool(tool, arguments)
    text = "".join(block.text for block in result.content if isinstance(block, TextContent))
    if result.is_error:
        raise WrongAnswer(f"{tool}: {text}")
    return text
