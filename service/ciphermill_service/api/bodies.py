"""Reads request bodies within the limits."""

import asyncio
import codecs
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from io import BytesIO
from typing import TypeVar

from fastapi import Request
from pydantic import BaseModel

from ciphermill_service.problems import ProblemError, too_large
from ciphermill_service.settings import Settings
from ciphermill_service.tenants import metering
from ciphermill_service.validation import validated

T = TypeVar("T")
ModelT = TypeVar("ModelT", bound=BaseModel)

_COUNTED_BYTES = 256 << 10
INLINE_BYTES = 32 << 10


def declared_bytes(request: Request) -> int | None:
    length = request.headers.get("content-length")
    return None if length is None else int(length)


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def refuse_forms(request: Request) -> None:
    if media_type(request) == "multipart/form-data":
        detail = "send the file's bytes as the body, not as a form: curl --data-binary @FILE"
        raise ProblemError(415, "unsupported-media-type", detail)


def length_mismatch(received: int, declared: int | None) -> ProblemError:
    due = "before its end" if declared is None else f"of the {declared:,} in Content-Length"
    return ProblemError(400, "length-mismatch", f"the body stopped after {received:,} bytes {due}")


async def stream(request: Request, settings: Settings) -> AsyncIterator[bytes]:
    """The body's chunks. It may take any time, so long as it does not fall silent."""
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        detail = "send the body without a Content-Encoding; SEAL's own compression is read as it is"
        raise ProblemError(415, "unsupported-media-type", detail)
    received, more = 0, True
    while more:
        try:
            message = await asyncio.wait_for(request.receive(), settings.body_timeout_s)
        except asyncio.TimeoutError:
            raise length_mismatch(received, declared_bytes(request)) from None
        if message["type"] != "http.request":
            raise length_mismatch(received, declared_bytes(request))
        more = message.get("more_body", False)
        received += len(message["body"])
        yield message["body"]
    metering.body_ended(request.receive)


@asynccontextmanager
async def parsed(
    request: Request, settings: Settings, parse: Callable[[bytes], T]
) -> AsyncIterator[T]:
    """A whole body of UTF-8, parsed off the event loop if it is long.

    A long one counts as one of the tenant's few large requests until the block ends, which bounds
    the memory that they take. So do the work on it inside the block, and wait for jobs outside.
    """
    limit = settings.max_request_bytes
    if (declared_bytes(request) or 0) > limit:
        raise too_large("the request", limit, "bytes")
    async with AsyncExitStack() as stack:
        body, size = BytesIO(), 0  # which gives its bytes up without a copy
        async for chunk in stream(request, settings):
            if size <= INLINE_BYTES < size + len(chunk):
                await stack.enter_async_context(metering.large_request())
            body.write(chunk)
            size += len(chunk)
            if size > limit:
                raise too_large("the request", limit, "bytes")
        work = partial(parse_text, body.getvalue(), settings, parse)
        yield work() if size <= INLINE_BYTES else await metering.run(work)


def parse_text(text: bytes, settings: Settings, parse: Callable[[bytes], T]) -> T:
    """Parse JSON that is within the limits."""
    if len(text) > settings.max_request_bytes:
        raise too_large("the request", settings.max_request_bytes, "bytes")
    # A parsed value takes hundreds of bytes. Each but the outermost follows one of these marks.
    starts = metering.checkpoints(range(0, len(text), _COUNTED_BYTES))
    values = sum(text.count(mark, at, at + _COUNTED_BYTES) for at in starts for mark in b"[{,")
    if values > settings.max_request_values:
        raise too_large("the request", settings.max_request_values, "JSON values")
    return parse(text.removeprefix(codecs.BOM_UTF8))


async def read(request: Request, settings: Settings, parse: Callable[[bytes], T]) -> T:
    """Like `parsed`, where little is done with the body."""
    async with parsed(request, settings, parse) as value:
        return value


async def read_model(request: Request, settings: Settings, model: type[ModelT]) -> ModelT:
    return await read(request, settings, partial(validated, model.model_validate_json))
