"""The disks that outlast guests: `<folder>/disks-1/<whose>/<disk>/data`.

No two guests share a disk. A guest gets the best disk of its person and agent: the one where something was
last installed. If a warm guest holds that, it gets a copy. If that guest is in a long command, it gets the next
best, or an empty one. All but the best two are dropped as they come free.
"""

import asyncio
import hashlib
import os
import secrets
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from nessie.executor.sandbox.children import Child
from nessie.guest import trees
from nessie.protocol.descriptor import Backend
from nessie.protocol.frames import Provenance

_KEPT = 2
_WAIT_SECONDS = 3


@dataclass(eq=False)
class Disk:
    folder: Path
    """Its modification time is that of the last installation."""
    installed_ns: int
    makeshift: bool = False
    """It began empty because a better one was in use."""
    used: float = 0
    held: bool = False
    changing: bool = False
    """A guest is starting or running a command on it. No copy is made then: work could redirect the copying."""
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def data(self) -> Path:
        return self.folder / "data"

    def note_change(self, *, surely_installed: bool) -> None:
        """A download or a file in the home folder may be an installation, but does not make a makeshift the best."""
        if surely_installed or not self.makeshift:
            self.makeshift = False
            self.date(time.time_ns())

    def date(self, at_ns: int) -> None:
        self.installed_ns = at_ns
        os.utime(self.folder, ns=(at_ns, at_ns))


def _rank(disk: Disk) -> tuple[int, float, str]:
    return disk.installed_ns, disk.used, disk.folder.name


class Disks:
    def __init__(self, folder: Path, scratch: Path) -> None:
        self._folder = folder / "disks-1"
        self._scratch = scratch
        self._known: dict[Path, list[Disk]] = {}

    async def take(self, provenance: Provenance, backend: Backend) -> Disk:
        # A namespace keeps files and a virtual machine an image, so neither can use the other's.
        whose = f"{provenance.person} {provenance.agent} {backend == 'namespace'}"
        place = self._folder / hashlib.sha256(whose.encode()).hexdigest()[:32]
        if place not in self._known:
            place.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._known[place] = [Disk(each, each.stat().st_mtime_ns) for each in place.iterdir()]
        wanted = max(self._known[place], key=_rank, default=None)
        if wanted and wanted.changing and wanted.installed_ns:
            with suppress(TimeoutError):
                async with asyncio.timeout(_WAIT_SECONDS), wanted.turn:
                    pass
        best = max((disk for disk in self._known[place] if not disk.changing), key=_rank, default=None)
        disk = best if best and not best.held else await self._make(place, best)
        disk.held = disk.changing = True
        return disk

    async def _make(self, place: Path, original: Disk | None) -> Disk:
        staged = self._scratch / secrets.token_hex(8)
        staged.mkdir(mode=0o700)
        try:
            if original and await _copy(original, staged):
                installed_ns = original.installed_ns
            else:
                installed_ns = 0
                await asyncio.to_thread(trees.remove, str(staged / "data"))
                (staged / "data").mkdir(mode=0o700)
        except BaseException:
            self.discard(staged)
            raise
        makeshift = not installed_ns and any(other.installed_ns for other in self._known[place])
        disk = Disk(staged.rename(place / f"{time.time_ns():020}"), 0, makeshift)
        disk.date(installed_ns)
        self._known[place].append(disk)
        return disk

    def release(self, disk: Disk) -> None:
        """No process of its guest may be left."""
        disk.held = disk.changing = False
        disks = self._known[disk.folder.parent]
        for other in sorted(disks, key=_rank)[:-_KEPT]:
            if not other.held and not other.turn.locked():
                disks.remove(other)
                with suppress(OSError):
                    self.discard(other.folder.rename(self._scratch / secrets.token_hex(8)))

    def discard(self, folder: Path) -> None:
        """Remove a folder of the scratch place in the background. What stays is cleared at the next start."""

        def remove() -> None:
            with suppress(OSError):
                trees.remove(str(folder))

        asyncio.get_running_loop().run_in_executor(None, remove)


async def _copy(original: Disk, staged: Path) -> bool:
    async with original.turn:
        if original.changing:
            return False
        copying = Child(
            ["cp", "-a", "--reflink=auto", str(original.data), str(staged)], stderr=subprocess.DEVNULL
        )
        try:
            return await copying.wait() == 0
        finally:
            await copying.kill()
