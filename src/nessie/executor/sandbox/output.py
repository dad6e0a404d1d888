"""Fitting what a command printed into a result. No I/O."""

from typing import NamedTuple

_MARK = "\n[… {:,} bytes left out. To see them, send the output to a file and read that. …]\n"
_MARK_BYTES = len(_MARK.format(2**63).encode())


class Printed(NamedTuple):
    kept: bytes
    """All of it, or else a head and a tail that are each as long as the whole limit."""
    size: int


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


def _cost(data: bytes) -> int:
    """A byte that is not UTF-8 is shown by a character of three."""
    return len(_text(data).encode())


def _is_inside_character(data: bytes, at: int) -> bool:
    return 0 < at < len(data) and data[at] & 0xC0 == 0x80


def _head_size(data: bytes, room: int) -> int:
    size = room
    while (cost := _cost(data[:size])) > room:
        size = min(size - 1, size * room // cost)
    return next((at for at in range(size, size - 4, -1) if not _is_inside_character(data, at)), size)


def _tail_start(data: bytes, room: int) -> int:
    start = max(0, len(data) - room)
    while _is_inside_character(data, start) and start < len(data) - room + 3:
        start += 1
    while (cost := _cost(data[start:])) > room:
        start += (cost - room + 2) // 3
    return start


def _cut(printed: Printed, room: int) -> str:
    half = (room - _MARK_BYTES) // 2
    head, tail = (
        printed.kept[: _head_size(printed.kept, half)],
        printed.kept[_tail_start(printed.kept, half) :],
    )
    return _text(head) + _MARK.format(printed.size - len(head) - len(tail)) + _text(tail)


def fit(stdout: Printed, stderr: Printed, limit: int) -> tuple[str, str, bool]:
    """Both as text within `limit` bytes together, and whether one was cut. Each gets what the other leaves."""
    costs = _cost(stdout.kept), _cost(stderr.kept)
    texts, truncated = [], False
    for printed, cost, other in zip((stdout, stderr), costs, reversed(costs), strict=True):
        room = max(limit // 2, limit - other)
        texts.append(_cut(printed, room) if cost > room else _text(printed.kept))
        truncated |= cost > room
    return texts[0], texts[1], truncated
