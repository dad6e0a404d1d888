"""Agent and owner change the same few paths at random. Whatever comes of it stays usable and safe."""

import random
import shutil
from contextlib import suppress

import pytest

from nessie.protocol.errors import NessieError


def some_path(chance):
    return "/".join(chance.choices("ab", k=chance.randint(1, 3)))


def agent_acts(desk, chance):
    operation, more = chance.choice(
        [
            ("file.write", {"content": "agent"}),
            ("file.write", {"content": "agent"}),
            ("file.delete", {"recursive": True}),
            ("file.move", {"to": some_path(chance)}),
            ("file.copy", {"to": some_path(chance)}),
            ("file.revert", {}),
        ]
    )
    try:
        desk.call(operation, path=some_path(chance), **more)
    except NessieError as error:
        assert error.code != "host_error", error.message


def owner_acts(desk, chance, content):
    path = some_path(chance)
    with suppress(OSError):
        if chance.random() < 0.4:
            shutil.rmtree(desk.root / path) if (desk.root / path).is_dir() else (desk.root / path).unlink()
        else:
            desk.own({path: chance.choice([content, content, None])})


@pytest.mark.parametrize("seed", [*range(10), 341, 443, 458])
def test_what_the_review_ticks_can_be_promoted_and_loses_no_save_that_the_run_had_not_seen(desk, seed):
    chance = random.Random(seed)
    for turn in range(25):
        for _ in range(chance.randint(1, 5)):
            agent_acts(desk, chance) if chance.random() < 0.6 else owner_acts(desk, chance, f"early {turn}")
        unseen = f"unseen {turn}".encode()
        owner_acts(desk, chance, unseen)
        for entry in desk.call("file.list", depth=99)["entries"]:
            if entry["kind"] == "folder":
                desk.paths(path=entry["path"])
        desk.found("agent")
        before, changes = desk.files(), desk.changes()
        assert desk.workspace.change_count("run") == len(changes)
        for path in changes:
            assert desk.diff(path).form in ("text", "folder")
        if (ticked := [path for path in changes if changes[path].selected]) and chance.random() < 0.5:
            desk.promote(ticked, command=f"p{turn}")
            after = desk.files()
            assert all(after.get(path) == unseen for path in before if before[path] == unseen)
            assert all((path in after) == (changes[path].kind != "deleted") for path in ticked)
            assert set(desk.changes()) == set(changes) - set(ticked)
            if chance.random() < 0.3:
                desk.undo(f"p{turn}")
                assert desk.files() == before
