"""Give an AI agent a real computer without giving it a shell."""

from importlib import import_module
from typing import TYPE_CHECKING

from nessie.protocol.errors import NessieError

if TYPE_CHECKING:
    from nessie.client.clients import AsyncClient, Client
    from nessie.client.runs import AsyncRun, Run

__all__ = ["AsyncClient", "AsyncRun", "Client", "NessieError", "Run"]


def __getattr__(name: str) -> object:
    # The daemon imports this package too, and has no use for the SDK's HTTP client.
    if name in __all__:
        return getattr(import_module("nessie.client.clients"), name)
    raise AttributeError(f"module 'nessie' has no attribute {name!r}")
