"""What is not carried, and what is said about it."""

import random
import socket
import ssl
from contextlib import suppress
from datetime import UTC, datetime

import pytest
import trustme
from websockets.exceptions import ConnectionClosedError, InvalidProxyStatus

from nessie.executor.gateway.gateway import CONNECTIONS
from tests.executor.gateway.bridge import request, until, until_closed
from tests.executor.gateway.sites import content
from tests.support.waiting import eventually

_UPGRADE = (
    *("Connection: Upgrade", "Upgrade: websocket"),
    *("Sec-WebSocket-Version: 13", "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA=="),
)


def assert_refused(bridge, origin, words):
    (sentence,) = eventually(lambda: bridge.refusals)
    assert sentence.startswith(f"{origin}: ") and words in sentence


def status(answer):
    return int(answer.split()[1])


def test_an_unlisted_origin_is_refused_and_never_looked_up(new_site, new_bridge, site):
    bridge = new_bridge(new_site().url, local=[site.url])
    answer = bridge.curl("--include", f"{site.url}/hello").stdout
    assert_refused(bridge, site.url, "[origins]")
    assert status(answer) == 403 and bridge.refusals[0].encode() in answer
    with pytest.raises(InvalidProxyStatus):
        bridge.websocket(site)
    assert (bridge.looked_up, site.connections) == ([], [])


@pytest.mark.parametrize("listed", ["{other}://localhost:{port}", "{scheme}://127.0.0.1:{port}"])
def test_an_origin_is_its_scheme_host_and_port(new_bridge, site, listed):
    scheme = site.url.partition(":")[0]
    bridge = new_bridge(
        listed.format(scheme=scheme, other={"http": "https", "https": "http"}[scheme], port=site.port)
    )
    bridge.curl(f"{site.url}/hello")
    assert_refused(bridge, site.url, "not listed")
    assert site.connections == []


def test_a_redirect_to_an_unlisted_origin_is_refused(bridge, site, new_site):
    other = new_site()
    assert bridge.curl("--fail", "-L", f"{site.url}/redirect?to={other.url}/hello").returncode
    assert_refused(bridge, other.url, "not listed")
    assert other.connections == []


def test_a_host_header_for_another_origin_is_refused_even_if_that_is_listed(new_site, new_bridge, site):
    other = new_site(host="other.test")
    bridge = new_bridge(site.url, other.url)
    answer = bridge.curl("-H", f"Host: {other.authority}", f"{site.url}/hello").stdout
    assert_refused(bridge, site.url, "another origin")
    assert bridge.refusals[0].encode() in answer
    assert status(until_closed(bridge.enter(site), request(other, f"GET {other.url}/hello"))) == 403
    assert site.connections == other.connections == []


def test_tls_for_another_name_than_the_tunnels_is_refused(new_site, new_bridge):
    site = new_site()
    bridge = new_bridge(site.url)
    with pytest.raises(ssl.SSLError, match="UNRECOGNIZED_NAME"):
        bridge.trust.wrap_socket(bridge.tunnel(site), server_hostname="other.test")
    assert_refused(bridge, site.url, "other.test")


@pytest.mark.parametrize("fault", ["stranger", "name", "expired"])
def test_a_server_with_a_bad_certificate_gets_no_request(new_site, new_bridge, public_authority, fault):
    past = {"not_before": datetime(2020, 1, 1, tzinfo=UTC), "not_after": datetime(2021, 1, 1, tzinfo=UTC)}
    certificate = (trustme.CA() if fault == "stranger" else public_authority).issue_cert(
        "other.test" if fault == "name" else "localhost", **(past if fault == "expired" else {})
    )
    site = new_site(certificate=certificate)
    bridge = new_bridge(site.url)
    assert status(until_closed(bridge.enter(site), request(site))) == 502
    assert_refused(bridge, site.url, "certificate is not trusted")
    assert site.seen == []


def test_a_listed_origin_on_loopback_must_also_be_marked_local(new_bridge, site):
    bridge = new_bridge(site.url, local=[])
    assert b"origins.local" in bridge.curl(f"{site.url}/hello").stdout
    assert site.connections == []


@pytest.mark.parametrize("own", ["127.0.0.1", "nessie.test"])
@pytest.mark.parametrize("alias", ["127.0.0.1", "localhost", "alias.test"])
def test_the_nessie_server_is_refused_under_any_name(new_site, new_bridge, own, alias):
    server = new_site("http", own)
    origin = f"http://{alias}:{server.port}"
    bridge = new_bridge(origin, server=server.url)
    bridge.curl(f"{origin}/hello")
    assert_refused(bridge, origin, "the Nessie server")
    assert server.connections == []


