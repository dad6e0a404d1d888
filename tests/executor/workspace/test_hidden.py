import os

import pytest

from nessie.executor.workspace import DEFAULT_HIDDEN, Rules, check_pattern
from tests.executor.workspace.desk import assert_refused_everywhere, refused

SECRETS = [
    *(
        ".env",
        "api/.env.production",
        ".ENV",
        ".env.",
        ".env /x",
        ".e\u200cnv",
        ".ssh/.env.example",
        ".\u017fsh/x",
    ),
    *("id_rsa", "keys/Id_Ed25519", "tls/server.key", "a.PEM", "store.jks", "line\nbreak/a.p12"),
    *(".gnupg/x", ".aws/credentials", ".azure/x", ".kube/config", ".netrc", ".npmrc", ".pypirc"),
    *(".git-credentials", ".git/config", "sub/.GIT/modules/m/config", ".git/worktrees/w/config.worktree"),
    *(".git/logs/HEAD", ".git/FETCH_HEAD", ".git/modules/m/logs/refs/heads/main", ".git/worktrees/w/gitdir"),
    *(".git/objects/info/alternates", ".git/config~"),
    *(".env~", "#.env#", "..env.swp", ".env-local", ".env_backup", "prod.env", "server.key.bak"),
    *(".id_rsa.swo", ".netrc.swp", "a.pem.old.bak2", "a.key.~1~", ".npmrc copy", ".ssh_old/known_hosts"),
    *(".codex/auth.json", "home/.claude/.credentials.json"),
]


@pytest.mark.parametrize("path", SECRETS)
def test_a_secret_is_hidden_from_every_operation(desk, path):
    desk.own({path: "secret"})
    assert_refused_everywhere(desk, path, "path_hidden")
    folder = os.path.dirname(path) if ".git/" in path.lower() else "."
    folder = folder.partition("/logs")[0]
    assert path not in desk.paths(path=folder, depth=9) + desk.paths(path=folder, glob="*")
    assert desk.call("file.search", path=folder, pattern="secret") == {
        "matches": [],
        "skipped": 0,
        "next_cursor": None,
    }


@pytest.mark.parametrize(
    "path",
    [
        *(".env.example", ".env.local.sample", ".env.template", ".env-example", ".env_sample", "example.env"),
        *(".envrc", "env.py", "vite.env.d.ts", "id_rsa.pub", "config", "logs", "notes.bak", "~", "#"),
    ],
)
def test_examples_and_public_keys_are_not_hidden(desk, path):
    desk.own({path: "text"})
    assert desk.read(path) == "text"
    assert desk.paths() == [path]


@pytest.mark.parametrize("path", [".env", ".ssh/key", "private", "private/a"])
def test_the_answer_is_the_same_whether_a_hidden_path_exists(desk, path):
    desk.workspace.rules = Rules(hidden=("private/",))
    with refused("path_hidden") as missing:
        desk.read(path)
    desk.own({".env": "", ".ssh/key": "", "private/a": ""})
    with refused("path_hidden") as present:
        desk.read(path)
    assert missing.value.message == present.value.message


def test_git_is_hidden_as_a_pointer_file_and_readable_as_a_folder(desk, start_guest):
    kept = [".git/HEAD", ".git/modules/logs/HEAD", ".git/refs/heads/config", ".git/refs/heads/logs/x"]
    desk.own(dict.fromkeys(kept, "text") | {"sub/.git": f"gitdir: {desk.root}", "sub/a": "a"})
    assert_refused_everywhere(desk, "sub/.git", "path_hidden")
    assert desk.paths(path="sub") == ["sub/a"]
    assert [path for path, _ in desk.found("text", path=".git")] == kept
    assert os.listdir(start_guest().root / "sub") == ["a"]


def test_a_backup_is_hidden_or_shown_with_its_original(desk):
    desk.workspace.rules = Rules(hidden=("/app/token",), visible=("test.key",))
    desk.own({"app/token~": "text", "app/.token.swp": "text", "test.key.bak": "text"})
    assert desk.found("text") == [("test.key.bak", 1)]


