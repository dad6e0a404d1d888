"""A run's view: the owner's folder with the run's draft laid over it, and without what is hidden."""

from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from nessie.executor.workspace import names
from nessie.executor.workspace.content import Pieced
from nessie.executor.workspace.disk import Disk
from nessie.executor.workspace.draft import Draft, Record
from nessie.executor.workspace.host import File, Info
from nessie.executor.workspace.rules import Hidden, hidden_error
from nessie.protocol.errors import Code, NessieError
from nessie.protocol.results import EntryKind


class Node(NamedTuple):
    """One path of the view, under its true spelling."""

    path: str
    kind: EntryKind | None
    record: Record | None = None
    info: Info | None = None
    """What the disk has at this very path, whatever the draft says."""
    missing_parents: tuple["Node", ...] = ()
    """The folders above that a change here must make, or must keep from being deleted."""

    @property
    def size(self) -> int:
        if self.kind != "file":
            return 0
        return self.record.version.size if self.record else self.info.size if self.info else 0


class View:
    def __init__(self, disk: Disk, draft: Draft, hidden: Hidden) -> None:
        self.disk = disk
        self.draft = draft
        self.hidden = hidden
        self._folders: dict[tuple[str, str], Node] = {}
        self._met_standing: set[str] = set()

    def resolve(self, given: str) -> Node:
        """What an agent's path names, which may be nothing yet."""
        parts = names.parse(given)
        asked = "/".join(parts)
        is_unjudged = self.hidden.check_unseen(asked)
        node = Node("", "folder")
        for name in parts:
            if node.kind not in ("folder", None):
                raise not_a_folder(node.path)
            node = self._folders.get((node.path, name)) or self._child(node, name)
        if is_unjudged or node.path != asked or node.kind != "file":
            self.hidden.check(node.path, node.kind != "file")
        return node

    def _child(self, parent: Node, name: str) -> Node:
        on_disk = parent.kind and (not parent.path or (parent.info and parent.info.kind == "folder"))
        found = self.disk.look_up(parent.path, name) if on_disk else None
        records = self.draft.alike(names.join(parent.path, name))
        spelling = self._spelling(parent.path, name, found[0] if found else None, records)
        path = names.join(parent.path, spelling)
        record = records.get(path)
        info = found[1] if found and found[0] == spelling else None
        kind = record.version.kind if record else info.kind if info else None
        # The owner may have taken away a folder in which the draft still has files.
        if not record and kind != "folder" and any(self.draft.under(path, present=True)):
            kind = "folder"
        if record and record.is_deleted_folder and path in self.standing:
            kind, record = "folder", None
            self._met_standing.add(path)
        if kind == "symlink":
            raise symlink_error(path)
        if not kind and not record and "\\" in name:
            raise names.invalid("The path holds a backslash. Separate folders with /, on every system.")
        is_settled = parent.kind and parent.path not in self._met_standing
        node = Node(path, kind, record, info, () if is_settled else (*parent.missing_parents, parent))
        if kind == "folder":
            self._folders[parent.path, name] = node
        return node

    @cached_property
    def standing(self) -> set[str]:
        """The folders that the draft deletes, but that stay for something that the owner put there."""
        return self.standing_among(*self.draft.deletions())

    def standing_among(self, deleted: set[str], folders: list[str]) -> set[str]:
        standing: set[str] = set()
        for path in folders:
            with suppress(PermissionError):
                folder = self.disk.folder(path) if self.disk.exact_info(path) else None
                for name, kind in folder.entries().items() if folder else ():
                    inner = f"{path}/{name}"
                    if inner in standing or not (
                        inner in deleted or self.hidden.hides(inner, kind == "folder")
                    ):
                        standing.add(path)
                        break
        return standing

    def _spelling(self, above: str, name: str, on_disk: str | None, records: dict[str, Record]) -> str:
        if not records:
            return on_disk or name
        siblings = {names.split(path)[1]: r for path, r in records.items() if names.split(path)[0] == above}
        present = {sibling for sibling, record in siblings.items() if record.version.kind}
        if on_disk and on_disk not in siblings:
            present.add(on_disk)
        if not present or name in present:
            return name
        if on_disk in present:
            return on_disk or name
        return names.meant(name, present, case_blind=self.disk.is_case_blind(above)) or name

    def existing(self, given: str) -> Node:
        node = self.resolve(given)
        if not node.kind:
            raise not_found(node)
        return node

    def file(self, given: str) -> Node:
        return require_file(self.existing(given))

    def open(self, path: str, record: Record | None) -> File | Pieced:
        return self.draft.pieces.open(record.version) if record else self.open_on_disk(path)

    def open_on_disk(self, path: str) -> File:
        file = self.disk.file(path)
        if file.has_other_names:
            try:
                if self.is_link_to_hidden(file.info):
                    raise hidden_error(path)
            except BaseException:
                file.close()
                raise
        return file

    def is_link_to_hidden(self, info: Info) -> bool:
        return info.links > 1 and (info.device, info.inode) in self._hidden_inodes

    @cached_property
    def _hidden_inodes(self) -> set[tuple[int, int]]:
        """A hard link is a second name for a file, and only a walk of the whole folder finds the first."""
        inodes = set()
        pending = [("", False)]
        while pending:
            above, in_hidden = pending.pop()
            with suppress(PermissionError, FileNotFoundError):
                for name, kind in self.disk.require(above).entries().items():
                    path = names.join(above, name)
                    judge = self.hidden.hides if in_hidden else self.hidden.hides_entry
                    hidden = judge(path, kind == "folder")
                    if kind == "folder":
                        pending.append((path, hidden))
                    elif hidden and (info := self.disk.info(path)):
                        inodes.add((info.device, info.inode))
        return inodes


def require_file(node: Node) -> Node:
    if node.kind == "folder":
        raise NessieError(Code.NOT_A_FILE, f"{names.show(node.path)} is a folder. Name a file in it.")
    if node.kind == "special":
        raise special_error(node.path)
    return node


def not_found(node: Node) -> NessieError:
    if node.record:
        return NessieError(Code.NOT_FOUND, f"You deleted or moved {node.path}. file_revert brings it back.")
    return NessieError(
        Code.NOT_FOUND, f"{node.path} does not exist. file_list with a glob finds files by name."
    )


def not_a_folder(path: str) -> NessieError:
    return NessieError(Code.NOT_A_FOLDER, f"{path} is not a folder, so nothing can be inside it.")


def symlink_error(path: str) -> NessieError:
    return NessieError(
        Code.PATH_SYMLINK,
        f"{names.show(path)} is a symbolic link, and links are never followed, copied or changed. "
        "Use the real path if it is in the workspace.",
    )


def special_error(path: str) -> NessieError:
    return NessieError(
        Code.NOT_A_FILE, f"{names.show(path)} is a pipe, socket or device, which cannot be read or changed."
    )
