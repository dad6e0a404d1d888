"""A load generator that costs little, since it shares the cores with what it measures."""

import asyncio
import re
import secrets
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack, closing
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from pydantic_core import from_json, to_json

from benchmarks.results import WrongAnswer

_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


class Target(NamedTuple):
    url: str
    token: str
    runs: Sequence[str]
    """One for each caller."""


class Caller:
    """One keep-alive connection that makes the SDK's requests in one run."""

    def __init__(
        self, target: Target, number: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self.number = number
        self._reader, self._writer = reader, writer
        self._head = (
            f"POST /api/v1/runs/{target.runs[number]}/calls HTTP/1.1\r\nhost: {urlsplit(target.url).netloc}\r\n"
            f"authorization: Bearer {target.token}\r\ncontent-type: application/json\r\n"
        ).encode()

    async def call(self, operation: str, *, changes: bool = False, **arguments: object) -> Any:
        key = secrets.token_hex(16) if changes else None
        body = to_json({"operation": operation, "arguments": arguments, "idempotency_key": key})
        self._writer.write(b"%bcontent-length: %d\r\n\r\n%b" % (self._head, len(body), body))
        head = await self._reader.readuntil(b"\r\n\r\n")
        length = _LENGTH.search(head)
        answer = await self._reader.readexactly(int(length[1])) if length else b""
        if not head.startswith(b"HTTP/1.1 200"):
            raise WrongAnswer(f"{head.splitlines()[0]!r}: {answer!r:.300}")
        return from_json(answer)["result"]

    def close(self) -> None:
        self._writer.close()


Script = Callable[[Caller, float], Awaitable[int]]
"""Makes calls until the deadline, by `time.monotonic`, and says how many."""


async def calls_per_second(target: Target, script: Script, seconds: float) -> float:
    address = urlsplit(target.url)
    with ExitStack() as cleanup:
        callers = []
        for number in range(len(target.runs)):
            streams = await asyncio.open_connection(address.hostname, address.port)
            callers.append(cleanup.enter_context(closing(Caller(target, number, *streams))))
        began = time.monotonic()
        counts = await asyncio.gather(*(script(caller, began + seconds) for caller in callers))
        return sum(counts) / (time.monotonic() - began)
