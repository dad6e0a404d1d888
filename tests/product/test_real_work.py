"""A coding agent's work through MCP, on real packages that come from an index on loopback."""

import asyncio
import json
import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest
import trustme

from nessie.executor import policy, policy_file
from nessie.testing import local_stack
from tests.executor.gateway.sites import Site
from tests.support.agent import mcp_client, tool
from tests.support.programs import program
from tests.support.registries import place_in_index, publish_to_npm
from tests.support.runtime import HOME, set_up
from tests.support.waiting import eventually

# The first test to need a runtime builds it.
pytestmark = pytest.mark.timeout(1800)

FETCHED = HOME.with_name("index")
WITH_TOOLCHAINS = str(HOME.with_name("runtime-toolchains"))
RIGHT, WRONG = "val = val[1:-1]", "val = val[1:]"

ADDON = """
#include <node_api.h>
NAPI_MODULE_INIT() {
    napi_value answer;
    napi_create_int32(env, 42, &answer);
    return answer;
}
"""
PROJECT = {
    "site/requirements.txt": "markupsafe\npytest\n",
    "site/test_escaping.py": (
        "import markupsafe._speedups\n\n\n"
        "def test_escaping_is_compiled():\n"
        "    assert markupsafe._speedups.__file__.endswith('.so')\n"
        "    assert markupsafe.escape('<b>') == '&lt;b&gt;'\n"
    ),
    "web/package.json": json.dumps(
        {"name": "web", "scripts": {"test": "runner"}, "devDependencies": {"runner": "^1.0.0"}}
    ),
    "web/test.js": "require('assert').equal(require('answer'), 42); console.log('the addon answers')\n",
}


class Task:
    """One run of the agent."""

    def __init__(self, stack):
        self._stack, self._run = stack, {}
        self.id = re.search(r'run="(.+)"', self.use("run_start", title="Real work"))[1]
        self._run = {"run": self.id}

    def use(self, name, **arguments):
        async def call():
            async with mcp_client(self._stack.mcp_url, self._stack.agent_token) as client:
                text = await tool(client, name, **self._run, **arguments)
                while waiting := re.match(r'Still running.*call="(.+)"', text):
                    text = await tool(client, "call_wait", call=waiting[1])
                return text

        return asyncio.run(call())

    def sh(self, line, status=0, **more):
        text = self.use("command_run", program="sh", args=["-c", line], timeout_s=900, **more)
        assert f"[exit code {status}]" in text.splitlines(), text
        assert "[network:" not in text and "[not in your draft:" not in text, text
        return text

    def point_at(self, registries):
        self.sh(
            f"mkdir -p ~/.pip && printf '[global]\\nindex-url={registries.url}/simple\\n"
            "disable-pip-version-check=1\\n' >~/.pip/pip.conf && "
            f"printf 'registry={registries.url}\\naudit=false\\nupdate-notifier=false\\n' >~/.npmrc"
        )

    def changes(self):
        lines = (line.split("\t") for line in self.use("workspace_review").splitlines()[:-1])
        return {path: kind for kind, path, _ in lines}


