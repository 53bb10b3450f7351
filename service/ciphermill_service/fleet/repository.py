"""Queries on workers and measurements."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Double, delete, literal_column, select

from ciphermill_core.backends.names import BASELINE, BackendName, BackendState
from ciphermill_service.ledger.database import chunks, upsert
from ciphermill_service.ledger.schema import measurements, workers


class WorkerInfo(NamedTuple):
    id: str
    host: str
    memory_bytes: int
    backends: Mapping[BackendName, BackendState]


def _now(db: Connection) -> ColumnElement[float]:
    """The database's clock, so that leases do not depend on the workers' clocks agreeing."""
    if db.dialect.name == "sqlite":
        return literal_column("((julianday('now') - 2440587.5) * 86400)", Double)
    return literal_column("extract(epoch FROM clock_timestamp())", Double)


def renew_lease(db: Connection, worker: WorkerInfo, lease_s: float) -> None:
    changing = {
        "backends": {name: state.model_dump() for name, state in worker.backends.items()},
        "lease_ends_at": _now(db) + lease_s,
    }
    row = upsert(db, workers).values(
        id=worker.id, host=worker.host, memory_bytes=worker.memory_bytes, **changing
    )
    db.execute(row.on_conflict_do_update(index_elements=[workers.c.id], set_=changing))


def remove_worker(db: Connection, worker_id: str) -> None:
    db.execute(delete(workers).where(workers.c.id == worker_id))


def remove_all_workers(db: Connection) -> None:
    db.execute(delete(workers))


def any_lapsed(db: Connection) -> bool:
    return db.scalar(select(workers.c.id).where(workers.c.lease_ends_at < _now(db))) is not None


def remove_lapsed(db: Connection) -> None:
    db.execute(delete(workers).where(workers.c.lease_ends_at < _now(db)))


def live_workers(db: Connection) -> list[WorkerInfo]:
    rows = db.execute(select(workers).where(workers.c.lease_ends_at >= _now(db)))
    return [
        WorkerInfo(
            row.id,
            row.host,
            row.memory_bytes,
            {name: BackendState(**state) for name, state in row.backends.items()},
        )
        for row in rows
    ]


def store_measurement(db: Connection, host: str, unit: str, backend: str, seconds: float) -> None:
    row = upsert(db, measurements).values(host=host, unit=unit, backend=backend, seconds=seconds)
    db.execute(row.on_conflict_do_nothing())


def measurements_of(db: Connection, host: str, unit: str) -> dict[str, float]:
    """Seconds for one unit, by backend."""
    rows = db.execute(
        select(measurements.c.backend, measurements.c.seconds).where(
            measurements.c.host == host, measurements.c.unit == unit
        )
    )
    return {row.backend: row.seconds for row in rows}


def baselines(db: Connection, wanted: Collection[tuple[str, str]]) -> dict[tuple[str, str], float]:
    """The gmpy2 time of those of the (host, unit) pairs that have one."""
    found = {}
    for chunk in chunks(list(wanted)):
        rows = db.execute(
            select(measurements).where(
                measurements.c.host.in_({host for host, _ in chunk}),
                measurements.c.unit.in_({unit for _, unit in chunk}),
                measurements.c.backend == BASELINE,
            )
        )
        found.update({(row.host, row.unit): row.seconds for row in rows})
    return found
