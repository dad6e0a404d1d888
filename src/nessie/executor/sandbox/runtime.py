"""The read-only system that guests run on."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Runtime:
    root: Path
    """Its tree of files."""
