"""Runs the API, a worker, or both, until a signal stops them."""

import asyncio
import fcntl
import gc
import logging
import signal
import socket
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import Any

from prometheus_client import start_http_server

from ciphermill_core import allocator
from ciphermill_service.janitor import Janitor
from ciphermill_service.runtime import Runtime, open_runtime
from ciphermill_service.settings import Settings, StartupError, is_loopback
from ciphermill_service.tenants import repository as tenants
from ciphermill_service.worker.worker import Worker

log = logging.getLogger(__name__)


class _Signals:
    """The first SIGTERM or Ctrl-C asks for an orderly stop, and a second for a quick one."""

    def __init__(self) -> None:
        self.stop, self.hurry = asyncio.Event(), asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._received)

    def _received(self) -> None:
        (self.hurry if self.stop.is_set() else self.stop).set()


async def serve(settings: Settings) -> None:
    """The API, with a worker in it if the service is embedded or `worker` asks for one."""
    from ciphermill_service.api.listener import listening

    allocator.keep_freed_memory()  # calls pass through this process in megabytes
    signals = _Signals()
    async with AsyncExitStack() as stack:
        runtime = await stack.enter_async_context(open_runtime(settings))
        await _check_exposure(runtime)
        janitor = Janitor(runtime)
        if runtime.embedded:
            stack.enter_context(_alone_in(settings))
        listener = stack.enter_context(_bind(settings.host, settings.port))
        if runtime.embedded:
            await janitor.recover()
        await stack.enter_async_context(_housekeeping(runtime, janitor))
        await stack.enter_async_context(_running(janitor.keep_gauges()))
        await stack.enter_async_context(_running(runtime.queue.listen()))
        worker = None
        if runtime.embedded if settings.worker is None else settings.worker:
            worker = await stack.enter_async_context(_started_worker(runtime))
        async with listening(runtime, listener):
            gc.freeze()  # or each full collection walks every imported module, for 100 ms
            await signals.stop.wait()
            log.info("stopping")
            if worker is not None:
                await worker.drain(signals.hurry)


async def work(settings: Settings) -> None:
    if settings.queue_url is None:
        raise StartupError(
            "a separate worker needs Redis: give it and `ciphermill serve` the same --queue-url. "
            "Without one, `ciphermill serve` runs its own worker"
        )
    signals = _Signals()
    async with (
        open_runtime(settings) as runtime,
        _housekeeping(runtime, Janitor(runtime)),
        _started_worker(runtime) as worker,
    ):
        gc.freeze()
        await signals.stop.wait()
        log.info("stopping")
        await worker.drain(signals.hurry)


async def _check_exposure(runtime: Runtime) -> None:
    settings = runtime.settings
    if not (is_loopback(settings.host) or settings.api_key) and not await runtime.ledger.read(
        tenants.any_key
    ):
        raise StartupError(
            f"with no API key the service listens only on loopback, not on {settings.host}: "
            "set CIPHERMILL_API_KEY, or make a key with `ciphermill keys create`"
        )


@contextmanager
def _alone_in(settings: Settings) -> Iterator[None]:
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (settings.data_dir / "lock").open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StartupError(
                f"another `ciphermill serve` is using {settings.data_dir}: give this one its own "
                "--data-dir, or both a --queue-url"
            ) from None
        yield


def _bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise StartupError(f"cannot listen on {host} port {port}: {error.strerror}") from error


@asynccontextmanager
async def _running(coroutine: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    task = asyncio.create_task(coroutine)
    try:
        yield
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


@asynccontextmanager
async def _housekeeping(runtime: Runtime, janitor: Janitor) -> AsyncIterator[None]:
    settings = runtime.settings
    if settings.metrics_port is not None:
        try:
            start_http_server(settings.metrics_port, settings.host)
        except OSError as error:
            reason = f"cannot serve metrics on port {settings.metrics_port}: {error.strerror}"
            raise StartupError(reason) from error
    async with _running(janitor.run()):
        yield


@asynccontextmanager
async def _started_worker(runtime: Runtime) -> AsyncIterator[Worker]:
    worker = Worker(runtime)
    try:
        await worker.start()
        yield worker
    finally:
        await worker.close()
