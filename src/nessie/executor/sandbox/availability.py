"""Which backends passed their isolation check, on this computer and with the present runtime."""

import functools
import hashlib
import os
import sys
from pathlib import Path

from nessie.executor import system
from nessie.executor.sandbox import runtime
from nessie.executor.sandbox.runtime import Runtime
from nessie.protocol.descriptor import Backend

# Raise this when the check asks more than it did.
_VERSION = 1


@functools.cache
def _computer() -> str:
    """A home folder may be shared between computers, or copied to a new one."""
    try:
        identity = Path("/etc/machine-id").read_bytes().strip()
    except OSError:
        identity = b""
    return hashlib.sha256(b"nessie" + (identity or os.uname().nodename.encode())).hexdigest()[:16]


def _record(checked: Runtime, backend: Backend) -> Path:
    return checked.folder / f"passed-{_VERSION}-{backend}-{_computer()}"


def passed(checked: Runtime, backend: Backend) -> bool:
    return _record(checked, backend).exists()


def record(checked: Runtime, backend: Backend, *, passes: bool) -> None:
    if passes:
        system.save_private(_record(checked, backend), b"")
    else:
        _record(checked, backend).unlink(missing_ok=True)


def why_not(backend: Backend) -> str | None:
    """None if guests may start on this backend. The reason holds no host path."""
    if sys.platform != "linux":
        return "Guests need Linux."
    if backend == "none":
        return "No sandbox is set up. The computer's owner can add commands: nessie-executor sandbox setup"
    if (present := runtime.current()) and passed(present, backend):
        return None
    return (
        f"The backend `{backend}` has not passed its isolation check on this computer. "
        f"Its owner can run: nessie-executor sandbox setup --backend {backend}"
    )
