"""What the rows of one run share."""

import math
import os
import tempfile
from functools import cached_property
from pathlib import Path

from benchmarks import corpora


class Bench:
    def __init__(self, scratch: Path, *, quick: bool) -> None:
        self._scratch = scratch
        self.quick = quick
        self.load_at_start = os.getloadavg()[0]
        self.versions: set[str] = set()
        """The peers and corpora that were used, for the report."""

    def scaled(self, count: int) -> int:
        return math.ceil(count / 5) if self.quick else count

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch))

    @cached_property
    def medium(self) -> Path:
        """This run's own copy, as is `large`."""
        return self._copy("medium", corpora.medium())

    @cached_property
    def large(self) -> Path:
        return self._copy("large", corpora.large())

    def _copy(self, size: str, corpus: corpora.Corpus) -> Path:
        folder = self.new_folder()
        corpora.copy(corpus, folder)
        self.versions.add(f"{size} is {corpus.name}, {len(corpora.files_in(folder)):,} files")
        return folder
