"""The paired folder, the runs' drafts over it, and their review and promotion."""

from nessie.executor.workspace.draft import DraftSummary
from nessie.executor.workspace.mirror.mirror import Mirror
from nessie.executor.workspace.mirror.update import Taken, Update
from nessie.executor.workspace.rules import DEFAULT_HIDDEN, Rules, check_pattern
from nessie.executor.workspace.workspace import Workspace

__all__ = [
    "DEFAULT_HIDDEN",
    "DraftSummary",
    "Mirror",
    "Rules",
    "Taken",
    "Update",
    "Workspace",
    "check_pattern",
]
