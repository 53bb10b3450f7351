"""Accepts jobs. One is on disk, with all that it needs, before its id is returned."""

import asyncio
import hashlib
import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection

from ciphermill_core.evaluator.cache import Cache
from ciphermill_core.evaluator.inputs import Inputs
from ciphermill_core.evaluator.operation import Reference
from ciphermill_core.evaluator.operations import OPERATIONS
from ciphermill_core.evaluator.requests import JobRequest
from ciphermill_service import telemetry
from ciphermill_service.fleet.repository import WorkerInfo
from ciphermill_service.fleet.service import Fleet
from ciphermill_service.ids import new_id
from ciphermill_service.jobs import admission, repository
from ciphermill_service.jobs.admission import Admission, Admitted
from ciphermill_service.jobs.recorder import Recorder
from ciphermill_service.jobs.repository import Entry, Idempotency
from ciphermill_service.ledger.database import LedgerUnavailableError
from ciphermill_service.logs import log_jobs
from ciphermill_service.objects import repository as objects
from ciphermill_service.objects.service import erase
from ciphermill_service.problems import ProblemError, too_large
from ciphermill_service.runtime import Runtime
from ciphermill_service.store.interface import Store
from ciphermill_service.store.operands import NotCachedError, StoredObject, operands_of
from ciphermill_service.store.plain import put_plain

log = logging.getLogger(__name__)

_CACHE_BYTES = 128 << 20
_PLAIN_WRITERS = 8


class _Found(NamedTuple):
    """The references in each request, and those of the objects that the tenant has."""

    references: list[list[Reference]]
    objects: dict[str, StoredObject]
    idempotency: Idempotency | None


class Submission:
    def __init__(self, runtime: Runtime, fleet: Fleet) -> None:
        self._runtime = runtime
        self._fleet = fleet
        self._recorder = Recorder(runtime)
        self._cache = Cache(_CACHE_BYTES)
        self._plain_writers = ThreadPoolExecutor(_PLAIN_WRITERS, "plain")

    async def submit(
        self, tenant: str, requests: Sequence[JobRequest], key: str | None, *, batch: bool
    ) -> str:
        """The id of the job or the batch: a new one, or the one that `key` has already made."""
        small = len(requests) == 1 and OPERATIONS[requests[0].op].is_small(requests[0])
        look_up = partial(_look_up, tenant=tenant, requests=requests, key=key, batch=batch)
        ledger = self._runtime.ledger
        found = await (ledger.read_inline(1, look_up) if small else ledger.read(look_up))
        if isinstance(found, str):
            return found
        workers = await self._fleet.workers_for({request.backend for request in requests})
        admit = partial(self._admit, requests, found, workers, batch)
        admitted = None
        if small:
            with suppress(NotCachedError):
                admitted = admit(None)
        admitted = admitted or await asyncio.to_thread(admit, self._runtime.store)
        new = {new_id("job"): job for job in admitted}
        batch_id = new_id("batch") if batch else None
        return await self._record(tenant, Entry(new, batch_id, found.idempotency))

    def _admit(
        self,
        requests: Sequence[JobRequest],
        found: _Found,
        workers: list[WorkerInfo],
        batch: bool,
        store: Store | None,
    ) -> list[Admitted]:
        settings = self._runtime.settings
        inputs = Inputs(operands_of(found.objects, store), self._cache)
        judge = Admission(settings, workers, inputs)
        admitted: list[Admitted] = []
        outputs = 0
        for index, request in enumerate(requests):
            try:
                admitted.append(judge.admit(request, found.references[index]))
            except ProblemError as error:
                if batch:
                    error.problem.index = index
                    error.problem.field = f"jobs[{index}].{error.problem.field or ''}".rstrip(".")
                raise
            outputs += admitted[-1].plan.outputs
            if batch and outputs > settings.max_batch_outputs:
                raise too_large("the batch", settings.max_batch_outputs, "outputs")
        return admitted

    async def _record(self, tenant: str, entry: Entry) -> str:
        try:
            await self._keep_secrets(list(entry.jobs.values()))
            target = await self._recorder.record(tenant, entry)
        except LedgerUnavailableError:
            raise  # it may have been committed, so the bits stay until the janitor can tell
        except Exception:
            await self._erase_secrets(entry)
            raise
        if target != entry.target:
            await self._erase_secrets(entry)
            return target
        for op in {job.request.op for job in entry.jobs.values()}:
            job_ids = [job_id for job_id, job in entry.jobs.items() if job.request.op == op]
            telemetry.JOBS_ACCEPTED.labels(op).inc(len(job_ids))
            log_jobs(log, "job accepted", job_ids, op=op, batch_id=entry.batch_id)
        return target

    async def _erase_secrets(self, entry: Entry) -> None:
        blobs = [job.secret_blob for job in entry.jobs.values() if job.secret_blob]
        await erase(self._runtime.store, blobs)

    async def _keep_secrets(self, jobs: Sequence[Admitted]) -> None:
        def keep(job: Admitted, text: str) -> None:
            job.secret_blob, job.work.secret_bytes = put_plain(self._runtime.store, text)

        loop = asyncio.get_running_loop()
        writes = [
            loop.run_in_executor(self._plain_writers, keep, job, text)
            for job in jobs
            if (text := admission.secret_of(job.request)) is not None
        ]
        # Every write ends before an error is raised, so that the caller can erase them all.
        for outcome in await asyncio.gather(*writes, return_exceptions=True):
            if outcome is not None:
                raise outcome


def _look_up(
    db: Connection, tenant: str, requests: Sequence[JobRequest], key: str | None, batch: bool
) -> _Found | str:
    """A repeat is recognised first, since its inputs may be gone by now."""
    idempotency = None
    if key is not None:
        key_sha256 = hashlib.sha256(key.encode()).hexdigest()
        idempotency = Idempotency(key_sha256, admission.fingerprint(requests, batch=batch))
    if earlier := repository.earlier_target(db, tenant, idempotency):
        return earlier
    references = list(map(admission.references, requests))
    rows = objects.find(db, tenant, list({each.object_id for some in references for each in some}))
    return _Found(
        references, {name: objects.stored(row) for name, row in rows.items()}, idempotency
    )
