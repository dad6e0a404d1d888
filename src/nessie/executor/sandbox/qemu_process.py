"""Start one confined QEMU process, and wait for the agent in it."""

import asyncio
import os
import socket
import subprocess
from collections.abc import Sequence
from io import FileIO

from nessie.executor.sandbox import problems
from nessie.executor.sandbox.children import Child
from nessie.executor.sandbox.namespace import Confined
from nessie.executor.sandbox.session import PATIENCE_SECONDS, greet


async def launch(
    confinement: Sequence[str], qemu: Sequence[str], passed: Sequence[int], stderr: int = subprocess.DEVNULL
) -> Confined:
    """Call from the loop's thread: the process dies with the thread that started it."""
    info, tell_info = os.pipe()
    channel, guests_end = socket.socketpair()
    with FileIO(info):
        with guests_end, FileIO(tell_info, "w"):
            port = guests_end.fileno()
            command = [*confinement, "--info-fd", str(tell_info), *qemu]
            command += ["-chardev", f"socket,id=channel,fd={port}"]
            guest = Confined(channel, Child(command, stderr=stderr, pass_fds=[tell_info, port, *passed]))
        finding = asyncio.ensure_future(guest.find_first_process(info))
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                await asyncio.shield(finding)
                await greet(channel)
        except BaseException as error:
            await asyncio.gather(finding, return_exceptions=True)
            await guest.stop()
            if isinstance(error, TimeoutError):
                raise problems.not_started("its VM does not boot") from None
            raise
    return guest
