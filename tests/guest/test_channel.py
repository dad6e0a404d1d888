import asyncio
import random

import pytest

from nessie.guest.channel import (
    CLOSE,
    CREDIT,
    DAEMON_WINDOW,
    DATA,
    END,
    FRAME_BYTES,
    GUEST_WINDOW,
    HEADER,
    OPEN,
    STREAMS,
    BreachError,
    Channel,
)


class Pair:
    """Both ends, over a connection that delivers bytes in pieces of any size."""

    def __init__(self, seed=0):
        self.random = random.Random(seed)
        self.accepted = []
        self.guest = self._end(lambda: self.daemon, in_guest=True)
        self.daemon = self._end(lambda: self.guest, in_guest=False)

    def _end(self, peer, in_guest):
        def send(frame):
            cut = self.random.randrange(len(frame) + 1)
            for piece in (frame[:cut], frame[cut:]):
                asyncio.get_running_loop().call_soon(peer().receive, piece)

        return Channel(send, self.accepted.append, asyncio.Event, in_guest=in_guest)


async def settle():
    for _ in range(20):
        await asyncio.sleep(0)


async def read_all(stream):
    pieces = []
    while data := await stream.read():
        pieces.append(data)
    return b"".join(pieces)


@pytest.mark.parametrize("seed", range(3))
def test_streams_carry_their_own_bytes_in_order_in_both_directions(seed):
    async def scenario():
        pair = Pair(seed)
        opened = [end.open() for end in (pair.guest, pair.daemon) * 2]
        await settle()
        ends = opened + pair.accepted
        contents = [pair.random.randbytes(pair.random.randrange(3 * GUEST_WINDOW)) for _ in ends]

        async def talk(stream, content):
            reading = asyncio.create_task(read_all(stream))
            await stream.write(content)
            stream.end()
            return await reading

        assert await asyncio.gather(*map(talk, ends, contents)) == contents[4:] + contents[:4]

    asyncio.run(scenario())


def test_a_stream_that_nobody_reads_holds_its_writer_and_no_other_stream():
    async def scenario():
        pair = Pair()
        stalled, lively = pair.guest.open(), pair.guest.open()
        writing = asyncio.create_task(stalled.write(bytes(10 * DAEMON_WINDOW)))
        await lively.write(b"still moving")
        await settle()
        assert await pair.accepted[1].read() == b"still moving"
        assert not writing.done()
        assert len(await pair.accepted[0].read()) == DAEMON_WINDOW
        pair.accepted[0].close()
        with pytest.raises(ConnectionResetError):
            await writing

    asyncio.run(scenario())


def test_a_writer_waits_while_the_connection_is_congested():
    async def scenario():
        pair = Pair()
        pair.daemon.set_congested(True)
        writing = asyncio.create_task(pair.daemon.open().write(b"later"))
        await settle()
        assert not writing.done()
        pair.daemon.set_congested(False)
        await settle()
        assert await pair.accepted[0].read() == b"later"

    asyncio.run(scenario())


def test_a_stream_gives_up_its_place_once_both_ends_have_closed_it():
    async def scenario():
        pair = Pair()
        for _ in range(STREAMS):
            pair.guest.open().close()
        await settle()
        assert pair.guest.full
        pair.accepted[0].close()
        await settle()
        assert not pair.guest.full

    asyncio.run(scenario())


def frame(kind, number=2, size=0):
    return HEADER.pack(kind, number, size) + (bytes(size) if kind == DATA else b"")


BREACHES = {
    "unknown kind": [frame(99)],
    "unknown stream": [frame(DATA, 4, 1)],
    "a number of the daemon's": [frame(OPEN, 3)],
    "opened twice": [frame(OPEN)],
    "too many streams": [frame(OPEN, 4 + 2 * each) for each in range(STREAMS)],
    "past the window": [frame(DATA, size=DAEMON_WINDOW), frame(DATA, size=1)],
    "an endless frame": [HEADER.pack(DATA, 2, FRAME_BYTES + 1)],
    "an empty frame": [frame(DATA)],
    "credit that is not due": [frame(CREDIT, size=1)],
    "data after the end": [frame(END), frame(DATA, size=1)],
    "closed twice": [frame(CLOSE), frame(CLOSE)],
}


@pytest.mark.parametrize("frames", BREACHES.values(), ids=BREACHES)
def test_a_frame_that_an_honest_guest_would_not_send_is_a_breach(frames):
    daemon = Channel(lambda _: None, lambda _: None, asyncio.Event, in_guest=False)
    daemon.receive(frame(OPEN) + b"".join(frames[:-1]))
    with pytest.raises(BreachError):
        daemon.receive(frames[-1])
