"""One operation's changes to a draft. They pass the same checks, and are stored together or not at all."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from nessie.executor.workspace import names
from nessie.executor.workspace.content import ABSENT, FOLDER, InMemory, Version, name_of, pieces
from nessie.executor.workspace.draft import Record, check_growth
from nessie.executor.workspace.lines import TEXT_BYTES
from nessie.executor.workspace.reads import OUTDATED, Reads, stamp
from nessie.executor.workspace.view import Node, View
from nessie.protocol.errors import Code, NessieError
from nessie.protocol.limits import Limits


class Given(NamedTuple):
    """The version that a guest was given, which the owner may since have changed."""

    version: Version
    load: Callable[[], bytes | None]
    """Its content, if a copy is left."""


class Amendment:
    def __init__(self, view: View, reads: Reads, limits: Limits) -> None:
        self.view = view
        self.limits = limits
        self._reads = reads
        self._records: dict[str, Record | None] = {}
        self._bases: dict[str, Version] = {}
        self._marks: dict[str, bytes] = {}

    def check_path(self, node: Node, folder: bool) -> None:
        for parent in node.missing_parents:
            self.check_path(parent._replace(missing_parents=()), True)
        names.check_draftable(node.path)
        self.view.hidden.check(node.path, folder)

    def check_room(self, size: int) -> None:
        """Refuse, before any content is read, to add `size` bytes to a draft that cannot take them."""
        if size > 0:
            total = self.view.draft.size + size
            check_growth(self.limits, size=total, all_size=total)

    def check_count(self, changes: int) -> None:
        if changes > 0:
            check_growth(self.limits, changes=self.view.draft.changes + changes)

    def base(self, node: Node) -> Version:
        """The owner's version that a change to `node` begins from."""
        info, record = node.info, node.record
        if info and info.kind == "folder" and (not record or (record.is_folder and not record.base.kind)):
            return Version("folder", mode=info.mode)
        if record:
            return record.base
        if not info or info.kind != node.kind:
            return ABSENT
        if node.path not in self._bases:
            with self.view.open_on_disk(node.path) as file:
                self._bases[node.path] = Version("file", name_of(pieces(file)), file.size, file.info.mode)
        return self._bases[node.path]

    def load(self, node: Node) -> bytes:
        """The whole of a file. What is read from the disk is the base, even if the owner saves meanwhile."""
        if node.record:
            return self.view.draft.pieces.read(node.record.version)
        with self.view.open_on_disk(node.path) as file:
            data = file.read(0, file.size)
            content = self.keep(data)
            self._bases[node.path] = Version("file", content, len(data), file.info.mode)
        return data

    def take(self, node: Node) -> Version:
        """What `node` holds, with its content in the draft."""
        if node.record:
            return node.record.version
        if node.kind == "folder":
            return self.base(node) if node.info and node.info.kind == "folder" else FOLDER
        with self.view.open_on_disk(node.path) as file:
            content = self.view.draft.pieces.add(pieces(file))
            self._bases[node.path] = Version("file", content, file.size, file.info.mode)
        return self._bases[node.path]

    def keep(self, data: bytes) -> bytes:
        return self.view.draft.pieces.add(pieces(InMemory(data)))

    def outdated(self, nodes: Iterable[Node]) -> Iterator[str]:
        """The files that the owner changed after the run read them, under this name or an earlier one."""
        files = {node.path: node for node in nodes if node.kind == "file"}
        for path, mark in self._reads.marks(self.view.draft.run, files).items():
            base, info, record = self.base(files[path]), files[path].info, files[path].record
            is_known = base.kind != "file" or mark == base.content or (info and mark == stamp(info))
            if not is_known or (mark == OUTDATED and record and record.moved_from):
                yield path

    def check_unchanged(self, nodes: Iterable[Node]) -> None:
        if path := next(self.outdated(nodes), None):
            raise NessieError(
                Code.CHANGED_SINCE_READ,
                f"{path} changed on disk after you read it. Read it again, then redo your change.",
            )

    def carry_marks(self, sources: Sequence[Node], targets: Sequence[Node]) -> None:
        """The run knows a moved file as well, or as badly, as it did before the move."""
        outdated = set(self.outdated(sources))
        marked = self._reads.marks(self.view.draft.run, (target.path for target in targets))
        for source, target in zip(sources, targets, strict=True):
            if source.path in outdated:
                self._marks[target.path] = OUTDATED
            elif target.path in marked:
                self._marks[target.path] = self.base(target).content

    def put(
        self, node: Node, version: Version, *, moved_from: str | None = None, given: Given | None = None
    ) -> None:
        """Give `node` this version, whose content the draft must have been given. `given` is its base."""
        self.check_path(node, "folder" in (version.kind, node.kind))
        for parent in node.missing_parents:
            self.put(parent._replace(missing_parents=()), FOLDER)
        base = given.version if given else self.base(node)
        if version.same(base):
            self._records[node.path] = None
            return
        old = node.record
        kept = bool(old and old.base_kept and old.base == base)
        if not kept and base.kind == version.kind == "file" and base.size <= TEXT_BYTES:
            copy = given.load() if given else None
            kept = self._keep_base(node, base) if copy is None else self.keep(copy) == base.content
        if version.kind and old and not moved_from:
            moved_from = old.moved_from
        origin = None if moved_from == node.path else moved_from
        self._records[node.path] = Record(node.path, base, version, time.time(), origin, kept)

    def _keep_base(self, node: Node, base: Version) -> bool:
        if self.view.draft.pieces.has(base.content):
            return True
        if not node.info or (node.info.kind, node.info.size) != ("file", base.size):
            return False
        with self.view.open_on_disk(node.path) as file:
            return self.keep(file.read(0, base.size)) == base.content

    def drop(self, paths: set[str]) -> None:
        self._records.update(self.view.draft.dropping(paths))

    def commit(self, command: str, result: Mapping[str, Any], branch: Callable[[], str | None]) -> None:
        draft = self.view.draft
        with draft.store.transaction():
            draft.apply(self._records, self.limits, branch)
            draft.store.record_outcome(f"run {draft.run}", command, result)
        if self._marks:
            self._reads.note(draft.run, self._marks)
