"""The routes about the service itself: its backends, limits, health and metrics."""

import asyncio
from typing import Literal

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel

from ciphermill_core.evaluator.operations import OPERATIONS
from ciphermill_service.api import openapi
from ciphermill_service.api.context import Api, services_of
from ciphermill_service.fleet.service import BackendInfo
from ciphermill_service.settings import Limits
from ciphermill_service.store.interface import unavailable
from ciphermill_service.tenants import repository as tenants

router = APIRouter(tags=["service"], responses=openapi.PROBLEMS)


class BackendList(BaseModel):
    backends: list[BackendInfo]
    operations: list[str]


class Usage(BaseModel):
    tenant: str
    operator: bool
    stored_bytes: int
    open_jobs: int


class Health(BaseModel):
    status: Literal["ok", "degraded"] = "ok"


@router.get("/v1/backends")
async def list_backends(api: Api) -> BackendList:
    """What can run here, and why the rest cannot."""
    return BackendList(backends=await api.fleet.backends(), operations=list(OPERATIONS))


@router.get("/v1/limits")
async def get_limits(api: Api) -> Limits:
    """What one request, job or tenant may ask for."""
    return api.settings.limits


@router.get("/v1/usage")
async def get_usage(api: Api) -> Usage:
    """Who you are, and what you have of the limits on storage and open jobs."""
    usage = await api.ledger.read(tenants.usage, api.tenant)
    return Usage(tenant=api.tenant, operator=api.operator, **usage._asdict())


@router.get("/healthz")
async def check_liveness() -> Health:
    """The process answers."""
    return Health()


@router.get("/readyz")
async def check_readiness(request: Request) -> Health:
    """The ledger and the store answer. Without Redis it still takes jobs, and is `degraded`."""
    runtime = services_of(request).runtime
    await runtime.ledger.read(tenants.any_key)
    if not await asyncio.to_thread(runtime.store.is_marked):
        raise unavailable()
    return Health(status="ok" if await runtime.queue.reachable() else "degraded")


@router.get("/metrics", response_class=Response, responses=openapi.text_reply("text/plain"))
async def get_metrics(api: Api) -> Response:
    """Prometheus metrics. They cover every tenant, so they are for operators."""
    api.require_operator()
    return Response(await asyncio.to_thread(generate_latest), media_type=CONTENT_TYPE_LATEST)
