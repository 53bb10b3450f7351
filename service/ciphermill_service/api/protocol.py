"""uvicorn's HTTP/1.1, with limits and problem documents for what never reaches a route.

This subclasses uvicorn's own protocol, for needs that neither its settings nor ASGI can meet:

- Its httptools parser bounds neither the size of a request's head nor the time that it takes, so
  anyone, with no key, could fill the memory or hold every connection. Its h11 parser bounds only
  the size, and is written in Python.
- It answers bytes that are not HTTP in plain text, and a body that is cut short not at all. The
  API promises a problem document for both.
"""

import asyncio
from http import HTTPStatus
from typing import cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ciphermill_service.api.bodies import length_mismatch
from ciphermill_service.api.replies import problem_reply
from ciphermill_service.problems import ProblemError

MAX_HEAD_BYTES = 64 << 10
_HEAD_TIMEOUT_S = 60


class Protocol(HttpToolsProtocol):
    _head_bytes = 0  # of a head, or of the trailers after a body
    _body_bytes: int | None = None  # None between bodies
    _head_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._head_timer = self.loop.call_later(_HEAD_TIMEOUT_S, transport.close)

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_head_timer()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        room = MAX_HEAD_BYTES - self._head_bytes
        if self._body_bytes is None and len(data) > room:
            # The parser does not tell where a head ended, so it gets no more than a head may be.
            view = cast(bytes, memoryview(data))
            self._parse(view[:room])
            data = view[room:]
        self._parse(data)

    def _parse(self, data: bytes) -> None:
        if self.transport.is_closing():
            return
        self._head_bytes += len(data)
        if self._body_bytes is not None or self._head_bytes <= MAX_HEAD_BYTES:
            super().data_received(data)
        if self._head_bytes > MAX_HEAD_BYTES:
            detail = f"the request's headers are past the limit of {MAX_HEAD_BYTES:,} bytes"
            self._refuse(ProblemError(431, "too-large", detail))
        elif self._head_bytes and self._body_bytes is None and self._head_timer is None:
            self._head_timer = self.loop.call_later(_HEAD_TIMEOUT_S, self.transport.close)

    def on_headers_complete(self) -> None:
        self._stop_head_timer()
        self._head_bytes = self._body_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes, self._body_bytes = 0, (self._body_bytes or 0) + len(body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes, self._body_bytes = 0, None
        super().on_message_complete()

    def eof_received(self) -> None:
        if self._body_bytes is not None and not self.cycle.response_started:
            declared = dict(self.headers).get(b"content-length")
            self._refuse(length_mismatch(self._body_bytes, int(declared) if declared else None))

    def send_400_response(self, msg: str) -> None:
        detail = "this is not an HTTP/1.1 request, or its body is longer than its Content-Length"
        self._refuse(ProblemError(400, "invalid-http", detail))

    def _refuse(self, error: ProblemError) -> None:
        if self.transport.is_closing():
            return
        answer, status = problem_reply(error), HTTPStatus(error.problem.status)
        lines = [
            f"HTTP/1.1 {status.value} {status.phrase}".encode(),
            *(b"%s: %s" % header for header in answer.raw_headers),
            b"connection: close",
            b"",
            answer.body,
        ]
        self.transport.write(b"\r\n".join(lines))
        self.transport.close()

    def _stop_head_timer(self) -> None:
        if self._head_timer is not None:
            self._head_timer.cancel()
            self._head_timer = None
