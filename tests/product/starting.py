import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.commands import read_until


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def is_alive(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


@contextmanager
def started(command, environment, cwd):
    """A command in a terminal of its own, and the one link that it prints. Leaving the block is Ctrl-C."""
    options = {
        "stdout": subprocess.PIPE,
        "stderr": subprocess.STDOUT,
        "text": True,
        "start_new_session": True,
    }
    with subprocess.Popen(command, env=environment, cwd=cwd, **options) as process:
        try:
            yield process, read_until(process, "  http://")
            own = children(process.pid)
        finally:
            os.killpg(process.pid, signal.SIGINT)
        assert process.wait(30) == 0
    assert own
    assert not any(map(is_alive, own))
