"""Patterns in .gitignore syntax, matched by RE2 so that none can take more than linear time.

A pattern judges one entry, not what lies under it. It is matched against `d` or `f`, then the path.
"""

import re
from collections.abc import Iterable

import re2

from nessie.protocol.errors import Code, NessieError

LONGEST_PATTERN = 1024

_TOKEN = re.compile(r"\\.|\*\*+/?|\[[!^]?+\]?+(?:\[:[a-z]+:\]|\\.|[^\]\\])*+\]|.", re.S)
_CLASS_TOKEN = re.compile(r"\[:[a-z]+:\]|\\.|.", re.S)
_WILDCARDS = {"*": "[^/]*", "?": "[^/]"}


def _options() -> re2.Options:
    options = re2.Options()
    options.dot_nl = True
    options.log_errors = False
    return options


def _literal(token: str) -> str:
    return f"\\x{{{ord(token[-1]):x}}}"


def _character_class(token: str) -> str:
    negated = token[1] in "!^"
    members = _CLASS_TOKEN.findall(token[1 + negated : -1])
    body = "".join(member if member == "-" or len(member) > 2 else _literal(member) for member in members)
    if body.startswith("-"):
        body = _literal("-") + body[1:]
    return f"[^/{body}]" if negated else f"[{body}]"


def _translate(pattern: str, *, braces: bool = False) -> str:
    """The regular expression for one pattern. Raises `ValueError` with the reason."""
    body = pattern.removesuffix("/")
    if not body.strip("/") or len(pattern) > LONGEST_PATTERN:
        raise ValueError(f"it must name something, in {LONGEST_PATTERN} characters at most")
    parts = [] if "/" in body else ["(?:.*/)?"]
    tokens = _TOKEN.findall(body.removeprefix("/"))
    depth = 0
    for index, token in enumerate(tokens):
        starts_name = index == 0 or tokens[index - 1].endswith(("/", "{", ",") if depth else "/")
        if token in ("[", "\\"):
            raise ValueError("a [ is not closed" if token == "[" else "it ends with a backslash")
        if token.startswith("**"):
            if token.endswith("/"):
                parts.append("(?:.*/)?" if starts_name else "[^/]*/")
            else:
                ends = tokens[index + 1 : index + 2] in ([], ["}"], [","])
                parts.append(".*" if starts_name and ends else "[^/]*")
        elif token.startswith("["):
            parts.append(_character_class(token))
        elif braces and (token == "{" or (depth and token in ",}")):
            depth += {"{": 1, ",": 0, "}": -1}[token]
            parts.append({"{": "(?:", ",": "|", "}": ")"}[token])
        else:
            parts.append(_WILDCARDS.get(token) or _literal(token))
    if depth:
        raise ValueError("a { is not closed")
    return ("d" if pattern.endswith("/") else "[df]") + "".join(parts)


def _subject(path: str, folder: bool) -> bytes:
    return (("d" if folder else "f") + path).encode(errors="replace")


class Patterns:
    """A list of patterns in which the last match decides, and `!` turns a pattern round."""

    def __init__(self, patterns: Iterable[str], *, braces: bool = False, lenient: bool = False) -> None:
        """Raises `ValueError` for a bad pattern, unless `lenient`: then it is passed over, as git does."""
        self._set = re2.Set.FullMatchSet(_options())
        self._verdicts: list[bool] = []
        for pattern in patterns:
            try:
                self._add(pattern, braces)
            except ValueError:
                if not lenient:
                    raise
        try:
            self._set.Compile()
        except re2.error:
            raise ValueError("it is too complex") from None

    def _add(self, pattern: str, braces: bool) -> None:
        try:
            self._set.Add(_translate(pattern.removeprefix("!"), braces=braces))
        except re2.error:
            raise ValueError("a [range] in it is not valid") from None
        self._verdicts.append(not pattern.startswith("!"))

    def verdict(self, path: str, folder: bool) -> bool | None:
        """None where no pattern speaks of the entry."""
        matched = self._verdicts and self._set.Match(_subject(path, folder))
        return self._verdicts[max(matched)] if matched else None


class Glob:
    """An agent's `glob`. One that has a slash may start at the root, or at the folder being searched."""

    def __init__(self, glob: str, top: str, *, with_contents: bool) -> None:
        self._wanted = not glob.startswith("!")
        glob = glob.removeprefix("!")
        globs = [glob[1:] if glob.startswith("./") else glob]
        anchored = "/" in globs[0].removesuffix("/")
        if with_contents:
            globs.append(("" if anchored else "**/") + globs[0].removesuffix("/") + "/**")
        self._start = len(top) + 1 if top else 0
        self._also_from_root = anchored and bool(top)
        try:
            self._patterns = Patterns(globs, braces=True)
        except ValueError as error:
            raise NessieError(Code.PATTERN_INVALID, f"The glob cannot be used: {error}.") from None

    def matches(self, path: str, folder: bool) -> bool:
        found = self._patterns.verdict(path[self._start :], folder) or (
            self._also_from_root and self._patterns.verdict(path, folder)
        )
        return bool(found) == self._wanted
