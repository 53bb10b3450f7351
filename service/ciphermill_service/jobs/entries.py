"""Adds jobs to the ledger: those of one request wholly or not at all.

A long batch would hold the ledger's one writer for too long, so it is added in slices while a row
in `pending_batches` hides it from workers and listings. Deleting that row accepts it.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from ciphermill_service.jobs.admission import Admitted, unknown_object
from ciphermill_service.ledger.database import LedgerUnavailableError
from ciphermill_service.ledger.schema import (
    idempotency_keys,
    jobs,
    pending_batches,
    task_inputs,
    tasks,
)
from ciphermill_service.ledger.statements import Prepared
from ciphermill_service.objects import repository as objects
from ciphermill_service.problems import ProblemError
from ciphermill_service.settings import Limits
from ciphermill_service.tenants import repository as tenants
from ciphermill_service.tenants.repository import Usage

# A job is charged one row, and one more for each KiB of its request and of its list of outputs.
_ROW_BYTES = 1024
_ID_BYTES = 40

_EARLIER = Prepared(
    select(idempotency_keys).where(
        idempotency_keys.c.tenant_id == bindparam("tenant"),
        idempotency_keys.c.key_sha256 == bindparam("key"),
    )
)
_INSERT_JOBS = Prepared(insert(jobs))
_INSERT_TASKS = Prepared(insert(tasks))
_INSERT_INPUTS = Prepared(insert(task_inputs))
_INSERT_KEY = Prepared(insert(idempotency_keys))
_STILL_PENDING = (
    pending_batches.c.id == bindparam("batch"),
    pending_batches.c.seen_at.is_not(None),
)
_RENEW = Prepared(update(pending_batches).where(*_STILL_PENDING).returning(pending_batches.c.id))
_ACCEPT = Prepared(delete(pending_batches).where(*_STILL_PENDING).returning(pending_batches.c.id))


class Idempotency(NamedTuple):
    key_sha256: str
    request_sha256: str


class Entry(NamedTuple):
    """The jobs of one request, by their ids."""

    jobs: Mapping[str, Admitted]
    batch_id: str | None
    idempotency: Idempotency | None

    @property
    def target(self) -> str:
        return self.batch_id or next(iter(self.jobs))

    @property
    def inputs(self) -> set[str]:
        return {name for job in self.jobs.values() for name in job.inputs}

    @property
    def ledger_rows(self) -> int:
        return sum(2 + len(job.inputs) for job in self.jobs.values())


def rows_for_outputs(count: int) -> int:
    return count * _ID_BYTES // _ROW_BYTES


def earlier_target(db: Connection, tenant: str, idempotency: Idempotency | None) -> str | None:
    """The job or batch that this key has already made."""
    if idempotency is None:
        return None
    for row in _EARLIER(db, tenant=tenant, key=idempotency.key_sha256):
        if row.request_sha256 != idempotency.request_sha256:
            detail = "this Idempotency-Key was used for a different request"
            raise ProblemError(422, "idempotency-key-reused", detail)
        return str(row.target_id)
    return None


def add(
    db: Connection, tenant: str, entries: Sequence[Entry], limits: Limits
) -> list[str | ProblemError]:
    """Record several requests.

    Each gets its own target back, or that of an earlier request with its key, or a refusal.
    """
    tenants.lock(db, tenant)
    usage = before = tenants.usage(db, tenant)
    gone = objects.absent(db, list({name for entry in entries for name in entry.inputs}))
    now, outcomes = time.time(), list[str | ProblemError]()
    job_rows, task_rows, input_rows = (list[dict[str, Any]]() for _ in range(3))
    for entry in entries:
        try:
            if not (earlier := earlier_target(db, tenant, entry.idempotency)):
                rows = [_rows(tenant, entry.batch_id, now, *item) for item in entry.jobs.items()]
                charged = sum(job["charged_rows"] for job, _ in rows) + bool(entry.idempotency)
                after = _checked(entry, charged, usage, limits)
                if missing := gone and gone & entry.inputs:
                    raise unknown_object(missing.pop())
                _add_key(db, tenant, entry)
                usage = after
                job_rows += (job for job, _ in rows)
                task_rows += (task for _, task in rows)
                input_rows += (
                    {"job_id": job_id, "object_id": object_id}
                    for job_id, job in entry.jobs.items()
                    for object_id in job.inputs
                )
            outcomes.append(earlier or entry.target)
        except ProblemError as error:
            outcomes.append(error)
    tenants.charge(db, tenant, open_jobs=len(job_rows), rows=usage.stored_rows - before.stored_rows)
    _INSERT_JOBS.many(db, job_rows)
    _INSERT_TASKS.many(db, task_rows)
    _INSERT_INPUTS.many(db, input_rows)
    return outcomes


def check_call(db: Connection, tenant: str, job: Admitted, limits: Limits) -> None:
    """Refuse a call as its job would be refused, except that its outputs take no storage."""
    unstored = replace(job, estimate=replace(job.estimate, output_bytes=0))
    rows = 1 + rows_for_outputs(job.estimate.outputs)
    _checked(Entry({"": unstored}, None, None), rows, tenants.usage(db, tenant), limits)


def add_ended(
    db: Connection, tenant: str, job_id: str, job: Admitted, now: float, ending: Mapping[str, Any]
) -> None:
    """Record a call that has been computed. `ending` has the columns that say how."""
    row, _ = _rows(tenant, None, now, job_id, job)
    tenants.charge(db, tenant, rows=row["charged_rows"])
    _INSERT_JOBS.many(db, [{**row, **ending}])


def begin_batch(db: Connection, tenant: str, entry: Entry, limits: Limits) -> None:
    _checked(entry, len(entry.jobs), tenants.usage(db, tenant), limits)
    row = {"id": entry.target, "tenant_id": tenant, "seen_at": time.time()}
    db.execute(insert(pending_batches), row)


def add_slice(db: Connection, tenant: str, some: Entry, limits: Limits) -> None:
    tenants.lock(db, tenant)
    if not _RENEW(db, batch=some.target, seen_at=time.time()):
        raise LedgerUnavailableError  # for so long that the janitor gave the batch up
    (outcome,) = add(db, tenant, [some], limits)
    if isinstance(outcome, ProblemError):
        raise outcome


def accept_batch(db: Connection, tenant: str, entry: Entry) -> str:
    """Its target. If an earlier request with its key got there first, it stays pending."""
    tenants.lock(db, tenant)
    if earlier := earlier_target(db, tenant, entry.idempotency):
        return earlier
    if not _ACCEPT(db, batch=entry.target):
        raise LedgerUnavailableError
    tenants.charge(db, tenant, rows=1 if entry.idempotency else 0)
    _add_key(db, tenant, entry)
    return entry.target


def stalled_batches(db: Connection, before: float) -> list[tuple[str, str]]:
    """The tenant and id of each pending batch that is given up, or has not grown since then."""
    seen_at = pending_batches.c.seen_at
    stalled = select(pending_batches).where(seen_at.is_(None) | (seen_at < before))
    return [(row.tenant_id, row.id) for row in db.execute(stalled)]


def give_up_batch(db: Connection, tenant: str, batch_id: str) -> bool:
    """See that it is never accepted. False if it has been, or is gone."""
    tenants.lock(db, tenant)
    given_up = update(pending_batches).where(pending_batches.c.id == batch_id).values(seen_at=None)
    return db.execute(given_up).rowcount == 1


def forget_batch(db: Connection, batch_id: str) -> None:
    db.execute(delete(pending_batches).where(pending_batches.c.id == batch_id))


def _checked(entry: Entry, rows: int, usage: Usage, limits: Limits) -> Usage:
    """The tenant's usage with the entry's jobs."""
    after = Usage(usage.stored_bytes, usage.open_jobs + len(entry.jobs), usage.stored_rows + rows)
    if after.open_jobs > limits.max_open_jobs:
        detail = f"this would take you past {limits.max_open_jobs:,} queued or running jobs"
        if len(entry.jobs) > limits.max_open_jobs:
            raise ProblemError(413, "too-large", detail)
        raise ProblemError(429, "queue-full", detail, retry_after=1)
    output_bytes = sum(job.estimate.output_bytes for job in entry.jobs.values())
    with_outputs = after._replace(stored_bytes=after.stored_bytes + output_bytes)
    tenants.check_quota(with_outputs, limits.max_storage_bytes)
    return after


def _add_key(db: Connection, tenant: str, entry: Entry) -> None:
    if entry.idempotency:
        row = {"tenant_id": tenant, "target_id": entry.target, "created_at": time.time()}
        _INSERT_KEY(db, **row, **entry.idempotency._asdict())


def _rows(
    tenant: str, batch_id: str | None, now: float, job_id: str, job: Admitted
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The job's row and its task's."""
    work, estimate = job.work.model_dump_json(), job.estimate
    common = {"tenant_id": tenant, "batch_id": batch_id, "op": job.request.op}
    steps = job.work.steps_stored and job.work.request["circuit"]
    return {
        **common,
        "id": job_id,
        "status": "queued",
        "backend": job.request.backend,
        "asked_backend": job.request.backend,
        "progress": 0,
        "attempts": 0,
        "created_at": now,
        "expires_in": job.expires_in,
        "units": [],
        "warnings": [warning.model_dump() for warning in estimate.warnings],
        "output_count": estimate.outputs,
        "outputs": [],
        "inputs": [object_id for object_id in job.inputs if object_id != steps],
        "charged_rows": 1 + len(work) // _ROW_BYTES + rows_for_outputs(estimate.outputs),
    }, {
        **common,
        **job.placement._asdict(),
        "job_id": job_id,
        "batch_key": job.batch_key,
        "memory_bytes": estimate.memory_bytes,
        "ledger_rows": len(job.inputs) + estimate.outputs + len(work) // _ROW_BYTES,
        "crashes": 0,
        "secret_blob": job.secret_blob,
        "work": work,
    }
