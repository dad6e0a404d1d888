"""What of the owner's folder a guest could read, and so may have copied to its disk."""

from typing import Literal, Self

from nessie.executor.workspace import DEFAULT_HIDDEN, Workspace, backups
from nessie.protocol.model import Model


class Exposure(Model):
    version: Literal[1] = 1
    root: str
    built_in: list[str]
    """An upgrade can hide more too."""
    hidden: list[str]
    visible: list[str]

    @classmethod
    def of(cls, workspace: Workspace) -> Self:
        rules = workspace.rules
        return cls(
            root=str(workspace.root),
            built_in=[*DEFAULT_HIDDEN, *backups.PATTERNS],
            hidden=sorted(rules.hidden),
            visible=sorted(rules.visible),
        )

    def covers(self, earlier: Self) -> bool:
        """Whether all that could be read earlier still can. An owner's patterns have no `!`, so sets decide."""
        return (
            (self.root, self.built_in) == (earlier.root, earlier.built_in)
            and set(self.hidden) <= set(earlier.hidden)
            and set(self.visible) >= set(earlier.visible)
        )
