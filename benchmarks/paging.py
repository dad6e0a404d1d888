"""Every page of a listing or a search."""

from collections.abc import Iterator
from typing import Any

from nessie.client.runs import Run

_LARGEST_PAGE = 10_000


def _items(run: Run, operation: str, key: str, **arguments: object) -> Iterator[dict[str, Any]]:
    cursor = None
    while True:
        page = run.call(operation, limit=_LARGEST_PAGE, cursor=cursor, **arguments)
        yield from page[key]
        if not (cursor := page["next_cursor"]):
            return


def files_named(run: Run, glob: str) -> set[str]:
    return {
        entry["path"] for entry in _items(run, "file.list", "entries", glob=glob) if entry["kind"] == "file"
    }


def matching_lines(run: Run, **query: object) -> set[tuple[str, int]]:
    return {(match["path"], match["line"]) for match in _items(run, "file.search", "matches", **query)}
