"""Which git branch the paired folder is on, read without running git."""

import os
import re
from pathlib import Path

from nessie.executor.workspace.host import read_small

_HEAD = re.compile(rb"ref: refs/heads/(\S{1,255})\s*|([0-9a-f]{12})[0-9a-f]{28,52}\s*")


def current_branch(root: Path) -> str | None:
    """The branch's name, or the start of the commit where none is checked out."""
    for folder in (root, *root.parents):
        git = folder / ".git"
        pointer = read_small(git)
        # In a worktree or a submodule, .git is a file that says where the repository is.
        if pointer.startswith(b"gitdir: ") and b"\0" not in pointer:
            git = folder / os.fsdecode(pointer.removeprefix(b"gitdir: ").strip())
        if head := _HEAD.fullmatch(read_small(git / "HEAD")):
            return (head[1] or head[2]).decode(errors="replace")
    return None
