"""Whatever the guest, the agent, the person and the owner do, a guest that has caught up has the run's view."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from nessie.executor.workspace import Rules
from nessie.protocol.errors import NessieError
from nessie.protocol.limits import Limits
from tests.executor.workspace.desk import Desk, tree
from tests.executor.workspace.guest import Guest, remove, survey

PATHS = st.lists(st.sampled_from(["a", "b", "a-"]), min_size=1, max_size=3).map("/".join)
TEXTS = st.sampled_from(["", "one\n", "two\n", "one\ntwo\n"])
ACTS = st.lists(
    st.tuples(st.sampled_from(["write", "write", "mkdir", "remove", "move", "chmod"]), PATHS, PATHS, TEXTS),
    min_size=1,
    max_size=4,
)


def act(root, acts):
    for what, path, other, text in acts:
        target = root / path
        with suppress(OSError):
            if what in ("write", "mkdir"):
                target.parent.mkdir(parents=True, exist_ok=True)
                if what == "mkdir" or target.is_dir():
                    remove(target)
                target.mkdir() if what == "mkdir" else target.write_text(text)
            elif what == "remove":
                remove(target)
            elif what == "move":
                os.rename(target, root / other)
            elif target.is_file():
                target.chmod(target.stat().st_mode ^ 0o111)


class MirrorAgainstView(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.base = Path(tempfile.mkdtemp())
        self.desk = Desk(self.base)
        self.guest = None
        self.promotions = 0
        self.is_limited = False

    def teardown(self):
        if self.guest:
            self.guest.mirror.close()
        self.desk.workspace.close()
        shutil.rmtree(self.base)

    @initialize(acts=st.lists(ACTS, max_size=3), limit=st.sampled_from([None, None, 3]))
    def fill(self, acts, limit):
        for some in acts:
            act(self.desk.root, some)
        if limit:
            self.is_limited = True
            self.desk.workspace.rules = Rules(limits=Limits(draft_changes=limit, draft_bytes=12))
        self.guest = Guest(self.desk)

    def view(self):
        entries = self.desk.call("file.list", depth=50, limit=10_000)["entries"]
        return {
            e["path"]: self.desk.read(e["path"]).encode() if e["kind"] == "file" else None for e in entries
        }

    @rule(acts=ACTS, afresh=st.booleans())
    def command(self, acts, afresh):
        owners = self.desk.files()
        # A guest that undoes a change which the owner has overtaken gets the owner's version.
        overtaken = any(change.blocked or change.merged for change in self.desk.changes().values())
        with self.guest.command(afresh=afresh) as root:
            act(root, acts)
        assert self.desk.files() == owners
        if not overtaken and not (self.is_limited and self.guest.taken.left_out):
            made = survey(root)
            assert self.guest.taken.left_out == []
            assert self.view() == tree(root)
            self.guest.catch_up()
            assert survey(root) == made

    @rule(acts=ACTS, owners=ACTS)
    def command_while_the_owner_works(self, acts, owners):
        with self.guest.command() as root:
            before = self.desk.files()
            act(root, acts)
            act(self.desk.root, owners)
        saved = {path: text for path, text in self.desk.files().items() if text != before.get(path)}
        for path, change in self.desk.changes().items():
            if saved.get(path) is not None and not change.blocked and not change.merged:
                assert path in self.drafted or self.view().get(path) == saved[path]

    @rule(acts=ACTS, promote=st.booleans())
    def command_while_the_person_decides(self, acts, promote):
        with self.guest.command() as root:
            act(root, acts)
            self.decide(promote)

    @rule(acts=ACTS)
    def owner_works(self, acts):
        act(self.desk.root, acts)

    @rule(
        operation=st.sampled_from(["write", "move", "copy", "delete", "revert"]),
        path=PATHS,
        to=PATHS,
        text=TEXTS,
    )
    def agent_works(self, operation, path, to, text):
        more = {"write": {"content": text}, "delete": {"recursive": True}, "revert": {}}.get(
            operation, {"to": to}
        )
        with suppress(NessieError):
            self.desk.call(f"file.{operation}", path=path, **more)

    @rule(promote=st.booleans())
    def decide(self, promote):
        changes = self.desk.changes()
        blocked = {change.group for change in changes.values() if change.blocked} - {None}
        free = [
            path for path, change in changes.items() if not change.blocked and change.group not in blocked
        ]
        if not promote:
            self.desk.call("workspace.discard")
        elif free:
            self.promotions += 1
            self.desk.promote(free, command=f"promotion{self.promotions}")

    @precondition(lambda self: self.promotions)
    @rule()
    def undo(self):
        with suppress(NessieError):
            self.desk.undo(f"promotion{self.promotions}")

    @rule(restart=st.booleans())
    def new_session(self, restart):
        self.guest.mirror.close()
        if restart:
            self.desk.reopen()
        self.guest = Guest(self.desk)

    @invariant()
    def the_guest_has_the_view(self):
        assert self.guest.files() == self.view()
        assert self.guest.catch_up() == []
        self.drafted = set(self.desk.changes())
        for path, (kind, _, executable) in survey(self.guest.root).items():
            if kind == "file" and path not in self.drafted and (self.desk.root / path).is_file():
                assert executable == bool((self.desk.root / path).stat().st_mode & 0o100)


TestMirrorAgainstView = MirrorAgainstView.TestCase
TestMirrorAgainstView.settings = settings(
    derandomize=True,
    max_examples=40,
    stateful_step_count=25,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
