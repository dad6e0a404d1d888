"""What a command changed, from two looks at the overlay's upper layer. Nothing runs while the agent looks."""

import os
import stat
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from nessie.guest import trees
from nessie.guest.layers import OPAQUE, Layers
from nessie.guest.messages import Change, Kind

_COARSE_CLOCK = 5
LONGEST_PATH = 3700


class Mark(NamedTuple):
    kind: str
    """A `Kind`; or `gone`, `opaque` for a folder that hides the snapshot's, or `dependency`."""
    changed_ns: int = 0
    inode: int = 0
    size: int = 0
    modified_ns: int = 0


Marks = dict[str, Mark]
"""By path, with parents before children."""
_FOLDER, _OPAQUE, _GONE = Mark("folder"), Mark("opaque"), Mark("gone")


def survey(layers: Layers, before: Marks | None = None) -> Marks:
    """`before` is the survey from before the command, if one has run since."""
    was_source = None if before is None else partial(_was_source, layers, before)
    marks: Marks = {}
    folders = [""]
    for folder in folders:
        for entry in trees.entries(layers.upper + folder):
            if entry.name != ".git":
                path = f"{folder}/{entry.name}"
                mark = marks[path] = _mark(layers, path, entry, was_source)
                if mark in (_FOLDER, _OPAQUE):
                    folders.append(path)
    return marks


def _was_source(layers: Layers, before: Marks, path: str) -> bool:
    if path in before:
        return before[path] in (_FOLDER, _OPAQUE)
    above = path
    while above := above.rpartition("/")[0]:
        if before.get(above, _FOLDER) != _FOLDER:
            return False
    return trees.is_folder(layers.lower + path)


def _mark(
    layers: Layers, path: str, entry: os.DirEntry[str], was_source: Callable[[str], bool] | None
) -> Mark:
    if not entry.is_dir(follow_symlinks=False):
        found = entry.stat(follow_symlinks=False)
        if stat.S_ISCHR(found.st_mode):
            return _GONE
        kind = {stat.S_IFREG: "file", stat.S_IFLNK: "symlink"}.get(stat.S_IFMT(found.st_mode), "special")
        return Mark(kind, found.st_ctime_ns, found.st_ino, found.st_size, found.st_mtime_ns)
    if layers.classify(path, was_source):
        return Mark("dependency", entry.stat().st_ctime_ns)
    if len(os.fsencode(path)) > LONGEST_PATH:
        return Mark("special")
    return _OPAQUE if OPAQUE in os.listxattr(entry.path) else _FOLDER


def outwait(marks: Marks) -> int:
    """Let the clock of file times pass every mark, so that no later write can leave a mark as it is. Gives its time."""
    newest = max((mark.changed_ns for mark in marks.values()), default=0)
    while 0 <= newest - time.clock_gettime_ns(_COARSE_CLOCK) < 20_000_000:
        time.sleep(0.0005)
    return time.clock_gettime_ns(_COARSE_CLOCK)


def compare(
    before: Marks, after: Marks, snapshot_has_folder: Callable[[str], bool]
) -> Iterator[tuple[str, bool]]:
    """Each changed path, and whether something stands there now. A removal takes all below it along."""
    renewed: set[str] = set()
    for path, mark in after.items():
        parent_renewed = path.rpartition("/")[0] in renewed
        old = None if parent_renewed else before.get(path)
        if mark == old or mark.kind == "dependency" or (parent_renewed and mark == _GONE):
            continue
        if mark == _GONE:
            yield path, False
            continue
        if mark in (_FOLDER, _OPAQUE):
            replaces = mark == _OPAQUE or (old is not None and old.kind != "dependency")
        else:
            replaces = old in (_FOLDER, _OPAQUE) or (old is None and snapshot_has_folder(path))
        if replaces and not parent_renewed:
            yield path, False
        if replaces or parent_renewed:
            renewed.add(path)
        yield path, True
    for path, old in before.items():
        parent = path.rpartition("/")[0]
        parent_stays = not parent or (after.get(parent) in (_FOLDER, _OPAQUE) and parent not in renewed)
        if parent_stays and path not in after and old.kind not in ("gone", "dependency"):
            yield path, False


def describe(layers: Layers, path: str, mark: Mark | None) -> Change:
    change = Change(path=path[1:], kind=None, executable=False, modified_ns=0, size=0, target="")
    if mark:
        kinds: dict[str, Kind] = {"file": "file", "symlink": "symlink", "special": "special"}
        change["kind"] = kinds.get(mark.kind, "folder")
    if change["kind"] == "file":
        found = os.lstat(layers.upper + path)
        change["executable"] = bool(found.st_mode & stat.S_IXUSR)
        change["modified_ns"] = min(max(found.st_mtime_ns, 0), 2**63 - 1)
        change["size"] = found.st_size
    elif change["kind"] == "symlink":
        change["target"] = os.readlink(layers.upper + path)
    return change


def dependencies(marks: Marks) -> Marks:
    """Without caches such as `__pycache__`, which nearly every command touches."""
    return {
        path: mark for path, mark in marks.items() if mark.kind == "dependency" and "cache" not in path[-8:]
    }
