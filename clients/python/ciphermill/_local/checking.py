"""Parses and checks `Local`'s requests, as a service's API does."""

import threading
from collections.abc import Hashable
from typing import NamedTuple

from cachetools import LRUCache
from pydantic import ValidationError

from ciphermill._errors import InvalidInputError
from ciphermill._executor import Request
from ciphermill._local.objects import Objects
from ciphermill_core.errors import BadInputError
from ciphermill_core.evaluator.cache import Cache
from ciphermill_core.evaluator.inputs import InMemory, Inputs
from ciphermill_core.evaluator.operation import Estimate
from ciphermill_core.evaluator.operations import OPERATIONS
from ciphermill_core.evaluator.requests import JobRequest, field_path

_REMEMBERED_REQUESTS = 32
_REMEMBERED_CHARACTERS = 1 << 18
# Checking reads only the summaries of such operands, and never their contents.
_CHECKED_BY_SUMMARY = ("ciphertext", "plaintext", "array")


class Checked(NamedTuple):
    """`stored` are the ids that it names beyond the call's own operands."""

    request: JobRequest
    estimate: Estimate
    plan: object
    stored: list[str]


class Checker:
    """A program mostly repeats one call on new ciphertexts, and that is checked only once."""

    def __init__(self, objects: Objects, cache: Cache) -> None:
        self._objects, self._cache = objects, cache
        self._known = LRUCache[Hashable, Checked](_REMEMBERED_REQUESTS)
        self._lock = threading.Lock()

    def check(self, fields: Request, operands: dict[str, InMemory]) -> tuple[Checked, Inputs]:
        key = _key(fields, operands)
        with self._lock:
            known = self._known.get(key)
        if known and len(stored := self._objects.find(known.stored)) == len(known.stored):
            inputs = Inputs(stored | operands, self._cache)
            inputs.latest_plan = known.request, known.plan
            return known, inputs

        request = _parse(fields)
        operation = OPERATIONS[request.op]
        named = {str(each.object_id) for each in operation.references(request)}
        stored = self._objects.find(named.difference(operands))
        inputs = Inputs(stored | operands, self._cache)
        estimate = operation.check(request, inputs)
        checked = Checked(request, estimate, inputs.latest_plan[1], list(stored))
        if key is not None and inputs.latest_plan[0] is request:
            with self._lock:
                self._known[key] = checked
        return checked, inputs


def _key(fields: Request, operands: dict[str, InMemory]) -> Hashable | None:
    summaries = tuple([operand.summary for operand in operands.values()])
    for summary in summaries:
        if summary.kind not in _CHECKED_BY_SUMMARY:
            return None
    text = repr(fields)
    return (text, summaries) if len(text) <= _REMEMBERED_CHARACTERS else None


def _parse(fields: Request) -> JobRequest:
    if (operation := OPERATIONS.get(str(fields["op"]))) is None:
        raise InvalidInputError("invalid-request", f"op is none of {', '.join(OPERATIONS)}")
    try:
        request: JobRequest = operation.request_type.model_validate(fields)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        refusal = BadInputError("invalid-request", first["msg"])
        refusal.field = field_path(first["loc"])
        raise refusal from None
    return request
