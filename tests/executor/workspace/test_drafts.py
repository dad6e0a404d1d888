import os
import shutil
import signal
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from nessie.executor.workspace import Rules, Workspace
from nessie.executor.workspace.amendment import Amendment
from nessie.executor.workspace.matcher import Matcher
from nessie.protocol.limits import Limits
from nessie.protocol.model import MIB
from tests.executor.workspace.desk import Desk, refused, tree


def stored_bytes(desk):
    with closing(sqlite3.connect(desk.state / "drafts.sqlite3")) as database:
        return database.execute("SELECT total(length(data)) FROM piece_data").fetchone()[0]


def test_a_draft_belongs_to_its_run_and_survives_a_restart(desk):
    desk.own({"gone": "owner's"})
    desk.call("file.delete", path="gone")
    desk.write("new/a", "12345")
    desk.reopen()
    assert desk.paths(depth=2) == ["new", "new/a"]
    assert desk.paths(run="other") == ["gone"]
    assert desk.files() == {"gone": b"owner's"}
    (summary,) = desk.workspace.drafts()
    assert (summary.run, summary.changes, summary.size) == ("run", 2, 5)


def test_a_draft_holds_only_the_content_that_it_needs(desk):
    desk.own({"untouched": "x" * 1000, "a": "0"})
    for number in range(5):
        desk.edit("a", str(number), str(number + 1))
    assert stored_bytes(desk) == len("0") + len("5")
    desk.write("a", "0")
    assert (stored_bytes(desk), desk.workspace.drafts()) == (0, [])


def test_appends_and_moves_of_many_pieces_arrive_whole(desk):
    data = os.urandom(10 * MIB - 1)
    desk.own({"folder/a": data})
    desk.call("file.move", path="folder", to="moved")
    for _ in range(2):
        desk.write("moved/a", "xy", append=True, encoding="ascii")
    desk.promote()
    assert desk.files() == {"moved": None, "moved/a": data + b"xyxy"}
    desk.undo()
    assert desk.files() == {"folder": None, "folder/a": data}
    assert stored_bytes(desk) == 0
    desk.workspace.expire()
    assert (desk.state / "drafts.sqlite3").stat().st_size < MIB


@pytest.mark.parametrize("padding", [0, 2 * MIB])
def test_a_file_that_changed_since_it_was_read_is_not_overwritten_or_deleted(desk, padding):
    desk.own({"d/a": "first" + " " * padding})
    desk.read("d/a")
    desk.own({"d/a": "second" + " " * padding})
    desk.reopen()
    with refused("changed_since_read"):
        desk.write("d/a")
    with refused("changed_since_read"):
        desk.call("file.delete", path="d", recursive=True)
    desk.write("d/a", run="other")
    desk.call("file.read_many", paths=["d/a"])
    assert desk.write("d/a") == {"size": 4}


def test_an_edit_does_not_count_as_having_read_the_owners_change(desk):
    desk.own({"a": "one\n"})
    desk.read("a")
    desk.own({"a": "one\nowner\n"})
    desk.edit("a", "one", "two")
    with refused("changed_since_read"):
        desk.write("a", "three\n")
    assert desk.read("a") == "two\nowner\n"
    desk.write("a", "three\nowner\n")


def test_neither_a_touch_nor_the_runs_own_promotion_counts_as_a_change(desk):
    desk.own({"a": "one"})
    desk.read("a")
    os.utime(desk.root / "a", (1, 1))
    desk.write("a", "two")
    desk.promote()
    desk.write("a", "three")
    assert desk.read("a") == "three"


def test_drafted_files_stay_in_view_when_the_owner_removes_their_folder(desk):
    desk.own({"a/b": None})
    desk.write("a/b/c")
    shutil.rmtree(desk.root / "a")
    assert desk.read("a/b/c") == "new\n"
    assert desk.paths(depth=3) == ["a", "a/b", "a/b/c"]
    desk.promote()
    assert desk.files()["a/b/c"] == b"new\n"


@pytest.mark.parametrize(
    ("limit", "operation", "arguments"),
    [
        ({"write_bytes": 3}, "file.write", {"path": "b", "content": "\u4e2d."}),
        ({"write_bytes": 3}, "file.edit", {"path": "d/a", "old": "1", "new": "long"}),
        ({"draft_bytes": 9}, "file.write", {"path": "b", "content": "123456"}),
        ({"draft_bytes": 9}, "file.copy", {"path": "d", "to": "e"}),
        ({"draft_changes": 1}, "file.write", {"path": "b", "content": ""}),
        ({"draft_changes": 4}, "file.move", {"path": "d", "to": "e"}),
        ({"draft_changes": 1}, "file.delete", {"path": "d", "recursive": True}),
        ({"all_drafts_bytes": 9}, "file.write", {"path": "b", "content": "12"}),
    ],
)
def test_past_a_limit_the_error_names_it_and_nothing_changes(desk, limit, operation, arguments):
    desk.own({"d/a": "123", "d/b": "456"})
    desk.write("first")
    desk.write("first", run="other")
    desk.workspace.rules = Rules(limits=Limits(**limit))
    with refused("too_large", next(iter(limit))):
        desk.call(operation, command="refused", **arguments)
    assert list(desk.changes()) == ["first"]
    assert desk.workspace.outcome("refused") is None


