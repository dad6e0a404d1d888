"""Any sequence of draft operations behaves as the same operations on a plain copy of the folder."""

import os
import shutil
import tempfile
from pathlib import Path

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from nessie.protocol.errors import NessieError
from tests.executor.workspace.desk import Desk, tree

PATHS = st.lists(st.sampled_from(["a", "b", "a-"]), min_size=1, max_size=3).map("/".join)
TEXTS = st.sampled_from(["", "one\n", "two\n", "one\ntwo\n"])


def parents(path):
    return [str(parent) for parent in Path(path).parents][:-1]


def within(path, top):
    return path == top or path.startswith(top + "/")


class DraftAgainstCopy(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.base = Path(tempfile.mkdtemp())
        self.desk = Desk(self.base)
        self.copy = self.base / "copy"
        self.promotions = 0
        self.has_moved = False

    def teardown(self):
        self.desk.workspace.close()
        shutil.rmtree(self.base)

    @initialize(files=st.dictionaries(PATHS, st.none() | TEXTS, max_size=8))
    def fill(self, files):
        for path, content in files.items():
            if not any(within(other, path) for other in files if other != path):
                self.desk.own({path: content})
        shutil.copytree(self.desk.root, self.copy)
        self.owners = self.desk.files()

    def pick(self, data):
        known = sorted({*tree(self.copy), *self.owners})
        return data.draw(st.sampled_from(known) | PATHS if known else PATHS)

    def both(self, allowed, on_copy, operation, **arguments):
        try:
            self.desk.call(operation, **arguments)
        except NessieError as error:
            assert not allowed, error.message
        else:
            assert allowed
            on_copy()

    def can_hold(self, path):
        return not any((self.copy / parent).is_file() for parent in parents(path))

    def placed(self, path):
        (self.copy / path).parent.mkdir(parents=True, exist_ok=True)
        return self.copy / path

    def remove(self, path):
        if (self.copy / path).exists():
            (shutil.rmtree if (self.copy / path).is_dir() else os.unlink)(self.copy / path)

    @rule(data=st.data(), content=TEXTS, append=st.booleans())
    def write(self, data, content, append):
        def on_copy():
            with self.placed(path).open("a" if append else "w") as file:
                file.write(content)

        path = self.pick(data)
        allowed = self.can_hold(path) and not (self.copy / path).is_dir()
        self.both(allowed, on_copy, "file.write", path=path, content=content, append=append)

    @rule(data=st.data())
    def edit(self, data):
        file = self.copy / (path := self.pick(data))
        allowed = file.is_file() and file.read_text().count("one") == 1

        def on_copy():
            file.write_text(file.read_text().replace("one", "two"))

        self.both(allowed, on_copy, "file.edit", path=path, old="one", new="two")

    @rule(data=st.data(), moving=st.booleans())
    def transfer(self, data, moving):
        source, to = self.copy / (path := self.pick(data)), self.pick(data)
        free = self.can_hold(to) and not (self.copy / to).exists() and not within(to, path)
        act = shutil.move if moving else shutil.copytree if source.is_dir() else shutil.copy
        self.has_moved |= moving
        operation = "file.move" if moving else "file.copy"
        self.both(source.exists() and free, lambda: act(source, self.placed(to)), operation, path=path, to=to)

    @rule(data=st.data(), recursive=st.booleans())
    def delete(self, data, recursive):
        target = self.copy / (path := self.pick(data))
        allowed = target.is_file() or (target.is_dir() and (recursive or not any(target.iterdir())))
        self.both(allowed, lambda: self.remove(path), "file.delete", path=path, recursive=recursive)

    def restore(self, path):
        """Make the copy hold the owner's version of `path`, without new folders that this empties."""
        self.remove(path)
        if path in self.owners:
            source = self.desk.root / path
            (shutil.copytree if source.is_dir() else shutil.copy)(source, self.placed(path))
        for parent in parents(path):
            folder = self.copy / parent
            if parent not in self.owners and folder.is_dir() and not any(folder.iterdir()):
                folder.rmdir()

    @rule(data=st.data())
    def revert(self, data):
        path = self.pick(data)
        allowed = self.can_hold(path) and (path in self.owners or (self.copy / path).exists())
        before = self.desk.changes()
        self.both(allowed, lambda: self.restore(path), "file.revert", path=path)
        left = self.desk.changes()
        for other in sorted(before.keys() - left.keys(), reverse=True):
            if not within(other, path) and not within(path, other):
                assert self.has_moved
                if self.can_hold(other):
                    self.restore(other)
            elif before[other].moved_from or before[other].group:
                self.restore(other)

    @rule()
    def reopen(self):
        self.desk.reopen()

    def selection(self, data):
        changes = self.desk.changes()
        chosen = data.draw(st.sets(st.sampled_from(sorted(changes)), min_size=1) | st.just(set(changes)))
        groups = {changes[path].group for path in chosen} - {None}
        return {path: change for path, change in changes.items() if path in chosen or change.group in groups}

    @precondition(lambda self: self.desk.workspace.change_count("run"))
    @rule(data=st.data(), undo=st.booleans())
    def promote(self, data, undo):
        listed, chosen = set(self.desk.changes()), self.selection(data)
        before, wanted = tree(self.desk.root, modes=True), tree(self.copy)
        self.promotions += 1
        self.desk.promote(chosen, command=f"promotion{self.promotions}")
        after = self.desk.files()
        for path in {*after, *self.owners, *wanted}:
            if path in chosen or set(chosen) == listed:
                assert after.get(path, "absent") == wanted.get(path, "absent")
            elif path in listed:
                assert after.get(path, "absent") == self.owners.get(path, "absent")
        assert set(self.desk.changes()) == listed - set(chosen)
        self.owners = after
        if undo:
            self.desk.call("file.revert", path=".")
            self.desk.undo(f"promotion{self.promotions}")
            assert tree(self.desk.root, modes=True) == before
            shutil.rmtree(self.copy)
            shutil.copytree(self.desk.root, self.copy)
            self.owners = self.desk.files()
            for path, content in self.owners.items():
                if content is not None:
                    self.desk.read(path)

    @precondition(lambda self: self.desk.workspace.change_count("run"))
    @rule(data=st.data())
    def discard(self, data):
        chosen = self.selection(data)
        ids = [change.id for change in chosen.values()]
        self.desk.call("workspace.discard", digest=self.desk.review().digest, changes=ids)
        for path in sorted(chosen, reverse=True):
            if self.can_hold(path):
                self.restore(path)

    @invariant()
    def the_view_equals_the_copy(self):
        entries = self.desk.call("file.list", depth=50, limit=10_000)["entries"]
        view = {
            e["path"]: self.desk.read(e["path"]).encode() if e["kind"] == "file" else None for e in entries
        }
        assert view == tree(self.copy)
        holding = {path for path, content in view.items() if content and b"one" in content}
        assert {path for path, _ in self.desk.found("one", limit=10_000)} == holding

    @invariant()
    def the_folder_changes_only_by_promotion(self):
        assert self.desk.files() == self.owners

    @invariant()
    def the_review_lists_exactly_what_differs(self):
        changes, copy = self.desk.changes(), tree(self.copy)
        differing = {
            p for p in {*copy, *self.owners} if copy.get(p, "absent") != self.owners.get(p, "absent")
        }
        assert set(changes) <= differing
        assert differing <= {part for path in changes for part in (path, *parents(path))}
        assert not any(change.blocked for change in changes.values())
        assert self.desk.workspace.change_count("run") == len(changes)


TestDraftAgainstCopy = DraftAgainstCopy.TestCase
TestDraftAgainstCopy.settings = settings(
    derandomize=True,
    max_examples=40,
    stateful_step_count=30,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
