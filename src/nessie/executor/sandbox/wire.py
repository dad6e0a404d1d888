"""The daemon's end of a guest's channel."""

import asyncio
import socket
from collections.abc import Callable
from typing import Self, cast

from nessie.guest.channel import BreachError, Channel, Stream

# Data waits while the guest does not read. Only answers to its own frames can pile up past that.
_UNREAD_BYTES = 4 * 1024 * 1024


class Wire(asyncio.Protocol):
    """`broken` is told why, once, if the guest hangs up or breaks the protocol."""

    def __init__(self, accept: Callable[[Stream], None], broken: Callable[[str], None]) -> None:
        self.channel = Channel(self._send, accept, asyncio.Event, in_guest=False)
        self._broken = broken
        self._transport: asyncio.Transport | None = None

    async def connect(self, connection: socket.socket) -> Self:
        # The socket stays the backend's to close.
        await asyncio.get_running_loop().create_connection(lambda: self, sock=connection.dup())
        return self

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.set_write_buffer_limits(512 * 1024)

    def data_received(self, data: bytes) -> None:
        try:
            self.channel.receive(data)
        except BreachError as breach:
            self._break(f"broke its protocol: {breach}")

    def connection_lost(self, exc: Exception | None) -> None:
        self._break("died")

    def pause_writing(self) -> None:
        self.channel.set_congested(True)

    def resume_writing(self) -> None:
        self.channel.set_congested(False)

    def _send(self, frame: bytes) -> None:
        if self._transport and not self._transport.is_closing():
            self._transport.write(frame)
            if self._transport.get_write_buffer_size() > _UNREAD_BYTES:
                self._break("flooded its channel")

    def _break(self, why: str) -> None:
        if self._transport:
            self.close()
            self._broken(why)

    def close(self) -> None:
        transport, self._transport = self._transport, None
        if transport:
            transport.abort()
        self.channel.lose()
