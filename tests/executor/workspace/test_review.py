import base64
import os
import random
import shutil

import pytest

from nessie.executor.workspace import lines, review
from nessie.protocol.model import MIB
from nessie.protocol.review import BranchSwitch, manifest_digest
from tests.executor.workspace.desk import Desk, refused

TEN = "".join(f"line {number}\n" for number in range(10))
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"


def download(desk, path, side):
    change, data, offset = desk.changes()[path].id, b"", 0
    while offset is not None:
        chunk = desk.call("workspace.download", change=change, side=side, offset=offset)
        data, offset = data + base64.b64decode(chunk.base64), chunk.next_offset
    return data


def test_agent_and_person_see_every_changed_path_under_one_digest(desk):
    desk.own({"old/a": "a", "b": "b", "empty": None})
    desk.call("file.delete", path="old", recursive=True)
    desk.call("file.delete", path="empty")
    desk.write("b")
    desk.write("new/deep/c\u202e")
    agents, persons = desk.call("workspace.review"), desk.review()
    assert [tuple(change.values()) for change in agents["changes"]] == [
        ("b", "modified", 4),
        ("empty", "deleted", 0),
        ("new/deep/c\u202e", "created", 4),
        ("old/a", "deleted", 0),
    ]
    assert agents["digest"] == persons.digest == manifest_digest(change.id for change in persons.changes)
    assert [change.folder for change in persons.changes] == [False, True, False, False]


def test_ids_are_stable_but_tell_nothing_without_the_states_secret(desk, tmp_path):
    other = Desk(tmp_path / "other", desk.root)
    for each in (desk, other):
        each.write("a")
    digest = desk.review().digest
    desk.reopen()
    assert desk.review().digest == digest != other.review().digest
    other.workspace.close()


def test_a_diff_has_hunks_with_context_and_the_lines_own_endings(desk):
    desk.own({"a": TEN + "a\rb\r\nend"})
    desk.write("a", TEN.replace("line 0\n", "") + "a\rb\r\nend\n")
    first, second = desk.diff("a").hunks
    assert (first.old_start, first.new_start, second.old_start, second.new_start) == (1, 1, 9, 8)
    assert first.lines == ["-line 0\n", " line 1\n", " line 2\n", " line 3\n"]
    assert second.lines == [" line 8\n", " line 9\n", " a\rb\r\n", "-end", "+end\n"]


@pytest.mark.parametrize(
    ("before", "after", "form", "note"),
    [
        (PNG, PNG + b"2", "image", None),
        (b"text", PNG, "binary", None),
        (b"", b"GIF89a=1; run\n", "text", None),
        (b"run\n", b"run \xff\n", "text", "The encoding changes from UTF-8 to LATIN-1."),
        (b"a", b"\xef\xbb\xbfa", "text", "The encoding changes from UTF-8 to UTF-8 with a byte-order mark."),
        (b"x" * 5 * MIB, b"x", "too_large", None),
    ],
    ids=range(6),
)
def test_a_diff_says_what_lines_cannot_show_and_both_sides_can_be_downloaded(desk, before, after, form, note):
    desk.own({"a": before})
    desk.write("a", base64.b64encode(after).decode(), encoding="base64")
    assert (desk.diff("a").form, desk.diff("a").note) == (form, note)
    assert (download(desk, "a", "current"), download(desk, "a", "draft")) == (before, after)


def test_diffs_that_would_not_fit_one_result_come_in_parts(desk):
    for name in "abc":
        desk.write(name, "\x01" * MIB)
    ids = [change.id for change in desk.review().changes]
    assert [diff.change for diff in desk.call("workspace.diff", changes=ids).diffs] == ids[:2]


def test_changes_that_do_not_overlap_are_merged_and_shown_as_merged(desk):
    desk.own({"a": TEN})
    desk.edit("a", "line 1", "agent")
    desk.own({"a": (owners := TEN.replace("line 8", "owner"))})
    assert desk.changes()["a"].merged
    assert [line for line in desk.diff("a").hunks[0].lines if line[0] != " "] == ["-line 1\n", "+agent\n"]
    desk.promote()
    assert desk.files()["a"].decode() == owners.replace("line 1", "agent")
    with refused("changed_since_read"):
        desk.write("a", TEN)
    desk.undo()
    assert desk.files()["a"].decode() == owners


def test_a_file_deleted_and_written_again_still_merges(desk):
    desk.own({"a": TEN})
    desk.call("file.delete", path="a")
    desk.write("a", TEN + "agent\n")
    desk.own({"a": "owner\n" + TEN})
    assert download(desk, "a", "draft").decode() == f"owner\n{TEN}agent\n"


