"""Validates JSON with pydantic, and says what is wrong with it."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pydantic import ValidationError

from ciphermill_core.evaluator.requests import field_path
from ciphermill_service.problems import ProblemError

T = TypeVar("T")

_MOST_ERRORS = 1000
_MOST_DETAIL = 400


def validated(validate: Callable[..., T], text: bytes, tags: Sequence[str] = ()) -> T:
    """Apply a `validate_json`. `tags` are steps in an error's path that name no field."""
    try:
        return validate(text, strict=True)
    except ValidationError as error:
        if error.error_count() > _MOST_ERRORS:
            detail = f"the request has {error.error_count():,} unknown or invalid fields"
            raise ProblemError(422, "invalid-request", detail) from None
        first = error.errors(include_input=False, include_url=False)[0]
        raise invalid(first, tags) from None


def invalid(error: Any, tags: Sequence[str] = ()) -> ProblemError:
    """The problem for one of pydantic's errors. It never repeats a value, which may be secret."""
    if error["type"] == "json_invalid":
        detail = f"the body is not JSON in UTF-8: {error['ctx']['error']}"
        return ProblemError(400, "invalid-json", detail)
    field = field_path([step for step in error["loc"] if step not in tags])
    return ProblemError(422, "invalid-request", error["msg"][:_MOST_DETAIL], field=field or None)
