"""POST /v1/compute."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial

import numpy as np
from fastapi import APIRouter, Request, Response
from starlette.types import Receive, Scope, Send

from ciphermill_core import frames
from ciphermill_core.buffers import Buffer
from ciphermill_service.api import bodies, openapi
from ciphermill_service.api.context import MAX_WAIT_S, Api, Budgets, Wait
from ciphermill_service.api.replies import reply
from ciphermill_service.calls.parsing import Call, call_too_large, parse_call
from ciphermill_service.calls.schemas import AcceptedCall, EndedCall
from ciphermill_service.calls.service import Answer, StoredCall
from ciphermill_service.jobs.parsing import Submitted, parse_single
from ciphermill_service.problems import ProblemError
from ciphermill_service.tenants import metering

router = APIRouter(prefix="/v1", tags=["jobs"], responses=openapi.PROBLEMS)

_ENDED = openapi.binary_reply(frames.MEDIA_TYPE)[200] | {
    "description": "The job as an `EndedCall`, then each output if it succeeded, in frames.",
    "x-first-frame": openapi.schema_of(EndedCall, "serialization"),
}
_ACCEPTED = {"model": AcceptedCall, "description": "It did not end in the time allowed."}


@router.post(
    "/compute",
    response_class=Response,
    responses={200: _ENDED, 202: _ACCEPTED},
    openapi_extra=openapi.binary_body(frames.MEDIA_TYPE),
)
async def compute(api: Api, request: Request, wait: Wait, budgets: Budgets) -> Response:
    """Run a job on the operands that come with it, and return its outputs. Nothing is kept.

    The body is frames, each after its length as a little-endian u64: the job, then its operands,
    which it names `operand_0`, `operand_1` and so on.
    """
    async with AsyncExitStack() as held:
        await held.enter_async_context(metering.large_request())
        begun = await api.calls.begin(api.tenant, await _read(api, request, budgets))
        if not isinstance(begun, StoredCall):  # its outputs are in memory until they are sent
            return _Frames(begun, held.pop_all().aclose, api.settings.body_timeout_s)
    gone = partial(_disconnection, request.receive)
    answer = await api.calls.finish(api.tenant, begun, wait or MAX_WAIT_S, gone)
    if isinstance(answer, AcceptedCall):
        return reply(answer, 202, location=f"/v1/jobs/{answer.id}")
    tidy = partial(api.calls.tidy, api.tenant, answer.leftovers)
    return _Frames(answer, tidy, api.settings.body_timeout_s)


async def _read(api: Api, request: Request, budgets: list[float | None]) -> Call:
    bodies.refuse_forms(request)
    if bodies.media_type(request) == "application/json":
        detail = f"send {frames.MEDIA_TYPE}: the job and each operand, each after its length"
        raise ProblemError(415, "unsupported-media-type", detail)
    body = await _whole_body(api, request)

    def parse_job(text: bytes) -> Submitted:
        return bodies.parse_text(text, api.settings, parse_single)

    parse = partial(parse_call, body, budgets, parse_job)
    job_bytes = int.from_bytes(body[: frames.HEADER.size], "little")
    return parse() if job_bytes <= bodies.INLINE_BYTES else await metering.run(parse)


async def _whole_body(api: Api, request: Request) -> memoryview:
    limit, declared = api.settings.max_compute_bytes, bodies.declared_bytes(request)
    if (declared or 0) > limit:
        raise call_too_large(limit, "bytes")
    # It takes memory only as it is filled, and each chunk is copied while the next is on its way.
    body, size = np.empty(limit if declared is None else declared, np.uint8).data, 0
    async for chunk in bodies.stream(request, api.settings):
        if size + len(chunk) > limit:
            raise call_too_large(limit, "bytes")
        body[size : size + len(chunk)] = chunk
        size += len(chunk)
    return body[:size]


async def _disconnection(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


class _Frames(Response):
    """Sends an answer, unless its caller stops reading for `patience_s`.

    `tidy` comes before the last piece, so that the caller finds nothing left over.
    """

    def __init__(self, answer: Answer, tidy: Callable[[], Awaitable[None]], patience_s: float):
        length = {"content-length": str(answer.size)}
        super().__init__(headers=length, media_type=frames.MEDIA_TYPE)
        self._answer, self._tidy, self._patience_s = answer, tidy, patience_s

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        last: Buffer = b""
        try:
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            async for piece in self._answer.pieces:
                if last:
                    message = {"type": "http.response.body", "body": last, "more_body": True}
                    await asyncio.wait_for(send(message), self._patience_s)
                last = piece
        except asyncio.TimeoutError:
            raise metering.CallerGoneError from None
        finally:
            await self._tidy()
        await send({"type": "http.response.body", "body": last})
