"""The requests of `fv.evaluate`, `bgv.evaluate` and `ckks.evaluate`, and their circuits."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, NamedTuple, TypeAlias, TypeVar, cast

from pydantic import Discriminator, Field, StrictBool, StrictInt, StringConstraints, Tag

from ciphermill_core import bristol
from ciphermill_core.control import Control
from ciphermill_core.errors import BadInputError, TooLargeError
from ciphermill_core.evaluator.inputs import Inputs
from ciphermill_core.evaluator.operations.rlwe_common import OutputFormat
from ciphermill_core.evaluator.requests import JobRequest, ObjectId, StrictModel
from ciphermill_core.evaluator.run import JobWarning
from ciphermill_core.evaluator.splitting import even_slices
from ciphermill_core.rlwe.arrays import MAX_AXES
from ciphermill_core.rlwe.circuit import boolean
from ciphermill_core.rlwe.circuit.steps import MAX_STEPS, CkksStepName, Constant, Step, StepName
from ciphermill_core.rlwe.linear.steps import MapOptions
from ciphermill_core.rlwe.params import MAX_DEGREE
from ciphermill_core.rlwe.plain_range import range_warning
from ciphermill_core.seal.container import COMPRESSIONS, VERSIONS

# The parts of a split circuit may have this many steps in all, for each of its own.
_MOST_STEPS_WHEN_SPLIT = 1.25

_Name: TypeAlias = Annotated[str, StringConstraints(min_length=1, max_length=128)]
_Integers: TypeAlias = Annotated[list[StrictInt], Field(max_length=MAX_DEGREE, fail_fast=True)]
_Real: TypeAlias = Annotated[float, Field(strict=True, allow_inf_nan=False)]
_Reals: TypeAlias = Annotated[list[_Real], Field(max_length=MAX_DEGREE // 2, fail_fast=True)]
_Scale: TypeAlias = Annotated[_Real, Field(ge=1)]
_Count: TypeAlias = Annotated[StrictInt, Field(ge=0, lt=1 << 31)]
_Shape: TypeAlias = Annotated[
    list[Annotated[_Count, Field(ge=1)]], Field(min_length=1, max_length=MAX_AXES)
]
_Pair: TypeAlias = Annotated[list[_Count], Field(min_length=2, max_length=2)]
_Positions: TypeAlias = Annotated[list[StrictInt], Field(min_length=1, fail_fast=True)]
_MAP_OPTIONS = frozenset(MapOptions._fields)
_SHRINK = "Drop each output to the lowest level at which it is estimated still to decrypt."


class Complex(StrictModel):
    """A complex number for every slot, or two lists of one length for the first slots."""

    real: _Real | _Reals
    imag: _Real | _Reals


class Coefficients(StrictModel):
    """A plaintext polynomial, from the lowest degree up."""

    coefficients: _Integers


def _json_type(value: object) -> str:
    """Picks one branch of a union, so that an error speaks of that branch alone."""
    if isinstance(value, str):
        return "string"
    if isinstance(value, list):
        return "array"
    return "object" if isinstance(value, dict | Coefficients | Complex) else "number"


def _one_of(description: str) -> Discriminator:
    return Discriminator(
        _json_type, custom_error_type="wrong_type", custom_error_message=f"expected {description}"
    )


_Argument: TypeAlias = Annotated[
    Annotated[_Name, Tag("string")]
    | Annotated[StrictInt, Tag("number")]
    | Annotated[_Integers, Tag("array")]
    | Annotated[Coefficients, Tag("object")],
    _one_of("a name or a constant"),
]


_CkksArgument: TypeAlias = Annotated[
    Annotated[_Name, Tag("string")]
    | Annotated[_Real, Tag("number")]
    | Annotated[_Reals, Tag("array")]
    | Annotated[Complex, Tag("object")],
    _one_of("a name or a constant"),
]


class _Step(StrictModel):
    out: _Name
    steps: StrictInt | None = Field(None, description="A rotation: how far to the left.")
    element: StrictInt | None = Field(None, description="`apply_galois`: x becomes x^element.")
    level: StrictInt | None = Field(None, description="`mod_switch_to`: the primes to keep.")
    length: StrictInt | None = Field(
        None, description="`sum_slots`: sum only this many. `expand`: the query's coefficients."
    )
    shape: _Shape | None = Field(None, description="`matmul`, `conv2d`: the encrypted operand's.")
    stride: _Pair | None = Field(None, description="`conv2d`: down and across.")
    padding: _Pair | None = Field(None, description="`conv2d`: rows and columns of zeros.")
    sources: _Positions | None = Field(None, description="`scatter`: the slots to take.")
    targets: _Positions | None = Field(None, description="`scatter`: the slot that each goes into.")
    chunk: _Count | None = Field(
        None, description="`matmul`, `conv2d`: which ciphertext of a result that takes several."
    )
    copies: StrictBool | None = Field(
        None, description="`matmul`, `conv2d`, `scatter`: repeat the result, as TenSEAL does."
    )


class CircuitStep(_Step):
    """An argument is a name, an integer for every slot, a list of slots, or `coefficients`."""

    op: StepName
    args: list[_Argument] = Field(min_length=1, fail_fast=True)
    index: StrictInt | None = Field(None, description="`expand`: which coefficient.")


class CkksCircuitStep(_Step):
    """An argument is a name, a number for every slot, a list of slots, or `real` and `imag`."""

    op: CkksStepName
    args: list[_CkksArgument] = Field(min_length=1, fail_fast=True)
    scale: _Scale | None = Field(
        None, description="A product with a constant: its scale, if not the ciphertext's own."
    )


class BgvOutputFormat(StrictModel):
    """How outputs are written. SEAL 3's format has no correction factor, and is refused."""

    version: Literal[VERSIONS] | None = Field(  # type: ignore[valid-type]
        default=None, description="By default that of an output's inputs, or the earliest of them."
    )
    compression: Literal[COMPRESSIONS] = "none"  # type: ignore[valid-type]


