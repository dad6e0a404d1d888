"""Bringing /workspace up to date with the run's view. Nothing runs meanwhile, so a path stays as it was seen."""

import os
import stat
import time
from contextlib import suppress

from nessie.guest import trees
from nessie.guest.channel import Stream
from nessie.guest.layers import Layers
from nessie.guest.messages import WORKSPACE, Change

_SECOND = 10**9


async def apply(change: Change, stream: Stream, layers: Layers) -> None:
    path = f"{WORKSPACE}/{change['path']}"
    *parents, _ = change["path"].split("/")
    folder = WORKSPACE
    for name in parents:
        folder += f"/{name}"
        if change["kind"] is None and not trees.is_folder(folder):
            return
        _make_folder(folder, layers)
    if change["kind"] == "folder":
        _make_folder(path, layers)
        return
    replaced_ns = os.lstat(path).st_mtime_ns if trees.mode_of(path) else None
    layers.set_aside(f"/{change['path']}")
    trees.remove(path)
    if change["kind"] == "symlink":
        os.symlink(change["target"], path)
    elif change["kind"] == "file":
        mode = 0o755 if change["executable"] else 0o644
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            while size := int.from_bytes(await stream.read_exactly(4), "little"):
                file.write(await stream.read_exactly(size))
        _date(path, change["modified_ns"], replaced_ns)


def drop_git_pointer() -> None:
    """At the top it names a place on the host, and would make every use of git fail, `git init` too."""
    if stat.S_ISREG(trees.mode_of(f"{WORKSPACE}/.git")):
        os.unlink(f"{WORKSPACE}/.git")


def _make_folder(path: str, layers: Layers) -> None:
    inner = path.removeprefix(WORKSPACE)
    if layers.is_dependency(inner):
        layers.set_aside(inner)
    if not trees.is_folder(path):
        trees.remove(path)
        os.mkdir(path)


def _date(path: str, modified_ns: int, replaced_ns: int | None) -> None:
    """Build tools go by file times, so a new version must not look as old as the one that it replaces."""
    if replaced_ns is not None and modified_ns // _SECOND <= replaced_ns // _SECOND:
        modified_ns = time.time_ns()
        _drop_bytecode(path)
    os.utime(path, ns=(modified_ns, modified_ns))


def _drop_bytecode(path: str) -> None:
    """Python compares whole seconds and the size, and a quick small edit changes neither."""
    folder, _, name = path.rpartition("/")
    if name.endswith(".py") and trees.is_folder(f"{folder}/__pycache__"):
        for entry in trees.entries(f"{folder}/__pycache__"):
            if entry.name.startswith(name.removesuffix("py")):
                with suppress(OSError):
                    os.unlink(entry.path)
