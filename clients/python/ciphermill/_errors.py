"""The one family of exceptions that the SDK raises."""

import sys
from contextlib import ContextDecorator
from types import FrameType
from warnings import warn

from ciphermill._models import Job, Problem
from ciphermill_core import errors as core


class CiphermillError(Exception):
    """`code` is a stable name for the cause. `problem` is its problem document, if any."""

    def __init__(self, code: str, detail: str, problem: Problem | None = None) -> None:
        super().__init__(f"{problem.field}: {detail}" if problem and problem.field else detail)
        self.code = code
        self.problem = problem


class InvalidInputError(CiphermillError, ValueError):
    """The SDK or the service refused what it was given."""


class TooLargeError(InvalidInputError):
    """The input is past one of the service's limits."""


class InvalidTypeError(InvalidInputError, TypeError):
    """Also a `TypeError`, which Python and NumPy expect of a wrong type or a missing operation."""


class NotFoundError(CiphermillError):
    """No object or job of yours has that id."""


class AuthenticationError(CiphermillError):
    """The API key is missing, wrong or revoked."""


class BusyError(CiphermillError):
    """The service asked for a later try, and the retries ran out."""


class ServiceError(CiphermillError):
    """The service failed, or did not answer as Ciphermill does."""


class UnreachableError(CiphermillError, ConnectionError):
    """The connection failed or timed out, and the retries ran out."""


class JobError(CiphermillError):
    """A job failed or was cancelled."""

    def __init__(self, job: Job) -> None:
        cause = f": {job.error.detail}" if job.error else ""
        code = job.error.code if job.error else job.status
        super().__init__(code, f"{job.id} {job.status}{cause}")
        self.problem = job.error
        self.job = job


class _RefusedJobError(JobError, InvalidInputError):
    """A worker found the input wrong, as it may where the service has too much to check at once."""


class _TooLargeJobError(_RefusedJobError, TooLargeError):
    pass


class WaitTimeoutError(CiphermillError, TimeoutError):
    """A job had not ended in the time allowed. It goes on, and can be waited for again."""

    def __init__(self, job: Job) -> None:
        super().__init__("wait-timeout", f"{job.id} is still {job.status}")
        self.job = job


class CiphermillWarning(UserWarning):
    """Parameters are weak, or a result is unlikely to decrypt."""


_PASSED_OVER = ("ciphermill", "contextlib", "numpy")
_BY_STATUS: dict[int, type[CiphermillError]] = {
    401: AuthenticationError,
    403: AuthenticationError,
    404: NotFoundError,
    413: TooLargeError,
    429: BusyError,
    503: BusyError,
    507: BusyError,
}


def from_problem(problem: Problem) -> CiphermillError:
    default = InvalidInputError if problem.status < 500 else ServiceError
    return _BY_STATUS.get(problem.status, default)(problem.code, problem.detail, problem)


def from_job(job: Job) -> JobError:
    """The error for a job that has ended badly. It is a refusal too, if the input was at fault."""
    by_status = {400: _RefusedJobError, 413: _TooLargeJobError, 422: _RefusedJobError}
    return by_status.get(job.error.status if job.error else 0, JobError)(job)


def problem_of(error: core.BadInputError) -> Problem:
    """The document with which a service would report one of the core's refusals."""
    status = 413 if isinstance(error, core.TooLargeError) else 422
    return Problem(code=error.code, status=status, detail=error.detail, field=error.field)


class translated(ContextDecorator):
    """Raises the core's refusals as the SDK's own."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, core.BadInputError):
            raise from_problem(problem_of(error)) from error


def warn_caller(message: str) -> None:
    """Warn at the caller's own line, since Python shows a warning once for each line."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _PASSED_OVER:
        frame, level = frame.f_back, level + 1
    warn(message, CiphermillWarning, stacklevel=level)
