"""Paths as agents give them, and the spellings that a disk may take for one name.

Inside the package a path is relative, has `/` between its names, and is empty for the root.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from nessie.protocol import limits
from nessie.protocol.errors import Code, NessieError

NAME_BYTES = 255
DEEPEST_PATH = 128

# HFS+ passes over these characters when it compares names.
_IGNORABLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
# FAT, NTFS and SMB drop dots and spaces from the end of a name.
_TRAILING = re.compile(r"(?<=[^/. ])[. ]+(?=/|\Z)")
_UNSPEAKABLE = re.compile("[\0\ud800-\udfff]|\\\\x[89a-f][0-9a-f]")
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:[/\\]|~/")
_GIT = re.compile(r"(?:^|/)(?:\.git|git~1)(?:[/:]|\Z)")
_WINDOWS_DEVICE = re.compile(r"(?:con|prn|aux|nul|conin\$|conout\$|(?:com|lpt)[0-9¹²³]) *(?:\.|\Z)", re.I)
_WINDOWS_CHARACTER = re.compile(r'[<>:"|?*\\\x00-\x1f]')


def parse(given: str) -> list[str]:
    """The names of an agent's path. The root has none."""
    if _ABSOLUTE.match(given):
        raise invalid("The path is absolute. Give it relative to the workspace root, such as src/main.py.")
    if _UNSPEAKABLE.search(given):
        raise invalid(
            "The path holds a NUL or bytes that are not UTF-8. Only the owner can rename such a file."
        )
    parts = [part for part in given.split("/") if part and part != "."]
    if ".." in parts:
        raise invalid("The path holds `..`. Give it from the workspace root down, such as src/main.py.")
    return parts


def invalid(message: str) -> NessieError:
    return NessieError(Code.PATH_INVALID, message)


def in_git(path: str) -> bool:
    return _GIT.search(fold(path)) is not None


def check_draftable(path: str) -> None:
    """Refuse a path that no draft may hold."""
    if in_git(path):
        raise invalid(
            f"{show(path)} is git's own data, which a draft cannot change. Change the working files."
        )
    if _UNSPEAKABLE.search(path):
        raise invalid(f"The name of {show(path)} is not UTF-8. Only the owner can rename or delete it.")
    if len(path) > limits.PATH_CHARACTERS or path.count("/") >= DEEPEST_PATH:
        raise invalid(
            f"A path can have {DEEPEST_PATH} levels and {limits.PATH_CHARACTERS:,} characters at most."
        )
    if len(split(path)[1].encode()) > NAME_BYTES:
        raise invalid(f"A name in the path is longer than {NAME_BYTES} bytes. Choose a shorter one.")


def windows_problem(path: str) -> str | None:
    """Why Windows cannot hold this path, if it cannot."""
    for name in path.split("/"):
        if _WINDOWS_DEVICE.match(name):
            return f"On Windows, {name} is the name of a device."
        if found := _WINDOWS_CHARACTER.search(name):
            return f"On Windows, a name cannot hold {found[0]!r}."
        if name.endswith((".", " ")):
            return "On Windows, a name cannot end with a dot or a space."
    return None


def fold(path: str) -> str:
    """One spelling for all those that some disk takes for the same path."""
    if path.isascii():
        path = path.lower()
    else:
        # Through the upper case, because NTFS and exFAT compare there: a dotless i becomes I.
        path = compose(unicodedata.normalize("NFD", _IGNORABLE.sub("", path)).casefold().upper().casefold())
    if "./" in path or " /" in path or path.endswith((".", " ")):
        return _TRAILING.sub("", path)
    return path


def compose(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def meant(name: str, candidates: Iterable[str], *, case_blind: bool) -> str | None:
    """Which of a folder's names its owner would mean by `name`. Where two could be meant, neither is."""
    same = fold if case_blind else compose
    alike = [candidate for candidate in candidates if same(candidate) == same(name)]
    if name in alike:
        return name
    if len(alike) > 1:
        raise invalid(f"Several names look like {name}. List the folder and copy the one that you mean.")
    return alike[0] if alike else None


def show(path: str) -> str:
    """The path for a result or message. Bytes that are not UTF-8 are spelled as `parse` refuses them."""
    if path.isascii():
        return path or "."
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def split(path: str) -> tuple[str, str]:
    folder, _, name = path.rpartition("/")
    return folder, name


def parents(path: str) -> Iterator[str]:
    """The folders above `path`, from the top down, without the root."""
    end = path.find("/")
    while end >= 0:
        yield path[:end]
        end = path.find("/", end + 1)


def all_parents(paths: Iterable[str]) -> list[str]:
    """The folders above any of these paths, each before its own parent."""
    return sorted({parent for path in paths for parent in parents(path)}, reverse=True)


def order(path: str) -> str:
    """A sort key that puts a folder's entries straight after it."""
    return path.replace("/", "\0")
