"""Reaching a listed origin: one look-up, its addresses vetted, one of them dialled, the server verified."""

import asyncio
import base64
import os
import socket
import ssl
import sys
from collections.abc import Collection
from contextlib import ExitStack
from ipaddress import ip_address
from urllib.parse import unquote, urlsplit

import h11

from nessie.executor import network
from nessie.executor.gateway import addresses, refusals
from nessie.executor.gateway.addresses import Address
from nessie.executor.gateway.peer import Peer
from nessie.executor.gateway.streams import Held, Hold, SocketStream, Stream, Tls
from nessie.protocol.errors import NessieError
from nessie.protocol.origins import Origin

_CONNECT_SECONDS = 20
_NEXT_ADDRESS_SECONDS = 3


class Upstream(Peer):
    """A connection to the real server."""

    def __init__(self, origin: Origin, stream: Stream, wire: SocketStream) -> None:
        super().__init__(stream, h11.CLIENT)
        self.origin = origin
        self._wire = wire

    def can_serve(self, origin: Origin) -> bool:
        return origin == self.origin and not self.unread and self._wire.is_quiet()


async def _resolve(host: str, port: int) -> list[Address]:
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(ip_address(entry[4][0]) for entry in found))


async def _connect(address: Address, port: int) -> SocketStream:
    connection = socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6)
    try:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        wire = SocketStream(connection)
        await asyncio.get_running_loop().sock_connect(connection, (str(address), port))
    except BaseException:
        connection.close()
        raise
    return wire


def _load_trust() -> ssl.SSLContext:
    context = network.trust("https:")
    assert context
    if sys.platform == "linux":
        # truststore parses the whole store again for every connection. On Linux that is all it does,
        # so the plain context that it has filled once verifies the same.
        return context.wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), server_hostname="localhost").context
    return context


def _why(error: OSError | h11.ProtocolError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"its certificate is not trusted ({(error.verify_message or 'refused').rstrip('.')}). "
            "For a company's authority, the computer's owner can set SSL_CERT_FILE for the daemon."
        )
    if isinstance(error, socket.gaierror):
        what = "the name does not resolve"
    elif isinstance(error, ssl.SSLError | h11.ProtocolError):
        what = "the handshake failed"
    else:
        what = os.strerror(error.errno).lower() if error.errno else "no answer"
    return f"the computer cannot reach it ({what}). Check the origin, or try again later."


class Dialler:
    def __init__(self, local: Collection[Origin], server: Origin) -> None:
        self._local = local
        self._server = server
        self._trust: ssl.SSLContext | None = None
        self._loading_trust = asyncio.Lock()
        self._slow: set[Address] = set()

    async def dial(self, origin: Origin, hold: Hold) -> Upstream:
        await hold()
        try:
            vetted = await self._vetted(origin)
            await hold()
            with ExitStack() as unless_done:
                proxy = network.proxy(str(origin))
                hop = _proxy_origin(origin, proxy) if proxy else origin
                wire = await self._first_to_answer(
                    await _resolve(hop.host, hop.port) if proxy else vetted, hop.port
                )
                unless_done.callback(wire.close)
                stream = await self._secure(Held(wire, hold), hop)
                if proxy:
                    await _tunnel(stream, proxy, origin, vetted)
                    stream = await self._secure(stream, origin)
                unless_done.pop_all()
        except (OSError, h11.ProtocolError) as error:
            raise refusals.failed(origin, _why(error)) from None
        except NessieError as error:
            raise refusals.failed(origin, f"{error.message} The computer's owner can mend that.") from None
        return Upstream(origin, stream, wire)

    async def _vetted(self, origin: Origin) -> list[Address]:
        found = await _resolve(origin.host, origin.port)
        if (
            origin.port == self._server.port
            and addresses.on_loopback(found)
            and addresses.on_loopback(await _resolve(self._server.host, self._server.port))
        ):
            raise refusals.own_server(origin)
        addresses.vet(origin, found, local=origin in self._local)
        return found

    async def _first_to_answer(self, candidates: list[Address], port: int) -> SocketStream:
        """An address that has kept this session waiting, as broken IPv6 does, is tried last."""
        *others, last = sorted(candidates, key=self._slow.__contains__)
        for address in others:
            try:
                async with asyncio.timeout(_NEXT_ADDRESS_SECONDS):
                    return await _connect(address, port)
            except OSError:
                self._slow.add(address)
        async with asyncio.timeout(_CONNECT_SECONDS):
            return await _connect(last, port)

    async def _secure(self, stream: Stream, origin: Origin) -> Stream:
        if origin.scheme == "http":
            return stream
        async with self._loading_trust:
            self._trust = self._trust or await asyncio.to_thread(_load_trust)
        secured = Tls(stream, self._trust, origin.host)
        await secured.handshake()
        return secured


def _proxy_origin(origin: Origin, proxy: str) -> Origin:
    try:
        parts = urlsplit(proxy)
        return Origin.parse(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}")
    except ValueError:
        raise refusals.failed(
            origin,
            "the daemon's HTTPS_PROXY is no http:// or https:// proxy. The computer's owner can mend that.",
        ) from None


async def _tunnel(stream: Stream, proxy: str, origin: Origin, vetted: list[Address]) -> None:
    """The proxy is given an address. Given the name, it would look it up again and might get another."""
    address = min(vetted, key=lambda each: each.version)
    target = f"{address}:{origin.port}" if address.version == 4 else f"[{address}]:{origin.port}"
    headers = [("Host", target)]
    if (login := urlsplit(proxy)).username is not None:
        secret = base64.b64encode(unquote(f"{login.username}:{login.password or ''}").encode())
        headers.append(("Proxy-Authorization", f"Basic {secret.decode()}"))
    peer = Peer(stream, h11.CLIENT)
    await peer.send(h11.Request(method="CONNECT", target=target, headers=headers), h11.EndOfMessage())
    await peer.head()
    if peer.http.their_state is not h11.SWITCHED_PROTOCOL:
        raise refusals.failed(
            origin,
            "the daemon's HTTPS_PROXY refused a tunnel to its address. "
            "The computer's owner can have the proxy allow that, or name the host in NO_PROXY.",
        )
