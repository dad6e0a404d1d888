"""The layers of /workspace, and what stays of them from one guest to the next.

The disk holds, under `v1`:
    upper/   all that was written under /workspace. Only its dependency folders are kept at the next start.
    parked/  dependency folders whose parent is not in this guest's workspace, each with a note of its path.
    home/    the home folder.
    work/    the overlays' own.
"""

import os
from collections.abc import Sequence
from contextlib import suppress

from nessie.guest import trees
from nessie.guest.dependencies import is_dependency_folder
from nessie.guest.messages import DISK, SNAPSHOT, USER, WORKSPACE

STORE = f"{DISK}/v1"
OPAQUE = "user.overlay.opaque"
_DEEPEST = 2048


class Layers:
    """Reached through descriptors, as the layers themselves lie outside the work's root."""

    def __init__(self, names: Sequence[str]) -> None:
        os.makedirs(STORE, exist_ok=True)
        self.descriptors = [os.open(path, os.O_RDONLY | os.O_DIRECTORY) for path in (SNAPSHOT, STORE)]
        self.lower, self.store = (f"/proc/self/fd/{fd}" for fd in self.descriptors)
        self.upper, self.home, self._parked = (f"{self.store}/{name}" for name in ("upper", "home", "parked"))
        self._names = frozenset(names)

    def is_dependency(self, path: str, view: str = WORKSPACE) -> bool:
        """For a folder at `path`, which begins with a slash, as all paths within a layer do."""
        parent, _, name = path.rpartition("/")
        return name in self._names and is_dependency_folder(
            name, self._names, lambda sibling: bool(trees.mode_of(f"{view}{parent}/{sibling}"))
        )

    def empty(self) -> None:
        for entry in trees.entries(self.store):
            trees.remove(entry.path)

    def prepare(self) -> None:
        """Clear what the last guest left, in whatever state it was stopped. Comes before mounting."""
        trees.remove(f"{self.store}/work")
        for name in ("upper", "home", "parked", "work", "work/upper", "work/home"):
            os.makedirs(f"{self.store}/{name}", exist_ok=True)
            os.chown(f"{self.store}/{name}", USER, USER)
            os.chmod(f"{self.store}/{name}", 0o755)
        folders = [("", True)]
        for folder, in_snapshot in folders:
            for entry in trees.entries(self.upper + folder):
                path = f"{folder}/{entry.name}"
                if (
                    not entry.is_dir(follow_symlinks=False)
                    or entry.name == ".git"
                    or len(os.fsencode(path)) > _DEEPEST
                ):
                    trees.remove(entry.path)
                elif (
                    in_snapshot
                    and self.is_dependency(path, self.lower)
                    and not trees.mode_of(self.lower + path)
                ):
                    continue
                elif entry.name in self._names and not trees.mode_of(self.lower + path):
                    self._park(path)
                else:
                    folders.append((path, in_snapshot and trees.is_folder(self.lower + path)))
        for folder, _ in reversed(folders[1:]):
            try:
                os.rmdir(self.upper + folder)
            except OSError:
                # It leads to a dependency folder, and must again show the snapshot's folder as that is.
                os.chmod(self.upper + folder, trees.mode_of(self.lower + folder) & 0o777)
                with suppress(OSError):
                    os.removexattr(self.upper + folder, OPAQUE)

    def _park(self, path: str) -> None:
        place = f"{self._parked}/{os.urandom(8).hex()}"
        os.symlink(path, f"{place}.path")
        os.rename(self.upper + path, place)

    def unpark(self) -> None:
        """Put back each folder that has a parent now. Comes before the first command.

        The overlay has not yet looked these names up, so it finds them although they arrive behind its back.
        """
        for note in trees.entries(self._parked):
            place = note.path.removesuffix(".path")
            if place == note.path:
                continue
            path = os.readlink(note.path)
            parent = WORKSPACE + path.rpartition("/")[0]
            if (
                os.path.realpath(parent) != parent
                or not trees.is_folder(parent)
                or not self.is_dependency(path)
            ):
                continue
            if trees.is_folder(place) and not (
                trees.mode_of(self.upper + path) or trees.mode_of(self.lower + path)
            ):
                os.utime(parent)  # which makes the overlay create it in the upper layer
                os.rename(place, self.upper + path)
            trees.remove(place)
            os.unlink(note.path)