class _EvaluateRequest(JobRequest):
    params: ObjectId
    relin_keys: ObjectId | None = None
    galois_keys: ObjectId | None = None
    inputs: Annotated[
        Annotated[dict[_Name, ObjectId], Tag("object")] | Annotated[list[ObjectId], Tag("array")],
        _one_of("ids by name, or a list of ids"),
    ]
    outputs: list[_Name] | None = Field(None, min_length=1, fail_fast=True)


_Steps: TypeAlias = Annotated[
    Annotated[list[CircuitStep], Field(max_length=MAX_STEPS, fail_fast=True), Tag("array")]
    | Annotated[ObjectId, Tag("string")],
    _one_of("a list of steps, or an object's id"),
]


class FvEvaluateRequest(_EvaluateRequest):
    """Evaluates a circuit on FV ciphertexts.

    `circuit` is a list of steps, with named `inputs` and `outputs`; or the id of a circuit in
    Bristol Fashion, with a list of `inputs`, one a wire.
    """

    op: Literal["fv.evaluate"]
    circuit: _Steps
    format: OutputFormat = OutputFormat()
    shrink: bool = Field(False, description=_SHRINK)


class BgvEvaluateRequest(_EvaluateRequest):
    """Evaluates a circuit on BGV ciphertexts. It is written as for `fv.evaluate`."""

    op: Literal["bgv.evaluate"]
    circuit: _Steps
    format: BgvOutputFormat = BgvOutputFormat()
    shrink: bool = Field(False, description=_SHRINK)
    manage_levels: bool = Field(
        False, description="Switch the factors of a product down, where that saves noise budget."
    )


class CkksEvaluateRequest(_EvaluateRequest):
    """Evaluates a list of steps on CKKS ciphertexts, with named `inputs` and `outputs`."""

    op: Literal["ckks.evaluate"]
    # An id stands here while a service keeps a long list of steps apart from its request.
    circuit: Annotated[
        Annotated[list[CkksCircuitStep], Field(max_length=MAX_STEPS, fail_fast=True), Tag("array")]
        | Annotated[ObjectId, Tag("string")],
        _one_of("a list of steps"),
    ]
    format: OutputFormat = OutputFormat()
    manage_levels: bool = Field(
        False, description="Put in the rescalings, and bring the terms of each sum to one scale."
    )
    output_scales: dict[_Name, _Scale] = Field(
        {},
        description="With `manage_levels`: the exact scale for these outputs. That may take "
        "a level, and one that has none left keeps its own scale.",
    )


EvaluateRequest: TypeAlias = FvEvaluateRequest | BgvEvaluateRequest | CkksEvaluateRequest
EvaluateRequestT = TypeVar("EvaluateRequestT", bound=EvaluateRequest)


class Circuit(NamedTuple):
    """It names no object, so it serves any inputs of the same kinds."""

    steps: list[Step]
    outputs: list[str]
    warnings: tuple[JobWarning, ...] = ()


