"""The owner's folder during one operation, reached from the root's descriptor one name at a time."""

import errno
from collections import defaultdict

from nessie.executor.workspace import names
from nessie.executor.workspace.content import Version, name_of, pieces
from nessie.executor.workspace.failures import name_path
from nessie.executor.workspace.host import CASE_BLIND_BY_DEFAULT, File, Folder, Info
from nessie.protocol.errors import NessieError

# Few enough that a deep or wide tree cannot use up the daemon's descriptors.
OPEN_FOLDERS = 16


def _info(folder: Folder, path: str, name: str) -> Info | None:
    try:
        return folder.info(name)
    except PermissionError as error:
        name_path(error, path)
        raise


class Disk:
    def __init__(self, root: Folder) -> None:
        self.root = root
        self._open: dict[str, Folder] = {}
        self._spellings: dict[str, dict[str, list[str]]] = {}
        self._exact_folders: set[str] = set()

    def forget(self) -> None:
        """Close every folder but the root, so that each path is followed afresh."""
        self._spellings.clear()
        self._exact_folders.clear()
        while self._open:
            self._open.popitem()[1].close()

    def close(self) -> None:
        self.forget()
        self.root.close()

    def folder(self, path: str) -> Folder | None:
        """The plain folder at `path`. It stays open at least until two more have been asked for."""
        if not path:
            return self.root
        if found := self._open.pop(path, None):
            self._open[path] = found
            return found
        above, name = names.split(path)
        below = [name]
        while above and above not in self._open:
            above, name = names.split(above)
            below.append(name)
        start = found = self.folder(above)
        while found and below:
            parent = found
            try:
                found = parent.folder(below.pop())
            except PermissionError as error:
                name_path(error, path.rsplit("/", len(below))[0])
                raise
            finally:
                if parent is not start:
                    parent.close()
        if found:
            self._open[path] = found
            if len(self._open) > OPEN_FOLDERS:
                self._open.pop(next(iter(self._open))).close()
        return found

    def require(self, path: str) -> Folder:
        if found := self.folder(path):
            return found
        raise FileNotFoundError(errno.ENOENT, "A folder was moved or removed meanwhile")

    def info(self, path: str) -> Info | None:
        above, name = names.split(path)
        folder = self.folder(above)
        return _info(folder, above, name or ".") if folder else None

    def file(self, path: str) -> File:
        above, _, name = path.rpartition("/")
        folder = self.require(above)
        try:
            return folder.file(name)
        except PermissionError as error:
            name_path(error, path)
            raise

    def version(self, path: str, info: Info) -> Version:
        if info.kind != "file":
            return Version(info.kind, mode=info.mode)
        with self.file(path) as file:
            return Version("file", name_of(pieces(file)), file.size, file.info.mode)

    def look_up(self, above: str, name: str) -> tuple[str, Info] | None:
        """The entry that the owner would mean by `name`, under the spelling that the folder lists."""
        folder = self.folder(above)
        if not folder:
            return None
        info = _info(folder, above, name)
        # Most names are plain, and the disk has just shown that it tells their cases apart.
        if name.isascii() and not info:
            return None
        plain = name.isascii() and "~" not in name and name[-1] not in ". "
        if info and plain and (name.swapcase() == name or not folder.info(name.swapcase())):
            return name, info
        spelling = names.meant(name, self.alike(above, name), case_blind=info is not None)
        if spelling is None and info and name not in folder.entries():
            # A short name such as ENV~1 could stand for any file, a hidden one too.
            raise names.invalid(f"{name} is another name for a file. List the folder and use the name there.")
        spelling = spelling or name
        info = folder.info(spelling)
        return (spelling, info) if info else None

    def exact_info(self, path: str) -> Info | None:
        """`info`, but nothing for a path that a case-blind disk answers to under another spelling."""
        above, name = names.split(path)
        if above and above not in self._exact_folders:
            for parent in names.parents(path):
                if parent not in self._exact_folders:
                    info = self.exact_info(parent)
                    if not info or info.kind != "folder":
                        return None
                    self._exact_folders.add(parent)
        try:
            found = self.look_up(above, name)
        except NessieError:
            return None
        return found[1] if found and found[0] == name else None

    def alike(self, above: str, name: str) -> list[str]:
        if above not in self._spellings:
            spellings = self._spellings[above] = defaultdict(list)
            for entry in self.require(above).entries():
                spellings[names.fold(entry)].append(entry)
        return self._spellings[above].get(names.fold(name), [])

    def is_case_blind(self, path: str) -> bool:
        """Found without writing, from the nearest folder with a name to try."""
        for above in (path, *reversed(list(names.parents(path))), ""):
            folder = self.folder(above)
            entries = folder.entries() if folder else {}
            for name in entries:
                if folder and name.isascii() and name.swapcase() != name:
                    return name.swapcase() not in entries and folder.info(name.swapcase()) is not None
        return CASE_BLIND_BY_DEFAULT
