"""The policy's [origins] table. It never leaves the computer."""

from pydantic import Field

from nessie.protocol.model import GIB, MIB, Model


class Origins(Model):
    command: list[str] = Field(default_factory=list)
    """The origins that commands may reach."""
    local: list[str] = Field(default_factory=list)
    """Listed origins that may resolve to a loopback or private address."""
    download_bytes: int = Field(default=2 * GIB, ge=0, lt=2**53)
    """Most that one response may hold."""
    upload_bytes: int = Field(default=16 * MIB, ge=0, lt=2**53)
    """Most that one request may hold."""
