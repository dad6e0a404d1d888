"""The pure rules: list items, addresses and WebSocket frames. Nothing here opens a socket."""

import json
import tomllib
from ipaddress import ip_address

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError
from websockets.frames import Frame, Opcode

from nessie.executor.gateway.addresses import on_loopback, vet
from nessie.executor.gateway.origins import Origins
from nessie.executor.gateway.refusals import Refusal
from nessie.executor.gateway.websocket import Frames
from nessie.protocol.origins import Origin

_ORIGIN = Origin.parse("https://site.test")


def table(key, item):
    return Origins.model_validate(tomllib.loads(f"{key} = [{json.dumps(item)}]"), strict=True)


@pytest.mark.parametrize(
    ("typed", "origin"),
    [
        ("HTTPS://PyPI.org:443/", "https://pypi.org"),
        ("http://example.com:8080", "http://example.com:8080"),
        ("https://Bücher.example", "https://xn--bcher-kva.example"),
        ("http://[0:0::1]:80", "http://[::1]"),
    ],
)
def test_an_item_has_one_spelling(typed, origin):
    assert table("command", typed).command == table("local", typed).local == [origin]


@pytest.mark.parametrize(
    ("typed", "why"),
    [
        ("https://*.example.com", "wildcard"),
        ("https://pypi.org/simple", "path"),
        ("https://pypi.org?a", "path or query"),
        ("pypi.org", "must begin with"),
        ("ssh://example.com", "must begin with"),
        ("wss://example.com", "WebSocket"),
        ("https://me:secret@example.com", "login"),
        ("https://example.com:0", "port"),
        ("https://example.com:65536", "port"),
        ("https://.example.com", "host"),
        ("https://example.com.", "final dot"),
        ("https://a.example,b.example", "must be a name"),
        ("http://0x7f000001", "usual form"),
        ("http://127.1", "usual form"),
        ("http://[fe80::1%25eth0]", "usual form"),
        ("https://faß.example", "xn--"),
    ],
)
def test_an_item_that_is_no_exact_origin_is_told_why(typed, why):
    with pytest.raises(ValidationError) as caught:
        table("command", typed)
    (problem,) = caught.value.errors()
    assert problem["loc"] == ("command", 0) and why in problem["msg"] and "secret" not in problem["msg"]


def allowed(*addresses, local):
    try:
        vet(_ORIGIN, map(ip_address, addresses), local=local)
    except Refusal:
        return False
    return True


@pytest.mark.parametrize(
    "address", ["1.1.1.1", "100.128.0.1", "172.32.0.1", "223.255.255.1", "2a04:4e42::223"]
)
def test_a_public_address_may_be_dialled(address):
    assert allowed(address, local=False)


@pytest.mark.parametrize(
    "address",
    [
        *("127.9.9.9", "0.0.0.0", "10.0.0.1", "172.31.0.1", "192.168.1.1", "169.254.7.7", "100.64.0.1"),
        *("224.0.0.1", "255.255.255.255", "240.0.0.1", "198.18.0.1", "192.0.2.1"),
        *(
            "::1",
            "::",
            "fe80::1",
            "fec0::1",
            "fd12::1",
            "ff02::1",
            "::ffff:10.0.0.1",
            "::ffff:1.1.1.1",
            "::10.0.0.1",
        ),
        *("64:ff9b::10.0.0.1", "64:ff9b:1::1", "2002:a00:1::", "2001:0:1:2::3"),
    ],
)
def test_any_other_address_needs_its_origin_marked_local(address):
    assert allowed(address, local=True)
    assert not allowed(address, local=False)
    assert not allowed("1.1.1.1", address, local=False)


@pytest.mark.parametrize(
    "address",
    [
        *("169.254.169.254", "169.254.170.2", "100.100.100.200", "168.63.129.16", "fd00:ec2::254"),
        *("::ffff:169.254.169.254", "64:ff9b::169.254.169.254", "2002:a9fe:a9fe::", "fe80::a9fe:a9fe%eth0"),
    ],
)
def test_a_clouds_metadata_address_is_refused_even_when_marked_local(address):
    assert not allowed(address, local=True)


def test_every_spelling_of_loopback_is_loopback():
    for address in ("127.0.0.1", "127.1.2.3", "0.0.0.0", "::1", "::", "::ffff:127.0.0.1"):
        assert on_loopback([ip_address("1.1.1.1"), ip_address(address)])
    assert not on_loopback([ip_address("10.0.0.1"), ip_address("fe80::1")])


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([0, 1, 125, 126, 65535, 65536]), max_size=4), st.booleans(), st.data())
def test_frames_pass_unchanged_and_are_counted_however_they_are_cut(sizes, masked, data):
    wire = b"".join(Frame(Opcode.BINARY, b"\xff" * size).serialize(mask=masked) for size in sizes)
    frames, passed, position = Frames(masked=masked), b"", 0
    while position < len(wire):
        step = data.draw(st.sampled_from([1, 2, 3, 7, 120, 65530]))
        passed += frames.take(wire[position : position + step])
        position += step
        assert len(passed) <= frames.size
    assert (passed, frames.size) == (wire, len(wire))
