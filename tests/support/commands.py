import os
import subprocess
import sys
from pathlib import Path

BIN = Path(sys.executable).parent


def executor_environment(home, **more):
    return {**os.environ, "NESSIE_EXECUTOR_HOME": str(home), "NESSIE_ALLOW_LOOPBACK_HTTP": "1", **more}


def executor(home, *arguments, typed="", **environment):
    """Run `nessie-executor` to its end."""
    return subprocess.run(
        [BIN / "nessie-executor", *map(str, arguments)],
        env=executor_environment(home, **environment),
        input=typed,
        capture_output=True,
        text=True,
        timeout=60,
    )


def read_until(process, words):
    """The next line of the process's output that holds `words`."""
    lines = []
    for line in process.stdout:
        if words in line:
            return line.strip()
        lines.append(line)
    raise AssertionError(f"the process ended without saying {words!r}: {lines}")
