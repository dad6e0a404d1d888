import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.browser import browser, page  # noqa: F401
from tests.support.programs import program

PROJECT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the project as it is in this checkout, committed or not."""
    git, copy = program("git"), tmp_path_factory.mktemp("repository")
    listed = subprocess.check_output([git, "ls-files", "-zco", "--exclude-standard"], cwd=PROJECT, text=True)
    for name in filter(None, listed.split("\0")):
        if (PROJECT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(PROJECT / name, copy / name)
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for step in (["init", "-q"], ["add", "-A"], [*identity, "commit", "-qm", "All"]):
        subprocess.run([git, *step], cwd=copy, check=True)
    return copy


@pytest.fixture
def new_user(tmp_path):
    """The environment of someone who has never run Nessie, with packages from the wheels that scripts/test fetched."""
    wheels = PROJECT / ".cache" / "wheels"
    assert wheels.is_dir(), "run scripts/test once: it fetches the wheels that this test installs from"
    (tmp_path / "home").mkdir()
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("NESSIE_", "XDG_", "PYTHON", "PIP_"))
    }
    return kept | {"HOME": str(tmp_path / "home"), "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels)}
