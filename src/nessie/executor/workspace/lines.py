"""Comparing and merging lines. The work is bounded by counting, so the same input gives the same answer."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from nessie.executor.workspace import text
from nessie.protocol.model import MIB

TEXT_BYTES = 4 * MIB
"""Larger files are neither merged nor shown as lines."""
TEXT_LINES = 200_000

# An exact comparison takes one bit for each pair of lines.
_PAIRS_AT_ONCE = 2**27
_PAIRS_IN_ALL = 2**30


class Span(NamedTuple):
    """The old lines from `start` to `end` become the new lines from `new_start` to `new_end`."""

    start: int
    end: int
    new_start: int
    new_end: int


def compare(old: Sequence[str], new: Sequence[str]) -> list[Span]:
    """The differences, in order. Past the bound they are still right, but no longer the fewest."""
    from rapidfuzz.distance import Indel

    numbers: dict[str, int] = {}
    a, b = ([numbers.setdefault(line, len(numbers)) for line in side] for side in (old, new))
    whole = _trim(a, b, Span(0, len(a), 0, len(b)))
    spans: list[Span] = []
    budget = _PAIRS_IN_ALL
    for gap in [whole] if _pairs(whole) <= _PAIRS_AT_ONCE else _between_unique_lines(a, b, whole):
        start, end, new_start, new_end = gap = _trim(a, b, gap)
        if not 0 < _pairs(gap) <= min(_PAIRS_AT_ONCE, budget):
            _add(spans, gap)
            continue
        budget -= _pairs(gap)
        for tag, i, i_end, j, j_end in Indel.opcodes(a[start:end], b[new_start:new_end]).as_list():
            if tag != "equal":
                _add(spans, Span(start + i, start + i_end, new_start + j, new_start + j_end))
    return spans


def _pairs(span: Span) -> int:
    return (span.end - span.start) * (span.new_end - span.new_start)


def _add(spans: list[Span], span: Span) -> None:
    if spans and (spans[-1].end, spans[-1].new_end) == (span.start, span.new_start):
        spans[-1] = spans[-1]._replace(end=span.end, new_end=span.new_end)
    elif span.start < span.end or span.new_start < span.new_end:
        spans.append(span)


def _trim(a: list[int], b: list[int], span: Span) -> Span:
    start, end, new_start, new_end = span
    while start < end and new_start < new_end and a[start] == b[new_start]:
        start, new_start = start + 1, new_start + 1
    while start < end and new_start < new_end and a[end - 1] == b[new_end - 1]:
        end, new_end = end - 1, new_end - 1
    return Span(start, end, new_start, new_end)


def _between_unique_lines(a: list[int], b: list[int], span: Span) -> Iterator[Span]:
    """Cut at the longest rising run of lines that each side has exactly once."""
    in_a, in_b = Counter(a), Counter(b)
    places = {b[j]: j for j in range(span.new_start, span.new_end) if in_a[b[j]] == in_b[b[j]] == 1}
    # ends[n] is the lowest place at which a run of n + 1 lines can end, and last[n] that run's last line.
    ends: list[int] = []
    last: list[int] = []
    previous: dict[int, int] = {}
    for i in range(span.start, span.end):
        if a[i] in places:
            length = bisect_left(ends, places[a[i]])
            previous[i] = last[length - 1] if length else -1
            ends[length : length + 1], last[length : length + 1] = [places[a[i]]], [i]
    cuts = [(span.end, span.new_end)]
    i = last[-1] if last else -1
    while i >= 0:
        cuts.append((i, places[a[i]]))
        i = previous[i]
    cuts.append((span.start - 1, span.new_start - 1))
    for (i, j), (end, new_end) in pairwise(reversed(cuts)):
        yield Span(i + 1, end, j + 1, new_end)


def decode(data: bytes) -> tuple[text.Form, list[str]] | None:
    """A file's lines. Text in an unknown 8-bit encoding is read as Latin-1, which keeps every byte."""
    for form in (text.form_of(data), text.Form("latin_1")):
        if (content := form.decode(data)) is not None:
            return form, text.lines(content)
    return None


def merge(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Both sides' changes to `base`, or None where they overlap or the three are not text of one form."""
    if any(data.count(b"\n") > TEXT_LINES for data in (base, ours, theirs)):
        return None
    sides = [side for side in map(decode, (base, ours, theirs)) if side]
    if len(sides) < 3 or len({form for form, _ in sides}) > 1:
        return None
    form, old = sides[0]
    edits = {
        (span.start, span.end, "".join(new[span.new_start : span.new_end]))
        for _, new in sides[1:]
        for span in compare(old, new)
    }
    parts, done, inserted = [], 0, False
    for index, (start, end, replacement) in enumerate(sorted(edits)):
        # Nothing says whether an insertion belongs before or after the other side's change beside it.
        if start < done or (index and start == done and (inserted or start == end)):
            return None
        parts += [*old[done:start], replacement]
        done, inserted = end, start == end
    return form.mark + form.encode("".join([*parts, *old[done:]]))
