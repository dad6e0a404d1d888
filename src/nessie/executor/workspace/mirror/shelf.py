"""Content that a session keeps aside, in one file without a name, so that a crash leaves nothing."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from nessie.executor.workspace.content import PIECE_BYTES


class Shelf:
    def __init__(self, folder: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        self._slots: dict[str, tuple[int, int]] = {}
        self._end = 0

    def keep(self, path: str, size: int, content: Iterable[bytes]) -> Iterator[bytes]:
        """Pass on `size` bytes of content, and keep them in place of the path's last."""
        start, room = self._slots.get(path, (0, 0))
        if size > room:
            # Doubling bounds what a growing file leaves behind.
            start, room = self._slots[path] = self._end, max(size, 2 * room)
            self._end += room
        for piece in content:
            self._file.seek(start)
            rest = memoryview(piece)
            while rest:
                rest = rest[self._file.write(rest) :]
            start += len(piece)
            yield piece

    def pieces(self, path: str, size: int) -> Iterator[bytes]:
        """Whatever is in the path's place, which the caller checks against the content's name."""
        start, room = self._slots.get(path, (0, 0))
        for offset in range(0, min(size, room), PIECE_BYTES):
            self._file.seek(start + offset)
            yield self._file.read(min(size - offset, PIECE_BYTES))

    def close(self) -> None:
        self._file.close()
