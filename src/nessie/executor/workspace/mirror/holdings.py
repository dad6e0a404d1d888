"""What a guest or a snapshot holds, as far as the daemon knows."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from nessie.executor.workspace import names
from nessie.executor.workspace.content import Version
from nessie.protocol.results import EntryKind

UNKNOWN = b"?"
"""Content that equals no version's, so that the next catching up replaces it."""


class Held(NamedTuple):
    kind: EntryKind
    content: bytes = b""
    """A file's content by its name, or a link's target."""
    size: int = 0
    mode: int | None = None
    modified_ns: int | None = None
    """None unless it came from the owner's disk."""
    own: bool = False
    """The guest made it, no draft can hold it, and it may stay for the session."""

    @property
    def version(self) -> Version:
        return Version(self.kind, self.content, self.size, self.mode)


class Holdings:
    def __init__(self, folders: dict[str, dict[str, Held]] | None = None) -> None:
        self.folders = folders or {"": {}}
        """The entries of each folder, by name."""
        self.count = sum(map(len, self.folders.values()))
        self.size = sum([held.size for entries in self.folders.values() for held in entries.values()])

    def entries(self, folder: str) -> Mapping[str, Held]:
        return self.folders.get(folder, {})

    def get(self, path: str) -> Held | None:
        above, name = names.split(path)
        return self.entries(above).get(name)

    def put(self, path: str, held: Held) -> None:
        """Its folder must be held, and whatever had another kind here must have been removed."""
        above, name = names.split(path)
        old = self.folders[above].get(name)
        self.folders[above][name] = held
        self.count += not old
        self.size += held.size - (old.size if old else 0)
        if held.kind == "folder":
            self.folders.setdefault(path, {})

    def remove(self, path: str) -> dict[str, Held]:
        """Gives all that went."""
        removed = dict(self._tree(path))
        for inner, held in removed.items():
            self.folders.pop(inner, None)
            self.count -= 1
            self.size -= held.size
        if removed:
            above, name = names.split(path)
            del self.folders[above][name]
        return removed

    def _tree(self, top: str) -> Iterator[tuple[str, Held]]:
        pending = [top]
        while pending:
            path = pending.pop()
            if held := self.get(path):
                yield path, held
                pending += (f"{path}/{name}" for name in self.entries(path))
