import socket
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit


class Relay:
    """A TCP relay on loopback that can lose what passes through it. As a proxy, it expects CONNECT."""

    def __init__(self, url, *, proxy=False):
        self._port = urlsplit(url).port
        self._proxy = proxy
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = []
        self._deaf = set()
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.tunnels = []
        self.refusing = False
        self.bytes_per_second = None
        self.losing_requests = self.losing_replies = False
        self.cut_after = None
        """Bytes: the next connection that sends them is cut when its reply comes."""
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._sockets.append(self._listener)
        self.cut()

    def cut(self):
        sockets, self._sockets = self._sockets, []
        _close(*sockets)

    def go_half_open(self):
        """The connections that exist stay open and carry nothing. New ones work."""
        self._deaf.update(self._sockets)

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, near):
        try:
            if self.refusing:
                raise ConnectionRefusedError
            if self._proxy:
                self.tunnels.append(near.recv(65536).split()[1].decode())
                near.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            far = socket.create_connection(("127.0.0.1", self._port))
        except OSError:
            _close(near)
            return
        self._sockets += [near, far]
        doomed = threading.Event()
        threading.Thread(target=self._pump, args=[far, near, doomed, False], daemon=True).start()
        self._pump(near, far, doomed, True)

    def _pump(self, source, sink, doomed, outward):
        with suppress(OSError):
            while (data := source.recv(65536)) and (outward or not doomed.is_set()):
                if outward and self.cut_after and self.cut_after in data:
                    self.cut_after = None
                    doomed.set()
                if source not in self._deaf and not (
                    self.losing_requests if outward else self.losing_replies
                ):
                    sink.sendall(data)
                if outward and self.bytes_per_second:
                    time.sleep(len(data) / self.bytes_per_second)
        if source not in self._deaf:
            _close(source, sink)


def _close(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()


def reroute(stack, url):
    stack.pairing.update(server=url)
    stack.start_executor()
