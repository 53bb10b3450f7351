"""The short path of a call: from memory to this process's worker and back, then one ledger row."""

import asyncio
import time
from collections.abc import Container, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from ciphermill_core.errors import BadInputError
from ciphermill_core.evaluator.cache import Cache
from ciphermill_core.evaluator.inputs import InMemory, Inputs, Operand
from ciphermill_core.evaluator.operations import OPERATIONS
from ciphermill_core.limits import MIB
from ciphermill_core.seal import uncompressed
from ciphermill_core.summary import Summary
from ciphermill_core.uploads import summarize
from ciphermill_service import telemetry
from ciphermill_service.calls.parsing import Call
from ciphermill_service.fleet.repository import WorkerInfo
from ciphermill_service.fleet.service import Fleet
from ciphermill_service.ids import new_id
from ciphermill_service.jobs import admission, entries
from ciphermill_service.jobs.admission import Admission, Admitted
from ciphermill_service.jobs.aftermath import follow_up
from ciphermill_service.jobs.endings import Changes, Success, success_columns
from ciphermill_service.objects.inspection import is_long_text
from ciphermill_service.objects.service import find_stored
from ciphermill_service.problems import refusal
from ciphermill_service.queue.calls import Computed, WaitingCall
from ciphermill_service.queue.interface import Ticket, lane_length
from ciphermill_service.runtime import Runtime
from ciphermill_service.store.interface import Store
from ciphermill_service.store.operands import NotCachedError, StoredObject, operands_of
from ciphermill_service.tenants import metering

# A call that no worker has taken by then goes on as a job, which can be watched and cancelled.
_PATIENCE_S = 5
_CACHE_BYTES = 16 * MIB
# So many uncompressed ciphertexts are inspected on the event loop, which reads only their heads.
_INLINE_OPERANDS = 64
# An estimate is cached under its circuit's id, and a call's ids mean nothing to the next call.
_NO_CACHE = Cache(0)


class Ended(NamedTuple):
    job_id: str
    computed: Computed


class _Judged(NamedTuple):
    job: Admitted
    summaries: dict[str, Summary]


class DirectPath:
    def __init__(self, runtime: Runtime, fleet: Fleet) -> None:
        self._runtime, self._fleet = runtime, fleet
        self._cache = Cache(_CACHE_BYTES)

    async def run(self, tenant: str, call: Call) -> Ended | None:
        """None if the call is not for this path, or did not succeed on it: a job takes over then.

        So a crash, a fault, a misjudged length and a store that is down are all handled once.
        """
        runtime, created_at = self._runtime, time.time()
        if not runtime.embedded or runtime.settings.worker is False or _has_long_text(call):
            return None
        ids = list({each.object_id for each in call.references}.difference(call.names))
        stored = await find_stored(runtime.ledger, tenant, ids)
        job, summaries = await self._judge(tenant, call, stored)
        short = lane_length(job.placement.lane) == "short" and not job.work.unplanned
        if not short or job.estimate.output_bytes > runtime.settings.max_compute_bytes:
            return None
        await runtime.ledger.read_inline(1, entries.check_call, tenant, job, runtime.settings)

        secret = OPERATIONS[call.request.op].secret_field
        waiting = WaitingCall(
            Ticket(job.placement.lane, tenant),
            call.request.op,
            job.work.request | ({secret: admission.secret_of(call.request)} if secret else {}),
            stored,
            call.framed_operands,
            summaries,
            job.estimate.units,
            asyncio.get_running_loop().create_future(),
        )
        if (computed := await self._wait_for_worker(waiting)) is None:
            return None
        return Ended(await self._record(tenant, job, stored, computed, created_at), computed)

    async def _judge(self, tenant: str, call: Call, stored: Mapping[str, StoredObject]) -> _Judged:
        workers = await self._fleet.workers_for({call.request.backend})
        judge = partial(self._admit, tenant, call, stored, workers)
        if _is_small(call):
            with suppress(NotCachedError):
                return judge(None)
        return await metering.run(judge, self._runtime.store)

    def _admit(
        self,
        tenant: str,
        call: Call,
        stored: Mapping[str, StoredObject],
        workers: list[WorkerInfo],
        store: Store | None,
    ) -> _Judged:
        operands: dict[str, Operand] = operands_of(stored, store)
        summaries = {}
        for index, name in enumerate(metering.checkpoints(call.names)):
            data, (kind, budget) = call.operands[index], call.declared[index]
            try:
                summaries[name] = summarize(data, kind).with_budget(budget)
            except BadInputError as error:
                raise refusal(error, index=index) from None
            operands[name] = InMemory(data, summaries[name], owner=tenant)
        inputs = Inputs(operands, self._cache, control=admission.METERED)
        judge = Admission(self._runtime.settings, workers, inputs, _NO_CACHE)
        return _Judged(judge.admit(call.request, call.references), summaries)

    async def _wait_for_worker(self, waiting: WaitingCall) -> Computed | None:
        queue = self._runtime.queue
        queue.calls.add(waiting)
        try:
            await queue.offer([waiting.ticket])
            await asyncio.wait([waiting.result], timeout=_PATIENCE_S)
        finally:
            withdrawn = queue.calls.withdraw(waiting)
        return None if withdrawn else await asyncio.shield(waiting.result)

    async def _record(
        self,
        tenant: str,
        job: Admitted,
        stored: Container[str],
        computed: Computed,
        created_at: float,
    ) -> str:
        job_id, op, now = new_id("job"), job.request.op, time.time()
        outcome, started_at = computed.outcome, computed.started_at
        metrics = outcome.job_metrics() | {
            "ran_with": 1,
            "queue_s": max(0, started_at - created_at),
            "total_s": max(0, now - created_at),
        }
        warnings = job.estimate.warnings_with(outcome.warnings)
        units = [(admission.unit_key(op, u), u.count) for u in job.estimate.units or outcome.units]
        success = Success([], metrics, [w.model_dump() for w in warnings], computed.host, units)
        ending: dict[str, Any] = success_columns(success) | {
            "attempts": 1,
            "started_at": started_at,
            "ended_at": now,
            "expires_at": job.expires_in and now + job.expires_in,
            "inputs": [name for name in job.inputs if name in stored],
            "outputs": [new_id("obj") for _ in range(job.estimate.outputs)],
        }
        add = partial(entries.add_ended, tenant=tenant, job_id=job_id, job=job, ending=ending)
        await self._runtime.ledger.write_inline(1, partial(add, now=created_at), synced=False)
        telemetry.JOBS_ACCEPTED.labels(op).inc()
        changes = Changes(ended={job_id: (op, "succeeded")}, metrics={job_id: metrics})
        await follow_up(self._runtime, changes, backend=outcome.backend)
        return job_id


def _has_long_text(call: Call) -> bool:
    """Reading such a text is work for another process, which needs it stored."""
    kinds = (declared.kind for declared in call.declared)
    return bool(call.submitted.steps) or any(map(is_long_text, call.operands, kinds))


def _is_small(call: Call) -> bool:
    quick = (
        all(map(uncompressed.read_header, call.operands)) and len(call.operands) <= _INLINE_OPERANDS
    )
    return quick and OPERATIONS[call.request.op].is_small(call.request)
