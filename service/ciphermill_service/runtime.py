"""Opens the ledger, the store and the queue that the settings name."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass

from sqlalchemy import URL, Connection, insert, select
from sqlalchemy.exc import SQLAlchemyError

from ciphermill_service.ledger import migrations
from ciphermill_service.ledger.database import Ledger
from ciphermill_service.ledger.schema import blobs, installation
from ciphermill_service.problems import ProblemError
from ciphermill_service.queue import open_queue
from ciphermill_service.queue.interface import Queue
from ciphermill_service.settings import Settings, StartupError
from ciphermill_service.store import open_store
from ciphermill_service.store.interface import Store, StoreConfig
from ciphermill_service.tenants import repository as tenants

LEDGER_FILE = "ledger.sqlite3"
_BLOCKING_THREADS = 32


@dataclass(frozen=True)
class Runtime:
    settings: Settings
    ledger: Ledger
    store: Store
    queue: Queue

    @property
    def embedded(self) -> bool:
        """Whether this process is the whole service."""
        return self.settings.queue_url is None


@asynccontextmanager
async def open_ledger(settings: Settings, *, existing: bool = False) -> AsyncIterator[Ledger]:
    """The ledger, made if it is new and brought up to date."""
    if existing and settings.ledger_url is None and not (settings.data_dir / LEDGER_FILE).exists():
        raise StartupError(f"{settings.data_dir} has no ledger; give the service's --data-dir")
    with _explaining(f"the data directory {settings.data_dir}"):
        if settings.ledger_url is None:
            settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _explaining("the ledger URL"):
        ledger = Ledger(
            settings.ledger_url.get_secret_value()
            if settings.ledger_url
            else URL.create("sqlite", database=str(settings.data_dir.resolve() / LEDGER_FILE))
        )
    try:
        with _explaining(f"the ledger {ledger.engine.url.set(query={})}"):
            await ledger.write(_prepare)
        yield ledger
    finally:
        ledger.close()


async def open_store_of(settings: Settings, ledger: Ledger) -> Store:
    """The ledger's store. One that cannot be it is refused, or jobs would fail for lost inputs."""
    data_dir = settings.data_dir.resolve()
    config = StoreConfig(
        url=settings.store_url or (data_dir / "objects").as_uri(),
        installation=await ledger.read(_installation),
        scratch=data_dir,
        min_free_bytes=settings.min_free_bytes,
    )
    in_use = await ledger.read(lambda db: db.scalar(select(blobs.c.name).limit(1)) is not None)
    with _explaining(f"the store {config.url}"):
        store = open_store(config)
        if not store.is_marked():
            if in_use:
                raise ValueError("this ledger's objects are kept somewhere else")
            store.mark()
    return store


@asynccontextmanager
async def open_runtime(settings: Settings) -> AsyncIterator[Runtime]:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_BLOCKING_THREADS))
    async with AsyncExitStack() as stack:
        ledger = await stack.enter_async_context(open_ledger(settings))
        store = await open_store_of(settings, ledger)
        url = settings.queue_url.get_secret_value() if settings.queue_url else None
        with _explaining("the queue URL"):
            queue = open_queue(url, store.config.installation)
        stack.push_async_callback(queue.close)
        yield Runtime(settings, ledger, store, queue)


def _prepare(db: Connection) -> None:
    migrations.upgrade(db)
    if db.scalar(select(installation.c.id)) is None:
        db.execute(insert(installation).values(id=secrets.token_hex(6), secret=secrets.token_hex()))
    tenants.ensure(db, tenants.DEFAULT_TENANT)


def _installation(db: Connection) -> str:
    return str(db.scalar(select(installation.c.id)))


@contextmanager
def _explaining(what: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise StartupError(f'{what} needs a driver: pip install ".[postgres]" ({error})') from error
    except (OSError, ValueError, SQLAlchemyError, ProblemError) as error:
        cause = error.__cause__ if isinstance(error, ProblemError) and error.__cause__ else error
        reason = str(getattr(cause, "orig", cause)).strip().partition("\n")[0]
        raise StartupError(f"cannot use {what}: {reason}") from error
