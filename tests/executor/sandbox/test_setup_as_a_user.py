"""The whole way from no runtime to a compiled program, without root.

Run as root, the test starts this file as `nobody`, in a mount namespace where that user has subordinate ids and can
read this Python. The computer's own files stay as they are.
"""

import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest

from nessie.executor import policy
from nessie.testing import local_stack
from tests.support.guests import sh
from tests.support.programs import program
from tests.support.runtime import set_up
from tests.support.waiting import eventually

NOBODY = 65534


def set_up_and_compile(home):
    assert os.geteuid() != 0
    (folder := home / "project").mkdir()
    (folder / "main.c").write_text('#include <Python.h>\nint main() { puts("compiled"); }\n')
    with local_stack(folder) as stack:
        for backend, answer in (("namespace", "n"), ("namespace", "y"), ("emulated", "")):
            more = ["--for", "python", "--package", "hello"] if answer else []
            done = set_up(stack.executor_dir, "--backend", backend, *more, typed=f"{answer}\n")
            assert done.returncode == 0, done
            assert ("Building" in done.stdout) == (answer == "n")
            saved = policy.load(stack.pairing.policy_file)
            assert (
                saved.sandbox.workspace_exec
                == ("https://pypi.org" in saved.origins.command)
                == (answer != "n")
            )
            eventually(lambda: stack.person.computer()["waiting"], 30)
            stack.person.approve()
            stack.person.set_grant("command.run", True)
            run = stack.agent.start_run()
            assert sh(run, "id -u; hello") == "1000\nHello, world!\n"
            if answer != "n":
                assert sh(run, "cc $(python3-config --includes) main.c && ./a.out") == "compiled\n"


def as_nobody(place):
    """The start of a command line. Not by bubblewrap, under which newuidmap could not gain its privilege."""
    (place / "ids").write_text("nobody:1000000:65536\n")
    needed = {Path(sys.base_prefix), Path(sysconfig.get_path("data")), Path(__file__).parents[3]}
    closed = {parent for path in needed for parent in path.parents if not parent.stat().st_mode & 0o001}
    script = [f"mount --bind {place}/ids /etc/sub{kind}id" for kind in "ug"]
    # Each folder on the way that is closed to others is covered, and what is needed of it is put back.
    for number, path in enumerate(sorted(needed)):
        script.insert(0, f"mkdir {place}/{number}; mount --bind '{path}' {place}/{number}")
        script.append(f"mkdir -p '{path}'; mount --bind {place}/{number} '{path}'")
    script[len(needed) : len(needed)] = [
        f"mkdir -p '{path}'; mount -t tmpfs none '{path}'" for path in sorted(closed)
    ]
    script.append(f'exec setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups "$@"')
    return [program("unshare"), "--mount", "sh", "-ec", "\n".join(script), "sh"]


@pytest.mark.timeout(1200)
def test_an_ordinary_user_builds_a_runtime_with_a_toolchain_and_uses_both_backends():
    for name in ("bwrap", "mmdebstrap", "newuidmap", "qemu-system-x86_64"):
        program(name)
    with tempfile.TemporaryDirectory(prefix="nessie-user-") as scratch:
        place = Path(scratch)
        place.chmod(0o755)
        (home := place / "home").mkdir(0o700)
        command = [sys.executable, __file__]
        if os.geteuid() == 0:
            os.chown(home, NOBODY, NOBODY)
            command = [*as_nobody(place), *command]
        kept = {name: value for name, value in os.environ.items() if name.lower().endswith("_proxy")}
        environment = kept | {"HOME": home, "PATH": "/usr/bin:/bin", "PYTHONPATH": Path(__file__).parents[3]}
        done = subprocess.run(command, env=environment, cwd=home, umask=0o022, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


if __name__ == "__main__":
    set_up_and_compile(Path.home())
