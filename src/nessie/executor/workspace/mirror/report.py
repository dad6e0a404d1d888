"""A guest's report of its changes, read as untrusted and reduced to what differs from what it was given."""

import os
import re
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nessie.executor.workspace import names
from nessie.executor.workspace.content import PIECE_BYTES, name_of, with_executable
from nessie.executor.workspace.draft import check_growth
from nessie.executor.workspace.mirror import scope
from nessie.executor.workspace.mirror.holdings import UNKNOWN, Held
from nessie.executor.workspace.mirror.replica import Replica
from nessie.executor.workspace.mirror.shelf import Shelf
from nessie.executor.workspace.mirror.update import Update
from nessie.executor.workspace.rules import Hidden
from nessie.protocol import limits
from nessie.protocol.errors import Code, NessieError
from nessie.protocol.limits import Limits

# Beyond one update for each thing that the guest holds.
MOST_UPDATES = 2 * limits.DRAFT_CHANGES
MOST_CHARACTERS = 2**25
REPORT_SECONDS = 600
NAMED_AT_MOST = 20
_SHOWN_CHARACTERS = 300
_MALFORMED = re.compile("(?:^|/)\\.{0,2}(?:/|\\Z)|[\0\ud800-\udc7f\udd00-\udfff]")


class Difference(NamedTuple):
    before: Held | None
    after: Held | None


class LeftOut:
    """The first few paths that did not enter the draft, with their reasons."""

    def __init__(self) -> None:
        self._named: list[str] = []
        self._count = 0

    def add(self, path: str, reason: str) -> None:
        self._count += 1
        if self._count <= NAMED_AT_MOST:
            self._named.append(f"{_printable(path)}: {_printable(reason)}")

    def sentences(self) -> list[str]:
        more = self._count - len(self._named)
        return [*self._named, f"And {more:,} more."] if more else self._named


def _printable(text: str) -> str:
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:_SHOWN_CHARACTERS])
    return shown + "…" if len(text) > _SHOWN_CHARACTERS else shown


