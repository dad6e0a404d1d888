"""The disk that outlasts a guest."""

import pytest

from tests.support.guests import another_agent, attempt, changes, sh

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


def left_out(run, line):
    result = attempt(run, line)
    assert result["exit_code"] == 0, result
    return sorted(sentence.partition(": ")[0] for sentence in result.get("left_out", []))


@pytest.mark.parametrize(
    ("line", "source"),
    [
        ("mv src/lib .tox", "src/lib/part.py"),
        ("mv hello.txt node_modules/a/b/", "hello.txt"),
        ("mv hello.txt .git/", "hello.txt"),
        ("mv made node_modules/", "made/in/file"),
    ],
)
def test_a_file_moved_to_where_nothing_enters_is_named_and_stays(agent, line, source):
    run = agent.start_run()
    sh(run, "mkdir -p node_modules/a/b made/in; echo made >made/in/file")
    before = changes(run)
    assert source in left_out(run, line)
    assert changes(run) == before
    sh(run, f"test -f {source}")


def test_writing_in_a_venv_that_is_no_environment_is_named(agent):
    run = agent.start_run()
    assert left_out(run, "mkdir src/venv; echo new >src/venv/n.py") == ["src/venv/n.py"]
    assert left_out(run, "echo more >>src/venv/n.py") == ["src/venv/n.py"]
    assert left_out(run, "true") == []


def test_installing_and_committing_beside_a_deletion_name_nothing(agent):
    run = agent.start_run()
    line = f"python3 -m venv --without-pip venv; {INSTALL}; rm hello.txt; git commit -qam Gone"
    assert (left_out(run, line), list(changes(run))) == ([], ["hello.txt"])


def test_a_build_stays_out_of_the_draft_when_its_cargo_toml_goes(agent):
    run = agent.start_run()
    sh(run, "mkdir -p app/target && touch app/Cargo.toml app/target/built")
    sh(run, "mv app/Cargo.toml app/Cargo.toml.bak")
    run.write("other", "")
    sh(run, "touch app/target/more; test -e app/target/built")
    assert not any("target" in path for path in changes(run))


def test_the_owners_folders_stay_what_they_are_when_a_draft_adds_or_removes_cargo_toml(guests, agent):
    for path in ("roles/be/target/x86.c", "roles/crate/target/built", "roles/crate/Cargo.toml"):
        (guests.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (guests.folder / path).write_text("old\n")
    run = agent.start_run()
    sh(run, "cd roles; echo edit >>be/target/x86.c; touch be/Cargo.toml; rm crate/Cargo.toml")
    assert "roles/be/target/x86.c" in changes(run)
    for _ in range(2):
        assert sh(run, "cd roles; test ! -e crate/target && cat be/target/x86.c") == "old\nedit\n"
        run.call("sandbox.stop")


def test_a_drafts_target_folder_never_reaches_another_run(agent):
    first, second = agent.start_run(), agent.start_run()
    first.write("t/target/draft.txt", "first")
    sh(first, "test -e t/target/draft.txt")
    first.call("sandbox.stop")
    second.write("t/Cargo.toml", "")
    sh(second, "test ! -e t/target")


def test_dependencies_outlast_a_draft_that_moves_their_parent(agent):
    first, second = agent.start_run(), agent.start_run()
    sh(first, INSTALL)
    first.move("web", "site")
    sh(first, "test ! -e web")
    first.move("site", "web")
    assert sh(first, INSTALLED) == "kept\n" * 3
    first.delete("web", recursive=True)
    sh(first, "test ! -e web")
    first.call("sandbox.stop")
    assert sh(second, INSTALLED) == "kept\n" * 3
