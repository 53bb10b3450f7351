"""Records what a worker found when it planned a large circuit.

The verdict is kept for a day, so the tenant's other jobs with that circuit are not planned again.
"""

import time
from dataclasses import replace

from pydantic import BaseModel
from sqlalchemy import Connection, bindparam, delete, select, update

from ciphermill_core.evaluator.operation import Estimate
from ciphermill_service.jobs import endings
from ciphermill_service.jobs.endings import Changes
from ciphermill_service.jobs.entries import rows_for_outputs
from ciphermill_service.jobs.tasks import Claim
from ciphermill_service.jobs.work import Placement
from ciphermill_service.ledger.database import upsert
from ciphermill_service.ledger.schema import jobs, tasks, verdicts
from ciphermill_service.ledger.statements import Prepared, one_of
from ciphermill_service.problems import Problem
from ciphermill_service.tenants import repository as tenants

_KEPT_S = 86_400

_FIND = Prepared(
    select(verdicts.c.verdict).where(
        verdicts.c.tenant_id == bindparam("tenant"), verdicts.c.key == bindparam("key")
    )
)
_PLAN_TASK = Prepared(
    update(tasks)
    .where(tasks.c.job_id == bindparam("job"), tasks.c.claim == bindparam("held"))
    .returning(tasks.c.job_id)
)
_PLAN_JOBS = Prepared(
    update(jobs)
    .where(one_of(jobs.c.id, "ids"))
    .values(
        charged_rows=jobs.c.charged_rows + bindparam("more_rows"),
        attempts=jobs.c.attempts - bindparam("not_tried"),
    )
)


class Verdict(BaseModel):
    """One of the two."""

    estimate: Estimate | None = None
    problem: Problem | None = None


def find(db: Connection, tenant: str, key: str) -> Verdict | None:
    rows = _FIND(db, tenant=tenant, key=key)
    return Verdict.model_validate_json(rows[0].verdict) if rows else None


def keep(db: Connection, tenant: str, key: str, verdict: Verdict) -> None:
    row = {"tenant_id": tenant, "key": key, "verdict": verdict.model_dump_json()}
    db.execute(upsert(db, verdicts).values(**row, created_at=time.time()).on_conflict_do_nothing())


def remove_expired(db: Connection, now: float) -> None:
    db.execute(delete(verdicts).where(verdicts.c.created_at < now - _KEPT_S))


def planned(held: Claim, estimate: Estimate, placement: Placement) -> Claim:
    """The claim as it would be had the API made this estimate."""
    work = {
        "outputs": estimate.outputs,
        "output_bytes": estimate.output_bytes,
        "units": list(estimate.units),
        "unplanned": None,
    }
    members = [
        task._replace(
            own_s=placement.own_s,
            shared_s=placement.shared_s,
            memory_bytes=estimate.memory_bytes,
            ledger_rows=task.ledger_rows + estimate.outputs,
            work=task.work.model_copy(update=work),
            warnings=[warning.model_dump() for warning in estimate.warnings],
        )
        for task in held.tasks
    ]
    return replace(held, tasks=members)


def record(db: Connection, held: Claim, lane: str, quota: int, *, release: bool) -> Changes:
    """Write what `planned` returned. If the jobs go back to wait, this was no attempt at them."""
    tenant, first = held.ticket.tenant, held.tasks[0]
    tenants.lock(db, tenant)
    same = {name: getattr(first, name) for name in ("own_s", "shared_s", "memory_bytes")}
    ids = [
        row.job_id
        for task in held.tasks
        for row in _PLAN_TASK(
            db,
            **same,
            job=task.job_id,
            held=held.id,
            lane=lane,
            batch_key=None,
            ledger_rows=task.ledger_rows,
            work=task.work.model_dump_json(),
        )
    ]
    rows = rows_for_outputs(first.work.outputs)
    usage = tenants.charge(db, tenant, rows=rows * len(ids))
    with_outputs = usage.stored_bytes + first.work.output_bytes
    tenants.check_quota(usage._replace(stored_bytes=with_outputs), quota)
    found = {"output_count": first.work.outputs, "warnings": first.warnings}
    _PLAN_JOBS(db, **found, ids=ids, more_rows=rows, not_tried=int(release))
    return endings.release(db, tenant, held.id) if release else Changes()
