"""A frame travels as WebSocket messages of bounded size, so that a slow link is not taken for a silent one.

Every piece but the last is full. The last may be empty.
"""

from collections.abc import Awaitable, Callable, Iterator

from nessie.protocol.limits import FRAME_BYTES
from nessie.protocol.model import KIB
from nessie.protocol.signing import refused

PIECE_BYTES = 128 * KIB


def cut(frame: bytes) -> Iterator[bytes]:
    return (frame[start : start + PIECE_BYTES] for start in range(0, len(frame) + 1, PIECE_BYTES))


async def join(next_piece: Callable[[], Awaitable[bytes]], most: int = FRAME_BYTES) -> bytes:
    pieces = [await next_piece()]
    while len(pieces[-1]) == PIECE_BYTES:
        if len(pieces) * PIECE_BYTES > most:
            raise refused("it is too large")
        pieces.append(await next_piece())
    return b"".join(pieces)
