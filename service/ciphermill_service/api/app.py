"""Puts the routes together."""

from functools import cache
from importlib.metadata import version

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware

from ciphermill_service.api import openapi
from ciphermill_service.api.context import Services
from ciphermill_service.api.front import Front
from ciphermill_service.api.replies import problem_reply, refusal_reply
from ciphermill_service.api.routes import benchmarks, compute, jobs, objects, stats, system
from ciphermill_service.api.shortcut import Shortcut
from ciphermill_service.dashboard import routes as dashboard
from ciphermill_service.problems import ProblemError
from ciphermill_service.runtime import Runtime
from ciphermill_service.validation import invalid

ROUTERS: list[APIRouter] = [
    compute.router,
    jobs.router,
    objects.router,
    stats.router,
    benchmarks.router,
    system.router,
    dashboard.router,
]


def bare_app() -> FastAPI:
    """The routes with nothing behind them, which is enough for `openapi()`."""
    app = FastAPI(
        title="Ciphermill",
        description="Accelerated homomorphic operations.",
        version=version("ciphermill"),
        docs_url=None,  # those pages load their scripts from other hosts
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={
            ProblemError: _refused,
            RequestValidationError: _invalid,
            HTTPException: _no_route,
        },
    )
    for router in ROUTERS:
        app.include_router(router)
    app.openapi = cache(lambda: openapi.describe(app))  # type: ignore[method-assign]
    return app


def create_app(runtime: Runtime) -> FastAPI:
    app = bare_app()
    app.state.services = Services(runtime)
    app.add_middleware(Shortcut)
    app.add_middleware(Front, services=app.state.services)
    if origins := runtime.settings.allowed_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["location", "retry-after", "x-request-id"],
        )
    return app


async def _refused(_: Request, error: ProblemError) -> Response:
    return refusal_reply(error)


async def _invalid(_: Request, error: RequestValidationError) -> Response:
    first = error.errors()[0]
    return problem_reply(invalid(first, tags=first["loc"][:1]))


async def _no_route(request: Request, error: HTTPException) -> Response:
    code = error.detail.lower().replace(" ", "-")
    detail = f"{error.detail.capitalize()}: /openapi.json lists the routes"
    answer = problem_reply(ProblemError(error.status_code, code, detail))
    answer.headers.update(error.headers or {})
    return answer