class Report:
    """Reading one brings the replica's holdings up to what the guest now has."""

    def __init__(self, replica: Replica, hidden: Hidden, bounds: Limits, shelf: Shelf) -> None:
        self._dependency_folders, self._holdings = replica.dependency_folders, replica.holdings
        self._hidden = hidden
        self._limits = bounds
        self._shelf = shelf
        self._before: dict[str, Held | None] = {}
        self._updates_left = MOST_UPDATES + self._holdings.count
        self._characters_left = MOST_CHARACTERS
        self._bytes_left = 2 * (bounds.draft_bytes + self._holdings.size)
        self._deadline = time.monotonic() + REPORT_SECONDS
        self.left_out = LeftOut()
        self.refused: dict[str, str] = {}
        """Differences that cannot enter whatever the draft holds, with their reasons."""
        self.alien: set[str] = set()
        """Those of them that no draft could ever hold."""
        self.strayed: dict[str, str] = {}
        """Removed files that were moved into a dependency folder or .git, with the reason to keep them."""

    def read(self, updates: Iterable[Update]) -> dict[str, Difference]:
        """In the order of a walk. The content of each new version is on the shelf."""
        for update in updates:
            self._count(update.path)
            if update.target and not update.kind:
                if update.path in self._before:
                    place = update.target[:_SHOWN_CHARACTERS]
                    self.strayed[update.path] = (
                        f"It stays, as it was moved to {place}, which never enters a draft."
                    )
            elif self._has_place(update):
                self._enter(update)
        differences = {}
        for path in sorted(self._before, key=names.order):
            before, after = self._before[path], self._holdings.get(path)
            if before and after and before.version.same(after.version) and after.content != UNKNOWN:
                self._holdings.put(path, before)
            elif after or (before and not before.own):
                differences[path] = Difference(None if before and before.own else before, after)
        return differences

    def _count(self, path: str) -> None:
        self._updates_left -= 1
        self._characters_left -= len(path)
        if min(self._updates_left, self._characters_left) < 0 or time.monotonic() > self._deadline:
            raise NessieError(
                Code.TOO_LARGE,
                "The command changed far more files than a draft can hold, so none of its changes was kept. "
                "Have it write bulky output to /tmp.",
            )

    def _has_place(self, update: Update) -> bool:
        """Whether the update is one to keep track of."""
        path = update.path
        if len(path) > scope.PATH_BYTES or _MALFORMED.search(path) or not scope.is_within_reach(path):
            self.left_out.add(path, "It is not a plain path in the workspace, or is too long or deep.")
            return False
        if names.in_git(path):
            self.left_out.add(path, "Git's own data never enters a draft.")
            return False
        above = names.split(path)[0]
        missing = [] if above in self._holdings.folders else list(names.parents(path))
        for folder in (*missing, path) if update.kind == "folder" else missing:
            if folder in self._holdings.folders:
                continue
            siblings = self._holdings.entries(names.split(folder)[0])
            if scope.holds_dependencies(folder, self._dependency_folders, siblings):
                if folder != path:
                    self.left_out.add(path, "It is in a dependency folder.")
                return False
            if folder != path:
                if not update.kind:
                    return False
                self._count(folder)
                self._enter(Update(folder, "folder"))
        return True

    def _enter(self, update: Update) -> None:
        path, old = update.path, self._holdings.get(update.path)
        if old and old.kind != update.kind:
            for inner, held in self._holdings.remove(path).items():
                self._before.setdefault(inner, held)
        if not update.kind:
            return
        before = self._before.setdefault(path, old)
        self.refused.pop(path, None)
        self.alien.discard(path)
        if reason := self._why_alien(update, is_new=not before or before.own):
            self.refused[path] = reason
            self.alien.add(path)
        if update.kind == "file":
            held = self._file(update, before if before and before.kind == "file" else None)
        else:
            target = update.target[: limits.PATH_CHARACTERS] if update.kind == "symlink" else ""
            self._characters_left -= len(target)
            held = Held(update.kind, UNKNOWN if _is_unspeakable(target) else os.fsencode(target))
        self._holdings.put(path, held)

    def _why_alien(self, update: Update, *, is_new: bool) -> str | None:
        if update.kind == "symlink":
            return "A draft cannot hold a symbolic link."
        if update.kind not in ("file", "folder"):
            return "A draft cannot hold a pipe, socket or device."
        if self._hidden.hides(update.path, update.kind == "folder"):
            return "The owner's policy hides this name."
        if is_new and "\\" in names.split(update.path)[1]:
            return "A new name cannot hold a backslash."
        try:
            names.check_draftable(update.path)
            names.parse(update.path)
        except NessieError as error:
            return error.message
        return None

    def _file(self, update: Update, before: Held | None) -> Held:
        path, size, mode = update.path, max(update.size, 0), before.mode if before else None
        if mode is not None or update.executable:
            mode = with_executable(0o644 if mode is None else mode, update.executable)
        try:
            if not before or before.size != size:
                check_growth(self._limits, size=size)
            if size > self._bytes_left:
                raise NessieError(
                    Code.TOO_LARGE, "The command wrote more than a draft can hold (draft_bytes)."
                )
            content = self._pieces(update.content, size)
            if path not in self.refused and size <= self._limits.draft_bytes:
                content = self._shelf.keep(path, size, content)
        except NessieError as error:
            self.refused.setdefault(path, error.message)
            return Held("file", UNKNOWN, size)
        try:
            return Held("file", name_of(content), size, mode)
        except _WrongSize:
            self.refused.setdefault(path, "Its size changed while it was being read.")
            return Held("file", UNKNOWN, size)

    def _pieces(self, content: Iterable[bytes], size: int) -> Iterator[bytes]:
        """Whole pieces, however the guest cut the content, and never more than `size` bytes."""
        self._bytes_left -= size
        waiting = bytearray()
        for chunk in content:
            size -= len(chunk)
            if size < 0:
                raise _WrongSize
            if not chunk or time.monotonic() > self._deadline:
                self._count("")
            waiting += chunk
            while len(waiting) >= PIECE_BYTES:
                yield bytes(waiting[:PIECE_BYTES])
                del waiting[:PIECE_BYTES]
        if size:
            raise _WrongSize
        if waiting:
            yield bytes(waiting)


class _WrongSize(Exception):
    pass


def _is_unspeakable(target: str) -> bool:
    try:
        os.fsencode(target)
    except UnicodeEncodeError:
        return True
    return False
