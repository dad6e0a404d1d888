"""Origins, and which server addresses may be trusted with a key or a token."""

from ipaddress import ip_address
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from nessie.protocol.errors import Code, NessieError

_DEFAULT_PORTS = {"http": 80, "https": 443}


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Origin(NamedTuple):
    """Its `str` is its one spelling, `scheme://host[:port]`."""

    scheme: str
    host: str
    port: int

    @classmethod
    def parse(cls, url: str) -> Self:
        """Raises a ValueError that says what is wrong, without repeating `url`."""
        try:
            parts = urlsplit(url.strip())
            host, port = (parts.hostname or "").encode("idna").decode(), parts.port
            host = str(ip_address(host)) if ":" in host else host
        except ValueError:
            raise ValueError("its host or port is malformed") from None
        if parts.scheme not in _DEFAULT_PORTS:
            raise ValueError("it must begin with https:// or http://")
        if not host or " " in host or port == 0:
            raise ValueError("its host or port is malformed")
        if parts.username is not None:
            raise ValueError("it must not hold a login")
        if parts.path.strip("/") or parts.query or parts.fragment:
            raise ValueError("it must not have a path or query")
        return cls(parts.scheme, host, port or _DEFAULT_PORTS[parts.scheme])

    @property
    def authority(self) -> str:
        """As a Host header has it."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == _DEFAULT_PORTS[self.scheme] else f"{host}:{self.port}"

    def __str__(self) -> str:
        return f"{self.scheme}://{self.authority}"


def server_origin(url: str) -> str:
    """`url` as `scheme://host[:port]`. Plain HTTP passes only for a loopback host."""
    try:
        origin = Origin.parse(url)
    except ValueError as why:
        raise NessieError(
            Code.INVALID_ARGUMENTS, f"A server's address looks like https://nessie.example.com: {why}."
        ) from None
    if origin.scheme == "http" and not is_loopback(origin.host):
        raise NessieError(
            Code.INVALID_ARGUMENTS, "Plain HTTP works only on loopback. Use an https:// address."
        )
    return str(origin)
