"""The 20 ms link: a relay on loopback, in a process of its own, that delays each way by 10 ms."""

import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from threading import Thread
from urllib.parse import urlsplit

from benchmarks.processes import LOOPBACK, free_port, running
from nessie.testing import Stack

_DELAY_SECONDS = 0.010

_InFlight = SimpleQueue[tuple[float, bytes]]


@contextmanager
def slow_link(target_port: int) -> Iterator[int]:
    """A port that leads to `target_port`."""
    port = free_port()
    with running(sys.executable, "-m", __name__, str(port), str(target_port), port=port):
        yield port


@contextmanager
def distant_daemon(stack: Stack) -> Iterator[None]:
    """Put the link between the stack's daemon and its server."""
    with slow_link(urlsplit(stack.url).port or 0) as port:
        stack.executor.stop()
        stack.pairing.update(server=f"http://{LOOPBACK}:{port}")
        stack.start_executor()
        yield


def _receive(source: socket.socket, in_flight: _InFlight) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 18):
            in_flight.put((time.monotonic() + _DELAY_SECONDS, data))
    in_flight.put((0, b""))


def _deliver(in_flight: _InFlight, sink: socket.socket) -> None:
    # A thread's sleep, because an event loop rounds its timers to whole milliseconds.
    with suppress(OSError):
        for due, data in iter(in_flight.get, (0, b"")):
            if (early := due - time.monotonic()) > 0:
                time.sleep(early)
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


def _serve(port: int, target_port: int) -> None:
    with socket.create_server((LOOPBACK, port)) as listener:
        while True:
            near, far = listener.accept()[0], socket.create_connection((LOOPBACK, target_port))
            for source, sink in (near, far), (far, near):
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                in_flight = _InFlight()
                Thread(target=_receive, args=(source, in_flight), daemon=True).start()
                Thread(target=_deliver, args=(in_flight, sink), daemon=True).start()


if __name__ == "__main__":
    _serve(*map(int, sys.argv[1:]))
