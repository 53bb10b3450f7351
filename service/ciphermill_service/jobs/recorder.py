"""Writes accepted jobs to the ledger. Requests that arrive during a commit share the next one."""

import asyncio
from contextvars import Context

from ciphermill_service.jobs import repository
from ciphermill_service.jobs.repository import Entry
from ciphermill_service.problems import ProblemError
from ciphermill_service.queue.interface import Ticket
from ciphermill_service.runtime import Runtime


class Recorder:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._waiting: dict[str, list[tuple[Entry, asyncio.Future[str]]]] = {}
        self._writers: set[asyncio.Task[None]] = set()

    async def record(self, tenant: str, entry: Entry) -> str:
        """The entry's target once it is on disk, or the earlier one that its key made."""
        outcome: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        if tenant not in self._waiting:
            self._waiting[tenant] = []
            # It serves many requests, so it carries the id of none into the log.
            writer = Context().run(asyncio.create_task, self._write_all(tenant))
            self._writers.add(writer)
            writer.add_done_callback(self._writers.discard)
        self._waiting[tenant].append((entry, outcome))
        return await asyncio.shield(outcome)

    async def _write_all(self, tenant: str) -> None:
        runtime = self._runtime
        while group := self._waiting[tenant]:
            self._waiting[tenant] = []
            entries = [entry for entry, _ in group]
            try:
                results = await runtime.ledger.write(
                    repository.add, tenant, entries, runtime.settings
                )
            except Exception as error:
                for _, outcome in group:
                    outcome.set_exception(error)
                continue
            for (_, outcome), result in zip(group, results, strict=True):
                if isinstance(result, ProblemError):
                    outcome.set_exception(result)
                else:
                    outcome.set_result(result)
            lanes = {job.lane for entry in entries for job in entry.jobs.values()}
            await runtime.queue.offer(Ticket(lane, tenant) for lane in lanes)
        del self._waiting[tenant]
