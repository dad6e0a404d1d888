"""The computer's own failures, as errors that hold no path of it."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from nessie.protocol.errors import Code, NessieError


def host_error(error: OSError | sqlite3.Error, consequence: str = "Nothing was changed.") -> NessieError:
    if isinstance(error, OSError):
        reason = error.strerror or type(error).__name__
    else:
        reason = f"the drafts cannot be stored or read ({error})"
    return NessieError(Code.HOST_ERROR, f"The computer refused: {reason}. {consequence}")


@contextmanager
def as_host_error() -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise host_error(error) from None


def root_unavailable() -> NessieError:
    return NessieError(
        Code.ROOT_UNAVAILABLE,
        "The paired folder is gone, unreadable or was replaced. Its owner must put it back, or restart the "
        "executor to accept the new one.",
    )
