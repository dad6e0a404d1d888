"""The durable state of a workspace. One transaction holds a change, its content and its outcome."""

import json
import sqlite3
import time
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from hashlib import sha256
from typing import Any

from nessie.executor.workspace.content import PIECE_BYTES, Pieced, Version, digests
from nessie.executor.workspace.database import Database

FORMAT = 1
SCHEMA = """
CREATE TABLE salt (value BLOB NOT NULL);
INSERT INTO salt VALUES (randomblob(32));
CREATE TABLE drafts (
    run TEXT PRIMARY KEY, revision INTEGER NOT NULL, changes INTEGER NOT NULL, size INTEGER NOT NULL,
    modified REAL NOT NULL, branch TEXT
) WITHOUT ROWID;
CREATE TABLE records (
    run TEXT, folded TEXT, path TEXT,
    base_kind TEXT, base_content BLOB, base_size INTEGER, base_mode INTEGER,
    kind TEXT, content BLOB, size INTEGER, mode INTEGER,
    modified REAL, moved_from TEXT, base_kept INTEGER, implied INTEGER,
    PRIMARY KEY (run, folded, path)
) WITHOUT ROWID;
CREATE TABLE piece_data (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE pieces (
    holder TEXT, digest BLOB, id INTEGER NOT NULL, uses INTEGER NOT NULL, PRIMARY KEY (holder, digest)
) WITHOUT ROWID;
CREATE TRIGGER piece_dropped AFTER DELETE ON pieces BEGIN DELETE FROM piece_data WHERE id = old.id; END;
CREATE TABLE outcomes (slot TEXT PRIMARY KEY, command TEXT, result TEXT, at REAL) WITHOUT ROWID;
CREATE TABLE notices (run TEXT, text TEXT, at REAL);
CREATE INDEX notices_by_run ON notices (run);
CREATE TABLE journal (phase TEXT, run TEXT, command TEXT, token TEXT, root TEXT, steps TEXT);
CREATE TABLE undoable (promotion TEXT PRIMARY KEY, run TEXT, at REAL, steps TEXT);
CREATE TABLE displaced (run TEXT, path TEXT, kept_at TEXT, at REAL)
"""


class Overtaken(Exception):
    """Another process changed the draft during this operation, which can start again."""


class Store:
    """One thread's use of the database. Methods that write are called inside `transaction`."""

    def __init__(self, database: Database, connection: sqlite3.Connection) -> None:
        self._database = database
        self._connection = connection
        self.execute = connection.execute

    def transaction(self) -> AbstractContextManager[None]:
        return self._database.transaction(self._connection)

    def shrink(self) -> None:
        self._database.shrink(self._connection)

    def value(self, query: str, *parameters: object) -> Any:
        row = self.execute(query, parameters).fetchone()
        return row[0] if row else None

    def record_outcome(self, slot: str, command: str, result: Mapping[str, Any]) -> None:
        """Each slot keeps only its last outcome."""
        row = (slot, command, json.dumps(result), time.time())
        self.execute("REPLACE INTO outcomes VALUES (?, ?, ?, ?)", row)

    def outcome(self, command: str) -> dict[str, Any] | None:
        result = self.value("SELECT result FROM outcomes WHERE command = ?", command)
        return None if result is None else dict(json.loads(result))

    def notify(self, run: str, text: str) -> None:
        self.execute("INSERT INTO notices VALUES (?, ?, ?)", (run, text, time.time()))


class Pieces:
    """The content that one draft or one undo record holds. A piece goes when its last use does."""

    # More than this is stored ahead of its change, in transactions short enough for other runs to pass.
    BUFFERED_BYTES = 8 * PIECE_BYTES

    def __init__(self, store: Store, holder: str) -> None:
        self._store = store
        self._holder = holder
        self._waiting: dict[bytes, bytes] = {}
        self._waiting_bytes = 0
        self._stored_ahead = False

    def add(self, content: Iterable[bytes]) -> bytes:
        """Take in content and give its name. It lasts only if `use` follows."""
        name = bytearray()
        for piece in content:
            digest = sha256(piece).digest()
            name += digest
            self._waiting[digest] = piece
            self._waiting_bytes += len(piece)
            if self._waiting_bytes > self.BUFFERED_BYTES:
                self._stored_ahead = True
                with self._store.transaction():
                    for waiting in self._waiting:
                        self._count(waiting, 0)
                self._waiting, self._waiting_bytes = {}, 0
        return bytes(name)

    def has(self, name: bytes) -> bool:
        """Whether this content was just taken in."""
        return all(digest in self._waiting for digest in digests(name))

    def _count(self, digest: bytes, uses: int) -> None:
        execute, key = self._store.execute, (self._holder, digest)
        if execute(
            "UPDATE pieces SET uses = uses + ? WHERE holder = ? AND digest = ?", (uses, *key)
        ).rowcount:
            return
        if digest not in self._waiting:
            raise Overtaken
        data = execute("INSERT INTO piece_data (data) VALUES (?)", (self._waiting[digest],))
        execute("INSERT INTO pieces VALUES (?, ?, ?, ?)", (*key, data.lastrowid, uses))

    def use(self, name: bytes) -> None:
        for digest in digests(name):
            self._count(digest, 1)

    def release(self, name: bytes) -> None:
        for digest in digests(name):
            self._count(digest, -1)
            self._store.execute(
                "DELETE FROM pieces WHERE holder = ? AND digest = ? AND uses = 0", (self._holder, digest)
            )

    def release_all(self) -> None:
        self._store.execute("DELETE FROM pieces WHERE holder = ?", (self._holder,))

    def abandon(self) -> None:
        """Drop what was stored ahead of a change that did not happen."""
        if self._stored_ahead:
            with self._store.transaction():
                self._store.execute("DELETE FROM pieces WHERE holder = ? AND uses = 0", (self._holder,))

    def piece(self, digest: bytes) -> bytes:
        query = "SELECT data FROM pieces JOIN piece_data USING (id) WHERE holder = ? AND digest = ?"
        data: bytes | None = self._waiting.get(digest) or self._store.value(query, self._holder, digest)
        if data is None:
            raise Overtaken
        return data

    def open(self, version: Version) -> Pieced:
        return Pieced(version, lambda _, digest: self.piece(digest))

    def read(self, version: Version) -> bytes:
        return self.open(version).read(0, version.size)
