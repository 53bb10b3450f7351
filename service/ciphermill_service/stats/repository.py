"""Counts of ended jobs, read from one covering index."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Integer, cast, func, select

from ciphermill_service.ledger.schema import jobs, tenants


def ended_counts(
    db: Connection, tenant: str | None, start: float, step_s: int, steps: int
) -> Sequence[Sequence[Any]]:
    """Jobs by the step in which they ended, and by how. A tenant of None stands for all."""
    offset = (jobs.c.ended_at - start) / step_s
    # SQLite's cast truncates, and it may lack floor; PostgreSQL's cast rounds.
    step = cast(offset if db.dialect.name == "sqlite" else func.floor(offset), Integer).label(
        "step"
    )
    kinds = (jobs.c.status, jobs.c.backend, jobs.c.time_bin, jobs.c.fell_back)
    counts = select(step, *kinds, func.count().label("jobs")).where(
        jobs.c.tenant_id == tenant if tenant else jobs.c.tenant_id.in_(select(tenants.c.id)),
        jobs.c.ended_at >= start,
        jobs.c.ended_at < start + steps * step_s,
    )
    return db.execute(counts.group_by("step", *kinds)).all()


def open_jobs(db: Connection, tenant: str | None) -> int:
    total = select(func.sum(tenants.c.open_jobs))
    return int(db.scalar(total.where(tenants.c.id == tenant) if tenant else total) or 0)
