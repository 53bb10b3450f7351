"""Replies, serialised once by pydantic."""

from fastapi import Response
from pydantic import BaseModel

from ciphermill_service.problems import ProblemError

PROBLEM_JSON = "application/problem+json"


def reply(model: BaseModel, status: int = 200, **headers: str) -> Response:
    return Response(model.model_dump_json(), status, headers, "application/json")


def problem_reply(error: ProblemError) -> Response:
    headers = {"retry-after": str(error.retry_after)} if error.retry_after else {}
    if error.problem.status == 401:
        headers["www-authenticate"] = "Bearer"
    body = error.problem.model_dump_json(exclude_none=True)
    return Response(body, error.problem.status, headers, PROBLEM_JSON)
