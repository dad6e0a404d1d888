"""What a listed origin gets, and gives back."""

import hashlib
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from websockets.exceptions import ConnectionClosedError

from nessie.executor.gateway import gateway
from tests.executor.gateway.bridge import request, until, until_closed
from tests.executor.gateway.sites import content
from tests.support.programs import program
from tests.support.waiting import eventually

_NODE = """
const [proxy, host, port] = process.argv.slice(1);
require("http").request(proxy, {method: "CONNECT", path: `${host}:${port}`}).on("connect", (_, socket) =>
  require("https").get({host, port, socket, path: "/hello", agent: false}, (page) => page.pipe(process.stdout))
).end();
"""


@pytest.mark.parametrize("framing", ["length", "chunked", "close"])
def test_a_download_arrives_whole(bridge, site, framing):
    done = bridge.curl(f"{site.url}/bytes?size=3000001&framing={framing}")
    assert (done.returncode, done.stdout == content(3000001), bridge.refusals) == (0, True, [])


@pytest.mark.parametrize("header", ["Expect:", "Expect: 100-continue", "Transfer-Encoding: chunked"])
def test_an_upload_arrives_whole(bridge, site, tmp_path, header):
    (tmp_path / "upload").write_bytes(body := os.urandom(3000001))
    done = bridge.curl(
        "-H", header, "--expect100-timeout", "600", "-T", tmp_path / "upload", f"{site.url}/digest"
    )
    assert done.stdout.decode() == hashlib.sha256(body).hexdigest()


def test_a_websocket_carries_messages_of_every_length_both_ways(bridge, site):
    with bridge.websocket(site) as websocket:
        for size in (0, 125, 126, 65535, 65536, 1000001):
            websocket.send(content(size))
            assert websocket.recv() == content(size)
    assert (websocket.close_code, bridge.refusals) == (1000, [])


@pytest.mark.parametrize("host", ["127.0.0.1", f"{'long-' * 12}a.{'name-' * 12}b.test"])
def test_strict_clients_accept_the_sessions_certificates(new_site, new_bridge, host):
    site = new_site(host=host)
    bridge = new_bridge(site.url)
    assert until_closed(bridge.enter(site), request(site, "GET /hello", "Connection: close")).endswith(
        b"hello"
    )
    node = bridge.run(
        program("node"), "-e", _NODE, bridge.url, host, str(site.port), NODE_EXTRA_CA_CERTS=bridge.authority
    )
    assert node.stdout == b"hello", node.stderr


def test_each_session_has_an_authority_of_its_own(new_site, new_bridge):
    site = new_site()
    first, second = new_bridge(site.url), new_bridge(site.url)
    second.authority.write_bytes(first.gateway.authority_pem)
    assert b"certificate" in second.curl(f"{site.url}/hello").stderr
    assert "trust the authority" in eventually(lambda: second.refusals)[0]


def test_a_client_may_leave_tls_to_the_gateway(new_site, new_bridge):
    site = new_site()
    sent = request(site, f"GET {site.url}/hello", "Connection: close")
    assert until_closed(new_bridge(site.url).connect(), sent).endswith(b"hello")


def test_a_redirect_between_listed_origins_is_followed(new_site, new_bridge, site):
    other = new_site()
    assert (
        new_bridge(site.url, other.url).curl("-L", f"{site.url}/redirect?to={other.url}/hello").stdout
        == b"hello"
    )


def test_many_requests_share_one_connection_and_one_look_up(bridge, site):
    assert bridge.curl(*[f"{site.url}/hello"] * 20).stdout == b"hello" * 20
    assert (len(site.connections), bridge.looked_up) == (1, ["localhost"])


def test_a_kept_connection_is_never_used_for_another_origin(new_site, new_bridge):
    first, second = new_site("http"), new_site("http")
    new_bridge(first.url, second.url).curl(f"{first.url}/hello", f"{second.url}/hello", f"{first.url}/hello")
    assert (len(first.seen), len(second.seen)) == (2, 1)


def test_a_kept_connection_that_the_server_closed_is_replaced(bridge, site):
    with bridge.enter(site) as connection:
        for _ in range(2):
            connection.sendall(request(site))
            until(connection, b"hello")
            site.hang_up()
    assert (len(site.connections), bridge.refusals) == (2, [])


def test_the_next_address_is_tried_when_one_refuses(bridge, site):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.2", site.port))
        bridge.addresses["localhost"] = ["127.0.0.2", "127.0.0.1"]
        assert bridge.curl(f"{site.url}/hello").stdout == b"hello"


def test_pipelined_requests_are_answered_in_order(bridge, site):
    sent = request(site) + request(site, "GET /bytes?size=3", "Connection: close")
    _, first, second = until_closed(bridge.enter(site), sent).split(b"HTTP/1.1 200")
    assert (first[-5:], second[-3:]) == (b"hello", content(3))


def test_many_connections_work_at_once(bridge, site):
    sent = request(site, "GET /bytes?size=300000", "Connection: close")
    with ThreadPoolExecutor(32) as pool:
        answers = list(pool.map(lambda _: until_closed(bridge.enter(site), sent), range(32)))
    assert all(answer.endswith(content(300000)) for answer in answers)


