"""Writes accepted jobs to the ledger. Requests that arrive during a commit share the next one."""

import asyncio
from contextlib import suppress
from contextvars import Context
from functools import partial
from typing import NamedTuple

from ciphermill_service.jobs import endings, entries, repository
from ciphermill_service.jobs.entries import Entry
from ciphermill_service.ledger.database import Ledger, LedgerUnavailableError
from ciphermill_service.problems import ProblemError
from ciphermill_service.queue.interface import Ticket
from ciphermill_service.runtime import Runtime
from ciphermill_service.tenants import metering

# The most rows that requests which share a commit add, so that it is short.
_GROUP_ROWS = 128


class _Waiting(NamedTuple):
    entry: Entry
    synced: bool
    outcome: asyncio.Future[str]


class Recorder:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._waiting: dict[str, list[_Waiting]] = {}
        self._writers: set[asyncio.Task[None]] = set()

    async def record(self, tenant: str, entry: Entry, *, synced: bool = True) -> str:
        """The entry's target once it is in the ledger, or the earlier one that its key made."""
        if not metering.fits_one_slice(list(entry.jobs)):
            return await self._record_in_slices(tenant, entry)
        outcome: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        if tenant not in self._waiting:
            self._waiting[tenant] = []
            # It serves many requests, so it carries the id of none into the log.
            writer = Context().run(asyncio.create_task, self._write_all(tenant))
            self._writers.add(writer)
            writer.add_done_callback(self._writers.discard)
        self._waiting[tenant].append(_Waiting(entry, synced, outcome))
        return await asyncio.shield(outcome)

    async def _write_all(self, tenant: str) -> None:
        waiting = self._waiting[tenant]
        while waiting:
            group, rows = list[_Waiting](), 0
            while waiting and (not group or rows + waiting[0].entry.ledger_rows <= _GROUP_ROWS):
                rows += waiting[0].entry.ledger_rows
                group.append(waiting.pop(0))
            await self._write(tenant, group, rows)
            if waiting:
                await asyncio.sleep(0)
        del self._waiting[tenant]

    async def _write(self, tenant: str, group: list[_Waiting], rows: int) -> None:
        some, synced = [each.entry for each in group], any(each.synced for each in group)
        add = partial(entries.add, tenant=tenant, entries=some, limits=self._runtime.settings)
        try:
            results = await self._runtime.ledger.write_inline(rows, add, synced=synced)
        except Exception as error:
            for each in group:
                each.outcome.set_exception(error)
            return
        await self._offer(tenant, some)  # first, so that the work starts before the log is written
        for each, result in zip(group, results, strict=True):
            if isinstance(result, ProblemError):
                each.outcome.set_exception(result)
            else:
                each.outcome.set_result(result)

    async def _record_in_slices(self, tenant: str, entry: Entry) -> str:
        ledger, limits = self._runtime.ledger, self._runtime.settings
        await ledger.write_unsynced(entries.begin_batch, tenant, entry, limits)
        try:
            async for jobs in metering.slices(list(entry.jobs.items()), repository.JOB_ROWS):
                some = Entry(dict(jobs), entry.batch_id, None)
                add = partial(entries.add_slice, tenant=tenant, some=some, limits=limits)
                await ledger.write_inline(some.ledger_rows, add, synced=False)
            target = await ledger.write(entries.accept_batch, tenant, entry)
        except Exception:
            await self._take_back(tenant, entry)
            raise
        if target == entry.target:
            await self._offer(tenant, [entry])
        else:
            await self._take_back(tenant, entry)
        return target

    async def _take_back(self, tenant: str, entry: Entry) -> None:
        with suppress(LedgerUnavailableError):  # then the janitor does
            # Outside the request, since this goes on when its caller has gone.
            removal = remove_pending(self._runtime.ledger, tenant, entry.target)
            await Context().run(asyncio.create_task, removal)

    async def _offer(self, tenant: str, some: list[Entry]) -> None:
        lanes = {job.placement.lane for entry in some for job in entry.jobs.values()}
        await self._runtime.queue.offer(Ticket(lane, tenant) for lane in lanes)


async def remove_pending(ledger: Ledger, tenant: str, batch_id: str) -> None:
    """Remove what was recorded of a batch, unless it has been accepted."""
    if await ledger.write(entries.give_up_batch, tenant, batch_id):
        ids = await ledger.read(repository.ids_in_batch, tenant, batch_id)
        async for some in metering.slices(ids, repository.JOB_ROWS):
            await ledger.write_unsynced(endings.withdraw, tenant, list(some))
        await ledger.write(entries.forget_batch, batch_id)
