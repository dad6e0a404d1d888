"""What both sides do with a message: sign it, verify it, commit it."""

import sqlite3
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic_core import from_json, to_json

_SIGNATURE_BYTES = 64


def make_keys(state: Path) -> None:
    for name in "server", "daemon":
        (state / f"{name}.key").write_bytes(Ed25519PrivateKey.generate().private_bytes_raw())


def _key(state: Path, name: str) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes((state / f"{name}.key").read_bytes())


class Side:
    def __init__(self, state: Path, name: str, other: str) -> None:
        self._own_key = _key(state, name)
        self._other_key = _key(state, other).public_key()
        self._database = sqlite3.connect(state / f"{name}.db", isolation_level=None)
        self._database.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; CREATE TABLE frames (frame BLOB)"
        )

    def sign(self, message: object) -> bytes:
        body = to_json(message)
        return self._own_key.sign(body) + body

    def verify(self, frame: bytes) -> Any:
        body = frame[_SIGNATURE_BYTES:]
        self._other_key.verify(frame[:_SIGNATURE_BYTES], body)
        return from_json(body)

    def commit(self, frame: bytes) -> None:
        self._database.execute("INSERT INTO frames VALUES (?)", (frame,))
