"""Turns bodies into job requests."""

from io import BytesIO

from ciphermill_core.evaluator.operations import OPERATIONS
from ciphermill_core.evaluator.requests import JobRequest
from ciphermill_service.jobs.schemas import AnyJobRequest, BatchRequest
from ciphermill_service.problems import ProblemError, too_large
from ciphermill_service.validation import validated

_TAGS = tuple(OPERATIONS)


def parse_job(text: bytes) -> JobRequest:
    return validated(AnyJobRequest.model_validate_json, text, _TAGS).root


def parse_batch(text: bytes, limit: int) -> list[JobRequest]:
    batch = validated(BatchRequest.model_validate_json, text, _TAGS)
    _check_count(len(batch.jobs), limit)
    return [job.root for job in batch.jobs]


def parse_lines(text: bytes, limit: int) -> list[JobRequest]:
    """JSON Lines: a job on each line that is not blank."""
    requests: list[JobRequest] = []
    for number, line in enumerate(BytesIO(text), 1):
        if line.isspace():
            continue
        _check_count(len(requests) + 1, limit)
        try:
            requests.append(parse_job(line.rstrip()))
        except ProblemError as error:
            error.problem.index = len(requests)
            error.problem.detail = f"line {number}: {error.problem.detail}"
            raise
    if not requests:
        raise ProblemError(422, "invalid-request", "the batch has no jobs")
    return requests


def _check_count(count: int, limit: int) -> None:
    if count > limit:
        raise too_large("the batch", limit, "jobs")
