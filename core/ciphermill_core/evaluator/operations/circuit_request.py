"""The request of `fv.evaluate`, and the circuit that it describes."""

from collections.abc import Iterable
from typing import Annotated, Literal, NamedTuple, TypeAlias

from pydantic import Discriminator, Field, StrictInt, StringConstraints, Tag

from ciphermill_core import bristol
from ciphermill_core.control import Control
from ciphermill_core.errors import BadInputError, TooLargeError
from ciphermill_core.evaluator.inputs import Inputs
from ciphermill_core.evaluator.operations.rlwe_common import OutputFormat
from ciphermill_core.evaluator.requests import JobRequest, ObjectId, StrictModel
from ciphermill_core.evaluator.run import JobWarning
from ciphermill_core.evaluator.splitting import even_slices
from ciphermill_core.rlwe.circuit import boolean
from ciphermill_core.rlwe.circuit.steps import MAX_STEPS, Constant, Step, StepName
from ciphermill_core.rlwe.params import MAX_DEGREE
from ciphermill_core.rlwe.plain_range import range_warning

# The parts of a split circuit may have this many steps in all, for each of its own.
_MOST_STEPS_WHEN_SPLIT = 1.25

_Name: TypeAlias = Annotated[str, StringConstraints(min_length=1, max_length=128)]
_Integers: TypeAlias = Annotated[list[StrictInt], Field(max_length=MAX_DEGREE, fail_fast=True)]


class Coefficients(StrictModel):
    """A plaintext polynomial, from the lowest degree up."""

    coefficients: _Integers


def _json_type(value: object) -> str:
    """Picks one branch of a union, so that an error speaks of that branch alone."""
    if isinstance(value, str):
        return "string"
    if isinstance(value, list):
        return "array"
    return "object" if isinstance(value, dict | Coefficients) else "number"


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


class CircuitStep(StrictModel):
    """An argument is a name, an integer for every slot, a list of slots, or `coefficients`."""

    out: _Name
    op: StepName
    args: list[_Argument] = Field(min_length=1, fail_fast=True)
    steps: StrictInt | None = Field(None, description="`rotate_rows`: how far to the left.")
    element: StrictInt | None = Field(None, description="`apply_galois`: x becomes x^element.")
    level: StrictInt | None = Field(None, description="`mod_switch_to`: the primes to keep.")
    length: StrictInt | None = Field(None, description="`sum_slots`: sum only this many.")


class FvEvaluateRequest(JobRequest):
    """Evaluates a circuit on FV ciphertexts.

    `circuit` is a list of steps, with named `inputs` and `outputs`; or the id of a circuit in
    Bristol Fashion, with a list of `inputs`, one a wire.
    """

    op: Literal["fv.evaluate"]
    params: ObjectId
    relin_keys: ObjectId | None = None
    galois_keys: ObjectId | None = None
    inputs: Annotated[
        Annotated[dict[_Name, ObjectId], Tag("object")] | Annotated[list[ObjectId], Tag("array")],
        _one_of("ids by name, or a list of ids"),
    ]
    circuit: Annotated[
        Annotated[list[CircuitStep], Field(max_length=MAX_STEPS, fail_fast=True), Tag("array")]
        | Annotated[ObjectId, Tag("string")],
        _one_of("a list of steps, or an object's id"),
    ]
    outputs: list[_Name] | None = Field(None, min_length=1, fail_fast=True)
    format: OutputFormat = OutputFormat()


class Circuit(NamedTuple):
    """It names no object, so it serves any inputs of the same kinds."""

    steps: list[Step]
    outputs: list[str]
    warnings: tuple[JobWarning, ...] = ()


def input_ids(request: FvEvaluateRequest) -> dict[str, str]:
    """The object for each name. A Bristol circuit's wires are named by their numbers."""
    given = request.inputs
    return given if isinstance(given, dict) else {str(wire): x for wire, x in enumerate(given)}


def circuit_of(request: FvEvaluateRequest, inputs: Inputs, t: int, control: Control) -> Circuit:
    given, circuit, outputs = request.inputs, request.circuit, request.outputs
    if isinstance(circuit, list) and isinstance(given, dict) and outputs:
        steps = list(map(_step, control.checking(circuit)))
        return Circuit(steps, outputs, _range_warnings(control.checking(steps), t))
    if isinstance(circuit, list):
        raise BadInputError("invalid-request", "a list of steps needs named `inputs` and `outputs`")
    if isinstance(given, dict) or outputs:
        raise BadInputError(
            "invalid-request", "a Bristol circuit takes a list of `inputs`, and no `outputs`"
        )
    gates = inputs.load(circuit, bristol.parse)
    if len(gates.gates) > MAX_STEPS:
        raise TooLargeError("circuit-too-large", f"an FV circuit may have {MAX_STEPS:,} gates")
    steps = list(control.checking(boolean.to_steps(gates, len(given), t)))
    return Circuit(steps, list(map(str, gates.outputs)))


def split_circuit(request: FvEvaluateRequest, count: int) -> list[FvEvaluateRequest]:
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
        fields = {"inputs": inputs, "circuit": steps, "outputs": outputs[some]}
        parts.append(request.model_copy(update=fields))
    return parts


def _range_warnings(steps: Iterable[Step], t: int) -> tuple[JobWarning, ...]:
    """A warning for the first constant that t changes, if there is one."""
    for step in steps:
        for arg in step.args:
            if isinstance(arg, Constant) and (warning := range_warning(arg.values, t)):
                return (JobWarning(code="value-range", detail=f"{step}: {warning}"),)
    return ()


def _step(step: CircuitStep) -> Step:
    args = list(map(_argument, step.args))
    return Step(step.out, step.op, args, step.steps, step.element, step.level, step.length)


def _argument(argument: _Argument) -> str | Constant:
    if isinstance(argument, Coefficients):
        return Constant(tuple(argument.coefficients))
    if isinstance(argument, list):
        return Constant(tuple(argument), in_slots=True)
    return argument if isinstance(argument, str) else Constant((argument,))
