"""Queries on open jobs: claiming them, putting them back, and ending them.

A transaction that changes more than it has claimed takes the tenant's lock first. `claim` takes
none: it skips locked rows, so it never waits and cannot deadlock.
"""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import (
    BindParameter,
    Connection,
    Row,
    bindparam,
    delete,
    exists,
    func,
    select,
    update,
)

from ciphermill_service.jobs.admission import Work
from ciphermill_service.jobs.schemas import Status
from ciphermill_service.ledger.database import chunks
from ciphermill_service.ledger.schema import jobs, objects, task_inputs, tasks, workers
from ciphermill_service.objects import repository as object_repository
from ciphermill_service.objects.repository import NewObject
from ciphermill_service.operations import OPERATIONS
from ciphermill_service.operations.inputs import StoredObject
from ciphermill_service.problems import Problem, ProblemError
from ciphermill_service.queue.interface import Ticket
from ciphermill_service.stats.bins import time_bin
from ciphermill_service.tenants import repository as tenants

MAX_TRIES = 3
# Jobs run together for this long, or for this many times the work that they share.
_TOGETHER_S = 0.1
_TOGETHER_PER_SHARED = 12
_MOST_TOGETHER = 256

_IDS: BindParameter[Sequence[Any]] = bindparam("ids", expanding=True)
_WAITING = (
    select(tasks.c.seq, tasks.c.batch_key, tasks.c.own_s, tasks.c.shared_s, tasks.c.crashes)
    .add_columns(tasks.c.memory_bytes, tasks.c.op)
    .where(tasks.c.lane == bindparam("lane"), tasks.c.tenant_id == bindparam("tenant"))
    .where(tasks.c.claim.is_(None))
    .order_by(tasks.c.seq)
)
_WINDOW = _WAITING.limit(_MOST_TOGETHER)
_FIRST_FITTING = _WAITING.where(
    tasks.c.memory_bytes <= bindparam("memory"), tasks.c.op.in_(list(OPERATIONS))
).limit(1)
_CLAIM = (
    update(tasks)
    .where(
        tasks.c.seq.in_(
            select(tasks.c.seq)
            .where(tasks.c.seq.in_(_IDS), tasks.c.claim.is_(None))
            .with_for_update(skip_locked=True)
            .correlate(None)
        )
    )
    .values(claim=bindparam("new_claim"), worker_id=bindparam("worker"))
    .returning(tasks)
)
_START = (
    update(jobs)
    .where(jobs.c.id.in_(_IDS))
    .values(status="running", attempts=jobs.c.attempts + 1, started_at=bindparam("now"))
    .returning(jobs.c.id, jobs.c.created_at, jobs.c.warnings)
)
_INPUTS = select(objects).where(
    objects.c.id.in_(select(task_inputs.c.object_id).where(task_inputs.c.job_id.in_(_IDS)))
)
_CLOSE = delete(tasks).where(tasks.c.job_id.in_(_IDS))
_CLOSED = (tasks.c.job_id, tasks.c.op, tasks.c.secret_blob)
_CLOSE_ANY = _CLOSE.returning(*_CLOSED)
_CLOSE_CLAIMED = _CLOSE.where(tasks.c.claim == bindparam("held")).returning(*_CLOSED)
_END = update(jobs).values(
    ended_at=bindparam("now"), expires_at=jobs.c.expires_in + bindparam("now")
)
_END_EACH = _END.where(jobs.c.id == bindparam("job_id"))
_END_ALIKE = _END.where(jobs.c.id.in_(_IDS))


class Task(NamedTuple):
    job_id: str
    own_s: float
    crashes: int
    secret_blob: str | None
    work: Work
    created_at: float
    warnings: list[dict[str, str]]


@dataclass(frozen=True)
class Claim:
    """Jobs that one attempt runs as one. Only the holder of `id` may end them."""

    id: str
    ticket: Ticket
    op: str
    tasks: list[Task]
    objects: dict[str, StoredObject]
    started_at: float

    @property
    def job_ids(self) -> list[str]:
        return [task.job_id for task in self.tasks]


class Offer(NamedTuple):
    """What a ticket came to. `more` says that jobs are left, so the ticket should go back."""

    claim: Claim | None
    more: bool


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


