"""What passes between a mirror and its session."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from nessie.protocol.results import EntryKind


@dataclass
class Update:
    path: str
    kind: EntryKind | None
    """None: removed, with all below it."""
    executable: bool = False
    modified_ns: int = 0
    size: int = 0
    content: Iterable[bytes] = ()
    """Of a file. It is read once at most, before the next update is asked for, and perhaps not to its end."""
    target: str = ""
    """Of a symbolic link. Without a kind: where an already removed file went, out of the draft's reach."""


class Taken(NamedTuple):
    changes: int
    left_out: list[str]
    """Each is a path and why it did not enter the draft."""
