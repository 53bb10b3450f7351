"""Queries on jobs for their owners. A caller reads only through `_THEIRS` and `page`."""

import math
import time
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, delete, func, insert, select

from ciphermill_service.jobs.admission import Admitted, unknown_object
from ciphermill_service.ledger import paging, schema
from ciphermill_service.ledger.database import chunks
from ciphermill_service.ledger.schema import idempotency_keys, jobs, task_inputs, tasks
from ciphermill_service.objects import repository as objects
from ciphermill_service.problems import ProblemError
from ciphermill_service.settings import Limits
from ciphermill_service.tenants import repository as tenants
from ciphermill_service.tenants.repository import Usage

IDEMPOTENCY_S = 7 * 86_400

_BRIEF = select(*takewhile(lambda column: column is not jobs.c.outputs, jobs.c))
# The `|| ''` keeps SQLite from walking the tenant's index when it has no statistics.
_THEIRS = jobs.c.tenant_id.concat("") == bindparam("tenant")
_BY_ID = select(jobs).where(_THEIRS, jobs.c.id == bindparam("id"))
_BY_IDS = select(jobs).where(_THEIRS, jobs.c.id.in_(bindparam("ids", expanding=True)))
_STATE = _BY_ID.with_only_columns(jobs.c.id, jobs.c.status, jobs.c.progress)
_STATES = _BY_IDS.with_only_columns(jobs.c.id, jobs.c.status, jobs.c.progress)
_OF_BATCH = (
    select(jobs.c.id).where(_THEIRS, jobs.c.batch_id == bindparam("batch")).order_by(jobs.c.seq)
)
_EARLIER = select(idempotency_keys).where(
    idempotency_keys.c.tenant_id == bindparam("tenant"),
    idempotency_keys.c.key_sha256 == bindparam("key"),
)
_INSERT_JOBS = insert(jobs)
_INSERT_TASKS = insert(tasks)
_INSERT_INPUTS = insert(task_inputs)
_INSERT_KEY = insert(idempotency_keys)


class Idempotency(NamedTuple):
    key_sha256: str
    request_sha256: str


class Window(NamedTuple):
    """From `start` up to but not including `end`, in Unix seconds. None is no bound."""

    start: float | None = None
    end: float | None = None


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


def earlier_target(db: Connection, tenant: str, idempotency: Idempotency | None) -> str | None:
    """The job or batch that this key has already made."""
    if idempotency is None:
        return None
    row = db.execute(_EARLIER, {"tenant": tenant, "key": idempotency.key_sha256}).first()
    if row and row.request_sha256 != idempotency.request_sha256:
        detail = "this Idempotency-Key was used for a different request"
        raise ProblemError(422, "idempotency-key-reused", detail)
    return row.target_id if row else None


def add(
    db: Connection, tenant: str, entries: Sequence[Entry], limits: Limits
) -> list[str | ProblemError]:
    """Record what several requests ask for, each wholly or not at all.

    Each gets its own target back, or that of an earlier request with its key, or a refusal.
    """
    asked = sum(len(entry.jobs) for entry in entries)
    usage = tenants.charge(db, tenant, open_jobs=asked)
    before = usage.open_jobs - asked
    gone = objects.absent(db, list({name for entry in entries for name in entry.inputs}))
    now, outcomes = time.time(), list[str | ProblemError]()
    accepted: list[tuple[str | None, str, Admitted]] = []
    for entry in entries:
        try:
            if not (earlier := earlier_target(db, tenant, entry.idempotency)):
                _check(entry, gone, usage._replace(open_jobs=before + len(accepted)), limits)
                accepted += [(entry.batch_id, *item) for item in entry.jobs.items()]
                if entry.idempotency:
                    row = {"tenant_id": tenant, "target_id": entry.target, "created_at": now}
                    db.execute(_INSERT_KEY, {**row, **entry.idempotency._asdict()})
            outcomes.append(earlier or entry.target)
        except ProblemError as error:
            outcomes.append(error)
    if len(accepted) < asked:
        tenants.charge(db, tenant, open_jobs=len(accepted) - asked)
    common = {"tenant_id": tenant, "created_at": now}
    for statement, rows in (
        (_INSERT_JOBS, [{**common, **_job_row(*each)} for each in accepted]),
        (_INSERT_TASKS, [{"tenant_id": tenant, **_task_row(key, job)} for _, key, job in accepted]),
        (_INSERT_INPUTS, [{"job_id": k, "object_id": o} for _, k, j in accepted for o in j.inputs]),
    ):
        if rows:
            db.execute(statement, rows)
    return outcomes


def _check(entry: Entry, gone: set[str], usage: Usage, limits: Limits) -> None:
    if usage.open_jobs + len(entry.jobs) > limits.max_open_jobs:
        detail = f"this would take you past {limits.max_open_jobs:,} queued or running jobs"
        if len(entry.jobs) > limits.max_open_jobs:
            raise ProblemError(413, "too-large", detail)
        raise ProblemError(429, "queue-full", detail, retry_after=1)
    output_bytes = sum(job.plan.output_bytes for job in entry.jobs.values())
    if usage.stored_bytes + output_bytes > limits.max_storage_bytes:
        raise tenants.storage_quota_error(limits.max_storage_bytes)
    if missing := gone & entry.inputs:
        raise unknown_object(missing.pop())


