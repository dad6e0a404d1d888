"""What a command put where nothing enters the draft, although it hardly meant it to stay there."""

import os
import stat
from collections.abc import Iterator, Sequence
from itertools import islice

from nessie.guest import trees
from nessie.guest.changes import LONGEST_PATH, Marks
from nessie.guest.dependencies import may_be_source
from nessie.guest.layers import Layers

# Of folders that the command did not change. It bounds what a large installation adds to each deletion.
_MOST_LISTED = 2000
_MOST_NAMED = 1000


def moved(
    layers: Layers, removed: Sequence[str], before: Marks, after: Marks, began_ns: int
) -> dict[str, str]:
    """Where each file went that was moved into a dependency folder or .git. A move keeps size and time."""
    if not removed:
        return {}
    places = [path for path, mark in after.items() if mark.kind == "dependency"]
    above = ["", *(path for path, mark in after.items() if mark.kind in ("folder", "opaque"))]
    places += (f"{path}/.git" for path in above if trees.is_folder(f"{layers.upper}{path}/.git"))
    if not places:
        return {}
    gone = {path: mark for path, mark in before.items() if mark.kind == "file" and path not in after}
    inodes = {mark.inode for mark in gone.values()}
    # A renamed file is the same inode; one from the snapshot, or from a folder of it, is a new copy.
    arrived = {
        (found.st_size, found.st_mtime_ns): path
        for path, entry, in_changed in _files(layers.upper, places, began_ns)
        if entry.inode() in inodes or (in_changed and entry.stat().st_ctime_ns >= began_ns)
        for found in [entry.stat()]
    }
    if not arrived:
        return {}
    sources = dict(_given(layers, removed))
    sources.update((path, (mark.size, mark.modified_ns)) for path, mark in gone.items())
    return {path: arrived[likeness] for path, likeness in sources.items() if likeness in arrived}


def written(layers: Layers, after: Marks, began_ns: int) -> list[str]:
    """The files written in folders that are dependency folders only by their name."""
    places = [
        path for path, mark in after.items() if mark.kind == "dependency" and _may_be_source(layers, path)
    ]
    files = _files(layers.upper, places, began_ns)
    return list(
        islice((path for path, entry, _ in files if entry.stat().st_ctime_ns >= began_ns), _MOST_NAMED)
    )


def _may_be_source(layers: Layers, path: str) -> bool:
    return may_be_source(
        path.rpartition("/")[2], lambda name: bool(trees.mode_of(f"{layers.upper}{path}/{name}"))
    )


def _given(layers: Layers, removed: Sequence[str]) -> Iterator[tuple[str, tuple[int, int]]]:
    folders = []
    for path in removed:
        mode = trees.mode_of(layers.lower + path)
        if stat.S_ISDIR(mode):
            folders.append(path)
        elif stat.S_ISREG(mode):
            found = os.lstat(layers.lower + path)
            yield path, (found.st_size, found.st_mtime_ns)
    for path, entry, _ in _files(layers.lower, folders, 0):
        yield path, (entry.stat().st_size, entry.stat().st_mtime_ns)


def _files(layer: str, tops: Sequence[str], since_ns: int) -> Iterator[tuple[str, os.DirEntry[str], bool]]:
    """Nearest first, each with whether its folder's entries changed."""
    folders, unchanged = list(tops), 0
    for folder in folders:
        is_changed = os.lstat(layer + folder).st_ctime_ns >= since_ns
        unchanged += not is_changed
        if is_changed or unchanged <= _MOST_LISTED:
            for entry in trees.entries(layer + folder):
                path = f"{folder}/{entry.name}"
                if entry.is_file(follow_symlinks=False):
                    yield path, entry, is_changed
                elif entry.is_dir(follow_symlinks=False) and len(os.fsencode(path)) <= LONGEST_PATH:
                    folders.append(path)
