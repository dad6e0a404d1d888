"""What a backend is: a way to start and stop a process that runs the guest agent."""

import socket
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from nessie.executor.sandbox.runtime import Runtime
from nessie.executor.sandbox.settings import Sandbox


@dataclass(frozen=True)
class Plan:
    runtime: Runtime
    settings: Sandbox
    scratch: Path
    """An empty private folder for this guest alone. It is removed afterwards."""
    snapshot: Path
    """An unchanging copy of the workspace. Files named `snapshot.with_suffix(...)` last as long as it does."""
    disk: Path
    """A private folder that outlasts the guest, and that no other guest uses meanwhile."""


class Mount(NamedTuple):
    """A block device that the guest agent must mount before all else."""

    source: str
    target: str
    kind: str
    options: str


class Guest(Protocol):
    """Once its `mounts` are made, it has the snapshot at /run/nessie/snapshot and the disk at /run/nessie/disk.

    The snapshot's files belong to uid and gid 1000, or work could not change them.
    """

    @property
    def channel(self) -> socket.socket: ...

    @property
    def mounts(self) -> Sequence[Mount]: ...

    async def stop(self) -> None:
        """End it at once, without its help. No process of it is left when this returns."""
