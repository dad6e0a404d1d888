"""The states of executors and commands, and the one table of their transitions."""

from collections.abc import Mapping
from enum import StrEnum


class ExecutorState(StrEnum):
    PENDING_PAIRING = "pending_pairing"
    ONLINE = "online"
    OFFLINE = "offline"
    REVOKED = "revoked"


class Stage(StrEnum):
    """How far a command has come. Each stage after `queued` is a receipt."""

    QUEUED = "queued"
    LEASED = "leased"
    ACCEPTED = "accepted"
    STARTED = "started"
    RESULT_ACKNOWLEDGED = "result_acknowledged"


class Status(StrEnum):
    """What the caller is told of a command."""

    PENDING = "pending"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    UNKNOWN_OUTCOME = "unknown_outcome"


class Trouble(StrEnum):
    """Why an executor that is connected cannot work."""

    ROOT_UNAVAILABLE = "root_unavailable"
    POLICY_BROKEN = "policy_broken"

    @property
    def reason(self) -> str:
        return {
            Trouble.ROOT_UNAVAILABLE: "its paired folder is gone or was replaced",
            Trouble.POLICY_BROKEN: "its policy file has an error, so it offers nothing",
        }[self]


EXECUTOR_TRANSITIONS: Mapping[ExecutorState, set[ExecutorState]] = {
    ExecutorState.PENDING_PAIRING: {ExecutorState.ONLINE, ExecutorState.REVOKED},
    ExecutorState.ONLINE: {ExecutorState.ONLINE, ExecutorState.OFFLINE, ExecutorState.REVOKED},
    ExecutorState.OFFLINE: {ExecutorState.ONLINE, ExecutorState.REVOKED},
    ExecutorState.REVOKED: set(),
}

# A refusal comes straight after `leased`. A result that is sent again after a lost link comes alone.
RECEIPT_TRANSITIONS: Mapping[Stage, set[Stage]] = {
    Stage.QUEUED: {Stage.LEASED},
    Stage.LEASED: {Stage.ACCEPTED, Stage.RESULT_ACKNOWLEDGED},
    Stage.ACCEPTED: {Stage.STARTED, Stage.RESULT_ACKNOWLEDGED},
    Stage.STARTED: {Stage.RESULT_ACKNOWLEDGED},
    Stage.RESULT_ACKNOWLEDGED: set(),
}
