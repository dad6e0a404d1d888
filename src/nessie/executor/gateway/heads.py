"""Where a request is going, and the heads that are sent on in place of those received. No I/O.

Nothing is passed on as it came. Host and the framing headers are written here, and h11 writes the rest
again from parsed fields, so the real server cannot find a request that the gateway did not see.
"""

import base64
import hashlib
import re
from collections.abc import Collection

import h11

from nessie.executor.gateway import refusals
from nessie.executor.gateway.origins import exact_origin
from nessie.protocol.model import KIB
from nessie.protocol.origins import Origin

HEAD_BYTES = 64 * KIB

Head = h11.Request | h11.Response | h11.InformationalResponse
Headers = list[tuple[bytes, bytes]]

_AUTHORITY = re.compile(rb"(\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9._-]+)(:[0-9]{1,5})?")
_ABSOLUTE = re.compile(rb"(?i)(https?)://([^/?]*)(.*)")
_CONTROL = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")
_NOT_PASSED_ON = re.compile(
    rb"connection|keep-alive|te|trailer|upgrade|http2-settings|alt-svc|host|content-length|transfer-encoding"
    rb"|proxy|proxy-.*|via|forwarded|x-forwarded-.*|x-real-ip|x-host|x-http-host-override"
)
_TO_WEBSOCKET = [(b"Connection", b"Upgrade"), (b"Upgrade", b"websocket")]
_WEBSOCKET_GUID = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


def _value(head: Head, name: bytes) -> bytes | None:
    values = [value for key, value in head.headers if key == name]
    return b",".join(values) if values else None


def _tokens(head: Head, name: bytes) -> set[bytes]:
    return {token.strip() for token in (_value(head, name) or b"").lower().split(b",")} - {b""}


def _end_to_end(head: Head) -> Headers:
    hop_by_hop = _tokens(head, b"connection")
    # Some servers read _ as -.
    return [
        (name, value)
        for name, value in head.headers.raw_items()
        if name.lower() not in hop_by_hop and not _NOT_PASSED_ON.fullmatch(name.lower().replace(b"_", b"-"))
    ]


def _origin(scheme: str, authority: bytes) -> Origin | None:
    try:
        return exact_origin(f"{scheme}://{authority.decode()}") if _AUTHORITY.fullmatch(authority) else None
    except ValueError:
        return None


def is_chunked(head: Head) -> bool:
    """h11 has refused every other transfer coding."""
    return _value(head, b"transfer-encoding") is not None


def declared_size(head: Head) -> int | None:
    length = _value(head, b"content-length")
    return None if length is None or is_chunked(head) else int(length)


def has_body(request: h11.Request) -> bool:
    return is_chunked(request) or bool(declared_size(request))


def tunnel_origin(connect: h11.Request, listed: Collection[Origin]) -> Origin:
    """CONNECT names no scheme. Until the tunnel's first byte tells, it is the one that is listed."""
    secure = _origin("https", connect.target)
    if not secure or not re.search(rb":\d+$", connect.target) or has_body(connect):
        raise refusals.malformed(None, "CONNECT takes a host and a port, and no body.")
    plain = secure._replace(scheme="http")
    return plain if secure not in listed and (plain in listed or plain.port == 80) else secure


def destination(request: h11.Request, tunnel: Origin | None) -> tuple[Origin, bytes]:
    """The origin and the path, on which the URL, the tunnel and Host all agree."""
    origin, path = tunnel, request.target
    if absolute := _ABSOLUTE.fullmatch(path):
        origin = _origin(absolute[1].decode().lower(), absolute[2])
        path = absolute[3] if absolute[3].startswith(b"/") else b"/" + absolute[3]
    if not origin or not path.startswith(b"/"):
        raise refusals.malformed(
            tunnel, "it names no usable http:// or https:// URL. Use the gateway as an HTTP proxy."
        )
    host = _value(request, b"host")
    if origin != (tunnel or origin) or (host is not None and _origin(origin.scheme, host) != origin):
        raise refusals.denied(
            tunnel or origin, "the request's Host or URL names another origin. Ask for that origin itself."
        )
    return origin, path


def _wants_websocket(request: h11.Request, origin: Origin) -> bool:
    # Some clients offer h2c with every plain request, and carry on when it is not taken up.
    upgrades = _tokens(request, b"upgrade") - {b"h2c"}
    if upgrades and (upgrades != {b"websocket"} or request.method != b"GET" or has_body(request)):
        raise refusals.denied(origin, "the only upgrade allowed is to WebSocket, by a GET without a body.")
    return bool(upgrades)


def outward(request: h11.Request, origin: Origin, path: bytes) -> h11.Request:
    if len(path) + sum(len(name) + len(value) + 4 for name, value in request.headers) > HEAD_BYTES:
        raise refusals.long_head(origin)
    if request.http_version not in (b"1.0", b"1.1") or any(_CONTROL.search(v) for _, v in request.headers):
        raise refusals.not_http(origin)
    if request.method.upper() in (b"CONNECT", b"TRACE", b"TRACK"):
        raise refusals.denied(origin, "CONNECT, TRACE and TRACK are not passed on. Use another method.")
    headers = [(b"Host", origin.authority.encode()), *_end_to_end(request)]
    if is_chunked(request):
        if request.http_version == b"1.0" or _value(request, b"content-length") is not None:
            raise refusals.malformed(
                origin, "the body's length is ambiguous. Send Content-Length or HTTP/1.1 chunks, not both."
            )
        headers.append((b"Transfer-Encoding", b"chunked"))
    elif (size := declared_size(request)) is not None:
        headers.append((b"Content-Length", b"%d" % size))
    if _wants_websocket(request, origin):
        headers += _TO_WEBSOCKET
    elif has_body(request) and request.method not in (b"POST", b"PUT", b"PATCH"):
        # A server that expects no body with this method might read it as the next request.
        headers.append((b"Connection", b"close"))
    return h11.Request(method=request.method, target=path, headers=headers)


def inward(response: h11.Response) -> h11.Response:
    """Without a length, h11 chooses the framing that the guest's client understands."""
    headers = _end_to_end(response)
    if (size := declared_size(response)) is not None:
        headers.append((b"Content-Length", b"%d" % size))
    return h11.Response(status_code=response.status_code, reason=response.reason, headers=headers)


def switch(
    request: h11.Request, response: h11.InformationalResponse, origin: Origin
) -> h11.InformationalResponse:
    """The 101 for the guest, if the server has shown that it speaks WebSocket."""
    key = _value(request, b"sec-websocket-key") or b""
    proof = base64.b64encode(hashlib.sha1(key + _WEBSOCKET_GUID, usedforsecurity=False).digest())
    if _tokens(response, b"upgrade") != {b"websocket"} or _value(response, b"sec-websocket-accept") != proof:
        raise refusals.failed(origin, "it switched to something other than WebSocket, which is not carried.")
    return h11.InformationalResponse(
        status_code=101, reason=response.reason, headers=_end_to_end(response) + _TO_WEBSOCKET
    )
