"""Runs flows over HTTP, with timeouts and retries."""

import asyncio
import os
import random
import time
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from typing import Any, Generic

import httpx
from pydantic import ValidationError

from ciphermill._errors import (
    CiphermillError,
    InvalidInputError,
    ServiceError,
    UnreachableError,
    from_problem,
    translated,
)
from ciphermill._flows import Call, Flow, T
from ciphermill._models import Job, Problem
from ciphermill._progress import progress_bar

DEFAULT_URL = "http://127.0.0.1:8000"
_CHUNK_BYTES = 4 << 20
# Up to this size, copying a body's pieces into one costs less than sending each.
_JOINED_BYTES = 2 << 20
_FIRST_BACKOFF_S = 0.25
_MAX_BACKOFF_S = 60.0


@dataclass(frozen=True)
class _Finished(Generic[T]):
    value: T


class Link:
    """What both clients hold, and all of a request's handling that needs no I/O."""

    last_job: Job | None
    """The job that this client last waited for, with its metrics."""

    def __init__(
        self,
        url: str | None = None,
        *,
        api_key: str | None = None,
        timeout: float = 60.0,
        retries: int = 4,
        progress: bool = True,
    ) -> None:
        """`url` and `api_key` default to `CIPHERMILL_URL` and `CIPHERMILL_API_KEY`.

        `timeout` bounds each silence of the service, in seconds. A request is tried `retries`
        more times if the connection fails or the service asks for that. With `progress`, long
        work shows a bar on a terminal.
        """
        url = (url or os.environ.get("CIPHERMILL_URL") or DEFAULT_URL).strip()
        self.url = url if "://" in url else f"http://{url}"
        self.last_job = None
        api_key = (api_key or os.environ.get("CIPHERMILL_API_KEY", "")).strip()
        if not (api_key.isascii() and api_key.isprintable()):
            raise InvalidInputError("invalid-api-key", "the API key has a character that none has")
        self._headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._timeout, self._retries, self._progress = timeout, retries, progress
        try:
            self._open()
        except httpx.InvalidURL as error:
            raise InvalidInputError("invalid-url", f"{url!r} is not a URL: {error}") from error

    def _open(self) -> None:
        raise NotImplementedError

    def _arguments(self, call: Call) -> dict[str, Any]:
        headers = dict(call.headers)
        if call.body is not None:
            headers["Content-Length"] = str(sum(map(len, call.body)))
        if call.wait:
            headers["Prefer"] = f"wait={call.wait:.3f}"
        if call.sink is not None:
            call.sink.restart()
        return {
            "method": call.method,
            "url": call.path,
            "params": {name: value for name, value in call.params.items() if value is not None},
            "headers": headers,
            "json": call.json,
            "timeout": httpx.Timeout(self._timeout, read=self._timeout + call.wait),
        }

    def _chunks(self, call: Call) -> Iterator[bytes]:
        total, sent = sum(map(len, call.body or ())), 0
        if total <= _JOINED_BYTES:
            yield b"".join(call.body or ())
            return
        with progress_bar("uploading", self._progress) as show:
            for piece in call.body or ():
                # A ciphertext goes as it is. Anything longer is copied a chunk at a time.
                view = piece if len(piece) <= _CHUNK_BYTES else memoryview(piece)
                for start in range(0, len(view), _CHUNK_BYTES):
                    yield (chunk := bytes(view[start : start + _CHUNK_BYTES]))
                    sent += len(chunk)
                    show(sent / total)

    def _backoff(self, failure: httpx.Response | httpx.RequestError, attempt: int) -> float:
        """How long to wait before trying again, or raise the SDK's error for the failure."""
        may_retry = attempt < self._retries
        jittered = min(_MAX_BACKOFF_S, _FIRST_BACKOFF_S * 2**attempt) * random.uniform(0.5, 1)
        if isinstance(failure, httpx.RequestError):
            if may_retry and not isinstance(failure, httpx.UnsupportedProtocol):
                return jittered
            raise UnreachableError(
                "unreachable",
                f"no answer from {self.url} ({failure or type(failure).__name__}); is "
                "`ciphermill serve` running there?",
            ) from failure
        asked = failure.headers.get("Retry-After", "")
        if may_retry and asked.isdecimal() and int(asked) <= _MAX_BACKOFF_S:
            return int(asked) + jittered
        if may_retry and not asked and failure.status_code in (502, 503, 504):
            return jittered
        try:
            problem = Problem.model_validate_json(failure.content)
        except ValidationError as error:
            detail = f"{self.url} answered {failure.status_code} {failure.reason_phrase}"
            raise ServiceError("unexpected-reply", f"{detail}, with no problem document") from error
        raise from_problem(problem)


