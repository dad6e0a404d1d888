"""Finds an agent's pattern in UTF-8 text, in time linear in the text."""

import re2

from nessie.protocol.arguments import SearchArguments
from nessie.protocol.errors import Code, NessieError

# RE2's worst case is this many steps for each byte.
LARGEST_PROGRAM = 10_000


def _invalid(reason: str) -> NessieError:
    return NessieError(Code.PATTERN_INVALID, f"The pattern cannot be used: {reason}.")


class Matcher:
    def __init__(self, arguments: SearchArguments) -> None:
        pattern = arguments.pattern.encode(errors="replace")
        if b"\n" in pattern:
            raise _invalid("it holds a line break, and a search matches within one line")
        self._literal = None if arguments.regex or arguments.ignore_case else pattern
        self.anchors_line_ends = arguments.regex and b"$" in pattern
        if self._literal:
            return
        options = re2.Options()
        options.log_errors = False
        options.never_nl = options.never_capture = True
        options.case_sensitive = not arguments.ignore_case
        try:
            self._regex = re2.compile(
                b"(?m)" + (pattern if arguments.regex else re2.escape(pattern)), options
            )
        except re2.error as error:
            reason = error.args[0].decode(errors="replace").replace("(?m)", "")[:200]
            raise _invalid(f"{reason}. RE2 has no look-around or back-references") from None
        finally:
            # The library would keep 128 patterns of up to 8 MiB each.
            re2.purge()
        if self._regex.programsize > LARGEST_PROGRAM:
            raise _invalid("it is too complex. Use smaller repeat counts")

    def find(self, data: bytes, start: int) -> int:
        """Where the first match from the line at `start` on begins, or -1."""
        if self._literal:
            return data.find(self._literal, start)
        found = self._regex.search(data, start)
        return int(found.start()) if found else -1
