"""Turns a body of frames into a call."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from ciphermill_core import frames
from ciphermill_core.errors import BadInputError
from ciphermill_core.evaluator.calls import parse_operand_id
from ciphermill_core.evaluator.operation import Reference
from ciphermill_core.evaluator.requests import JobRequest
from ciphermill_service.jobs import admission
from ciphermill_service.jobs.parsing import Submitted
from ciphermill_service.objects.intake import Declared
from ciphermill_service.problems import ProblemError
from ciphermill_service.tenants import metering

MAX_OPERANDS = 4096


@dataclass(frozen=True)
class Call:
    """`operands` lie in `framed_operands`. `names` and `declared` have an entry for each."""

    submitted: Submitted
    references: Sequence[Reference]
    framed_operands: memoryview
    operands: Sequence[memoryview]
    names: Sequence[str]
    declared: Sequence[Declared]

    @property
    def request(self) -> JobRequest:
        return self.submitted.requests[0]

    def with_stored(self, ids: Sequence[str]) -> Submitted:
        """The same job, on operands that are stored under these ids."""
        renamed = dict(zip(self.names, ids, strict=True))
        fields = {each.field.replace("[", ".").partition(".")[0] for each in self.references}
        changes = {field: _renamed(getattr(self.request, field), renamed) for field in fields}
        return Submitted([self.request.model_copy(update=changes)], self.submitted.steps)


def call_too_large(limit: int, unit: str) -> ProblemError:
    detail = f"a call is limited to {limit:,} {unit}; upload the operands, and submit a job"
    return ProblemError(413, "call-too-large", detail)


def parse_call(
    body: memoryview, budgets: Sequence[float | None], parse_job: Callable[[bytes], Submitted]
) -> Call:
    try:
        parts = list(islice(frames.split(body), MAX_OPERANDS + 2))
    except BadInputError as error:
        raise ProblemError(400, error.code, error.detail) from None
    if not parts:
        raise ProblemError(400, "length-mismatch", "the body is empty; its first frame is the job")
    job, *operands = parts
    if len(operands) > MAX_OPERANDS:
        raise call_too_large(MAX_OPERANDS, "operands")
    submitted = parse_job(bytes(job))
    references = admission.references(submitted.requests[0])
    named = dict(_operands_named(references, len(operands)))
    for index in range(len(operands)):
        if index not in named:
            raise _invalid(f"the job does not name operand {index}, as `operand_{index}` would")
    declared = [
        Declared(named[index][1], budgets[index] if index < len(budgets) else None)
        for index in range(len(operands))
    ]
    names = [named[index][0] for index in range(len(operands))]
    rest = body[frames.HEADER.size + len(job) :]
    return Call(submitted, references, rest, operands, names, declared)


def _operands_named(
    references: Sequence[Reference], count: int
) -> Iterator[tuple[int, tuple[str, str | None]]]:
    """Each operand's index, with its name and the kind that the name gives."""
    names: dict[int, str] = {}
    for field, name, *_ in metering.checkpoints(references):
        if (parsed := parse_operand_id(name)) is None:
            continue
        kind, index = parsed
        if index >= count:
            raise _invalid(f"there is no {name}: the job is followed by {count} frames", field)
        if names.setdefault(index, name) != name:
            raise _invalid(f"{name} and {names[index]} are two names for one operand", field)
        yield index, (name, kind)


def _renamed(value: Any, names: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _renamed(item, names) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_renamed(item, names) for item in value)
    return names.get(value, value)


def _invalid(detail: str, field: str | None = None) -> ProblemError:
    return ProblemError(422, "invalid-request", detail, field=field)
