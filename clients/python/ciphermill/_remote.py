"""Computes on a service: in one request where it can, or else through stored objects."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel

from ciphermill import _jobs, _objects, _sources
from ciphermill._errors import CiphermillError
from ciphermill._executor import Executor, Given, Key, OperandId, Operands, Request, Results
from ciphermill._flows import Call, Flow, Sink, T
from ciphermill._models import Job, StoredObject
from ciphermill._transport import Link
from ciphermill_core import frames
from ciphermill_core.secrecy import refuse_secrets

ModelT = TypeVar("ModelT", bound=BaseModel)

# Past these, operands are uploaded first. A service's own limits may be lower, and it says so.
_CALL_BYTES = 60 << 20
_CALL_OPERANDS = _objects.MOST_BUDGETS
# If the caller dies before it can clean up, its uploaded operands expire by themselves.
_EXPIRES_IN_S = 24 * 3600
_NO_SUCH_ROUTE = (404, 405)


class _EndedCall(BaseModel):
    """What the reply to a call has beyond its job."""

    output_noise_budget_bits: list[float] | None = None


class _AcceptedCall(BaseModel):
    """A call that goes on as an ordinary job has its operands stored under these ids."""

    operands: list[str]


class Remote(Link, Executor):
    _takes_calls = True  # until the service proves to be older than POST /v1/compute

    def _compute(self, request: Request, operands: Operands) -> Flow[Results]:
        received = frames.Collector()
        reply = yield from self._call(request, operands, received)
        if reply is not None and reply.status_code == httpx.codes.OK:
            ended, *outputs = _objects.frames_of(received, 1)
            job, call = _job_and(_EndedCall, ended)
            _objects.frames_of(received, 1 + len(_jobs.conclude(self, job).outputs))
            return Results(outputs, call.output_noise_budget_bits)
        temporary: list[str] = []
        return (
            yield from self._tidily(self._collect(request, operands, reply, temporary), temporary)
        )

    def _compute_stored(self, request: Request, operands: Operands) -> Flow[tuple[Job, list[str]]]:
        temporary: list[str] = []
        job = yield from self._tidily(self._run_uploaded(request, operands, temporary), temporary)
        return job, job.outputs

    def _store(self, operands: Operands) -> Flow[dict[str, str]]:
        return self._upload(operands, [], expires_in=None)

    def _store_key(self, key: Given, kind: str) -> Flow[Key]:
        if not isinstance(key, StoredObject):
            if object_id := _sources.stored_id(key):
                return Key(object_id, None)
            key = yield from _objects.upload_once(self, key, kind=kind)
        return Key(key.id, key.scheme)

    def _fetch(self, ids: Sequence[str]) -> Flow[list[bytes]]:
        return _objects.download_many(self, ids)

    def _scheme_of(self, object_id: str) -> Flow[str | None]:
        return (yield from _objects.info(self, object_id)).scheme

    def _find(self, object_id: str) -> Flow[tuple[str, str | None]]:
        return object_id, (yield from _objects.info(self, object_id)).kind

    def _delete(self, ids: Sequence[str]) -> Flow[None]:
        return _objects.delete(self, *ids)

    def _call(
        self, request: Request, operands: Operands, sink: Sink
    ) -> Flow[httpx.Response | None]:
        """The reply of POST /v1/compute, or None if the call cannot go that way."""
        contents = [operand.data for operand in operands.items.values()]
        fits = len(contents) <= _CALL_OPERANDS and sum(map(len, contents)) <= _CALL_BYTES
        if not (self._takes_calls and fits):
            return None
        for data, kind, _ in operands.items.values():
            refuse_secrets(data, plaintext=kind == "plaintext")
        body = frames.join([_jobs.as_json(request), *contents])
        options = _objects.budget_option(operands.items.values())
        try:
            return (
                yield Call(
                    "POST",
                    "/v1/compute",
                    options,
                    _objects.FRAMES,
                    body=body,
                    sink=sink,
                    wait=_jobs.POLL_S,
                )
            )
        except CiphermillError as error:
            if error.problem and error.problem.status in _NO_SUCH_ROUTE:
                self._takes_calls = False
            elif error.code != "call-too-large":
                raise
        return None

    def _collect(
        self,
        request: Request,
        operands: Operands,
        accepted: httpx.Response | None,
        temporary: list[str],
    ) -> Flow[Results]:
        """The outputs of an ordinary job. If their download fails, they stay on the service."""
        if accepted is None:
            job = yield from self._run_uploaded(request, operands, temporary)
        else:
            job, call = _job_and(_AcceptedCall, accepted.content)
            temporary += call.operands
            job = yield from _jobs.follow(self, job)
        outputs = yield from self._fetch(job.outputs)
        temporary += job.outputs
        # A job gives only the least of its outputs' budgets, which is safe for each.
        found = (job.metrics.noise_budget_bits, job.metrics.precision_bits) if job.metrics else ()
        least = next((bits for bits in found if bits is not None), None)
        return Results(outputs, None if least is None else [least] * len(outputs))

    def _run_uploaded(
        self, request: Request, operands: Operands, temporary: list[str]
    ) -> Flow[Job]:
        ids = yield from self._upload(operands, temporary, _EXPIRES_IN_S)
        return (yield from _jobs.run(self, _with_ids(request, ids)))

    def _upload(
        self, operands: Operands, temporary: list[str], expires_in: float | None
    ) -> Flow[dict[str, str]]:
        """Each operand's id on the service, from one request for each kind."""
        ids: dict[str, str] = {}
        for kind in dict.fromkeys(operand.kind for operand in operands.items.values()):
            alike = {name: each for name, each in operands.items.items() if each.kind == kind}
            stored = yield from _objects.upload_operands(list(alike.values()), kind, expires_in)
            temporary += [each.id for each in stored]
            ids.update(zip(alike, (each.id for each in stored), strict=True))
        return ids

    def _tidily(self, flow: Flow[T], temporary: list[str]) -> Flow[T]:
        """Run a flow, then delete the objects that it has put in `temporary`."""
        try:
            result = yield from flow
        except CiphermillError:
            yield from delete_quietly(self, temporary)
            raise
        yield from delete_quietly(self, temporary)
        return result


def delete_quietly(where: Executor, ids: Sequence[str]) -> Flow[None]:
    """Failing to tidy up must not cost the caller a result, or hide the error that came first."""
    with suppress(CiphermillError):
        yield from where._delete(ids)


def _job_and(model: type[ModelT], text: bytes) -> tuple[Job, ModelT]:
    """A job as `Client.job` would give it, and the fields that came with it."""
    job, rest = Job.model_validate_json(text), model.model_validate_json(text)
    for name in model.model_fields:
        (job.model_extra or {}).pop(name, None)
        job.model_fields_set.discard(name)
    return job, rest


def _with_ids(value: Any, ids: Mapping[str, str]) -> Any:
    if isinstance(value, OperandId):
        return ids[value]
    if isinstance(value, Mapping):
        return {name: _with_ids(item, ids) for name, item in value.items()}
    return [_with_ids(item, ids) for item in value] if isinstance(value, list | tuple) else value