def test_a_draft_over_a_lowered_limit_can_still_shrink(desk):
    desk.write("a", "12345")
    desk.workspace.rules = Rules(limits=Limits(draft_bytes=1, draft_changes=0))
    assert desk.write("a", "123") == {"size": 3}


def test_a_kill_during_writes_loses_no_acknowledged_one_and_outcome_tells_the_last(desk, tmp_path):
    desk.workspace.close()
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            own = Desk(tmp_path)
            for number in range(10**6):
                own.write("log", "x", append=True, command=f"c{number}")
                os.write(writer, b".")
        finally:
            os._exit(1)
    os.close(writer)
    with open(reader, "rb") as acknowledgements:
        acknowledged = len(acknowledgements.read(50))
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        acknowledged += len(acknowledgements.read())
    desk.reopen()
    applied = desk.call("file.read", path="log")["size"]
    assert applied in (acknowledged, acknowledged + 1)
    assert desk.workspace.outcome(f"c{applied - 1}") == {"size": applied}
    assert desk.workspace.outcome(f"c{applied}") is None


def test_a_change_is_committed_with_a_full_sync(desk):
    with desk.workspace._database.connection() as connection:
        assert connection.execute("PRAGMA synchronous").fetchone() == (2,)


@pytest.mark.parametrize("path", ["a", "untouched"])
def test_a_discard_by_another_process_during_an_edit_is_not_half_undone(desk, tmp_path, monkeypatch, path):
    desk.own({"a": "one two", "untouched": "one two"})
    desk.edit("a", "one", "1")
    commit = Amendment.commit

    def discard_first(*arguments):
        monkeypatch.undo()
        with closing((other := Desk(tmp_path)).workspace):
            other.call("workspace.discard")
        commit(*arguments)

    desk.write("b", "one two")
    monkeypatch.setattr(Amendment, "commit", discard_first)
    desk.edit(path, "two", "2")
    assert (desk.read(path), desk.workspace.change_count("run")) == ("one 2", 1)


def test_a_slow_search_holds_up_nothing_and_sees_one_state_of_the_draft(desk, monkeypatch):
    desk.write("a", "needle")
    desk.write("b", "needle too")
    searching, go_on, find = threading.Event(), threading.Event(), Matcher.find

    def slowly(*arguments):
        searching.set()
        assert go_on.wait(30)
        return find(*arguments)

    monkeypatch.setattr(Matcher, "find", slowly)
    with ThreadPoolExecutor() as pool:
        search = pool.submit(desk.found, "needle")
        assert searching.wait(30)
        desk.write("b", desk.read("a").upper())
        desk.call("workspace.discard")
        desk.workspace.expire()
        go_on.set()
        assert search.result() == [("a", 1), ("b", 1)]


def test_runs_work_and_promote_side_by_side(desk):
    def work(run):
        for number in range(8):
            desk.write(f"shared/{run}", f"{number}", append=True, run=run)
            desk.promote(run=run, command=f"{run}-{number}")
            desk.workspace.expire()

    desk.own({"shared": None})
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, "abcdef"))
    assert desk.files() == {"shared": None} | {f"shared/{run}": b"01234567" for run in "abcdef"}


def test_the_agent_is_told_once_what_a_person_did(desk):
    desk.write("a")
    desk.write("b")
    assert desk.workspace.take_notice("run") is None
    desk.promote(["a"])
    desk.undo()
    desk.call("workspace.discard", changes=[desk.changes()["b"].id])
    desk.reopen()
    assert desk.workspace.take_notice("other") is None
    assert desk.workspace.take_notice("run") == (
        "A person promoted 1 change to the folder: a. "
        "A person undid a promotion. These are as they were before it: a. "
        "A person discarded 1 change from your draft: b."
    )
    assert desk.workspace.take_notice("run") is None


def test_undo_records_expire_after_seven_days_and_drafts_never(desk, monkeypatch):
    desk.own({"a": "owner's"})
    desk.write("a")
    desk.promote()
    desk.workspace.expire()
    assert desk.workspace.holds_anything() and stored_bytes(desk) == 7
    later = time.time() + 7 * 24 * 3600 + 1
    monkeypatch.setattr(time, "time", lambda: later)
    with refused("not_found", "seven days"):
        desk.undo()
    assert not desk.workspace.holds_anything()
    desk.write("b")
    later += 10**8
    desk.workspace.expire()
    assert (stored_bytes(desk), desk.read("b")) == (4, "new\n")


@pytest.mark.parametrize("name", ["drafts.sqlite3", "reads.sqlite3"])
def test_state_of_a_newer_format_is_refused_and_left_alone(desk, name):
    desk.write("a")
    desk.workspace.close()
    with closing(sqlite3.connect(desk.state / name)) as database:
        database.execute("PRAGMA user_version = 2")
    before = tree(desk.state)
    with refused("wrong_state", "Update nessie-executor"):
        Workspace(desk.root, desk.state, Rules())
    assert tree(desk.state) == before


def test_the_state_is_private_and_no_descriptor_is_left_open(desk):
    def use():
        desk.own({"d/a": "a", "d/binary": b"\0"})
        desk.write("d/e/f", os.urandom(4).hex())
        desk.found("a")
        desk.promote(command=os.urandom(4).hex())
        return len(os.listdir("/dev/fd"))

    assert use() == use()
    assert not any(path.stat().st_mode & 0o077 for path in (desk.state, *desk.state.iterdir()))
