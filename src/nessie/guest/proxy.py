"""The guest's only way out: listeners on its loopback, whose connections go over the channel to the gateway."""

import fcntl
import socket
import struct
from collections.abc import Sequence
from contextlib import suppress

from nessie.guest import loop
from nessie.guest.channel import FRAME_BYTES, Channel, Stream

_SET_FLAGS, _UP = 0x8914, 1
_END_OF_HEAD = b"\r\n\r\n"


class Proxy:
    def __init__(self, host_ports: Sequence[tuple[str, int]]) -> None:
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        self._listeners: list[tuple[socket.socket, str]] = []
        # Programs go to loopback directly, so a listed origin of the host's loopback gets its port in here.
        for host, port in host_ports:
            named = host.endswith("localhost")
            for address in ("127.0.0.1", "::1") if named else (host,):
                with suppress(OSError):  # no IPv6, or the port is listed twice
                    self._listen(address, port, f"[{host}]:{port}" if ":" in host else f"{host}:{port}")
        self.port = self._listen("127.0.0.1", 0, "")

    def _listen(self, address: str, port: int, tunnel: str) -> int:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        # As bytes, since a name in text would load the IDNA codec.
        listener = socket.create_server((address.encode(), port), family=family, backlog=1024)
        listener.setblocking(False)
        self._listeners.append((listener, tunnel))
        return int(listener.getsockname()[1])

    def serve(self, channel: Channel) -> None:
        bytes(16 * FRAME_BYTES)  # once it has freed so large a block, glibc stops unmapping each frame
        for listener, tunnel in self._listeners:
            loop.start(_accept(listener, tunnel, channel))


async def _accept(listener: socket.socket, tunnel: str, channel: Channel) -> None:
    while True:
        await loop.readable(listener.fileno())
        if channel.full:
            await loop.sleep(0.01)
            continue
        with suppress(OSError):
            loop.start(_carry(listener.accept()[0], channel.open(), tunnel))


async def _carry(client: socket.socket, stream: Stream, tunnel: str) -> None:
    upload = _upload(client, stream)
    with client, suppress(OSError):
        client.setblocking(False)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tunnel:
            await loop.write(client.fileno(), await _open_tunnel(stream, tunnel))
        loop.start(upload)
        while data := await stream.read():
            await loop.write(client.fileno(), data)
        # Closing with unread bytes would reset the connection, and the client might miss a refusal.
        loop.cancel(upload)
        stream.close()
        client.shutdown(socket.SHUT_WR)
        while await loop.read(client.fileno(), FRAME_BYTES):
            pass
    loop.cancel(upload)
    stream.close()


async def _upload(client: socket.socket, stream: Stream) -> None:
    try:
        while data := await loop.read(client.fileno(), FRAME_BYTES):
            await stream.write(data)
    except OSError:
        pass
    stream.end()


async def _open_tunnel(stream: Stream, target: str) -> bytes:
    """Nothing once the tunnel is open, or else the beginning of the gateway's refusal."""
    await stream.write(f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n".encode())
    head = b""
    while _END_OF_HEAD not in head and (data := await stream.read()):
        head += data
    return b"" if head.startswith(b"HTTP/1.1 200") else head
