"""A walk through a run's view, in the order of `names.order`."""

import time
from collections import defaultdict
from collections.abc import Iterator

from nessie.executor.workspace import ignores, names
from nessie.executor.workspace.content import FOLDER
from nessie.executor.workspace.draft import Record
from nessie.executor.workspace.ignores import Chain, Ignores
from nessie.executor.workspace.patterns import Glob
from nessie.executor.workspace.view import Node, View
from nessie.protocol.errors import Code, NessieError
from nessie.protocol.results import EntryKind

WALK_SECONDS = 60
_IGNORED_ALL = (
    "All or nearly all of this folder was passed over, because .gitignore names it. To look inside, list the "
    "folder and give one of its entries as path."
)

Found = tuple[str, EntryKind, Record | None]
_Child = tuple[Found, bool, bool]
"""An entry, whether the glob may want it, and whether the disk has a folder there."""


def _takes_all(chain: Chain, folder: str) -> bool:
    """A name that no rule can have been written for shows a rule that takes all, such as logs/*."""
    return ignores.names_entry(chain, names.join(folder, "\1"), False)


class Walk:
    """Hidden entries are never given. `met_hidden` says whether any was left out so far.

    With `passing_over`, neither are .git, what .gitignore names, or the entries of unreadable folders.
    """

    def __init__(
        self, view: View, top: Node, *, passing_over: bool, depth: int | None = None, glob: Glob | None = None
    ) -> None:
        self._view = view
        self._top = top
        self._passing_over = passing_over
        self._depth = depth
        self._glob = glob
        self._deadline = time.monotonic() + WALK_SECONDS
        self.met_hidden = False
        self._ignored_all = self._has_matched = False
        self._first_ignored: str | None = None
        self._records: dict[str, dict[str, Record]] = defaultdict(dict)
        self._needed_folders: dict[str, set[str]] = defaultdict(set)
        for record in view.draft.under(top.path):
            above, name = names.split(record.path)
            self._records[above][name] = record
            while record.version.kind and len(above) > len(top.path):
                above, name = names.split(above)
                if name in self._needed_folders[above]:
                    break
                self._needed_folders[above].add(name)

    def _first_chain(self) -> Chain | None:
        """None where the walk was pointed at what it would pass over."""
        top = self._top.path
        if not self._passing_over or names.in_git(top):
            return None
        chain = Ignores(self._view).chain(top)
        return None if top and chain and _takes_all(chain, top) else chain

    def hint(self) -> str | None:
        """For a result in which nothing was found."""
        hints = [self._glob.hint if self._glob and not self._has_matched else None]
        if self._ignored_all:
            hints.append(_IGNORED_ALL)
        elif self._first_ignored:
            hints.append(
                f"What .gitignore names, such as {names.show(self._first_ignored)}, was passed over. "
                "Give it as path to look there."
            )
        return " ".join(filter(None, hints)) or None

    def entries(self, start: str = "") -> Iterator[Found]:
        """Every entry from the path `start` on."""
        top = self._top
        on_disk = not top.path or bool(top.info and top.info.kind == "folder")
        start_key = names.order(start)
        children, chain = self._children(top.path, on_disk, self._first_chain())
        stack = [(iter(children), chain)]
        while stack:
            for found, may_match, on_disk in stack[-1][0]:
                path, kind, _ = found
                if not start_key or names.order(path) >= start_key:
                    start_key = ""
                    if may_match and (not self._glob or self._matches(self._glob, path, kind)):
                        yield found
                elif not start.startswith(path + "/"):
                    continue
                if kind == "folder" and len(stack) != self._depth:
                    children, chain = self._children(path, on_disk, stack[-1][1])
                    stack.append((iter(children), chain))
                    break
            else:
                stack.pop()

    def folder(self, path: str, on_disk: bool) -> list[tuple[Found, bool]]:
        """For a caller that finds its own way: a folder's entries, and whether each is a folder on disk."""
        self._deadline = time.monotonic() + WALK_SECONDS
        self.met_hidden = False
        return [(found, inner) for found, _, inner in self._children(path, on_disk, None)[0]]

    def _on_disk(self, above: str) -> dict[str, EntryKind]:
        try:
            folder = self._view.disk.folder(above)
            return folder.entries() if folder else {}
        except PermissionError:
            if not self._passing_over or above == self._top.path:
                raise
            return {}

    def _children(self, above: str, on_disk: bool, chain: Chain | None) -> tuple[list[_Child], Chain | None]:
        kinds = listed = self._on_disk(above) if on_disk else {}
        records = self._records.get(above, {})
        if any(record.is_deleted_folder for record in records.values()):
            records = {
                name: record for name, record in records.items() if record.path not in self._view.standing
            }
        if records or above in self._needed_folders:
            drafted = {name: record.version.kind for name, record in records.items()}
            merged = {**listed, **dict.fromkeys(self._needed_folders[above], FOLDER.kind), **drafted}
            kinds = {name: kind for name, kind in merged.items() if kind}
        if chain is not None and above != self._top.path and ignores.GITIGNORE in kinds:
            chain = ignores.extend(chain, self._view, above)
        if not kinds:
            return [], chain
        self._check_time()
        prefix = above + "/" if above else ""
        left_out = self._view.hidden.among(prefix, kinds)
        self.met_hidden |= bool(left_out)
        if self._passing_over and ".git" in kinds:
            left_out.append(".git")
        ignored = list(ignores.among(chain, prefix, kinds)) if chain else []
        if ignored and not self._first_ignored:
            self._first_ignored = min(
                (prefix + name for name in ignored if name not in left_out), default=None
            )
        for name in left_out + ignored:
            kinds.pop(name, None)
        if chain and ignored and above == self._top.path:
            self._ignored_all = kinds.keys() <= {ignores.GITIGNORE} or _takes_all(chain, above)
        may_match = not self._glob or self._glob.may_match(prefix, kinds)
        return [
            ((prefix + name, kinds[name], records.get(name)), may_match, listed.get(name) == "folder")
            for name in sorted(kinds)
            if may_match or kinds[name] == "folder"
        ], chain

    def _matches(self, glob: Glob, path: str, kind: EntryKind) -> bool:
        self._check_time()
        matches = glob.matches(path, kind == "folder")
        self._has_matched |= matches
        return matches

    def _check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise NessieError(
                Code.TOO_LARGE,
                f"Going through the folder took more than {WALK_SECONDS} s. Name a smaller one.",
            )
