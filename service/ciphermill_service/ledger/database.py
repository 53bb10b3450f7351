"""Runs repository functions on SQLite or PostgreSQL, without holding up the event loop."""

import asyncio
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar

from pydantic_core import from_json, to_json
from sqlalchemy import URL, Connection, Engine, NullPool, Table, create_engine, event, make_url
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import InterfaceError, OperationalError

from ciphermill_service.problems import ProblemError

P = ParamSpec("P")
T = TypeVar("T")
_Mode = Literal["read", "synced", "unsynced"]

_MOST_PARAMETERS = 10_000  # SQLite takes 32,766 in a statement
_INLINE_ROWS = 128
_SQLITE_PRAGMAS = ("journal_mode = WAL", "foreign_keys = ON")
# A commit that finds the log this many pages long copies it to the database, which takes two
# syncs. An unsynced one may be on the event loop, so it leaves that to others for longer.
_SQLITE_MODES = {
    "synced": ("PRAGMA synchronous = FULL", "PRAGMA wal_autocheckpoint = 1000"),
    "unsynced": ("PRAGMA synchronous = NORMAL", "PRAGMA wal_autocheckpoint = 4000"),
}
_POSTGRESQL_OPTIONS = {"connect_timeout": 5, "keepalives_idle": 10, "tcp_user_timeout": 30_000}


class LedgerUnavailableError(ProblemError):
    """The database did not answer. A write that raises this may or may not have been committed."""

    def __init__(self) -> None:
        detail = "the service cannot reach or write to its database"
        super().__init__(503, "ledger-unavailable", detail, retry_after=1)


