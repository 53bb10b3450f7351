"""Takes POST /v1/jobs and POST /v1/compute straight to their routes' functions.

FastAPI's routing and dependencies would be a fifth of all that the API spends on a short job. The
routes stay declared, for the schema and for any request that is out of the ordinary.
"""

from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from ciphermill_service.api import context
from ciphermill_service.api.replies import refusal_reply
from ciphermill_service.api.routes import compute, jobs
from ciphermill_service.problems import ProblemError

_ROUTES = {
    route.path: route
    for route in (*jobs.router.routes, *compute.router.routes)
    if isinstance(route, APIRoute) and route.endpoint in (jobs.submit_job, compute.compute)
}


class Shortcut:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer, route = None, _ROUTES.get(scope["path"])
        if route and scope["method"] == "POST" and not scope["query_string"]:
            answer = await _answer(route, Request(scope, receive))
        await (answer or self._app)(scope, receive, send)


async def _answer(route: APIRoute, request: Request) -> Response | None:
    key = request.headers.get("idempotency-key")
    if key is not None and not 0 < len(key) <= jobs.MAX_KEY_LENGTH:
        return None
    request.scope["route"] = route
    try:
        api = await context.admit(request, await context.BEARER(request))
        wait = await context.wait(request.headers.get("prefer"))
        if route.endpoint is compute.compute:
            return await compute.compute(api, request, wait, [])
        return await jobs.submit_job(api, request, wait, key)
    except ProblemError as error:
        return refusal_reply(error)
