"""The reference MCP filesystem server, over its only transport, stdio."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryFile

from mcp import Client, StdioServerParameters, stdio_client

from benchmarks.bench import Bench
from benchmarks.cache import npm_package
from benchmarks.processes import output_of

_VERSION = "2026.8.31"


@asynccontextmanager
async def client(bench: Bench, folder: Path) -> AsyncIterator[Client]:
    program = npm_package("@modelcontextprotocol/server-filesystem", _VERSION) / "mcp-server-filesystem"
    bench.versions.add(f"MCP filesystem server {_VERSION} on Node {output_of('node', '--version').strip()}")
    server = StdioServerParameters(command="node", args=[str(program), str(folder)])
    with TemporaryFile("w") as log:
        async with Client(stdio_client(server, errlog=log)) as connected:
            yield connected
