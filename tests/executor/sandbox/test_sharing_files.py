"""File operations, commands and the owner's edits see each other."""

import random
import subprocess

from tests.support.guests import attempt, changes, python, sh
from tests.support.programs import program


def test_a_command_sees_the_file_operations(run):
    sh(run, "true")
    run.call("file.write", path="new/deep.txt", content="written\n")
    run.call("file.edit", path="hello.txt", old="hello", new="HELLO")
    run.call("file.delete", path="web", recursive=True)
    assert sh(run, "cat new/deep.txt hello.txt; test ! -e web") == "written\nHELLO\n"
    run.call("file.revert", path=".")
    assert sh(run, "cat hello.txt web/package.json; test ! -e new") == "hello\nhello\n"
    assert changes(run) == {}


def test_file_operations_see_a_command_and_the_owners_folder_does_not(guests, run):
    result = attempt(run, "echo more >>hello.txt; mv src/main.py src/app.py; echo hi >web/new")
    assert result["changes"] == 4
    assert changes(run) == {
        "hello.txt": "modified",
        "src/main.py": "deleted",
        "src/app.py": "created",
        "web/new": "created",
    }
    assert run.call("file.read", path="hello.txt")["content"] == "hello\nmore\n"
    assert (guests.folder / "hello.txt").read_text() == "hello\n"


def test_a_warm_guest_sees_the_owners_edits(guests, run):
    note = guests.folder / "owners-note.txt"
    sh(run, "true")
    for text in ("one", "two"):
        note.write_text(text)
        assert sh(run, "cat owners-note.txt") == text
    note.unlink()
    sh(run, "test ! -e owners-note.txt")
    assert changes(run) == {}


def test_a_read_only_command_changes_nothing(guests, run):
    def stamps():
        return {path: path.lstat().st_ctime_ns for path in guests.folder.rglob("*")}

    before = stamps()
    result = attempt(
        run, "grep -r hello .; git status; python3 -m compileall src; touch hello.txt; : >>src/main.py"
    )
    assert result["exit_code"] == 0 and not {"changes", "left_out"} & result.keys()
    assert changes(run) == {}
    assert stamps() == before


def test_a_quick_edit_of_the_same_size_is_not_shadowed_by_bytecode(run):
    for number in range(4):
        run.call("file.write", path="quick.py", content=f"print({number})")
        assert python(run, "import quick") == f"{number}\n"


def test_large_and_unreadable_files_pass_whole(run):
    digest = sh(
        run,
        "head -c 5000000 /dev/urandom >big; sha256sum <big; mkdir shut; echo in >shut/f; chmod 0 shut/f shut",
    )
    run.call("sandbox.stop")
    assert sh(run, "sha256sum <big; cat shut/f") == f"{digest}in\n"


def test_what_cannot_enter_the_draft_is_named_and_the_rest_enters(run):
    result = attempt(run, r"""echo x >.env; mkfifo pipe; touch "$(printf 'odd\377')" fine""")
    assert ".env" in " ".join(result["left_out"]) and "odd" in " ".join(result["left_out"])
    assert changes(run)["fine"] == "created" and ".env" not in changes(run)


def test_a_tree_too_deep_for_a_path_harms_neither_this_guest_nor_the_next(run):
    deep = "import os\nfor _ in range(600): os.mkdir('a-deep-one'); os.chdir('a-deep-one')"
    assert run.call("command.run", program="python3", args=["-c", deep])["left_out"]
    sh(run, "true")
    run.call("sandbox.stop")
    sh(run, "true")


def test_a_folder_that_is_removed_and_made_again_holds_only_what_is_new(run):
    sh(run, "rm -r web; mkdir web; touch web/new")
    assert changes(run) == {"web/package.json": "deleted", "web/new": "created"}


def test_a_guest_deletes_only_what_it_was_given(guests, run):
    sh(run, "rm -r src")
    assert {"src/main.py", "src/lib/part.py"} <= changes(run).keys()
    assert not any(".env" in path for path in changes(run))


def test_git_works_and_its_changes_stay_in_the_session(run):
    assert sh(run, "git status --short -uno") == ""
    sh(run, "echo more >>hello.txt && git commit -qam Second")
    assert sh(run, "git log --format=%s") == "Second\nFirst\n"
    assert changes(run) == {"hello.txt": "modified"}
    run.call("sandbox.stop")
    assert sh(run, "git log --format=%s; git status --short -uno") == "First\n M hello.txt\n"


def test_guests_work_where_git_is_a_pointer_file(guests, stack_for, tmp_path):
    clone = [
        program("git"),
        "clone",
        "--separate-git-dir",
        tmp_path / "elsewhere",
        guests.folder,
        tmp_path / "tree",
    ]
    subprocess.run(clone, check=True, capture_output=True)
    with stack_for(tmp_path / "tree") as stack:
        run = stack.agent.start_run()
        result = attempt(run, "cat .git; echo more >>hello.txt; git init -q && git add .")
        assert result["exit_code"] == 0
        assert "elsewhere" not in result["stdout"] + result["stderr"]
        assert changes(run) == {"hello.txt": "modified"}


def test_the_draft_follows_any_series_of_commands(run):
    chance = random.Random(7)
    places = ["web", "web/package.json", "web/a", "web/a/b", "x", "x/y", "x/y/z", "hello.txt"]
    steps = ["rm -rf {0}", "mkdir -p {0} && echo {2} >{0}/f", "echo {2} >{0}", "mv -T {0} {1}"]
    steps += ["rm -rf {0}; echo {2} >{0}", "rm -rf {0}; mkdir -p {0}; echo {2} >{0}/g"]
    for _ in range(25):
        line = "; ".join(
            chance.choice(steps).format(*chance.sample(places, 2), chance.randrange(10)) for _ in range(3)
        )
        seen = sh(run, f"{line}; grep -r . web x hello.txt -H; true")
        found = run.call("file.search", pattern=".", regex=True)["matches"]
        drafted = [f"{each['path']}:{each['text']}" for each in found if each["path"].split("/")[0] in places]
        assert sorted(drafted) == sorted(seen.splitlines()), line
