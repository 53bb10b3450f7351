"""Runs a request on the first of some backends that works."""

import logging
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, JsonValue

from ciphermill_core.backends.interface import DeviceUsage
from ciphermill_core.backends.names import BackendName, Fallback
from ciphermill_core.control import Control
from ciphermill_core.errors import (
    BackendFaultError,
    BadInputError,
    CancelledError,
    StorageError,
    UnavailableError,
    UnsupportedError,
)
from ciphermill_core.evaluator.backends import Backends
from ciphermill_core.evaluator.cache import Cache
from ciphermill_core.evaluator.inputs import Inputs
from ciphermill_core.evaluator.operation import Prepared, Unit
from ciphermill_core.evaluator.operations import OPERATIONS
from ciphermill_core.evaluator.outputs import InMemoryOutputs, Outputs
from ciphermill_core.evaluator.requests import JobRequest
from ciphermill_core.evaluator.run import JobWarning, Run

T = TypeVar("T")

log = logging.getLogger(__name__)

_NOT_THE_BACKENDS_FAULT = (BadInputError, CancelledError, StorageError, KeyboardInterrupt)


class NotComputedError(Exception):
    """A backend did not do the work, though another may. `status` is that of its problem."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(detail)
        self.status, self.code, self.detail = status, code, detail


class Outcome(BaseModel):
    """What ran a request, and what that took. `units` are those that only running could tell."""

    backend: BackendName
    fallbacks: list[Fallback]
    threads: int
    load_s: float
    compute_s: float
    store_s: float
    usage: DeviceUsage | None
    profile: str | None = None
    host_s: float = 0.0
    metrics: dict[str, JsonValue]
    warnings: list[JobWarning]
    units: list[Unit]

    def job_metrics(self, share: float = 1) -> dict[str, Any]:
        """The metrics of a job that was this share of the work, but for its time in a queue."""
        metrics: dict[str, Any] = {
            **self.metrics,
            "backend": self.backend,
            "fallbacks": [fallback.model_dump() for fallback in self.fallbacks],
            "threads": self.threads,
            "load_s": self.load_s * share,
            "compute_s": self.compute_s * share,
            "store_s": self.store_s * share,
        }
        if usage := self.usage:
            metrics["cycles"] = round(usage.cycles * share)
            metrics["memory_wait_cycles"] = round(usage.memory_wait_cycles * share)
            metrics["clock_mhz"] = usage.clock_mhz
            metrics["profile"] = self.profile
            metrics["host_s"] = self.host_s * share
            if usage.simulated:
                metrics["projected_s"] = metrics["cycles"] / (usage.clock_mhz * 1e6)
        return metrics


class Evaluator:
    """One thread uses it at a time. Any other may cancel or watch the work through `control`."""

    def __init__(self, backends: Backends, cache: Cache, control: Control) -> None:
        self.backends, self.cache, self.control = backends, cache, control

    def evaluate(
        self, request: JobRequest, inputs: Inputs, outputs: Outputs, names: Sequence[BackendName]
    ) -> Outcome:
        """Try each named backend in turn. If it raises, `outputs` is left empty."""
        fallbacks: list[Fallback] = []
        for name in names[:-1]:
            try:
                return self._evaluate_on(name, request, inputs, outputs, fallbacks)
            except NotComputedError as error:
                fallbacks.append(Fallback(backend=name, reason=error.detail))
        return self._evaluate_on(names[-1], request, inputs, outputs, fallbacks)

    def prepare(self, request: JobRequest, inputs: Inputs, name: BackendName) -> Prepared | None:
        """A quicker way to repeat a request that has just run on this backend, if there is one."""
        run = Run(self.backends.get(name), self.control, inputs, self.cache, InMemoryOutputs())
        return OPERATIONS[request.op].prepare(request, run)

    def time_unit(self, op: str, unit: Unit, inputs: Inputs, name: BackendName) -> float:
        """Seconds for one unit of an operation's work."""
        timing = OPERATIONS[op].time_unit
        outputs = InMemoryOutputs()
        return self._attempt(name, None, inputs, outputs, lambda run: timing(unit, run))[1]

    def _evaluate_on(
        self,
        name: BackendName,
        request: JobRequest,
        inputs: Inputs,
        outputs: Outputs,
        fallbacks: list[Fallback],
    ) -> Outcome:
        start, operation = time.perf_counter(), OPERATIONS[request.op]
        try:
            run, units = self._attempt(
                name, request, inputs, outputs, lambda run: operation.run(request, run)
            )
        except BaseException:
            outputs.discard()
            raise
        return Outcome(
            backend=name,
            fallbacks=fallbacks,
            threads=run.backend.threads,
            load_s=max(0.0, time.perf_counter() - start - run.compute_s - run.store_s),
            compute_s=run.compute_s,
            store_s=run.store_s,
            usage=run.backend.take_usage(),
            profile=run.backend.profile,
            host_s=max(0.0, run.host_s),
            metrics=run.metrics,
            warnings=run.warnings,
            units=list(units or ()),
        )

    def _attempt(
        self,
        name: BackendName,
        request: JobRequest | None,
        inputs: Inputs,
        outputs: Outputs,
        work: Callable[[Run], T],
    ) -> tuple[Run, T]:
        """Sorts whatever goes wrong into the backend's faults and the rest."""
        profile = None
        try:
            if request and name == "fpga-sim":
                ring = OPERATIONS[request.op].ring(request, inputs)
                profile = request.profile or self.backends.profile_for(name, ring)
            backend = self.backends.get(name, profile)
            backend.take_usage()
            self.control.begin(0)
            run = Run(backend, self.control, inputs, self.cache, outputs)
            try:
                result = work(run)
                backend.finish()
            except BaseException:
                backend.abandon()
                raise
            return run, result
        except _NOT_THE_BACKENDS_FAULT:
            raise
        except UnavailableError as error:
            detail = f"{name} is not available: {error}"
            raise NotComputedError(422, "backend-unavailable", detail) from error
        except UnsupportedError as error:
            detail = f"{name} does not take this job: {error}"
            raise NotComputedError(422, "backend-unsupported", detail) from error
        except BaseException as error:  # a panic in Rust is not an Exception
            log.exception("a backend failed", extra={"backend": name})
            self.cache.clear()
            self.backends.check(name, profile, after_fault=True)
            # Only a backend's own report is known to hold nothing of the job's data.
            cause = error if isinstance(error, BackendFaultError) else type(error).__name__
            raise NotComputedError(500, "backend-fault", f"{name} failed: {cause}") from error
