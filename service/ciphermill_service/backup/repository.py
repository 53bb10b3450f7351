"""Copies one ledger into another, and makes the copy stand by itself."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Engine, Row, delete, func, insert, select, update

from ciphermill_service.jobs import endings
from ciphermill_service.jobs import repository as jobs
from ciphermill_service.ledger import schema
from ciphermill_service.ledger.database import chunks
from ciphermill_service.objects import repository as objects
from ciphermill_service.objects.repository import NewObject
from ciphermill_service.problems import ProblemError

# The copy keeps its own installation id, so it can never touch the original's blobs or queue.
_LEFT_BEHIND = (schema.installation, schema.workers, schema.garbage)
_ROWS_AT_ONCE = 1000
# The columns of a job that belong to the ledger that holds it.
_OWN = ("seq", "charged_rows")

#: Each job's row, or None if its record has been deleted.
Endings = dict[str, Row[Any] | None]


def check_empty(db: Connection) -> None:
    for table in (schema.objects, schema.jobs, schema.api_keys):
        if db.scalar(select(table.c.id).limit(1)) is not None:
            detail = f"the ledger already has {table.name}; restore into a new one"
            raise ProblemError(409, "ledger-not-empty", detail)


def copy_tables(db: Connection, source: Engine) -> None:
    """Fill an empty ledger from one snapshot of the source, which may be in use."""
    check_empty(db)
    tables = [table for table in schema.metadata.sorted_tables if table not in _LEFT_BEHIND]
    for table in reversed(tables):
        db.execute(delete(table))
    with source.connect() as snapshot:
        if source.dialect.name == "sqlite":
            snapshot.exec_driver_sql("BEGIN")
        else:
            snapshot.execution_options(isolation_level="REPEATABLE READ")
        for table in tables:
            rows = snapshot.execute(select(table).execution_options(yield_per=_ROWS_AT_ONCE))
            for some in rows.mappings().partitions():
                db.execute(insert(table), list(map(dict, some)))
            if "seq" in table.c and db.dialect.name == "postgresql":
                sequence = func.pg_get_serial_sequence(table.name, "seq")
                db.execute(select(func.setval(sequence, func.max(table.c.seq))))


def blobs_after(db: Connection, name: str) -> Sequence[Row[Any]]:
    later = select(schema.blobs).where(schema.blobs.c.name > name).order_by(schema.blobs.c.name)
    return db.execute(later.limit(_ROWS_AT_ONCE)).all()


def objects_in(db: Connection, blobs: Sequence[str]) -> list[Row[Any]]:
    held = select(schema.objects)
    return [
        row
        for names in chunks(blobs)
        for row in db.execute(held.where(schema.objects.c.blob.in_(names)))
    ]


def jobs_without_inputs(db: Connection, deleted_blobs: Sequence[str]) -> dict[str, str]:
    """The tenant of each open job that needs plain bits, or an object in one of these blobs."""
    open_jobs, uses = schema.tasks.c, schema.task_inputs.c
    owners = select(open_jobs.job_id, open_jobs.tenant_id)
    rows = list(db.execute(owners.where(open_jobs.secret_blob.is_not(None))))
    for ids in chunks([row.id for row in objects_in(db, deleted_blobs)]):
        users = select(uses.job_id).where(uses.object_id.in_(ids))
        rows += db.execute(owners.where(open_jobs.job_id.in_(users)))
    return {row.job_id: row.tenant_id for row in rows}


def endings_of(db: Connection, job_ids: Sequence[str]) -> tuple[Endings, list[Row[Any]]]:
    """How those of the jobs that are no longer open ended, and their outputs that still exist."""
    found: Endings = dict.fromkeys(job_ids)
    outputs: list[Row[Any]] = []
    for ids in chunks(job_ids):
        for job in db.execute(select(schema.jobs).where(schema.jobs.c.id.in_(ids))).all():
            if job.ended_at is None:
                del found[job.id]
            else:
                found[job.id] = job
                outputs += objects.find(db, job.tenant_id, job.outputs).values()
    return found, sorted(outputs, key=lambda row: (row.blob, row.start))


def adopt(
    db: Connection, owners: Mapping[str, str], ended: Endings, outputs: Sequence[Row[Any]]
) -> None:
    """End open jobs as they ended in another ledger, from what `endings_of` found there."""
    for job_id, job in ended.items():
        tenant = owners[job_id]
        endings.cancel(db, tenant, [job_id])
        if job is None:
            jobs.remove_ended(db, tenant, [job_id])
        else:
            values = {name: value for name, value in job._asdict().items() if name not in _OWN}
            db.execute(update(schema.jobs).where(schema.jobs.c.id == job_id).values(values))
    for tenant in {row.tenant_id for row in outputs}:
        new = [
            NewObject(row.id, objects.stored(row), row.sha256, row.created_at, row.expires_at)
            for row in outputs
            if row.tenant_id == tenant
        ]
        objects.add(db, tenant, new, quota=sys.maxsize)


def settle(db: Connection, deleted_blobs: Sequence[str]) -> int:
    """Queue what was running, and drop what was deleted while the blobs were being copied.

    Returns how many open jobs failed, for want of such an object or of their plain bits.
    """
    endings.release_all(db)
    lost = jobs_without_inputs(db, deleted_blobs)
    detail = "the service was restored from a backup, which lacks this job's input; submit it again"
    problem = ProblemError(500, "lost-in-backup", detail).problem
    for job_id, tenant in lost.items():
        endings.give_up(db, tenant, [job_id], None, problem)
    deleted = objects_in(db, deleted_blobs)
    for tenant in {row.tenant_id for row in deleted}:
        objects.remove(db, tenant, [row.id for row in deleted])
    return len(lost)
