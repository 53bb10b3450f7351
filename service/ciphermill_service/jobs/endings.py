"""Ends open jobs, or puts them back. Each change takes the tenant's lock first."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import (
    BindParameter,
    Connection,
    bindparam,
    delete,
    select,
    update,
)

from ciphermill_service.jobs.schemas import Status
from ciphermill_service.jobs.tasks import Claim
from ciphermill_service.ledger.database import chunks
from ciphermill_service.ledger.schema import jobs, task_inputs, tasks
from ciphermill_service.objects import repository as object_repository
from ciphermill_service.objects.repository import NewObject
from ciphermill_service.problems import Problem, ProblemError
from ciphermill_service.queue.interface import Ticket
from ciphermill_service.stats.bins import time_bin
from ciphermill_service.tenants import repository as tenants

MAX_TRIES = 3

_IDS: BindParameter[Sequence[Any]] = bindparam("ids", expanding=True)
_CLOSE = delete(tasks).where(tasks.c.job_id.in_(_IDS))
_CLOSED = (tasks.c.job_id, tasks.c.op, tasks.c.secret_blob)
_CLOSE_ANY = _CLOSE.returning(*_CLOSED)
_CLOSE_CLAIMED = _CLOSE.where(tasks.c.claim == bindparam("held")).returning(*_CLOSED)
_END = update(jobs).values(
    ended_at=bindparam("now"), expires_at=jobs.c.expires_in + bindparam("now")
)
_END_EACH = _END.where(jobs.c.id == bindparam("job_id"))
_END_ALIKE = _END.where(jobs.c.id.in_(_IDS))


@dataclass(frozen=True)
class Success:
    outputs: list[NewObject]
    metrics: dict[str, Any]
    warnings: list[dict[str, str]]
    host: str
    units: list[tuple[str, float]]


@dataclass
class Changes:
    """What is left to do once a transaction has committed."""

    ended: dict[str, tuple[str, Status]] = field(default_factory=dict)  # the op and the status
    condemned: list[str] = field(default_factory=list)
    requeued: dict[str, Ticket] = field(default_factory=dict)
    code: str | None = None  # of the problem, if the jobs failed


def succeed(db: Connection, held: Claim, results: Mapping[str, Success], quota: int) -> Changes:
    """End those of the jobs that the claim still holds. It is safe to call twice."""
    tenant, now = held.ticket.tenant, time.time()
    changes = _close(db, tenant, list(results), held.id, "succeeded")
    kept = [output for job_id in changes.ended for output in results[job_id].outputs]
    object_repository.add(db, tenant, kept, quota, open_jobs=-len(changes.ended))
    if changes.ended:
        db.execute(
            _END_EACH, [_succeeded(job_id, results[job_id], now) for job_id in changes.ended]
        )
    if len(changes.ended) < len(results):
        written = {new.stored.location.blob for each in results.values() for new in each.outputs}
        unused = object_repository.unknown_blobs(db, list(written))
        changes.condemned += object_repository.condemn(db, unused)
    return changes


def _succeeded(job_id: str, result: Success, now: float) -> dict[str, Any]:
    return {
        "job_id": job_id,
        "now": now,
        "status": "succeeded",
        "progress": 1,
        "backend": result.metrics["backend"],
        "host": result.host,
        "units": result.units,
        "metrics": result.metrics,
        "warnings": result.warnings,
        "time_bin": time_bin(result.metrics["total_s"]),
        "fell_back": bool(result.metrics["fallbacks"]) or None,
        "outputs": [output.id for output in result.outputs],
    }


def fail(db: Connection, held: Claim, problem: Problem) -> Changes:
    return give_up(db, held.ticket.tenant, held.job_ids, held.id, problem)


def cancel(db: Connection, tenant: str, ids: Sequence[str]) -> Changes:
    """End those of the tenant's jobs that are open. The caller has checked whose they are."""
    return give_up(db, tenant, ids, None, None)


def give_up(
    db: Connection, tenant: str, ids: Sequence[str], claim_id: str | None, problem: Problem | None
) -> Changes:
    """Fail the jobs, or with no problem cancel them. With a claim, only those that it holds."""
    status: Status = "failed" if problem else "cancelled"
    changes = _close(db, tenant, ids, claim_id, status)
    if changes.ended:
        changes.code = problem.code if problem else None
        tenants.charge(db, tenant, open_jobs=-len(changes.ended))
        values = {"now": time.time(), "status": status, "error": problem and problem.model_dump()}
        for chunk in chunks(list(changes.ended)):
            db.execute(_END_ALIKE, {"ids": chunk, **values})
    return changes


def _close(
    db: Connection, tenant: str, ids: Sequence[str], claim_id: str | None, status: Status
) -> Changes:
    """Delete the tasks, which only one transaction can do, and condemn their plain bits."""
    tenants.lock(db, tenant)
    statement, held = (_CLOSE_CLAIMED, {"held": claim_id}) if claim_id else (_CLOSE_ANY, {})
    rows = [row for chunk in chunks(ids) for row in db.execute(statement, {"ids": chunk, **held})]
    secrets = [row.secret_blob for row in rows if row.secret_blob]
    ended = {row.job_id: (row.op, status) for row in rows}
    for chunk in chunks(list(ended)):
        db.execute(delete(task_inputs).where(task_inputs.c.job_id.in_(chunk)))
    return Changes(ended, object_repository.condemn(db, secrets))


def release(db: Connection, tenant: str, claim_id: str, /, **values: Any) -> Changes:
    """Put a claim's jobs back, in their old places. `values` are further changes to the tasks."""
    tenants.lock(db, tenant)
    freed = update(tasks).where(tasks.c.claim == claim_id)
    freed = freed.values(claim=None, worker_id=None, **values)
    rows = db.execute(freed.returning(tasks.c.job_id, tasks.c.lane)).all()
    requeued = {row.job_id: Ticket(row.lane, tenant) for row in rows}
    waiting = update(jobs).where(jobs.c.id.in_(requeued))
    db.execute(waiting.values(status="queued", progress=0, started_at=None))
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
