"""Serves the application with uvicorn."""

import asyncio
import logging
import socket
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


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to the caller, who has a worker to drain first."""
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
