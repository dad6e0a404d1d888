"""A versioned SQLite file that several threads and processes share."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from nessie.protocol.errors import Code, NessieError
from nessie.protocol.model import MIB

BUSY_SECONDS = 60
IDLE_CONNECTIONS = 4
_WORTH_SHRINKING = 8 * MIB
# Shrinking copies all that is still in use, and writers wait for it.
_QUICK_TO_REWRITE = 256 * MIB


class Database:
    def __init__(self, path: Path, version: int, *, synced: bool) -> None:
        """Refuses a newer file, and changes nothing before `create`."""
        self._path = path
        self._version = version
        self._synced = synced
        self._idle: list[sqlite3.Connection] = []
        # SQLite's own wait is a sleep, so this process's writers queue here instead.
        self._writer = threading.Lock()
        if path.exists():
            with closing(sqlite3.connect(path, timeout=BUSY_SECONDS)) as connection:
                self._stored_version(connection)

    def _stored_version(self, connection: sqlite3.Connection) -> int:
        stored: int = connection.execute("PRAGMA user_version").fetchone()[0]
        if stored > self._version:
            raise NessieError(
                Code.WRONG_STATE,
                f"{self._path.name} has format {stored}, and this version of Nessie reads up to "
                f"{self._version}. Update nessie-executor. Nothing was changed.",
            )
        return stored

    def create(self, schema: str) -> None:
        """The caller keeps other processes out meanwhile."""
        # Closing any descriptor of a file drops the process's SQLite locks, so only a new one is opened.
        if not self._path.exists():
            self._path.touch(mode=0o600)
        with self.connection() as connection:
            if not self._stored_version(connection):
                connection.executescript(
                    "PRAGMA journal_mode = WAL;"
                    f"BEGIN; {schema}; PRAGMA user_version = {self._version}; COMMIT"
                )

    def is_created(self) -> bool:
        if not self._path.exists():
            return False
        with self.connection() as connection:
            return self._stored_version(connection) > 0

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        connection.executescript(
            f"PRAGMA synchronous = {'FULL' if self._synced else 'NORMAL'}; PRAGMA fullfsync = ON;"
            f"PRAGMA cache_size = -512; PRAGMA journal_size_limit = {8 * MIB};"
            "PRAGMA foreign_keys = ON; PRAGMA secure_delete = FAST"
        )
        return connection

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        """A connection for this thread alone. A transaction left open on it is rolled back."""
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._connect()
        try:
            yield connection
        finally:
            connection.rollback()
            if len(self._idle) < IDLE_CONNECTIONS:
                self._idle.append(connection)
            else:
                connection.close()

    @contextmanager
    def transaction(self, connection: sqlite3.Connection) -> Iterator[None]:
        with self._writer, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield

    def shrink(self, connection: sqlite3.Connection) -> None:
        """Give the space of deleted rows back to the disk. Until then, new rows use it."""
        page, pages, free = (
            connection.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_size", "page_count", "freelist_count")
        )
        if free * page > _WORTH_SHRINKING and (pages - free) * page < _QUICK_TO_REWRITE:
            with self._writer:
                connection.executescript("VACUUM; PRAGMA wal_checkpoint(PASSIVE)")

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
