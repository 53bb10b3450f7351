"""Turns bodies into job requests.

A parsed step takes a hundred times the memory of its text. So a long list of steps is cut out of
the body as it stands, for a worker to parse, and a name for it is left in its place. So is a list
with more than a few linear maps, each of which may take as long to plan as hundreds of steps.
"""

import hashlib
import json
import re
from collections.abc import Callable
from io import BytesIO
from typing import NamedTuple, TypeVar

from ciphermill_core.evaluator.operations import OPERATIONS
from ciphermill_core.evaluator.requests import JobRequest
from ciphermill_core.rlwe.linear.steps import MAPS
from ciphermill_service.jobs.schemas import MAX_API_CIRCUIT_BYTES, AnyJobRequest, BatchRequest
from ciphermill_service.problems import ProblemError, too_large
from ciphermill_service.tenants import metering
from ciphermill_service.validation import validated

T = TypeVar("T")

_TAGS = tuple(OPERATIONS)
# The key "circuit", however it is escaped, before a list. No string in valid JSON can hold this.
_CIRCUIT = "".join(f"(?:{letter}|\\\\u00{ord(letter):x})" for letter in "circuit")
_BEFORE_STEPS = re.compile(rf'"(?<!\\"){_CIRCUIT}"\s*:\s*(?=\[)'.encode())
_MOST_API_MAPS = 4
# A map's name stands in the text as it is, or has an escape in it.
_MAY_BE_A_MAP = re.compile("|".join([*MAPS, r"\\u"]).encode())


def _is_map(fields: list[tuple[str, object]]) -> bool:
    metering.checkpoint()
    return any(name == "op" and value in MAPS for name, value in fields)


# Finds where a list ends, and keeps of each step only whether it is a map.
_SKIMMER = json.JSONDecoder(object_pairs_hook=_is_map)


class Submitted(NamedTuple):
    """A request's `circuit` may name one of the `steps`, each of which is a list in JSON."""

    requests: list[JobRequest]
    steps: dict[str, memoryview]


def parse_job(text: bytes) -> JobRequest:
    """The whole request, however long."""
    return validated(AnyJobRequest.model_validate_json, text, _TAGS).root


def parse_single(text: bytes) -> Submitted:
    request, steps = _without_steps(parse_job, text)
    return Submitted([request], steps)


def parse_batch(text: bytes, limit: int) -> Submitted:
    batch, steps = _without_steps(
        lambda rest: validated(BatchRequest.model_validate_json, rest, _TAGS), text
    )
    _check_count(len(batch.jobs), limit)
    return Submitted([job.root for job in batch.jobs], steps)


def parse_lines(text: bytes, limit: int) -> Submitted:
    """JSON Lines: a job on each line that is not blank."""
    requests, steps = submitted = Submitted([], {})
    for number, line in enumerate(metering.checkpoints(BytesIO(text)), 1):
        if line.isspace():
            continue
        _check_count(len(requests) + 1, limit)
        try:
            request, its_steps = _without_steps(parse_job, line.rstrip())
        except ProblemError as error:
            error.problem.index = len(requests)
            error.problem.detail = f"line {number}: {error.problem.detail}"
            raise
        requests.append(request)
        steps.update(its_steps)
    if not requests:
        raise ProblemError(422, "invalid-request", "the batch has no jobs")
    return submitted


def _without_steps(parse: Callable[[bytes], T], text: bytes) -> tuple[T, dict[str, memoryview]]:
    view, kept, steps, done = memoryview(text), list[bytes | memoryview](), {}, 0
    is_short = len(text) <= MAX_API_CIRCUIT_BYTES
    is_simple = is_short and len(_MAY_BE_A_MAP.findall(text)) <= _MOST_API_MAPS
    for start, end in () if is_simple else _long_lists(text):
        name = f"steps_{hashlib.sha256(view[start:end]).hexdigest()[:48]}"
        steps[name] = view[start:end]
        kept += view[done:start], f'"{name}"'.encode()
        done = end
    if steps:
        try:
            return parse(b"".join([*kept, view[done:]])), steps
        except ProblemError as error:
            if error.problem.code != "invalid-json":  # which names a place in the whole text
                raise
    return parse(text), {}


def _long_lists(text: bytes) -> list[tuple[int, int]]:
    """The start and end of each long list of steps, up to where the text stops being JSON."""
    spans, characters, end = [], "", 0
    while found := _BEFORE_STEPS.search(text, end):
        characters = characters or text.decode("latin-1")  # so that offsets are those of bytes
        try:
            maps, end = _SKIMMER.raw_decode(characters, found.end())
        except (ValueError, RecursionError):
            break
        if end - found.end() > MAX_API_CIRCUIT_BYTES or maps.count(True) > _MOST_API_MAPS:
            spans.append((found.end(), end))
    return spans


def _check_count(count: int, limit: int) -> None:
    if count > limit:
        raise too_large("the batch", limit, "jobs")
