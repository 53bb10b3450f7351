"""uvicorn's HTTP/1.1, with problem documents for faults that never reach a route."""

import asyncio
from http import HTTPStatus

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ciphermill_service.api.bodies import length_mismatch
from ciphermill_service.api.replies import problem_reply
from ciphermill_service.problems import ProblemError

MAX_HEAD_BYTES = 64 << 10
_HEAD_TIMEOUT_S = 60


class Protocol(HttpToolsProtocol):
    _head_bytes = 0
    _body_bytes: int | None = None  # None between bodies
    _head_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._head_timer = self.loop.call_later(_HEAD_TIMEOUT_S, transport.close)

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_head_timer()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        in_head = self._body_bytes is None
        self._head_bytes += len(data) * in_head
        super().data_received(data)
        if self._head_bytes > MAX_HEAD_BYTES:
            detail = f"the request's headers are past the limit of {MAX_HEAD_BYTES:,} bytes"
            self._refuse(ProblemError(431, "too-large", detail))
        elif self._head_bytes and self._head_timer is None:
            self._head_timer = self.loop.call_later(_HEAD_TIMEOUT_S, self.transport.close)

    def on_headers_complete(self) -> None:
        self._stop_head_timer()
        self._head_bytes = self._body_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._body_bytes = (self._body_bytes or 0) + len(body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._body_bytes = None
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
