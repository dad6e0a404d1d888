import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nessie.protocol import frames
from nessie.protocol.errors import NessieError
from nessie.protocol.link import Link
from nessie.protocol.pairing import Decision, StatusRequest
from nessie.protocol.signing import SigningKey, VerifyingKey, split
from tests.support.waiting import refusal

SERVER, DAEMON = SigningKey(b"s" * 32), SigningKey(b"d" * 32)
BODY = frames.Cancel(command="call_1")


def sender(key=SERVER, executor="exec_1", epoch=3, credential="c" * 64):
    return Link(key, VerifyingKey(DAEMON.public), executor, epoch, credential)


def receiver():
    return Link(DAEMON, VerifyingKey(SERVER.public), "exec_1", 3, "c" * 64)


def test_a_frame_arrives_as_it_was_sent():
    assert receiver().unpack(sender().pack(BODY, b"pay\nload")) == (BODY, b"pay\nload")


def test_the_signed_json_is_canonical():
    body = split(sender().pack(BODY))[1]
    assert body == json.dumps(json.loads(body), sort_keys=True, separators=(",", ":")).encode()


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
