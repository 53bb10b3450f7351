"""Ends open jobs, or puts them back. Each change takes the tenant's lock first."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Connection, bindparam, delete, exists, select, update

from ciphermill_service.jobs import repository
from ciphermill_service.jobs.schemas import Status
from ciphermill_service.jobs.tasks import Claim
from ciphermill_service.ledger.bins import time_bin
from ciphermill_service.ledger.schema import jobs, task_inputs, tasks
from ciphermill_service.ledger.statements import Prepared, one_of
from ciphermill_service.objects import repository as object_repository
from ciphermill_service.objects.repository import NewObject
from ciphermill_service.problems import Problem, ProblemError
from ciphermill_service.queue.interface import Ticket
from ciphermill_service.tenants import repository as tenants

MAX_TRIES = 3

_HOLDS = (tasks.c.claim == bindparam("held")) & tasks.c.result.is_(None)
_HELD_JOBS = select(tasks.c.job_id).where(_HOLDS, one_of(tasks.c.job_id, "ids")).correlate(None)
_CLOSE = delete(tasks).returning(tasks.c.job_id, tasks.c.op, tasks.c.secret_blob, tasks.c.result)
_CLOSE_ANY = Prepared(_CLOSE.where(one_of(tasks.c.job_id, "ids")))
_CLOSE_HELD = Prepared(_CLOSE.where(tasks.c.job_id.in_(_HELD_JOBS)))
_FREE_INPUTS = Prepared(delete(task_inputs).where(one_of(task_inputs.c.job_id, "ids")))
_END = update(jobs).values(
    ended_at=bindparam("now"), expires_at=jobs.c.expires_in + bindparam("now")
)
_END_EACH = Prepared(_END.where(jobs.c.id == bindparam("job_id")))
_END_ALIKE = Prepared(_END.where(one_of(jobs.c.id, "ids")))
_FREE = (
    update(tasks)
    .where(_HOLDS)
    .values(claim=None, worker_id=None, progress=0)
    .returning(tasks.c.job_id, tasks.c.lane)
)
# A shared job goes on running while any of its parts is claimed or done.
_UNCLAIMED = ~exists().where(tasks.c.job_id == jobs.c.id, tasks.c.claim.is_not(None))
_REQUEUE = Prepared(
    update(jobs)
    .where(one_of(jobs.c.id, "ids"), _UNCLAIMED)
    .values(status="queued", progress=0, started_at=None)
)


@dataclass(frozen=True)
class Success:
    outputs: list[NewObject]
    metrics: dict[str, Any]
    warnings: list[dict[str, str]]
    host: str
    units: list[tuple[str, float]]


SUCCESS_JSON = TypeAdapter(Success)


@dataclass
class Changes:
    """What is left to do once a transaction has committed."""

    ended: dict[str, tuple[str, Status]] = field(default_factory=dict)  # the op and the status
    unwanted: list[str] = field(default_factory=list)  # blobs that are marked for deletion
    requeued: dict[str, Ticket] = field(default_factory=dict)
    metrics: dict[str, dict[str, Any]] = field(default_factory=dict)  # of the jobs that succeeded
    code: str | None = None  # of the problem, if the jobs failed


def succeed(db: Connection, held: Claim, results: Mapping[str, Success], quota: int) -> Changes:
    """End those of the jobs that the claim still holds. It is safe to call twice."""
    tenant, now = held.ticket.tenant, time.time()
    changes = _close(db, tenant, list(results), held.id, "succeeded")
    kept = [output for job_id in changes.ended for output in results[job_id].outputs]
    object_repository.add(db, tenant, kept, quota, open_jobs=-len(changes.ended))
    _END_EACH.many(db, [_succeeded(job_id, results[job_id], now) for job_id in changes.ended])
    changes.metrics = {job_id: results[job_id].metrics for job_id in changes.ended}
    if len(changes.ended) < len(results):
        written = {blob for result in results.values() for blob in _blobs(result)}
        unused = object_repository.unknown_blobs(db, list(written))
        changes.unwanted += object_repository.mark_for_deletion(db, unused)
    return changes


def _succeeded(job_id: str, result: Success, now: float) -> dict[str, Any]:
    outputs = [output.id for output in result.outputs]
    return {"job_id": job_id, "now": now, "outputs": outputs, **success_columns(result)}


def success_columns(result: Success) -> dict[str, Any]:
    return {
        "status": "succeeded",
        "progress": 1,
        "backend": result.metrics["backend"],
        "host": result.host,
        "units": result.units,
        "metrics": result.metrics,
        "warnings": result.warnings,
        "time_bin": time_bin(result.metrics["total_s"]),
        "fell_back": bool(result.metrics["fallbacks"]) or None,
    }


def fail(db: Connection, held: Claim, problem: Problem) -> Changes:
    return give_up(db, held.ticket.tenant, held.job_ids, held.id, problem)


def cancel(db: Connection, tenant: str, ids: Sequence[str]) -> Changes:
    """End those of the tenant's jobs that are open. The caller has checked whose they are."""
    return give_up(db, tenant, ids, None, None)


