"""Makes rows of the ledger into what clients see."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, get_args

from sqlalchemy import Connection, Row

from ciphermill_service.fleet import repository as fleet
from ciphermill_service.jobs.schemas import Batch, Job, Status

_MOST_BASELINES = 65_536


class JobViews:
    """A baseline is looked up late, so a job that ended before it was measured gains it then."""

    def __init__(self) -> None:
        self._baselines: dict[tuple[str, str], float] = {}  # a measurement never changes

    def of(self, db: Connection, rows: Sequence[Row[Any]]) -> list[Job]:
        seconds = self._baselines
        wanted = {(row.host, unit) for row in rows for unit, _ in row.units}
        if unknown := [key for key in wanted if key not in seconds]:
            seconds.update(fleet.baselines(db, unknown))
            if len(seconds) > _MOST_BASELINES:
                self._baselines = {}
        return [_job(row, seconds) for row in rows]


def _job(row: Row[Any], seconds: Mapping[tuple[str, str], float]) -> Job:
    fields = {"tenant": row.tenant_id, "inputs": [], "outputs": [], **row._asdict()}
    if row.status in ("failed", "cancelled"):
        fields["output_count"] = 0
    job = Job.model_validate(fields)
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
