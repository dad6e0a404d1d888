"""The names that editors and people give to copies of a file. A copy is hidden where its original is."""

import re

from nessie.executor.workspace import names

_WORDS = ("bak", "bk", "bkp", "backup", "old", "orig", "save", "tmp", "copy")
_ENDING = re.compile(rf"(?:\.~\d+~|\.un~|~|\.sw[a-p]|[-._ ](?:{'|'.join(_WORDS)})(?:[-._ ]?\d+)?)\Z")

PATTERNS = ("*~", "[#]*#", "*.sw[a-p]", f"*[-._ ]{{{','.join(_WORDS)}}}{{,[0-9]*,[-._ ][0-9]*}}")
"""They match every name that has `originals`."""


def originals(path: str) -> list[str]:
    """The paths that this folded one may be a copy of."""
    above, name = names.split(path)
    found = [name[1:-1]] if name[:1] == name[-1:] == "#" else []
    while len(name) <= 4 * names.NAME_BYTES and (ending := _ENDING.search(name)):
        name = name[: ending.start()]
        found.append(name)
        # Vim puts a dot in front, unless there is one.
        if ending[0].startswith((".sw", ".un~")):
            found.append(name.removeprefix("."))
    return [names.join(above, name) for name in found if name]
