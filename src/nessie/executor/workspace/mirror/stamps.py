"""Which of the owner's paths may have changed since they were last read.

Every path's stamp is compared each time. The system's change notifications would be quicker, but they leave
out writes through a memory map or another hard link, new mounts, and other computers' writes.
"""

import time
from collections.abc import Iterable
from contextlib import suppress

from nessie.executor.workspace.host import Folder, Info, Stamp
from nessie.executor.workspace.view import View

_SECOND = 10**9
# Above the kernel's slowest tick and exFAT's 10 ms, and above FAT's 2 s.
_TICK_NS, _COARSE_TICK_NS = _SECOND // 20, 3 * _SECOND


def is_settled(info: Info, read_after_ns: int) -> bool:
    """Whether any later change must give another stamp. One within the same tick of the clock need not."""
    tick = _TICK_NS if info.changed_ns % _SECOND else _COARSE_TICK_NS
    return info.changed_ns < read_after_ns - tick and abs(info.modified_ns - read_after_ns) > tick


class Stamps:
    def __init__(self, known: dict[str, Stamp | None] | None = None, linked: set[str] | None = None) -> None:
        self.known: dict[str, Stamp | None] = {"": None} if known is None else known
        """None for a path that must be read again whatever its stamp."""
        self.linked = linked or set()
        """Files with several names, of which another may come to be hidden."""
        self._dating: dict[int, bool] = {}

    def note(self, path: str, info: Info | None, read_after_ns: int) -> None:
        self.known[path] = info.stamp if info and is_settled(info, read_after_ns) else None
        if info and info.kind == "file" and info.links > 1:
            self.linked.add(path)

    def note_folder(self, path: str, folder: Folder) -> None:
        """Before its entries are read."""
        now, info = time.time_ns(), folder.info()
        if info and info.device not in self._dating:
            self._dating[info.device] = folder.dates_its_entries()
        self.note(path, info if info and self._dating[info.device] else None, now)

    def forget(self, path: str) -> None:
        self.known.pop(path, None)
        self.linked.discard(path)


def links_to_hidden(view: View, paths: Iterable[str]) -> set[str]:
    found = set()
    for path in paths:
        with suppress(PermissionError):
            if (info := view.disk.info(path)) and info.kind == "file" and view.is_link_to_hidden(info):
                found.add(path)
    return found
