"""What follows a change to open jobs, whichever process made it."""

import asyncio
import logging
from typing import Any

from ciphermill_service import telemetry
from ciphermill_service.jobs.endings import Changes
from ciphermill_service.logs import log_jobs
from ciphermill_service.objects.service import erase
from ciphermill_service.runtime import Runtime

log = logging.getLogger(__name__)


async def follow_up(runtime: Runtime, changes: Changes, *, backend: str, cause: str = "") -> None:
    """Erase plain bits and unwanted outputs, wake whoever waits, and count what happened."""
    await erase(runtime.store, changes.unwanted)
    if changes.ended:
        await runtime.queue.announce(list(changes.ended), ended=True)
        await asyncio.sleep(0)  # those who wait are answered before the log is written
    for op, status in set(changes.ended.values()):
        job_ids = [job_id for job_id, end in changes.ended.items() if end == (op, status)]
        telemetry.JOBS_ENDED.labels(op, backend, status).inc(len(job_ids))
        log_jobs(log, f"job {status}", job_ids, op=op, backend=backend, code=changes.code)
    for job_id, metrics in changes.metrics.items():
        observe(changes.ended[job_id][0], metrics)
    if changes.requeued:
        await runtime.queue.offer(set(changes.requeued.values()))
        await runtime.queue.announce(list(changes.requeued), ended=False)
        telemetry.JOBS_REQUEUED.labels(cause).inc(len(changes.requeued))
        log.warning("jobs put back", extra={"job_ids": list(changes.requeued), "cause": cause})


def observe(op: str, metrics: dict[str, Any]) -> None:
    for phase in ("queue", "compute", "total"):
        telemetry.JOB_SECONDS.labels(op, metrics["backend"], phase).observe(metrics[f"{phase}_s"])
    for fallback in metrics["fallbacks"]:
        telemetry.FALLBACKS.labels(fallback["backend"]).inc()
