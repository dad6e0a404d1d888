"""Writing a snapshot: a replica that starts empty is caught up, into a folder of the daemon's state."""

import errno
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from nessie.executor.workspace.host import NewFile
from nessie.executor.workspace.mirror.replica import Replica
from nessie.executor.workspace.mirror.scope import Scope
from nessie.executor.workspace.mirror.update import Update
from nessie.executor.workspace.view import View
from nessie.protocol.errors import Code, NessieError
from nessie.protocol.model import MIB


def build(path: Path, replica: Replica, look: Callable[[], AbstractContextManager[View]]) -> None:
    with look() as view:
        size = Scope(view, replica.dependency_folders).measure()
    with _needing_room(size):
        if size > shutil.disk_usage(path.parent).free:
            raise OSError(errno.ENOSPC, "")
        path.mkdir()
    top = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fchmod(top, 0o755)
        folders = {}
        # The second round takes in what changed during the first, and settles what had just been written.
        for _ in range(2):
            with look() as view, _needing_room(size):
                for update in replica.catch_up(view):
                    _apply(top, update)
                    if update.kind == "folder":
                        folders[update.path] = update.modified_ns
        for folder, modified_ns in folders.items():
            if folder in replica.holdings.folders:
                os.utime(folder, ns=(modified_ns, modified_ns), dir_fd=top)
    finally:
        os.close(top)


@contextmanager
def _needing_room(size: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise NessieError(
            Code.HOST_ERROR,
            f"A guest needs a copy of the folder ({size // MIB + 1:,} MiB), and the disk with the executor's "
            "state has no room for it. Ask the owner to free some space. File operations still work.",
        ) from None


def _apply(top: int, update: Update) -> None:
    """A replica removes what has another kind first, so no path here leads through a link."""
    path, times = update.path, (update.modified_ns, update.modified_ns)
    if update.kind == "file":
        fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, 0o600, dir_fd=top)
        with NewFile(fd) as file:
            for piece in update.content:
                file.write(piece)
            os.fchmod(fd, 0o755 if update.executable else 0o644)
            os.utime(fd, ns=times)
    elif update.kind == "folder":
        with suppress(FileExistsError):
            os.mkdir(path, dir_fd=top)
        os.chmod(path, 0o755, dir_fd=top)
    else:
        with suppress(FileNotFoundError):
            is_folder = stat.S_ISDIR(os.lstat(path, dir_fd=top).st_mode)
            (shutil.rmtree if is_folder else os.unlink)(path, dir_fd=top)
        if update.kind == "symlink":
            os.symlink(update.target, path, dir_fd=top)
            os.utime(path, ns=times, dir_fd=top, follow_symlinks=False)