@pytest.fixture(scope="module")
def registries(tmp_path_factory):
    assert FETCHED.is_dir(), "run scripts/test once: it fetches the packages that this test serves"
    folder, authority = tmp_path_factory.mktemp("registries"), trustme.CA()
    with (
        Site(folder, authority.issue_cert("127.0.0.2"), "127.0.0.2") as site,
        authority.cert_pem.tempfile() as trusted,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("SSL_CERT_FILE", trusted)
        for distribution in FETCHED.iterdir():
            shutil.copy(distribution, place_in_index(folder, distribution.name))
        target = {"target_name": "answer", "sources": ["answer.c"]}
        addon = {"answer.c": ADDON, "binding.gyp": json.dumps({"targets": [target]})}
        publish_to_npm(folder, site.url, "answer", addon, main="build/Release/answer.node")
        runner = {"cli.js": "#!/usr/bin/env node\nrequire(process.cwd() + '/test.js')\n"}
        publish_to_npm(folder, site.url, "runner", runner, bin="cli.js", dependencies={"answer": "^1.0.0"})
        yield site


def only(registries):
    return {"origins": {"command": [registries.url], "local": [registries.url]}}


def git(folder, *arguments):
    identity = ["-c", "user.name=Owner", "-c", "user.email=owner@example.com"]
    return subprocess.check_output([program("git"), *identity, *arguments], cwd=folder, env={}, text=True)


@pytest.fixture
def sqlparse(tmp_path):
    """A repository of its source."""
    archive = next(FETCHED.glob("sqlparse-*.tar.gz"))
    subprocess.run(["tar", "--extract", "--no-same-owner", "--file", archive], cwd=tmp_path, check=True)
    source = tmp_path / archive.name.removesuffix(".tar.gz")
    for step in (["init", "-q"], ["add", "--force", "."], ["commit", "-qm", "Release"]):
        git(source, *step)
    return source


# The file that is left out has time limits. Under emulation, one file of tests is slow enough.
@pytest.mark.parametrize(
    ("backend", "selection"),
    [("namespace", "tests --ignore tests/test_dos_prevention.py"), ("emulated", "tests/test_utils.py")],
    ids=["namespace", "emulated"],
)
def test_a_packages_own_tests_fail_and_pass_with_the_agents_edits(
    runtime, registries, sqlparse, backend, selection
):
    pytest_line, path = f"python3 -m pytest -q {selection}", "sqlparse/utils.py"
    with local_stack(sqlparse, backend, only(registries)) as stack:
        task = Task(stack)
        task.point_at(registries)
        task.sh("pip install --no-compile pytest")
        task.use("file_edit", path=path, old=RIGHT, new=WRONG)
        assert "FAILED tests/test_utils.py::test_remove_quotes" in task.sh(pytest_line, status=1)
        task.use("file_edit", path=path, old=WRONG, new=f"{RIGHT}  # both quotes")
        assert re.search(r"^\d+ passed", task.sh(pytest_line), re.MULTILINE)
        assert task.sh("git status --short").splitlines()[:-1] == [f" M {path}"]
        assert task.changes() == {path: "modified"}
        assert git(sqlparse, "status", "--short", "--ignored") == ""
        stack.person.promote(stack.person.review(task.id))
    assert git(sqlparse, "diff", "--numstat") == f"1\t1\t{path}\n"


@contextmanager
def with_toolchains(folder, registries):
    """A stack that began with no sandbox. The public registries leave its policy before anything is approved."""
    for name in ("bwrap", "mmdebstrap"):
        program(name)
    with local_stack(folder) as stack:
        stack.executor.stop()
        arguments = "--backend", "namespace", "--for", "python,node"
        done = set_up(stack.pairing.folder.parent, *arguments, "--yes", NESSIE_RUNTIME_HOME=WITH_TOOLCHAINS)
        assert done.returncode == 0, done.stdout + done.stderr
        written = stack.pairing.policy_file
        assert {"https://pypi.org", "https://registry.npmjs.org"} < set(policy.load(written).origins.command)
        written.write_text(policy_file.lay_over(written.read_text(), only(registries)))
        assert policy.load(written).origins.command == [registries.url]
        before = stack.person.computer()["revision"]
        stack.start_executor({"NESSIE_RUNTIME_HOME": WITH_TOOLCHAINS})
        eventually(lambda: stack.person.computer()["revision"] > before)
        stack.person.approve()
        stack.person.set_grant("command.run", True)
        yield stack


@pytest.fixture(scope="module")
def developer(tmp_path_factory, registries):
    folder = tmp_path_factory.mktemp("project")
    for path, content in PROJECT.items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text(content)
    with with_toolchains(folder, registries) as stack:
        yield stack


@pytest.fixture
def task(developer, registries):
    started = Task(developer)
    started.point_at(registries)
    return started


def in_the_next_run(stack, registries, line, **more):
    """The output of a line that must fetch nothing and change nothing."""
    requests, following = len(registries.seen), Task(stack)
    text = following.sh(line, **more)
    assert following.changes() == {}
    assert len(registries.seen) == requests
    return text


def test_a_c_extension_is_built_in_the_guest_and_stays_for_the_next_run(developer, registries, task):
    task.sh("python3 -m venv .venv", cwd="site")
    built = task.sh(".venv/bin/pip install -r requirements.txt", cwd="site")
    assert "Successfully built markupsafe" in built
    assert "1 passed" in task.sh(".venv/bin/pytest -q", cwd="site")
    assert task.changes() == {}
    task.use("sandbox_stop")
    assert "1 passed" in in_the_next_run(developer, registries, ".venv/bin/pytest -q", cwd="site")
    assert not (developer.folder / "site" / ".venv").exists()


def test_node_modules_with_a_native_addon_stay_for_a_run_that_begins_meanwhile(developer, registries, task):
    task.sh("npm install", cwd="web")
    assert "the addon answers" in task.sh("npm test", cwd="web")
    assert task.changes() == {"web/package-lock.json": "created"}
    assert "the addon answers" in in_the_next_run(developer, registries, "npm test", cwd="web")
    assert not (developer.folder / "web" / "node_modules").exists()
