"""RFC 9457 problem documents, and the exception that carries one."""

from typing import Any

from pydantic import BaseModel, Field

from ciphermill_core.errors import BadInputError, TooLargeError


class Problem(BaseModel):
    """Why a request was refused or a job failed."""

    type: str
    code: str = Field(description="A stable name for the cause: the last part of `type`.")
    title: str
    status: int
    detail: str
    field: str | None = Field(None, description="The part of the request that is at fault.")
    object: str | None = Field(None, description="The object that is at fault.")
    index: int | None = Field(None, description="Which job or object of several, from 0.")


class ProblemError(Exception):
    """Ends a request or a job. `retry_after` is set where waiting helps."""

    def __init__(
        self, status: int, code: str, detail: str, *, retry_after: int | None = None, **where: Any
    ) -> None:
        super().__init__(detail)
        self.retry_after = retry_after
        self.problem = Problem(
            type=f"urn:ciphermill:problem:{code}",
            code=code,
            title=code.replace("-", " ").capitalize(),
            status=status,
            detail=detail,
            **where,
        )


def refusal(error: BadInputError, **where: Any) -> ProblemError:
    status = 413 if isinstance(error, TooLargeError) else 422
    blamed: dict[str, Any] = {"field": error.field, "object": error.object_id}
    return ProblemError(status, error.code, error.detail, **blamed | where)


def not_found(what: str, identifier: str) -> ProblemError:
    """The same answer whether the thing does not exist or is another tenant's."""
    return ProblemError(404, "not-found", f"there is no {what} with the id {identifier[:64]!r}")


def too_large(what: str, limit: int, unit: str) -> ProblemError:
    return ProblemError(413, "too-large", f"{what} is past the limit of {limit:,} {unit}")
