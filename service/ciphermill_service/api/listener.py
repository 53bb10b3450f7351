"""Serves the application with uvicorn."""

import asyncio
import logging
import socket
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import uvicorn

from ciphermill_service.api.app import create_app
from ciphermill_service.api.protocol import Protocol
from ciphermill_service.runtime import Runtime

log = logging.getLogger(__name__)

# Above the idle time of common load balancers, which must be the ones to close a connection.
_KEEP_ALIVE_S = 75
_LAST_REQUESTS_S = 4
# The event loop waits this long for a busy thread after each system call; Python's own is 5 ms.
_THREAD_SWITCH_S = 0.0005


class _Server(uvicorn.Server):
    """Leaves signals to the caller, and uvicorn has no setting for that.

    uvicorn would stop listening at SIGTERM. The API must go on answering while its worker drains,
    so that those who wait for the last jobs get them.
    """

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


@asynccontextmanager
async def listening(runtime: Runtime, listener: socket.socket) -> AsyncIterator[None]:
    config = uvicorn.Config(
        create_app(runtime),
        http=Protocol,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_S,
        timeout_graceful_shutdown=_LAST_REQUESTS_S,
    )
    sys.setswitchinterval(_THREAD_SWITCH_S)
    server = _Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    host, port = listener.getsockname()[:2]
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    log.info("listening", extra={"url": url})
    try:
        yield
    finally:
        runtime.queue.watches.close()
        server.should_exit = True
        await serving
