"""Bristol Fashion circuits as steps, run on every slot at once."""

from collections.abc import Iterator

from ciphermill_core.bristol import Circuit, Gate
from ciphermill_core.errors import BadInputError
from ciphermill_core.rlwe.circuit.steps import Constant, Step, StepName


def to_steps(circuit: Circuit, inputs: int, t: int) -> Iterator[Step]:
    """Steps on values named by wire number. Slots must hold 0 or 1."""
    if inputs != len(circuit.inputs):
        raise BadInputError(
            "invalid-request", f"the circuit has {len(circuit.inputs)} input wires, not {inputs}"
        )
    return (step for gate in circuit.gates for step in _gate(gate, t))


def _gate(gate: Gate, t: int) -> list[Step]:
    out, wires = str(gate.output), [str(wire) for wire in gate.inputs]

    def step(name: str, op: StepName, *args: str | Constant) -> Step:
        return Step(name, op, args, label=f"line {gate.line} ({gate.op})")

    match gate.op:
        case "AND":
            return [step(out, "multiply", *wires)]
        case "XOR" if t == 2:
            return [step(out, "add", *wires)]
        case "XOR":
            return [step(f"{out}'", "sub", *wires), step(out, "square", f"{out}'")]
        case "INV":
            return [step(out, "sub", Constant((1,)), *wires)]
        case "EQW":
            return [step(out, "add", *wires, Constant((0,)))]
        case "EQ":
            zero = step(f"{out}'", "sub", "0", "0")
            return [zero, step(out, "add", zero.out, Constant(gate.inputs))]
