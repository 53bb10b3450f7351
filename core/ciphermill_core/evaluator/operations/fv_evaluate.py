"""`fv.evaluate`: a whole circuit in one job."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from ciphermill_core.backends.fv_engine import AnyFvEngine, Handle, Words
from ciphermill_core.buffers import Buffer
from ciphermill_core.evaluator.inputs import Inputs
from ciphermill_core.evaluator.operation import Estimate, Operation, Reference, Unit
from ciphermill_core.evaluator.operations import fv_circuit_cost, fv_common
from ciphermill_core.evaluator.operations.fv_circuit_request import (
    Circuit,
    FvEvaluateRequest,
    circuit_of,
    split_circuit,
)
from ciphermill_core.evaluator.run import JobWarning, Run
from ciphermill_core.fv import formats
from ciphermill_core.fv.circuit import nodes, schedule
from ciphermill_core.fv.circuit.plan import plan_circuit
from ciphermill_core.fv.circuit.run import Factor, Operands, Value, run_plan
from ciphermill_core.fv.circuit.steps import Input
from ciphermill_core.fv.noise import NoiseModel
from ciphermill_core.fv.params import FvParams


class FvEvaluate(Operation[FvEvaluateRequest]):
    name = "fv.evaluate"
    request_type = FvEvaluateRequest
    gmpy2_slowdown = 100

    def references(self, request: FvEvaluateRequest) -> Iterator[Reference]:
        for kind in ("params", "relin_keys", "galois_keys"):
            if object_id := getattr(request, kind):
                yield Reference(kind, object_id, kind, "fv")
        if isinstance(request.circuit, str):
            yield Reference("circuit", request.circuit, "circuit")
        if isinstance(request.inputs, dict):
            for name, object_id in request.inputs.items():
                yield Reference(f"inputs.{name}", object_id)
        else:
            for wire, object_id in enumerate(request.inputs):
                yield Reference(f"inputs[{wire}]", object_id, "ciphertext", "fv")

    def estimate(self, request: FvEvaluateRequest, inputs: Inputs) -> Estimate:
        params, _, plan = inputs.once(request, lambda: _lower(request, inputs))
        units = fv_circuit_cost.units(plan, params)
        keys = len(plan.elements) + plan.relinearizes
        return Estimate(
            outputs=len(plan.outputs),
            output_bytes=sum(node.nbytes(params.n) for node in plan.outputs),
            memory_bytes=(keys + 2) * fv_common.key_bytes(params)
            + schedule.peak_bytes(plan, params.n),
            own_s=sum(fv_circuit_cost.rough_seconds(unit, params) for unit in units),
            units=units,
            warnings=fv_common.security_warnings(params),
        )

    def split(self, request: FvEvaluateRequest, count: int) -> list[FvEvaluateRequest]:
        return split_circuit(request, count)

    def run(self, request: FvEvaluateRequest, run: Run) -> None:
        params, circuit, plan = run.inputs.once(request, lambda: _lower(request, run.inputs))
        engine, model = fv_common.engine_for(run, params), NoiseModel(params)
        loader = _Loader(run, engine, circuit.inputs)
        relin_keys = request.relin_keys if plan.relinearizes else None
        operands = Operands(
            loader.ciphertext,
            loader.plaintext,
            loader.factor,
            fv_common.relin_key(run, engine, relin_keys) if relin_keys else None,
            loader.galois_keys(request.galois_keys, plan.elements) if request.galois_keys else {},
        )
        with run.computing():
            values = run_plan(engine, plan, operands, run.control)
        run.compute_s -= loader.parsing_s

        budgets = [model.budget(value.noise) for value in values]
        for value, budget in zip(values, budgets, strict=True):
            fv_common.emit_ciphertext(run, value.words, params, request.format, round(budget, 1))
        least, name = min(zip(budgets, circuit.outputs, strict=True))
        run.metrics["noise_budget_bits"] = max(0, math.floor(least))
        if least < 0:
            detail = (
                f"output {name!r} is unlikely to decrypt: its estimated noise is "
                f"{math.ceil(-least)} bits too large. Use a larger q, a smaller t or fewer "
                "products in a row"
            )
            run.warnings.append(JobWarning(code="noise-budget", detail=detail))

    def time_unit(self, unit: Unit, run: Run) -> float:
        return fv_circuit_cost.time_unit(unit, run)


def _lower(request: FvEvaluateRequest, inputs: Inputs) -> tuple[FvParams, Circuit, nodes.Plan]:
    params = fv_common.load_params(inputs, request.params)
    for kind in ("relin_keys", "galois_keys"):
        if object_id := getattr(request, kind):
            fv_common.check_object(inputs, object_id, kind, params)

    def shape(object_id: str) -> Input:
        summary = inputs.summary(object_id)
        if summary.kind == "plaintext":
            return Input(fv_common.check_object(inputs, object_id, "plaintext", params))
        level = fv_common.check_object(inputs, object_id, "ciphertext", params)
        return Input(level, summary.parts or 2)

    circuit = circuit_of(request, inputs, params.t)
    elements = inputs.summary(request.galois_keys).elements if request.galois_keys else None
    plan = plan_circuit(
        params,
        {name: shape(object_id) for name, object_id in circuit.inputs.items()},
        circuit.steps,
        circuit.outputs,
        has_relin_key=request.relin_keys is not None,
        galois_elements=elements or (),
    )
    return params, circuit, plan


class _Loader:
    """Reads a circuit's inputs as it needs them. Transformed plaintexts and keys are kept."""

    def __init__(self, run: Run, engine: AnyFvEngine, ids: Mapping[str, str]) -> None:
        self._run, self._engine, self._ids = run, engine, ids
        self._model = NoiseModel(engine.params)
        self.parsing_s = 0.0

    def ciphertext(self, name: str) -> Value:
        words, model = self._parse(name, formats.load_ciphertext), self._model
        budget = self._run.inputs.summary(self._ids[name]).noise_budget_bits
        fresh = model.fresh(words.shape[1], len(words))
        return Value(words, fresh if budget is None else model.from_budget(budget))

    def plaintext(self, name: str) -> Words:
        return self._parse(name, formats.load_plaintext)

    def factor(self, name: str, level: int) -> Factor:
        engine = self._engine
        return fv_common.cached_for(
            self._run,
            engine,
            (self._run.inputs.identity(self._ids[name]), level),
            lambda: Factor.load(engine, self.plaintext(name), level),
        )

    def galois_keys(self, object_id: str, elements: set[int]) -> dict[int, Handle]:
        """The file is read at most once, for the keys from the first that is not kept."""
        engine, order = self._engine, sorted(elements)
        identity = self._run.inputs.identity(object_id)
        parsed: dict[int, Words] = {}

        def load(element: int) -> Handle:
            if element not in parsed:
                wanted = order[order.index(element) :]
                parse = partial(formats.load_galois_keys, params=engine.params, elements=wanted)
                parsed.update(self._run.inputs.load(object_id, parse))
            key: Handle = engine.load_key(parsed.pop(element))
            return key

        return {
            e: fv_common.cached_for(self._run, engine, (identity, e), partial(load, e))
            for e in order
        }

    def _parse(self, name: str, parse: Callable[[Buffer, FvParams], Words]) -> Words:
        start = time.perf_counter()
        words = self._run.inputs.load(
            self._ids[name], lambda data: parse(data, self._engine.params)
        )
        self.parsing_s += time.perf_counter() - start
        return words
