"""The least that a signed, durable relay can do: no gates, drafts, sealing or audit trail.

Client, FastAPI, WebSocket daemon and back, with Ed25519 both ways and one synced SQLite commit on each side.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.bare_relay.side import make_keys
from benchmarks.processes import LOOPBACK, free_port, running


@contextmanager
def bare_relay(state: Path, folder: Path) -> Iterator[str]:
    """The address of a relay to `folder` that answers our API's `file.read` and `file.write`."""
    make_keys(state)
    port = free_port()
    with (
        running(sys.executable, "-m", f"{__name__}.server", state, str(port), port=port),
        running(sys.executable, "-m", f"{__name__}.daemon", state, f"ws://{LOOPBACK}:{port}/link", folder),
    ):
        yield f"http://{LOOPBACK}:{port}"
