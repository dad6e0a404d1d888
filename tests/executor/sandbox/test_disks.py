"""When a kept disk may no longer be used."""

import asyncio
import os
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest

from nessie.executor.gateway.origins import Origins
from nessie.executor.sandbox.settings import Sandbox
from nessie.executor.workspace import Rules, Workspace
from nessie.protocol.arguments import CommandArguments
from tests.support.guests import CAPS, RUN, bare_sessions

COPY = "python3 -c 'import creds'; mkdir -p .venv; cp creds.py .venv; cp creds.py ~"
FIND = "grep -rl canary __pycache__ .venv ~ | wc -l"
OPEN, HIDING = Rules(), Rules(hidden=("creds.py",))


async def sh(sessions, line, run="run"):
    arguments = CommandArguments(program="sh", args=["-c", line])
    provenance = RUN.model_copy(update={"run": run})
    result = await sessions.run(
        provenance, arguments, Sandbox(backend="namespace", **CAPS), Origins(), command=run
    )
    return result["stdout"].strip()


@dataclass
class Computer:
    folder: Path

    def live(self, scenario, rules=OPEN, root="project"):
        """One life of a daemon."""

        async def life():
            with closing(Workspace(self.folder / root, self.folder / f"state-{root}", rules)) as workspace:
                sessions = bare_sessions(self.folder / "guests", workspace)
                try:
                    return await scenario(sessions, workspace)
                finally:
                    await sessions.stop_all()

        return asyncio.run(life())

    def sh(self, line, rules=OPEN, root="project"):
        return self.live(lambda sessions, _: sh(sessions, line), rules, root)

    def disks(self):
        return list(self.folder.glob("guests/disks-1/*/*"))

    def age(self, days):
        then = time.time() - days * 24 * 3600
        for disk in self.disks():
            for path in (disk, *disk.iterdir()):
                os.utime(path, (then, then))


@pytest.fixture
def computer(runtime, tmp_path):
    for root in ("project", "other"):
        (tmp_path / root).mkdir()
    (tmp_path / "project/creds.py").write_text("KEY = 'canary'\n")
    return Computer(tmp_path)


@pytest.mark.parametrize("before", [OPEN, Rules(hidden=("creds.py",), visible=("creds.py",))])
def test_copies_of_a_file_are_gone_once_it_is_hidden(computer, before):
    assert computer.sh(f"{COPY}; {FIND}", before) == "3"
    assert computer.sh(FIND, HIDING) == "0"
    assert len(computer.disks()) == 1


def test_a_disk_stays_when_less_is_hidden_and_goes_when_that_is_hidden_again(computer):
    computer.sh("touch ~/kept", HIDING)
    assert computer.sh(f"{COPY}; ls ~/kept") == "/home/guest/kept"
    assert computer.sh(FIND) == "3"
    assert computer.sh(FIND, HIDING) == "0"


def test_a_disk_that_a_guest_still_holds_is_not_copied_once_more_is_hidden(computer):
    async def scenario(sessions, workspace):
        await sh(sessions, COPY, "first")
        workspace.rules = HIDING
        return await sh(sessions, FIND, "second")

    assert computer.live(scenario) == "0"
    assert computer.sh(FIND, HIDING) == "0"


def test_another_root_gets_no_disk_of_the_last(computer):
    computer.sh(COPY)
    assert computer.sh(FIND, root="other") == "0"


def test_a_disk_whose_record_is_damaged_is_dropped(computer):
    computer.sh(COPY)
    (computer.disks()[0] / "exposure.json").write_text("{")
    assert computer.sh(FIND) == "0"


def test_a_disk_is_removed_after_thirty_days_without_use(computer):
    computer.sh(COPY)
    computer.age(29)
    assert computer.sh(FIND) == "3"
    computer.age(31)
    computer.live(lambda *_: asyncio.sleep(0))
    assert not computer.disks() and not list(computer.folder.glob("guests/scratch/*"))


def test_an_owner_can_remove_the_disks(computer):
    computer.sh(COPY)
    (computer.folder / "guests/disks-1").rename(computer.folder / "removed")
    assert computer.sh(FIND) == "0"
