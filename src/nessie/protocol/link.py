"""One epoch of a connection, as either side sees it.

Invariants of what `unpack` returns:
- the peer's pinned key signed it, as this kind of message;
- it names this executor, this epoch and this epoch's credential;
- it is the next in sequence, so it is neither replayed nor reordered;
- its payload is the one that was signed for.
"""

from dataclasses import dataclass

from nessie.protocol.frames import Body, Envelope
from nessie.protocol.signing import SigningKey, VerifyingKey, digest, refused, split


@dataclass
class Link:
    own_key: SigningKey
    peer_key: VerifyingKey
    executor: str
    epoch: int
    credential: str
    sent: int = 0
    received: int = 0

    def pack(self, body: Body, payload: bytes = b"") -> bytes:
        self.sent += 1
        envelope = Envelope(
            executor=self.executor,
            epoch=self.epoch,
            credential=self.credential,
            sequence=self.sent,
            payload_digest=digest(payload),
            body=body,
        )
        return self.own_key.sign(envelope, payload)

    def unpack(self, frame: bytes) -> tuple[Body, bytes]:
        envelope = self.peer_key.open(Envelope, frame)
        payload = split(frame)[2]
        if envelope.executor != self.executor:
            raise refused("it is for another executor")
        if (envelope.epoch, envelope.credential) != (self.epoch, self.credential):
            raise refused("it is of another epoch")
        if envelope.sequence != self.received + 1:
            raise refused("it is replayed or out of order")
        if envelope.payload_digest != digest(payload):
            raise refused("its payload is not the one that was signed")
        self.received += 1
        return envelope.body, payload
