"""Submits, shows, follows and cancels a tenant's jobs."""

import time
from collections.abc import AsyncGenerator, Sequence

from sqlalchemy import Connection

from ciphermill_core.evaluator.requests import JobRequest
from ciphermill_service.fleet.service import Fleet
from ciphermill_service.ids import well_formed
from ciphermill_service.jobs import endings, repository, views
from ciphermill_service.jobs.aftermath import follow_up
from ciphermill_service.jobs.parsing import Submitted
from ciphermill_service.jobs.repository import JOB_ROWS
from ciphermill_service.jobs.schemas import OPEN, Batch, Job, JobPage
from ciphermill_service.jobs.submission import Accepted, Submission
from ciphermill_service.ledger.database import LedgerUnavailableError
from ciphermill_service.ledger.paging import Filters, PageRequest
from ciphermill_service.problems import ProblemError, not_found
from ciphermill_service.runtime import Runtime
from ciphermill_service.tenants import metering

# News can be lost with a connection to Redis, so whoever waits also looks this often.
_POLL_S = 1.0
# A job that was accepted just now has all but never ended before its watch begins.
_NEW_JOB_POLL_S = 0.1
_PAGE_IDS = 100_000


class JobService:
    def __init__(self, runtime: Runtime, fleet: Fleet) -> None:
        self._runtime = runtime
        self._ledger = runtime.ledger
        self._views = views.JobViews()
        self.accept = Submission(runtime, fleet).accept

    async def submit(
        self, tenant: str, requests: Sequence[JobRequest], key: str | None, *, batch: bool
    ) -> str:
        """The id of the job or the batch: a new one, or the one that `key` has already made."""
        submitted = Submitted(list(requests), {})
        return (await self.accept(tenant, submitted, key, batch=batch, waits=False)).target

    async def acknowledge(self, tenant: str, accepted: Accepted, wait: float) -> Job:
        """Like `get`, for a job that has just been accepted. What it returns is on the disk."""
        job_id = accepted.target
        if accepted.synced:
            return await self.get(tenant, job_id, wait)
        latest = await self._latest(tenant, [job_id], wait, first_poll_s=_NEW_JOB_POLL_S)
        if latest and not latest[0].ended:
            await self._ledger.write(repository.sync, tenant, job_id)
            latest = await self._read(tenant, [job_id])
        if not latest:  # the database restarted, and lost it
            raise LedgerUnavailableError
        return latest[0]

    async def get(self, tenant: str, job_id: str, wait: float = 0) -> Job:
        """The job as soon as it has ended, or as it is after `wait` seconds."""
        latest = await self._latest(tenant, [job_id] if well_formed(job_id) else [], wait)
        if not latest:
            raise not_found("job", job_id)
        return latest[0]

    async def owner(self, job_id: str) -> str:
        if well_formed(job_id) and (
            tenant := await self._ledger.read_inline(1, repository.owner, job_id)
        ):
            return tenant
        raise not_found("job", job_id)

    async def get_batch(self, tenant: str, batch_id: str, wait: float = 0) -> Batch:
        ids = await self.ids_in_batch(tenant, batch_id)
        return views.batch_of(batch_id, await self._latest(tenant, ids, wait))

    async def ids_in_batch(self, tenant: str, batch_id: str) -> list[str]:
        if well_formed(batch_id) and (
            ids := await self._ledger.read(repository.ids_in_batch, tenant, batch_id)
        ):
            return ids
        raise not_found("batch", batch_id)

    async def page(
        self,
        tenant: str | None,
        filters: Filters,
        ended: repository.Window,
        wanted: PageRequest,
        *,
        outputs: bool,
    ) -> JobPage:
        """A tenant of None stands for all."""

        def read(db: Connection) -> JobPage:
            most = _PAGE_IDS if outputs else None
            rows, cursor = repository.page(db, tenant, filters, ended, wanted, most)
            return JobPage(items=self._views.of(db, rows), next=cursor)

        return await self._ledger.read(read)

    async def cancel(self, tenant: str, job_id: str) -> Job:
        await self._cancel(tenant, [(await self.get(tenant, job_id)).id])
        return await self.get(tenant, job_id)

    async def cancel_batch(self, tenant: str, batch_id: str) -> Batch:
        await self._cancel(tenant, await self.ids_in_batch(tenant, batch_id))
        return await self.get_batch(tenant, batch_id)

    async def delete(self, tenant: str, job_id: str) -> None:
        if not (await self.get(tenant, job_id)).ended:
            raise ProblemError(409, "job-not-ended", "wait for the job to end, or cancel it first")
        await self._ledger.write(repository.remove_ended, tenant, [job_id])

    async def follow(self, tenant: str, ids: Sequence[str]) -> AsyncGenerator[list[Job], None]:
        """Every job, then those that change, until all have ended.

        It yields about once a second at least, if only an empty list.
        """
        watches = self._runtime.queue.watches
        with watches.watch(ids) as watch:
            pending: dict[str, tuple[str, float] | None] = dict.fromkeys(ids)
            changed, poll_at = list(ids), time.monotonic() + _POLL_S
            while pending and not watches.closed:
                before = {job_id: pending.pop(job_id) for job_id in changed}
                jobs = await self._read(tenant, changed)
                pending.update((job.id, _state(job)) for job in jobs if not job.ended)
                yield [job for job in jobs if _state(job) != before[job.id]]
                news = await watch.news(poll_at - time.monotonic()) if pending else {}
                changed = [job_id for job_id in news if job_id in pending]
                if time.monotonic() >= poll_at:
                    states = await self._states(tenant, list(pending))
                    changed = [key for key, state in pending.items() if states.get(key) != state]
                    poll_at = time.monotonic() + _POLL_S

    async def _latest(
        self, tenant: str, ids: Sequence[str], wait: float, first_poll_s: float = 0
    ) -> list[Job]:
        """The jobs as soon as all have ended, or after `wait` seconds."""
        watches, pending = self._runtime.queue.watches, set(ids)
        deadline, poll_at = time.monotonic() + wait, time.monotonic() + first_poll_s
        with watches.watch(ids) as watch:
            while pending and not watches.closed and (now := time.monotonic()) < deadline:
                if now >= poll_at:
                    states = await self._states(tenant, list(pending))
                    pending = {key for key, (status, _) in states.items() if status in OPEN}
                    poll_at = now + _POLL_S
                else:
                    news = await watch.news(min(poll_at, deadline) - now)
                    pending.difference_update(key for key, ended in news.items() if ended)
        return await self._read(tenant, ids)

    async def _states(self, tenant: str, ids: Sequence[str]) -> dict[str, tuple[str, float]]:
        states = {}
        async for some in metering.slices(ids):
            states.update(
                await self._ledger.read_inline(len(some), repository.states, tenant, some)
            )
        return states

    async def _read(self, tenant: str, ids: Sequence[str]) -> list[Job]:
        def read(db: Connection, some: Sequence[str]) -> list[Job]:
            return self._views.of(db, repository.find(db, tenant, some))

        jobs = []
        async for some in metering.slices(ids, JOB_ROWS):
            jobs += await self._ledger.read_inline(len(some), read, some)
        return jobs

    async def _cancel(self, tenant: str, ids: Sequence[str]) -> None:
        """The last first, so that no worker starts a job while those before it are cancelled."""
        async for some in metering.slices(ids[::-1], JOB_ROWS):
            changes = await self._ledger.write(endings.cancel, tenant, some)
            await follow_up(self._runtime, changes, backend="none")


def _state(job: Job) -> tuple[str, float]:
    return job.status, job.progress
