"""The manifest of a promotion or an undo: what each path must hold before, and what it holds after."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from nessie.executor.workspace import names
from nessie.executor.workspace.content import ABSENT, FOLDER, Version
from nessie.executor.workspace.disk import Disk
from nessie.executor.workspace.host import Traits
from nessie.protocol.errors import Code, NessieError


class Step(NamedTuple):
    path: str
    before: Version
    after: Version
    traits: Traits | None = None
    """For `after`. None leaves them to the computer."""


def changed_meanwhile(path: str) -> NessieError:
    return NessieError(Code.CONFLICT, f"{path} has changed on the computer, so nothing was applied.")


def complete(disk: Disk, wanted: Iterable[Step]) -> list[Step]:
    """The steps in order, with the parents that they need, and without removing a folder still in use."""
    steps = {step.path: step for step in wanted if not step.before.same(step.after)}
    for parent in names.all_parents(path for path, step in steps.items() if step.after.kind):
        info = disk.exact_info(parent)
        kind = steps[parent].after.kind if parent in steps else info.kind if info else None
        if kind is None and parent not in steps:
            steps[parent] = Step(parent, ABSENT, FOLDER)
        elif kind != "folder":
            raise changed_meanwhile(parent)
    for path in sorted((path for path, step in steps.items() if step.before.kind == "folder"), reverse=True):
        if any(f"{path}/{name}" not in steps for name in disk.require(path).entries()):
            if steps[path].after.kind:
                raise changed_meanwhile(path)
            del steps[path]
    return sorted(steps.values(), key=lambda step: names.order(step.path))


def dump(steps: Iterable[Step]) -> str:
    return json.dumps(list(steps), default=bytes.hex, separators=(",", ":"))


def load(stored: str) -> list[Step]:
    def version(kind: Any, content: str, size: int, mode: int | None) -> Version:
        return Version(kind, bytes.fromhex(content), size, mode)

    return [
        Step(path, version(*before), version(*after), traits and Traits(*traits))
        for path, before, after, traits in json.loads(stored)
    ]