def test_the_nessie_servers_own_name_is_refused_whatever_its_address(new_bridge, site):
    bridge = new_bridge(site.url, server=site.url)
    bridge.curl(f"{site.url}/hello")
    assert_refused(bridge, site.url, "the Nessie server")
    assert bridge.looked_up == []


def test_an_origin_that_is_down_is_named(new_bridge):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        origin = f"https://localhost:{reserved.getsockname()[1]}"
        bridge = new_bridge(origin, "https://unknown.invalid")
        assert b"connection refused" in bridge.curl(origin).stdout
    assert_refused(bridge, origin, "cannot reach")
    assert b"does not resolve" in bridge.curl("https://unknown.invalid").stdout


@pytest.mark.parametrize(
    "sent", [b"SSH-2.0-OpenSSH_9.2\r\n\r\n", b"\0\0\0\x08\x04\xd2", b"PRI * HTTP/2.0\r\n\r\n"]
)
@pytest.mark.parametrize("opening", ["tunnel", "enter"])
def test_a_tunnel_carries_nothing_but_http(bridge, site, opening, sent):
    assert status(until_closed(getattr(bridge, opening)(site), sent)) in (400, 403)
    assert_refused(bridge, site.url, "HTTP")
    assert site.connections == []


@pytest.mark.parametrize(
    ("line", "headers", "code"),
    [
        ("POST /digest", ["Content-Length: 4", "Transfer-Encoding: chunked"], 400),
        ("POST /digest", ["Content-Length: 4", "Content-Length: 5"], 400),
        ("POST /digest", ["Content-Length: +4"], 400),
        ("POST /digest", ["Transfer-Encoding: gzip, chunked"], 400),
        ("POST /digest", ["Transfer-Encoding : chunked"], 400),
        ("GET /hello", ["Host: other.test"], 400),
        ("GET /hello", ["A: b\rHost: other.test"], 400),
        ("GET /hello", ["A: b\x01c"], 400),
        ("GET http://user@{authority}/hello", [], 400),
        ("GET @other.test/hello", [], 400),
        ("GET /hello", ["Connection: Upgrade", "Upgrade: tcp"], 403),
        ("POST /socket", _UPGRADE, 403),
        ("CONNECT /hello", [], 403),
        ("TRACE /hello", [], 403),
        ("GET /hello", ["A: " + "b" * 66_000], 431),
    ],
)
def test_a_request_that_could_be_read_in_two_ways_is_refused(bridge, site, line, headers, code):
    with bridge.enter(site) as connection:
        connection.sendall(request(site, line.format(authority=site.authority), *headers))
        assert status(connection.recv(4096)) == code
    assert_refused(bridge, site.url, "")
    assert site.connections == []


def test_a_head_that_never_ends_is_cut_off(bridge, site):
    until_closed(bridge.enter(site), b"GET / HTTP/1.1\r\n" + b"A: b\r\n" * 100_000)
    assert_refused(bridge, site.url, "too long")


def test_a_body_reaches_the_server_as_a_body_and_without_its_trailers(bridge, site):
    inner = "GET /hello HTTP/1.1\r\nHost: other.test\r\n\r\n"
    sized = request(
        site, "POST /digest", f"Content-Length: {len(inner)}", "Connection: content-length", body=inner
    )
    chunks = f"{len(inner):x};a=b\r\n{inner}\r\n0\r\nHost: other.test\r\n\r\n"
    chunked = request(site, "POST /digest", "Transfer-Encoding: chunked", body=chunks)
    ignored = request(site, "GET /bytes?size=1", f"Content-Length: {len(inner)}", body=inner)
    until_closed(
        bridge.enter(site), sized + chunked + ignored + request(site, "GET /hello", "Connection: close")
    )
    assert site.bodies == [inner.encode()] * 2
    assert {seen.headers["host"] for seen in site.seen} == {site.authority}


def test_each_request_on_a_connection_is_checked(bridge, site):
    answer = until_closed(
        bridge.enter(site), request(site) + b"GET /hello HTTP/1.1\r\nHost: other.test\r\n\r\n"
    )
    assert b"helloHTTP/1.1 403 " in answer and len(site.seen) == 1


@pytest.mark.parametrize(
    ("headers", "script"),
    [
        ((), b"HTTP/1.1 101 Yes\r\nUpgrade: websocket\r\n\r\n"),
        (_UPGRADE, b"HTTP/1.1 101 Yes\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: no\r\n\r\n"),
        ((), b"220 mail is ready\r\n\r\n"),
        ((), b"HTTP/1.1 200 OK\r\nA: " + b"b" * 400_000),
        ((), b""),
    ],
    ids=["unasked switch", "no proof of WebSocket", "not HTTP", "endless head", "nothing"],
)
def test_a_server_that_does_not_answer_in_http_is_named(bridge, site, headers, script):
    site.script = script
    assert status(until_closed(bridge.enter(site), request(site, "GET /script", *headers))) == 502
    assert_refused(bridge, site.url, "")


