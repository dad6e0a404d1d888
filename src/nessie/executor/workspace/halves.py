"""The two halves of a move in a draft: which go back together, and which belong to a folder's move."""

from collections import defaultdict
from collections.abc import Mapping

from nessie.executor.workspace import names
from nessie.executor.workspace.draft import Draft, Record


def with_other_halves(draft: Draft, paths: set[str]) -> set[str]:
    """What to revert with `paths`. A half that the run has since given other content stays, with that work."""
    others: dict[str, list[Record]] = defaultdict(list)
    only_moved = set()
    for record in draft.moved():
        if source := draft.get(record.moved_from or ""):
            others[record.path].append(source)
            others[source.path].append(record)
            if record.version.same_content(source.base):
                only_moved.add(record.path)
    reverted, pending = set(paths), sorted(paths)
    while pending:
        for other in others.pop(pending.pop(), ()):
            holds_work = other.version.kind == "file" and other.path not in only_moved
            if not (other.path in reverted or other.implied or holds_work) and _can_go(
                draft, other, reverted
            ):
                reverted.add(other.path)
                pending.append(other.path)
    return reverted


def _can_go(draft: Draft, record: Record, reverted: set[str]) -> bool:
    """Nothing may be left inside a file, whether that is the draft's or the owner's."""
    above = (draft.get(parent) for parent in names.parents(record.path) if parent not in reverted)
    if any(parent and parent.version.kind == "file" for parent in above):
        return False
    return all(inner.path in reverted for inner in draft.under(record.path, present=True))


def folder_move(records: Mapping[str, Record], origin: str, path: str) -> str | None:
    """A name, which is no path, for the move of a whole folder that took `origin` to `path`."""
    for folder in names.parents(path):
        inside = path[len(folder) :]
        if origin.endswith(inside):
            source = origin.removesuffix(inside)
            old, new = records.get(source), records.get(folder)
            if (old and old.is_deleted_folder) or (new and new.moved_from == source):
                return f"{source}//{folder}"
    return None
