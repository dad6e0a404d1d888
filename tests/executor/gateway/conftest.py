import os
from contextlib import ExitStack

import pytest
import trustme

from tests.executor.gateway.bridge import Bridge
from tests.executor.gateway.sites import Site


@pytest.fixture(scope="session")
def public_authority():
    return trustme.CA()


@pytest.fixture(scope="module", autouse=True)
def trusted(public_authority):
    """The computer trusts the sites' authority, and has no proxy of its own."""
    with public_authority.cert_pem.tempfile() as path, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SSL_CERT_FILE", path)
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            patch.delenv(name)
        yield


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def new_site(cleanup, tmp_path, public_authority):
    def start(scheme="https", host="localhost", certificate=None):
        certificate = certificate or (scheme == "https" and public_authority.issue_cert(host))
        return cleanup.enter_context(Site(tmp_path, certificate, host))

    return start


@pytest.fixture(params=["http", "https"])
def site(request, new_site):
    return new_site(request.param)


@pytest.fixture
def new_bridge(cleanup, tmp_path, caplog):
    yield lambda *listed, **table: cleanup.enter_context(Bridge(tmp_path, list(listed), **table))
    assert not [each for each in caplog.get_records("call") if each.name.startswith(("nessie", "asyncio"))]


@pytest.fixture
def bridge(new_bridge, site):
    return new_bridge(site.url)
