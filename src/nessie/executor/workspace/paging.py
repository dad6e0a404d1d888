"""Cursors, and the room that a page has."""

import base64
import json
from typing import Any

from nessie.protocol.errors import Code, NessieError


def cursor(*place: str | int) -> str:
    text = json.dumps(place, ensure_ascii=False, separators=(",", ":"))
    return base64.urlsafe_b64encode(text.encode(errors="surrogatepass")).decode()


def place(given: str, *types: type) -> list[Any]:
    """What `cursor` was given, if it was of these types."""
    try:
        found = json.loads(base64.urlsafe_b64decode(given).decode(errors="surrogatepass"))
    except (ValueError, RecursionError):
        found = None
    if not isinstance(found, list) or tuple(map(type, found)) != types:
        raise NessieError(
            Code.INVALID_ARGUMENTS,
            "The cursor is not a next_cursor of this operation. Start again without it.",
        )
    return found


class Room:
    """Counts the bytes of a page. The first item always fits, so that paging always gets on."""

    def __init__(self, size: int, *, per_item: int) -> None:
        self._left = size
        self._per_item = per_item
        self._empty = True

    def takes(self, text: str) -> bool:
        plain = text.isascii() and text.isprintable() and '"' not in text and "\\" not in text
        self._left -= self._per_item + (len(text) if plain else len(json.dumps(text)))
        fits, self._empty = self._empty or self._left >= 0, False
        return fits
