"""The routes under /v1/jobs and /v1/batches."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import AwareDatetime

from ciphermill_core.backends.names import BackendChoice
from ciphermill_service.api import bodies, openapi
from ciphermill_service.api.context import Api, Paging, Wait
from ciphermill_service.api.replies import long_reply, reply
from ciphermill_service.ids import Identifier
from ciphermill_service.jobs import events, parsing
from ciphermill_service.jobs.repository import Window
from ciphermill_service.jobs.schemas import (
    AnyJobRequest,
    Batch,
    BatchRequest,
    Job,
    JobPage,
    OperationName,
    Status,
)

MAX_KEY_LENGTH = 255
_JSON_LINES = ("application/jsonl", "application/x-ndjson")
_EVENTS: dict[int | str, dict[str, object]] = {200: {"content": {events.MEDIA_TYPE: events.SCHEMA}}}
_ENDED = "It ended within the time that `Prefer` allowed."

router = APIRouter(prefix="/v1", tags=["jobs"], responses=openapi.PROBLEMS)

_AllTenants = Annotated[bool, Query(description="Any tenant's. For operators.")]
_IdempotencyKey = Annotated[
    str | None,
    Header(
        min_length=1, max_length=MAX_KEY_LENGTH, description="A repeat returns what the first made."
    ),
]


@router.post(
    "/jobs",
    status_code=202,
    response_model=Job,
    responses={200: {"model": Job, "description": _ENDED}},
    openapi_extra=openapi.json_body(AnyJobRequest),
)
async def submit_job(
    api: Api, request: Request, wait: Wait, idempotency_key: _IdempotencyKey = None
) -> Response:
    """Accept a job."""
    async with bodies.parsed(request, api.settings, parsing.parse_single) as wanted:
        accepted = await api.jobs.accept(
            api.tenant, wanted, idempotency_key, batch=False, waits=wait > 0
        )
    del wanted
    job = await api.jobs.acknowledge(api.tenant, accepted, wait)
    job.inputs = None  # shell scripts take every object's id in this reply for an output
    return reply(job, 200 if wait and job.ended else 202, location=f"/v1/jobs/{job.id}")


@router.get("/jobs/{job_id}", response_model=Job)
async def get_job(api: Api, job_id: str, wait: Wait, all_tenants: _AllTenants = False) -> Response:
    """Return the job."""
    if all_tenants:
        api.require_operator()
    tenant = await api.jobs.owner(job_id) if all_tenants else api.tenant
    return reply(await api.jobs.get(tenant, job_id, wait))


@router.get("/jobs", response_model=JobPage)
async def list_jobs(
    api: Api,
    paging: Paging,
    status: Status | None = None,
    op: OperationName | None = None,
    backend: BackendChoice | None = None,
    batch_id: Annotated[Identifier | None, Query()] = None,
    fell_back: Annotated[bool, Query(description="Only those with fallbacks.")] = False,
    ended_since: Annotated[
        AwareDatetime | None, Query(description="Only those that ended then or later.")
    ] = None,
    ended_before: Annotated[
        AwareDatetime | None, Query(description="Only those that ended earlier.")
    ] = None,
    all_tenants: _AllTenants = False,
    outputs: Annotated[
        bool, Query(description="If false, each `inputs` and `outputs` is empty.")
    ] = True,
) -> Response:
    """List your jobs, newest first."""
    if all_tenants:
        api.require_operator()
    filters = {"status": status, "op": op, "backend": backend, "batch_id": batch_id}
    ended = Window(*(each.timestamp() if each else None for each in (ended_since, ended_before)))
    tenant = None if all_tenants else api.tenant
    return reply(
        await api.jobs.page(
            tenant, {**filters, "fell_back": fell_back}, ended, paging, outputs=outputs
        )
    )


@router.post("/jobs/{job_id}/cancel", response_model=Job)
async def cancel_job(api: Api, job_id: str) -> Response:
    """Stop the job. One that has ended is left as it is."""
    return reply(await api.jobs.cancel(api.tenant, job_id))


@router.delete("/jobs/{job_id}", status_code=204)
async def delete_job(api: Api, job_id: str) -> None:
    """Remove the record of an ended job. Its outputs stay."""
    await api.jobs.delete(api.tenant, job_id)


@router.get("/jobs/{job_id}/events", response_class=Response, responses=_EVENTS)
async def follow_job(api: Api, job_id: str) -> Response:
    """Send a `job` event now and at each change, then `end`."""
    job = await api.jobs.get(api.tenant, job_id)
    return events.event_stream(api.jobs.follow(api.tenant, [job.id]))


@router.post(
    "/batches",
    status_code=202,
    response_model=Batch,
    responses={200: {"model": Batch, "description": _ENDED}},
    openapi_extra=openapi.json_body(BatchRequest, *_JSON_LINES),
)
async def submit_batch(
    api: Api, request: Request, wait: Wait, idempotency_key: _IdempotencyKey = None
) -> Response:
    """Accept all of several jobs or none, as JSON or as JSON Lines."""
    lines = bodies.media_type(request) in _JSON_LINES
    parse = partial(
        parsing.parse_lines if lines else parsing.parse_batch, limit=api.settings.max_batch_jobs
    )
    async with bodies.parsed(request, api.settings, parse) as wanted:
        accepted = await api.jobs.accept(
            api.tenant, wanted, idempotency_key, batch=True, waits=False
        )
    del wanted
    batch = await api.jobs.get_batch(api.tenant, accepted.target, wait)
    status = 200 if wait and batch.ended else 202
    return await long_reply(batch, "jobs", status, location=f"/v1/batches/{batch.id}")


@router.get("/batches/{batch_id}", response_model=Batch)
async def get_batch(api: Api, batch_id: str, wait: Wait) -> Response:
    """Return the batch's jobs."""
    return await long_reply(await api.jobs.get_batch(api.tenant, batch_id, wait), "jobs")


@router.post("/batches/{batch_id}/cancel", response_model=Batch)
async def cancel_batch(api: Api, batch_id: str) -> Response:
    """Stop those of the batch's jobs that have not ended."""
    return await long_reply(await api.jobs.cancel_batch(api.tenant, batch_id), "jobs")


@router.get("/batches/{batch_id}/events", response_class=Response, responses=_EVENTS)
async def follow_batch(api: Api, batch_id: str) -> Response:
    """Send a `job` event for each job now and at each change, then `end`."""
    ids = await api.jobs.ids_in_batch(api.tenant, batch_id)
    return events.event_stream(api.jobs.follow(api.tenant, ids))
