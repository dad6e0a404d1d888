import pytest

from nessie.protocol.origins import server_origin
from tests.support.waiting import refusal


@pytest.mark.parametrize(
    ("typed", "origin"),
    [
        (" HTTPS://Nessie.Example.com:443/ ", "https://nessie.example.com"),
        ("https://bücher.example:8443", "https://xn--bcher-kva.example:8443"),
        ("http://localhost:7433", "http://localhost:7433"),
        ("http://127.0.0.2:80", "http://127.0.0.2"),
        ("http://[::1]:7433/", "http://[::1]:7433"),
    ],
)
def test_an_address_has_one_spelling(typed, origin):
    assert server_origin(typed) == origin


@pytest.mark.parametrize(
    "typed",
    [
        "http://example.com",
        "http://localhost.example.com",
        "http://127.0.0.1.example.com",
        "http://127.0.0.1@example.com",
        "http://10.0.0.1",
        "http://0.0.0.0",
        "https://example.com/path",
        "https://example.com:port",
        "https://[",
        "ftp://example.com",
        "example.com",
        "",
    ],
)
def test_plain_http_beyond_loopback_and_malformed_addresses_are_refused(typed):
    assert refusal(server_origin, typed).code == "invalid_arguments"
