"""The two clients: each carries out plans over its kind of HTTP connection."""

import asyncio
import time
from abc import ABC, abstractmethod
from functools import lru_cache
from typing import Any, Generic, Self, TypeVar

import httpx2

from nessie.client.plans import NoReply, Plan, Plans, Reply, Request
from nessie.client.runs import AsyncRun, Run
from nessie.protocol.errors import Code, NessieError
from nessie.protocol.origins import server_origin

T = TypeVar("T")
R = TypeVar("R", Run, AsyncRun)

# The server answers `pending` after 45 s at the latest.
_TIMEOUT = httpx2.Timeout(60, connect=10).as_dict()
_parsed = lru_cache(256)(httpx2.URL)


def _no_reply(error: httpx2.TransportError) -> NoReply:
    unsent = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.PoolTimeout)
    return NoReply(str(error) or type(error).__name__, maybe_received=not unsent)


class _Client(ABC, Generic[R]):
    _run_type: type[R]

    def __init__(self, url: str, token: str) -> None:
        self.url = server_origin(url.strip().rstrip("/").removesuffix("/mcp"))
        token = token.strip()
        if not (token.isascii() and token.isprintable() and token):
            raise NessieError(
                Code.UNAUTHENTICATED, "That is not a token. A person can issue one in the console."
            )
        self._plans = Plans(self.url)
        self._headers = httpx2.Headers(
            {"authorization": f"Bearer {token}", "content-type": "application/json"}
        )
        self._options: dict[str, Any] = {
            # A proxy from the environment would see the token of a plain loopback connection.
            "trust_env": self.url.startswith("https:"),
        }

    @abstractmethod
    def _carry_out(self, plan: Plan[Any]) -> Any: ...

    def run(self, run_id: str = "default") -> R:
        """A run that exists, or the token's default run, which is opened on first use."""
        return self._run_type(run_id, self._plans, self._carry_out)

    def _start(self, title: str | None) -> Plan[R]:
        return self.run((yield from self._plans.ask("POST", "/runs", {"title": title}))["id"])

    def _build(self, request: Request) -> httpx2.Request:
        address = _parsed(f"{self.url}/api/v1{request.path}")
        return httpx2.Request(
            request.method,
            address,
            headers=self._headers,
            content=request.body,
            extensions={"timeout": _TIMEOUT},
        )


class Client(_Client[Run]):
    """An agent's connection to a server. Refusals and failures raise `NessieError`."""

    _run_type = Run

    def __init__(self, url: str, token: str) -> None:
        super().__init__(url, token)
        self._http = httpx2.Client(**self._options)

    def start_run(self, title: str | None = None) -> Run:
        """A new run with an empty draft. The person sees `title` in their list of drafts."""
        return self._carry_out(self._start(title))

    def _carry_out(self, plan: Plan[T]) -> T:
        request = next(plan)
        while True:
            if request.after_seconds:
                time.sleep(request.after_seconds)
            reply: Reply | NoReply
            try:
                response = self._http.send(self._build(request))
                reply = Reply(response.status_code, response.content)
            except httpx2.TransportError as error:
                reply = _no_reply(error)
            try:
                request = plan.send(reply)
            except StopIteration as end:
                return end.value  # type: ignore[no-any-return]

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Client[AsyncRun]):
    """As `Client`, for asyncio."""

    _run_type = AsyncRun

    def __init__(self, url: str, token: str) -> None:
        super().__init__(url, token)
        self._http = httpx2.AsyncClient(**self._options)

    async def start_run(self, title: str | None = None) -> AsyncRun:
        return await self._carry_out(self._start(title))

    async def _carry_out(self, plan: Plan[T]) -> T:
        request = next(plan)
        while True:
            if request.after_seconds:
                await asyncio.sleep(request.after_seconds)
            reply: Reply | NoReply
            try:
                response = await self._http.send(self._build(request))
                reply = Reply(response.status_code, response.content)
            except httpx2.TransportError as error:
                reply = _no_reply(error)
            try:
                request = plan.send(reply)
            except StopIteration as end:
                return end.value  # type: ignore[no-any-return]

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
