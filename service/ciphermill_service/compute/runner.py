"""Carries out orders, falling back from one backend to the next."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from ciphermill_core.control import Control
from ciphermill_core.errors import (
    BackendFaultError,
    BadInputError,
    CancelledError,
    UnavailableError,
    UnsupportedError,
)
from ciphermill_service.backends import BackendName, Fallback
from ciphermill_service.compute.backends import Backends
from ciphermill_service.compute.messages import Member, Order, Reply, Result, Setup
from ciphermill_service.operations import OPERATIONS
from ciphermill_service.operations.cache import Cache
from ciphermill_service.operations.inputs import Inputs
from ciphermill_service.operations.interface import AnyOperation, JobRequest
from ciphermill_service.operations.run import Run
from ciphermill_service.problems import ProblemError, refusal
from ciphermill_service.store import open_store
from ciphermill_service.store.interface import StoreError
from ciphermill_service.store.packs import PackWriter
from ciphermill_service.store.plain import read_plain

log = logging.getLogger(__name__)


class _PassedOverError(ProblemError):
    """One backend did not do the work, but another may."""


class Runner:
    def __init__(self, setup: Setup, control: Control) -> None:
        self.backends = Backends(setup.backends, setup.eager, setup.threads)
        self._control = control
        self._store = open_store(setup.store)
        self._cache = Cache(setup.cache_bytes)
        loaders = max(setup.threads, self._store.concurrent_reads)
        self._pool = ThreadPoolExecutor(loaders, "load") if loaders > 1 else None

    def carry_out(self, order: Order) -> Reply:
        try:
            if order.unit is None:
                return Reply(outcome="done", result=self._run_batch(order))
            with self._attempt(order, order.backends[0], PackWriter(self._store)) as run:
                seconds = OPERATIONS[order.op].time_unit(order.unit, run)
            return Reply(outcome="done", seconds=seconds)
        except CancelledError:
            return Reply(outcome="cancelled")
        except StoreError as error:
            log.warning(error.problem.detail, extra={"error": repr(error.__cause__)})
            return Reply(outcome="postponed", problem=error.problem)
        except ProblemError as error:
            return Reply(outcome="failed", problem=error.problem)

    def _run_batch(self, order: Order) -> Result:
        operation = OPERATIONS[order.op]
        requests = [self._request(operation, member) for member in order.members]
        request = operation.merge(requests) if len(requests) > 1 else requests[0]
        fallbacks: list[Fallback] = []
        for name in order.backends[:-1]:
            try:
                return self._run_on(name, order, request, fallbacks)
            except _PassedOverError as error:
                fallbacks.append(Fallback(backend=name, reason=error.problem.detail))
        return self._run_on(order.backends[-1], order, request, fallbacks)

    def _request(self, operation: AnyOperation, member: Member) -> JobRequest:
        fields = member.request
        if operation.secret_field and member.secret:
            fields = {**fields, operation.secret_field: read_plain(self._store, *member.secret)}
        request: JobRequest = operation.request_type.model_validate(fields)
        return request

    def _run_on(
        self, name: BackendName, order: Order, request: JobRequest, fallbacks: list[Fallback]
    ) -> Result:
        start = time.perf_counter()
        with PackWriter(self._store, direct=True) as writer:
            with self._attempt(order, name, writer) as run:
                units = OPERATIONS[order.op].run(request, run)
            emitted = time.perf_counter()
            writer.commit()
        return Result(
            backend=name,
            fallbacks=fallbacks,
            threads=run.backend.threads,
            load_s=max(0.0, emitted - start - run.compute_s - run.store_s),
            compute_s=run.compute_s,
            store_s=run.store_s + time.perf_counter() - emitted,
            usage=run.backend.take_usage(),
            metrics=run.metrics,
            warnings=run.warnings,
            outputs=run.outputs,
            units=list(units or ()),
        )

    @contextmanager
    def _attempt(self, order: Order, name: BackendName, writer: PackWriter) -> Iterator[Run]:
        """Sorts whatever goes wrong into the job's fault and the backend's."""
        try:
            backend = self.backends.get(name)
            backend.take_usage()
            self._control.begin(0)
            inputs = Inputs(order.objects, self._store, self._cache, self._pool)
            yield Run(backend, self._control, inputs, self._cache, writer)
        except (CancelledError, ProblemError):
            raise
        except BadInputError as error:
            raise refusal(error) from error
        except UnavailableError as error:
            detail = f"{name} is not available: {error}"
            raise _PassedOverError(422, "backend-unavailable", detail) from error
        except UnsupportedError as error:
            detail = f"{name} does not take this job: {error}"
            raise _PassedOverError(422, "backend-unsupported", detail) from error
        except BaseException as error:  # a panic in Rust is not an Exception
            job_ids = [member.job_id for member in order.members]
            log.exception("a backend failed", extra={"backend": name, "job_ids": job_ids})
            self._cache.clear()
            self.backends.check(name, after_fault=True)
            # Only a backend's own report is known to hold nothing of the job's data.
            cause = error if isinstance(error, BackendFaultError) else type(error).__name__
            raise _PassedOverError(500, "backend-fault", f"{name} failed: {cause}") from error
