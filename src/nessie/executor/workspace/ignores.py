"""What the .gitignore files of a run's view name."""

from collections.abc import Iterator
from functools import lru_cache

from nessie.executor.workspace import names
from nessie.executor.workspace.patterns import Patterns
from nessie.executor.workspace.view import View
from nessie.protocol.errors import NessieError
from nessie.protocol.model import KIB
from nessie.protocol.results import EntryKind

GITIGNORE = ".gitignore"
GITIGNORE_BYTES = 64 * KIB

Chain = tuple[tuple[int, Patterns], ...]
"""The rules in force in a folder, nearest first, each with the length of its own folder's prefix."""


def _lines(data: bytes) -> Iterator[str]:
    for line in data.decode("utf-8-sig", "replace").split("\n"):
        line = line.removesuffix("\r")
        pattern = line.rstrip(" ")
        if pattern and not pattern.startswith("#"):
            yield pattern + " " if pattern.endswith("\\") and pattern != line else pattern


@lru_cache(maxsize=16)
def _compile(data: bytes) -> Patterns:
    return Patterns(_lines(data), lenient=True)


def extend(chain: Chain, view: View, folder: str) -> Chain:
    """Add the folder's own .gitignore. One that cannot be read or used names nothing."""
    try:
        node = view.file(names.join(folder, GITIGNORE))
        with view.open(node.path, node.record) as source:
            data = source.read(0, GITIGNORE_BYTES)
            if source.size > GITIGNORE_BYTES:
                data = data.rpartition(b"\n")[0]
        return ((len(folder) + 1 if folder else 0, _compile(data)), *chain)
    except (NessieError, OSError, ValueError):
        return chain


def names_entry(chain: Chain, path: str, folder: bool) -> bool:
    for start, patterns in chain:
        verdict = patterns.verdict(path[start:], folder)
        if verdict is not None:
            return verdict
    return False


def among(chain: Chain, prefix: str, entries: dict[str, EntryKind]) -> Iterator[str]:
    """The entries of the folder `prefix` that the rules name."""
    if speaking := tuple(rules for rules in chain if rules[1].speaks_of_any(prefix[rules[0] :], entries)):
        yield from (
            name for name, kind in entries.items() if names_entry(speaking, prefix + name, kind == "folder")
        )


class Ignores:
    """Answers for single paths, reading each folder's rules once."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._chains: dict[str, Chain | None] = {"": extend((), view, "")}

    def chain(self, folder: str) -> Chain | None:
        """None inside an ignored folder."""
        if folder not in self._chains:
            for path in (*names.parents(folder), folder):
                if path not in self._chains:
                    above = self._chains[names.split(path)[0]]
                    ignored = above is None or names_entry(above, path, True)
                    self._chains[path] = None if ignored else extend(above or (), self._view, path)
        return self._chains[folder]

    def name(self, path: str, folder: bool) -> bool:
        chain = self.chain(names.split(path)[0])
        return chain is None or names_entry(chain, path, folder)
