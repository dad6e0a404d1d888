"""What every request passes first: the host, the origin and the size. It also sets the security headers."""

import logging
from urllib.parse import urlsplit

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nessie.protocol.errors import Code, NessieError
from nessie.protocol.limits import PAYLOAD_BYTES
from nessie.protocol.model import KIB, MIB
from nessie.protocol.origins import is_loopback

log = logging.getLogger(__name__)

_SMALL_BODY_BYTES = 64 * KIB
_LARGE_BODIES = ("/api/v1/runs/", "/api/v1/drafts/", "/mcp")
_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        b"form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
]


def error_response(error: NessieError) -> JSONResponse:
    headers = {"www-authenticate": "Bearer"} if error.code is Code.UNAUTHENTICATED else None
    return JSONResponse({"error": error.to_json()}, error.code.status, headers)


def _too_large(limit: int) -> NessieError:
    size = f"{limit // MIB} MiB" if limit >= MIB else f"{limit // KIB} KiB"
    return NessieError(Code.TOO_LARGE, f"The request is over {size}. Send less at a time.")


class Guard:
    def __init__(self, app: ASGIApp, url: str) -> None:
        self._app = app
        self._url = url
        self._host = urlsplit(url).hostname or ""
        secure = [(b"strict-transport-security", b"max-age=31536000")] if url.startswith("https:") else []
        self._headers = _HEADERS + secure

    def _check(self, scope: Scope, limit: int) -> None:
        headers: dict[bytes, bytes] = dict(scope["headers"])
        authority = headers.get(b"host", b"").decode("latin-1").lower()
        host = authority[1:].partition("]")[0] if authority.startswith("[") else authority.partition(":")[0]
        # A page elsewhere can point its own name at this address, so the name counts on loopback too.
        if (
            host != self._host
            and not (is_loopback(host) and is_loopback(self._host))
            and scope["path"] != "/healthz"
        ):
            raise NessieError(
                Code.FORBIDDEN, "This server answers only at its public address (--public-url)."
            )
        origin = headers.get(b"origin")
        if origin is not None and origin.decode("latin-1") not in (
            self._url,
            f"{scope.get('scheme')}://{authority}",
        ):
            raise NessieError(Code.FORBIDDEN, "Requests from other sites are refused.")
        if int(headers.get(b"content-length", 0)) > limit:
            raise _too_large(limit)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        limit = PAYLOAD_BYTES if scope["path"].startswith(_LARGE_BODIES) else _SMALL_BODY_BYTES
        received = 0
        answered = False

        async def send_guarded(message: Message) -> None:
            nonlocal answered
            if received > limit:
                return
            if message["type"] == "http.response.start":
                answered = True
                headers = [*message.get("headers", ()), *self._headers]
                if not scope["path"].startswith("/static/"):
                    headers.append((b"cache-control", b"no-store"))
                message["headers"] = headers
            await send(message)

        async def receive_bounded() -> Message:
            # A body with no stated length is cut off as it arrives, and the handler sees its sender leave.
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                await error_response(_too_large(limit))(scope, receive, send)
                return {"type": "http.disconnect"}
            return message

        try:
            self._check(scope, limit)
        except NessieError as error:
            return await error_response(error)(scope, receive, send_guarded)
        try:
            await self._app(scope, receive_bounded, send_guarded)
        except Exception:
            if answered or scope["type"] != "http":
                raise
            log.exception("A request failed.")
            await error_response(NessieError(Code.INTERNAL, Code.INTERNAL.meaning))(
                scope, receive, send_guarded
            )
