"""A run's draft: for each changed path, the version that it began from and the version that it has now.

A deleted or moved folder has a record for everything in it, so a review is complete without a walk.
"""

import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from nessie.executor.workspace import names
from nessie.executor.workspace.content import Version
from nessie.executor.workspace.store import Overtaken, Pieces, Store
from nessie.protocol.errors import Code, NessieError
from nessie.protocol.limits import Limits
from nessie.protocol.results import ChangeKind


class DraftSummary(NamedTuple):
    run: str
    changes: int
    size: int
    modified: float
    """Unix seconds."""


class Record(NamedTuple):
    path: str
    base: Version
    version: Version
    modified: float
    moved_from: str | None = None
    base_kept: bool = False
    """The draft holds the base's content too, for a merge."""
    implied: bool = False
    """A folder that comes or goes with the changes inside it, and is not listed as a change itself."""

    @property
    def kind(self) -> ChangeKind:
        return "deleted" if not self.version.kind else "modified" if self.base.kind else "created"

    @property
    def is_folder(self) -> bool:
        return "file" not in (self.base.kind, self.version.kind)

    @property
    def is_deleted_folder(self) -> bool:
        return self.base.kind == "folder" and not self.version.kind

    @property
    def held(self) -> bytes:
        return self.version.content + (self.base.content if self.base_kept else b"")


def _record(row: Any) -> Record:
    return Record(row[2], Version(*row[3:7]), Version(*row[7:11]), row[11], row[12], *map(bool, row[13:]))


def summaries(store: Store) -> list[DraftSummary]:
    rows = store.execute("SELECT run, changes, size, modified FROM drafts ORDER BY modified DESC")
    return [DraftSummary(*row) for row in rows]


def check_growth(limits: Limits, *, changes: int = 0, size: int = 0, all_size: int = 0) -> None:
    """Refuse totals that are past a limit."""
    for total, limit, what in (
        (changes, limits.draft_changes, "changes in a draft (draft_changes)"),
        (size, limits.draft_bytes, "bytes in a draft (draft_bytes)"),
        (all_size, limits.all_drafts_bytes, "bytes in all drafts together (all_drafts_bytes)"),
    ):
        if total > limit:
            raise NessieError(
                Code.TOO_LARGE,
                f"That would pass the limit of {limit:,} {what}. Revert what you do not need, or ask "
                "the person to promote or discard changes.",
            )


class Draft:
    revision: int | None
    """Drawn afresh at each change. None exactly when the run has no draft."""
    changes: int
    size: int
    branch: str | None
    """The git branch that the folder was on when the draft began."""

    def __init__(self, store: Store, run: str) -> None:
        self.store = store
        self.run = run
        self.pieces = Pieces(store, f"draft {run}")
        row = store.execute("SELECT revision, changes, size, branch FROM drafts WHERE run = ?", (run,))
        self.revision, self.changes, self.size, self.branch = row.fetchone() or (None, 0, 0, None)

    def alike(self, path: str) -> dict[str, Record]:
        """The records of `path` under any spelling."""
        if self.revision is None:
            return {}
        query = "SELECT * FROM records WHERE run = ? AND folded = ?"
        return {row[2]: _record(row) for row in self.store.execute(query, (self.run, names.fold(path)))}

    def get(self, path: str) -> Record | None:
        return self.alike(path).get(path)

    def under(self, folder: str, *, present: bool = False) -> Iterator[Record]:
        """The records below `folder`; with `present`, without the deletions."""
        if self.revision is None:
            return
        query, bounds = "SELECT * FROM records WHERE run = ?", []
        if folder:
            query += " AND folded > ? AND folded < ?"
            bounds = [names.fold(folder) + "/", names.fold(folder) + "0"]
        if present:
            query += " AND kind IS NOT NULL"
        for row in self.store.execute(query, (self.run, *bounds)):
            if not folder or row[2].startswith(folder + "/"):
                yield _record(row)

    def moved(self) -> list[Record]:
        query = "SELECT * FROM records WHERE run = ? AND moved_from IS NOT NULL"
        return [_record(row) for row in self.store.execute(query, (self.run,))]

    def deletions(self) -> tuple[set[str], list[str]]:
        """Every deleted path, and the folders among them, each before its own parent."""
        query = "SELECT path, base_kind = 'folder' FROM records WHERE run = ? AND kind IS NULL"
        rows = self.store.execute(query, (self.run,)).fetchall()
        return {path for path, _ in rows}, sorted((path for path, folder in rows if folder), reverse=True)

    def outline(self) -> set[tuple[str, object, object, object]]:
        """Each changed path with what it now holds, in a form that is quick to compare."""
        return set(
            self.store.execute("SELECT path, kind, content, mode FROM records WHERE run = ?", (self.run,))
        )

    def apply(
        self,
        records: Mapping[str, Record | None],
        limits: Limits | None = None,
        branch: Callable[[], str | None] = lambda: None,
    ) -> None:
        """Store or drop records, inside the caller's transaction. Only growth is held to `limits`."""
        store = self.store
        if store.value("SELECT revision FROM drafts WHERE run = ?", self.run) != self.revision:
            raise Overtaken
        changes, size, began = self.changes, self.size, self.revision is None
        self.revision = secrets.randbits(62)
        replaced = [self._replace(path, record) for path, record in records.items()]
        # Only now, since a move takes over the pieces of the record that it drops.
        for old in filter(None, replaced):
            self.pieces.release(old.held)
        folders = {path for path, record in records.items() if record and record.is_folder}
        for path in folders.union(names.all_parents(records)):
            folder = self.get(path)
            if folder and folder.is_folder:
                implied = any(self.under(path, present=folder.kind == "created"))
                if implied != folder.implied:
                    self._replace(path, folder._replace(implied=implied))
        if not self.changes:
            self.clear()
            return
        if began:
            self.branch = branch()
        row = (self.run, self.revision, self.changes, self.size, time.time(), self.branch)
        store.execute("REPLACE INTO drafts VALUES (?, ?, ?, ?, ?, ?)", row)
        if limits and self.changes > changes:
            check_growth(limits, changes=self.changes)
        if limits and self.size > size:
            check_growth(limits, size=self.size, all_size=store.value("SELECT sum(size) FROM drafts"))

    def _replace(self, path: str, new: Record | None) -> Record | None:
        old = self.get(path)
        key = (self.run, names.fold(path), path)
        if new:
            self.pieces.use(new.held)
            row = (*key, *new.base, *new.version, *new[3:])
            self.store.execute("REPLACE INTO records VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)", row)
        else:
            self.store.execute("DELETE FROM records WHERE run = ? AND folded = ? AND path = ?", key)
        for record, sign in ((old, -1), (new, 1)):
            if record:
                self.changes += sign * (not record.implied)
                self.size += sign * record.version.size
        return old

    def clear(self) -> None:
        self.store.execute("DELETE FROM records WHERE run = ?", (self.run,))
        self.store.execute("DELETE FROM drafts WHERE run = ?", (self.run,))
        self.pieces.release_all()
        self.revision, self.changes, self.size = None, 0, 0

    def dropping(self, paths: set[str]) -> dict[str, None]:
        """The records to drop with `paths`: deleted folders come back, and emptied new folders go."""
        dropped = dict.fromkeys(paths)
        for path in names.all_parents(paths):
            folder = self.get(path)
            if not folder or not folder.is_folder:
                continue
            if folder.kind == "deleted" or all(record.path in dropped for record in self.under(path)):
                dropped[path] = None
        return dropped
