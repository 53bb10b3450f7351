"""Checks a circuit and lowers it to nodes, from the shapes of its inputs alone."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Literal

from ciphermill_core.control import Control
from ciphermill_core.errors import BadInputError
from ciphermill_core.rlwe import rotations, slots
from ciphermill_core.rlwe.circuit import schedule
from ciphermill_core.rlwe.circuit.builder import Builder, Sum
from ciphermill_core.rlwe.circuit.nodes import CircuitPlan, Node, Plain
from ciphermill_core.rlwe.circuit.steps import Constant, Input, Step, StepName, in_order
from ciphermill_core.rlwe.params import RlweParams

_OPTIONS = {
    "steps": "rotate_rows",
    "element": "apply_galois",
    "level": "mod_switch_to",
    "length": "sum_slots",
}
_NO_OPTIONS = (None,) * len(_OPTIONS)
_MAKE_RELIN_KEYS = (
    "Relinearisation keys are made from the secret key, by `ciphermill keygen`, "
    "`FvKeys.generate` or SEAL's `KeyGenerator.create_relin_keys`"
)
_MAKE_GALOIS_KEYS = (
    "Galois keys are made from the secret key, by `ciphermill keygen`, the `rotations` of "
    "`FvKeys.generate` or SEAL's `KeyGenerator.create_galois_keys`"
)
_NO_KEYS_POSSIBLE = (
    "These parameters have no prime to spare for such keys, so a product stays in three parts and "
    "cannot be multiplied again, and nothing can be rotated. Use parameters with more primes"
)


def plan_circuit(
    params: RlweParams,
    inputs: Mapping[str, Input],
    steps: Sequence[Step],
    outputs: Sequence[str],
    *,
    has_relin_key: bool,
    galois_elements: Collection[int],
    control: Control | None = None,
) -> CircuitPlan:
    """Raise `BadInputError`, naming the step, for anything that would stop the circuit."""
    control = control or Control()
    ordered = in_order(steps, inputs, control)
    uses = Counter([a for step in control.checking(steps) for a in step.args if isinstance(a, str)])
    uses.update(outputs)
    lowering = _Lowering(params, inputs, has_relin_key, frozenset(galois_elements), control)
    for step in control.checking(ordered):
        try:
            result = lowering.lower(step)
        except BadInputError as error:
            raise type(error)(error.code, f"{step}: {error.detail}") from error
        # A sum may grow only while one step reads it. Others need its value.
        is_final = uses[step.out] > 1 or result.is_computed
        lowering.values[step.out] = lowering.builder.force(result) if is_final else result
    for name in outputs:
        if name not in lowering.values:
            raise BadInputError("unknown-name", f"output {name!r} is not a step or a ciphertext")
    results = [lowering.node(name) for name in outputs]
    nodes = lowering.builder.needed_for(results)
    del lowering, ordered, uses  # Ordering takes as much memory again.
    return schedule.arrange(nodes, results, params, control)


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


class _Lowering:
    def __init__(
        self,
        params: RlweParams,
        inputs: Mapping[str, Input],
        has_relin_key: bool,
        elements: frozenset[int],
        control: Control,
    ) -> None:
        self.params, self.inputs = params, inputs
        self.has_relin_key, self.elements = has_relin_key, elements
        self.builder = Builder(control)
        self.values: dict[str, Node | Sum] = {
            name: self.builder.emit(Node("input", shape.level, shape.parts, name=name))
            for name, shape in inputs.items()
            if shape.parts and shape.level
        }

    def lower(self, step: Step) -> Sum:
        if (step.steps, step.element, step.level, step.length) != _NO_OPTIONS:
            for option, op in _OPTIONS.items():
                if getattr(step, option) is not None and step.op != op:
                    raise _invalid(f"only {op} takes `{option}`")
        ciphertexts: list[str] = []
        plains: list[Plain] = []
        for arg in step.args:
            if isinstance(arg, Constant):
                self._check_constant(arg)
                plains.append(arg)
            elif arg in self.values:
                ciphertexts.append(arg)
            else:
                plains.append(arg)
        match step.op, len(ciphertexts), len(plains):
            case ("add", count, others) if count >= 1 and count + others >= 2:
                return self._linear("add", step.args, ciphertexts)
            case ("sub", 2, 0) | ("sub" | "sub_plain", 1, 1):
                return self._linear("sub", step.args, ciphertexts)
            case ("add_plain", 1, 1):
                return self._linear("add", step.args, ciphertexts)
            case ("multiply", 2, 0) | ("square", 1, 0):
                return self._product(ciphertexts[0], ciphertexts[-1])
            case ("multiply" | "multiply_plain", 1, 1):
                return self._dot(ciphertexts, plains)
            case ("dot_plain", count, others) if count == others >= 1:
                return self._dot(ciphertexts, plains)
            case ("mod_switch_to", 2, 0) if step.level is None:
                return self._switch(ciphertexts[0], self.node(ciphertexts[1]).level)
            case (_, 1, 0) if (result := self._unary(step, ciphertexts[0])) is not None:
                return result
        raise _invalid(
            f"it cannot take {len(ciphertexts)} ciphertexts and {len(plains)} plaintexts"
        )

    def node(self, name: str) -> Node:
        value = self.values[name]
        return value if isinstance(value, Node) else self.builder.force(value)

    def _sum(self, name: str) -> Sum:
        value = self.values[name]
        return Sum.of(value) if isinstance(value, Node) else value

    def _unary(self, step: Step, name: str) -> Sum | None:
        n = self.params.n
        match step.op:
            case "negate":
                return self.builder.merge("sub", Sum(self.values[name].level), self._sum(name))
            case "relinearize":
                total = self._sum(name)
                return total if total.needs_relinearization else Sum.of(self._two_parts(name))
            case "mod_switch_to_next":
                return self._switch(name, self.values[name].level - 1)
            case "mod_switch_to":
                return self._switch(name, _required(step.level, "level"))
            case "rotate_rows":
                return Sum.of(self._rotate(self._slots(name), _required(step.steps, "steps")))
            case "rotate_columns":
                return Sum.of(self._swap_rows(self._slots(name)))
            case "apply_galois":
                element = _required(step.element, "element")
                if element % 2 == 0 or not 0 < element < 2 * n:
                    raise _invalid(f"element {element} is not an odd number below {2 * n}")
                return Sum.of(self._galois(self._slots(name), element, f"element {element}"))
            case "sum_slots":
                return Sum.of(self._sum_slots(self._slots(name), step.length))
        return None

    def _linear(
        self, op: Literal["add", "sub"], args: Sequence[Plain], ciphertexts: Sequence[str]
    ) -> Sum:
        level, total = min([self.values[name].level for name in ciphertexts]), None
        for arg in args:
            if isinstance(arg, str) and arg in self.values:
                term = self._sum(arg)
            else:
                term = Sum.of(self.builder.emit(Node("plain", level, 1, plains=(arg,))))
            total = term if total is None else self.builder.merge(op, total, term)
        assert total is not None
        return total

    def _product(self, left: str, right: str) -> Sum:
        # Where no key can exist, the product stays in three parts, as it does in SEAL.
        relinearizes = self.params.switches_keys
        if relinearizes:
            self._require_relin_key()
        a = self._two_parts(left)
        b = a if left == right else self._two_parts(right)
        level = min(a.level, b.level)
        pair = self.builder.switch(a, level), self.builder.switch(b, level)
        return Sum(level, products=[pair], needs_relinearization=relinearizes)

    def _dot(self, ciphertexts: Sequence[str], plains: Sequence[Plain]) -> Sum:
        nodes = [self.node(name) for name in ciphertexts]
        level = self._plain_level(plains, min(node.level for node in nodes))
        switched = [self.builder.switch(node, level) for node in nodes]
        return Sum(level, dots=list(zip(switched, plains, strict=True)))

    def _plain_level(self, plains: Sequence[Plain], level: int) -> int:
        """The lowest of `level` and the levels of those plaintexts that are in NTT form."""
        return min([level, *(self.inputs[p].level or level for p in plains if isinstance(p, str))])

    def _switch(self, name: str, level: int) -> Sum:
        node, lowest = self.node(name), self.params.lowest_level
        if not lowest <= level <= node.level:
            raise _invalid(f"a ciphertext at level {node.level} has no level {level} to switch to")
        return Sum.of(self.builder.switch(node, level))

    def _sum_slots(self, node: Node, length: int | None) -> Node:
        n = self.params.n
        if length is not None and not 1 <= length <= n:
            raise _invalid(f"length {length} is not from 1 to {n}")
        if length is not None and length <= n // 2:
            return self._window(node, length)
        # The second row's sum shares its doublings with the first's.
        second_row = self._swap_rows(self._window(node, (length or n) - n // 2))
        return self.builder.combine("add", self._window(node, n // 2), second_row)

    def _window(self, node: Node, length: int) -> Node:
        """In each slot, the sum of `length` slots along its row, by rotations of 2^i alone."""
        total = None
        for bit in range(length.bit_length()):
            if bit:
                node = self.builder.combine("add", node, self._rotate(node, 1 << bit - 1))
            if length >> bit & 1:
                moved = None if total is None else self._rotate(total, 1 << bit)
                total = self.builder.combine("add", moved, node)
        assert total is not None
        return total

    def _rotate(self, node: Node, steps: int) -> Node:
        element = rotations.row_element(self.params.n, steps)
        return self._galois(node, element, f"a rotation by {steps}")

    def _swap_rows(self, node: Node) -> Node:
        element = rotations.column_element(self.params.n)
        return self._galois(node, element, "the swap of rows (rotation 0 in SEAL)")

    def _galois(self, node: Node, element: int, what: str) -> Node:
        factors = rotations.compose(self.params.n, element, self.elements)
        if factors is None:
            fault = (
                "the Galois keys cannot make" if self.elements else "`galois_keys` is needed for"
            )
            raise self._missing_key(f"{fault} {what}", _MAKE_GALOIS_KEYS)
        for factor in factors:
            node = self.builder.galois(node, factor)
        return node

    def _slots(self, name: str) -> Node:
        if not self.params.negacyclic:
            raise _invalid("slots move only in rings x^n + 1")
        return self._two_parts(name)

    def _two_parts(self, name: str) -> Node:
        node = self.node(name)
        if node.parts > 2:
            self._require_relin_key()
        return self.builder.relinearize(node)

    def _require_relin_key(self) -> None:
        if not self.has_relin_key:
            raise self._missing_key("`relin_keys` is needed", _MAKE_RELIN_KEYS)

    def _missing_key(self, fault: str, remedy: str) -> BadInputError:
        remedy = remedy if self.params.switches_keys else _NO_KEYS_POSSIBLE
        return BadInputError("missing-key", f"{fault}. {remedy}")

    def _check_constant(self, plain: Constant) -> None:
        if plain.in_slots:
            slots.require(self.params, len(plain.values))
        elif len(plain.values) > self.params.n:
            raise _invalid(f"{len(plain.values)} coefficients exceed n = {self.params.n}")


def _required(value: int | None, option: str) -> int:
    if value is None:
        raise _invalid(f"`{option}` is missing")
    return value


def _invalid(fault: str) -> BadInputError:
    return BadInputError("invalid-step", fault)
