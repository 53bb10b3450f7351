"""`fv.evaluate`, `bgv.evaluate` and `ckks.evaluate`: a whole circuit in one job."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from ciphermill_core.bgv.lowering import BgvLowering, ManagedBgvLowering
from ciphermill_core.ckks.lowering import CkksLowering
from ciphermill_core.ckks.managed import ManagedCkksLowering
from ciphermill_core.control import Control
from ciphermill_core.errors import BadInputError
from ciphermill_core.evaluator.inputs import Inputs
from ciphermill_core.evaluator.operation import Estimate, Operation, Prepared, Reference, Unit
from ciphermill_core.evaluator.operations import circuit_cost, rlwe_common
from ciphermill_core.evaluator.operations.circuit_execution import Execution
from ciphermill_core.evaluator.operations.circuit_request import (
    BgvEvaluateRequest,
    Circuit,
    CkksEvaluateRequest,
    EvaluateRequest,
    EvaluateRequestT,
    FvEvaluateRequest,
    circuit_of,
    input_ids,
    split_circuit,
)
from ciphermill_core.evaluator.operations.prepared_product import prepare_product
from ciphermill_core.evaluator.run import JobWarning, Run
from ciphermill_core.rlwe import arrays, checks, seal_objects
from ciphermill_core.rlwe.circuit import nodes, schedule
from ciphermill_core.rlwe.circuit.lowering import Lowering
from ciphermill_core.rlwe.circuit.plan import plan_circuit
from ciphermill_core.rlwe.circuit.steps import Input
from ciphermill_core.rlwe.params import RlweParams
from ciphermill_core.seal.container import Flavour

_SMALL_CIRCUIT = 4


class _Planned(NamedTuple):
    """`versions` are those of SEAL to write the outputs in."""

    params: RlweParams
    circuit: Circuit
    plan: nodes.CircuitPlan
    versions: list[str]


class _Evaluate(Operation[EvaluateRequestT]):
    gmpy2_slowdown = 100

    def references(self, request: EvaluateRequestT) -> Iterator[Reference]:
        # Only the parameters name their scheme. The other objects are checked against them.
        yield Reference("params", request.params, "params", self.name.partition(".")[0])
        for kind in ("relin_keys", "galois_keys"):
            if object_id := getattr(request, kind):
                yield Reference(kind, object_id, kind)
        if isinstance(request.circuit, str):
            yield Reference("circuit", request.circuit, "circuit")
        if isinstance(request.inputs, dict):
            for name, object_id in request.inputs.items():
                yield Reference(f"inputs.{name}", object_id)
        else:
            for wire, object_id in enumerate(request.inputs):
                yield Reference(f"inputs[{wire}]", object_id, "ciphertext")

    def estimate(self, request: EvaluateRequestT, inputs: Inputs) -> Estimate:
        params, circuit, plan, _ = inputs.once(
            request, lambda: _lower(request, inputs, inputs.control)
        )
        # Only in NTT form does a plaintext carry its parameters' id.
        in_ntt_form = {name for name, i in input_ids(request).items() if inputs.summary(i).params}
        units = circuit_cost.units(plan, params, in_ntt_form, inputs.control)
        keys = len(plan.elements) + plan.relinearizes
        diagonal_bytes, diagonal_s = circuit_cost.diagonals(plan, params, inputs.control)
        return Estimate(
            outputs=len(plan.outputs),
            output_bytes=sum(node.nbytes(params.n) for node in plan.outputs),
            memory_bytes=(keys + 2) * rlwe_common.key_bytes(params)
            + schedule.peak_bytes(plan, params.n)
            + diagonal_bytes,
            own_s=diagonal_s + sum(circuit_cost.rough_seconds(unit, params) for unit in units),
            units=units,
            warnings=[*rlwe_common.security_warnings(params), *circuit.warnings],
        )

    def ring(self, request: EvaluateRequestT, inputs: Inputs) -> RlweParams:
        return rlwe_common.load_params(inputs, request.params)

    def is_small(self, request: EvaluateRequestT) -> bool:
        """A few products, which is how clients multiply under BGV and CKKS."""
        steps, most = request.circuit, _SMALL_CIRCUIT
        if (
            isinstance(steps, str)
            or max(map(len, (steps, request.inputs, request.outputs or ()))) > most
        ):
            return False
        return all(
            step.op == "multiply" and [type(arg) for arg in step.args[:3]] == [str, str]
            for step in steps
        )

    def split(self, request: EvaluateRequestT, count: int) -> list[EvaluateRequestT]:
        return split_circuit(request, count)

    def run(self, request: EvaluateRequestT, run: Run) -> None:
        inputs = run.inputs
        params, circuit, plan, versions = inputs.once(
            request, lambda: _lower(request, inputs, run.control)
        )
        execution = Execution(run, params, request.format.compression, _shrinks(request))
        execution.owner = inputs.identity(request.params)
        if request.relin_keys and plan.relinearizes:
            execution.load_relin_key(request.relin_keys)
        if request.galois_keys and plan.elements:
            execution.load_galois_keys(request.galois_keys, plan.elements)
        execution.check_ranges(input_ids(request))
        run.control.begin(plan.work)
        execution.execute(plan, input_ids(request), versions)
        execution.report_noise(lambda index: f"output {circuit.outputs[index]!r}")

    def prepare(self, request: EvaluateRequestT, run: Run) -> Prepared | None:
        if _shrinks(request):
            return None
        inputs = run.inputs
        params, _, plan, versions = inputs.once(
            request, lambda: _lower(request, inputs, run.control)
        )
        flavour = Flavour(versions[0], request.format.compression)
        return prepare_product(run, params, plan, input_ids(request), request.relin_keys, flavour)

    def time_unit(self, unit: Unit, run: Run) -> float:
        return circuit_cost.time_unit(unit, run)


class FvEvaluate(_Evaluate[FvEvaluateRequest]):
    name = "fv.evaluate"
    request_type = FvEvaluateRequest


class BgvEvaluate(_Evaluate[BgvEvaluateRequest]):
    name = "bgv.evaluate"
    request_type = BgvEvaluateRequest


class CkksEvaluate(_Evaluate[CkksEvaluateRequest]):
    name = "ckks.evaluate"
    request_type = CkksEvaluateRequest


def _shrinks(request: EvaluateRequest) -> bool:
    return not isinstance(request, CkksEvaluateRequest) and request.shrink


def _lower(request: EvaluateRequest, inputs: Inputs, control: Control) -> _Planned:
    params = rlwe_common.load_params(inputs, request.params)
    for kind in ("relin_keys", "galois_keys"):
        if object_id := getattr(request, kind):
            rlwe_common.check_object(inputs, object_id, kind, params)

    def shape(object_id: str) -> Input:
        summary = inputs.summary(object_id)
        if summary.kind == "array":
            inputs.check(object_id, partial(arrays.check_summary, params=params))
            return Input(None, shape=summary.shape)
        if summary.kind == "plaintext":
            level = rlwe_common.check_object(inputs, object_id, "plaintext", params)
            return Input(level, scale=checks.scale_of(summary))
        found = rlwe_common.shape_of(inputs, object_id, params)
        return found._replace(budget=summary.noise_budget_bits)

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
        lowering_type=_lowering_type(request),
    )
    # The plan says all that the steps did, and it may be kept for long.
    found = [JobWarning(code=code, detail=detail) for code, detail in plan.warnings.items()]
    circuit = Circuit([], circuit.outputs, (*circuit.warnings, *found))
    return _Planned(params, circuit, plan, _versions(request, inputs, plan))


def _lowering_type(request: EvaluateRequest) -> Callable[..., Lowering]:
    if isinstance(request, FvEvaluateRequest):
        return Lowering
    if isinstance(request, BgvEvaluateRequest):
        return ManagedBgvLowering if request.manage_levels else BgvLowering
    if request.output_scales and not request.manage_levels:
        raise BadInputError("invalid-request", "`output_scales` needs `manage_levels`")
    if strays := request.output_scales.keys() - set(request.outputs or ()):
        raise BadInputError("unknown-name", f"{min(strays)!r} in `output_scales` is not an output")
    managed = partial(ManagedCkksLowering, output_scales=request.output_scales)
    return managed if request.manage_levels else CkksLowering


def _versions(request: EvaluateRequest, inputs: Inputs, plan: nodes.CircuitPlan) -> list[str]:
    asked = request.format.version
    if isinstance(request, BgvEvaluateRequest):
        inherited = _inherited_versions(input_ids(request), inputs, plan)
        if asked is None:
            return inherited
        try:
            seal_objects.check_bgv_version(asked)
        except BadInputError as error:
            error.field = "format.version"
            raise
    return [str(asked)] * len(plan.outputs)


def _inherited_versions(
    ids: Mapping[str, str], inputs: Inputs, plan: nodes.CircuitPlan
) -> list[str]:
    """For each output, the earliest among its inputs'. SEAL 4.4 loads the earlier ones too."""
    found: dict[nodes.Node, str] = {}
    for node in plan.nodes:
        if node.op == "input":
            # A summary has no version if it is SEAL 3's, or was made by an earlier release.
            version = inputs.summary(ids[node.name]).version
            found[node] = version or inputs.load(ids[node.name], seal_objects.bgv_version)
        elif versions := [found[arg] for arg in node.args if arg in found]:
            found[node] = min(versions, key=lambda text: (len(text), text))
    return [found[node] for node in plan.outputs]
