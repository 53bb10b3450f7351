"""Runs repository functions on SQLite or PostgreSQL, off the event loop."""

import asyncio
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar

from sqlalchemy import URL, Connection, Engine, NullPool, Table, create_engine, event, make_url
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import InterfaceError, OperationalError

from ciphermill_service.problems import ProblemError

P = ParamSpec("P")
T = TypeVar("T")
_Mode = Literal["read", "write", "jot"]

_MOST_PARAMETERS = 10_000  # SQLite takes 32,766 in a statement
_FEW_ROWS = 16
_SQLITE_PRAGMAS = ("journal_mode = WAL", "foreign_keys = ON")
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
    """

    def __init__(self, url: str | URL) -> None:
        self.engine = _create_engine(make_url(url))
        self._sqlite = self.engine.dialect.name == "sqlite"
        self._readers = ThreadPoolExecutor(3, "ledger-read")
        self._writers = ThreadPoolExecutor(1 if self._sqlite else 4, "ledger-write")
        self._local = threading.local()
        self._connections: set[Connection] = set()

    async def read(
        self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `query` outside a transaction: each statement sees all that is committed."""
        call = partial(self._run, lambda db: query(db, *args, **kwargs), "read")
        return await asyncio.get_running_loop().run_in_executor(self._readers, call)

    async def glance(
        self,
        rows: int,
        query: Callable[Concatenate[Connection, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Like `read`, for a look-up of about so many rows by their keys.

        SQLite finds a few in less time than a thread takes to wake, and its readers never wait
        for a writer, so those are read on the event loop.
        """
        if self._sqlite and rows <= _FEW_ROWS:
            return self._run(lambda db: query(db, *args, **kwargs), "read")
        return await self.read(query, *args, **kwargs)

    async def write(
        self, change: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `change` in one transaction, which is on disk when this returns."""
        call = partial(self._run, lambda db: change(db, *args, **kwargs), "write")
        return await asyncio.get_running_loop().run_in_executor(self._writers, call)

    async def jot(
        self, change: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Like `write`, without waiting for the disk: for what may be lost with the power."""
        call = partial(self._run, lambda db: change(db, *args, **kwargs), "jot")
        return await asyncio.get_running_loop().run_in_executor(self._writers, call)

    def close(self) -> None:
        self._readers.shutdown()
        self._writers.shutdown()
        for connection in self._connections:
            connection.close()

    def _run(self, work: Callable[[Connection], T], mode: _Mode) -> T:
        try:
            try:
                result = self._attempt(work, mode)
            except (OperationalError, InterfaceError):
                self._disconnect()
                result = self._attempt(work, mode)
            self._local.connection.commit()
        except (OperationalError, InterfaceError) as error:
            self._disconnect()
            raise LedgerUnavailableError from error
        return result

    def _attempt(self, work: Callable[[Connection], T], mode: _Mode) -> T:
        connection: Connection | None = getattr(self._local, "connection", None)
        if connection is None:
            connection = self._local.connection = self.engine.connect()
            self._connections.add(connection)
            if mode == "read" and not self._sqlite:
                connection.execution_options(isolation_level="AUTOCOMMIT")
        try:
            if mode != "read":
                self._begin(connection, durable=mode == "write")
            return work(connection)
        except BaseException:
            connection.rollback()
            raise

    def _begin(self, connection: Connection, *, durable: bool) -> None:
        if self._sqlite:
            level = "FULL" if durable else "NORMAL"
            connection.exec_driver_sql(f"PRAGMA synchronous = {level}")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        elif not durable:
            connection.exec_driver_sql("SET LOCAL synchronous_commit = off")

    def _disconnect(self) -> None:
        if connection := vars(self._local).pop("connection", None):
            self._connections.discard(connection)
            connection.invalidate()
            connection.close()


def _create_engine(url: URL) -> Engine:
    create = partial(create_engine, poolclass=NullPool, hide_parameters=True)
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
