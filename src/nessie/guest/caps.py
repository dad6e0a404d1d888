"""Noticing that work has reached a cap.

A virtual machine's memory and disk are its own, so the agent need only ask whether they ran out. In a namespace
they are the host's, and the agent adds up what the work uses.
"""

import errno
import os
import time
from collections.abc import Iterator
from contextlib import suppress

from nessie.guest import kernel, loop, root, trees
from nessie.guest.messages import Limit, Setup

_MIB = 1024 * 1024
_BLOCK = 4096


def _processes() -> list[str]:
    return [f"/proc/{name}" for name in os.listdir("/proc") if name.isdigit() and name != "1"]


def _fields(path: str, *names: str) -> int:
    """The sum of some lines of a file under /proc."""
    text = kernel.read_text(path)
    return sum(int(rest.split(maxsplit=1)[0]) for name in names if (rest := text.partition(f"\n{name}")[2]))


def _over_all(name: str, *fields: str) -> int:
    total = 0
    for process in _processes():
        with suppress(OSError):
            total += _fields(f"{process}/{name}", *fields)
    return total


def _used(place: str) -> int:
    found = os.statvfs(place)
    return (found.f_blocks - found.f_bfree) * found.f_frsize


def _is_full(place: str) -> bool:
    found = os.statvfs(place)
    return found.f_bavail * found.f_frsize < 2 * _MIB or (found.f_files > 0 and found.f_favail == 0)


def _nameless_files() -> Iterator[tuple[bool, int]]:
    """For each open file without a name: whether it is in memory alone, and its size."""
    seen = set()
    for process in _processes():
        with suppress(OSError):
            for entry in trees.entries(f"{process}/fd"):
                target = os.readlink(entry.path)
                if target.endswith(" (deleted)") and not target.startswith(root.IN_MEMORY):
                    found = os.stat(entry.path)
                    if (found.st_dev, found.st_ino) not in seen:
                        seen.add((found.st_dev, found.st_ino))
                        yield target.startswith("/memfd:"), found.st_blocks * 512


class Caps:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._in_memory = [place for place in root.IN_MEMORY if trees.is_folder(place)]
        self._kills = _fields("/proc/vmstat", "oom_kill ")
        self._looks = 0
        self._memory_files = 0

    def reached(self) -> Limit | None:
        if _over_all("status", "Threads:") > self._setup["processes"]:
            return "processes"
        if any(_is_full(place) for place in self._in_memory):
            return "tmp"
        return "memory" if self._lacks_memory() else None

    def _lacks_memory(self) -> bool:
        if self._setup["mounts"]:
            killed = _fields("/proc/vmstat", "oom_kill ") > self._kills
            return killed or _fields("/proc/meminfo", "MemAvailable:") * 1024 < 4 * _MIB
        self._looks += 1
        if self._looks % 8 == 0 or self._memory_files:
            self._memory_files = sum(size for in_memory, size in _nameless_files() if in_memory) + _segments()
        room = self._setup["memory_bytes"] - self._memory_files - sum(map(_used, self._in_memory))
        # The quick sum counts a shared page once for each process, so the exact one has the last word.
        return _over_all("status", "RssAnon:", "RssShmem:") * 1024 > room and _exact_memory() > room


def _segments() -> int:
    """System V's shared memory, which needs no process to hold it."""
    with suppress(FileNotFoundError):
        return sum(int(line.split()[-2]) for line in kernel.read_text("/proc/sysvipc/shm").splitlines()[1:])
    return 0


def _exact_memory() -> int:
    total = 0
    for process in _processes():
        with suppress(OSError):
            try:
                total += _fields(f"{process}/smaps_rollup", "Pss_Anon:", "Pss_Shmem:")
            except PermissionError:
                total += _fields(f"{process}/status", "RssAnon:", "RssShmem:")
    return total * 1024


class DiskCap:
    """Walking the disk is slow. So between walks, all that the host's disk grows by during a command counts as
    the guest's, and a walk is made when that sum passes the cap. The sum is kept for the next guest.
    """

    def __init__(self, setup: Setup, store: str) -> None:
        self._own_disk = bool(setup["mounts"])
        self._cap = setup["disk_bytes"]
        self._store = store
        self._note = f"{store}/used"
        self._estimate = self._noted = 0
        with suppress(OSError, ValueError):
            self._estimate = self._noted = int(kernel.read_text(self._note))
        self._host_used = self._next_walk = 0.0

    async def is_crowded(self) -> bool:
        """Whether so little is left that a new guest had better begin with an empty disk."""
        if self._own_disk:
            found = os.statvfs(self._store)
            return found.f_bavail < found.f_blocks // 10 or found.f_favail < found.f_files // 10
        if self._estimate > self._cap * 0.9:
            await self._walk()
        return self._estimate > self._cap * 0.9

    def begin(self) -> None:
        self._host_used = _used(self._store)
        self._next_walk = max(self._next_walk, time.monotonic() + 2)

    async def is_reached(self) -> bool:
        if self._own_disk:
            return _is_full(self._store)
        before, self._host_used = self._host_used, _used(self._store)
        self._estimate += max(0, int(self._host_used - before))
        # What others free on the host hides the guest's growth, so a long command is also walked now and then.
        if self._estimate >= self._cap or time.monotonic() > self._next_walk:
            await self._walk()
        if abs(self._estimate - self._noted) > _MIB:
            with suppress(OSError):
                kernel.write_text(self._note, str(self._estimate))
                self._noted = self._estimate
        return self._estimate >= self._cap

    async def _walk(self) -> None:
        began = time.process_time()
        total = sum(size for in_memory, size in _nameless_files() if not in_memory)
        linked = set()
        folders = [self._store]
        while folders and total < self._cap:
            try:
                for entry in trees.entries(folders.pop()):
                    found = entry.stat(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
                    elif found.st_nlink > 1:
                        if found.st_ino in linked:
                            continue
                        linked.add(found.st_ino)
                    total += max(found.st_blocks * 512, _BLOCK)
            except OSError as error:
                if error.errno == errno.ENAMETOOLONG:  # what cannot be measured must not be a hiding place
                    total = self._cap
            await loop.sleep(0)
        self._estimate = total
        self._next_walk = time.monotonic() + max(2, 50 * (time.process_time() - began))
