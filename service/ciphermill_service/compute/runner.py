"""Carries out a worker's orders on the evaluator."""

import json
import logging
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from ciphermill_core.control import Control
from ciphermill_core.errors import BadInputError, CancelledError
from ciphermill_core.evaluator.backends import Backends
from ciphermill_core.evaluator.cache import Cache
from ciphermill_core.evaluator.evaluator import Evaluator, NotComputedError
from ciphermill_core.evaluator.inputs import InMemory, Inputs, Operand
from ciphermill_core.evaluator.operation import AnyOperation
from ciphermill_core.evaluator.operations import OPERATIONS
from ciphermill_core.evaluator.requests import JobRequest
from ciphermill_core.limits import MIB
from ciphermill_core.summary import budgets_of
from ciphermill_service.compute.exchange import Exchange
from ciphermill_service.compute.messages import Member, Order, Reply, Result, Setup
from ciphermill_service.jobs.parsing import parse_job
from ciphermill_service.problems import ProblemError, refusal
from ciphermill_service.store import open_store
from ciphermill_service.store.interface import StoreError
from ciphermill_service.store.operands import StoredOutputs, operands_of
from ciphermill_service.store.plain import read_plain

log = logging.getLogger(__name__)

# About the memory that a plan takes, for each byte of its circuit's text.
_PLAN_BYTES_PER_BYTE = 64


@dataclass
class _KeptPlan:
    nbytes: int
    plan: object = None


class _Prepared(NamedTuple):
    """Kept from a `plan` or `split` to the `run` that follows, since `inputs` holds the plan."""

    job_ids: list[str]
    request: JobRequest
    inputs: Inputs


class Runner:
    def __init__(self, setup: Setup, control: Control) -> None:
        self.backends = Backends(setup.backends, setup.eager, setup.threads)
        self._evaluator = Evaluator(self.backends, Cache(setup.cache_bytes), control)
        self._store = open_store(setup.store)
        loaders = max(setup.threads, self._store.concurrent_reads)
        self._pool = ThreadPoolExecutor(loaders, "load") if loaders > 1 else None
        self._exchange = None if setup.exchange_fd is None else Exchange(setup.exchange_fd)
        self._latest: _Prepared | None = None

    def carry_out(self, order: Order) -> Reply:
        latest, self._latest = self._latest, None
        try:
            if order.unit is not None:
                inputs, backend = self._inputs(order), order.backends[0]
                seconds = self._evaluator.time_unit(order.op, order.unit, inputs, backend)
                return Reply(outcome="done", seconds=seconds)
            if order.action == "call":
                return self._call(order)
            if latest is None or latest.job_ids != [member.job_id for member in order.members]:
                latest = None  # it may be large
                latest = self._prepare(order)
            if order.action == "run":
                return Reply(outcome="done", result=self._run(order, latest))
            self._latest, operation = latest, OPERATIONS[order.op]
            if order.action == "plan":
                with self._sharing_plan(order, latest.request, latest.inputs):
                    estimate = operation.check(latest.request, latest.inputs)
                return Reply(outcome="done", estimate=estimate)
            parts = operation.split(latest.request, order.split_count or 1)
            return Reply(outcome="done", parts=len(parts))
        except CancelledError:
            return Reply(outcome="cancelled")
        except StoreError as error:
            log.warning(error.problem.detail, extra={"error": repr(error.__cause__)})
            return Reply(outcome="postponed", problem=error.problem)
        except BadInputError as error:
            problem = refusal(error).problem
        except NotComputedError as error:
            problem = ProblemError(error.status, error.code, error.detail).problem
        except ProblemError as error:
            problem = error.problem
        return Reply(outcome="failed", problem=problem)

    def _inputs(self, order: Order, **given: Operand) -> Inputs:
        operands, evaluator = operands_of(order.objects, self._store), self._evaluator
        return Inputs(operands | given, evaluator.cache, self._pool, evaluator.control)

    def _prepare(self, order: Order) -> _Prepared:
        operation, inputs = OPERATIONS[order.op], self._inputs(order)
        requests = [self._request(operation, member, inputs) for member in order.members]
        request = operation.merge(requests) if len(requests) > 1 else requests[0]
        return _Prepared([member.job_id for member in order.members], request, inputs)

    def _call(self, order: Order) -> Reply:
        exchange, size = self._exchange, order.operand_bytes
        assert exchange is not None
        named = zip(order.operands.items(), exchange.operands(size), strict=True)
        given = {name: InMemory(data, summary, order.tenant) for (name, summary), data in named}
        inputs, outputs = self._inputs(order, **given), exchange.new_outputs(size)
        request = self._request(OPERATIONS[order.op], order.members[0], inputs)
        outcome = self._evaluator.evaluate(request, inputs, outputs, order.backends)
        return Reply(
            outcome="done",
            result=Result(**dict(outcome), outputs=[]),
            budgets=budgets_of(outputs.summaries),
            output_bytes=outputs.size,
        )

    def _run(self, order: Order, prepared: _Prepared) -> Result:
        request = prepared.request
        if order.split_count:
            request = OPERATIONS[order.op].split(request, order.split_count)[order.part]
        if self._store.publishes_in_place and order.output_bytes > MIB:
            self._store.check_room(order.output_bytes)  # rather than fill the disk for everyone
        with self._sharing_plan(order, request, prepared.inputs):
            outputs = StoredOutputs(self._store, small=order.short and order.output_bytes < 4 * MIB)
            outcome = self._evaluator.evaluate(request, prepared.inputs, outputs, order.backends)
        start = time.perf_counter()
        stored = outputs.commit()
        outcome.store_s += time.perf_counter() - start
        return Result(**dict(outcome), outputs=stored)

    @contextmanager
    def _sharing_plan(self, order: Order, request: JobRequest, inputs: Inputs) -> Iterator[None]:
        """Hand the request the plan that an earlier job made of its circuit, or keep its own."""
        member = order.members[0]
        if member.plan_key is None:
            yield
            return
        nbytes = _PLAN_BYTES_PER_BYTE * inputs.size(member.request["circuit"])
        key = member.plan_key, order.split_count, order.part
        kept = self._evaluator.cache.get(key, lambda: _KeptPlan(nbytes // (order.split_count or 1)))
        if kept.plan is not None:
            inputs.latest_plan = request, kept.plan
        yield
        if inputs.latest_plan[0] is request:
            kept.plan = inputs.latest_plan[1]

    def _request(self, operation: AnyOperation, member: Member, inputs: Inputs) -> JobRequest:
        if member.steps_stored:  # put back where it was cut from, for the errors that the API gives
            rest = {name: value for name, value in member.request.items() if name != "circuit"}
            head = json.dumps(rest).removesuffix("}").encode() + b', "circuit": '
            steps = member.request["circuit"]
            return parse_job(inputs.load(steps, lambda text: b"".join([head, text, b"}"])))
        fields = member.request
        if operation.secret_field and member.secret:
            fields = {**fields, operation.secret_field: read_plain(self._store, *member.secret)}
        request: JobRequest = operation.request_type.model_validate(fields)
        return request
