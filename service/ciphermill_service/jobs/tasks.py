"""Queries on open jobs: which wait, which run, and claiming them.

None takes the tenant's lock. Those that write skip locked rows, so they cannot deadlock.
"""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, bindparam, case, exists, func, select, update

from ciphermill_core.evaluator.operations import OPERATIONS
from ciphermill_service.jobs.work import Work
from ciphermill_service.ledger.schema import (
    jobs,
    objects,
    pending_batches,
    task_inputs,
    tasks,
    workers,
)
from ciphermill_service.ledger.statements import Prepared, one_of
from ciphermill_service.objects import repository as object_repository
from ciphermill_service.queue.interface import Ticket
from ciphermill_service.store.operands import StoredObject

# Jobs run together for this long, or for this many times the work that they share.
_TOGETHER_S = 0.1
_TOGETHER_PER_SHARED = 12
_MOST_TOGETHER = 256


def _unlocked(rows: Select[Any]) -> Select[Any]:
    return rows.with_for_update(skip_locked=True).correlate(None)


_PENDING = exists().where(pending_batches.c.id == tasks.c.batch_id)
_WAITING = (
    select(tasks.c.job_id, tasks.c.part, tasks.c.batch_key, tasks.c.own_s, tasks.c.shared_s)
    .add_columns(tasks.c.crashes, tasks.c.memory_bytes, tasks.c.ledger_rows, tasks.c.op)
    .add_columns(_PENDING.label("pending"))
    .where(tasks.c.lane == bindparam("lane"), tasks.c.tenant_id == bindparam("tenant"))
    .where(tasks.c.claim.is_(None), tasks.c.not_before <= bindparam("now"))
    .order_by(tasks.c.place, tasks.c.seq)
)
_WINDOW = Prepared(_WAITING.limit(_MOST_TOGETHER))
_FIRST_FITTING = _WAITING.where(
    tasks.c.memory_bytes <= bindparam("memory"), tasks.c.op.in_(list(OPERATIONS)), ~_PENDING
).limit(1)
# The `|| ''` keeps SQLite from walking the lane's index when it has no statistics.
_CHOSEN = select(tasks.c.seq).where(
    one_of(tasks.c.job_id, "ids"),
    tasks.c.part == bindparam("chosen_part"),
    tasks.c.lane.concat("") == bindparam("chosen_lane"),
    tasks.c.claim.is_(None),
)
_CLAIM = Prepared(
    update(tasks)
    .where(tasks.c.seq.in_(_unlocked(_CHOSEN)))
    .values(attempts=tasks.c.attempts + 1)
    .returning(tasks)
)
_STARTING = (
    update(jobs)
    .where(one_of(jobs.c.id, "ids"))
    .values(status="running", started_at=func.coalesce(jobs.c.started_at, bindparam("now")))
    .returning(jobs.c.id, jobs.c.created_at, jobs.c.warnings)
)
_START = Prepared(_STARTING.values(attempts=jobs.c.attempts + 1))
# A shared job has had as many attempts as the part that has had the most.
_TRIES = bindparam("tries", type_=jobs.c.attempts.type)
_START_PART = Prepared(
    _STARTING.values(attempts=case((jobs.c.attempts < _TRIES, _TRIES), else_=jobs.c.attempts))
)
_WORK = Prepared(select(tasks.c.work).where(tasks.c.job_id == bindparam("job"), tasks.c.part == 0))
_INPUTS = Prepared(
    select(objects).where(
        objects.c.id.in_(select(task_inputs.c.object_id).where(one_of(task_inputs.c.job_id, "ids")))
    )
)
_IS_HELD = tasks.c.claim == bindparam("held")
_HELD = select(tasks.c.job_id).where(_IS_HELD)
_ANY_HELD = Prepared(_HELD.limit(1))
_TASK_PROGRESS = update(tasks).where(
    tasks.c.seq.in_(_unlocked(select(tasks.c.seq).where(_IS_HELD)))
)
_RUNNING = select(jobs.c.seq).where(
    jobs.c.id.in_(_HELD), jobs.c.started_at.is_not(None), jobs.c.ended_at.is_(None)
)
_MEAN_PROGRESS = select(func.avg(tasks.c.progress)).where(tasks.c.job_id == jobs.c.id)
_JOB_PROGRESS = (
    update(jobs)
    .where(jobs.c.seq.in_(_unlocked(_RUNNING)))
    .values(progress=_MEAN_PROGRESS.scalar_subquery())
)


class Part(NamedTuple):
    """Which of the requests that `Operation.split(request, split_count)` returns."""

    number: int
    split_count: int


class Task(NamedTuple):
    """A job, or with `part` one part of it. `work` is that of the whole job."""

    job_id: str
    part: Part | None
    own_s: float
    shared_s: float
    memory_bytes: int
    ledger_rows: int
    crashes: int
    postponements: int
    secret_blob: str | None
    work: Work
    created_at: float
    warnings: list[dict[str, str]]


@dataclass(frozen=True)
class Claim:
    """Tasks that one attempt runs as one. Only the holder of `id` may end them."""

    id: str
    ticket: Ticket
    op: str
    tasks: list[Task]
    objects: dict[str, StoredObject]
    started_at: float

    @property
    def job_ids(self) -> list[str]:
        return [task.job_id for task in self.tasks]

    @property
    def estimate_s(self) -> float:
        return self.tasks[0].shared_s + sum(task.own_s for task in self.tasks)

    @property
    def ledger_rows(self) -> int:
        return sum(task.ledger_rows for task in self.tasks)


