"""The route /v1/stats."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from ciphermill_service.api import openapi
from ciphermill_service.api.context import Api
from ciphermill_service.api.replies import reply
from ciphermill_service.stats.service import Stats, gather

router = APIRouter(tags=["service"], responses=openapi.PROBLEMS)


@router.get("/v1/stats", response_model=Stats)
async def get_stats(
    api: Api,
    window_s: Annotated[int, Query(ge=60, le=30 * 86_400, description="How far back.")] = 300,
    all_tenants: Annotated[bool, Query(description="For operators.")] = False,
) -> Response:
    """Throughput, latency, queue depth and fallbacks of your jobs, in all and in 60 steps."""
    if all_tenants:
        api.require_operator()
    return reply(await api.ledger.read(gather, None if all_tenants else api.tenant, window_s))
