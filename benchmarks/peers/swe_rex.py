"""SWE-ReX's server, and two ways to call it."""

import json
import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from benchmarks.bench import Bench
from benchmarks.cache import python_package
from benchmarks.processes import LOOPBACK, free_port, running
from benchmarks.results import expect

_VERSION = "1.4.0"


class OwnClient:
    """It opens a connection for each request."""

    name = "SWE-ReX, own client"

    def __init__(self, port: int, token: str) -> None:
        from swerex.runtime import abstract, remote

        self._requests = abstract
        self._runtime = remote.RemoteRuntime(host=f"http://{LOOPBACK}", port=port, auth_token=token)

    async def read(self, path: Path) -> str:
        return str((await self._runtime.read_file(self._requests.ReadFileRequest(path=str(path)))).content)

    async def write(self, path: Path, content: str) -> None:
        await self._runtime.write_file(self._requests.WriteFileRequest(path=str(path), content=content))


class KeepAliveClient:
    name = "SWE-ReX, keep-alive"

    def __init__(self, port: int, token: str) -> None:
        self._connection = HTTPConnection(LOOPBACK, port)
        self._headers = {"x-api-key": token, "content-type": "application/json"}

    def _post(self, route: str, **body: str) -> Any:
        self._connection.request("POST", route, json.dumps(body).encode(), self._headers)
        response = self._connection.getresponse()
        expect(response.status, 200)
        return json.loads(response.read())

    def read(self, path: Path) -> str:
        return str(self._post("/read_file", path=str(path))["content"])

    def write(self, path: Path, content: str) -> None:
        self._post("/write_file", path=str(path), content=content)

    def close(self) -> None:
        self._connection.close()


@contextmanager
def clients(bench: Bench) -> Iterator[tuple[OwnClient, KeepAliveClient]]:
    # Its client imports aiohttp without declaring it.
    packages = python_package("swe-rex", _VERSION, "aiohttp")
    bench.versions.add(f"SWE-ReX {_VERSION}")
    port, token = free_port(), secrets.token_hex()
    # The server runs commands for whoever has the token, so that stays out of the list of processes.
    program = (
        "import os, sys, swerex.server as s; sys.argv += ['--auth-token', os.environ['TOKEN']]; s.main()"
    )
    # Run by .venv's Python, it gets the same uvloop and httptools as our server.
    command = sys.executable, "-c", program, "--host", LOOPBACK, "--port", str(port)
    environment = {**os.environ, "PYTHONPATH": str(packages), "TOKEN": token}
    with running(*command, port=port, environment=environment), closing(KeepAliveClient(port, token)) as kept:
        yield OwnClient(port, token), kept
