"""Flows for jobs."""

import json
import math
import time
import uuid
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel

from ciphermill._errors import WaitTimeoutError, from_job, warn_caller
from ciphermill._executor import Request
from ciphermill._flows import Call, Flow
from ciphermill._models import BackendStatus, Job, StoredObject
from ciphermill._objects import Page, paged
from ciphermill._progress import progress_bar
from ciphermill._transport import Link

# The service answers the moment a job ends, so this sets only how often progress is seen.
POLL_S = 1.0


class _Batch(BaseModel):
    id: str
    jobs: list[Job]


class _Backends(BaseModel):
    backends: list[BackendStatus]


def submit(link: Link, request: Request, *, idempotency_key: str | None = None) -> Flow[Job]:
    """Hand in a job and return at once. Stored objects may stand for their ids.

    Retries never run it twice. Give your own `idempotency_key` to keep that across restarts.
    """
    return Job.model_validate_json((yield _post("/v1/jobs", request, idempotency_key)).content)


def run(
    link: Link,
    request: Request,
    *,
    timeout: float | None = None,
    idempotency_key: str | None = None,
) -> Flow[Job]:
    """Hand in a job and wait for it, as `submit` and `wait` do."""
    deadline = _deadline(timeout)
    reply = yield _post("/v1/jobs", request, idempotency_key, _wait(deadline))
    return (yield from follow(link, Job.model_validate_json(reply.content), deadline))


def wait(link: Link, job: Job | str, *, timeout: float | None = None) -> Flow[Job]:
    """The job once it has succeeded. Raises `JobError` or `WaitTimeoutError` otherwise."""
    deadline = _deadline(timeout)
    return (yield from follow(link, (yield from get(link, job)), deadline))


def submit_batch(
    link: Link, requests: Iterable[Request], *, idempotency_key: str | None = None
) -> Flow[list[Job]]:
    """Hand in many jobs, all or none, and return at once."""
    reply = yield _post("/v1/batches", {"jobs": list(requests)}, idempotency_key)
    return _Batch.model_validate_json(reply.content).jobs


def run_batch(
    link: Link,
    requests: Iterable[Request],
    *,
    timeout: float | None = None,
    idempotency_key: str | None = None,
) -> Flow[list[Job]]:
    """Hand in many jobs, all or none, and return them once each has ended, well or not."""
    deadline = _deadline(timeout)
    reply = yield _post("/v1/batches", {"jobs": list(requests)}, idempotency_key, _wait(deadline))
    batch = _Batch.model_validate_json(reply.content)
    with progress_bar(f"{len(batch.jobs)} jobs", link._progress) as show:
        while pending := [job for job in batch.jobs if not job.ended]:
            if time.monotonic() >= deadline:
                raise WaitTimeoutError(pending[0])
            show(1 - sum(1 - job.progress for job in pending) / len(batch.jobs))
            reply = yield Call("GET", f"/v1/batches/{batch.id}", wait=_wait(deadline))
            batch = _Batch.model_validate_json(reply.content)
    warn_of(warning for job in batch.jobs for warning in job.warnings)
    return batch.jobs


def get(link: Link, job: Job | str) -> Flow[Job]:
    """The job as it is now."""
    return Job.model_validate_json((yield Call("GET", _path(job))).content)


def cancel(link: Link, job: Job | str) -> Flow[Job]:
    """Stop a job. One that has ended is left as it is."""
    return Job.model_validate_json((yield Call("POST", f"{_path(job)}/cancel")).content)


def list_jobs(
    link: Link, *, status: str | None = None, op: str | None = None, limit: int = 100
) -> Flow[list[Job]]:
    """Your jobs, newest first."""
    return (yield from paged("/v1/jobs", Page[Job], limit, status=status, op=op))


def backends(link: Link) -> Flow[list[BackendStatus]]:
    """What can run on the service, and why the rest cannot."""
    return _Backends.model_validate_json((yield Call("GET", "/v1/backends")).content).backends


def follow(link: Link, job: Job, deadline: float = math.inf) -> Flow[Job]:
    with progress_bar(job.op, link._progress) as show:
        while not job.ended:
            link.last_job = job
            if time.monotonic() >= deadline:
                raise WaitTimeoutError(job)
            show(job.progress)
            reply = yield Call("GET", _path(job), wait=_wait(deadline))
            job = Job.model_validate_json(reply.content)
    return conclude(link, job)


def conclude(link: Link, job: Job) -> Job:
    """Note a job that has ended, and raise its error or its warnings."""
    link.last_job = job
    if job.status != "succeeded":
        raise from_job(job)
    warn_of(job.warnings)
    return job


def warn_of(found: Iterable[Any]) -> None:
    for detail in dict.fromkeys(warning.detail for warning in found):
        warn_caller(detail)


def as_json(request: Request) -> bytes:
    return json.dumps(request, separators=(",", ":")).encode()


def _post(path: str, body: Request, idempotency_key: str | None, wait: float = 0) -> Call:
    headers = {"Idempotency-Key": idempotency_key or str(uuid.uuid4())}
    return Call("POST", path, headers=headers, json=_with_ids(body), wait=wait)


def _with_ids(value: object) -> object:
    if isinstance(value, StoredObject):
        return value.id
    if isinstance(value, Mapping):
        return {name: _with_ids(item) for name, item in value.items()}
    return list(map(_with_ids, value)) if isinstance(value, list | tuple) else value


def _deadline(timeout: float | None) -> float:
    return math.inf if timeout is None else time.monotonic() + timeout


def _wait(deadline: float) -> float:
    return max(0, min(POLL_S, deadline - time.monotonic()))


def _path(job: Job | str) -> str:
    return f"/v1/jobs/{quote(job if isinstance(job, str) else job.id, safe='')}"
