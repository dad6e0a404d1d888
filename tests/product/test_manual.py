import os
import re
import subprocess
import tomllib

import pytest

from nessie.executor import policy, policy_file
from scripts.reference import DOCS, filled
from tests.support.commands import BIN, executor_environment
from tests.support.programs import program

PROJECT = DOCS.parent
PAGES = [PROJECT / "README.md", *sorted(DOCS.glob("*.md"))]


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_tables_are_current_and_links_and_named_tests_exist(page):
    text = page.read_text()
    assert filled(text) == text, "run: python -m scripts.reference"
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
    suite = "".join(path.read_text() for path in (PROJECT / "tests").rglob("*.py"))
    for name in re.findall(r"`((?:test_|Test)\w+)`", text):
        assert re.search(rf"\b{name}\b", suite), name


def test_every_page_is_in_the_readmes_table():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


@pytest.mark.parametrize("example", examples(DOCS / "agents.md", "python"))
def test_the_python_examples_run(shared, folder, example):
    exec(example, {"url": shared.url, "token": shared.agent_token, "folder": folder})


@pytest.mark.parametrize("example", [each for page in PAGES for each in examples(page, "toml")])
def test_the_policy_examples_are_valid(example):
    assert policy.parse(policy_file.lay_over(policy_file.first_text(), tomllib.loads(example)))


def shell(script, environment, cwd):
    environment = environment | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    return subprocess.run(
        ["sh", "-ec", script], env=environment, cwd=cwd, check=True, capture_output=True
    ).stdout


def test_the_agents_shell_examples_run(shared, tmp_path):
    program("curl")
    (tmp_path / "notes.md").write_text("notes")
    script = re.sub("export .*", "", "".join(examples(DOCS / "agents.md", "sh")))
    said = shell(
        script, os.environ | {"NESSIE_URL": shared.url, "NESSIE_TOKEN": shared.agent_token}, tmp_path
    )
    assert b'{"size": 5}' in said
    assert b'"status":"succeeded"' in said


def test_the_policy_commands_run(stack, tmp_path):
    shell(examples(DOCS / "policy.md", "sh")[0], executor_environment(stack.executor_dir), tmp_path)
    changed = policy.load(stack.pairing.policy_file)
    assert (changed.hidden, changed.limits.draft_changes) == (["secrets/"], 500)
