"""The runtime that guests of the tests run on, kept between runs in the checkout's .cache."""

import os
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock

from nessie.executor.sandbox import availability
from nessie.executor.sandbox import runtime as runtimes
from tests.support.commands import BIN, executor_environment
from tests.support.programs import program

HOME = Path(__file__).parents[2] / ".cache" / "runtime"


def set_up(home, *arguments, typed="", **environment):
    """Run `sandbox setup`, for the pairing in `home` if it has one."""
    return subprocess.run(
        [BIN / "nessie-executor", "sandbox", "setup", *map(str, arguments)],
        env=executor_environment(home, **environment),
        input=typed,
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="session")
def runtime(tmp_path_factory):
    for name in ("bwrap", "mmdebstrap", "mkfs.erofs", "mke2fs", "qemu-system-x86_64"):
        program(name)
    os.environ["NESSIE_RUNTIME_HOME"] = str(HOME)
    HOME.parent.mkdir(exist_ok=True)
    with FileLock(HOME.with_suffix(".lock")):
        for backend in ("namespace", "emulated"):
            if availability.why_not(backend):
                done = set_up(tmp_path_factory.mktemp("unpaired"), "--backend", backend)
                assert done.returncode == 0, done.stdout + done.stderr
    return runtimes.load()
