"""Divides the result of jobs that ran as one among them."""

import time
from collections.abc import Sequence
from itertools import islice
from typing import Any

from ciphermill_core.backends.names import Fallback
from ciphermill_service.compute.messages import Result
from ciphermill_service.ids import new_id
from ciphermill_service.jobs.admission import unit_key
from ciphermill_service.jobs.endings import Success
from ciphermill_service.jobs.tasks import Claim, Task
from ciphermill_service.objects.repository import NewObject


def divide(
    claim: Claim, result: Result, skipped: Sequence[Fallback], host: str
) -> dict[str, Success]:
    """Each job gets its own outputs, and of the time the share that it was estimated to take."""
    now, outputs = time.time(), iter(result.outputs)
    fallbacks = [fallback.model_dump() for fallback in (*skipped, *result.fallbacks)]
    warnings = [warning.model_dump() for warning in result.warnings]
    own_s = sum(task.own_s for task in claim.tasks)
    results = {}
    for task in claim.tasks:
        lifetime = task.work.outputs_expire_in
        share = task.own_s / own_s if own_s else 1 / len(claim.tasks)
        mine = islice(outputs, task.work.outputs if len(claim.tasks) > 1 else None)
        results[task.job_id] = Success(
            [
                NewObject(new_id("obj"), each, None, now, lifetime and now + lifetime)
                for each in mine
            ],
            {**_metrics(claim, task, result, share, now), "fallbacks": fallbacks},
            task.warnings + [warning for warning in warnings if warning not in task.warnings],
            host,
            [(unit_key(claim.op, unit), unit.count) for unit in task.work.units or result.units],
        )
    return results


def _metrics(claim: Claim, task: Task, result: Result, share: float, now: float) -> dict[str, Any]:
    queue_s = max(0, claim.started_at - task.created_at)  # two machines' clocks
    return {
        **result.job_metrics(share),
        "ran_with": len(claim.tasks),
        "queue_s": queue_s,
        "total_s": queue_s + now - claim.started_at,
    }
