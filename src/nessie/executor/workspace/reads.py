"""Which version of each file a run last read, so that it cannot overwrite work that it has not seen.

Kept apart from the drafts and not synced, so that a read never waits for the disk. A power cut or a full
disk can lose the last reads; the review still shows all that a promotion would replace.
"""

import sqlite3
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from nessie.executor.workspace.database import Database
from nessie.executor.workspace.host import Info

FORMAT = 1
SCHEMA = "CREATE TABLE reads (run TEXT, path TEXT, mark BLOB, at REAL, PRIMARY KEY (run, path)) WITHOUT ROWID"

OUTDATED = b"outdated"
"""The mark of a file that changed after the run read it under an earlier name."""


def stamp(info: Info) -> bytes:
    """The mark of a file that is too large to digest at each read. Others are marked by their content."""
    return b"stamp %d %d %d" % (info.inode, info.size, info.modified_ns)


class Reads:
    def __init__(self, state: Path) -> None:
        self.database = Database(state / "reads.sqlite3", FORMAT, synced=False)

    def marks(self, run: str, paths: Iterable[str]) -> dict[str, bytes]:
        query = "SELECT path, mark FROM reads WHERE run = ? AND path = ?"
        with self.database.connection() as connection:
            connection.execute("BEGIN")
            return dict(row for path in paths for row in connection.execute(query, (run, path)))

    def note(self, run: str, marks: Mapping[str, bytes]) -> None:
        with suppress(sqlite3.OperationalError):
            known = self.marks(run, marks)
            now = time.time()
            if rows := [(run, path, mark, now) for path, mark in marks.items() if known.get(path) != mark]:
                with self.database.connection() as connection, self.database.transaction(connection):
                    connection.executemany("REPLACE INTO reads VALUES (?, ?, ?, ?)", rows)

    def expire(self, before: float) -> None:
        with self.database.connection() as connection:
            with self.database.transaction(connection):
                connection.execute("DELETE FROM reads WHERE at < ?", (before,))
            self.database.shrink(connection)