def input_ids(request: EvaluateRequest) -> dict[str, str]:
    """The object for each name. A Bristol circuit's wires are named by their numbers."""
    given = request.inputs
    return given if isinstance(given, dict) else {str(wire): x for wire, x in enumerate(given)}


def circuit_of(request: EvaluateRequest, inputs: Inputs, t: int, control: Control) -> Circuit:
    given, circuit, outputs = request.inputs, request.circuit, request.outputs
    if isinstance(circuit, list) and isinstance(given, dict) and outputs:
        written: Sequence[CircuitStep | CkksCircuitStep] = circuit
        steps = list(map(_step, control.checking(written)))
        return Circuit(steps, outputs, _range_warnings(control.checking(steps), t) if t else ())
    if isinstance(circuit, list):
        raise BadInputError("invalid-request", "a list of steps needs named `inputs` and `outputs`")
    if not t:
        raise BadInputError("invalid-request", "CKKS is approximate, and runs no Bristol circuit")
    if isinstance(given, dict) or outputs:
        raise BadInputError(
            "invalid-request", "a Bristol circuit takes a list of `inputs`, and no `outputs`"
        )
    gates = inputs.load(circuit, bristol.parse)
    if len(gates.gates) > MAX_STEPS:
        raise TooLargeError("circuit-too-large", f"a Bristol circuit may have {MAX_STEPS:,} gates")
    steps = list(control.checking(boolean.to_steps(gates, len(given), t)))
    return Circuit(steps, list(map(str, gates.outputs)))


def split_circuit(request: EvaluateRequestT, count: int) -> list[EvaluateRequestT]:
    """Cut a checked list of steps by its outputs, unless the parts would repeat much work."""
    given, circuit, outputs = request.inputs, request.circuit, request.outputs
    if not (isinstance(given, dict) and isinstance(circuit, list) and outputs):
        return [request]
    position = {step.out: index for index, step in enumerate(circuit)}
    parts, steps_left = [], _MOST_STEPS_WHEN_SPLIT * len(circuit)
    for some in even_slices(outputs, count):
        needed, stack = dict[str, None](), outputs[some]
        while stack:
            if (name := stack.pop()) not in needed:
                needed[name] = None
                args = circuit[position[name]].args if name in position else ()
                stack += [arg for arg in args if isinstance(arg, str)]
        steps = [circuit[i] for i in sorted(position[name] for name in needed if name in position)]
        if (steps_left := steps_left - len(steps)) < 0:
            return [request]
        inputs = {name: given[name] for name in needed if name in given}
        fields: dict[str, object] = {"inputs": inputs, "circuit": steps, "outputs": outputs[some]}
        if isinstance(request, CkksEvaluateRequest):
            scales = request.output_scales
            fields["output_scales"] = {x: scales[x] for x in outputs[some] if x in scales}
        parts.append(cast(EvaluateRequestT, request.model_copy(update=fields)))
    return parts


def _range_warnings(steps: Iterable[Step], t: int) -> tuple[JobWarning, ...]:
    """A warning for the first constant that t changes, if there is one."""
    for step in steps:
        for arg in step.args:
            if isinstance(arg, Constant) and (warning := range_warning(arg.values, t)):
                return (JobWarning(code="value-range", detail=f"{step}: {warning}"),)
    return ()


def _step(step: CircuitStep | CkksCircuitStep) -> Step:
    args = [arg if isinstance(arg, str) else _constant(arg, step.out) for arg in step.args]
    found = Step(step.out, step.op, args, step.steps, step.element, step.level, step.length)
    if isinstance(step, CkksCircuitStep):
        found.scale = step.scale
    else:
        found.index = step.index
    if given := _MAP_OPTIONS & step.model_fields_set:
        found.map_options = MapOptions.of({name: getattr(step, name) for name in given})
    return found


def _constant(
    given: float | list[int] | list[float] | Coefficients | Complex, out: str
) -> Constant:
    match given:
        case list():
            return Constant(tuple(given), in_slots=True)
        case Coefficients():
            return Constant(tuple(given.coefficients))
        case Complex(real=float() as real, imag=float() as imag):
            return Constant((complex(real, imag),))
        case Complex(real=list() as reals, imag=list() as imags) if len(reals) == len(imags):
            return Constant(tuple(map(complex, reals, imags)), in_slots=True)
        case Complex():
            detail = f"step {out!r}: `real` and `imag` must be two numbers, or lists of one length"
            raise BadInputError("invalid-step", detail)
    return Constant((given,))
