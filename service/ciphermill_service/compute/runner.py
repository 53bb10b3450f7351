"""Carries out a worker's orders on the evaluator."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor

from ciphermill_core.control import Control
from ciphermill_core.errors import BadInputError, CancelledError
from ciphermill_core.evaluator.backends import Backends
from ciphermill_core.evaluator.cache import Cache
from ciphermill_core.evaluator.evaluator import Evaluator, NotComputedError
from ciphermill_core.evaluator.inputs import Inputs
from ciphermill_core.evaluator.operation import AnyOperation
from ciphermill_core.evaluator.operations import OPERATIONS
from ciphermill_core.evaluator.requests import JobRequest
from ciphermill_service.compute.messages import Member, Order, Reply, Result, Setup
from ciphermill_service.problems import ProblemError, refusal
from ciphermill_service.store import open_store
from ciphermill_service.store.interface import StoreError
from ciphermill_service.store.operands import StoredOutputs, operands_of
from ciphermill_service.store.plain import read_plain

log = logging.getLogger(__name__)


class Runner:
    def __init__(self, setup: Setup, control: Control) -> None:
        self.backends = Backends(setup.backends, setup.eager, setup.threads)
        self._evaluator = Evaluator(self.backends, Cache(setup.cache_bytes), control)
        self._store = open_store(setup.store)
        loaders = max(setup.threads, self._store.concurrent_reads)
        self._pool = ThreadPoolExecutor(loaders, "load") if loaders > 1 else None

    def carry_out(self, order: Order) -> Reply:
        inputs = Inputs(operands_of(order.objects, self._store), self._evaluator.cache, self._pool)
        try:
            if order.unit is None:
                return Reply(outcome="done", result=self._run_batch(order, inputs))
            seconds = self._evaluator.time_unit(order.op, order.unit, inputs, order.backends[0])
            return Reply(outcome="done", seconds=seconds)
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

    def _run_batch(self, order: Order, inputs: Inputs) -> Result:
        operation = OPERATIONS[order.op]
        requests = [self._request(operation, member) for member in order.members]
        request = operation.merge(requests) if len(requests) > 1 else requests[0]
        outputs = StoredOutputs(self._store)
        outcome = self._evaluator.evaluate(request, inputs, outputs, order.backends)
        start = time.perf_counter()
        stored = outputs.commit()
        outcome.store_s += time.perf_counter() - start
        return Result(**dict(outcome), outputs=stored)

    def _request(self, operation: AnyOperation, member: Member) -> JobRequest:
        fields = member.request
        if operation.secret_field and member.secret:
            fields = {**fields, operation.secret_field: read_plain(self._store, *member.secret)}
        request: JobRequest = operation.request_type.model_validate(fields)
        return request
