"""Runs jobs on the evaluator, as a service's API and worker do between them."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import get_args

from ciphermill import _jobs, _sources
from ciphermill._errors import InvalidInputError, NotFoundError, from_job, problem_of, translated
from ciphermill._executor import Executor, Given, Key, Operands, Request, Results
from ciphermill._flows import Flow, T, finished
from ciphermill._local.checking import Checker
from ciphermill._local.objects import Objects, Own
from ciphermill._local.records import Record
from ciphermill._local.repeating import Repeatable
from ciphermill._local.waiting import interruptibly
from ciphermill._models import BackendStatus, Job, Problem, StoredObject
from ciphermill_core import host
from ciphermill_core.backends.names import (
    AUTO_ORDER,
    BACKENDS,
    BASELINE,
    BackendChoice,
    BackendName,
    profile_not_offered,
)
from ciphermill_core.buffers import Buffer
from ciphermill_core.control import Control
from ciphermill_core.errors import BadInputError, UnavailableError
from ciphermill_core.evaluator.backends import Backends
from ciphermill_core.evaluator.cache import Cache
from ciphermill_core.evaluator.evaluator import Evaluator, NotComputedError
from ciphermill_core.evaluator.inputs import InMemory, Inputs
from ciphermill_core.evaluator.operation import Estimate
from ciphermill_core.evaluator.outputs import InMemoryOutputs
from ciphermill_core.evaluator.requests import JobRequest
from ciphermill_core.summary import budgets_of
from ciphermill_core.uploads import summarize

# Work that is estimated to stay within these runs on the caller's thread: it is over before an
# interrupt would be missed, and a second thread would cost a short product a tenth of its time.
_SHORT_S = 0.1
_SMALL_BYTES = 256 << 20
_REMEMBERED_JOBS = 100
_MOST_THREADS = 1024


class InProcess(Executor):
    def __init__(
        self,
        backend: str = "auto",
        threads: int | None = None,
        *,
        profile: str | None = None,
        progress: bool = True,
    ) -> None:
        """`backend` runs all work that does not name another. One named here starts at once.

        `profile` is for `fpga-sim`, and likewise holds for all work that does not name another.
        `threads` defaults to the cores that this process may use. With `progress`, long work shows
        a bar on a terminal.
        """
        if backend not in (choices := get_args(BackendChoice)):
            raise InvalidInputError("invalid-request", f"backend {backend!r} is none of {choices}")
        if profile is not None and backend != "fpga-sim":
            detail = f"only fpga-sim takes a profile, and the backend is {backend}"
            raise InvalidInputError("invalid-request", detail)
        self._profile = profile
        threads = host.usable_cores() if threads is None else threads
        if type(threads) is not int or not 1 <= threads <= _MOST_THREADS:
            detail = f"threads is {threads!r}, not a whole number from 1 to {_MOST_THREADS}"
            raise InvalidInputError("invalid-request", detail)
        self._backend, self._threads, self._progress = backend, threads, progress
        self._objects, self._cache = Objects(), Cache(host.cache_bytes())
        self._checker = Checker(self._objects, self._cache)
        self._records = deque[Record](maxlen=_REMEMBERED_JOBS)
        self._baselines: dict[str, float] = {}
        self._repeatable: Repeatable | None = None
        self._turn = threading.Lock()
        for name in BACKENDS:
            if name == backend:
                self._start(name)

    @property
    def last_job(self) -> Job | None:
        """The latest job, with its metrics."""
        return self._records[-1].job() if self._records else None

    def job(self, job: Job | str) -> Job:
        """One of the last 100 jobs, with its speedup: this times gmpy2 on such work, once."""
        job_id = job if isinstance(job, str) else job.id
        record = next((each for each in list(self._records) if each.id == job_id), None)
        if record is None:
            raise NotFoundError("not-found", f"there is no job with the id {job_id[:64]!r}")
        if record.outcome and record.units:
            record.baseline_s = self._in_turn(
                lambda evaluator: self._time_baseline(evaluator, record), "timing gmpy2"
            )
        return record.job()

    def backends(self) -> list[BackendStatus]:
        """What can run in this process, and why the rest cannot."""
        states = self._backends.states
        return [BackendStatus(name=name, **states[name].model_dump()) for name in BACKENDS]

    def close(self) -> None:
        """Drop the tables and loaded keys, and let go of a board. They come back when needed."""
        with self._turn:
            self._repeatable = None
            self._cache.clear()
            self.__dict__.pop("_backends", None)

    def _run(self, flow: Flow[T]) -> T:
        with translated():
            try:
                call = next(flow)
            except StopIteration as stop:
                result: T = stop.value
                return result
        raise AssertionError(f"{call.path} needs a service")

    def _compute(self, request: Request, operands: Operands) -> Flow[Results]:
        if (last := self._repeatable) and last.request == request:
            with self._turn:
                repeated = last.run(operands)
            if repeated:
                self._records.append(repeated[0])
                return finished(repeated[1])
        _, outputs = self._evaluate(request, operands)
        return finished(Results(outputs.contents, budgets_of(outputs.summaries)))

    def _compute_stored(self, request: Request, operands: Operands) -> Flow[tuple[Job, list[str]]]:
        record, outputs = self._evaluate(request, operands)
        ids = list(map(self._objects.add, map(InMemory, outputs.contents, outputs.summaries)))
        record.kept_outputs = list(map(str, ids))
        return finished((record.job(), ids))

    def _store(self, operands: Operands) -> Flow[dict[str, str]]:
        return finished({name: self._keep(*operand) for name, operand in operands.items.items()})

    def _store_key(self, key: Given, kind: str) -> Flow[Key]:
        if isinstance(key, StoredObject):
            return finished(Key(key.id, None))
        return finished(Key(_sources.stored_id(key) or self._keep(_sources.read(key), kind), None))

    def _fetch(self, ids: Sequence[str]) -> Flow[list[bytes]]:
        return finished([bytes(self._objects.require(each).data) for each in ids])

    def _scheme_of(self, object_id: str) -> Flow[str | None]:
        return finished(self._objects.require(object_id).summary.scheme)

    def _find(self, object_id: str) -> Flow[tuple[str, str | None]]:
        kind = self._objects.require(object_id).summary.kind
        return finished((self._objects.holding(object_id), kind))

    def _delete(self, ids: Sequence[str]) -> Flow[None]:
        self._objects.delete(ids)
        return finished(None)

    @cached_property
    def _backends(self) -> Backends:
        return Backends(BACKENDS, (), self._threads)

    def _start(self, name: BackendName) -> None:
        try:
            self._backends.get(name, self._profile)
        except UnavailableError as error:
            raise _unavailable(name, str(error)) from error

    def _keep(self, data: Buffer, kind: str | None, budget: float | None = None) -> str:
        # The caller may change a buffer of its own afterwards.
        copied = bytes(data) if isinstance(data, bytearray | memoryview) else data
        return self._objects.add(_in_memory(copied, kind, budget))

    def _evaluate(self, fields: Request, operands: Operands) -> tuple[Record, InMemoryOutputs]:
        """A refusal raises `BadInputError`, and a fault that only running shows, `JobError`."""
        created_at, start = time.time(), time.perf_counter()
        asked, self._repeatable = fields, None
        given: dict[str, InMemory] = {n: _in_memory(*each) for n, each in operands.items.items()}
        if self._backend == "fpga-sim" and fields.get("backend", "auto") in ("auto", "fpga-sim"):
            fields = {"profile": self._profile, **fields, "backend": "fpga-sim"}
        (request, estimate, *_), inputs = self._checker.check(fields, given)
        names, outputs = self._backends_for(request), InMemoryOutputs()
        timed = self._objects.find([name for unit in estimate.units for name in unit.objects])
        record, queued = Record(request.op, estimate, timed, created_at), time.perf_counter()
        short = _is_short(estimate, names)

        def work(evaluator: Evaluator) -> None:
            record.queue_s = time.perf_counter() - queued
            record.outcome = outcome = evaluator.evaluate(request, inputs, outputs, names)
            uneventful = short and not outcome.fallbacks and not record.warnings
            if uneventful and (prepared := evaluator.prepare(request, inputs, outcome.backend)):
                self._repeatable = Repeatable(asked, prepared, record)

        try:
            self._in_turn(work, request.op, short=short)
        except BadInputError as error:
            record.problem = problem_of(error)
            raise from_job(record.job()) from error
        except NotComputedError as error:
            record.problem = Problem(code=error.code, status=error.status, detail=error.detail)
            raise from_job(record.job()) from error
        finally:
            record.total_s = time.perf_counter() - start
            self._records.append(record)
        _jobs.warn_of(record.warnings)
        return record, outputs

    def _backends_for(self, request: JobRequest) -> Sequence[BackendName]:
        states = self._backends.states
        choice = self._backend if request.backend == "auto" else request.backend
        for name in BACKENDS:
            if name == choice:
                if not states[name].available:
                    raise _unavailable(name, states[name].reason)
                if request.profile and request.profile not in (offered := states[name].profiles):
                    raise _unavailable(name, profile_not_offered(request.profile, offered))
                return [name]
        # A board that this machine never had is no fallback.
        return [name for name in AUTO_ORDER if name != "fpga" or states[name].installed]

    def _in_turn(self, work: Callable[[Evaluator], T], title: str, *, short: bool = False) -> T:
        """One thread uses the backends at a time."""
        control = Control()

        def run() -> T:
            with self._turn:
                control.check()
                return work(Evaluator(self._backends, self._cache, control))

        return run() if short else interruptibly(run, control, title, self._progress)

    def _time_baseline(self, evaluator: Evaluator, record: Record) -> float:
        inputs, total = Inputs(record.timed_objects, self._cache), 0.0
        for unit in record.units:
            if (key := f"{record.op} {unit.args}") not in self._baselines:
                self._baselines[key] = evaluator.time_unit(record.op, unit, inputs, BASELINE)
            total += unit.count * self._baselines[key]
        return total


def _in_memory(data: Buffer, kind: str | None, budget: float | None) -> InMemory:
    return Own(data, summarize(data, kind).with_budget(budget))


def _is_short(estimate: Estimate, names: Sequence[BackendName]) -> bool:
    quick = estimate.own_s + estimate.shared_s <= _SHORT_S
    return quick and estimate.memory_bytes <= _SMALL_BYTES and names[0] == "native"


def _unavailable(name: BackendName, reason: str | None) -> InvalidInputError:
    return InvalidInputError("backend-unavailable", f"{name} is not available: {reason}")