def withdraw(db: Connection, tenant: str, ids: Sequence[str]) -> None:
    """Remove jobs that were never accepted. The janitor deletes their plaintext."""
    cancel(db, tenant, ids)
    repository.remove_ended(db, tenant, ids)


def give_up(
    db: Connection, tenant: str, ids: Sequence[str], claim_id: str | None, problem: Problem | None
) -> Changes:
    """Fail the jobs, or with no problem cancel them. With a claim, only those that it holds."""
    status: Status = "failed" if problem else "cancelled"
    changes = _close(db, tenant, ids, claim_id, status)
    if changes.ended:
        changes.code = problem.code if problem else None
        tenants.charge(db, tenant, open_jobs=-len(changes.ended))
        error = problem and problem.model_dump()
        _END_ALIKE(db, ids=list(changes.ended), now=time.time(), status=status, error=error)
    return changes


def _close(
    db: Connection, tenant: str, ids: Sequence[str], claim_id: str | None, status: Status
) -> Changes:
    """Delete the jobs' tasks, which only one transaction can do.

    Their plaintext is marked for deletion, and so are the outputs of parts that were for nothing.
    """
    tenants.lock(db, tenant)
    ids = list(ids)
    rows = _CLOSE_HELD(db, ids=ids, held=claim_id) if claim_id else _CLOSE_ANY(db, ids=ids)
    ended = {row.job_id: (row.op, status) for row in rows}
    _FREE_INPUTS(db, ids=list(ended))
    unwanted = {row.secret_blob for row in rows if row.secret_blob}
    if status != "succeeded":
        unwanted.update(*(_blobs(SUCCESS_JSON.validate_json(x.result)) for x in rows if x.result))
    return Changes(ended, object_repository.mark_for_deletion(db, list(unwanted)))


def _blobs(result: Success) -> set[str]:
    return {output.stored.location.blob for output in result.outputs}


def release(db: Connection, tenant: str, claim_id: str, /, **values: Any) -> Changes:
    """Put a claim's tasks back, in their old places. `values` are further changes to them."""
    tenants.lock(db, tenant)
    rows = db.execute(_FREE.values(**values) if values else _FREE, {"held": claim_id})
    requeued = {row.job_id: Ticket(row.lane, tenant) for row in rows}
    _REQUEUE(db, ids=list(requeued))
    return Changes(requeued=requeued)


def release_crashed(db: Connection, tenant: str, claim_id: str, cause: str) -> Changes:
    """Like `release`, but it counts as a try, and a job that has had its last one fails."""
    spent = select(tasks.c.job_id).where(
        tasks.c.claim == claim_id, tasks.c.crashes >= MAX_TRIES - 1
    )
    detail = f"the job was tried {MAX_TRIES} times, and its worker died each time: {cause}"
    problem = ProblemError(500, "worker-crashed", detail).problem
    changes = give_up(db, tenant, list(db.scalars(spent)), claim_id, problem)
    changes.requeued = release(db, tenant, claim_id, crashes=tasks.c.crashes + 1).requeued
    return changes


def postpone(db: Connection, held: Claim, seconds: float) -> Changes:
    """Like `release`, but the tenant's later jobs go first for so long."""
    later = {"postponements": tasks.c.postponements + 1, "not_before": time.time() + seconds}
    return release(db, held.ticket.tenant, held.id, **later)


def release_all(db: Connection) -> None:
    """In a copy of the ledger, which has no workers and lacks the outputs of finished parts."""
    db.execute(update(tasks).where(tasks.c.result.is_not(None)).values(result=None))
    claims = select(tasks.c.tenant_id, tasks.c.claim).where(tasks.c.claim.is_not(None))
    for tenant, claim_id in db.execute(claims.distinct()).all():
        release(db, tenant, claim_id)
