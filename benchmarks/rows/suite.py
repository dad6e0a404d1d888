"""sqlparse's own tests under pytest, in a `namespace` guest and on the host, with the same Python."""

import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import guests
from benchmarks.bench import Bench
from benchmarks.cache import cached, pip_install, unpack_source
from benchmarks.processes import output_of
from benchmarks.results import Result, WrongAnswer, expect, within
from benchmarks.sampling import Contender, compare
from nessie.executor.sandbox import runtime
from nessie.testing import local_stack

_SQLPARSE = "0.6.1"
_PYTEST = "9.2.0"
_VARIABLES = "PYTHONPATH=vendor", "LANG=C.UTF-8"
# That file's tests have time limits, and fail on a busy machine.
_ARGUMENTS = "-m", "pytest", "-q", "tests", "--ignore=tests/test_dos_prevention.py"


def _fetch(folder: Path) -> None:
    unpack_source(folder, "sqlparse", _SQLPARSE)
    pip_install(folder / "vendor", "--no-compile", f"pytest=={_PYTEST}")


def _python_on_the_host(bench: Bench) -> list[str | Path]:
    """A copy of the runtime's, on the runtime's libraries: it might write bytecode, and so alter the runtime."""
    root, copy = runtime.load().root, bench.new_folder()
    name = (root / "usr/bin/python3").resolve().name
    shutil.copytree(root / "usr/lib" / name, copy / "lib" / name, symlinks=True)
    (copy / "bin").mkdir()
    shutil.copy(root / "usr/bin" / name, copy / "bin")
    loader = next(root.glob("usr/lib/*-linux-gnu/ld-linux*"))
    return [loader, "--library-path", loader.parent, copy / "bin" / name]


def _counts(output: str) -> str:
    if not (summary := re.search(r"^(\d+ passed.*) in ", output, re.MULTILINE)):
        raise WrongAnswer(output[-300:])
    return summary[1]


async def suite(bench: Bench) -> list[Result]:
    guests.require("namespace")
    source = cached(f"sqlparse-{_SQLPARSE}-pytest-{_PYTEST}", _fetch)
    bench.versions.add(f"the suite is that of sqlparse {_SQLPARSE}, under pytest {_PYTEST}")
    ours, theirs = (shutil.copytree(source, bench.new_folder() / "project") for _ in range(2))
    counts: list[str] = []

    def check(output: str) -> None:
        counts.append(_counts(output))
        expect(counts[-1], counts[0])

    # A guest's /tmp is in memory, so the host's is too.
    with local_stack(ours, "namespace") as stack, TemporaryDirectory(dir="/dev/shm") as temporary:
        on_the_host = "env", "-i", f"TMPDIR={temporary}", *_VARIABLES, *_python_on_the_host(bench)
        run, in_the_guest = stack.agent.start_run(), [*_VARIABLES, "python3", *_ARGUMENTS]
        timings = await compare(
            Contender(
                "guest", lambda: run.call("command.run", program="env", args=in_the_guest)["stdout"], check
            ),
            Contender("host", lambda: output_of(*on_the_host, *_ARGUMENTS, cwd=theirs), check),
            rounds=bench.scaled(7),
        )
    note = f"{counts[0]}; all of `command.run`; both sides run the runtime's Python, with bytecode cached"
    return [within("A project's test suite in a guest, `namespace`", *timings, 1.1, note)]


ROWS = {"suite": suite}
