"""Differences between two lines that cannot be seen: invisible characters, odd spaces and normalisation."""

import unicodedata
from itertools import takewhile

_COMPARED_CHARACTERS = 2000


def difference(line: str, old: str) -> str | None:
    """A sentence that names the code points, where `line` only looks as if it held `old`."""
    line, old = line[:_COMPARED_CHARACTERS], old[:_COMPARED_CHARACTERS]
    looks = [_look(character) for character in line]
    wanted = "".join(map(_look, old))
    start = "".join(looks).find(wanted)
    if old in line or not wanted or start < 0:
        return None
    rest = line[[index for index, look in enumerate(looks) for _ in look][start] :]
    same = len(list(takewhile(bool, map(str.__eq__, rest, old))))
    return f"The file has {_name(rest[same:])} where old has {_name(old[same:])}."


def _look(character: str) -> str:
    is_invisible = unicodedata.category(character) == "Cf" or "\ufe00" <= character <= "\ufe0f"
    return "" if is_invisible else unicodedata.normalize("NFKD", character)


def _name(rest: str) -> str:
    """The first character, with the accent that follows it."""
    shown = rest[:2] if rest[1:] and unicodedata.combining(rest[1]) else rest[:1]
    return (
        " + ".join(f"U+{ord(each):04X} {unicodedata.name(each, '')}".strip() for each in shown) or "nothing"
    )