def test_hop_by_hop_and_proxy_headers_are_not_passed_on(bridge, site):
    site.script = b"HTTP/1.1 204 Fine\r\nAlt-Svc: h3=:1\r\nConnection: x-hop\r\nX-Hop: 1\r\nETag: 7\r\n\r\n"
    dropped = "Proxy-Authorization", "X-Forwarded-Host", "Forwarded", "TE", "Transfer_Encoding", "X-Hop"
    sent = request(
        site,
        "GET /script",
        *("Connection: close, x-hop, host", "Upgrade: h2c", "Authorization: mine"),
        *(f"{name}: 1" for name in dropped),
    )
    assert (
        until_closed(bridge.enter(site), sent) == b"HTTP/1.1 204 Fine\r\nETag: 7\r\nConnection: close\r\n\r\n"
    )
    assert site.seen[0].headers == {"host": site.authority, "authorization": "mine"}


def test_nothing_is_looked_up_or_sent_without_a_confirmation(bridge, site):
    bridge.confirm(False)
    connection = bridge.connect()
    connection.sendall(request(site, f"GET {site.url}/hello", "Connection: close"))
    eventually(lambda: bridge.held)
    assert (bridge.looked_up, site.connections) == ([], [])
    bridge.confirm(True)
    assert until_closed(connection).endswith(b"hello")


def test_an_open_websocket_holds_without_a_confirmation(bridge, site):
    with bridge.websocket(site) as websocket:
        bridge.confirm(False)
        websocket.send(b"later")
        eventually(lambda: bridge.held)
        assert site.bodies == []
        bridge.confirm(True)
        assert websocket.recv() == b"later"


def test_a_download_under_way_holds_without_a_confirmation(bridge, site):
    size = 100_000_000
    connection = bridge.enter(site)
    connection.sendall(request(site, f"GET /bytes?size={size}", "Connection: close"))
    connection.recv(1)
    bridge.confirm(False)
    with ThreadPoolExecutor() as pool:
        rest = pool.submit(until_closed, connection)
        eventually(lambda: bridge.held)
        assert site.sent < size and not rest.done()
        bridge.confirm(True)
        assert len(rest.result()) > size


def test_a_reader_that_stops_stops_the_server(bridge, site):
    with bridge.enter(site) as connection:
        connection.sendall(request(site, "GET /bytes?size=1000000000"))
        readings = []
        eventually(lambda: readings.append(site.sent) or (site.sent and readings[-10:] == [site.sent] * 10))
        assert site.sent < 100_000_000


def test_a_client_that_gives_up_frees_the_servers_connection(bridge, site):
    with bridge.enter(site) as connection:
        connection.sendall(request(site, "GET /silence"))
        eventually(lambda: site.seen)
    eventually(lambda: not site.open_connections and not bridge.serving)
    assert bridge.refusals == []


def test_a_connection_on_which_nothing_moves_is_closed(bridge, site, monkeypatch):
    with bridge.enter(site) as connection:
        connection.sendall(request(site))
        until(connection, b"hello")
        monkeypatch.setattr(gateway, "IDLE_SECONDS", 0.2)
        assert until_closed(connection, request(site, "GET /silence")) == b""
    assert bridge.refusals[0].startswith(f"{site.url}: nothing moved")
    assert until_closed(bridge.connect(), b"GET http") == b""


def test_cancelling_a_connection_closes_both_of_its_ends(bridge, site):
    with bridge.websocket(site) as websocket:
        (serving,) = bridge.serving
        bridge.call(serving.cancel)
        with pytest.raises(ConnectionClosedError):
            websocket.recv()
    eventually(lambda: serving.cancelled() and not site.open_connections)


def test_closing_the_gateway_ends_every_connection(bridge, site):
    waiting = bridge.enter(site)
    waiting.sendall(request(site, "GET /silence"))
    eventually(lambda: site.seen)
    bridge.call(bridge.gateway.close)
    assert until_closed(waiting) == b""
    assert until_closed(bridge.connect(), request(site, f"GET {site.url}/hello")) == b""
    eventually(lambda: not site.open_connections and not bridge.serving)
    assert (len(site.seen), bridge.refusals) == (1, [])


def test_a_gateway_with_an_empty_list_refuses_without_loading_cryptography():
    script = """
import asyncio, socket, sys
from nessie.executor.gateway.gateway import Gateway
from nessie.executor.gateway.origins import Origins
from nessie.executor.gateway.streams import SocketStream
async def main():
    ours, theirs = socket.socketpair()
    ours.sendall(b"CONNECT site.test:443 HTTP/1.0\\r\\n\\r\\n")
    gateway = Gateway([], Origins(), "https://nessie.test", lambda: asyncio.sleep(0), print)
    await gateway.serve(SocketStream(theirs))
    print(gateway.authority_pem, "cryptography" in sys.modules)
asyncio.run(main())
"""
    refusal, state = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert (refusal.partition(".test: not listed")[0], state) == ("https://site", "b'' False")
