"""Ed25519 signatures over RFC 8785 canonical JSON, with a domain string for each kind of message.

A signed message is `signature (64 bytes) | canonical JSON | newline | payload`. The signature covers
`domain | NUL | canonical JSON`. A message that has a payload holds that payload's digest.
"""

import hashlib
from typing import ClassVar, Self, TypeVar

import rfc8785
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import ValidationError

from nessie.protocol.errors import Code, NessieError
from nessie.protocol.model import Model

SIGNATURE_BYTES = 64


class Signed(Model):
    """A message that is signed. Its domain keeps a signature for one kind from passing as another."""

    domain: ClassVar[str]

    def signed_as(self) -> str:
        return self.domain


S = TypeVar("S", bound=Signed)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def fingerprint(public_key: str) -> str:
    """The first 128 bits of the key's digest, grouped so that a person can compare them."""
    text = digest(bytes.fromhex(public_key))[:32].upper()
    return " ".join(text[start : start + 4] for start in range(0, len(text), 4))


def refused(why: str) -> NessieError:
    return NessieError(Code.FRAME_REFUSED, f"The message was refused: {why}.")


def _covered(domain: str, body: bytes) -> bytes:
    return b"nessie/1/%b\0%b" % (domain.encode(), body)


def split(frame: bytes) -> tuple[bytes, bytes, bytes]:
    """A frame's signature, JSON and payload, none of them verified."""
    end = frame.find(b"\n", SIGNATURE_BYTES)
    if end < 0:
        raise refused("it is cut short")
    return frame[:SIGNATURE_BYTES], frame[SIGNATURE_BYTES:end], frame[end + 1 :]


def parse(kind: type[S], body: bytes) -> S:
    try:
        return kind.model_validate_json(body, strict=True)
    except ValidationError:
        raise refused("a field is unknown, missing or malformed") from None


class SigningKey:
    def __init__(self, secret: bytes) -> None:
        self._key = Ed25519PrivateKey.from_private_bytes(secret)
        self.secret = secret
        self.public = self._key.public_key().public_bytes_raw().hex()

    @classmethod
    def generate(cls) -> Self:
        return cls(Ed25519PrivateKey.generate().private_bytes_raw())

    def sign(self, message: Signed, payload: bytes = b"") -> bytes:
        body = rfc8785.dumps(message.model_dump(mode="json"))
        return b"".join((self._key.sign(_covered(message.signed_as(), body)), body, b"\n", payload))


class VerifyingKey:
    def __init__(self, public: str) -> None:
        self._key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(public))

    def check(self, message: Signed, signature: bytes, body: bytes) -> None:
        try:
            self._key.verify(signature, _covered(message.signed_as(), body))
        except InvalidSignature:
            raise refused("its signature is wrong") from None

    def open(self, kind: type[S], frame: bytes) -> S:
        """The message in `frame`, if this key signed it as that kind."""
        signature, body, _ = split(frame)
        message = parse(kind, body)
        self.check(message, signature, body)
        return message


def peek(kind: type[S], frame: bytes) -> S:
    """A message that is not yet verified, for finding the key that must then open it."""
    return parse(kind, split(frame)[1])
