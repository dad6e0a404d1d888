"""Carries a manifest through `Swap`, so that after any failure the folder is wholly old or wholly new.

| Phase | The folder | Recovery |
|---|---|---|
| `staging` | old, with staged files | delete them |
| `swapping` | anything between | go back, then as `staging` |
| `applied` | new, with the old versions set aside | delete them |

`applied` is stored in one transaction with the outcome. Callers hold the workspace's promotion lock.
"""

import secrets
import sqlite3
import time
from collections.abc import Callable
from typing import Literal

from nessie.executor.workspace import steps as manifest
from nessie.executor.workspace.content import Source
from nessie.executor.workspace.disk import Disk
from nessie.executor.workspace.failures import host_error, root_unavailable
from nessie.executor.workspace.steps import Step
from nessie.executor.workspace.store import Pieces, Store
from nessie.executor.workspace.swap import Swap
from nessie.protocol.errors import NessieError
from nessie.protocol.review import Applied, Displaced

Phase = Literal["staging", "swapping", "applied"]


def undo_pieces(store: Store, promotion: str) -> Pieces:
    return Pieces(store, f"undo {promotion}")


def unrecovered(error: OSError | sqlite3.Error) -> NessieError:
    return host_error(
        error, "An interrupted promotion is not cleared up yet. Every call tries again, until that is mended."
    )


def phase(store: Store) -> Phase | None:
    found: Phase | None = store.value("SELECT phase FROM journal")
    return found


class Journal:
    def __init__(self, store: Store, disk: Disk) -> None:
        self._store = store
        self._disk = disk

    def apply(
        self,
        run: str,
        command: str,
        steps: list[Step],
        content: Callable[[Step], Source],
        conclude: Callable[[], Applied],
    ) -> Applied:
        """`conclude` stores what else the promotion changes, inside the transaction that makes it final."""
        store, token = self._store, secrets.token_hex(4)
        swap = Swap(self._disk, steps, token)
        failure: Exception | None = None
        with store.transaction():
            row = (run, command, token, self._root_inode(), manifest.dump(steps))
            store.execute("INSERT INTO journal VALUES ('staging', ?, ?, ?, ?, ?)", row)
        try:
            swap.stage(content)
            self._enter("swapping")
            swap.swap()
            with store.transaction():
                store.execute("UPDATE journal SET phase = 'applied'")
                store.record_outcome(command, command, conclude().model_dump())
        except Exception as error:
            failure = error
        try:
            displaced = self.recover()
        except (OSError, sqlite3.Error) as error:
            if failure and not store.outcome(command):
                raise unrecovered(error) from None
            displaced = []
        if failure and not store.outcome(command):
            raise _explained(failure, displaced) from None
        return Applied.model_validate(store.outcome(command))

    def recover(self) -> list[Displaced]:
        """Bring the journal's promotion, if there is one, to its end."""
        store = self._store
        row = store.execute("SELECT * FROM journal").fetchone()
        if not row:
            return []
        reached, run, command, token, root, steps = row
        # An empty folder of another inode is the mount point of a disk that is not there yet.
        if root != self._root_inode() and not self._disk.root.entries():
            raise root_unavailable()
        swap = Swap(self._disk, manifest.load(steps), token)
        if reached == "swapping":
            swap.go_back()
            self._enter("staging")
        if reached == "applied":
            swap.finish()
        else:
            swap.unstage()
        displaced = swap.displaced()
        with store.transaction():
            store.execute("DELETE FROM journal")
            for path, kept_at in ((entry.path, entry.kept_at) for entry in displaced):
                store.execute("INSERT INTO displaced VALUES (?, ?, ?, ?)", (run, path, kept_at, time.time()))
            if displaced and (outcome := store.outcome(command)):
                result = Applied(changes=outcome["changes"], displaced=displaced)
                store.record_outcome(command, command, result.model_dump())
        return displaced

    def _enter(self, following: Phase) -> None:
        with self._store.transaction():
            self._store.execute("UPDATE journal SET phase = ?", (following,))

    def _root_inode(self) -> str:
        info = self._disk.root.info()
        return str(info and info.inode)


def _explained(failure: Exception, displaced: list[Displaced]) -> Exception:
    if isinstance(failure, OSError | sqlite3.Error):
        failure = host_error(failure, "The folder is as it was before.")
    if isinstance(failure, NessieError) and displaced:
        kept = ", ".join(entry.kept_at for entry in displaced[:10])
        return NessieError(
            failure.code, f"{failure.message} Versions that a save displaced are kept at {kept}."
        )
    return failure
