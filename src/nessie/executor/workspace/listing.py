"""file.list"""

import heapq
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from nessie.executor.workspace import names, paging
from nessie.executor.workspace.patterns import Glob
from nessie.executor.workspace.view import View
from nessie.executor.workspace.walk import Found, Walk
from nessie.protocol import limits
from nessie.protocol.arguments import ListArguments
from nessie.protocol.errors import Code, NessieError
from nessie.protocol.results import Entry, EntryKind, ListResult

_LAST_SECOND = 253_402_300_799


class _Listed(NamedTuple):
    rank: int
    """The smallest comes first."""
    order: str
    path: str
    kind: EntryKind
    size: int
    modified_ns: int


def list_folder(view: View, arguments: ListArguments) -> ListResult:
    top = view.existing(arguments.path)
    if top.kind != "folder":
        raise NessieError(Code.NOT_A_FOLDER, f"{top.path} is not a folder. Read it, or list its folder.")
    rank, start = paging.place(arguments.cursor, int, str) if arguments.cursor else (None, "")
    glob = Glob(arguments.glob, top.path, with_contents=False) if arguments.glob else None
    depth = None if glob else arguments.depth
    by_path = arguments.sort == "path"
    walk = Walk(view, top, passing_over=depth != 1, depth=depth, glob=glob)
    found = walk.entries(start if by_path else "")
    listed: Iterable[_Listed] = _measure(view, found, arguments.sort)
    if not by_path:
        rest = (item for item in listed if rank is None or item[:2] >= (rank, names.order(start)))
        listed = heapq.nsmallest(arguments.limit + 1, rest)

    entries: list[Entry] = []
    room = paging.Room(limits.RESULT_BYTES, per_item=96)
    for item in listed:
        path = names.show(item.path)
        if len(entries) == arguments.limit or not room.takes(path):
            return {"entries": entries, "next_cursor": paging.cursor(item.rank, item.path)}
        seconds = min(max(item.modified_ns // 10**9, 0), _LAST_SECOND)
        modified = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
        entries.append({"path": path, "kind": item.kind, "size": item.size, "modified": modified})
    result: ListResult = {"entries": entries, "next_cursor": None}
    if not entries and not arguments.cursor and (hint := walk.hint()):
        result["hint"] = hint
    return result


def _measure(view: View, found: Iterable[Found], sort: str) -> Iterator[_Listed]:
    for path, kind, record in found:
        size = modified_ns = 0
        if record:
            size, modified_ns = record.version.size, int(record.modified * 10**9)
        else:
            with suppress(PermissionError):
                if info := view.disk.info(path):
                    size, modified_ns = info.size if kind == "file" else 0, info.modified_ns
        rank = -size if sort == "size" else -modified_ns if sort == "modified" else 0
        yield _Listed(rank, names.order(path), path, kind, size, modified_ns)
