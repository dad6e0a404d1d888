"""Noticing that work has reached a cap.

A virtual machine's memory and disk are its own, so the agent need only ask whether they ran out. In a namespace
they are the host's, and the agent adds up what the work uses.
"""

import errno
import os
import time
from contextlib import suppress

from nessie.guest import kernel, loop, root, trees, usage
from nessie.guest.messages import Limit, Setup

_MIB = 1024 * 1024
_BLOCK = 4096


def _used(place: str) -> int:
    found = os.statvfs(place)
    return (found.f_blocks - found.f_bfree) * found.f_frsize


def _is_full(place: str) -> bool:
    found = os.statvfs(place)
    return found.f_bavail * found.f_frsize < 2 * _MIB or (found.f_files > 0 and found.f_favail == 0)


def _host_files_in_memory() -> int:
    return usage.fields("/proc/meminfo", "Shmem:") * 1024


class _Gauge:
    """What cannot be measured must not count as nothing. While some files are out of sight, all that the host's
    own figure has grown by since the last complete look, or since the command began, counts as the work's.
    """

    def __init__(self, host: int) -> None:
        self._seen, self._host = 0, host

    def read(self, seen: int, host: int, *, complete: bool) -> int:
        if complete:
            self._seen, self._host = seen, host
        return max(seen, self._seen + host - self._host)


class Caps:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._in_memory = [place for place in root.IN_MEMORY if trees.is_folder(place)]
        self._kills = usage.fields("/proc/vmstat", "oom_kill ")
        self.begin()

    def begin(self) -> None:
        self._gauge = _Gauge(0 if self._setup["mounts"] else _host_files_in_memory())
        self._unlisted = 0
        """Memory files and segments, at the last look."""
        self._next_look = time.monotonic() + 0.04

    def reached(self) -> Limit | None:
        if usage.thread_count() > self._setup["processes"]:
            return "processes"
        if any(_is_full(place) for place in self._in_memory):
            return "tmp"
        return "memory" if self._lacks_memory() else None

    def _lacks_memory(self) -> bool:
        if self._setup["mounts"]:
            killed = usage.fields("/proc/vmstat", "oom_kill ") > self._kills
            return killed or usage.fields("/proc/meminfo", "MemAvailable:") * 1024 < 4 * _MIB
        listed = sum(map(_used, self._in_memory))
        room = self._setup["memory_bytes"] - listed
        rough = usage.rough_memory()
        # No verdict rests on an old look.
        if time.monotonic() > self._next_look or (self._unlisted and rough + self._unlisted > room):
            self._look(listed)
        return rough + self._unlisted > room and usage.exact_memory() + self._unlisted > room

    def _look(self, listed: int) -> None:
        began, host = time.process_time(), _host_files_in_memory()
        files = usage.Nameless()
        seen = listed + files.size(in_memory=True) + usage.segments()
        self._unlisted = self._gauge.read(seen, host, complete=files.complete) - listed
        self._next_look = time.monotonic() + min(0.4, 20 * (time.process_time() - began))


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
        self._host_used, self._next_walk = 0, 0.0
        self._gauge = _Gauge(0)

    async def is_crowded(self) -> bool:
        """Whether so little is left that a new guest had better begin with an empty disk."""
        if self._own_disk:
            found = os.statvfs(self._store)
            return found.f_bavail < found.f_blocks // 10 or found.f_favail < found.f_files // 10
        if self._estimate > self._cap * 0.9:
            await self._walk(0, complete=True)
        return self._estimate > self._cap * 0.9

    def begin(self) -> None:
        self._host_used = _used(self._store)
        self._gauge = _Gauge(self._host_used)
        self._next_walk = max(self._next_walk, time.monotonic() + 2)

    async def is_reached(self) -> bool:
        if self._own_disk:
            return _is_full(self._store)
        before, self._host_used = self._host_used, _used(self._store)
        self._estimate += max(0, self._host_used - before)
        # What others free on the host hides the guest's growth, so a long command is also walked now and then.
        if self._estimate >= self._cap or time.monotonic() > self._next_walk:
            files = usage.Nameless()
            await self._walk(files.size(in_memory=False), complete=files.complete)
        if abs(self._estimate - self._noted) > _MIB:
            with suppress(OSError):
                kernel.write_text(self._note, str(self._estimate))
                self._noted = self._estimate
        return self._estimate >= self._cap

    async def _walk(self, nameless: int, *, complete: bool) -> None:
        began = time.process_time()
        total = nameless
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
        self._estimate = self._gauge.read(total, self._host_used, complete=complete)
        self._next_walk = time.monotonic() + max(2, 50 * (time.process_time() - began))
