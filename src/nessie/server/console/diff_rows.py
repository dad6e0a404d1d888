"""A diff as numbered rows, a bounded piece at a time. Every character of it is in some piece."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, groupby, islice

from rapidfuzz.distance import Indel

from nessie.protocol.review import Diff
from nessie.protocol.text import INVISIBLE

# A longer line goes on in further rows.
_ROW_CHARACTERS = 2_000
# About the characters of markup in a piece: 600 ordinary rows at first, then 6,000 at a time.
_FIRST_PIECE, _LATER_PIECE = 100_000, 1_000_000
_ROW_WEIGHT, _INVISIBLE_WEIGHT = 120, 50

_WORD = re.compile(r"\w+|\s+|.")
_EMPHASIS_CHARACTERS = 400

Stretch = tuple[int, int, str]
"""The start and end of some characters of a row, and their class in the style sheet."""


@dataclass(slots=True)
class Row:
    sign: str
    """A space, `-` or `+`, or `@` for the head of a hunk."""
    text: str
    old: int | None = None
    new: int | None = None
    ending: str = ""
    """What to say of the line's ending, where that needs saying."""
    colours: list[Stretch] = field(default_factory=list)
    emphasis: list[Stretch] = field(default_factory=list)


@dataclass(frozen=True)
class Piece:
    rows: list[Row]
    first: bool
    added: int
    removed: int
    all_crlf: bool
    following: int | None
    """The row at which the next piece starts."""
    lines_left: int


def _rows(diff: Diff, mixed_endings: bool) -> Iterator[Row]:
    for hunk in diff.hunks:
        old, new = hunk.old_start, hunk.new_start
        yield Row("@", "", old, new)
        for line in hunk.lines:
            sign, text, ending = line[:1], line[1:], "No newline at end of file"
            if text.endswith("\n"):
                text, name = (text[:-2], "CRLF") if text.endswith("\r\n") else (text[:-1], "LF")
                ending = name if mixed_endings and sign != " " else ""
            row = Row(
                sign, text[:_ROW_CHARACTERS], None if sign == "+" else old, None if sign == "-" else new
            )
            for start in range(_ROW_CHARACTERS, len(text), _ROW_CHARACTERS):
                yield row
                row = Row(sign, text[start : start + _ROW_CHARACTERS])
            row.ending = ending
            yield row
            old, new = old + (sign != "+"), new + (sign != "-")


def _emphasise(removed: Row, added: Row) -> None:
    if max(len(removed.text), len(added.text)) > _EMPHASIS_CHARACTERS:
        return
    # In lines that share little, emphasis is only noise.
    if Indel.normalized_similarity(removed.text, added.text) < 0.6:
        return
    words = _WORD.findall(removed.text), _WORD.findall(added.text)
    old_at, new_at = ([0, *accumulate(map(len, side))] for side in words)
    for step in Indel.opcodes(*words):
        if step.tag == "delete":
            removed.emphasis.append((old_at[step.src_start], old_at[step.src_end], "word"))
        elif step.tag == "insert":
            added.emphasis.append((new_at[step.dest_start], new_at[step.dest_end], "word"))


def _emphasise_replacements(rows: list[Row]) -> None:
    before: list[Row] = []
    for sign, group in groupby(rows, lambda row: row.sign):
        run = list(group)
        if sign == "+":
            for removed, added in zip(before, run, strict=False):
                _emphasise(removed, added)
        before = run if sign == "-" else []


def piece(diff: Diff, start: int) -> Piece:
    lines = [line for hunk in diff.hunks for line in hunk.lines]
    crlf = {line.endswith("\r\n") for line in lines if line.endswith("\n")}
    rest = islice(_rows(diff, mixed_endings=len(crlf) > 1), start, None)
    rows, room = [], _LATER_PIECE if start else _FIRST_PIECE
    for row in rest:
        rows.append(row)
        room -= _ROW_WEIGHT + len(row.text) + _INVISIBLE_WEIGHT * len(INVISIBLE.findall(row.text))
        if room < 0:
            break
    _emphasise_replacements(rows)
    left = [row.sign != "@" and (row.old, row.new) != (None, None) for row in rest]
    return Piece(
        rows=rows,
        first=start == 0,
        added=sum(line.startswith("+") for line in lines),
        removed=sum(line.startswith("-") for line in lines),
        all_crlf=crlf == {True},
        following=start + len(rows) if left else None,
        lines_left=sum(left),
    )
