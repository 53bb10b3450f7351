"""Reads request bodies within the limits."""

import asyncio
import codecs
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import TypeVar

from fastapi import Request
from pydantic import BaseModel

from ciphermill_service.problems import ProblemError, too_large
from ciphermill_service.settings import Settings
from ciphermill_service.validation import validated

T = TypeVar("T")
ModelT = TypeVar("ModelT", bound=BaseModel)

_INLINE_BYTES = 32 << 10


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


async def read(request: Request, settings: Settings, parse: Callable[[bytes], T]) -> T:
    """Parse a whole body of UTF-8, off the event loop if it is long."""
    limit = settings.max_request_bytes
    if (declared_bytes(request) or 0) > limit:
        raise too_large("the request", limit, "bytes")
    body = bytearray()
    async for chunk in stream(request, settings):
        body += chunk
        if len(body) > limit:
            raise too_large("the request", limit, "bytes")
    # A parsed value takes hundreds of bytes. Each but the outermost follows one of these marks.
    if sum(map(body.count, b"[{,")) > settings.max_request_values:
        raise too_large("the request", settings.max_request_values, "JSON values")
    text = bytes(body.removeprefix(codecs.BOM_UTF8))
    return parse(text) if len(text) <= _INLINE_BYTES else await asyncio.to_thread(parse, text)


async def read_model(request: Request, settings: Settings, model: type[ModelT]) -> ModelT:
    return await read(request, settings, partial(validated, model.model_validate_json))
