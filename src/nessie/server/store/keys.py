"""The server's secrets, kept in a file outside the database, and what is done with them."""

import hmac
import os
import secrets
import time
from pathlib import Path
from typing import Literal, Self

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from pydantic import ValidationError

from nessie.protocol.errors import Code, NessieError
from nessie.protocol.model import Hex32, Model
from nessie.protocol.signing import SigningKey

_SEALED_VERSION = b"\x01"
_NONCE_BYTES = 12


class _KeyFile(Model):
    version: Literal[1] = 1
    signing: Hex32
    sealing: Hex32
    digests: Hex32


def new_id(prefix: str) -> str:
    """Unguessable, and rising with time so that indexes grow at one end."""
    return f"{prefix}_{time.time_ns() // 1_000_000:011x}{secrets.token_hex(8)}"


class Keys:
    def __init__(self, file: _KeyFile) -> None:
        self.signing = SigningKey(bytes.fromhex(file.signing))
        self._sealing = bytes.fromhex(file.sealing)
        self._digests = bytes.fromhex(file.digests)

    @classmethod
    def create(cls, path: Path) -> Self:
        file = _KeyFile(**{name: secrets.token_hex(32) for name in ("signing", "sealing", "digests")})
        staged = path.with_suffix(".new")
        with open(staged, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as stream:
            stream.write(file.model_dump_json())
            stream.flush()
            os.fsync(stream.fileno())
        staged.replace(path)
        return cls(file)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls(_KeyFile.model_validate_json(path.read_bytes()))
        except (OSError, ValidationError):
            raise NessieError(
                Code.WRONG_STATE,
                f"{path} is missing, damaged or from a newer version, and the database is of no use "
                "without it. Put back the file that belongs to this database.",
            ) from None

    def digest(self, purpose: str, value: str | bytes) -> str:
        """Keyed, so that the database alone cannot confirm a guess."""
        data = value.encode(errors="surrogatepass") if isinstance(value, str) else value
        return hmac.digest(self._digests, b"%b\0%b" % (purpose.encode(), data), "sha256").hex()

    def _cipher(self, place: str) -> AESGCM:
        # A key for each place ties ciphertext to its row and keeps random nonces far from their limit.
        return AESGCM(hmac.digest(self._sealing, place.encode(), "sha256"))

    def seal(self, place: str, plain: bytes) -> bytes:
        """Encrypt for one column of one row, which `place` names."""
        nonce = os.urandom(_NONCE_BYTES)
        return _SEALED_VERSION + nonce + self._cipher(place).encrypt(nonce, plain, _SEALED_VERSION)

    def unseal(self, place: str, sealed: bytes) -> bytes:
        body = 1 + _NONCE_BYTES
        return self._cipher(place).decrypt(sealed[1:body], sealed[body:], sealed[:1])
