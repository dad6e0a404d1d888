"""Transactions. A use case is a plain function of a `Tx`.

SQLite has one writer, and a use case takes less time than handing it to a thread would. So writes run on
the event loop, and only the wait for the disk goes to a thread. Writes that come during that wait share
the next commit, each under a savepoint of its own. Reads run on threads, and never wait for a write.
"""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from sqlalchemy import URL, Connection, Executable, Row, create_engine, event

from nessie.server.hub import Hub
from nessie.server.store.keys import Keys
from nessie.server.store.prepared import Prepared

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

    def all(self, statement: Executable | Prepared, **values: Any) -> Sequence[Record]:
        if isinstance(statement, Prepared):
            return statement.run(self.connection, values)[0]
        return self.connection.execute(statement, values).all()

    def one(self, statement: Executable | Prepared, **values: Any) -> Record | None:
        if isinstance(statement, Prepared):
            return next(iter(self.all(statement, **values)), None)
        return self.connection.execute(statement, values).first()

    def only(self, statement: Executable | Prepared, **values: Any) -> Record:
        """The row that a foreign key or an earlier check says is there."""
        (row,) = self.all(statement, **values)
        return row

    def column(self, statement: Executable | Prepared, **values: Any) -> list[Any]:
        return [row[0] for row in self.all(statement, **values)]

    def do(self, statement: Executable | Prepared, **values: Any) -> int:
        """Run a statement for its effect, and return how many rows it touched."""
        if isinstance(statement, Prepared):
            return statement.run(self.connection, values)[1]
        return self.connection.execute(statement, values).rowcount

    def after(self, effect: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> None:
        """Run `effect` once this has committed, in the order of commits, whether or not its caller still waits."""
        self.effects.append(partial(effect, *args, **kwargs))


@dataclass(slots=True)
class _Write:
    case: Callable[[Tx], Any]
    synced: bool
    future: asyncio.Future[Any]
    result: Any = None
    error: BaseException | None = None
    effects: Sequence[Callable[[], object]] = ()


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # transactions are begun below, not by the driver
    connection.executescript(
        "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON; PRAGMA secure_delete=FAST"
    )


class Database:
    def __init__(self, path: Path, keys: Keys, hub: Hub) -> None:
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            hide_parameters=True,
            pool_size=_READERS + 1,
            connect_args={"timeout": 30},
        )
        event.listen(self._engine, "connect", _configure)
        self._keys = keys
        self._hub = hub
        self._readers = ThreadPoolExecutor(_READERS, "reader")
        self._syncer = ThreadPoolExecutor(1, "syncer")
        self._writer = self._engine.connect()
        self._driver = cast(sqlite3.Connection, self._writer.connection.driver_connection)
        self._synced = True
        self._waiting: list[_Write] = []
        self._committing = False

    def read(
        self, case: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        return asyncio.wrap_future(self._readers.submit(self.alone, lambda tx: case(tx, *args, **kwargs)))

    def write(
        self, case: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """Under the write lock, and on disk before it returns."""
        return self._enqueue(lambda tx: case(tx, *args, **kwargs), True)

    def note(
        self, case: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """As `write`, for what a power cut may lose without harm. A crash of the process loses nothing."""
        return self._enqueue(lambda tx: case(tx, *args, **kwargs), False)

    def alone(self, case: Callable[[Tx], T], *, writing: bool = False) -> T:
        """On this thread and a connection of its own, with no effects: for readers, start-up and the command line."""
        with self._engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")
            return case(Tx(connection, self._keys, self._hub))

    def close(self) -> None:
        self._syncer.shutdown()
        self._readers.shutdown()
        self._writer.close()
        self._engine.dispose()

    def _enqueue(self, case: Callable[[Tx], T], synced: bool) -> asyncio.Future[T]:
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._waiting.append(_Write(case, synced, future))
        if not self._committing:
            self._commit_waiting()
        return future

    def _commit_waiting(self) -> None:
        writes, self._waiting, self._committing = self._waiting, [], True
        synced = any(write.synced for write in writes)
        try:
            if synced != self._synced:
                self._driver.execute(f"PRAGMA synchronous={'FULL' if synced else 'NORMAL'}")
                self._synced = synced
            self._driver.execute("BEGIN IMMEDIATE")
            for write in writes:
                self._apply(write)
            if synced:
                syncing = asyncio.wrap_future(self._syncer.submit(self._driver.commit))
                syncing.add_done_callback(lambda done: self._conclude(writes, done.exception()))
                return
            self._driver.commit()
        except sqlite3.Error as error:
            self._conclude(writes, error)
        else:
            self._conclude(writes, None)

    def _apply(self, write: _Write) -> None:
        tx = Tx(self._writer, self._keys, self._hub)
        self._driver.execute("SAVEPOINT use_case")
        try:
            write.result, write.effects = write.case(tx), tx.effects
        except Exception as error:
            write.error = error
            self._driver.execute("ROLLBACK TO use_case")
        self._driver.execute("RELEASE use_case")

    def _conclude(self, writes: list[_Write], failure: BaseException | None) -> None:
        self._committing = False
        if failure:
            self._driver.rollback()
        for write in writes:
            error = failure or write.error
            for effect in () if error else write.effects:
                effect()
            if write.future.cancelled():
                continue
            if error:
                write.future.set_exception(error)
            else:
                write.future.set_result(write.result)
        if self._waiting:
            self._commit_waiting()
