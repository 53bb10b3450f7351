"""Turns each step into nodes. As it stands this is FV's; the other schemes add their scales."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

from ciphermill_core.control import Control
from ciphermill_core.errors import BadInputError
from ciphermill_core.rlwe import rotations, slots
from ciphermill_core.rlwe.circuit.builder import Builder, Sum
from ciphermill_core.rlwe.circuit.nodes import Given, Node
from ciphermill_core.rlwe.circuit.steps import Constant, Input, Step
from ciphermill_core.rlwe.params import RlweParams

MOVES_SLOTS = (
    "rotate_rows",
    "rotate_columns",
    "rotate_vector",
    "complex_conjugate",
    "apply_galois",
    "sum_slots",
)
_UNARY = (
    "negate",
    "relinearize",
    "mod_switch_to_next",
    "mod_switch_to",
    "rescale_to_next",
    *MOVES_SLOTS,
)
_OPTIONS = {
    "steps": ("rotate_rows", "rotate_vector"),
    "element": ("apply_galois",),
    "level": ("mod_switch_to",),
    "length": ("sum_slots",),
    "scale": ("multiply", "multiply_plain", "dot_plain"),
}
_NO_OPTIONS = (None,) * len(_OPTIONS)
_MAKE_RELIN_KEYS = (
    "Relinearisation keys are made from the secret key, by `ciphermill keygen`, "
    "`{}Keys.generate` or SEAL's `KeyGenerator.create_relin_keys`"
)
_MAKE_GALOIS_KEYS = (
    "Galois keys are made from the secret key, by `ciphermill keygen`, the `rotations` of "
    "`{}Keys.generate` or SEAL's `KeyGenerator.create_galois_keys`"
)
_NO_KEYS_POSSIBLE = (
    "These parameters have no prime to spare for such keys, so a product stays in three parts and "
    "cannot be multiplied again, and nothing can be rotated. Use parameters with more primes"
)


class Lowering:
    _NO_LOWER_LEVEL: ClassVar[str] = "invalid-step"
    """The code of the error for a switch below the lowest level."""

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
        self.warnings: dict[str, str] = {}
        self.values: dict[str, Node | Sum] = {
            name: self.builder.emit(
                Node("input", shape.level, shape.parts, name=name, scale=shape.scale)
            )
            for name, shape in inputs.items()
            if shape.parts and shape.level
        }

    def take(self, step: Step, shared: bool) -> None:
        """Lower a step whose arguments have been. It is `shared` if it is read more than once."""
        result = self._lower(step, *self._sorted_arguments(step))
        # A sum may grow only while one step reads it. Others need its value.
        is_final = shared or result.is_computed
        self.values[step.out] = self.builder.force(result) if is_final else result

    def output(self, name: str) -> Node:
        return self.node(name)

    def is_ciphertext(self, name: str) -> bool:
        return name not in self.inputs or name in self.values

    def _sorted_arguments(self, step: Step) -> tuple[list[str], list[Given]]:
        """The step's ciphertexts and its plaintexts, once its options and constants are checked."""
        if (step.steps, step.element, step.level, step.length, step.scale) != _NO_OPTIONS:
            for option, ops in _OPTIONS.items():
                if getattr(step, option) is not None and step.op not in ops:
                    raise invalid(f"only {' or '.join(ops)} takes `{option}`")
        ciphertexts: list[str] = []
        plains: list[Given] = []
        for arg in step.args:
            if isinstance(arg, Constant):
                self._check_constant(arg)
                plains.append(arg)
            elif self.is_ciphertext(arg):
                ciphertexts.append(arg)
            else:
                plains.append(arg)
        return ciphertexts, plains

    def _lower(self, step: Step, ciphertexts: Sequence[str], plains: Sequence[Given]) -> Sum:
        match meaning(step, len(ciphertexts), len(plains)):
            case "add":
                return self._linear("add", step.args, ciphertexts)
            case "sub":
                return self._linear("sub", step.args, ciphertexts)
            case "product":
                return self._product(ciphertexts[0], ciphertexts[-1])
            case "dot":
                return self._dot(step, ciphertexts, plains)
            case "switch like":
                return self._switch(ciphertexts[0], self.node(ciphertexts[1]).level)
        return self._unary(step, ciphertexts[0])

    def node(self, name: str) -> Node:
        value = self.values[name]
        return value if isinstance(value, Node) else self.builder.force(value)

    def _sum(self, name: str) -> Sum:
        value = self.values[name]
        return Sum.of(value) if isinstance(value, Node) else value

    def _unary(self, step: Step, name: str) -> Sum:
        match step.op:
            case "negate":
                total = self._sum(name)
                return self.builder.merge("sub", Sum(total.level, scale=total.scale), total)
            case "relinearize":
                total = self._sum(name)
                if total.needs_relinearization:
                    return total
                return Sum.of(self._two_parts(self.node(name)))
            case "mod_switch_to_next":
                return self._switch(name, self.values[name].level - 1)
            case "mod_switch_to":
                return self._switch(name, required(step.level, "level"))
        return Sum.of(self._move_slots(step, self.node(name)))

    def _linear(
        self, op: Literal["add", "sub"], args: Sequence[Given], ciphertexts: Sequence[str]
    ) -> Sum:
        level, total = self._sum_level(args, ciphertexts), None
        for arg in args:
            if isinstance(arg, str) and arg in self.values:
                term = self._sum(arg)
            else:
                like = total or self.values[ciphertexts[0]]
                term = self._addend(arg, level, self._scale_at(like, level))
            total = term if total is None else self._merge(op, total, term)
        assert total is not None
        return total

    def _merge(self, op: Literal["add", "sub"], a: Sum, b: Sum) -> Sum:
        """a ± b, at the lower of their levels."""
        if a.level > b.level:
            a = Sum.of(self._at(self.builder.force(a), b.level))
        elif b.level > a.level:
            b = Sum.of(self._at(self.builder.force(b), a.level))
        if a.scale != b.scale:
            a, b = self._with_one_scale(a, b)
        return self.builder.merge(op, a, b)

    def _product(self, left: str, right: str) -> Sum:
        # Where no key can exist, the product stays in three parts, as it does in SEAL.
        relinearizes = self.params.switches_keys
        if relinearizes:
            self._require_relin_key()
        a = self._two_parts(self.node(left))
        b = a if left == right else self._two_parts(self.node(right))
        level = self._product_level(a, b)
        a, b = self._at(a, level), self._at(b, level)
        scale = self._product_scale(a.scale, b.scale)
        return Sum(level, products=[(a, b)], needs_relinearization=relinearizes, scale=scale)

    def _dot(self, step: Step, ciphertexts: Sequence[str], plains: Sequence[Given]) -> Sum:
        nodes = [self.node(name) for name in ciphertexts]
        level, total = self._plain_level(plains, min(node.level for node in nodes)), None
        for node, plain in zip(nodes, plains, strict=True):
            term = self._times_plain(self._at(node, level), plain, step.scale)
            total = term if total is None else self._merge("add", total, term)
        assert total is not None
        return total

    def _plain_level(self, plains: Sequence[Given], level: int) -> int:
        """The lowest of `level` and the levels of those plaintexts that are in NTT form."""
        return min([level, *(self.inputs[p].level or level for p in plains if isinstance(p, str))])

    def _switch(self, name: str, level: int) -> Sum:
        node = self.node(name)
        self._check_switch(node.level, level)
        return Sum.of(self._at(node, level))

    def _check_switch(self, level: int, target: int) -> None:
        if not self.params.lowest_level <= target <= level:
            code = self._NO_LOWER_LEVEL if target < level else "invalid-step"
            fault = f"a ciphertext at level {level} has no level {target} to switch to"
            raise BadInputError(code, fault)

    def _at(self, node: Node, level: int) -> Node:
        if node.level == level:
            return node
        scale = self._scale_at(node, level)
        return self.builder.emit(Node("switch", level, node.parts, (node,), scale=scale))

    # What a scheme with scales does differently.

    def _sum_level(self, args: Sequence[Given], ciphertexts: Sequence[str]) -> int:
        return min([self.values[name].level for name in ciphertexts])

    def _scale_at(self, value: Node | Sum, level: int) -> float:
        """The scale that a value has once it is switched to this level."""
        return value.scale

    def _with_one_scale(self, a: Sum, b: Sum) -> tuple[Sum, Sum]:
        """Two terms of a sum, given that their scales differ."""
        raise NotImplementedError

    def _addend(self, plain: Given, level: int, scale: float) -> Sum:
        """A plaintext, to be added to a ciphertext of this level and scale."""
        return Sum.of(self.builder.emit(Node("plain", level, 1, plains=(plain,))))

    def _times_plain(self, node: Node, plain: Given, scale: float | None) -> Sum:
        """`scale` is the step's option."""
        return Sum(node.level, dots=[(node, plain)], scale=node.scale)

    def _product_level(self, a: Node, b: Node) -> int:
        return min(a.level, b.level)

    def _product_scale(self, a: float, b: float) -> float:
        return a * b

    # The steps that move slots.

    def _move_slots(self, step: Step, node: Node) -> Node:
        if not self.params.negacyclic:
            raise invalid("slots move only in rings x^n + 1")
        node, n = self._two_parts(node), self.params.n
        match step.op:
            case "rotate_rows" | "rotate_vector":
                return self._rotate(node, required(step.steps, "steps"))
            case "rotate_columns" | "complex_conjugate":
                return self._swap_rows(node)
            case "apply_galois":
                element = required(step.element, "element")
                if element % 2 == 0 or not 0 < element < 2 * n:
                    raise invalid(f"element {element} is not an odd number below {2 * n}")
                return self._galois(node, element, f"element {element}")
        return self._sum_slots(node, step.length)

    def _sum_slots(self, node: Node, length: int | None) -> Node:
        n = self.params.n
        most = slots.count(self.params) or n
        length = most if length is None else length
        if not 1 <= length <= most:
            raise invalid(f"length {length} is not from 1 to {most}")
        if length <= n // 2:
            return self._window(node, length)
        # The second row's sum shares its doublings with the first's.
        second_row = self._swap_rows(self._window(node, length - n // 2))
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
        as_seal = rotations.as_seal_splits(self.params.n, steps)
        return self._galois(node, element, f"a rotation by {steps}", as_seal)

    def _swap_rows(self, node: Node) -> Node:
        element = rotations.column_element(self.params.n)
        what = "conjugation" if self.params.scheme == "ckks" else "the swap of rows"
        return self._galois(node, element, f"{what} (rotation 0 in SEAL)")

    def _galois(self, node: Node, element: int, what: str, as_seal: Sequence[int] = ()) -> Node:
        """`as_seal` are the factors that give SEAL's bytes, for use unless fewer will do."""
        factors = rotations.compose(self.params.n, element, self.elements)
        if factors is None:
            fault = (
                "the Galois keys cannot make" if self.elements else "`galois_keys` is needed for"
            )
            raise self._missing_key(f"{fault} {what}", _MAKE_GALOIS_KEYS)
        like_seal = len(as_seal) == len(factors) and self.elements.issuperset(as_seal)
        for factor in as_seal if like_seal else factors:
            node = self.builder.galois(node, factor)
        return node

    def _two_parts(self, node: Node) -> Node:
        if node.parts > 2:
            self._require_relin_key()
        return self.builder.relinearize(node)

    def _require_relin_key(self) -> None:
        if not self.has_relin_key:
            raise self._missing_key("`relin_keys` is needed", _MAKE_RELIN_KEYS)

    def _missing_key(self, fault: str, remedy: str) -> BadInputError:
        remedy = remedy.format(self.params.scheme.capitalize())
        remedy = remedy if self.params.switches_keys else _NO_KEYS_POSSIBLE
        return BadInputError("missing-key", f"{fault}. {remedy}")

    def _check_constant(self, plain: Constant) -> None:
        if plain.in_slots:
            slots.require(self.params, len(plain.values))
        elif len(plain.values) > self.params.n:
            raise invalid(f"{len(plain.values)} coefficients exceed n = {self.params.n}")


def meaning(
    step: Step, ciphertexts: int, plaintexts: int
) -> Literal["add", "sub", "product", "dot", "switch like", "unary"]:
    """What a step does with so many arguments of each kind."""
    match step.op, ciphertexts, plaintexts:
        case ("add_plain", 1, 1):
            return "add"
        case ("add", _, _) if ciphertexts >= 1 and ciphertexts + plaintexts >= 2:
            return "add"
        case ("sub", 2, 0) | ("sub" | "sub_plain", 1, 1):
            return "sub"
        case ("multiply", 2, 0) | ("square", 1, 0):
            return "product"
        case ("multiply" | "multiply_plain", 1, 1):
            return "dot"
        case ("dot_plain", _, _) if ciphertexts == plaintexts:
            return "dot"
        case ("mod_switch_to", 2, 0) if step.level is None:
            return "switch like"
        case (op, 1, 0) if op in _UNARY:
            return "unary"
    raise invalid(f"it cannot take {ciphertexts} ciphertexts and {plaintexts} plaintexts")


def scalar(plain: Given) -> Any:
    """The number that an inline plaintext has in every slot, or None if it is not of that kind."""
    match plain:
        case Constant((number,), False):
            return number
    return None


def required(value: int | None, option: str) -> int:
    if value is None:
        raise invalid(f"`{option}` is missing")
    return value


def invalid(fault: str) -> BadInputError:
    return BadInputError("invalid-step", fault)
