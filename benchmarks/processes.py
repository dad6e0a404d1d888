"""Running other programs: to their end, or as a server for the length of a block."""

import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmarks.results import NotMeasured

LOOPBACK = "127.0.0.1"
_START_SECONDS = 60
_STOP_SECONDS = 5


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]


def output_of(*command: str | Path, cwd: Path | None = None) -> str:
    """For setting up: a program that is missing or fails leaves its row not measured."""
    try:
        done = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    except FileNotFoundError:
        raise NotMeasured(f"{command[0]} is not installed") from None
    if done.returncode:
        raise NotMeasured(f"{Path(command[0]).name} failed: {_last_line(done.stderr)}")
    return done.stdout


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


@contextmanager
def running(
    *command: str | Path, port: int | None = None, environment: Mapping[str, str] | None = None
) -> Iterator[None]:
    """With `port`, the block begins once the program listens there."""
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment) as child,
    ):
        try:
            deadline = time.monotonic() + _START_SECONDS
            while port and not _answers(port):
                if child.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise NotMeasured(f"{Path(command[0]).name} did not start: {_last_line(log.read())}")
                time.sleep(0.05)
            yield
        finally:
            child.terminate()
            with suppress(subprocess.TimeoutExpired):
                child.wait(_STOP_SECONDS)
            child.kill()