@pytest.mark.parametrize(
    ("ours", "theirs", "merged"),
    [
        (b"A\nb\nc", b"a\nB\nc", b"A\nB\nc"),
        (b"A\nb\nc", b"A\nb\nC", b"A\nb\nC"),
        (b"a\nB\nc", b"a\nX\nc", None),
        (b"a\n1\nb\nc", b"a\n2\nb\nc", None),
        (b"a\n1\nb\nc", b"a\nc", None),
        (b"A\nb\nc", b"\xef\xbb\xbfa\nb\nC", None),
        (b"A\nb\nc", b"a\nb\n\0", None),
    ],
)
def test_a_merge_takes_both_sides_or_none(ours, theirs, merged):
    assert lines.merge(b"a\nb\nc", ours, theirs) == lines.merge(b"a\nb\nc", theirs, ours) == merged


@pytest.mark.timeout(30)
@pytest.mark.parametrize(("count", "variety"), [(30, 3), (3000, 50), (200_000, 2), (50_000, 10**9)])
def test_a_comparison_is_right_and_bounded_on_any_input(count, variety):
    chance = random.Random(count)
    old = [str(chance.randrange(variety)) for _ in range(count)]
    new = [line if chance.random() < 0.9 else "other" for line in old if chance.random() < 0.9]
    spans, rebuilt, done = lines.compare(old, new), [], 0
    for span in spans:
        rebuilt += old[done : span.start] + new[span.new_start : span.new_end]
        done = span.end
    assert rebuilt + old[done:] == new
    assert variety == 2 or sum(span.end - span.start for span in spans) < count / 2


@pytest.mark.parametrize(
    ("agent", "owner"),
    [("edit", "edit"), ("edit", "delete"), ("delete", "edit"), ("create", "edit"), ("edit", "folder")],
)
def test_overlapping_changes_are_a_conflict_that_the_daemon_refuses(desk, agent, owner):
    desk.own({} if agent == "create" else {"a": "base\n"})
    desk.call("file.delete", path="a") if agent == "delete" else desk.write("a", "agent\n")
    (desk.root / "a").unlink(missing_ok=True)
    desk.own({"edit": {"a": "owner\n"}, "delete": {}, "folder": {"a/b": ""}}[owner])
    before, change = desk.files(), desk.changes()["a"]
    assert (change.blocked, change.selected, bool(change.reason)) == ("conflict", False, True)
    assert download(desk, "a", "draft") == (b"" if agent == "delete" else b"agent\n")
    with refused("conflict"):
        desk.promote()
    assert desk.files() == before


def test_the_owner_is_judged_by_content(desk):
    desk.own({"same": "base", "both": "base", "gone": "base", "sly": "base"})
    for path in ("same", "both", "sly"):
        desk.write(path, "next")
    desk.call("file.delete", path="gone")
    earlier = (desk.root / "sly").stat()
    desk.own({"same": "base", "both": "next", "sly": "BASE"})
    os.utime(desk.root / "sly", ns=(earlier.st_atime_ns, earlier.st_mtime_ns))
    (desk.root / "gone").unlink()
    assert [path for path, change in desk.changes().items() if change.blocked] == ["sly"]
    assert desk.promote(["same", "both", "gone"]).changes == 3


@pytest.mark.parametrize("git", [".git", "../repository/worktrees/project", "../.git"])
def test_a_branch_switch_is_pointed_out(desk, git):
    desk.own(
        {f"{git}/HEAD": "ref: refs/heads/main\n"} | ({".git": f"gitdir: {git}\n"} if "work" in git else {})
    )
    desk.write("a", "needle")
    assert (desk.review().branch_switch, desk.found("needle")) == (None, [("a", 1)])
    desk.own({f"{git}/HEAD": "ref: refs/heads/fix/it\n"})
    desk.write("b")
    assert desk.review().branch_switch == BranchSwitch(began_on="main", now_on="fix/it")


@pytest.mark.parametrize(
    "path",
    [
        *(".husky/pre-commit", ".pre-commit-config.yaml", "web/.VSCode/tasks.json", ".claude/settings.json"),
        *(".mcp.json", "AGENTS.md", ".bashrc", ".envrc", ".envrc.", ".github/workflows/ci.yml", "lib/a.pth"),
    ],
)
def test_what_the_computer_may_run_is_flagged_and_only_its_owner_promotes_it(desk, path):
    desk.write(path)
    desk.write("src/main.py")
    change = desk.changes()[path]
    assert change.flag and not change.selected
    with refused("forbidden"):
        desk.promote(by_owner=False)
    desk.promote(["src/main.py"], by_owner=False, command="first")
    assert desk.promote().changes == 1


def test_ignored_files_are_folded_and_unticked(desk):
    desk.own({".gitignore": "build/\n"})
    desk.write("build/deep/out")
    desk.write("main.c")
    assert [(change.ignored, change.selected) for change in desk.review().changes] == [
        (True, False),
        (False, True),
    ]


def test_both_halves_of_a_move_go_together(desk):
    desk.own({"a": "a", "other": "other"})
    desk.call("file.move", path="a", to="b")
    desk.call("file.move", path="b", to=".envrc")
    desk.edit(".envrc", "a", "edited")
    desk.write("other")
    changes = desk.changes()
    assert changes[".envrc"].moved_from == "a"
    assert changes[".envrc"].group == changes["a"].group != changes["other"].group
    assert not changes["a"].selected
    with refused("not_promotable", "depend on each other"):
        desk.promote(["a"])
    with refused("not_promotable"):
        desk.call("workspace.discard", changes=[changes[".envrc"].id])


