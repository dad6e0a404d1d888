"""One change as a person reads it."""

from collections.abc import Iterator

from nessie.executor.workspace import lines
from nessie.executor.workspace.content import Source
from nessie.executor.workspace.lines import Span
from nessie.executor.workspace.review import Item, Review, side
from nessie.executor.workspace.view import View
from nessie.protocol.review import Diff, Hunk

CONTEXT_LINES = 3

# SVG can hold scripts, so it is shown as the text that it is.
_IMAGE_STARTS = (b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"GIF87a", b"GIF89a")


def _is_image(source: Source) -> bool:
    head = source.read(0, 4096)
    # A script can start with an image's signature, but an image has a NUL among its first bytes.
    return b"\0" in head and (head.startswith(_IMAGE_STARTS) or (head[:4], head[8:12]) == (b"RIFF", b"WEBP"))


def diff(view: View, review: Review, item: Item) -> Diff:
    """A move is shown once, at its destination, as what changed on the way."""
    notes, before = [], item
    if item.moved_from:
        source = review.by_path[item.moved_from]
        is_unchanged = _is_unchanged(source, item)
        notes.append(
            f"Moved from {_shown(item.moved_from)}, {'unchanged' if is_unchanged else 'with changes'}."
        )
        if _is_shown_against(source, item):
            if is_unchanged:
                return Diff(change=item.id, form="text", note=notes[0])
            before = source
        elif item.sighting.version.kind == "file":
            notes.append("It is compared with the file that it replaces.")
    if item.moved_to:
        target = review.by_path[item.moved_to]
        is_covered = _is_unchanged(item, target) or _is_shown_against(item, target)
        if is_covered and item.sighting.version.kind == "file" and not item.record.version.kind:
            return Diff(change=item.id, form="text", note=f"Moved to {_shown(item.moved_to)}.")
        notes.append(f"What was here is moved to {_shown(item.moved_to)}.")
    return _compare(item, side(view, before, "current"), side(view, item, "draft"), notes)


def _is_unchanged(source: Item, target: Item) -> bool:
    found = source.sighting.version
    return target.verdict.target.same_content(found if found.kind else source.record.base)


def _is_shown_against(source: Item, target: Item) -> bool:
    """Not where that would hide a file that is replaced, or lines that the new name makes the computer run."""
    kinds = (source.sighting.version.kind, target.sighting.version.kind, target.verdict.target.kind)
    return kinds == ("file", None, "file") and target.flag in (None, source.flag)


def _shown(path: str) -> str:
    return path if path.isprintable() else ascii(path)


def _compare(item: Item, current: Source, draft: Source, notes: list[str]) -> Diff:
    kinds = (item.sighting.version.kind, item.verdict.target.kind)
    if "folder" in kinds and "file" not in kinds:
        return Diff(change=item.id, form="folder", note=" ".join(notes) or None)
    if "folder" in kinds:
        notes.append("A folder replaces this file." if kinds[0] == "file" else "A file replaces this folder.")
    sources = [source for source in (current, draft) if source.size]
    if sources and all(map(_is_image, sources)):
        return Diff(change=item.id, form="image", note=" ".join(notes) or None)
    too_large = Diff(change=item.id, form="too_large", note=" ".join(notes) or None)
    if max(current.size, draft.size) > lines.TEXT_BYTES:
        return too_large
    old_data, new_data = current.read(0, current.size), draft.read(0, draft.size)
    if max(old_data.count(b"\n"), new_data.count(b"\n")) > lines.TEXT_LINES:
        return too_large
    old, new = lines.decode(old_data), lines.decode(new_data)
    if not old or not new:
        return Diff(change=item.id, form="binary", note=" ".join(notes) or None)
    if old[0] != new[0] and old_data and new_data:
        notes.append(f"The encoding changes from {old[0].label} to {new[0].label}.")
    elif (form := (new if new_data else old)[0]).codec == "latin_1":
        notes.append("This is not UTF-8, and is shown as Latin-1.")
    elif form.mark and not old_data:
        notes.append(f"The encoding is {form.label}.")
    return Diff(change=item.id, form="text", hunks=list(_hunks(old[1], new[1])), note=" ".join(notes) or None)


def _hunks(old: list[str], new: list[str]) -> Iterator[Hunk]:
    runs: list[list[Span]] = []
    for span in lines.compare(old, new):
        if not runs or span.start - runs[-1][-1].end > 2 * CONTEXT_LINES:
            runs.append([])
        runs[-1].append(span)
    for run in runs:
        done = start = max(run[0].start - CONTEXT_LINES, 0)
        shown = []
        for span in run:
            shown += [" " + line for line in old[done : span.start]]
            shown += ["-" + line for line in old[span.start : span.end]]
            shown += ["+" + line for line in new[span.new_start : span.new_end]]
            done = span.end
        shown += [" " + line for line in old[done : done + CONTEXT_LINES]]
        yield Hunk(old_start=start + 1, new_start=run[0].new_start - (run[0].start - start) + 1, lines=shown)
