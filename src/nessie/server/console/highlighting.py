"""Syntax colours for rows of a diff.

A lexer's regular expressions can run for hours on crafted text and hold the interpreter's lock all the
while, so they run in a process of their own, with a deadline. That process answers only with positions:
the text that a person reads never passes through it. Rows that it does not reach in time stay plain.
"""

import asyncio
import json
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path

from nessie.server.console.diff_rows import Row

_SECONDS = 2
_LEXER = Path(__file__).with_name("lexer.py")
_threads = ThreadPoolExecutor(2, "highlighting")

File = tuple[str, list[Row]]


def _passages(files: Sequence[File]) -> Iterator[File]:
    """Each side of each hunk, as it stands in its file."""
    for name, rows in files:
        for is_head, group in groupby(rows, lambda row: row.sign == "@"):
            if not is_head:
                hunk = list(group)
                if any(row.sign == "-" for row in hunk):
                    yield name, [row for row in hunk if row.sign != "+"]
                yield name, [row for row in hunk if row.sign != "-"]


def _colour(files: Sequence[File]) -> None:
    passages = list(_passages(files))
    if not passages:
        return
    asked = json.dumps([(name, [row.text for row in rows]) for name, rows in passages])
    try:
        # By its path, as importing it by name would load the whole server.
        answer = subprocess.run(
            [sys.executable, "-P", _LEXER, str(_SECONDS)],
            input=asked.encode(),
            capture_output=True,
            timeout=10 * _SECONDS,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return
    whole_lines = answer.split(b"\n")[:-1]
    for (_, rows), line in zip(passages, whole_lines, strict=False):
        for row, colours in zip(rows, json.loads(line), strict=False):
            row.colours = colours


async def colour(files: Sequence[File]) -> None:
    await asyncio.wrap_future(_threads.submit(_colour, files))
