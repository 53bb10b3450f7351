"""`fv.evaluate`: a whole circuit in one job."""

from collections.abc import Iterator

from ciphermill_core.control import Control
from ciphermill_core.evaluator.inputs import Inputs
from ciphermill_core.evaluator.operation import Estimate, Operation, Reference, Unit
from ciphermill_core.evaluator.operations import circuit_cost, rlwe_common
from ciphermill_core.evaluator.operations.circuit_execution import Execution
from ciphermill_core.evaluator.operations.circuit_request import (
    Circuit,
    FvEvaluateRequest,
    circuit_of,
    input_ids,
    split_circuit,
)
from ciphermill_core.evaluator.run import Run
from ciphermill_core.rlwe.circuit import nodes, schedule
from ciphermill_core.rlwe.circuit.plan import plan_circuit
from ciphermill_core.rlwe.circuit.steps import Input
from ciphermill_core.rlwe.params import RlweParams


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
        params, circuit, plan = inputs.once(
            request, lambda: _lower(request, inputs, inputs.control)
        )
        # Only in NTT form does a plaintext carry its parameters' id.
        in_ntt_form = {name for name, i in input_ids(request).items() if inputs.summary(i).params}
        units = circuit_cost.units(plan, params, in_ntt_form, inputs.control)
        keys = len(plan.elements) + plan.relinearizes
        return Estimate(
            outputs=len(plan.outputs),
            output_bytes=sum(node.nbytes(params.n) for node in plan.outputs),
            memory_bytes=(keys + 2) * rlwe_common.key_bytes(params)
            + schedule.peak_bytes(plan, params.n),
            own_s=sum(circuit_cost.rough_seconds(unit, params) for unit in units),
            units=units,
            warnings=[*rlwe_common.security_warnings(params), *circuit.warnings],
        )

    def ring(self, request: FvEvaluateRequest, inputs: Inputs) -> RlweParams:
        return rlwe_common.load_params(inputs, request.params)

    def split(self, request: FvEvaluateRequest, count: int) -> list[FvEvaluateRequest]:
        return split_circuit(request, count)

    def run(self, request: FvEvaluateRequest, run: Run) -> None:
        inputs = run.inputs
        params, circuit, plan = inputs.once(request, lambda: _lower(request, inputs, run.control))
        execution = Execution(run, params, request.format)
        if request.relin_keys and plan.relinearizes:
            execution.load_relin_key(request.relin_keys)
        if request.galois_keys and plan.elements:
            execution.load_galois_keys(request.galois_keys, plan.elements)
        run.control.begin(plan.work)
        execution.execute(plan, input_ids(request))
        execution.report_noise(lambda index: f"output {circuit.outputs[index]!r}")

    def time_unit(self, unit: Unit, run: Run) -> float:
        return circuit_cost.time_unit(unit, run)


def _lower(
    request: FvEvaluateRequest, inputs: Inputs, control: Control
) -> tuple[RlweParams, Circuit, nodes.CircuitPlan]:
    params = rlwe_common.load_params(inputs, request.params)
    for kind in ("relin_keys", "galois_keys"):
        if object_id := getattr(request, kind):
            rlwe_common.check_object(inputs, object_id, kind, params)

    def shape(object_id: str) -> Input:
        summary = inputs.summary(object_id)
        if summary.kind == "plaintext":
            return Input(rlwe_common.check_object(inputs, object_id, "plaintext", params))
        return rlwe_common.shape_of(inputs, object_id, params)

    circuit = circuit_of(request, inputs, params.t, control)
    elements = inputs.summary(request.galois_keys).elements if request.galois_keys else None
    plan = plan_circuit(
        params,
        {name: shape(object_id) for name, object_id in input_ids(request).items()},
        circuit.steps,
        circuit.outputs,
        has_relin_key=request.relin_keys is not None,
        galois_elements=elements or (),
        control=control,
    )
    # The plan says all that the steps did, and it may be kept for long.
    return params, circuit._replace(steps=[]), plan
