"""Sums the counts of ended jobs into figures."""

import math
import time
from collections import Counter, defaultdict
from datetime import datetime, timezone

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from ciphermill_service.fleet import repository as fleet
from ciphermill_service.jobs import tasks
from ciphermill_service.ledger.bins import percentile
from ciphermill_service.stats import repository

_STEPS = 60


class Period(BaseModel):
    """Jobs that ended in a stretch of time. Percentiles are of `total_s`, within 1%."""

    start: datetime
    succeeded: int
    failed: int
    cancelled: int
    fallbacks: int = Field(description="Jobs for which `auto` passed over a backend.")
    jobs_per_s: float = Field(description="Succeeded.")
    p50_s: float | None
    p95_s: float | None
    p99_s: float | None


class Stats(BaseModel):
    window_s: int
    step_s: int
    queued: int
    running: int
    workers: int
    total: Period
    by_backend: dict[str, Period] = Field(description="Succeeded jobs, by where they ran.")
    series: list[Period] = Field(description="Oldest first. The last step is still in progress.")


class _Tally:
    def __init__(self) -> None:
        self._statuses: Counter[str] = Counter()
        self._bins: Counter[int] = Counter()
        self._fallbacks = 0

    def add(self, status: str, time_bin: int | None, fell_back: bool | None, jobs: int) -> None:
        self._statuses[status] += jobs
        self._fallbacks += jobs if fell_back else 0
        if time_bin is not None:
            self._bins[time_bin] += jobs

    def period(self, start: float, seconds: float) -> Period:
        return Period(
            start=datetime.fromtimestamp(start, timezone.utc),
            succeeded=self._statuses["succeeded"],
            failed=self._statuses["failed"],
            cancelled=self._statuses["cancelled"],
            fallbacks=self._fallbacks,
            jobs_per_s=self._statuses["succeeded"] / max(seconds, 1),
            p50_s=percentile(self._bins, 0.5),
            p95_s=percentile(self._bins, 0.95),
            p99_s=percentile(self._bins, 0.99),
        )


def gather(db: Connection, tenant: str | None, window_s: int) -> Stats:
    """Steps lie on multiples of their length, so that a chart does not jitter between calls."""
    now, step_s = time.time(), math.ceil(window_s / _STEPS)
    start = (now // step_s + 1 - _STEPS) * step_s
    total, steps = _Tally(), [_Tally() for _ in range(_STEPS)]
    backends: defaultdict[str, _Tally] = defaultdict(_Tally)
    for step, status, backend, *rest in repository.ended_counts(db, tenant, start, step_s, _STEPS):
        total.add(status, *rest)
        steps[step].add(status, *rest)
        if status == "succeeded":
            backends[backend].add(status, *rest)
    running = sum(tenant in (None, ticket.tenant) for ticket in tasks.running(db))
    starts = (start + index * step_s for index in range(_STEPS))
    return Stats(
        window_s=_STEPS * step_s,
        step_s=step_s,
        queued=max(0, repository.open_jobs(db, tenant) - running),
        running=running,
        workers=len(fleet.live_workers(db)),
        total=total.period(start, now - start),
        by_backend={name: tally.period(start, now - start) for name, tally in backends.items()},
        series=[
            tally.period(at, min(step_s, now - at)) for at, tally in zip(starts, steps, strict=True)
        ],
    )
