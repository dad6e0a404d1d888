"""What a path holds, named by its content.

Content is cut into pieces of 1 MiB, and its name is the SHA-256 of each piece, joined. So any part can be
read and verified alone, and an append stores only the pieces that it touches.
"""

from collections.abc import Callable, Iterable, Iterator
from hashlib import sha256
from typing import NamedTuple, Protocol

from nessie.protocol.model import MIB
from nessie.protocol.results import EntryKind

PIECE_BYTES = MIB
DIGEST_BYTES = 32


class Version(NamedTuple):
    kind: EntryKind | None
    """None where there is nothing."""
    content: bytes = b""
    size: int = 0
    mode: int | None = None
    """None leaves it to the computer's default."""

    @property
    def executable(self) -> bool:
        return self.kind == "file" and bool((self.mode or 0) & 0o100)

    def same_content(self, other: "Version") -> bool:
        return self.kind == other.kind and self.content == other.content

    def same(self, other: "Version") -> bool:
        return self.same_content(other) and self.executable == other.executable


ABSENT = Version(None)
FOLDER = Version("folder")


class Source(Protocol):
    """Bytes to read, from the disk, a draft or memory."""

    size: int

    def read(self, offset: int, count: int) -> bytes: ...


class InMemory:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self.size = len(data)

    def read(self, offset: int, count: int) -> bytes:
        return self._data[offset : offset + count]


class Pieced:
    """A version whose pieces are fetched, by offset and digest, as they are needed."""

    def __init__(self, version: Version, fetch: Callable[[int, bytes], bytes]) -> None:
        self._digests = digests(version.content)
        self._fetch = fetch
        self._last = (-1, b"")
        self.size = version.size

    def __enter__(self) -> "Pieced":
        return self

    def __exit__(self, *_: object) -> None:
        self._last = (-1, b"")

    def read(self, offset: int, count: int) -> bytes:
        end = min(offset + count, self.size)
        parts = []
        for start in range(offset - offset % PIECE_BYTES, end, PIECE_BYTES):
            if self._last[0] != start:
                self._last = (start, self._fetch(start, self._digests[start // PIECE_BYTES]))
            parts.append(self._last[1][max(offset - start, 0) : end - start])
        return b"".join(parts)


def pieces(source: Source, start: int = 0) -> Iterator[bytes]:
    for offset in range(start, source.size, PIECE_BYTES):
        yield source.read(offset, PIECE_BYTES)


def name_of(content: Iterable[bytes]) -> bytes:
    return b"".join([sha256(piece).digest() for piece in content])


def digests(name: bytes) -> list[bytes]:
    return [name[start : start + DIGEST_BYTES] for start in range(0, len(name), DIGEST_BYTES)]


def with_executable(mode: int, executable: bool) -> int:
    """Whoever may read the file may then execute it, or nobody may."""
    if executable == bool(mode & 0o100):
        return mode
    return mode | 0o100 | (mode & 0o044) >> 2 if executable else mode & ~0o111
