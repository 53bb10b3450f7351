"""Queries on jobs for their owners. A caller reads only through `_THEIRS` and `page`."""

import math
import time
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, delete, exists, func, select, update

from ciphermill_service.ledger import paging, schema
from ciphermill_service.ledger.schema import idempotency_keys, jobs, pending_batches
from ciphermill_service.ledger.statements import Prepared, one_of
from ciphermill_service.tenants import repository as tenants

IDEMPOTENCY_S = 7 * 86_400
#: A job with its task and inputs is about as much work as so many rows of objects.
JOB_ROWS = 4

_BRIEF = select(*takewhile(lambda column: column is not jobs.c.outputs, jobs.c)).where(
    ~exists().where(pending_batches.c.id == jobs.c.batch_id)
)
# The `|| ''` keeps SQLite from walking the tenant's index when it has no statistics.
_THEIRS = jobs.c.tenant_id.concat("") == bindparam("tenant")
_NAMED = _THEIRS & one_of(jobs.c.id, "ids")
_BY_IDS = Prepared(select(jobs).where(_NAMED))
_STATES = Prepared(select(jobs.c.id, jobs.c.status, jobs.c.progress).where(_NAMED))
_SYNC = Prepared(update(jobs).where(_NAMED))
_REMOVE = Prepared(
    delete(jobs).where(_NAMED, jobs.c.ended_at.is_not(None)).returning(jobs.c.charged_rows)
)
_REMOVE_KEYS = Prepared(
    delete(idempotency_keys)
    .where(idempotency_keys.c.tenant_id == bindparam("tenant"))
    .where(one_of(idempotency_keys.c.key_sha256, "keys"))
    .where(idempotency_keys.c.created_at <= bindparam("before"))
    .returning(idempotency_keys.c.key_sha256)
)
_OF_BATCH = (
    select(jobs.c.id).where(_THEIRS, jobs.c.batch_id == bindparam("batch")).order_by(jobs.c.seq)
)


class Window(NamedTuple):
    """From `start` up to but not including `end`, in Unix seconds. None is no bound."""

    start: float | None = None
    end: float | None = None


def find(db: Connection, tenant: str, ids: Sequence[str]) -> list[Row[Any]]:
    """Those of the jobs that exist, in the order asked for."""
    rows = {row.id: row for row in _BY_IDS(db, tenant=tenant, ids=list(ids))}
    return [rows[job_id] for job_id in ids if job_id in rows]


def states(db: Connection, tenant: str, ids: Sequence[str]) -> dict[str, tuple[str, float]]:
    """The status and progress of each."""
    return {row.id: (row.status, row.progress) for row in _STATES(db, tenant=tenant, ids=list(ids))}


def sync(db: Connection, tenant: str, job_id: str) -> None:
    """Run with `Ledger.write`, this puts a job that was added unsynced on the disk.

    It has to change something, since a database does not sync a commit that changes nothing.
    """
    _SYNC(db, tenant=tenant, ids=[job_id], synced_at=time.time())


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


def remove_ended(db: Connection, tenant: str, ids: Sequence[str]) -> None:
    tenants.lock(db, tenant)
    removed = _REMOVE(db, tenant=tenant, ids=list(ids))
    tenants.charge(db, tenant, rows=-sum(row.charged_rows for row in removed))


def expired(db: Connection, now: float) -> Sequence[Sequence[str]]:
    """The tenant and id of some jobs that are due to be removed."""
    due = select(jobs.c.tenant_id, jobs.c.id).where(jobs.c.expires_at <= now)
    return db.execute(due.limit(paging.CHORE_ROWS)).all()


def expired_keys(db: Connection, now: float) -> Sequence[Sequence[str]]:
    """The tenant and hash of some idempotency keys that are due to be removed."""
    keys = idempotency_keys.c
    due = select(keys.tenant_id, keys.key_sha256).where(keys.created_at <= now - IDEMPOTENCY_S)
    return db.execute(due.limit(paging.CHORE_ROWS)).all()


def remove_keys(db: Connection, tenant: str, ids: Sequence[str]) -> None:
    """Only if they are still expired: another janitor may have freed one for a new use."""
    tenants.lock(db, tenant)
    removed = _REMOVE_KEYS(db, tenant=tenant, keys=list(ids), before=time.time() - IDEMPOTENCY_S)
    tenants.charge(db, tenant, rows=-len(removed))
