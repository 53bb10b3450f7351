"""Shares one large job among workers, and makes its parts' results into one.

Each part is a task, so it is claimed, leased and tried again by itself. A part that is done keeps
its result in its task. The last to finish ends the job, and only then do the outputs exist.
"""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, insert, select, update

from ciphermill_service.jobs import endings
from ciphermill_service.jobs.endings import SUCCESS_JSON, Changes, Success
from ciphermill_service.jobs.tasks import Claim, Part, Task, report_progress
from ciphermill_service.ledger.schema import tasks
from ciphermill_service.tenants import repository as tenants

_MOST_PARTS = 64
# More than one, so that a worker that is faster or free sooner does more of the job.
_PARTS_PER_WORKER = 2
# A part costs some milliseconds of its own, so it is not made shorter than this.
_SHORTEST_S = 0.25
# Nor longer than this, so that workers that come up later have some to take.
_LONGEST_S = 30

_SUMMED = (
    "load_s",
    "compute_s",
    "store_s",
    "cycles",
    "memory_wait_cycles",
    "projected_s",
    "host_s",
)
_LEAST = ("queue_s", "noise_budget_bits", "precision_bits", "headroom_bits")
_GREATEST = ("total_s", "threads", "noise_bits")


def count_for(task: Task, workers: int) -> int:
    """How many parts to ask for, with so many workers that could run the job."""
    wanted = max(_PARTS_PER_WORKER * workers if workers > 1 else 1, task.own_s / _LONGEST_S)
    # Each part does the job's `shared_s` of work again.
    worthwhile = task.own_s / max(_SHORTEST_S, task.shared_s)
    count = math.floor(min(wanted, worthwhile, task.work.outputs, _MOST_PARTS))
    return max(1, count - count % workers if count > workers else count)


def split(db: Connection, held: Claim, split_count: int, parts: int) -> Claim | None:
    """Make the claimed job so many parts, and return a claim of the first. None if it is lost."""
    tenants.lock(db, held.ticket.tenant)
    (task,) = held.tasks
    share = {"split_count": split_count, "place": 0, "batch_key": None, "own_s": task.own_s / parts}
    first = update(tasks).where(tasks.c.claim == held.id).values(share).returning(tasks)
    if (row := db.execute(first).first()) is None:
        return None
    kept = ("job_id", "tenant_id", "op", "lane", "shared_s", "memory_bytes", "ledger_rows")
    other = {**share, **{name: getattr(row, name) for name in (*kept, "crashes", "secret_blob")}}
    db.execute(insert(tasks), [{**other, "part": number} for number in range(1, parts)])
    return replace(held, tasks=[task._replace(part=Part(0, split_count), own_s=row.own_s)])


def finish(db: Connection, held: Claim, result: Success, quota: int) -> Changes:
    """Keep the result of the claimed part, or end the job with it. It is safe to call twice."""
    tenants.lock(db, held.ticket.tenant)
    (job_id,) = held.job_ids
    of_job = select(tasks.c.claim).where(tasks.c.job_id == job_id).order_by(tasks.c.part)
    rows = db.execute(of_job.add_columns(tasks.c.result.is_not(None).label("done"))).all()
    if held.id in (row.claim for row in rows):
        if not all(row.done for row in rows if row.claim != held.id):
            done = {"result": SUCCESS_JSON.dump_json(result).decode(), "worker_id": None}
            db.execute(update(tasks).where(tasks.c.claim == held.id).values(done))
            report_progress(db, held, 1)
            return Changes()
        texts = db.scalars(of_job.with_only_columns(tasks.c.result))
        result = _joined([SUCCESS_JSON.validate_json(text) if text else result for text in texts])
    return endings.succeed(db, held, {job_id: result}, quota)


def _joined(parts: Sequence[Success]) -> Success:
    """Times are added up over the parts. The backend and host are those that computed longest."""
    main, now = max(parts, key=lambda part: part.metrics["compute_s"]), time.time()
    metrics: dict[str, Any] = {**main.metrics, "parts": len(parts)}
    for names, combine in ((_SUMMED, sum), (_LEAST, min), (_GREATEST, max)):
        for name in names:
            if values := [part.metrics[name] for part in parts if name in part.metrics]:
                metrics[name] = combine(values)
    passed_over = {each["backend"]: each for part in parts for each in part.metrics["fallbacks"]}
    metrics["fallbacks"] = list(passed_over.values())
    # Each has the job's own warnings, and the noisiest has the warning that the whole would give.
    noisiest = min(parts, key=lambda part: _estimate(part.metrics))
    codes = {each["code"] for each in noisiest.warnings}
    others = {x["code"]: x for part in parts for x in part.warnings if x["code"] not in codes}
    outputs = [
        new._replace(
            created_at=now, expires_at=new.expires_at and new.expires_at - new.created_at + now
        )
        for part in parts
        for new in part.outputs
    ]
    return Success(outputs, metrics, [*noisiest.warnings, *others.values()], main.host, main.units)


def _estimate(metrics: Mapping[str, Any]) -> float:
    return float(metrics.get("noise_budget_bits", metrics.get("precision_bits", 0)))
