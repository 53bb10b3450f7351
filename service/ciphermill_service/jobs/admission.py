"""Judges requests before they are accepted, and works out where each should wait."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from ciphermill_core.backends.names import AUTO_ORDER, profile_not_offered
from ciphermill_core.control import Control
from ciphermill_core.errors import BadInputError
from ciphermill_core.evaluator.cache import Cache
from ciphermill_core.evaluator.inputs import Inputs
from ciphermill_core.evaluator.operation import Estimate, Reference, Unit
from ciphermill_core.evaluator.operations import OPERATIONS
from ciphermill_core.evaluator.requests import JobRequest
from ciphermill_core.limits import MIB
from ciphermill_service.fleet.repository import WorkerInfo
from ciphermill_service.fleet.service import describe, offering
from ciphermill_service.jobs.schemas import MAX_API_CIRCUIT_BYTES
from ciphermill_service.jobs.work import Placement, Terms, Work
from ciphermill_service.problems import ProblemError, refusal
from ciphermill_service.settings import Settings
from ciphermill_service.tenants import metering

# A circuit of more than this waits for its planning in a long lane.
_SHORT_PLANNING_BYTES = MIB
# Stands for the estimate until then. Its time lets a worker claim a few such jobs at once.
_NO_ESTIMATE = Estimate(outputs=0, output_bytes=0, memory_bytes=0, own_s=0.012, units=())
# About how many times longer than `native` the simulated overlay takes.
_SIMULATION_SLOWDOWN = 2000


class _Metered(Control):
    """Lets the planning of a circuit give way to other tenants, and stop if its caller has gone."""

    def check(self) -> None:
        metering.checkpoint()


METERED = _Metered()


@dataclass
class Admitted:
    """A job that is fit to be recorded. Jobs with one `batch_key` can be claimed together."""

    request: JobRequest
    estimate: Estimate
    placement: Placement
    work: Work
    inputs: list[str]
    batch_key: str | None
    expires_in: float | None
    secret_blob: str | None = None


def references(request: JobRequest) -> list[Reference]:
    return list(OPERATIONS[request.op].references(request))


def secret_of(request: JobRequest) -> str | None:
    field = OPERATIONS[request.op].secret_field
    return getattr(request, field) if field else None


def fingerprint(requests: Sequence[JobRequest], *, batch: bool) -> str:
    """A hash of requests. Of plain bits it covers only the number, which the outputs show too."""
    each_one = metering.checkpoints(requests)
    return _digest([batch, [(_public(each), len(secret_of(each) or "")) for each in each_one]])


def unit_key(op: str, unit: Unit) -> str:
    """The name under which a unit's times are kept."""
    return _digest([op, unit.args])


def circuit_id(request: JobRequest) -> str | None:
    circuit = getattr(request, "circuit", None)
    return circuit if isinstance(circuit, str) else None