class BlockingLink(Link):
    def _open(self) -> None:
        self._http = httpx.Client(base_url=self.url, headers=self._headers)

    def close(self) -> None:
        self._http.close()

    def _run(self, flow: Flow[T]) -> T:
        step = _resume(flow, None)
        while isinstance(step, Call):
            try:
                reply: httpx.Response | CiphermillError = self._send(step)
            except CiphermillError as error:
                reply = error
            step = _resume(flow, reply)
        return step.value

    def _send(self, call: Call) -> httpx.Response:
        attempt = 0
        while True:
            outcome: httpx.Response | httpx.RequestError
            try:
                outcome = self._send_once(call)
                if outcome.is_success:
                    return outcome
            except httpx.RequestError as error:
                outcome = error
            time.sleep(self._backoff(outcome, attempt))
            attempt += 1

    def _send_once(self, call: Call) -> httpx.Response:
        content = None if call.body is None else self._chunks(call)
        with self._http.stream(**self._arguments(call), content=content) as response:
            if call.sink is None or response.status_code != httpx.codes.OK:
                response.read()
            else:
                for chunk in response.iter_bytes():
                    call.sink.write(chunk)
        return response


class AwaitingLink(Link):
    def _open(self) -> None:
        self._http = httpx.AsyncClient(base_url=self.url, headers=self._headers)

    async def close(self) -> None:
        await self._http.aclose()

    async def _run(self, flow: Flow[T]) -> T:
        # Between requests a flow hashes, serialises and parses, so it runs off the event loop.
        step = await asyncio.to_thread(_resume, flow, None)
        while isinstance(step, Call):
            try:
                reply: httpx.Response | CiphermillError = await self._send(step)
            except CiphermillError as error:
                reply = error
            step = await asyncio.to_thread(_resume, flow, reply)
        return step.value

    async def _send(self, call: Call) -> httpx.Response:
        attempt = 0
        while True:
            outcome: httpx.Response | httpx.RequestError
            try:
                outcome = await self._send_once(call)
                if outcome.is_success:
                    return outcome
            except httpx.RequestError as error:
                outcome = error
            await asyncio.sleep(self._backoff(outcome, attempt))
            attempt += 1

    async def _send_once(self, call: Call) -> httpx.Response:
        async def chunks() -> AsyncIterator[bytes]:
            for chunk in self._chunks(call):
                yield chunk

        content = None if call.body is None else chunks()
        async with self._http.stream(**self._arguments(call), content=content) as response:
            if call.sink is None or response.status_code != httpx.codes.OK:
                await response.aread()
            else:
                async for chunk in response.aiter_bytes():
                    call.sink.write(chunk)
        return response


def _resume(flow: Flow[T], reply: httpx.Response | CiphermillError | None) -> Call | _Finished[T]:
    with translated():
        try:
            if reply is None:
                return next(flow)
            return flow.throw(reply) if isinstance(reply, CiphermillError) else flow.send(reply)
        except StopIteration as stop:
            return _Finished(stop.value)
        except ValidationError as error:
            raise ServiceError("unexpected-reply", f"not Ciphermill's reply: {error}") from error
