"""What every request gets: an id, a check of its origin, a meter, a log line and metrics."""

import logging
import secrets
import time
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ciphermill_service import logs, telemetry
from ciphermill_service.api.context import Services
from ciphermill_service.api.replies import problem_reply
from ciphermill_service.ids import well_formed
from ciphermill_service.problems import ProblemError
from ciphermill_service.settings import is_loopback
from ciphermill_service.tenants import metering

log = logging.getLogger(__name__)

_PROBES = ("/healthz", "/readyz", "/metrics")


class Front:
    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app = app
        self._gatekeeper = services.gatekeeper
        self._origins = services.runtime.settings.allowed_origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, status = time.perf_counter(), 0
        headers = Headers(scope=scope)
        offered = headers.get("x-request-id", "")
        request_id = offered if well_formed(offered) else secrets.token_hex(8)
        token = logs.request_id.set(request_id)

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message["headers"],
                    (b"x-request-id", request_id.encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        try:
            if await self._gatekeeper.keyless():
                self._check_local(headers)
            with metering.MeteredRequest():
                if scope["method"] == "GET":
                    metering.body_ended(receive)
                await self._app(scope, receive, send_marked)
        except Exception as error:
            # Once a reply has begun, all that is left is to cut it short of its length.
            if status or not isinstance(error, ProblemError):
                log.exception("a request failed")
                detail = f"the service failed; its log has the cause under request {request_id}"
                error = ProblemError(500, "internal-error", detail)
            if not status:
                await problem_reply(error)(scope, receive, send_marked)
        finally:
            _record(scope, status, time.perf_counter() - start)
            logs.request_id.reset(token)

    def _check_local(self, headers: Headers) -> None:
        """With no key to ask for, keep out web pages that a browser on this machine has open."""
        host, origin = headers.get("host", "localhost"), headers.get("origin")
        if not is_loopback(_hostname(host)):
            detail = "with no API key, the service answers only to localhost and loopback addresses"
            raise ProblemError(403, "foreign-host", detail)
        if origin not in (None, f"http://{host}", *self._origins):
            detail = "with no API key, a page on another origin needs CIPHERMILL_ALLOWED_ORIGINS"
            raise ProblemError(403, "foreign-origin", detail)


def _hostname(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _record(scope: Scope, status: int, seconds: float) -> None:
    """Only a route's template is recorded: a path or a query may hold anything."""
    matched = getattr(scope.get("route"), "path", None)
    method, route = (scope["method"], matched) if matched else ("other", "other")
    telemetry.HTTP_REQUESTS.labels(method, route, status).inc()
    telemetry.HTTP_SECONDS.labels(method, route).observe(seconds)
    fields = {
        "method": scope["method"],
        "route": route,
        "status": status,
        "ms": round(seconds * 1000, 1),
        "tenant": scope.get("state", {}).get("tenant"),
    }
    log.log(logging.DEBUG if route in _PROBES else logging.INFO, "request", extra=fields)
