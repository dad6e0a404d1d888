"""What the owner's folder holds now at the paths that a promotion or an undo would write."""

from typing import NamedTuple

from nessie.executor.workspace import host, names
from nessie.executor.workspace.content import ABSENT, Version
from nessie.executor.workspace.disk import Disk
from nessie.executor.workspace.host import Info
from nessie.executor.workspace.rules import Hidden
from nessie.protocol.review import Block


class Obstacle(NamedTuple):
    block: Block
    reason: str
    needs_owner: bool = False
    """Redoing the change would not help."""


class Sighting(NamedTuple):
    version: Version = ABSENT
    info: Info | None = None
    obstacle: Obstacle | None = None
    occupant: str | None = None
    """What must go before the path can exist: a file in a parent's place, or its name spelled otherwise."""


class Survey:
    def __init__(self, disk: Disk, hidden: Hidden) -> None:
        self._disk = disk
        self._hidden = hidden
        self._mount = disk.root.mount()
        self._ways: dict[str, Sighting | None] = {"": None}
        self._read_only: dict[str, Obstacle | None] = {}

    def sight(self, path: str, folder: bool) -> Sighting:
        if self._hidden.hides(path, folder):
            return Sighting(obstacle=Obstacle("hidden", "The computer's policy now hides this path."))
        if host.WINDOWS_NAMES and (problem := names.windows_problem(path)):
            return Sighting(obstacle=Obstacle("name", problem))
        try:
            found = self._way_into(names.split(path)[0]) or self._entry(path)
            if found.obstacle or not found.info:
                return found
            if found.info.kind == "file" and found.info.links > 1:
                reason = "This file has another name too (a hard link), which replacing it would cut off."
                return found._replace(obstacle=Obstacle("link", reason))
            return found._replace(version=self._disk.version(path, found.info))
        except PermissionError:
            return Sighting(
                obstacle=Obstacle("conflict", "The executor may not read this path any more.", True)
            )

    def read_only(self, path: str) -> Obstacle | None:
        """Why no name can come or go at `path`, judged by the nearest folder that exists."""
        above = names.split(path)[0]
        if above not in self._read_only:
            try:
                folder = self._disk.folder(above)
                obstacle = None if folder else self.read_only(above)
                is_closed = bool(folder and not folder.is_writable())
            except PermissionError:
                is_closed = True
            if is_closed:
                obstacle = Obstacle(
                    "conflict", f"The executor may not write in {above or 'the top folder'}.", True
                )
            self._read_only[above] = obstacle
        return self._read_only[above]

    def _way_into(self, folder: str) -> Sighting | None:
        """None for a plain folder on the root's mount. Otherwise, what anything inside it is seen as."""
        if folder not in self._ways:
            way = self._way_into(names.split(folder)[0])
            if way is None:
                found = self._entry(folder)
                if found.obstacle or not found.info:
                    way = found._replace(info=None)
                elif found.info.kind == "file":
                    way = Sighting(occupant=folder)
            self._ways[folder] = way
        return self._ways[folder]

    def _entry(self, path: str) -> Sighting:
        info = self._disk.exact_info(path)
        obstacle = None
        if not info:
            if not self._disk.info(path):
                return Sighting()
            above, name = names.split(path)
            return Sighting(occupant=names.join(above, next(iter(self._disk.alike(above, name)), name)))
        if info.kind == "symlink":
            obstacle = Obstacle("link", f"{path} is now a symbolic link.")
        elif info.kind == "special":
            obstacle = Obstacle("special", f"{path} is now a pipe, socket or device.")
        elif info.kind == "folder" and self._disk.require(path).mount() != self._mount:
            obstacle = Obstacle("special", f"{path} is a mount point, which a promotion does not cross.")
        return Sighting(info=info, obstacle=obstacle)
