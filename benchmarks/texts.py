"""Generated files. No two have the same content, so an answer for the wrong file is noticed."""

from collections.abc import Mapping
from pathlib import Path

from nessie.protocol.signing import digest

FILE_BYTES = 4096
SMALL_BYTES = 1024


def text(label: str, size: int = FILE_BYTES) -> str:
    """`size` bytes in short lines, of which the first is `label`."""
    lines = (f"value = {digest(f'{label} {number}'.encode())[:55]}" for number in range(size // 64))
    return "\n".join([label, *lines])[: size - 1] + "\n"


def small_files(count: int, label: str = "") -> dict[str, str]:
    """Contents by path, a hundred to a folder."""
    paths = (f"part-{number // 100}/file-{number}.txt" for number in range(count))
    return {path: text(label + path, SMALL_BYTES) for path in paths}


def save(folder: Path, files: Mapping[str, str]) -> Path:
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(content)
    return folder
