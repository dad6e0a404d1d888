"""Finds an agent's pattern in UTF-8 text, in time linear in the text."""

import re
from typing import Any

import re2
import stringzilla

from nessie.protocol.arguments import SearchArguments
from nessie.protocol.errors import Code, NessieError

# RE2's worst case is this many steps for each byte.
LARGEST_PROGRAM = 10_000

_TOKEN = re.compile(r"\\.|\[\^?+\]?+(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*+\]|\{\d+,?\d*\}|.", re.S)
# Flags, and escapes longer than two characters, change what the characters after them mean.
_UNREAD_SYNTAX = re.compile(r"\(\?[^:]|\\[QpPx0-9]")


def clue(regex: str) -> str:
    """The longest text that every match of a valid expression holds, as far as a plain reading shows."""
    if _UNREAD_SYNTAX.search(regex):
        return ""
    runs, depth = [""], 0
    for token in _TOKEN.findall(regex):
        depth += {"(": 1, ")": -1}.get(token, 0)
        if depth:
            runs.append("")
        elif token == "|":
            return ""
        elif token[0] in "*?+{":
            runs[-1:] = [runs[-1][:-1], ""]
        elif token[0] in ".^$)[" or (token[0] == "\\" and token[1].isalnum()):
            runs.append("")
        else:
            runs[-1] += token[-1]
    return max(runs, key=len)


def _invalid(reason: str) -> NessieError:
    return NessieError(Code.PATTERN_INVALID, f"The pattern cannot be used: {reason}.")


def _compile(pattern: bytes, ignore_case: bool) -> Any:
    options = re2.Options()
    options.log_errors = False
    options.never_nl = options.never_capture = True
    options.case_sensitive = not ignore_case
    try:
        compiled = re2.compile(b"(?m)" + pattern, options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace").replace("(?m)", "")[:200]
        raise _invalid(f"{reason}. RE2 has no look-around or back-references") from None
    finally:
        # The library would keep 128 patterns of up to 8 MiB each.
        re2.purge()
    if compiled.programsize > LARGEST_PROGRAM:
        raise _invalid("it is too complex. Shorten it, or use smaller repeat counts")
    return compiled


class Matcher:
    def __init__(self, arguments: SearchArguments) -> None:
        pattern = arguments.pattern.encode(errors="replace")
        if b"\n" in pattern:
            raise _invalid("it holds a line break, and a search matches within one line")
        self._anchors_line_ends = arguments.regex and b"$" in pattern
        self._regex = None
        if arguments.regex or arguments.ignore_case:
            self._regex = _compile(pattern if arguments.regex else re2.escape(pattern), arguments.ignore_case)
        # Looking for plain text is several times faster than running an expression.
        self._clue = clue(arguments.pattern).encode(errors="replace") if arguments.regex else pattern
        self._ignore_case = arguments.ignore_case

    def prepare(self, data: bytes) -> bytes:
        """The text to give `find`: `$` must match before a carriage return too."""
        return data.replace(b"\r\n", b"\n") if self._anchors_line_ends and b"\r" in data else data

    def find(self, data: bytes, start: int) -> int:
        """Where the first match from the line at `start` on begins, or -1."""
        place: int = start
        if self._clue and not self._ignore_case:
            place = stringzilla.find(data, self._clue, start)
        elif self._clue and not start and self._clue.isascii() and data.isascii():
            # Beyond ASCII, RE2 alone decides which letters are the same.
            place = stringzilla.utf8_uncased_search(data, self._clue)
        if place < 0 or not self._regex:
            return place
        found = self._regex.search(data, max(data.rfind(b"\n", start, place) + 1, start))
        return int(found.start()) if found else -1
