"""Trees of files that work in a guest has shaped: of any depth, with any modes and links."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress

_LONG_PATH = 2048


def mode_of(path: str) -> int:
    """0 where there is nothing."""
    try:
        return os.lstat(path).st_mode
    except OSError:
        return 0


def is_folder(path: str) -> bool:
    return stat.S_ISDIR(mode_of(path))


def entries(folder: str) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as found:
        return list(found)


def content(path: str) -> Iterator[bytes]:
    with open(path, "rb", buffering=0) as file:
        while data := file.read(256 * 1024):
            yield data


def remove(top: str) -> None:
    """Remove whatever is at `top`, following no link. Nothing else may be changing it."""
    if not is_folder(top):
        with suppress(FileNotFoundError, NotADirectoryError):
            os.unlink(top)
        return
    pending = [top]
    while pending:
        folder = pending[-1]
        if mode_of(folder) & 0o700 != 0o700:
            os.chmod(folder, 0o700)
        for entry in entries(folder):
            if not entry.is_dir(follow_symlinks=False):
                os.unlink(entry.path)
            elif len(os.fsencode(entry.path)) < max(_LONG_PATH, len(top) + 300):
                pending.append(entry.path)
            else:
                # Moved up before its path grows too long to name.
                pending.append(f"{top}/{os.urandom(8).hex()}")
                os.chmod(entry.path, 0o700)
                os.rename(entry.path, pending[-1])
        if pending[-1] == folder:
            os.rmdir(pending.pop())
