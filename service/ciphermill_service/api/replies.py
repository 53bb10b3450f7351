"""Replies, serialised once by pydantic."""

import logging

from fastapi import Response
from pydantic import BaseModel

from ciphermill_service.problems import ProblemError
from ciphermill_service.tenants import metering

log = logging.getLogger(__name__)

PROBLEM_JSON = "application/problem+json"


def reply(model: BaseModel, status: int = 200, **headers: str) -> Response:
    return Response(model.model_dump_json(), status, headers, "application/json")


async def long_reply(model: BaseModel, field: str, status: int = 200, **headers: str) -> Response:
    """Like `reply`, where `field` is the model's last, and a list that may be long."""
    items: list[BaseModel] = getattr(model, field)
    if metering.fits_one_slice(items):
        return reply(model, status, **headers)

    def serialise() -> str:
        texts = [item.model_dump_json() for item in metering.checkpoints(items)]
        head, tail = model.model_copy(update={field: []}).model_dump_json().rsplit("[]", 1)
        return f"{head}[{','.join(texts)}]{tail}"

    return Response(await metering.run(serialise), status, headers, "application/json")


def refusal_reply(error: ProblemError) -> Response:
    """For what a route raised. The service's own trouble is logged."""
    if error.problem.status >= 500:
        log.warning(error.problem.detail, extra={"error": repr(error.__cause__)})
    return problem_reply(error)


def problem_reply(error: ProblemError) -> Response:
    headers = {"retry-after": str(error.retry_after)} if error.retry_after else {}
    if error.problem.status == 401:
        headers["www-authenticate"] = "Bearer"
    body = error.problem.model_dump_json(exclude_none=True)
    return Response(body, error.problem.status, headers, PROBLEM_JSON)
