"""The computer's own failures, as errors that hold no path of it."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from nessie.executor.workspace import names
from nessie.protocol.errors import Code, NessieError


class _InRoot(str):
    """A path from the root down. Any other name that an error carries may be a path of the computer."""


def name_path(error: OSError, path: str) -> None:
    error.filename = _InRoot(path)


@contextmanager
def naming(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        name_path(error, path)
        raise


def host_error(error: OSError | sqlite3.Error, consequence: str = "Nothing was changed.") -> NessieError:
    place = ""
    if isinstance(error, OSError):
        reason = error.strerror or type(error).__name__
        if isinstance(error.filename, _InRoot):
            place = f" at {names.show(error.filename)}"
    else:
        reason = f"the drafts cannot be stored or read ({error})"
    return NessieError(Code.HOST_ERROR, f"The computer refused{place}: {reason}. {consequence}")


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
