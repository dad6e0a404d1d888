"""Size limits. `Limits` can be lowered by a computer's policy; the constants are fixed."""

from pydantic import Field

from nessie.protocol.model import GIB, KIB, MIB, Model

READ_BYTES = 32 * KIB
RESULT_BYTES = 1 * MIB
WRITE_BYTES = 2 * MIB
OUTPUT_BYTES = 32 * KIB
COMMAND_TIMEOUT_SECONDS = 30 * 60
READ_MANY_PATHS = 100
PATH_CHARACTERS = 4096
DRAFT_CHANGES = 100_000
UNDO_SECONDS = 7 * 24 * 3600

# JSON can spell one byte of content in six, and a person's review lists many changes.
PAYLOAD_BYTES = 14 * MIB
FRAME_BYTES = 16 * MIB


class Limits(Model):
    write_bytes: int = Field(WRITE_BYTES, ge=0, le=WRITE_BYTES)
    """Most content in one `file.write`."""
    draft_bytes: int = Field(2 * GIB, ge=0, lt=2**53)
    """Most content in one draft."""
    draft_changes: int = Field(DRAFT_CHANGES, ge=0, le=DRAFT_CHANGES)
    """Most changes in one draft."""
    all_drafts_bytes: int = Field(10 * GIB, ge=0, lt=2**53)
    """Most content in all drafts together."""
