"""Performing one admitted command, on a worker thread."""

import logging
import sqlite3

from pydantic_core import to_json

from nessie.executor.journal import Journal, Result
from nessie.executor.workspace import Workspace
from nessie.protocol.errors import Code, NessieError
from nessie.protocol.frames import Command
from nessie.protocol.limits import PAYLOAD_BYTES
from nessie.protocol.model import Model
from nessie.protocol.operations import AGENT_OPERATIONS, Operation

log = logging.getLogger(__name__)

# Refusals that a person can mend. Only the code is logged: the message may name a file.
_LOGGED = {Code.STALE_POLICY, Code.NOT_AVAILABLE, Code.FORBIDDEN, Code.PATH_HIDDEN, Code.TOO_LARGE}
_LOGGED |= {Code.ROOT_UNAVAILABLE, Code.HOST_ERROR, Code.FRAME_REFUSED, Code.EXPIRED}


def failure(error: NessieError) -> Result:
    if error.code in _LOGGED:
        log.warning("Refused a command: %s. %s", error.code, error.code.meaning)
    return Result(to_json(error.to_json()), error.code)


def after_a_break(workspace: Workspace, command_id: str, otherwise: Code) -> Result:
    """The truth about a change that did not come to its end in the usual way."""
    outcome = workspace.outcome(command_id)
    if outcome is None:
        return failure(NessieError(otherwise, f"{otherwise.meaning} Nothing was changed."))
    return Result(to_json(outcome))


def _attempt(workspace: Workspace, command: Command, operation: Operation, arguments: Model) -> Result:
    run = command.provenance.run
    try:
        # With the backend `none` there is never a guest to stop.
        stops_nothing = operation.name == "sandbox.stop"
        result = (
            {} if stops_nothing else workspace.perform(run, operation.name, arguments, command=command.id)
        )
        if operation.name in AGENT_OPERATIONS and (notice := workspace.take_notice(run)):
            result = dict(result, notice=notice)
        body = to_json(result)
    except NessieError as error:
        return failure(error)
    except Exception:
        log.exception("%s failed.", operation.name)
        return after_a_break(workspace, command.id, Code.INTERNAL)
    if len(body) > PAYLOAD_BYTES:
        return failure(
            NessieError(Code.TOO_LARGE, "The result is too large to send. Ask for less at a time.")
        )
    return Result(body)


def perform(
    workspace: Workspace, journal: Journal, command: Command, operation: Operation, arguments: Model
) -> Result:
    if not operation.changes:
        return _attempt(workspace, command, operation, arguments)
    try:
        journal.begin(command)
    except NessieError as error:
        return failure(error)
    except sqlite3.OperationalError as error:
        return failure(
            NessieError(
                Code.HOST_ERROR, f"The computer cannot write its journal ({error}). Nothing was changed."
            )
        )
    result = _attempt(workspace, command, operation, arguments)
    try:
        journal.finish(command.id, result)
    except sqlite3.OperationalError:
        log.exception("The journal cannot be written. Is the disk full?")
    return result
