"""Accepts jobs. One is on disk, with all that it needs, before its client is given its id."""

import asyncio
import hashlib
import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from ciphermill_core.evaluator.cache import Cache
from ciphermill_core.evaluator.inputs import Inputs
from ciphermill_core.evaluator.operation import Reference
from ciphermill_core.evaluator.operations import OPERATIONS
from ciphermill_core.evaluator.requests import JobRequest
from ciphermill_service import telemetry
from ciphermill_service.fleet.repository import WorkerInfo
from ciphermill_service.fleet.service import Fleet
from ciphermill_service.ids import new_id
from ciphermill_service.jobs import admission, entries, repository, steps
from ciphermill_service.jobs.admission import Admission, Admitted
from ciphermill_service.jobs.entries import Entry, Idempotency
from ciphermill_service.jobs.parsing import Submitted
from ciphermill_service.jobs.recorder import Recorder
from ciphermill_service.ledger.database import LedgerUnavailableError
from ciphermill_service.logs import log_jobs
from ciphermill_service.objects.service import erase, find_stored
from ciphermill_service.problems import ProblemError, too_large
from ciphermill_service.queue.interface import lane_length
from ciphermill_service.runtime import Runtime
from ciphermill_service.store.interface import Store
from ciphermill_service.store.operands import NotCachedError, StoredObject, operands_of
from ciphermill_service.store.plain import put_plain
from ciphermill_service.tenants import metering

log = logging.getLogger(__name__)

_CACHE_BYTES = 128 << 20
_PLAIN_WRITERS = 8


class Accepted(NamedTuple):
    """The id of a job or a batch. Unless `synced`, no client may be told it yet."""

    target: str
    synced: bool


class _Found(NamedTuple):
    """The references in each request, those of the objects that the tenant has, and the workers.

    `steps` is what `steps.stored` yielded.
    """

    references: list[list[Reference]]
    objects: dict[str, StoredObject]
    steps: Mapping[str, str]
    workers: list[WorkerInfo]


class Submission:
    def __init__(self, runtime: Runtime, fleet: Fleet) -> None:
        self._runtime = runtime
        self._fleet = fleet
        self._recorder = Recorder(runtime)
        self._cache = Cache(_CACHE_BYTES)
        self._plain_writers = ThreadPoolExecutor(_PLAIN_WRITERS, "plain")

    async def accept(
        self, tenant: str, submitted: Submitted, key: str | None, *, batch: bool, waits: bool
    ) -> Accepted:
        """A new job or batch, or the one that `key` has already made.

        If the caller `waits` for a short job, the commit that accepts it is not synced: the one
        that ends it, a moment later, puts both on the disk.
        """
        requests, ledger = submitted.requests, self._runtime.ledger
        small = len(requests) == 1 and OPERATIONS[requests[0].op].is_small(requests[0])
        idempotency = target = None
        if key is not None:  # a repeat is recognised first, since its inputs may be gone by now
            identify = partial(_idempotency, key, requests, batch)
            idempotency = identify() if small else await metering.run(identify)
            target = await ledger.read_inline(1, entries.earlier_target, tenant, idempotency)
        if target is None:
            async with steps.stored(self._runtime, tenant, submitted) as stored_steps:
                found = await self._look_up(tenant, requests, stored_steps, small)
                admit, jobs = partial(self._admit, requests, found, batch), None
                if small:
                    with suppress(NotCachedError):
                        jobs = admit(None)
                jobs = jobs or await metering.run(admit, self._runtime.store)
                entry = Entry(jobs, new_id("batch") if batch else None, idempotency)
                synced = batch or not waits or _is_long(jobs[entry.target])
                target = await self._record(tenant, entry, synced)
            if target == entry.target:
                return Accepted(target, synced)
        if not batch:  # the earlier request may still be waiting, with its job unsynced
            await ledger.write(repository.sync, tenant, target)
        return Accepted(target, synced=True)

    async def _look_up(
        self, tenant: str, requests: Sequence[JobRequest], steps: Mapping[str, str], small: bool
    ) -> _Found:
        named = partial(_named, requests)
        references, ids = named() if small else await metering.run(named)
        found = await find_stored(self._runtime.ledger, tenant, ids)
        workers = await self._fleet.workers_for({request.backend for request in requests})
        return _Found(references, found, steps, workers)

    def _admit(
        self, requests: Sequence[JobRequest], found: _Found, batch: bool, store: Store | None
    ) -> dict[str, Admitted]:
        settings = self._runtime.settings
        inputs = Inputs(operands_of(found.objects, store), self._cache, control=admission.METERED)
        judge = Admission(settings, found.workers, inputs, self._cache, found.steps)
        admitted, outputs = {}, 0
        for index, request in enumerate(metering.checkpoints(requests)):
            try:
                job = admitted[new_id("job")] = judge.admit(request, found.references[index])
            except ProblemError as error:
                if batch:
                    error.problem.index = index
                    error.problem.field = f"jobs[{index}].{error.problem.field or ''}".rstrip(".")
                raise
            outputs += job.estimate.outputs
            if batch and outputs > settings.max_batch_outputs:
                raise too_large("the batch", settings.max_batch_outputs, "outputs")
        return admitted

    async def _record(self, tenant: str, entry: Entry, synced: bool) -> str:
        try:
            await self._keep_secrets(list(entry.jobs.values()))
            target = await self._recorder.record(tenant, entry, synced=synced)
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
        secrets = [(job, text) for job in jobs if (text := admission.secret_of(job.request))]
        async for some in metering.slices(secrets):
            writes = [loop.run_in_executor(self._plain_writers, keep, *each) for each in some]
            # Every write ends before an error is raised, so that the caller can erase them all.
            for outcome in await asyncio.gather(*writes, return_exceptions=True):
                if outcome is not None:
                    raise outcome


def _is_long(job: Admitted) -> bool:
    return lane_length(job.placement.lane) == "long"


def _idempotency(key: str, requests: Sequence[JobRequest], batch: bool) -> Idempotency:
    key_sha256 = hashlib.sha256(key.encode()).hexdigest()
    return Idempotency(key_sha256, admission.fingerprint(requests, batch=batch))


def _named(requests: Sequence[JobRequest]) -> tuple[list[list[Reference]], list[str]]:
    """The references in each request, and the ids in them all."""
    references = list(map(admission.references, metering.checkpoints(requests)))
    return references, list({each.object_id for some in references for each in some})
