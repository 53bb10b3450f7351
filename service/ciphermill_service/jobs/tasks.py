"""Queries on open jobs: which wait, which run, and claiming them.

None takes the tenant's lock. Those that write skip locked rows, so they cannot deadlock.
"""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import (
    BindParameter,
    Connection,
    Row,
    bindparam,
    exists,
    func,
    select,
    update,
)

from ciphermill_core.evaluator.operations import OPERATIONS
from ciphermill_service.jobs.admission import Work
from ciphermill_service.ledger.schema import jobs, objects, task_inputs, tasks, workers
from ciphermill_service.objects import repository as object_repository
from ciphermill_service.queue.interface import Ticket
from ciphermill_service.store.operands import StoredObject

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
_HELD = select(tasks.c.job_id).where(tasks.c.claim == bindparam("held"))
_PROGRESS = (
    update(jobs)
    .where(
        jobs.c.seq.in_(
            select(jobs.c.seq)
            .where(jobs.c.id.in_(_HELD), jobs.c.started_at.is_not(None), jobs.c.ended_at.is_(None))
            .with_for_update(skip_locked=True)
            .correlate(None)
        )
    )
    .values(progress=bindparam("share"))
)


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


def holds_any(db: Connection, held: Claim) -> bool:
    """False once every job of the claim is cancelled or taken away."""
    return db.scalar(_HELD, {"held": held.id}) is not None


def report_progress(db: Connection, held: Claim, progress: float) -> None:
    db.execute(_PROGRESS, {"held": held.id, "share": progress})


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