def test_a_folder_that_holds_a_hidden_file_is_neither_moved_nor_deleted(desk):
    desk.own({"app/deep/.env": "secret", "app/a": "a"})
    with refused("path_hidden"):
        desk.call("file.move", path="app", to="other")
    for arguments in ({"path": "app", "recursive": True}, {"path": "app/deep"}):
        with refused("path_hidden"):
            desk.call("file.delete", **arguments)
    assert desk.workspace.change_count("run") == 0


def test_a_copy_leaves_hidden_files_out_even_where_their_new_path_would_show_them(desk):
    desk.workspace.rules = Rules(hidden=("/app/token",))
    desk.own({"app/token": "secret", "app/a": "a"})
    desk.call("file.copy", path="app", to="copy")
    assert list(desk.changes()) == ["copy/a"]


def test_a_move_cannot_land_on_a_hidden_path(desk):
    desk.own({"logins/auth.json": "{}"})
    with refused("path_hidden"):
        desk.call("file.move", path="logins", to=".codex")


def test_a_hard_link_to_a_hidden_file_is_hidden_too(desk):
    desk.own({".ssh/deep/key": "secret", "plain": "plain"})
    os.link(desk.root / ".ssh/deep/key", desk.root / "alias")
    os.link(desk.root / "plain", desk.root / "twin")
    for operation, more in [("read", {}), ("copy", {"to": "b"}), ("edit", {"old": "s", "new": "t"})]:
        with refused("path_hidden"):
            desk.call(f"file.{operation}", path="alias", **more)
    assert desk.call("file.search", pattern="secret") == desk.call("file.search", pattern="a wrong guess")
    assert desk.read("twin") == "plain"


def test_the_owner_adds_and_lifts_patterns(desk):
    desk.workspace.rules = Rules(
        hidden=("Caf\u00e9/", "*.{log,bak}"), visible=("fixtures/", "keep.log", ".aws/config")
    )
    shown = ["fixtures/a.pem", "keep.log", ".aws/config"]
    hidden = ["CAFE\u0301/a", "a.bak", "fixtures/a.log", "a.pem", ".aws/credentials"]
    desk.own(dict.fromkeys(shown + hidden, "text"))
    files = desk.call("file.read_many", paths=shown + hidden)["files"]
    assert [file["path"] for file in files if "content" in file] == shown
    assert desk.found("text") == [("fixtures/a.pem", 1), ("keep.log", 1)]


def test_new_rules_apply_at_once_to_a_draft(desk):
    desk.own({"notes.txt": "secret one\n"})
    desk.edit("notes.txt", "one", "two")
    earlier = desk.review()
    desk.workspace.rules = Rules(hidden=("notes.*",))
    with refused("review_stale"):
        desk.call("workspace.diff", changes=[earlier.changes[0].id])
    with refused("path_hidden"):
        desk.read("notes.txt")
    assert desk.paths() == desk.found("secret") == desk.call("workspace.review")["changes"] == []
    change = desk.changes()["notes.txt"]
    assert (change.blocked, change.selected, desk.diff("notes.txt").hunks) == ("hidden", False, [])
    with refused("path_hidden"):
        desk.call("workspace.download", change=change.id, side="draft")
    with refused("not_promotable"):
        desk.promote()


def test_promotion_leaves_a_deleted_folder_in_which_a_secret_appeared(desk):
    desk.own({"app/a": "a"})
    desk.call("file.delete", path="app", recursive=True)
    desk.own({"app/.env": "secret"})
    desk.promote()
    assert desk.files() == {"app": None, "app/.env": b"secret"}


@pytest.mark.parametrize(
    "pattern", ["", "/", "!a", "#a", " a", "a[", "[z-a]", "a\\", "{a", "../a", "./a", "~/a", "a\\b", "*."]
)
def test_a_pattern_that_would_hide_nothing_is_an_error(pattern):
    with pytest.raises(ValueError):
        check_pattern(pattern)


def test_each_default_can_be_copied_to_lift_it():
    assert all(check_pattern(pattern.removeprefix("!")) is None for pattern in DEFAULT_HIDDEN)
