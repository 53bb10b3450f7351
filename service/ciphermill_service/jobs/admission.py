"""Judges requests before they are accepted, and works out where each should wait."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from ciphermill_core.backends.names import AUTO_ORDER
from ciphermill_core.errors import BadInputError
from ciphermill_core.evaluator.inputs import Inputs
from ciphermill_core.evaluator.operation import Estimate, Reference, Unit
from ciphermill_core.evaluator.operations import OPERATIONS
from ciphermill_core.evaluator.requests import JobRequest
from ciphermill_service.fleet.repository import WorkerInfo
from ciphermill_service.fleet.service import describe, offering
from ciphermill_service.problems import ProblemError, refusal
from ciphermill_service.queue.interface import lane_name
from ciphermill_service.settings import Settings

# A job that is estimated to take longer than this waits in a long lane.
SHORT_S = 0.25
# About how many times longer than `native` the simulated overlay takes.
_SIMULATION_SLOWDOWN = 2000


class Work(BaseModel):
    """What a worker needs of an open job. The request lacks its secret field."""

    request: dict[str, Any]
    outputs: int
    units: list[Unit]
    outputs_expire_in: float | None
    secret_bytes: int = 0


@dataclass
class Admitted:
    """A job that is fit to be recorded. Times are estimates for the backend that will run it."""

    request: JobRequest
    plan: Estimate
    work: Work
    inputs: list[str]
    lane: str
    own_s: float
    shared_s: float
    expires_in: float | None
    secret_blob: str | None = None

    @property
    def batch_key(self) -> str | None:
        key = self.plan.batch_key
        return key and _digest([self.request.op, key])


def references(request: JobRequest) -> list[Reference]:
    return list(OPERATIONS[request.op].references(request))


def secret_of(request: JobRequest) -> str | None:
    field = OPERATIONS[request.op].secret_field
    return getattr(request, field) if field else None


def fingerprint(requests: Sequence[JobRequest], *, batch: bool) -> str:
    """A hash of requests. Of plain bits it covers only the number, which the outputs show too."""
    return _digest([batch, [(_public(each), len(secret_of(each) or "")) for each in requests]])


def unit_key(op: str, unit: Unit) -> str:
    """The name under which a unit's times are kept."""
    return _digest([op, unit.args])


class Admission:
    """Judges a tenant's requests against those of its objects that they name. It blocks."""

    def __init__(
        self,
        settings: Settings,
        workers: Sequence[WorkerInfo],
        inputs: Inputs,
    ) -> None:
        self._settings = settings
        self._workers = workers
        self._inputs = inputs

    def admit(self, request: JobRequest, named: Sequence[Reference]) -> Admitted:
        try:
            plan = OPERATIONS[request.op].check(request, self._inputs)
        except BadInputError as error:
            raise refusal(error) from error
        able = self._able_workers(request)
        slowdown = self._slowdown(request, able)
        own_s, shared_s = plan.own_s * slowdown, plan.shared_s * slowdown
        self._check_limits(plan, own_s + shared_s, able)
        long = own_s + shared_s > SHORT_S or request.backend == "fpga-sim"
        if slowdown > 1:  # only the fast backends gain by running jobs together
            own_s, shared_s = own_s + shared_s, 0
        return Admitted(
            request=request,
            plan=plan,
            work=Work(
                request=_public(request),
                outputs=plan.outputs,
                units=list(plan.units),
                outputs_expire_in=request.expires_in or self._settings.object_expiry_s,
            ),
            inputs=list(dict.fromkeys(each.object_id for each in named)),
            lane=lane_name(request.backend, "long" if long else "short"),
            own_s=own_s,
            shared_s=shared_s,
            expires_in=request.expires_in or self._settings.job_expiry_s,
        )

    def _able_workers(self, request: JobRequest) -> list[WorkerInfo]:
        """With no worker alive at all a job is accepted, and waits for one."""
        names = AUTO_ORDER if request.backend == "auto" else (request.backend,)
        able = [worker for name in names for worker in offering(self._workers, name)]
        if self._workers and not able:
            detail = f"{names[-1]} is not available: {describe(self._workers, names[-1]).reason}"
            raise ProblemError(422, "backend-unavailable", detail, field="backend")
        return able

    def _slowdown(self, request: JobRequest, able: Sequence[WorkerInfo]) -> float:
        only_gmpy2 = able and not (offering(able, "native") or offering(able, "fpga"))
        if request.backend == "fpga-sim":
            return _SIMULATION_SLOWDOWN
        if request.backend == "gmpy2" or only_gmpy2:
            return OPERATIONS[request.op].gmpy2_slowdown
        return 1

    def _check_limits(self, plan: Estimate, seconds: float, able: Sequence[WorkerInfo]) -> None:
        limits = self._settings
        memory = limits.max_job_memory_bytes
        memory = min(memory, max((worker.memory_bytes for worker in able), default=memory))
        for code, amount, limit, unit in (
            ("too-many-outputs", plan.outputs, limits.max_job_outputs, "outputs"),
            ("needs-too-much-memory", plan.memory_bytes, memory, "bytes of memory"),
            ("takes-too-long", seconds, limits.max_job_seconds, "seconds"),
        ):
            if amount > limit:
                detail = f"the job would come to {amount:,.0f} {unit}; the limit is {limit:,.0f}"
                raise ProblemError(422, code, detail)


def unknown_object(object_id: str, field: str | None = None) -> ProblemError:
    detail = f"there is no object with the id {object_id!r}"
    return ProblemError(422, "unknown-object", detail, field=field, object=object_id)


def _public(request: JobRequest) -> dict[str, Any]:
    secret = {OPERATIONS[request.op].secret_field or ""}
    return request.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=secret)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