class Choice(NamedTuple):
    """Tasks to claim. `more` says that others wait, so the ticket should go back."""

    ticket: Ticket
    job_ids: list[str]
    part: int
    ledger_rows: int
    more: bool


def choose(db: Connection, ticket: Ticket, memory_bytes: int) -> Choice:
    """The tenant's oldest task in the lane that fits, and those that can run with it."""
    where = {"lane": ticket.lane, "tenant": ticket.tenant, "now": time.time()}
    window = _WINDOW(db, **where)
    waiting = [row for row in window if not row.pending]
    fitting = [row for row in waiting if row.memory_bytes <= memory_bytes and row.op in OPERATIONS]
    if len(waiting) == _MOST_TOGETHER and not fitting:
        fitting = list(db.execute(_FIRST_FITTING, {**where, "memory": memory_bytes}))
    chosen = _together(fitting)
    return Choice(
        ticket,
        [row.job_id for row in chosen],
        part=chosen[0].part if chosen else 0,
        ledger_rows=sum(row.ledger_rows for row in chosen),
        more=len(waiting) > len(chosen) or len(chosen) == _MOST_TOGETHER,
    )


def claim(db: Connection, choice: Choice, claim_id: str, worker: str) -> Claim | None:
    """Claim those of the chosen tasks that still wait."""
    chosen = {"ids": choice.job_ids, "chosen_part": choice.part, "chosen_lane": choice.ticket.lane}
    rows = sorted(_CLAIM(db, **chosen, claim=claim_id, worker_id=worker), key=lambda row: row.seq)
    if not rows:
        return None
    now, ids, first = time.time(), [row.job_id for row in rows], rows[0]
    if first.split_count:
        started = _START_PART(db, ids=ids, now=now, tries=first.attempts)
    else:
        started = _START(db, ids=ids, now=now)
    by_id = {job.id: job for job in started}
    inputs = {row.id: object_repository.stored(row) for row in _INPUTS(db, ids=ids)}
    members = [
        Task(
            row.job_id,
            Part(row.part, row.split_count) if row.split_count else None,
            row.own_s,
            row.shared_s,
            row.memory_bytes,
            row.ledger_rows,
            row.crashes,
            row.postponements,
            row.secret_blob,
            Work.model_validate_json(row.work or _WORK(db, job=row.job_id)[0].work),
            by_id[row.job_id].created_at,
            by_id[row.job_id].warnings,
        )
        for row in rows
    ]
    return Claim(claim_id, choice.ticket, first.op, members, inputs, now)


def _together(waiting: Sequence[Any]) -> list[Any]:
    """The oldest task, and those with the same batch key.

    One that has seen a crash runs alone, to show whose it was.
    """
    if not waiting:
        return []
    first, *rest = waiting
    chosen = [first]
    spare_s = max(_TOGETHER_S, _TOGETHER_PER_SHARED * first.shared_s) - first.own_s
    for row in rest if first.batch_key and not first.crashes else ():
        if row.batch_key == first.batch_key and not row.crashes:
            spare_s -= row.own_s
            if spare_s < 0:
                break
            chosen.append(row)
    return chosen


def holds_any(db: Connection, held: Claim) -> bool:
    """False once every job of the claim is cancelled or taken away."""
    return bool(_ANY_HELD(db, held=held.id))


def report_progress(db: Connection, held: Claim, progress: float) -> None:
    """A job's progress is the mean of its parts'."""
    db.execute(_TASK_PROGRESS, {"held": held.id, "progress": progress})
    db.execute(_JOB_PROGRESS, {"held": held.id})


def claims_of(db: Connection, worker: str) -> Collection[tuple[str, str]]:
    """The tenant and id of each claim that the worker has."""
    return _claims(db, tasks.c.worker_id == worker)


def abandoned_claims(db: Connection) -> Collection[tuple[str, str]]:
    """Those whose worker is gone. A part that is done has none, and needs none."""
    gone = ~exists().where(workers.c.id == tasks.c.worker_id)
    return _claims(db, gone & tasks.c.worker_id.is_not(None))


def _claims(db: Connection, condition: Any) -> Collection[tuple[str, str]]:
    running = select(tasks.c.tenant_id, tasks.c.claim).where(tasks.c.claim.is_not(None), condition)
    return {(row.tenant_id, row.claim) for row in db.execute(running)}


def waiting(db: Connection) -> dict[Ticket, int]:
    """How many tasks wait behind each ticket that should be in the queue."""
    counts = select(tasks.c.lane, tasks.c.tenant_id, func.count()).where(tasks.c.claim.is_(None))
    rows = db.execute(counts.group_by(tasks.c.lane, tasks.c.tenant_id))
    return {Ticket(lane, tenant): count for lane, tenant, count in rows}


def open_jobs(db: Connection) -> dict[str, int]:
    """How many jobs are queued or running in each lane."""
    counts = select(tasks.c.lane, func.count()).where(tasks.c.part == 0).group_by(tasks.c.lane)
    return {row[0]: row[1] for row in db.execute(counts)}


def running(db: Connection) -> list[Ticket]:
    """The lane and tenant of each running job."""
    claimed = select(tasks.c.job_id, tasks.c.lane, tasks.c.tenant_id)
    rows = db.execute(claimed.where(tasks.c.claim.is_not(None)))
    return list({row.job_id: Ticket(row.lane, row.tenant_id) for row in rows}.values())


def earliest_start(db: Connection) -> float | None:
    claimed = select(tasks.c.job_id).where(tasks.c.claim.is_not(None))
    start: float | None = db.scalar(
        select(func.min(jobs.c.started_at)).where(jobs.c.id.in_(claimed))
    )
    return start
