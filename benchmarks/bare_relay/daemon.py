"""The bare relay's daemon."""

import sys
from pathlib import Path
from typing import Any

import uvloop
from websockets.asyncio.client import connect

from benchmarks.bare_relay.side import Side


def _perform(folder: Path, operation: str, arguments: dict[str, Any]) -> dict[str, object]:
    file = folder / Path(arguments["path"]).name
    if operation == "file.read":
        return {"content": file.read_text()}
    return {"size": file.write_text(arguments["content"])}


async def _serve(side: Side, url: str, folder: Path) -> None:
    async with connect(url, compression=None, proxy=None) as link:
        while True:
            frame = await link.recv(decode=False)
            command = side.verify(frame)
            side.commit(frame)
            result = _perform(folder, command["operation"], command["arguments"])
            await link.send(side.sign({"id": command["id"], "result": result}))


if __name__ == "__main__":
    state, url, folder = sys.argv[1:]
    uvloop.run(_serve(Side(Path(state), "daemon", "server"), url, Path(folder)))
