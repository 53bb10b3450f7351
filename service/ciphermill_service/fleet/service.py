"""What the live workers can run, as the API sees it."""

import math
import time
from collections.abc import Collection, Sequence

from pydantic import BaseModel, Field

from ciphermill_core.backends.names import BACKENDS, BackendChoice, BackendName
from ciphermill_service.fleet import repository
from ciphermill_service.fleet.repository import WorkerInfo
from ciphermill_service.ledger.database import Ledger

_FRESH_S = 1.0


class BackendInfo(BaseModel):
    """One backend, over all workers."""

    name: BackendName
    available: bool
    reason: str | None = Field(description="Why it is not available, and how to get it.")
    description: str | None
    threads: int | None
    workers: int
    profiles: list[str] = Field(default=[], description="Those that a job may name.")


class Fleet:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._workers: list[WorkerInfo] = []
        self._read_at = -math.inf

    async def workers(self, *, fresh: bool = False) -> list[WorkerInfo]:
        if fresh or time.monotonic() - self._read_at > _FRESH_S:
            self._workers = await self._ledger.read(repository.live_workers)
            self._read_at = time.monotonic()
        return self._workers

    async def workers_for(self, choices: Collection[BackendChoice]) -> list[WorkerInfo]:
        """The workers, read afresh if a job would be refused for want of one."""
        workers = await self.workers()
        names = ("gmpy2" if choice == "auto" else choice for choice in choices)
        offered = all(offering(workers, name) for name in names)
        return workers if offered else await self.workers(fresh=True)

    async def backends(self) -> list[BackendInfo]:
        workers = await self.workers(fresh=True)
        return [describe(workers, name) for name in BACKENDS]


def offering(workers: Sequence[WorkerInfo], name: BackendName) -> list[WorkerInfo]:
    return [worker for worker in workers if worker.backends[name].available]


def describe(workers: Sequence[WorkerInfo], name: BackendName) -> BackendInfo:
    able = offering(workers, name)
    if not workers:
        reason = "no worker is running: start one with `ciphermill worker`"
        return BackendInfo(
            name=name, available=False, reason=reason, description=None, threads=None, workers=0
        )
    state = (able or workers)[0].backends[name]
    return BackendInfo(name=name, workers=len(able), **state.model_dump(exclude={"installed"}))
