"""One end of an HTTP/1.1 connection: h11 over a stream."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

import h11

from nessie.executor.gateway.heads import HEAD_BYTES
from nessie.executor.gateway.streams import Stream

# A body in tiny chunks is passed on in batches, and must not keep the event loop to itself.
_CHUNKS_AT_ONCE = 256


class Peer:
    def __init__(self, stream: Stream, our_role: Any, received: bytes = b"") -> None:
        self.stream = stream
        self.http = h11.Connection(our_role, max_incomplete_event_size=HEAD_BYTES)
        if received:
            self.http.receive_data(received)

    async def receive(self) -> bool:
        """False at the end of the stream."""
        data = await self.stream.read()
        self.http.receive_data(data)
        return bool(data)

    async def head(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            await self.receive()
        return event

    async def body(self) -> AsyncIterator[bytes]:
        """Reads on only when asked for more. Trailers are dropped."""
        while True:
            chunks: list[bytes] = []
            while len(chunks) < _CHUNKS_AT_ONCE and isinstance(event := self.http.next_event(), h11.Data):
                chunks.append(event.data)
            if chunks:
                yield chunks[0] if len(chunks) == 1 else b"".join(chunks)
            if isinstance(event, h11.EndOfMessage):
                return
            await (self.receive() if event is h11.NEED_DATA else asyncio.sleep(0))

    async def send(self, *events: h11.Event) -> None:
        parts = [part for event in events for part in self.http.send_with_data_passthrough(event) or ()]
        if parts:
            await self.stream.write(parts[0] if len(parts) == 1 else b"".join(parts))

    @property
    def unread(self) -> bytes:
        """What came after the last message."""
        return self.http.trailing_data[0]

    def start_again(self) -> bool:
        """Whether the connection can carry another request."""
        done = self.http.our_state is h11.DONE and self.http.their_state is h11.DONE
        if done:
            self.http.start_next_cycle()
        return done