def _job_row(batch_id: str | None, job_id: str, job: Admitted) -> dict[str, Any]:
    return {
        "id": job_id,
        "batch_id": batch_id,
        "op": job.request.op,
        "status": "queued",
        "backend": job.request.backend,
        "asked_backend": job.request.backend,
        "progress": 0,
        "attempts": 0,
        "expires_in": job.expires_in,
        "units": [],
        "warnings": [warning.model_dump() for warning in job.plan.warnings],
        "output_count": job.plan.outputs,
        "outputs": [],
        "inputs": job.inputs,
    }


def _task_row(job_id: str, job: Admitted) -> dict[str, Any]:
    return {
        "job_id": job_id,
        "op": job.request.op,
        "lane": job.lane,
        "batch_key": job.batch_key,
        "own_s": job.own_s,
        "shared_s": job.shared_s,
        "memory_bytes": job.plan.memory_bytes,
        "ledger_rows": len(job.inputs) + job.plan.outputs,
        "crashes": 0,
        "secret_blob": job.secret_blob,
        "work": job.work.model_dump_json(),
    }


def find(db: Connection, tenant: str, ids: Sequence[str]) -> list[Row[Any]]:
    """Those of the jobs that exist, in the order asked for."""
    if len(ids) == 1:
        return list(db.execute(_BY_ID, {"tenant": tenant, "id": ids[0]}))
    rows = {
        row.id: row
        for chunk in chunks(ids)
        for row in db.execute(_BY_IDS, {"tenant": tenant, "ids": chunk})
    }
    return [rows[job_id] for job_id in ids if job_id in rows]


def states(db: Connection, tenant: str, ids: Sequence[str]) -> dict[str, tuple[str, float]]:
    """The status and progress of each."""
    if len(ids) == 1:
        rows = db.execute(_STATE, {"tenant": tenant, "id": ids[0]})
        return {row.id: (row.status, row.progress) for row in rows}
    return {
        row.id: (row.status, row.progress)
        for chunk in chunks(ids)
        for row in db.execute(_STATES, {"tenant": tenant, "ids": chunk})
    }


def ids_in_batch(db: Connection, tenant: str, batch_id: str) -> list[str]:
    return list(db.scalars(_OF_BATCH, {"tenant": tenant, "batch": batch_id}))


def owner(db: Connection, job_id: str) -> str | None:
    tenant: str | None = db.scalar(select(jobs.c.tenant_id).where(jobs.c.id == job_id))
    return tenant


def page(
    db: Connection,
    tenant: str | None,
    filters: paging.Filters,
    ended: Window,
    wanted: paging.PageRequest,
    most_ids: int | None,
) -> tuple[Sequence[Row[Any]], str | None]:
    """A page that ends early once it has `most_ids` inputs and outputs; with None, it has none.

    A tenant of None stands for all.
    """
    # Every index starts with the tenant, so naming them all finds the few jobs of a rare kind.
    owners = jobs.c.tenant_id.in_([tenant] if tenant else select(schema.tenants.c.id))
    rare = filters.get("fell_back") or filters.get("status") not in (None, "succeeded")
    query = _BRIEF.where(owners) if tenant or rare else _BRIEF
    if ended != Window():
        within = jobs.c.ended_at.is_not(None) & (jobs.c.ended_at >= (ended.start or 0))
        within &= jobs.c.ended_at < (math.inf if ended.end is None else ended.end)
        # The `+ 0` keeps a database from walking all jobs in order for the least and greatest.
        bounds = select(func.min(jobs.c.seq + 0), func.max(jobs.c.seq + 0)).where(owners, within)
        first, last = db.execute(bounds).one()
        query = query.where(within, jobs.c.seq.between(first or 0, last or 0))
    rows, cursor = paging.page(db, jobs, query, filters, wanted)
    if most_ids is None:
        return rows, cursor
    whole, ids = list[Row[Any]](), 0
    for row in rows:
        if whole and ids + row.output_count > most_ids:
            return whole, paging.cursor_after(db, whole[-1])
        for job in find(db, row.tenant_id, [row.id]):
            whole.append(job)
            ids += job.output_count + len(job.inputs)
    return whole, cursor


def remove_ended(db: Connection, tenant: str, job_id: str) -> bool:
    ended = delete(jobs).where(_THEIRS, jobs.c.id == job_id, jobs.c.ended_at.is_not(None))
    return db.execute(ended, {"tenant": tenant}).rowcount == 1


def any_expired(db: Connection, now: float) -> bool:
    job = select(jobs.c.seq).where(jobs.c.expires_at <= now)
    key = select(idempotency_keys).where(idempotency_keys.c.created_at <= now - IDEMPOTENCY_S)
    return bool(db.scalar(select(job.exists() | key.exists())))


def remove_expired(db: Connection, now: float) -> None:
    expired = select(jobs.c.seq).where(jobs.c.expires_at <= now).limit(paging.CHORE_ROWS)
    db.execute(delete(jobs).where(jobs.c.seq.in_(expired)))
    db.execute(delete(idempotency_keys).where(idempotency_keys.c.created_at <= now - IDEMPOTENCY_S))
