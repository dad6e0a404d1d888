import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.browser import browser, page

__all__ = ["browser", "page"]


@pytest.fixture
def terminal(tmp_path, folder):
    """Starts a command as a person would paste it, in `folder` and with a state of its own."""
    environment = {
        **{name: value for name, value in os.environ.items() if not name.startswith("NESSIE_")},
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "XDG_STATE_HOME": str(tmp_path / "state"),
        "PYTHONUNBUFFERED": "1",
    }
    with ExitStack() as running:

        def start(command):
            process = subprocess.Popen(
                ["sh", "-c", f"exec env {command}"],
                cwd=folder,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            running.enter_context(process)
            running.callback(process.terminate)
            return process

        yield start
