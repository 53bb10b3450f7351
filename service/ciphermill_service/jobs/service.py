"""Submits, shows, follows and cancels a tenant's jobs."""

import math
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from sqlalchemy import Connection

from ciphermill_service.fleet.service import Fleet
from ciphermill_service.ids import well_formed
from ciphermill_service.jobs import repository, tasks, views
from ciphermill_service.jobs.aftermath import follow_up
from ciphermill_service.jobs.schemas import Batch, Job, JobPage
from ciphermill_service.jobs.submission import Submission
from ciphermill_service.ledger.paging import PageRequest
from ciphermill_service.problems import ProblemError, not_found
from ciphermill_service.runtime import Runtime

# News can be lost with a connection to Redis, so whoever waits also looks this often.
_POLL_S = 1.0
_PAGE_OUTPUTS = 100_000


class JobService:
    def __init__(self, runtime: Runtime, fleet: Fleet) -> None:
        self._runtime = runtime
        self._ledger = runtime.ledger
        self._views = views.JobViews()
        self.submit = Submission(runtime, fleet).submit

    async def get(self, tenant: str, job_id: str, wait: float = 0) -> Job:
        """The job as soon as it has ended, or as it is after `wait` seconds."""
        latest = await self._latest(tenant, [job_id] if well_formed(job_id) else [], wait)
        if not latest:
            raise not_found("job", job_id)
        return latest[0]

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
        self, tenant: str, filters: dict[str, str | None], wanted: PageRequest, *, outputs: bool
    ) -> JobPage:
        def read(db: Connection) -> JobPage:
            most = _PAGE_OUTPUTS if outputs else None
            rows, cursor = repository.page(db, tenant, filters, wanted, most)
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
        await self._ledger.write(repository.remove_ended, tenant, job_id)

    async def follow(
        self, tenant: str, ids: Sequence[str], wait: float = math.inf, *, progress: bool = True
    ) -> AsyncGenerator[list[Job], None]:
        """Every job, then those that change, until all have ended or the time is up.

        It yields at least once a second, if only an empty list. Without `progress` it sleeps
        through changes short of an end.
        """
        deadline, watches = time.monotonic() + wait, self._runtime.queue.watches
        with watches.watch(ids) as watch:
            jobs = await self._read(tenant, ids)
            yield jobs
            pending = {job.id: _state(job) for job in jobs if not job.ended}
            poll_at = min(time.monotonic() + _POLL_S, deadline)
            while pending and not watches.closed:
                news = await watch.news(poll_at - time.monotonic())
                now, changed = time.monotonic(), []
                if polling := now >= poll_at:
                    states = await self._ledger.read(repository.states, tenant, list(pending))
                    changed = [key for key, state in pending.items() if states.get(key) != state]
                    poll_at = min(now + _POLL_S, deadline)
                changed += [key for key in news if key in pending and (progress or news[key])]
                if changed or polling:
                    before = {key: pending.pop(key) for key in dict.fromkeys(changed)}
                    jobs = await self._read(tenant, list(before))
                    pending.update((job.id, _state(job)) for job in jobs if not job.ended)
                    yield [job for job in jobs if _state(job) != before[job.id]]
                if now >= deadline:
                    return

    async def _latest(self, tenant: str, ids: Sequence[str], wait: float) -> list[Job]:
        if not wait:
            return await self._read(tenant, ids)
        latest: dict[str, Job] = {}
        async with aclosing(self.follow(tenant, ids, wait, progress=False)) as updates:
            async for jobs in updates:
                latest.update((job.id, job) for job in jobs)
        return list(latest.values())

    async def _read(self, tenant: str, ids: Sequence[str]) -> list[Job]:
        if not ids:
            return []
        return await self._ledger.glance(
            len(ids), lambda db: self._views.of(db, repository.find(db, tenant, ids))
        )

    async def _cancel(self, tenant: str, ids: Sequence[str]) -> None:
        changes = await self._ledger.write(tasks.cancel, tenant, ids)
        await follow_up(self._runtime, changes, backend="none")


def _state(job: Job) -> tuple[str, float]:
    return job.status, job.progress
