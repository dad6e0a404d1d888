"""Child processes of the daemon. The loop's own way to start one copies the daemon's memory map, which is slow."""

import asyncio
import os
import subprocess
from collections.abc import Sequence


async def readable(fd: int) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(fd, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(fd)


class Child:
    """It gets no variable, no terminal and no descriptor but `pass_fds`."""

    def __init__(self, arguments: Sequence[str], *, stderr: int, pass_fds: Sequence[int] = ()) -> None:
        self._process = subprocess.Popen(
            arguments,
            env={},
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=stderr,
            pass_fds=pass_fds,
            start_new_session=True,
        )

    async def wait(self) -> int:
        if self._process.returncode is None:
            ended = os.pidfd_open(self._process.pid)
            try:
                await readable(ended)
            finally:
                os.close(ended)
        return self._process.wait()

    async def kill(self) -> None:
        self._process.kill()
        await self.wait()
