"""The owner's computer has HTTPS_PROXY set."""

import base64

from tests.support.relay import Relay


def test_https_goes_through_the_proxy_to_the_vetted_address(new_site, new_bridge, monkeypatch):
    site = new_site()
    with Relay(site.url, proxy=True) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        assert new_bridge(site.url).curl(f"{site.url}/hello").stdout == b"hello"
        assert b"origins.local" in new_bridge(site.url, local=[]).curl(f"{site.url}/hello").stdout
        monkeypatch.setenv("NO_PROXY", "localhost")
        assert new_bridge(site.url).curl(f"{site.url}/hello").stdout == b"hello"
    assert proxy.tunnels == [f"127.0.0.1:{site.port}"]


def test_a_proxys_refusal_is_explained_and_its_password_goes_only_to_it(
    new_site, new_bridge, site, monkeypatch
):
    origin = new_site()
    monkeypatch.setenv("HTTPS_PROXY", site.url.replace("://", "://me:se%40cret@"))
    answer = new_bridge(origin.url).curl("--include", f"{origin.url}/hello").stdout
    assert b"HTTPS_PROXY refused" in answer and b"cret" not in answer
    assert site.seen[0].headers["proxy-authorization"] == f"Basic {base64.b64encode(b'me:se@cret').decode()}"
    assert origin.connections == []


def test_a_proxy_that_cannot_be_used_is_not_bypassed(new_site, new_bridge, monkeypatch):
    site = new_site()
    monkeypatch.setenv("HTTPS_PROXY", f"socks5://127.0.0.1:{site.port}")
    assert b"HTTPS_PROXY is no http" in new_bridge(site.url).curl(f"{site.url}/hello").stdout
    assert site.connections == []
