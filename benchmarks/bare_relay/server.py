"""The bare relay's server."""

import asyncio
import sys
from itertools import count
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response, WebSocket
from pydantic_core import from_json, to_json

from benchmarks.bare_relay.side import Side
from benchmarks.processes import LOOPBACK


def _app(side: Side) -> FastAPI:
    app = FastAPI()
    numbers = count()
    waiting: dict[int, asyncio.Future[object]] = {}
    links: list[WebSocket] = []
    linked = asyncio.Event()

    @app.websocket("/link")
    async def link(socket: WebSocket) -> None:
        await socket.accept()
        links.append(socket)
        linked.set()
        async for frame in socket.iter_bytes():
            answer = side.verify(frame)
            waiting.pop(answer["id"]).set_result(answer)

    @app.post("/api/v1/runs/{run}/calls")
    async def call(request: Request) -> Response:
        await linked.wait()
        number = next(numbers)
        frame = side.sign({"id": number, **from_json(await request.body())})
        side.commit(frame)
        answer = waiting[number] = asyncio.get_running_loop().create_future()
        await links[0].send_bytes(frame)
        return Response(to_json(await answer), media_type="application/json")

    return app


if __name__ == "__main__":
    state, port = sys.argv[1:]
    app = _app(Side(Path(state), "server", "daemon"))
    uvicorn.run(app, host=LOOPBACK, port=int(port), access_log=False, ws_per_message_deflate=False)