class Ledger:
    """A few threads, each of which holds one connection.

    A repository function takes the connection as its first argument. It is run a second time if
    the connection turns out to be dead, so it has no effect outside the database.

    SQLite handles a few rows in less time than a thread takes to wake, and a thread must win the
    interpreter back after each statement. So the `inline` methods run short work on the event
    loop, and leave only the wait for the disk to a thread. On PostgreSQL they use threads too.
    """

    def __init__(self, url: str | URL) -> None:
        self.engine = _create_engine(make_url(url))
        self._sqlite = self.engine.dialect.name == "sqlite"
        driver = self.engine.dialect.loaded_dbapi
        self._outages = (
            OperationalError,
            InterfaceError,
            driver.OperationalError,
            driver.InterfaceError,
        )
        self._readers = ThreadPoolExecutor(3, "ledger-read")
        self._writers = ThreadPoolExecutor(1 if self._sqlite else 4, "ledger-write")
        self._write_turn = asyncio.Lock()  # SQLite has one writer at a time
        self._local = threading.local()
        self._inline: Connection | None = None
        self._connections: set[Connection] = set()

    async def read(
        self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `query` outside a transaction: each statement sees all that is committed."""
        call = partial(self._run, lambda db: query(db, *args, **kwargs), "read")
        return await asyncio.get_running_loop().run_in_executor(self._readers, call)

    async def read_inline(
        self,
        rows: int,
        query: Callable[Concatenate[Connection, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Like `read`, for a look-up of about so many rows by their keys."""
        if not self._sqlite or rows > _INLINE_ROWS:
            return await self.read(query, *args, **kwargs)
        if self._inline and not self._write_turn.locked():
            with suppress(*self._outages):  # it has the pages that were just written in its cache
                return query(self._inline, *args, **kwargs)
        return self._run(lambda db: query(db, *args, **kwargs), "read")

    async def write(
        self, change: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `change` in one transaction.

        If it changes anything, it is on disk when this returns, and so are all earlier ones.
        """
        return await self._write(lambda db: change(db, *args, **kwargs), "synced")

    async def write_unsynced(
        self, change: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Like `write`, without waiting for the disk: for what may be lost with the power."""
        return await self._write(lambda db: change(db, *args, **kwargs), "unsynced")

    async def write_inline(
        self, rows: int, change: Callable[[Connection], T], *, synced: bool = True
    ) -> T:
        """Like `write` or `write_unsynced`, for a change to about so many rows."""
        mode: _Mode = "synced" if synced else "unsynced"
        if not self._sqlite or rows > _INLINE_ROWS:
            return await self._write(change, mode)
        await self._write_turn.acquire()
        try:
            connection = self._inline = self._inline or self._connect_inline()
            result = self._attempt(connection, change, mode)
            if not synced:
                self._commit_inline(connection)
        except self._outages:  # mostly, another process is writing, and a thread can wait for it
            return await self._end_turn_with(partial(self._run, change, mode))
        except BaseException:
            self._write_turn.release()
            raise
        if synced:
            await self._end_turn_with(partial(self._commit_inline, connection))
        else:
            self._write_turn.release()
        return result

    def close(self) -> None:
        self._readers.shutdown()
        self._writers.shutdown()
        for connection in self._connections:
            connection.close()

    async def _write(self, change: Callable[[Connection], T], mode: _Mode) -> T:
        call = partial(self._run, change, mode)
        if not self._sqlite:
            return await asyncio.get_running_loop().run_in_executor(self._writers, call)
        await self._write_turn.acquire()
        return await self._end_turn_with(call)

    async def _end_turn_with(self, call: Callable[[], T]) -> T:
        """The turn lasts until the thread is done, even if the caller is cancelled."""
        done = asyncio.get_running_loop().run_in_executor(self._writers, call)
        done.add_done_callback(lambda _: self._write_turn.release())
        return await asyncio.shield(done)

    def _run(self, work: Callable[[Connection], T], mode: _Mode) -> T:
        try:
            try:
                result = self._attempt(self._connection(mode), work, mode)
            except self._outages:
                self._disconnect()
                result = self._attempt(self._connection(mode), work, mode)
            _commit(self._local.connection)
        except self._outages as error:
            self._disconnect()
            raise LedgerUnavailableError from error
        return result

    def _commit_inline(self, connection: Connection) -> None:
        try:
            _commit(connection)
        except self._outages as error:
            self._disconnect_inline()
            raise LedgerUnavailableError from error

    def _attempt(self, connection: Connection, work: Callable[[Connection], T], mode: _Mode) -> T:
        try:
            if mode != "read":
                self._begin(connection, mode)
            return work(connection)
        except BaseException:
            _roll_back(connection)
            raise

    def _begin(self, connection: Connection, mode: _Mode) -> None:
        cursor = connection.connection.cursor()
        if self._sqlite:
            for pragma in _SQLITE_MODES[mode]:
                cursor.execute(pragma)
            cursor.execute("BEGIN IMMEDIATE")
        elif mode == "unsynced":
            cursor.execute("SET LOCAL synchronous_commit = off")

    def _connection(self, mode: _Mode) -> Connection:
        connection: Connection | None = getattr(self._local, "connection", None)
        if connection is None:
            connection = self._local.connection = self.engine.connect()
            self._connections.add(connection)
            if mode == "read" and not self._sqlite:
                connection.execution_options(isolation_level="AUTOCOMMIT")
        return connection

    def _connect_inline(self) -> Connection:
        connection = self.engine.connect()
        self._connections.add(connection)
        connection.exec_driver_sql("PRAGMA busy_timeout = 0")
        return connection

    def _disconnect(self) -> None:
        self._drop(vars(self._local).pop("connection", None))

    def _disconnect_inline(self) -> None:
        connection, self._inline = self._inline, None
        self._drop(connection)

    def _drop(self, connection: Connection | None) -> None:
        if connection is not None:
            self._connections.discard(connection)
            connection.invalidate()
            connection.close()


def _commit(connection: Connection) -> None:
    """SQLAlchemy knows of no transaction if all its statements were `Prepared`."""
    (connection if connection.in_transaction() else connection.connection).commit()


def _roll_back(connection: Connection) -> None:
    (connection if connection.in_transaction() else connection.connection).rollback()


def _create_engine(url: URL) -> Engine:
    create = partial(
        create_engine,
        poolclass=NullPool,
        hide_parameters=True,
        json_serializer=lambda value: to_json(value).decode(),
        json_deserializer=from_json,
    )
    if url.get_backend_name() == "sqlite":
        options = {"isolation_level": None, "timeout": 10, "check_same_thread": False}
        engine = create(url, connect_args=options)
        event.listen(engine, "connect", _configure_sqlite)
        return engine
    if url.get_backend_name() in ("postgres", "postgresql"):
        query = {name: str(value) for name, value in _POSTGRESQL_OPTIONS.items()}
        return create(url.set(drivername="postgresql+psycopg", query={**query, **url.query}))
    raise ValueError("it must start with sqlite:/// or postgresql://")


def _configure_sqlite(connection: sqlite3.Connection, _record: Any) -> None:
    for pragma in _SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def chunks(values: Sequence[T]) -> Iterator[Sequence[T]]:
    """Pieces that are short enough for an IN list."""
    for start in range(0, len(values), _MOST_PARAMETERS):
        yield values[start : start + _MOST_PARAMETERS]


def upsert(db: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that takes an ON CONFLICT clause."""
    return sqlite.insert(table) if db.dialect.name == "sqlite" else postgresql.insert(table)
