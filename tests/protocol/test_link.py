import asyncio
import json

import pytest
import rfc8785
from hypothesis import given, settings
from hypothesis import strategies as st

from nessie.protocol import frames
from nessie.protocol.descriptor import Descriptor
from nessie.protocol.errors import NessieError
from nessie.protocol.link import Link
from nessie.protocol.pairing import Decision, StatusRequest
from nessie.protocol.pieces import PIECE_BYTES, cut, join
from nessie.protocol.signing import SigningKey, VerifyingKey, canonical, split
from tests.support.waiting import refusal

SERVER, DAEMON = SigningKey(b"s" * 32), SigningKey(b"d" * 32)
BODY = frames.Cancel(command="call_1")


def sender(key=SERVER, executor="exec_1", epoch=3, credential="c" * 64):
    return Link(key, VerifyingKey(DAEMON.public), executor, epoch, credential)


def receiver():
    return Link(DAEMON, VerifyingKey(SERVER.public), "exec_1", 3, "c" * 64)


def test_a_frame_arrives_as_it_was_sent():
    assert receiver().unpack(sender().pack(BODY, b"pay\nload")) == (BODY, b"pay\nload")


@settings(derandomize=True, max_examples=200, database=None)
@given(st.text(max_size=64), st.integers(0, 2**53 - 1))
def test_the_signed_json_is_what_an_rfc_8785_library_writes(text, number):
    provenance = frames.Provenance(run="r", agent="a", person="p", team="t", project=None, origin="api")
    fields = {"fence": number, "revision": 1, "expires_at": 0, "idempotency_key": "0" * 64}
    command = frames.Command(
        id="c", operation=text, provenance=provenance, arguments_digest="0" * 64, **fields
    )
    body = split(sender().pack(command))[1]
    assert body == rfc8785.dumps(json.loads(body))


def test_a_real_descriptor_is_canonical_too(shared):
    body = canonical(Descriptor(**shared.person.computer()["approved"]))
    assert body == rfc8785.dumps(json.loads(body))


def test_changing_or_cutting_any_byte_is_refused():
    frame = sender().pack(BODY, b"payload")
    for position in range(len(frame)):
        changed = bytearray(frame)
        changed[position] ^= 1
        assert refusal(receiver().unpack, bytes(changed)).code == "frame_refused"
        assert refusal(receiver().unpack, frame[:position]).code == "frame_refused"


@pytest.mark.parametrize(
    "other", [{"key": DAEMON}, {"executor": "exec_2"}, {"epoch": 2}, {"epoch": 4}, {"credential": "e" * 64}]
)
def test_a_frame_of_another_key_executor_or_epoch_is_refused(other):
    assert refusal(receiver().unpack, sender(**other).pack(BODY)).code == "frame_refused"


def test_a_replayed_or_reordered_frame_is_refused():
    link, peer = sender(), receiver()
    first, _, third = (link.pack(BODY) for _ in range(3))
    peer.unpack(first)
    assert "replayed" in refusal(peer.unpack, first).message
    assert "out of order" in refusal(peer.unpack, third).message


def test_a_signature_holds_for_one_kind_of_message_only():
    class Lookalike(StatusRequest):
        domain = Decision.domain

    frame = DAEMON.sign(Lookalike(public_key=DAEMON.public))
    assert "signature" in refusal(VerifyingKey(DAEMON.public).open, StatusRequest, frame).message


@settings(derandomize=True, max_examples=200, database=None)
@given(st.binary(max_size=80), st.text(alphabet='{}[]":,\\ek1\n', max_size=60))
def test_noise_is_refused_with_a_code(start, rest):
    with pytest.raises(NessieError):
        receiver().unpack(start + rest.encode())


@pytest.mark.parametrize("size", [0, 1, PIECE_BYTES - 1, PIECE_BYTES, 2 * PIECE_BYTES, 2 * PIECE_BYTES + 1])
def test_a_frame_of_any_size_is_cut_and_joined_up_to_a_limit(size):
    async def through(frame, most):
        queue = asyncio.Queue()
        for piece in (*cut(frame), b"the next frame"):
            queue.put_nowait(piece)
        return await join(queue.get, most)

    frame = bytes(size)
    assert asyncio.run(through(frame, size)) == frame
    assert "too large" in refusal(asyncio.run, through(frame + bytes(PIECE_BYTES), size // 2)).message