def test_a_response_that_breaks_off_does_not_look_whole(bridge, site):
    site.script = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n"
    assert bridge.curl(f"{site.url}/script").returncode
    assert_refused(bridge, site.url, "broke off")


def test_an_open_websocket_carries_nothing_but_frames(bridge, site):
    connection = bridge.enter(site)
    connection.sendall(request(site, "GET /socket", *_UPGRADE))
    assert status(until(connection, b"\r\n\r\n")) == 101
    assert until_closed(connection, request(site)) == b""
    assert_refused(bridge, site.url, "other than WebSocket frames")
    assert site.bodies == []


@pytest.mark.parametrize("framing", ["length", "chunked", "close"])
def test_a_download_past_the_limit_fails(new_bridge, site, framing):
    bridge = new_bridge(site.url, download_bytes=500_000)
    assert bridge.curl(f"{site.url}/bytes?size=500000&framing={framing}").stdout == content(500_000)
    assert status(bridge.curl("--head", f"{site.url}/bytes?size=500001&framing={framing}").stdout) == 200
    done = bridge.curl("--fail", f"{site.url}/bytes?size=500001&framing={framing}")
    assert done.returncode and len(done.stdout) <= (0 if framing == "length" else 500_000)
    assert_refused(bridge, site.url, "origins.download_bytes")


@pytest.mark.parametrize("header", ["Expect:", "Transfer-Encoding: chunked"])
def test_an_upload_past_the_limit_is_refused(new_bridge, site, tmp_path, header):
    bridge = new_bridge(site.url, upload_bytes=500_000)
    for size in (500_000, 500_001):
        (tmp_path / "upload").write_bytes(content(size))
        done = bridge.curl("-H", header, "-T", tmp_path / "upload", f"{site.url}/digest")
    assert b"origins.upload_bytes" in done.stdout
    assert_refused(bridge, site.url, "500,000 bytes")
    assert site.bodies == [content(500_000)]
    assert header != "Expect:" or len(site.seen) == 1


@pytest.mark.parametrize(("limit", "times"), [("upload_bytes", 1), ("download_bytes", 2)])
def test_a_websocket_ends_when_its_messages_add_up_past_a_limit(new_bridge, site, limit, times):
    bridge = new_bridge(site.url, **{limit: 250_000 * times})
    with bridge.websocket(site, f"/socket?times={times}") as websocket:
        for _ in range(2):
            websocket.send(content(100_000))
            websocket.recv()
        with pytest.raises(ConnectionClosedError):
            websocket.send(content(100_000))
            websocket.recv()
    assert_refused(bridge, site.url, f"origins.{limit}")


def test_connections_past_the_limit_are_refused_until_one_ends(bridge, site, cleanup):
    opened = [cleanup.enter_context(bridge.connect()) for _ in range(CONNECTIONS)]
    assert status(until_closed(bridge.connect())) == 503
    opened[0].close()
    eventually(lambda: len(bridge.serving) < CONNECTIONS)
    assert bridge.curl(f"{site.url}/hello").stdout == b"hello"


def test_nonsense_never_raises_and_leaves_nothing_open(bridge, site):
    """`new_bridge` fails the test if `serve` raises or logs a fault."""
    chance = random.Random(8)
    hello = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        bridge.trust.wrap_bio(ssl.MemoryBIO(), hello, server_hostname="localhost").do_handshake()
    connect = request(site, f"CONNECT {site.authority}")
    samples = [
        connect + hello.read(),
        connect + request(site),
        request(site, f"HEAD {site.url}/bytes?size=1"),
        request(site, f"GET {site.url}/socket", *_UPGRADE, body="\x82\x81abcde"),
        request(site, f"PUT {site.url}/digest", "Transfer-Encoding: chunked", body="1\r\na\r\n0\r\n\r\n"),
    ]
    for _ in range(600):
        sent = bytearray(chance.choice(samples))
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(sent))
            sent[at : at + chance.randint(0, 3)] = chance.choice(
                [chance.randbytes(1), *map(str.encode, "\n :[@%.9")]
            )
        connection = bridge.connect()
        connection.sendall(sent)
        with suppress(OSError):
            connection.shutdown(socket.SHUT_WR)
        until_closed(connection)
    eventually(lambda: not bridge.serving and not site.open_connections)
    assert all(sentence.isascii() and sentence.isprintable() for sentence in bridge.refusals)
    assert set(bridge.looked_up) == {"localhost"}
