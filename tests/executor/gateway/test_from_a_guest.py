"""The gateway as an agent meets it: from real guests, with the runtime's own clients."""

import hashlib
import shutil
import subprocess
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
import websockets

from nessie.testing import local_stack
from tests.executor.gateway.sites import Site, content
from tests.support.guests import attempt, changes, python, sh
from tests.support.programs import program
from tests.support.registries import publish_to_npm

# Guests reach this address through their proxy variables, as they do a public one. They go to localhost directly.
_HOST = "127.0.0.2"
_DOWNLOAD_BYTES = 3_000_000

_WEBSOCKET = """
import sys
from websockets.sync.client import connect
with connect(sys.argv[1], open_timeout=100) as socket:
    socket.send(b"there and back")
    print(socket.recv().decode())
"""
_UNREADABLE_NAME = """
import contextlib, socket, ssl, sys
hello = ssl.MemoryBIO()
with contextlib.suppress(ssl.SSLWantReadError):
    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(ssl.MemoryBIO(), hello, False, "x-private.test").do_handshake()
with socket.create_connection((sys.argv[1], int(sys.argv[2]))) as connection:
    connection.sendall(hello.read().replace(b"x-private", b"\\xff-private"))
    connection.recv(1)
"""


def _publish_wheel(folder):
    (index := folder / "simple" / "greeting").mkdir(parents=True)
    name, about = "greeting-1.0-py3-none-any.whl", "greeting-1.0.dist-info"
    with zipfile.ZipFile(index / name, "w") as wheel:
        wheel.writestr("greeting.py", "print('hello from the index')")
        wheel.writestr(f"{about}/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n")
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{about}/RECORD", "")
    (index / "index.html").write_text(f'<!DOCTYPE html><a href="{name}">{name}</a>')


def _publish_repository(folder):
    (source := folder / "library.git").mkdir()
    (source / "README").write_text("hello from git\n")
    git = [program("git"), "-c", "user.name=Author", "-c", "user.email=author@example.com"]
    for arguments in (["init", "-q"], ["add", "README"], ["commit", "-qm", "Begin"]):
        subprocess.run([*git, *arguments], cwd=source, check=True, env={})


@pytest.fixture(scope="module")
def web(tmp_path_factory, public_authority):
    folder = tmp_path_factory.mktemp("web")
    certificate = public_authority.issue_cert(_HOST, "localhost")
    with (
        Site(folder, certificate, _HOST) as listed,
        Site(folder, certificate, _HOST) as unlisted,
        Site(folder, certificate) as on_localhost,
    ):
        _publish_wheel(folder)
        publish_to_npm(folder, listed.url, "greeting", {"index.js": "console.log('hello from npm')"})
        _publish_repository(folder)
        yield SimpleNamespace(listed=listed, unlisted=unlisted, on_localhost=on_localhost)


@pytest.fixture(scope="module", params=["namespace", "emulated"])
def computer(request, tmp_path_factory, runtime, web):
    folder = tmp_path_factory.mktemp("project")
    (folder / "package.json").write_text('{"name": "project"}\n')
    shutil.copytree(
        Path(websockets.__file__).parent,
        folder / "websockets",
        ignore=shutil.ignore_patterns("*.so", "*.pyc"),
    )
    listed = [web.listed.url, web.on_localhost.url]
    origins = {"command": listed, "local": listed, "download_bytes": _DOWNLOAD_BYTES}
    with local_stack(folder, sandbox=request.param, policy={"origins": origins}) as stack:
        yield stack


@pytest.fixture
def run(computer):
    started = computer.agent.start_run()
    yield started
    started.call("sandbox.stop")


def in_the_next_run(computer, run, line):
    run.call("sandbox.stop")
    following = computer.agent.start_run()
    output = sh(following, line)
    assert changes(following) == {}
    following.call("sandbox.stop")
    return output


def test_a_listed_origin_works_over_https_and_websocket(run, web):
    for site in (web.listed, web.on_localhost):
        result = attempt(run, f"curl -sSf '{site.url}/bytes?size={_DOWNLOAD_BYTES}' | sha256sum")
        assert result["stdout"].split()[0] == hashlib.sha256(content(_DOWNLOAD_BYTES)).hexdigest()
        assert "refused_origins" not in result
    assert python(run, _WEBSOCKET, f"wss://{web.listed.authority}/socket") == "there and back\n"


def test_a_refusal_is_named_in_the_result_of_its_command_and_in_the_owners_log(computer, run, web):
    listed, unlisted = web.listed.url, web.unlisted.url
    for arguments, beginning in {
        f"{unlisted}/hello": f"{unlisted}: not listed",
        f"-L '{listed}/redirect?to={unlisted}/hello'": f"{unlisted}: not listed",
        f"-H 'Host: {web.unlisted.authority}' {listed}/hello": f"{listed}: the request's Host",
        f"'{listed}/bytes?size={_DOWNLOAD_BYTES + 1}&framing=chunked'": f"{listed}: the download is larger",
        f"--noproxy '' {computer.url}/healthz": f"{computer.url}: this is the Nessie server",
    }.items():
        result = attempt(run, f"curl -sSf -o /dev/null {arguments}")
        (sentence,) = result["refused_origins"]
        assert result["exit_code"] and sentence.startswith(beginning)
        assert sentence in computer.executor.log.read_text()
    assert web.unlisted.connections == []


def test_a_server_name_that_is_not_text_stays_out_of_the_log(computer, run, web):
    result = run.call(
        "command.run", program="python3", args=["-c", _UNREADABLE_NAME, _HOST, str(web.listed.port)]
    )
    assert "handshake" in result["refused_origins"][0]
    assert "-private" not in computer.executor.log.read_text()


def test_what_pip_installs_is_there_for_the_next_run_and_not_in_the_review(computer, run, web):
    sh(
        run,
        "python3 -m venv --without-pip .venv && python3 -m pip --python .venv/bin/python install "
        f"--disable-pip-version-check --index-url {web.listed.url}/simple greeting",
        timeout_s=240,
    )
    assert changes(run) == {}
    assert in_the_next_run(computer, run, ".venv/bin/python -m greeting") == "hello from the index\n"


def test_what_npm_installs_is_there_for_the_next_run_and_not_in_the_review(computer, run, web):
    sh(
        run,
        f"npm install --no-audit --no-update-notifier --registry {web.listed.url} greeting",
        timeout_s=240,
    )
    assert changes(run) == {"package.json": "modified", "package-lock.json": "created"}
    assert in_the_next_run(computer, run, "node -r greeting -e ''") == "hello from npm\n"


def test_a_cloned_repositorys_files_enter_the_draft(run, web):
    sh(run, f"git clone -q {web.listed.url}/library.git")
    assert run.call("file.read", path="library/README")["content"] == "hello from git\n"
    assert changes(run) == {"library/README": "created"}
