"""What promoting one record would do to the version that the owner has now. No I/O."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from nessie.executor.workspace.content import InMemory, Version, name_of, pieces, with_executable
from nessie.executor.workspace.draft import Record
from nessie.executor.workspace.survey import Obstacle


class Verdict(NamedTuple):
    target: Version
    """What promotion would write or, where it is blocked, the draft's own version."""
    obstacle: Obstacle | None = None
    merged: bool = False


def judge(
    record: Record, current: Version, merge: Callable[[], bytes | None], moved_to: str | None
) -> Verdict:
    base, version = record.base, record.version
    if version.kind == current.kind == "file" and current.mode is not None:
        # Of the mode, a draft can change only what a review shows: the permission to execute.
        executable = current.executable if version.executable == base.executable else version.executable
        version = version._replace(mode=with_executable(current.mode, executable))
    if current.same_content(base) or current.same_content(version):
        return Verdict(version)
    if not current.kind:
        reason = "This was deleted or moved on the computer after the draft changed it."
    elif not base.kind:
        reason = "Something else was created at this path on the computer."
    elif not version.kind:
        fate = f"moved it to {moved_to}" if moved_to else "deleted it"
        reason = f"This was changed on the computer after the draft {fate}."
    elif not base.kind == version.kind == current.kind == "file":
        reason = "This was changed or replaced on the computer, and the draft replaces it too."
    elif version.content == base.content:
        return Verdict(current._replace(mode=version.mode), merged=True)
    elif (merged := merge()) is not None:
        return Verdict(
            version._replace(content=name_of(pieces(InMemory(merged))), size=len(merged)), merged=True
        )
    else:
        reason = "This was changed on the computer too, and the two sets of changes cannot be merged."
    return Verdict(record.version, Obstacle("conflict", reason))


def group(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """For each path that is tied to another, the first path of all that are tied together."""
    leaders: dict[str, str] = {}

    def leader(path: str) -> str:
        while (above := leaders.setdefault(path, path)) != path:
            leaders[path] = leaders[above]
            path = above
        return path

    for one, other in pairs:
        if one != other:
            first, second = sorted((leader(one), leader(other)))
            leaders[second] = first
    return {path: leader(path) for path in list(leaders)}
