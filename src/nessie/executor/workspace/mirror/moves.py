"""Which of a command's new paths came from which of its deleted ones. No I/O.

A guest reports no moves, so they are told from content and names. A wrong guess only ties two changes.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping

from nessie.executor.workspace import names
from nessie.executor.workspace.mirror.holdings import UNKNOWN, Held
from nessie.executor.workspace.mirror.report import Difference


def find_moves(differences: Mapping[str, Difference]) -> dict[str, str]:
    """The source of each destination. A folder counts only if it is empty; others go with their files."""
    filled = {names.split(path)[0] for path in differences}
    gone: dict[str, Held] = {}
    come: dict[str, Held] = {}
    for path, (before, after) in differences.items():
        if before and not (after and after.kind == before.kind) and _can_move(before, path in filled):
            gone[path] = before
        if after and _can_move(after, path in filled):
            come[path] = after
    moves: dict[str, str] = {}

    def pair(likeness: Callable[[str, Held], object], may_arrive: Callable[[str], bool]) -> None:
        sources = defaultdict(list)
        for path, held in reversed(gone.items()):
            sources[likeness(names.split(path)[1], held)].append(path)
        for path, held in list(come.items()):
            if may_arrive(path) and (alike := sources.get(likeness(names.split(path)[1], held))):
                moves[path] = alike.pop()
                del come[path], gone[moves[path]]

    pair(lambda name, held: (held.kind, held.content, name), lambda _: True)
    pair(lambda _, held: (held.kind, held.content), lambda _: True)
    # Moved and then edited.
    pair(lambda name, held: (held.kind, name), lambda path: not differences[path].before)
    # Of a file that was too large to read, only the size is known.
    pair(lambda _, held: (held.kind, held.size), lambda path: come[path].content == UNKNOWN)
    return moves


def _can_move(held: Held, is_filled: bool) -> bool:
    return held.kind == "file" or (held.kind == "folder" and not is_filled)
