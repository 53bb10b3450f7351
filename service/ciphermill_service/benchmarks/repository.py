"""Runs in the ledger. They describe the host, not a tenant's work, so they have no owner."""

import time
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, select, update

from ciphermill_bench.options import Options
from ciphermill_bench.report import Report
from ciphermill_service.benchmarks.schemas import Benchmark, BenchmarkPage, Status
from ciphermill_service.ledger import paging
from ciphermill_service.ledger.database import upsert
from ciphermill_service.ledger.schema import benchmark_runs as runs

# A run that its API process has not vouched for in this long has died with that process.
_SILENCE_S = 30
_ABANDONED = "the service stopped during the run"


def start(db: Connection, run_id: str, options: Options, cases: int) -> bool:
    """False if another run is going: `running` is unique, across every API process."""
    now = time.time()
    _end(db, runs.c.seen_at < now - _SILENCE_S, "failed", _ABANDONED)
    row = upsert(db, runs).values(
        id=run_id,
        status="running",
        running=True,
        options=options.model_dump(mode="json"),
        cases_done=0,
        cases_total=cases,
        created_at=now,
        seen_at=now,
    )
    db.execute(row.on_conflict_do_nothing())
    return db.scalar(select(runs.c.id).where(runs.c.id == run_id)) is not None


def vouch(db: Connection, run_id: str, report: Report | None = None) -> bool:
    """Record that the run is alive, and how far it is. False if it is no longer wanted."""
    change = update(runs).where(runs.c.id == run_id, runs.c.running).values(seen_at=time.time())
    if report:
        change = change.values(report=report.model_dump(mode="json"), cases_done=len(report.cases))
    return bool(db.execute(change).rowcount)


def end(db: Connection, run_id: str, status: Status, error: str | None = None) -> None:
    """A run that has already ended is left as it is."""
    _end(db, runs.c.id == run_id, status, error)


def find(db: Connection, run_id: str) -> Benchmark | None:
    row = db.execute(select(runs).where(runs.c.id == run_id)).first()
    return None if row is None else Benchmark.model_validate(_fields(row))


def page(db: Connection, wanted: paging.PageRequest) -> BenchmarkPage:
    brief = select(*(column for column in runs.c if column is not runs.c.report))
    rows, cursor = paging.page(db, runs, brief, {}, wanted)
    return BenchmarkPage.model_validate({"items": list(map(_fields, rows)), "next": cursor})


def remove(db: Connection, run_id: str) -> bool:
    return bool(db.execute(delete(runs).where(runs.c.id == run_id)).rowcount)


def _end(db: Connection, which: ColumnElement[bool], status: Status, error: str | None) -> None:
    ended = {"status": status, "error": error, "running": None, "ended_at": time.time()}
    db.execute(update(runs).where(which, runs.c.running).values(ended))


def _fields(row: Row[Any]) -> dict[str, Any]:
    fields, now = row._asdict(), time.time()
    if row.running and row.seen_at < now - _SILENCE_S:
        fields |= {"status": "failed", "error": _ABANDONED, "ended_at": row.seen_at}
    return fields | {"elapsed_s": (fields["ended_at"] or now) - row.created_at}
