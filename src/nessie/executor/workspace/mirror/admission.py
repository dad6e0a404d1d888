"""A command's differences, put into the draft as it is now. Each enters or is refused on its own."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial

from nessie.executor.workspace import names
from nessie.executor.workspace.amendment import Amendment, Given
from nessie.executor.workspace.arranging import origin
from nessie.executor.workspace.content import ABSENT, FOLDER, Version, with_executable
from nessie.executor.workspace.mirror.holdings import UNKNOWN, Held
from nessie.executor.workspace.mirror.report import Difference
from nessie.executor.workspace.mirror.room import Room
from nessie.executor.workspace.mirror.shelf import Shelf
from nessie.executor.workspace.reads import OUTDATED
from nessie.executor.workspace.view import Node
from nessie.executor.workspace.walk import Walk
from nessie.protocol.errors import Code, NessieError


class Admission:
    def __init__(
        self,
        amendment: Amendment,
        differences: Mapping[str, Difference],
        refused: Mapping[str, str],
        shelf: Shelf,
        load_given: Callable[[str, Version], bytes | None],
    ) -> None:
        self._amendment, self._view = amendment, amendment.view
        self._differences = differences
        self._shelf = shelf
        self._load_given = load_given
        self._room = Room(self._view.draft, amendment.limits)
        self._removed: dict[str, Node] = {}
        self._made_folders: set[str] = set()
        self._unsettled_folders: set[str] = set()
        self.refused = dict(refused)
        """With the reason, or with none where that of a path above or below says it all."""
        self.entered: set[str] = set()
        self.marks: dict[str, bytes] = {}
        """For `Reads`: the owner's version behind each file that the guest wrote."""

    def admit(self, moves: Mapping[str, str]) -> None:
        for path, (before, after) in reversed(list(self._differences.items())):
            if before and not (after and after.kind == before.kind):
                self._try(path, partial(self._remove, path, before))
        for path, (before, after) in self._differences.items():
            if after:
                above = names.split(path)[0]
                if above in self.refused and self._differences[above].after:
                    self.refused[path] = ""
                self._try(path, partial(self._write, path, before, after, moves.get(path)))

    def _try(self, path: str, change: Callable[[], None]) -> None:
        if path not in self.refused:
            try:
                change()
            except NessieError as error:
                self.refused[path] = error.message
            except PermissionError:
                self.refused[path] = "The executor may not read this path."
        if path in self.refused:
            self._unsettled_folders.add(names.split(path)[0])

    def _remove(self, path: str, before: Held) -> None:
        if names.in_git(names.split(path)[0]):
            self.refused[path] = ""
            return
        names.check_draftable(path)
        if before.kind not in ("file", "folder"):
            raise NessieError(Code.PATH_SYMLINK, "A draft cannot remove or replace a symbolic link.")
        try:
            node = self._view.resolve(path)
        except NessieError as error:
            if error.code != Code.NOT_A_FOLDER:
                raise
            return
        if node.path != path or node.kind != before.kind:
            return
        if node.kind == "folder" and not self._is_emptied(node):
            reason = "The folder stays, as it holds something that the command was not given."
            self.refused[path] = "" if path in self._unsettled_folders else reason
            return
        if not self._differences[path].after:
            self._put(node, before, ABSENT)
        self._removed[path] = node

    def _is_emptied(self, folder: Node) -> bool:
        left = self._walk.folder(folder.path, bool(folder.info and folder.info.kind == "folder"))
        return not self._walk.met_hidden and all(path in self._removed for (path, _, _), _ in left)

    @cached_property
    def _walk(self) -> Walk:
        return Walk(self._view, Node("", "folder"), passing_over=False)

    def _place(self, path: str) -> Node:
        """The view does not show this command's changes yet, so it cannot find a path in a new folder."""
        if names.split(path)[0] not in self._made_folders:
            node = self._view.resolve(path)
            if node.path == path:
                return node
            if node.path not in self._removed:
                raise names.invalid(f"The owner's computer takes it for {names.show(node.path)}.")
        record = self._view.draft.get(path)
        return Node(path, None, record, self._view.disk.exact_info(path) if record else None)

    def _write(self, path: str, before: Held | None, after: Held, source: str | None) -> None:
        node, version = self._place(path), after.version
        if after.kind == "folder" and node.kind == "folder":
            return
        moved = self._removed.get(source or "")
        is_outdated = moved and any(self._amendment.outdated([moved]))
        if moved and source and (was := self._differences[source].before) and was.mode is not None:
            version = version._replace(mode=with_executable(was.mode, version.executable))
        self._put(node, before, FOLDER if after.kind == "folder" else version, moved and origin(moved))
        if is_outdated:
            self.marks[node.path] = OUTDATED
        if after.kind == "folder":
            self._made_folders.add(path)

    def _begins_from(self, node: Node, seen: Version) -> bool:
        """Whether the change is based on what the guest saw, rather than on what the draft would choose."""
        info = node.info
        if not node.record:
            return not (seen.kind == "folder" and node.kind in ("folder", None))
        # Where the owner has come to the draft's version too, a return to the old base is a change.
        if not info:
            return not seen.kind
        is_alike = (info.kind, info.size, info.links) == ("file", seen.size, 1)
        return is_alike and self._view.disk.version(node.path, info).same(seen)

    def _put(self, node: Node, before: Held | None, version: Version, moved_from: str | None = None) -> None:
        amendment, seen = self._amendment, before.version if before else ABSENT
        amendment.check_path(node, "folder" in (version.kind, node.kind))
        if seen.content == UNKNOWN or (node.record and not node.record.version.same(seen)):
            raise NessieError(Code.CONFLICT, "The draft's version changed while the command ran.")
        given = None
        if self._begins_from(node, seen):
            given = Given(seen, partial(self._load_given, node.path, seen))
        base = given.version if given else amendment.base(node)
        self._room.claim(node, base, version)
        if version.kind == "file":
            if not version.same(base):
                self._view.draft.pieces.add(self._shelf.pieces(node.path, version.size))
            self.marks[node.path] = base.content
        amendment.put(node, version, moved_from=moved_from, given=given)
        self.entered.add(node.path)
