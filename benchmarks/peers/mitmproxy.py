"""mitmproxy, streaming, as a proxy on loopback."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.cache import cached, pip_install
from benchmarks.processes import LOOPBACK, free_port, running

# 11.0.2 is its last release for Python 3.11.
_VERSION = "12.3.2" if sys.version_info >= (3, 12) else "11.0.2"


@contextmanager
def curl_options(bench: Bench, trusting: Path) -> Iterator[list[str]]:
    """What makes curl go through it. It verifies servers against `trusting`."""
    # It pins older libraries than ours, so it gets its own and, by -S, none of .venv's.
    packages = cached(
        f"mitmproxy-{_VERSION}-{sys.implementation.cache_tag}",
        lambda target: pip_install(target, f"mitmproxy=={_VERSION}"),
    )
    bench.versions.add(f"mitmproxy {_VERSION}")
    port, home = free_port(), bench.new_folder()
    settings = {
        "listen_host": LOOPBACK,
        "listen_port": port,
        "confdir": home,
        "stream_large_bodies": 1,
        "connection_strategy": "lazy",
        "ssl_verify_upstream_trusted_ca": trusting,
    }
    with running(
        *(sys.executable, "-S", "-c", "from mitmproxy.tools.main import mitmdump; mitmdump()", "--quiet"),
        *(f"--set={name}={value}" for name, value in settings.items()),
        port=port,
        environment={**os.environ, "PYTHONPATH": str(packages)},
    ):
        yield ["--proxy", f"http://{LOOPBACK}:{port}", "--cacert", str(home / "mitmproxy-ca-cert.pem")]