def claim(db: Connection, ticket: Ticket, claim_id: str, worker: str, memory_bytes: int) -> Offer:
    """Claim the tenant's oldest job in the lane that fits, and others that can run with it."""
    where = {"lane": ticket.lane, "tenant": ticket.tenant}
    waiting = db.execute(_WINDOW, where).all()
    fitting = [row for row in waiting if row.memory_bytes <= memory_bytes and row.op in OPERATIONS]
    if len(waiting) == _MOST_TOGETHER and not fitting:
        fitting = list(db.execute(_FIRST_FITTING, {**where, "memory": memory_bytes}))
    chosen = _together(fitting)
    values = {"ids": chosen, "new_claim": claim_id, "worker": worker}
    rows = sorted(db.execute(_CLAIM, values), key=lambda row: row.seq) if chosen else []
    more = len(waiting) > len(rows) or len(waiting) == _MOST_TOGETHER
    if not rows:
        return Offer(None, more)

    now, ids = time.time(), [row.job_id for row in rows]
    started = {job.id: job for job in db.execute(_START, {"ids": ids, "now": now})}
    inputs = {row.id: object_repository.stored(row) for row in db.execute(_INPUTS, {"ids": ids})}
    members = [
        Task(
            row.job_id,
            row.own_s,
            row.crashes,
            row.secret_blob,
            Work.model_validate_json(row.work),
            started[row.job_id].created_at,
            started[row.job_id].warnings,
        )
        for row in rows
    ]
    return Offer(Claim(claim_id, ticket, rows[0].op, members, inputs, now), more)


def _together(waiting: Sequence[Row[Any]]) -> list[int]:
    """The first task and its like. One that has seen a crash runs alone, to show whose it was."""
    if not waiting:
        return []
    first, *rest = waiting
    chosen = [first.seq]
    spare_s = max(_TOGETHER_S, _TOGETHER_PER_SHARED * first.shared_s) - first.own_s
    for row in rest if first.batch_key and not first.crashes else ():
        if row.batch_key == first.batch_key and not row.crashes:
            spare_s -= row.own_s
            if spare_s < 0:
                break
            chosen.append(row.seq)
    return chosen


def report_progress(db: Connection, held: Claim, progress: float) -> bool:
    """Returns whether the claim still holds any job."""
    tenants.lock(db, held.ticket.tenant)
    claimed = select(tasks.c.job_id).where(tasks.c.claim == held.id)
    return (
        db.execute(update(jobs).where(jobs.c.id.in_(claimed)).values(progress=progress)).rowcount
        > 0
    )


def succeed(db: Connection, held: Claim, results: Mapping[str, Success], quota: int) -> Changes:
    """End those of the jobs that the claim still holds. It is safe to call twice."""
    tenant, now = held.ticket.tenant, time.time()
    changes = _close(db, tenant, list(results), held.id, "succeeded")
    kept = [output for job_id in changes.ended for output in results[job_id].outputs]
    size = sum(object_repository.blob_sizes(kept).values())
    usage = tenants.charge(db, tenant, stored_bytes=size, open_jobs=-len(changes.ended))
    if size and usage.stored_bytes > quota:
        raise object_repository.storage_quota_error(quota)
    object_repository.insert_objects(db, tenant, kept)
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


def claims_of(db: Connection, worker: str) -> Collection[tuple[str, str]]:
    """The tenant and id of each claim that the worker has."""
    return _claims(db, tasks.c.worker_id == worker)


def abandoned_claims(db: Connection) -> Collection[tuple[str, str]]:
    return _claims(db, ~exists().where(workers.c.id == tasks.c.worker_id))


def _claims(db: Connection, condition: Any) -> Collection[tuple[str, str]]:
    running = select(tasks.c.tenant_id, tasks.c.claim).where(tasks.c.claim.is_not(None), condition)
    return {(row.tenant_id, row.claim) for row in db.execute(running)}


def waiting(db: Connection) -> dict[Ticket, int]:
    """How many jobs wait behind each ticket that should be in the queue."""
    counts = select(tasks.c.lane, tasks.c.tenant_id, func.count()).where(tasks.c.claim.is_(None))
    rows = db.execute(counts.group_by(tasks.c.lane, tasks.c.tenant_id))
    return {Ticket(lane, tenant): count for lane, tenant, count in rows}


def running(db: Connection) -> list[Ticket]:
    """The lane and tenant of each running job."""
    rows = db.execute(select(tasks.c.lane, tasks.c.tenant_id).where(tasks.c.claim.is_not(None)))
    return [Ticket(*row) for row in rows]


def earliest_start(db: Connection) -> float | None:
    claimed = select(tasks.c.job_id).where(tasks.c.claim.is_not(None))
    start: float | None = db.scalar(
        select(func.min(jobs.c.started_at)).where(jobs.c.id.in_(claimed))
    )
    return start
