"""The text side of file.edit: a literal replacement that leaves the file's line endings as they are."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice

from nessie.executor.workspace import lookalikes, text
from nessie.protocol.errors import Code, NessieError
from nessie.protocol.model import MIB

EDIT_BYTES = 32 * MIB
MOST_REPLACEMENTS = 1_000_000
_HINT_LINES = 12
_HINT_CHARACTERS = 200
_HINT_SEARCHED_LINES = 200_000


def too_large() -> NessieError:
    return NessieError(
        Code.TOO_LARGE,
        f"file_edit works on files of up to {EDIT_BYTES // MIB} MiB, before and after, with up to "
        f"{MOST_REPLACEMENTS:,} replacements.",
    )


def replace(content: str, old: str, new: str, *, everywhere: bool) -> tuple[str, int]:
    """The new text and the number of replacements.

    A line feed in `old` matches either line ending, and the endings in `new` become the one in use at that
    place, unless the edit is about endings or `old` shows them mixed there.
    """
    if text.with_lf(old) != text.with_lf(new):
        old, new = _with_endings_of(content, old, new)
    adapting = "\r" not in old and "\r\n" in content
    plain = content.replace("\r\n", "\n") if adapting else content
    first = plain.find(old)
    if first < 0:
        raise NessieError(Code.EDIT_NO_MATCH, f"old is not in the file. {_nearest(plain, old)}")
    if not everywhere and plain.find(old, first + 1) >= 0:
        raise _ambiguous(plain, old)
    count = plain.count(old)
    if count > MOST_REPLACEMENTS or len(content) + count * (len(new) - len(old)) > EDIT_BYTES:
        raise too_large()
    if not adapting:
        return content.replace(old, new), count

    # Where, in `plain`, each line feed stands that had a carriage return before it.
    crlfs = [found.start() - index for index, found in enumerate(re.finditer("\r\n", content))]
    new_crlf = text.with_crlf(new)
    parts, done, line_end = [], 0, -1
    for start in _places(plain, old, len(old)):
        if line_end < start:
            line_end = plain.find("\n", start)
            line_end = len(plain) if line_end < 0 else line_end
            ending = line_end if line_end < len(plain) else plain.rfind("\n")
            crlf = crlfs[min(bisect_left(crlfs, ending), len(crlfs) - 1)] == ending
        parts += [content[done : start + bisect_left(crlfs, start)], new_crlf if crlf else new]
        done = start + len(old) + bisect_left(crlfs, start + len(old))
    return "".join([*parts, content[done:]]), count


def _with_endings_of(content: str, old: str, new: str) -> tuple[str, str]:
    if "\r" not in old or old not in content:
        return text.with_lf(old), text.with_lf(new) if "\n" in content else new
    # An `old` that ends with a carriage return may stop in the middle of a line ending.
    matched = old + "\n" if old.endswith("\r") and old + "\n" in content else old
    is_all_crlf = 0 < matched.count("\r\n") == matched.count("\n")
    return old, text.with_crlf(new) if is_all_crlf else new


def _places(content: str, old: str, step: int) -> Iterator[int]:
    place = content.find(old)
    while place >= 0:
        yield place
        place = content.find(old, place + step)


def _ambiguous(content: str, old: str) -> NessieError:
    numbers = [str(content.count("\n", 0, place) + 1) for place in islice(_places(content, old, 1), 10)]
    return NessieError(
        Code.EDIT_AMBIGUOUS,
        f"old is in the file {max(content.count(old), len(numbers))} times, first on lines "
        f"{', '.join(numbers)}. Add neighbouring text to make it unique, or set replace_all.",
    )


def _nearest(content: str, old: str) -> str:
    """The lines most like `old`. The longest lines of `old` each vote for a place where it would start."""
    from rapidfuzz import fuzz, process

    lines = content.split("\n", _HINT_SEARCHED_LINES)[:_HINT_SEARCHED_LINES]
    choices = [line.strip()[:_HINT_CHARACTERS] for line in lines]
    wanted = [line.strip()[:_HINT_CHARACTERS] for line in old.split("\n", _HINT_LINES)[:_HINT_LINES]]
    votes: dict[int, float] = {}
    for offset in sorted(range(len(wanted)), key=lambda offset: -len(wanted[offset]))[:4]:
        for _, score, index in process.extract(wanted[offset], choices, scorer=fuzz.ratio, score_cutoff=30):
            start = max(index - offset, 0)
            votes[start] = votes.get(start, 0) + score * len(wanted[offset])
    if not any(votes.values()):
        return "No line is like it. Read the file again."
    start = max(votes, key=votes.__getitem__)
    shown = enumerate(lines[start : start + len(wanted)], start + 1)
    pairs = zip(lines[start : start + len(wanted)], old.split("\n", _HINT_LINES), strict=False)
    unseen = next(filter(None, (lookalikes.difference(*pair) for pair in pairs)), "Spaces and tabs count.")
    return f"{unseen} The nearest lines are:\n" + "\n".join(
        f"{number}: {line[:_HINT_CHARACTERS]}" for number, line in shown
    )
