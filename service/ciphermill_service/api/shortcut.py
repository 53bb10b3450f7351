"""Takes POST /v1/jobs straight to its route's function.

FastAPI's routing and dependencies would be a fifth of all that the API spends on a short job. The
route stays declared, for the schema and for any request that is out of the ordinary.
"""

from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from ciphermill_service.api import context
from ciphermill_service.api.replies import refusal_reply
from ciphermill_service.api.routes.jobs import MAX_KEY_LENGTH, router, submit_job
from ciphermill_service.problems import ProblemError

(_ROUTE,) = (x for x in router.routes if isinstance(x, APIRoute) and x.endpoint is submit_job)


class Shortcut:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = None
        if scope["path"] == _ROUTE.path and scope["method"] == "POST":
            answer = await _submit(Request(scope, receive))
        await (answer or self._app)(scope, receive, send)


async def _submit(request: Request) -> Response | None:
    key = request.headers.get("idempotency-key")
    if key is not None and not 0 < len(key) <= MAX_KEY_LENGTH:
        return None
    request.scope["route"] = _ROUTE
    try:
        api = await context.admit(request, await context.BEARER(request))
        return await submit_job(
            api, request, await context.wait(request.headers.get("prefer")), key
        )
    except ProblemError as error:
        return refusal_reply(error)
