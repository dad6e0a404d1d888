"""What is left of a draft's limits while a command's changes enter it one by one."""

from nessie.executor.workspace import names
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

    def claim(self, node: Node, size: int, *, is_change: bool, is_folder: bool) -> None:
        """Raises `too_large`, and then claims nothing."""
        path, record, above = node.path, node.record, names.split(node.path)[0]
        counts = is_change and not (is_folder and path in self._filled)
        changes = counts - (path in self._counted or bool(record and not record.implied))
        size -= record.version.size if record else 0
        if is_change:
            changes -= above in self._counted
        elif above not in self._counted and above not in self._filled:
            parent = self._draft.get(above)
            if parent and parent.implied:
                self._counted.add(above)
                changes += 1
        if changes > 0:
            check_growth(self._limits, changes=self._changes + changes)
        if size > 0:
            check_growth(self._limits, size=self._size + size, all_size=self._others + self._size + size)
        self._changes += changes
        self._size += size
        self._counted.discard(path)
        if is_change:
            self._counted.discard(above)
            self._filled.add(above)
            if is_folder and counts:
                self._counted.add(path)
