"""Which server addresses may be trusted with a key or a token."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from nessie.protocol.errors import Code, NessieError


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def server_origin(url: str) -> str:
    """`url` as `scheme://host[:port]`. Plain HTTP passes only for a loopback host."""
    try:
        parts = urlsplit(url.strip())
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        host = ""
    if not host or parts.scheme not in ("http", "https") or " " in host:
        raise NessieError(Code.INVALID_ARGUMENTS, "A server's address looks like https://nessie.example.com.")
    if parts.path.strip("/") or parts.query or parts.fragment or parts.username is not None:
        raise NessieError(Code.INVALID_ARGUMENTS, "Give the server's address alone, without a path or login.")
    if parts.scheme == "http" and not is_loopback(host):
        raise NessieError(
            Code.INVALID_ARGUMENTS, "Plain HTTP works only on loopback. Use an https:// address."
        )
    netloc = f"[{host}]" if ":" in host else host
    default_port = 443 if parts.scheme == "https" else 80
    return f"{parts.scheme}://{netloc}" + ("" if port in (None, default_port) else f":{port}")
