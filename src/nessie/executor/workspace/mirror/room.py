"""What is left of a draft's limits while a command's changes enter it one by one."""

from nessie.executor.workspace import names
from nessie.executor.workspace.content import Version
from nessie.executor.workspace.draft import Draft, check_growth
from nessie.executor.workspace.view import Node
from nessie.protocol.limits import Limits


class Room:
    """Never counts less than `Draft.apply` will, so that the commit is not refused as a whole."""

    def __init__(self, draft: Draft, limits: Limits) -> None:
        self._draft = draft
        self._limits = limits
        self._others = (draft.store.value("SELECT sum(size) FROM drafts") or 0) - draft.size
        self._changes, self._size = draft.changes, draft.size
        self._counted: set[str] = set()
        """Folders that count as a change until something in them does."""
        self._filled: set[str] = set()

    def claim(self, node: Node, base: Version, version: Version) -> None:
        """Raises `too_large`, and then claims nothing."""
        path, record, above = node.path, node.record, names.split(node.path)[0]
        is_change, is_folder = not version.same(base), "file" not in (base.kind, version.kind)
        counts = is_change and not (is_folder and path in self._filled)
        changes = counts - (path in self._counted or bool(record and not record.implied))
        size = (version.size if is_change else 0) - (record.version.size if record else 0)
        parent = self._draft.get(above)
        # A folder is implied by the changes in it, but a new one not by deletions.
        implies = is_change and bool(version.kind or not parent or parent.kind != "created")
        may_count = not implies and bool(parent and parent.implied)
        changes += may_count - (above in self._counted and (implies or may_count))
        if changes > 0:
            check_growth(self._limits, changes=self._changes + changes)
        if size > 0:
            check_growth(self._limits, size=self._size + size, all_size=self._others + self._size + size)
        self._changes += changes
        self._size += size
        self._counted -= {path, above} if implies else {path}
        if may_count:
            self._counted.add(above)
        if is_folder and counts:
            self._counted.add(path)
        if is_change:
            self._filled.add(above)
