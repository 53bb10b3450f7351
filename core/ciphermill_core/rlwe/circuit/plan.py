"""Checks a circuit and lowers it to nodes, from the shapes of its inputs alone."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from ciphermill_core.control import Control
from ciphermill_core.errors import BadInputError
from ciphermill_core.rlwe.circuit import schedule
from ciphermill_core.rlwe.circuit.lowering import Lowering
from ciphermill_core.rlwe.circuit.nodes import CircuitPlan
from ciphermill_core.rlwe.circuit.steps import Input, Step, StepName, in_order
from ciphermill_core.rlwe.params import RlweParams


def plan_circuit(
    params: RlweParams,
    inputs: Mapping[str, Input],
    steps: Sequence[Step],
    outputs: Sequence[str],
    *,
    has_relin_key: bool,
    galois_elements: Collection[int],
    control: Control | None = None,
    lowering_type: Callable[..., Lowering] = Lowering,
) -> CircuitPlan:
    """Raise `BadInputError`, naming the step, for anything that would stop the circuit."""
    control = control or Control()
    ordered = in_order(steps, inputs, control)
    uses = Counter([a for step in control.checking(steps) for a in step.args if isinstance(a, str)])
    uses.update(outputs)
    uses.subtract(_squared(control.checking(steps)))
    lowering = lowering_type(params, inputs, has_relin_key, frozenset(galois_elements), control)
    for step in control.checking(ordered):
        try:
            lowering.take(step, shared=uses[step.out] > 1)
        except BadInputError as error:
            raise _naming(str(step), error) from error
    names, results = {*inputs, *(step.out for step in steps)}, []
    for name in outputs:
        if name not in names or not lowering.is_ciphertext(name):
            raise BadInputError("unknown-name", f"output {name!r} is not a step or a ciphertext")
        try:
            results.append(lowering.output(name))
        except BadInputError as error:
            raise _naming(f"output {name!r}", error) from error
    nodes, warnings = lowering.builder.needed_for(results), lowering.warnings
    del lowering, ordered, uses, names  # Ordering takes as much memory again.
    return replace(schedule.arrange(nodes, results, params, control), warnings=warnings)


def _squared(steps: Iterable[Step]) -> list[str]:
    """The values that a step multiplies by themselves, and so reads only once."""
    pairs = (step.args for step in steps if step.op == "multiply" and len(step.args) == 2)
    return [a for a, b in pairs if a == b and isinstance(a, str)]


def _naming(place: str, error: BadInputError) -> BadInputError:
    return type(error)(error.code, f"{place}: {error.detail}")


@lru_cache(maxsize=256)
def plan_products(
    params: RlweParams, pairs: tuple[tuple[Input, Input | None], ...], has_relin_key: bool
) -> CircuitPlan:
    """The circuit that multiplies each pair, or squares the first where the second is None.

    Pair i is the inputs named 2i and 2i + 1, in decimal.
    """
    inputs, steps = {}, []
    for index, pair in enumerate(pairs):
        shapes = {str(2 * index + side): shape for side, shape in enumerate(pair) if shape}
        inputs.update(shapes)
        op: StepName = "multiply" if len(shapes) == 2 else "square"
        steps.append(Step(f"product {index}", op, list(shapes), label="a product"))
    outputs = [step.out for step in steps]
    return plan_circuit(
        params, inputs, steps, outputs, has_relin_key=has_relin_key, galois_elements=()
    )
