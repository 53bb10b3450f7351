"""Makes rows of the ledger into what clients see."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, get_args

from sqlalchemy import Connection, Row

from ciphermill_service.fleet import repository as fleet
from ciphermill_service.jobs.schemas import Batch, Job, Status


def jobs_of(db: Connection, rows: Sequence[Row[Any]]) -> list[Job]:
    """A baseline is looked up now, so a job that ended before it was measured gains it later."""
    wanted = {(row.host, unit) for row in rows if row.host for unit, _ in row.units}
    seconds = fleet.baselines(db, wanted)
    return [_job(row, seconds) for row in rows]


def _job(row: Row[Any], seconds: Mapping[tuple[str, str], float]) -> Job:
    job = Job.model_validate({"outputs": [], **row._asdict()})
    if job.metrics and row.units and all((row.host, unit) in seconds for unit, _ in row.units):
        job.metrics.baseline_s = sum(seconds[row.host, unit] * count for unit, count in row.units)
        if job.metrics.compute_s > 0:
            job.metrics.speedup = job.metrics.baseline_s / job.metrics.compute_s
    return job


def batch_of(batch_id: str, jobs: list[Job]) -> Batch:
    counts = Counter(job.status for job in jobs)
    return Batch(
        id=batch_id,
        ended=all(job.ended for job in jobs),
        counts={status: counts[status] for status in get_args(Status)},
        jobs=jobs,
    )
