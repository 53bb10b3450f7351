"""From a circuit to stages of independent work, with recrypts where the noise calls for them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ciphermill_core.bristol import Circuit, Gate
from ciphermill_core.errors import BadInputError
from ciphermill_core.integer import noise
from ciphermill_core.integer.params import CntParams

Kind = Literal["input", "constant", "add", "multiply", "recrypt"]


class Step(NamedTuple):
    """One value. Operands index earlier steps; an input's is its place, a constant's its bit."""

    kind: Kind
    operands: tuple[int, ...]
    noise_bits: float
    stage: int

    @property
    def reads(self) -> tuple[int, ...]:
        return () if self.kind in ("input", "constant") else self.operands


@dataclass
class Stage:
    """Recrypts and products that need only earlier stages, then the cheap steps in order."""

    recrypts: list[int] = field(default_factory=list)
    products: list[int] = field(default_factory=list)
    others: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Schedule:
    steps: list[Step]
    stages: list[Stage]
    outputs: list[int]

    def count(self, kind: Kind) -> int:
        return sum(step.kind == kind for step in self.steps)

    def uses(self) -> Counter[int]:
        """How often each value is read. An output counts once more, so it is never dropped."""
        return Counter(operand for step in self.steps for operand in step.reads) + Counter(
            self.outputs
        )

    def most_alive(self) -> int:
        """The most values that are held at once."""
        uses, alive, most = self.uses(), 0, 0
        for stage in self.stages:
            for index in (*stage.recrypts, *stage.products, *stage.others):
                alive += 1
                most = max(most, alive)
                for operand in self.steps[index].reads:
                    uses[operand] -= 1
                    alive -= not uses[operand]
        return most


def check_inputs(circuit: Circuit, count: int) -> None:
    if count != len(circuit.inputs):
        raise BadInputError(
            "wrong-input-count",
            f"the circuit has {len(circuit.inputs)} input wires, but {count} inputs were given",
        )


def schedule(params: CntParams, circuit: Circuit, input_noise: Sequence[float]) -> Schedule:
    """Keeps every wire within what recrypt takes, so outputs can feed another circuit.

    A first walk recrypts the noisier operand of each gate that would pass the limit. The second
    recrypts those of the same wires that no product could take as soon as they are set, so that
    the gates which read them earlier gain too.
    """
    check_inputs(circuit, len(input_noise))
    for index, bits in enumerate(input_noise):
        if bits > noise.recrypt_limit(params):
            raise BadInputError(
                "too-noisy",
                f"input {index} may have {bits:.1f} bits of noise, and recrypt takes at most "
                f"{noise.recrypt_limit(params)}",
            )
    gates, needed = _live_gates(circuit)
    inputs = {wire: input_noise[wire] for wire in circuit.inputs if wire in needed}
    lazy = _Walk(params, inputs, gates, set())
    early = _Walk(params, inputs, gates, lazy.recrypted)
    best = min(early, lazy, key=lambda walk: len(walk.recrypted))

    stages = [Stage() for _ in range(1 + max((step.stage for step in best.steps), default=0))]
    for index, step in enumerate(best.steps):
        stage = stages[step.stage]
        {"recrypt": stage.recrypts, "multiply": stage.products}.get(step.kind, stage.others).append(
            index
        )
    return Schedule(best.steps, stages, [best.value_of(wire) for wire in circuit.outputs])


def _live_gates(circuit: Circuit) -> tuple[list[Gate], set[int]]:
    """The gates that an output depends on, and the wires."""
    needed, gates = set(circuit.outputs), []
    for gate in reversed(circuit.gates):
        if gate.output in needed:
            gates.append(gate)
            needed.update(() if gate.op == "EQ" else gate.inputs)
    return gates[::-1], needed


class _Walk:
    """One pass over the gates. Wires in `eager` are recrypted when set, if a product needs it."""

    def __init__(
        self, params: CntParams, inputs: dict[int, float], gates: list[Gate], eager: set[int]
    ) -> None:
        self.steps: list[Step] = []
        self.recrypted: set[int] = set()
        self._limit, self._refreshed = noise.recrypt_limit(params), noise.recrypted(params)
        self._eager = eager
        self._values: dict[int, int] = {}
        self._copies: dict[int, int] = {}
        for wire, bits in inputs.items():
            self._set(wire, Step("input", (wire,), bits, 0))
        for gate in gates:
            self._gate(gate)

    def value_of(self, wire: int) -> int:
        return self._values[self._source(wire)]

    def _source(self, wire: int) -> int:
        return self._copies.get(wire, wire)

    def _noise(self, wire: int) -> float:
        return self.steps[self._values[wire]].noise_bits

    def _gate(self, gate: Gate) -> None:
        if gate.op == "EQ":
            self._set(gate.output, Step("constant", gate.inputs, 0.0, 0))
            return
        wires = [self._source(wire) for wire in gate.inputs]
        if gate.op == "EQW":
            self._copies[gate.output] = wires[0]
            return
        if gate.op == "INV":
            # No real wire has a negative number.
            if -1 not in self._values:
                self._set(-1, Step("constant", (1,), 0.0, 0))
            wires.append(-1)
        while (step := self._combined(gate.op == "AND", *wires)).noise_bits > self._limit:
            self._recrypt(max(wires, key=self._noise))
        self._set(gate.output, step)

    def _combined(self, product: bool, a: int, b: int) -> Step:
        operands = self._values[a], self._values[b]
        stage = max(self.steps[operand].stage for operand in operands)
        if product:
            return Step("multiply", operands, self._noise(a) + self._noise(b), stage + 1)
        return Step("add", operands, noise.add(self._noise(a), self._noise(b)), stage)

    def _set(self, wire: int, step: Step) -> None:
        self._values[wire] = len(self.steps)
        self.steps.append(step)
        if wire in self._eager and step.noise_bits + self._refreshed > self._limit:
            self._recrypt(wire)

    def _recrypt(self, wire: int) -> None:
        value = self._values[wire]
        self.recrypted.add(wire)
        self._set(wire, Step("recrypt", (value,), self._refreshed, self.steps[value].stage + 1))