def test_a_folder_and_the_file_that_it_replaces_go_together(desk):
    desk.own({"a": "was a file\n"})
    desk.call("file.delete", path="a")
    desk.write("a/b/c")
    assert (desk.diff("a").note, desk.diff("a").hunks[0].lines) == (
        "A folder replaces this file.",
        ["-was a file\n"],
    )
    with refused("not_promotable"):
        desk.promote(["a/b/c"])


def test_a_file_does_not_replace_a_folder_that_gained_an_entry(desk):
    desk.own({"a/b/c": "c"})
    desk.call("file.delete", path="a", recursive=True)
    desk.write("a")
    desk.own({"a/b/new": "owner's"})
    assert desk.changes()["a"].blocked == "conflict"


@pytest.mark.parametrize(
    ("odd", "make", "block"),
    [
        ("d/a", lambda path, outside: path.symlink_to(outside / "a"), "link"),
        ("d", lambda path, outside: path.symlink_to(outside), "link"),
        ("d/a", lambda path, outside: path.hardlink_to(outside / "a"), "link"),
        ("d/a", lambda path, _: os.mkfifo(path), "special"),
        ("d", lambda path, _: path.write_text("a file"), "conflict"),
    ],
)
def test_links_and_special_files_block_a_change(desk, tmp_path, odd, make, block):
    desk.own({"d/a": "base", "../outside/a": "base"})
    desk.write("d/a")
    shutil.move(desk.root / odd, tmp_path / "away")
    make(desk.root / odd, tmp_path / "outside")
    assert desk.changes()["d/a"].blocked == block
    assert download(desk, "d/a", "current") == b""
    with refused("conflict" if block == "conflict" else "not_promotable"):
        desk.promote()
    assert (tmp_path / "outside/a").read_text() == "base"
    desk.call("file.revert", path="d/a")
    assert desk.workspace.change_count("run") == 0


def test_pages_diffs_and_downloads_share_one_review(desk, monkeypatch):
    monkeypatch.setattr("nessie.executor.workspace.showing.PERSON_PAGE_CHANGES", 2)
    monkeypatch.setattr("nessie.executor.workspace.showing.AGENT_PAGE_CHANGES", 2)
    for name in "abc":
        desk.write(name)
    builds, build = [], review.build
    monkeypatch.setattr(review, "build", lambda view: builds.append(1) or build(view))
    first = desk.review()
    second = desk.call("workspace.changes", cursor=first.next_cursor)
    assert (second.digest, second.next_cursor, second.changes[0].path) == (first.digest, None, "c")
    assert desk.call("workspace.review", cursor=first.next_cursor)["changes"][0]["path"] == "c"
    desk.call("workspace.diff", changes=[change.id for change in first.changes])
    desk.call("workspace.download", change=second.changes[0].id, side="draft")
    assert len(builds) == 1
    desk.write("d")
    with refused("review_stale"):
        desk.call("workspace.changes", cursor=first.next_cursor)


@pytest.mark.parametrize("who", ["agent", "owner"])
def test_nothing_that_changed_after_the_review_is_shown_promoted_or_discarded(desk, who):
    desk.own({"a": TEN})
    desk.edit("a", "line 1", "agent")
    desk.write("b")
    seen = desk.review()
    desk.edit("a", "agent", "AGENT") if who == "agent" else desk.own({"a": TEN + "owner\n"})
    before = desk.files()
    with refused("review_stale"):
        desk.call("workspace.download", change=seen.changes[0].id, side="draft")
    with refused("review_stale"):
        desk.call("workspace.diff", changes=[seen.changes[0].id])
    with refused("review_stale"):
        desk.promote(["b"], review=seen)
    with refused("review_stale"):
        desk.call("workspace.discard", digest=seen.digest)
    assert (desk.files(), desk.workspace.change_count("run")) == (before, 2)


def test_a_selection_that_differs_from_its_manifest_is_refused(desk):
    desk.write("a")
    desk.write("b")
    seen = desk.review()
    one, other = (change.id for change in seen.changes)
    for changes, signed in [([one, other], [one]), ([one, "unknown"], [one, "unknown"])]:
        with refused("review_stale"):
            arguments = {"changes": changes, "manifest_digest": manifest_digest(signed), "by_owner": True}
            desk.call("workspace.promote", digest=seen.digest, **arguments)
    assert desk.files() == {}


def test_content_that_changes_just_after_it_was_checked_is_not_shown_as_reviewed(desk, monkeypatch):
    desk.own({"a": "base"})
    desk.write("a")
    change, build = desk.changes()["a"].id, review.build
    desk.reopen()
    monkeypatch.setattr(review, "build", lambda view: (build(view), desk.own({"a": "BASE"}))[0])
    with refused("review_stale"):
        desk.call("workspace.diff", changes=[change])