class Admission:
    """Judges a tenant's requests against those of its objects that they name. It blocks.

    `steps` gives the hash of each of those objects that is a list of steps cut from a request.
    """

    def __init__(
        self,
        settings: Settings,
        workers: Sequence[WorkerInfo],
        inputs: Inputs,
        cache: Cache,
        steps: Mapping[str, str] | None = None,
    ) -> None:
        self._settings = settings
        self._workers = workers
        self._inputs = inputs
        self._cache = cache
        self._steps = steps or {}

    def admit(self, request: JobRequest, named: Sequence[Reference]) -> Admitted:
        public, circuit = _public(request), circuit_id(request)
        key, size = None, 0
        check = partial(OPERATIONS[request.op].check, request, self._inputs)
        try:
            if circuit is None:
                estimate = check()
            else:
                for reference in named:
                    reference.check(self._inputs)
                key, size = self._circuit_key(public), self._inputs.size(circuit)
                large = size > MAX_API_CIRCUIT_BYTES or circuit in self._steps
                estimate = _NO_ESTIMATE if large else self._cache.get(key, check)
        except BadInputError as error:
            raise refusal(error) from error
        terms = self._terms(request)
        work = Work(
            request=public,
            outputs=estimate.outputs,
            output_bytes=estimate.output_bytes,
            units=list(estimate.units),
            outputs_expire_in=request.expires_in or self._settings.object_expiry_s,
            steps_stored=circuit in self._steps,
            plan_key=key,
        )
        if estimate is _NO_ESTIMATE:
            work.unplanned = terms
            placement = Placement(terms.lane(long=size > _SHORT_PLANNING_BYTES), estimate.own_s, 0)
            batch_key: str | None = _digest([key, terms.model_dump()])
        else:
            placement = terms.place(estimate)
            alike = [request.op, estimate.batch_key, *filter(None, [request.profile])]
            batch_key = estimate.batch_key and _digest(alike)
        inputs = list(dict.fromkeys(each.object_id for each in named))
        expires_in = request.expires_in or self._settings.job_expiry_s
        return Admitted(request, estimate, placement, work, inputs, batch_key, expires_in)

    def _circuit_key(self, public: Mapping[str, Any]) -> str:
        """A hash of all that a circuit's plan depends on. Of its inputs, that is their kind."""
        given, circuit = public["inputs"], public["circuit"]
        ids = list(given.values()) if isinstance(given, dict) else given
        kinds = {object_id: repr(self._inputs.summary(object_id)) for object_id in set(ids)}
        shape = {
            "circuit": self._steps.get(circuit, circuit),
            "inputs": [list(given) if isinstance(given, dict) else None, [kinds[x] for x in ids]],
            "backend": None,
            "expires_in": None,
        }
        return _digest({**public, **shape})

    def _terms(self, request: JobRequest) -> Terms:
        limits, able = self._settings, self._able_workers(request)
        memory = max((worker.memory_bytes for worker in able), default=limits.max_job_memory_bytes)
        return Terms(
            backend=request.backend,
            slowdown=self._slowdown(request, able),
            max_outputs=limits.max_job_outputs,
            max_memory_bytes=min(memory, limits.max_job_memory_bytes),
            max_seconds=limits.max_job_seconds,
        )

    def _able_workers(self, request: JobRequest) -> list[WorkerInfo]:
        """With no worker alive at all a job is accepted, and waits for one."""
        names = AUTO_ORDER if request.backend == "auto" else (request.backend,)
        able = [worker for name in names for worker in offering(self._workers, name)]
        if self._workers and not able:
            detail = f"{names[-1]} is not available: {describe(self._workers, names[-1]).reason}"
            raise ProblemError(422, "backend-unavailable", detail, field="backend")
        if able and (profile := request.profile):
            offered = [worker.backends["fpga-sim"].profiles for worker in able]
            able = [each for each, its in zip(able, offered, strict=True) if profile in its]
            if not able:
                detail = profile_not_offered(profile, offered[0])
                raise ProblemError(422, "backend-unavailable", detail, field="profile")
        return able

    def _slowdown(self, request: JobRequest, able: Sequence[WorkerInfo]) -> float:
        only_gmpy2 = able and not (offering(able, "native") or offering(able, "fpga"))
        if request.backend == "fpga-sim":
            return _SIMULATION_SLOWDOWN
        if request.backend == "gmpy2" or only_gmpy2:
            return OPERATIONS[request.op].gmpy2_slowdown
        return 1


def unknown_object(object_id: str, field: str | None = None) -> ProblemError:
    detail = f"there is no object with the id {object_id!r}"
    return ProblemError(422, "unknown-object", detail, field=field, object=object_id)


def _public(request: JobRequest) -> dict[str, Any]:
    """A null `profile` is left out too, since workers of the first release refuse the field."""
    left_out = {OPERATIONS[request.op].secret_field or "", "" if request.profile else "profile"}
    return request.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=left_out)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
