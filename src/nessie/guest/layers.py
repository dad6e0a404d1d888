"""The layers of /workspace, and what stays of them from one guest to the next.

The disk holds, under `v1`:
    upper/   all that was written under /workspace. Only its dependency folders are kept at the next start.
    parked/  dependency folders whose parent is not in this guest's workspace, each with a note of its path.
    home/    the home folder.
    work/    the overlays' own.
"""

import os
import stat
from collections.abc import Callable, Sequence
from contextlib import suppress

from nessie.guest import trees
from nessie.guest.dependencies import depends_on_sibling, is_dependency_folder
from nessie.guest.messages import DISK, SNAPSHOT, USER, WORKSPACE

STORE = f"{DISK}/v1"
OPAQUE = "user.overlay.opaque"
_DEEPEST = 2048
# On a folder whose name alone does not say what it is, so that it stays what it was when its sibling comes or goes.
_ROLE, _DEPENDENCY, _SOURCE = "user.nessie.v1.role", b"dependency", b"source"


class Layers:
    """Reached through descriptors, as the layers themselves lie outside the work's root."""

    def __init__(self, names: Sequence[str]) -> None:
        os.makedirs(STORE, exist_ok=True)
        self.descriptors = [os.open(path, os.O_RDONLY | os.O_DIRECTORY) for path in (SNAPSHOT, STORE)]
        self.lower, self.store = (f"/proc/self/fd/{fd}" for fd in self.descriptors)
        self.upper, self.home, self._parked = (f"{self.store}/{name}" for name in ("upper", "home", "parked"))
        self._names = frozenset(names)

    def _fits(self, path: str, view: str = WORKSPACE) -> bool:
        """Whether a new folder at `path` is a dependency folder. All paths within a layer begin with a slash."""
        parent, _, name = path.rpartition("/")
        return name in self._names and is_dependency_folder(
            name, self._names, lambda sibling: _stands(f"{view}{parent}/{sibling}")
        )

    def _role(self, path: str) -> bytes | None:
        name = path.rpartition("/")[2]
        if name not in self._names:
            return _SOURCE
        if not depends_on_sibling(name):
            return _DEPENDENCY
        with suppress(OSError):
            return os.getxattr(self.upper + path, _ROLE, follow_symlinks=False)
        return None

    def classify(self, path: str, was_source: Callable[[str], bool] | None) -> bool:
        """Whether the upper layer's folder is a dependency folder. `was_source` is None after catching up."""
        role = self._role(path)
        name = path.rpartition("/")[2]
        if name not in self._names or not depends_on_sibling(name):
            return role == _DEPENDENCY
        if was_source:
            return self._assign(path, not was_source(path) and (role == _DEPENDENCY or self._fits(path)))
        return self._assign(path, role == _DEPENDENCY)

    def _assign(self, path: str, is_dependency: bool) -> bool:
        role = _DEPENDENCY if is_dependency else _SOURCE
        if self._role(path) != role:
            with suppress(OSError):
                os.setxattr(self.upper + path, _ROLE, role, follow_symlinks=False)
        return is_dependency

    def is_dependency(self, path: str) -> bool:
        """Between commands."""
        return "/.git/" not in path and self._role(path) == _DEPENDENCY and trees.is_folder(self.upper + path)

    def _is_kept(self, path: str) -> bool:
        if trees.mode_of(self.lower + path):
            return False
        if role := self._role(path):
            return role == _DEPENDENCY
        # The command that made it never ended.
        return self._assign(path, self._fits(path, self.lower) or self._fits(path, self.upper))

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
            # Folders first, while their siblings still stand.
            for entry in sorted(trees.entries(self.upper + folder), key=lambda each: not _is_folder(each)):
                path = f"{folder}/{entry.name}"
                if not _is_folder(entry) or entry.name == ".git" or len(os.fsencode(path)) > _DEEPEST:
                    trees.remove(entry.path)
                elif not self._is_kept(path):
                    folders.append((path, in_snapshot and trees.is_folder(self.lower + path)))
                elif not (in_snapshot and self._fits(path, self.lower)):
                    self._park(path, path)
        for folder, _ in reversed(folders[1:]):
            try:
                os.rmdir(self.upper + folder)
            except OSError:
                # It leads to a dependency folder, and must again show the snapshot's folder as that is.
                os.chmod(self.upper + folder, trees.mode_of(self.lower + folder) & 0o777)
                with suppress(OSError):
                    os.removexattr(self.upper + folder, OPAQUE)

    def set_aside(self, top: str) -> None:
        """Park the dependency folders at and below `top`, which this run's view is about to lose."""
        folders = [top] if trees.is_folder(self.upper + top) and "/.git/" not in f"{top}/" else []
        for folder in folders:
            if self.is_dependency(folder):
                os.rename(WORKSPACE + folder, WORKSPACE + (passage := _passage(folder)))
                self._park(folder, passage)
            elif len(os.fsencode(folder)) <= _DEEPEST:
                inner = filter(_is_folder, trees.entries(self.upper + folder))
                # Bytecode goes with its source, as it could pass for that of a later file.
                folders += (
                    f"{folder}/{each.name}" for each in inner if each.name not in (".git", "__pycache__")
                )

    def _park(self, path: str, now_at: str) -> None:
        place = f"{self._parked}/{os.urandom(8).hex()}"
        os.symlink(path, f"{place}.path")
        os.rename(self.upper + now_at, place)

    def unpark(self) -> None:
        """Put back each folder that has a parent now."""
        for note in trees.entries(self._parked):
            place = note.path.removesuffix(".path")
            if place == note.path:
                continue
            path = os.readlink(note.path)
            parent = WORKSPACE + path.rpartition("/")[0]
            if os.path.realpath(parent) != parent or not trees.is_folder(parent) or not self._fits(path):
                continue
            if trees.is_folder(place) and not (
                trees.mode_of(self.upper + path) or trees.mode_of(self.lower + path)
            ):
                os.utime(parent)  # which makes the overlay create it in the upper layer
                os.rename(place, self.upper + (passage := _passage(path)))
                os.rename(WORKSPACE + passage, WORKSPACE + path)
                self._assign(path, True)
            trees.remove(place)
            os.unlink(note.path)


def _passage(path: str) -> str:
    """The overlay remembers the names that it looked up, so a folder passes behind its back under a new one."""
    return f"{path.rpartition('/')[0]}/{os.urandom(8).hex()}"


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return entry.is_dir(follow_symlinks=False)


def _stands(path: str) -> bool:
    """The upper layer notes a removal as a device."""
    return bool(mode := trees.mode_of(path)) and not stat.S_ISCHR(mode)
