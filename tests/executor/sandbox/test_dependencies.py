"""The disk that outlasts a guest."""

import pytest

from tests.support.guests import another_agent, changes, sh

INSTALL = "mkdir -p .venv web/node_modules/a && echo kept | tee .venv/f web/node_modules/a/f ~/f"
INSTALLED = "cat .venv/f web/node_modules/a/f ~/f; true"


@pytest.fixture
def agent(guests):
    with another_agent(guests) as client:
        yield client


def test_dependencies_are_there_for_the_next_run_and_nothing_else_is(agent):
    first, second = agent.start_run(), agent.start_run()
    sh(first, f"rm -r web hello.txt; {INSTALL}; touch web/draft .git/session /tmp/session")
    assert not any("node_modules" in path or ".venv" in path for path in changes(first))
    first.call("sandbox.stop")
    assert sh(second, INSTALLED) == "kept\n" * 3
    assert sh(second, "ls hello.txt web/* .git/session /tmp/* -d; true").split() == [
        "hello.txt",
        "web/node_modules",
        "web/package.json",
    ]
    assert changes(second) == {}


def test_dependencies_are_not_there_for_another_agent(guests, agent):
    first = agent.start_run()
    sh(first, INSTALL)
    first.call("sandbox.stop")
    with another_agent(guests) as other:
        assert sh(other.start_run(), INSTALLED) == ""


def test_two_runs_at_once_both_have_the_dependencies_and_stay_apart(agent):
    first, second, third = (agent.start_run() for _ in range(3))
    sh(first, f"{INSTALL}; touch mine /tmp/mine")
    assert sh(second, f"{INSTALLED}; ls mine /tmp/mine; echo later >~/later") == "kept\n" * 3
    sh(first, "ls mine /tmp/mine && test ! -e ~/later")
    second.call("sandbox.stop")
    first.call("sandbox.stop")
    assert sh(third, "cat ~/later") == "later\n"


def test_dependencies_under_a_drafts_folder_wait_for_a_view_that_has_it(agent):
    first, second = agent.start_run(), agent.start_run()
    sh(first, "mkdir -p app/target && touch app/Cargo.toml app/target/built")
    assert "app/target/built" not in changes(first)
    first.call("sandbox.stop")
    sh(second, "test ! -e app")
    second.call("sandbox.stop")
    sh(first, "test -e app/target/built")


def test_target_without_cargo_is_an_ordinary_folder(agent):
    first, second = agent.start_run(), agent.start_run()
    sh(first, "mkdir target && touch target/source")
    assert "target/source" in changes(first)
    first.call("sandbox.stop")
    sh(second, "test ! -e target")
    second.call("sandbox.stop")
    sh(first, "test -e target/source")
