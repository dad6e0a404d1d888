"""An HTTPS server on loopback that answers every request with one large body. Run as a program, it is that server."""

import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmarks.processes import LOOPBACK, free_port, running
from nessie.executor.gateway.authority import Authority

BLOCK = bytes(range(256)) * 4096


def _serve(port: int, authority_file: Path) -> None:
    authority = Authority()
    authority_file.write_bytes(authority.pem)
    with socket.create_server((LOOPBACK, port)) as listener:
        while True:
            with (
                suppress(OSError, IndexError),
                authority.context(LOOPBACK).wrap_socket(listener.accept()[0], server_side=True) as client,
            ):
                blocks = int(client.recv(65536).split()[1][1:])
                client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % (blocks * len(BLOCK)))
                for _ in range(blocks):
                    client.sendall(BLOCK)


@contextmanager
def origin(authority_file: Path) -> Iterator[str]:
    """Its path /N has N MiB. What a client must trust is written to `authority_file`."""
    port = free_port()
    with running(sys.executable, "-m", __name__, str(port), authority_file, port=port):
        yield f"https://{LOOPBACK}:{port}"


if __name__ == "__main__":
    _serve(int(sys.argv[1]), Path(sys.argv[2]))
