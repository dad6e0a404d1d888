"""ripgrep, set to pass over what Nessie does: what the tree's own .gitignore files name."""

import subprocess
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.processes import output_of

_COMMAND = (
    "rg",
    "--no-config",
    "--hidden",
    "--no-require-git",
    "--no-ignore-parent",
    "--no-ignore-global",
    "--null",
)


class Ripgrep:
    def __init__(self, bench: Bench, folder: Path) -> None:
        bench.versions.add(output_of("rg", "--version").partition("\n")[0])
        self._folder = folder

    def _run(self, *options: str) -> str:
        # Its status is 1 where nothing matches. Any other failure shows as an answer that differs.
        done = subprocess.run(
            [*_COMMAND, *options], cwd=self._folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
        )
        return done.stdout.decode(errors="replace")

    def files(self) -> set[str]:
        return set(self._run("--files").split("\0")[:-1])

    def search(self, pattern: str, *, regex: bool = False, ignore_case: bool = False) -> set[tuple[str, int]]:
        """The path and number of each matching line."""
        options = ([] if regex else ["--fixed-strings"]) + (["--ignore-case"] if ignore_case else [])
        lines = self._run("--line-number", *options, "--regexp", pattern).split("\n")[:-1]
        return {(path, int(rest.partition(":")[0])) for path, rest in (line.split("\0", 1) for line in lines)}
