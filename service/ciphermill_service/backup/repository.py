"""Copies one ledger into another, and makes the copy stand by itself."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Connection, Engine, Row, delete, func, insert, select

from ciphermill_service.jobs import endings, tasks
from ciphermill_service.ledger import schema
from ciphermill_service.ledger.database import chunks
from ciphermill_service.objects import repository as objects
from ciphermill_service.problems import ProblemError

# The copy keeps its own installation id, so it can never touch the original's blobs or queue.
_LEFT_BEHIND = (schema.installation, schema.workers, schema.garbage)
_ROWS_AT_ONCE = 1000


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


def settle(db: Connection, deleted_blobs: Collection[str]) -> int:
    """Queue what was running, and drop what was deleted while the blobs were being copied.

    Returns how many open jobs failed, for want of such an object or of their plain bits.
    """
    for tenant, claim_id in tasks.abandoned_claims(db):
        endings.release(db, tenant, claim_id)
    deleted = objects_in(db, list(deleted_blobs))
    open_jobs, uses = schema.tasks.c, schema.task_inputs.c
    owners = select(open_jobs.job_id, open_jobs.tenant_id)
    lost = set(db.execute(owners.where(open_jobs.secret_blob.is_not(None))))
    for ids in chunks([row.id for row in deleted]):
        users = select(uses.job_id).where(uses.object_id.in_(ids))
        lost.update(db.execute(owners.where(open_jobs.job_id.in_(users))))
    detail = "the service was restored from a backup, which lacks this job's input; submit it again"
    problem = ProblemError(500, "lost-in-backup", detail).problem
    for job_id, tenant in lost:
        endings.give_up(db, tenant, [job_id], None, problem)
    for tenant in {row.tenant_id for row in deleted}:
        objects.remove(db, tenant, [row.id for row in deleted])
    return len(lost)
