"""Transactions. A use case is a plain function of a `Tx`, entered from the event loop by one thread hop."""

import asyncio
import sqlite3
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import URL, Connection, Executable, Row, create_engine, event

from nessie.server.hub import Hub
from nessie.server.store.keys import Keys

P = ParamSpec("P")
T = TypeVar("T")
Record = Row[*tuple[Any, ...]]

_READERS = 4


class Tx:
    def __init__(self, connection: Connection, keys: Keys, hub: Hub) -> None:
        self.connection = connection
        self.keys = keys
        self.hub = hub
        self.now = time.time()
        self.effects: list[Callable[[], object]] = []

    def one(self, statement: Executable, **values: Any) -> Record | None:
        return self.connection.execute(statement, values).first()

    def only(self, statement: Executable, **values: Any) -> Record:
        """The row that a foreign key or an earlier check says is there."""
        return self.connection.execute(statement, values).one()

    def all(self, statement: Executable, **values: Any) -> Sequence[Record]:
        return self.connection.execute(statement, values).all()

    def column(self, statement: Executable, **values: Any) -> Sequence[Any]:
        return self.connection.execute(statement, values).scalars().all()

    def do(self, statement: Executable, rows: Sequence[Mapping[str, Any]] = (), /, **values: Any) -> int:
        """Run a statement for its effect, and return how many rows it touched."""
        return self.connection.execute(statement, rows or values).rowcount

    def after(self, effect: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> None:
        """Run `effect` on the event loop once this has committed, in the order of commits."""
        self.effects.append(partial(effect, *args, **kwargs))


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # transactions are begun below, not by the driver
    connection.executescript("PRAGMA journal_mode=WAL; PRAGMA foreign_keys=ON; PRAGMA secure_delete=FAST")


class Database:
    def __init__(self, path: Path, keys: Keys, hub: Hub) -> None:
        self.engine = create_engine(
            URL.create("sqlite", database=str(path)),
            hide_parameters=True,
            pool_size=_READERS + 2,
            connect_args={"timeout": 30},
        )
        event.listen(self.engine, "connect", _configure)
        self._keys = keys
        self._hub = hub
        self._writer = ThreadPoolExecutor(1, "writer")
        self._readers = ThreadPoolExecutor(_READERS, "reader")
        self._local = threading.local()
        self._connections: list[Connection] = []

    def read(
        self, case: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        return self._hop(self._readers, "BEGIN", False, lambda tx: case(tx, *args, **kwargs))

    def write(
        self, case: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """Under the write lock, and on disk before it returns."""
        return self._hop(self._writer, "BEGIN IMMEDIATE", True, lambda tx: case(tx, *args, **kwargs))

    def note(
        self, case: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """As `write`, for what a power cut may lose without harm. A crash of the process loses nothing."""
        return self._hop(self._writer, "BEGIN IMMEDIATE", False, lambda tx: case(tx, *args, **kwargs))

    def write_now(self, case: Callable[[Tx], T]) -> T:
        """For start-up and the command line, where there is no event loop and nobody to tell."""
        return self._transact("BEGIN IMMEDIATE", True, case)[0]

    def read_now(self, case: Callable[[Tx], T]) -> T:
        return self._transact("BEGIN", False, case)[0]

    def close(self) -> None:
        self._writer.shutdown()
        self._readers.shutdown()
        for connection in self._connections:
            connection.close()
        self.engine.dispose()

    def _transact(self, begin: str, synced: bool, case: Callable[[Tx], T]) -> tuple[T, Tx]:
        local = self._local
        if not hasattr(local, "connection"):
            local.connection, local.synced = self.engine.connect(), None
            self._connections.append(local.connection)
        connection: Connection = local.connection
        try:
            if local.synced is not synced:
                connection.exec_driver_sql(f"PRAGMA synchronous={'FULL' if synced else 'NORMAL'}")
                local.synced = synced
            connection.exec_driver_sql(begin)
            tx = Tx(connection, self._keys, self._hub)
            result = case(tx)
            connection.commit()
        except BaseException:
            connection.rollback()
            raise
        return result, tx

    def _hop(
        self, threads: ThreadPoolExecutor, begin: str, synced: bool, case: Callable[[Tx], T]
    ) -> asyncio.Future[T]:
        # A caller that goes away cancels only its wait: what was committed still has its effects.
        loop = asyncio.get_running_loop()
        future: asyncio.Future[T] = loop.create_future()

        def succeed(result: T, tx: Tx) -> None:
            if not future.cancelled():
                future.set_result(result)
            for effect in tx.effects:
                effect()

        def fail(error: Exception) -> None:
            if not future.cancelled():
                future.set_exception(error)

        def work() -> None:
            try:
                loop.call_soon_threadsafe(succeed, *self._transact(begin, synced, case))
            except Exception as error:
                loop.call_soon_threadsafe(fail, error)

        threads.submit(work)
        return future
